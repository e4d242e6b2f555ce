package mask

import (
	"slices"
	"strings"
)

// IsDrop reports whether an action, as written in the settings, is drop.
func IsDrop(action string) bool { return strings.EqualFold(strings.TrimSpace(action), dropped) }

// Stricter returns whichever of two actions keeps less of a field. One of them may be empty.
func Stricter(a, b string) string {
	if IsDrop(a) || IsDrop(b) {
		return dropped
	}
	return hashed
}

// With returns a set that also has the actions at more paths, which are in lower case and may overlap. It has the
// same ID, since those are other names of the same fields. It returns nil for a nil set.
func (s *Set) With(actions map[string]string) *Set {
	if s == nil {
		return nil
	}
	out := *s
	out.root = *s.root.clone()
	for path, action := range actions {
		r := &rule{action: action}
		for _, name := range slices.Backward(strings.Split(path, ".")) {
			r = &rule{fields: map[string]*rule{name: r}}
		}
		out.root = *out.root.union(r)
	}
	return &out
}

// Only is With, but leaves out the set's own masks.
func (s *Set) Only(actions map[string]string) *Set {
	if s == nil {
		return nil
	}
	return (&Set{key: s.key, fields: true, root: rule{fields: map[string]*rule{}}}).With(actions)
}

func (r *rule) clone() *rule {
	out := &rule{action: r.action, isMap: r.isMap, fields: make(map[string]*rule, len(r.fields))}
	for name, inner := range r.fields {
		out.fields[name] = inner.clone()
	}
	return out
}
