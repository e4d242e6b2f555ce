package lineage

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/schema"
)

// claim is a reason to take a declared field or branch for a member, each by its place.
type claim struct {
	declared, member int
	// own is set if the reason comes from an earlier version of the same type.
	own  bool
	rank int
	// recency parts claims of one rank.
	recency int64
}

// none is the place of no member.
const none = -1

// settle gives each of so many declared parts the member that it has the best claim to. A member
// is taken only once, unless shares allows the claim.
func settle(claims []claim, declared int, shares func(claim) bool) []claim {
	weight := func(c claim) int {
		if c.own {
			return c.rank + 1<<8
		}
		return c.rank
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(b.recency, a.recency),
			cmp.Compare(a.member, b.member))
	})
	won, taken := slices.Repeat([]claim{{member: none}}, declared), map[int]bool{}
	for _, c := range claims {
		if won[c.declared].member == none && (!taken[c.member] || shares != nil && shares(c)) {
			won[c.declared], taken[c.member] = c, true
		}
	}
	return won
}

// roster adds members and their names to a node.
type roster struct {
	*schema.Node
	// places has each member's by its source.
	places map[string]int
}

func rosterOf(n *schema.Node) roster {
	r := roster{n, make(map[string]int, len(n.Members))}
	for i := range n.Members {
		r.places[n.Members[i].Source] = i
	}
	return r
}

func (r roster) isKnown(name string) bool {
	_, isSource := r.places[name]
	return isSource || r.LaterNames[name] != ""
}

// add returns the place of a new member. Its source is its name, unless another has borne that.
func (r roster) add(name string) int {
	source := name
	for n := 2; r.isKnown(source); n++ {
		source = name + "#" + strconv.Itoa(n)
	}
	r.places[source] = len(r.Members)
	r.Members = append(r.Members, schema.Member{Source: source, Name: name})
	return len(r.Members) - 1
}

// note adds a spelling to a member, or updates the one that it has.
func (r roster) note(m *schema.Member, s schema.Spelling) {
	for _, name := range append([]string{s.Name}, s.Aliases...) {
		if !r.isKnown(name) {
			if r.LaterNames == nil {
				r.LaterNames = map[string]string{}
			}
			r.LaterNames[name] = m.Source
		}
	}
	m.Spellings = withSpelling(m.Spellings, s)
}

func withSpelling(all []schema.Spelling, s schema.Spelling) []schema.Spelling {
	var have *schema.Spelling
	for i := range all {
		if isSame(&all[i], &s) && (have == nil || recency(&all[i], s.Since) > recency(have, s.Since)) {
			have = &all[i]
		}
	}
	if have == nil {
		return append(all, s)
	}
	have.Aliases, have.Last = with(have.Aliases, s.Aliases...), max(have.Last, s.Last)
	if have.Since == 0 || s.Since != 0 && s.Since < have.Since {
		have.Since = s.Since
	}
	if have.Last >= have.Until {
		have.Until = 0
	}
	return all
}

// recency is highest for the spelling that was in force at a version: the last to have come by then,
// or failing that the first to come afterwards.
func recency(s *schema.Spelling, version int64) int64 {
	if s.Since > version {
		return -s.Since
	}
	return s.Since
}

func isSame(a, b *schema.Spelling) bool {
	return a.Name == b.Name && sameOwner(a, b) && a.Number == b.Number && a.Encoding == b.Encoding
}

func sameOwner(a, b *schema.Spelling) bool {
	return a.Owner == b.Owner && a.Key == b.Key && a.Branch == b.Branch
}

// namesOf returns every name under which a mask reaches the member.
func namesOf(m *schema.Member) []string {
	names := with(m.Related, m.Source)
	for _, s := range m.Spellings {
		names = with(with(names, s.Name), s.Aliases...)
	}
	return names
}

// relate makes masks take each of two members for the other.
func relate(a, b *schema.Member) {
	names := with(namesOf(a), namesOf(b)...)
	a.Related, b.Related = with(a.Related, names...), with(b.Related, names...)
}
