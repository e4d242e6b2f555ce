// Package mask drops fields, or replaces them by a keyed hash, before they are
// stored. Where a path could mean more than one field, it masks them all.
package mask

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// What a mask does to a field, as written in the settings.
const (
	hashed  = "hash"
	dropped = "drop"
)

const (
	// keyColumn is hashed in every masked table. Naming it masks nothing else.
	keyColumn   = "_kafka_key"
	minKeyBytes = 16
)

// Set is a table's masks.
type Set struct {
	root rule
	key  []byte
	id   string
	// fields is set if it masks more than the key.
	fields bool
}

// rule is what happens at and below one path. Names are in lower case.
type rule struct {
	action string
	fields map[string]*rule
	isMap  bool // an object here is stored as a map
}

// Parse returns the set for the actions at some dotted paths, or nil if there are none.
func Parse(actions map[string]string, key string) (*Set, error) {
	if len(actions) == 0 {
		return nil, nil
	}
	if len(key) < minKeyBytes {
		return nil, fmt.Errorf("a masked table hashes its keys, and so needs a mask_key of at least %d bytes, "+
			"such as one from `openssl rand -hex 32`", minKeyBytes)
	}
	s := &Set{key: []byte(key)}
	var entries []string
	for _, path := range slices.Sorted(maps.Keys(actions)) {
		lower, action := strings.ToLower(strings.TrimSpace(path)), strings.ToLower(strings.TrimSpace(actions[path]))
		if err := s.add(lower, action); err != nil {
			return nil, fmt.Errorf("%q: %w", path, err)
		}
		entries = append(entries, fmt.Sprintf("%q: %s", lower, action))
	}
	slices.Sort(entries)
	check := hmac.New(sha256.New, s.key)
	check.Write([]byte("\xffkey check")) // no text hashes to this
	s.id = fmt.Sprintf("{%s}%s%s", strings.Join(entries, ", "), keyInID, hex.EncodeToString(check.Sum(nil)[:4]))
	return s, nil
}

func (s *Set) add(path, action string) error {
	names := strings.Split(path, ".")
	switch {
	case action != hashed && action != dropped:
		return fmt.Errorf("%q is not hash or drop", action)
	case slices.Contains(names, ""):
		return errors.New("a name in it is empty")
	case path == keyColumn && action == dropped:
		return errors.New("a table needs its keys: hash them")
	}
	r := &s.root
	for _, name := range names {
		if r.fields == nil {
			r.fields = map[string]*rule{}
		}
		if r.fields[name] == nil {
			r.fields[name] = &rule{}
		}
		if r = r.fields[name]; r.action != "" {
			return errors.New("another mask covers it")
		}
	}
	if len(r.fields) > 0 {
		return errors.New("it covers another mask")
	}
	r.action = action
	s.fields = s.fields || path != keyColumn
	return nil
}

// field returns the rule for a field within r, or nil. A dot in its name splits it, as in a path.
func (r *rule) field(name []byte) *rule {
	for part := range bytes.SplitSeq(name, []byte(".")) {
		inner := r.fields[string(part)]
		if inner == nil && slices.ContainsFunc(part, func(c byte) bool { return c >= 0x80 || 'A' <= c && c <= 'Z' }) {
			inner = r.fields[string(bytes.ToLower(part))]
		}
		if r = inner; r == nil || r.action != "" {
			break
		}
	}
	return r
}

// StoreAsMap says that the object at a path, within which fields are masked,
// will become a map. It must be called before the set is used.
func (s *Set) StoreAsMap(path string) { s.root.field([]byte(path)).isMap = true }

// ID distinguishes the set from any that would store other values. It does not reveal the key. The ID of a nil set
// is empty.
func (s *Set) ID() string {
	if s == nil {
		return ""
	}
	return s.id
}

// Covers reports whether the field at the dotted path is masked, and else
// whether only some fields within it are.
func (s *Set) Covers(path string) (covers, within bool) {
	r := s.root.field([]byte(path))
	return r != nil && r.action != "", r != nil && r.action == ""
}

// Overlay returns a struct type as the masks leave it.
func (s *Set) Overlay(t schema.Type) schema.Type { return s.root.overlay(t, false) }

// OverlayStored is Overlay for a type that cannot widen later. A map's values become text if a mask may hash an entry.
func (s *Set) OverlayStored(t schema.Type) schema.Type { return s.root.overlay(t, true) }

func (r *rule) hashesAField() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.fields)), func(f *rule) bool { return f.action == hashed })
}

func (r *rule) overlay(t schema.Type, isStored bool) schema.Type {
	fields := t.Fields
	t.Fields = nil
	for i, f := range fields {
		isMapValue := t.Kind == schema.Map && i > 0
		inner := r
		if t.Kind == schema.Struct {
			inner = r.field([]byte(f.Source))
		}
		switch {
		case inner == nil:
		case inner.action == dropped:
			continue
		case inner.action == hashed, isStored && isMapValue && !f.Type.Kind.Nested() && r.hashesAField():
			f.Type = schema.Of(schema.String)
		default:
			f.Type = inner.overlay(f.Type, isStored)
		}
		t.Fields = append(t.Fields, f)
	}
	return t
}

// Drops reports whether a field of the row itself is never stored.
func (s *Set) Drops(name string) bool {
	r := s.root.fields[strings.ToLower(name)]
	return r != nil && r.action == dropped
}
