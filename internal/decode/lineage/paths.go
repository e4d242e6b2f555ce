package lineage

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// Path is a dotted path of sources.
type Path struct {
	Sources string
	// First leaves out the branches that were added when a field became a union, and so stays the same when that
	// happens.
	First string
}

func verbatim(path string) Path { return Path{path, path} }

func (p Path) under(name string) Path {
	return Path{schema.JoinPath(name, p.Sources), schema.JoinPath(name, p.First)}
}

// Resolve returns the path of the field that a setting names, by any of its names. A name that
// several fields have had means the first of them.
func Resolve(l *schema.Lineage, path string) Path {
	if l == nil || l.Frozen {
		return verbatim(path)
	}
	return append(resolver{}.find(&l.Row, path), verbatim(path))[0]
}

// ResolveAll returns the paths of all the fields that a mask could mean, in lower case.
func ResolveAll(l *schema.Lineage, path string) []Path {
	var paths []Path
	for _, path := range FormerPaths(l, path) {
		paths = append(paths, verbatim(path))
		if l == nil {
			continue
		}
		r := resolver{every: true}
		paths = append(paths, r.find(&l.Row, path)...)
		if value := l.Row.BySource()[schema.ValueColumn]; value != nil && value.Inner.Element != nil {
			paths = append(paths, r.find(&value.Inner, path)...)
		}
	}
	for i, p := range paths {
		paths[i] = Path{strings.ToLower(p.Sources), strings.ToLower(p.First)}
	}
	return slices.DeleteFunc(paths, func(p Path) bool { return p.Sources == "" })
}

// FormerPaths returns a mask's path, and the others that it had before the table was last rebuilt.
func FormerPaths(l *schema.Lineage, path string) []string {
	if l == nil {
		return withSynonyms(nil, strings.TrimSpace(path))
	}
	return withSynonyms(l.Synonyms, strings.TrimSpace(path))
}

func withSynonyms(known []schema.Synonyms, path string) []string {
	paths := []string{path}
	for _, s := range known {
		for _, name := range s.Names {
			rest, ok := cutName(path, name, true)
			if !ok {
				continue
			}
			for _, inner := range withSynonyms(s.Inner, rest) {
				for _, other := range s.Names {
					paths = with(paths, schema.JoinPath(other, inner))
				}
			}
		}
	}
	return paths
}

type resolver struct {
	// every asks for all that a path could mean, in any letter case.
	every bool
}

// cutName returns what follows the name in a dotted path, and reports whether the path starts with it.
func cutName(path, name string, anyCase bool) (rest string, ok bool) {
	if anyCase {
		lower := strings.ToLower(path)
		if len(lower) != len(path) {
			path = lower
		}
		if !strings.HasPrefix(lower, strings.ToLower(name)) {
			return "", false
		}
		name = path[:len(strings.ToLower(name))]
	}
	if path == name {
		return "", true
	}
	return strings.CutPrefix(path, name+".")
}

// follow is find, but keeps a path that leads to nothing known.
func (r resolver) follow(n *schema.Node, path string) []Path {
	if found := r.find(n, path); len(found) > 0 {
		return found
	}
	return []Path{verbatim(path)}
}

// find returns what a path means within the node.
func (r resolver) find(n *schema.Node, path string) (found []Path) {
	if path == "" {
		return nil
	}
	if n.Element != nil {
		found = r.find(n.Element, path)
		if key, rest, ok := strings.Cut(path, "."); ok && r.every { // A mask may name one entry of a map.
			for _, p := range r.find(n.Element, rest) {
				found = append(found, p.under(key))
			}
		}
	}
	for i := range n.Members {
		found = append(found, r.findIn(n, &n.Members[i], path)...)
	}
	if !r.every || len(found) > 0 {
		return found
	}
	// A mask that names no field may name a union's branch, and then holds for the plain values of that type.
	for _, t := range n.Types {
		if rest, ok := cutName(path, t.Name, false); ok && t.Branch {
			found = append(found, r.follow(n, rest)...)
		}
	}
	return found
}

// findIn returns what a path means within one member of the node.
func (r resolver) findIn(n *schema.Node, m *schema.Member, path string) (found []Path) {
	var inner []Path
	for _, name := range namesOf(m) {
		rest, ok := cutName(path, name, r.every)
		if ok && (r.every || n.SourceOf(name) == m.Source) {
			inner = append(inner, r.follow(&m.Inner, rest)...)
		}
	}
	// A path may also leave out the branch, as it did before the union grew.
	isBare := m.Source == n.Bare
	switch {
	case len(inner) > 0 && !r.every:
	case isBare && r.every:
		inner = append(inner, r.follow(&m.Inner, path)...)
	case isBare, r.every && m.IsBranch():
		inner = append(inner, r.find(&m.Inner, path)...)
	}
	for _, p := range inner {
		within := p.under(m.Source)
		if isBare {
			within.First = p.First
		}
		if !slices.Contains(found, within) {
			found = append(found, within)
		}
		// A key or a value without a schema keeps its own field names, and may call the field by a later name.
		for _, name := range namesOf(m) {
			if r.every && n.LaterNames[name] == m.Source {
				found = append(found, p.under(name))
			}
		}
	}
	return found
}

// namedPaths says which fields at and within one place the settings name.
type namedPaths struct {
	// covered is set if they name the place, or one that it is within.
	covered bool
	// rests are what is left of the paths that lead further.
	rests []string
}

func (p namedPaths) within(m *schema.Member) namedPaths {
	inner := namedPaths{covered: p.covered}
	if m.IsBranch() {
		inner.rests = slices.Clip(p.rests)
	}
	for _, path := range p.rests {
		for _, name := range namesOf(m) {
			if rest, ok := cutName(path, name, true); ok {
				inner.covered = inner.covered || rest == ""
				inner.rests = with(inner.rests, rest)
			}
		}
	}
	return inner
}

// has reports whether the settings name the field, or any within it.
func (p namedPaths) has(name string) bool {
	return slices.ContainsFunc(p.rests, func(path string) bool {
		_, ok := cutName(path, name, true)
		return ok
	})
}
