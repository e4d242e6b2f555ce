package rename

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
)

// DoubledKeysError says that two fields cannot be joined, because each has been a part of the table's keys.
type DoubledKeysError struct{ Old, New string }

func (e *DoubledKeysError) Error() string {
	return fmt.Sprintf("%.200q and %.200q have both been in the table's keys, so it may hold a row under each name, "+
		"and joining the columns would keep both rows", e.Old, e.New)
}

// join makes one member of all the fields that have one of the group's names, and returns it. It returns nil if the
// table has no such field.
func (a *applier) join(at level, g *group) (*schema.Member, error) {
	sources := a.sourcesOf(at, g)
	if len(sources) == 0 {
		return nil, nil
	}
	// The keys must keep their names. Otherwise the older column takes in the others.
	inKey := slices.DeleteFunc(slices.Clone(sources), func(source string) bool { return !a.mayBeInKey(at, source) })
	if len(inKey) > 1 {
		return nil, &DoubledKeysError{Old: at.path + inKey[0], New: at.path + inKey[1]}
	}
	into := append(inKey, sources...)[0]
	for _, source := range sources {
		if source == into {
			continue
		}
		if !absorb(at.Node, into, source) {
			return nil, fmt.Errorf("%.200q and %.200q cannot be joined, because a union is stored at or within one of "+
				"them, and not the other", at.path+into, at.path+source)
		}
		if at.field(source) != nil {
			a.joined = with(a.joined, cmp.Or(at.column, into))
		}
	}
	return at.Member(into), nil
}

// sourcesOf returns the sources of the fields with the group's names, and gives each a member. Those that have
// columns come first, in the table's order.
func (a *applier) sourcesOf(at level, g *group) (sources []string) {
	for _, name := range g.names {
		source := at.SourceOf(name)
		// Nothing shows whether records have had a field that is dropped. If they have, it was by its old name.
		mayHaveBeenDropped := at.path == "" && len(at.stored.Fields) > 0 && name != g.given && a.IsDropped(name)
		if at.Member(source) != nil || mayHaveBeenDropped {
			sources = with(sources, source)
		}
		if at.field(name) != nil && (source == name || g.given != "") {
			sources = with(sources, name)
		}
	}
	for _, source := range sources {
		if at.Member(source) == nil {
			addMember(at.Node, source)
		}
	}
	order := func(source string) uint { return uint(place(at.stored.Fields, source)) } // -1 comes last
	slices.SortStableFunc(sources, func(a, b string) int { return cmp.Compare(order(a), order(b)) })
	return sources
}

func (a *applier) mayBeInKey(at level, source string) bool {
	f := at.field(source)
	switch {
	case at.path != "":
		return at.isInKey && f != nil
	case f != nil:
		return a.IsInKey(*f)
	default:
		return a.IsDropped(source) && a.IsInKey(schema.Field{Source: source, Key: true})
	}
}

// absorb gives the member into all the names of the member source, which it removes. It reports false if their
// values have different shapes because of a union.
func absorb(n *schema.Node, into, source string) bool {
	other := *n.Member(source)
	n.Members = slices.DeleteFunc(n.Members, func(m schema.Member) bool { return m.Source == source })
	m := n.Member(into)
	if m.IsBranch() || other.IsBranch() {
		return false
	}
	for name, owner := range n.LaterNames {
		if owner == source {
			n.LaterNames[name] = into
		}
	}
	for _, name := range with(other.Tied, source) {
		tieName(n, m, name)
	}
	m.Met = with(m.Met, source)
	return mergeMembers(m, &other)
}

func mergeMembers(m, other *schema.Member) bool {
	m.Spellings = slices.Concat(m.Spellings, other.Spellings)
	m.Related, m.Met = with(m.Related, other.Related...), with(m.Met, other.Met...)
	return mergeNodes(&m.Inner, &other.Inner)
}

// mergeNodes adds to n what another node knows. Their members are matched by source, as their stored fields are.
func mergeNodes(n, other *schema.Node) bool {
	if n.Union != other.Union || n.Bare != other.Bare {
		return false
	}
	n.Types = slices.Concat(n.Types, other.Types)
	for i := range other.Members {
		from := &other.Members[i]
		m := n.Member(from.Source)
		if m == nil {
			n.Members = append(n.Members, *from)
			continue
		}
		m.Tied = with(m.Tied, from.Tied...)
		if !mergeMembers(m, from) {
			return false
		}
	}
	for name, source := range other.LaterNames {
		if n.LaterNames[name] == "" {
			setLaterName(n, name, source)
		}
	}
	// A name that is now a member's source no longer leads to another member.
	for i := range n.Members {
		m := &n.Members[i]
		if owner := n.Member(n.LaterNames[m.Source]); owner != nil {
			owner.Tied = slices.DeleteFunc(slices.Clone(owner.Tied), func(name string) bool { return name == m.Source })
			delete(n.LaterNames, m.Source)
		}
	}
	if n.Element != nil && other.Element != nil {
		return mergeNodes(n.Element, other.Element)
	}
	n.Element = cmp.Or(n.Element, other.Element)
	return true
}
