// Package rename applies the setting rename, which says that two names mean one field, and which of them its column
// is to have. docs/evolution.md describes it as a user sees it.
//
// The setting ties names to a member of the table's lineage (schema.Member). The member's source name stays the one
// that the table saw first, and so do the canonical keys. The other settings, and readers, resolve a tied name as
// they do one from a schema's alias.
//
//   - [Rules] is the parsed setting.
//   - [Rules.Apply] ties the columns that a table has, and joins two that turn out to be one.
//   - [Rules.Learn] ties a field that a record is the first to have.
//   - [Matcher] gives the fields of a value their source names.
package rename

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Rules are the entries of the setting for the fields of one struct. They are immutable, and nil has none.
type Rules struct {
	groups []*group
	byName map[string]*group
}

// group is the names of one field.
type group struct {
	// names has the old names, and then the new one.
	names []string
	// given is the new name. It is empty if the field is only on the path to one that is renamed.
	given string
	inner *Rules
}

// entry is what is left of an entry's two paths at some depth.
type entry struct {
	from, to []string
	written  string
}

// Parse returns the rules for the new name of each dotted path, or nil if there are none. A new name may repeat the
// path that leads to its field. isReserved reports whether no column of the row itself may be given a name.
func Parse(names map[string]string, isReserved func(name string) bool) (*Rules, error) {
	var entries []entry
	for _, from := range slices.Sorted(maps.Keys(names)) {
		e := entry{from: split(from), to: split(names[from]), written: from}
		switch {
		case slices.Contains(e.from, "") || slices.Contains(e.to, ""):
			return nil, fmt.Errorf("%q: a name is empty. Write the old name and the new one, as in {old: new}", from)
		case len(e.to) > 1 && len(e.to) != len(e.from):
			return nil, fmt.Errorf("%q: %w", from, errMoves)
		case len(e.from) == 1 && isReserved(e.to[0]):
			return nil, fmt.Errorf("%q: the name %q is kept for a system column or by an engine: choose another",
				from, e.to[0])
		}
		entries = append(entries, e)
	}
	return parseLevel(entries)
}

var errMoves = errors.New(`a field cannot move into another struct. For a dot within a name, write \. in its place`)

// split returns the names in a dotted path. A dot after a backslash belongs to its name.
func split(path string) []string {
	const escapedDot = "\x00"
	names := strings.Split(strings.ReplaceAll(path, `\.`, escapedDot), ".")
	for i, name := range names {
		names[i] = strings.TrimSpace(strings.ReplaceAll(name, escapedDot, "."))
	}
	return names
}

func parseLevel(entries []entry) (*Rules, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	r := &Rules{byName: map[string]*group{}}
	if err := r.addGroups(entries); err != nil {
		return nil, err
	}
	within := map[*group][]entry{}
	for _, e := range entries {
		if len(e.from) == 1 {
			continue
		}
		g := r.byName[e.from[0]]
		if g == nil {
			g = &group{names: e.from[:1]}
			r.groups, r.byName[e.from[0]] = append(r.groups, g), g
		}
		if len(e.to) > 1 {
			if r.byName[e.to[0]] != g {
				return nil, fmt.Errorf("%q: %w", e.written, errMoves)
			}
			e.to = e.to[1:]
		}
		e.from = e.from[1:]
		within[g] = append(within[g], e)
	}
	for _, g := range r.groups {
		var err error
		if g.inner, err = parseLevel(within[g]); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// addGroups makes a group of the entries that lead to each new name, directly or in a chain.
func (r *Rules) addGroups(entries []entry) error {
	next := map[string]string{}
	for _, e := range entries {
		if len(e.from) > 1 {
			continue
		}
		if other := next[e.from[0]]; other != "" && other != e.to[0] {
			return fmt.Errorf("%q: another entry gives that field the name %q: remove one of them", e.written, other)
		}
		next[e.from[0]] = e.to[0]
	}
	for _, old := range slices.Sorted(maps.Keys(next)) {
		given, err := endOfChain(next, old)
		if err != nil {
			return err
		}
		g := r.byName[given]
		if g == nil {
			clash := slices.IndexFunc(r.groups, func(g *group) bool { return strings.EqualFold(g.given, given) })
			if clash >= 0 {
				return fmt.Errorf("the new names %q and %q differ only in letter case, which engines ignore: change one",
					r.groups[clash].given, given)
			}
			g = &group{names: []string{given}, given: given}
			r.groups, r.byName[given] = append(r.groups, g), g
		}
		g.names, r.byName[old] = slices.Insert(g.names, len(g.names)-1, old), g
	}
	return nil
}

func endOfChain(next map[string]string, old string) (string, error) {
	if next[old] == old {
		return "", fmt.Errorf("%q: the new name is the same as the old one: remove the entry", old)
	}
	name := old
	for range len(next) {
		name = next[name]
		if next[name] == "" {
			return name, nil
		}
	}
	return "", fmt.Errorf("%q: the entries swap names, or go round in a circle. A record may use a column's old name or "+
		"its new one, so two columns cannot share a name: give each a name that no other field has", old)
}

func (r *Rules) all() []*group {
	if r == nil {
		return nil
	}
	return r.groups
}

func (r *Rules) groupOf(name string) *group {
	if r == nil {
		return nil
	}
	return r.byName[name]
}

// OtherNames returns all the names of the field with the name, if an entry renames it.
func (r *Rules) OtherNames(name string) []string {
	if g := r.groupOf(name); g != nil && g.given != "" {
		return g.names
	}
	return nil
}

// Within returns the rules for the fields within a member. A path may leave out the branch of a union.
func (r *Rules) Within(m *schema.Member) *Rules {
	for _, g := range r.all() {
		isOwn := func(name string) bool { return hasUsed(m, name) || slices.Contains(m.Tied, name) }
		if slices.ContainsFunc(g.names, isOwn) {
			return g.inner
		}
	}
	if m.IsBranch() {
		return r
	}
	return nil
}

// Find reports whether an entry renames the field at a dotted path, and whether one renames a field within it.
func (r *Rules) Find(path string) (renames, within bool) {
	var g *group
	for name := range strings.SplitSeq(path, ".") {
		g = r.groupOf(name)
		if g == nil {
			return false, false
		}
		r = g.inner
	}
	return g.given != "", r != nil
}

// Sample returns a struct that has each field of the rules, under its first name.
func (r *Rules) Sample() column.Value {
	v := column.Value{{Kind: schema.Struct}}
	for _, g := range r.all() {
		at := len(v)
		v = append(v, g.inner.Sample()...)
		v[at].Name = []byte(g.names[0])
	}
	v.Close(0)
	return v
}
