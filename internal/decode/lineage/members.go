package lineage

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/schema"
)

// claim is a reason to take a declared field or branch for a member, each given by its index.
type claim struct {
	declared, member int
	// own is set if the reason comes from an earlier version of the same type.
	own  bool
	rank int
	// recency breaks ties between claims of the same rank.
	recency int64
}

// none is the index of no member.
const none = -1

// assignMembers gives each of so many declared parts the member that it has the best claim to. A member
// is taken only once, unless shares allows the claim.
func assignMembers(claims []claim, declared int, shares func(claim) bool) []claim {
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
			won[c.declared] = c
			taken[c.member] = true
		}
	}
	return won
}

// memberIndex adds members and their names to a node.
type memberIndex struct {
	*schema.Node
	// positions has the index of each member, by its source name.
	positions map[string]int
}

func indexMembers(n *schema.Node) memberIndex {
	r := memberIndex{n, make(map[string]int, len(n.Members))}
	for i := range n.Members {
		r.positions[n.Members[i].Source] = i
	}
	return r
}

func (r memberIndex) isKnown(name string) bool {
	_, isSource := r.positions[name]
	return isSource || r.LaterNames[name] != ""
}

// add returns the index of a new member. Its source is its name, unless another member has had that name.
func (r memberIndex) add(name string) int {
	source := name
	for n := 2; r.isKnown(source); n++ {
		source = name + "#" + strconv.Itoa(n)
	}
	r.positions[source] = len(r.Members)
	r.Members = append(r.Members, schema.Member{Source: source, Name: name})
	return len(r.Members) - 1
}

// note adds a variant to a member, or updates the one that it has.
func (r memberIndex) note(m *schema.Member, s schema.Variant) {
	for _, name := range append([]string{s.Name}, s.Aliases...) {
		if !r.isKnown(name) {
			if r.LaterNames == nil {
				r.LaterNames = map[string]string{}
			}
			r.LaterNames[name] = m.Source
		}
	}
	m.Spellings = withVariant(m.Spellings, s)
}

func withVariant(all []schema.Variant, s schema.Variant) []schema.Variant {
	var have *schema.Variant
	for i := range all {
		if isSame(&all[i], &s) && (have == nil || recency(&all[i], s.Since) > recency(have, s.Since)) {
			have = &all[i]
		}
	}
	if have == nil {
		return append(all, s)
	}
	have.Aliases = with(have.Aliases, s.Aliases...)
	have.Last = max(have.Last, s.Last)
	if have.Since == 0 || s.Since != 0 && s.Since < have.Since {
		have.Since = s.Since
	}
	if have.Last >= have.Until {
		have.Until = 0
	}
	return all
}

// recency is highest for the variant that was in force at a version: the last to have come by then, or failing that
// the first to come afterwards.
func recency(s *schema.Variant, version int64) int64 {
	if s.Since > version {
		return -s.Since
	}
	return s.Since
}

func isSame(a, b *schema.Variant) bool {
	return a.Name == b.Name && sameOwner(a, b) && a.Number == b.Number && a.Encoding == b.Encoding
}

func sameOwner(a, b *schema.Variant) bool {
	return a.Owner == b.Owner && a.Key == b.Key && a.Branch == b.Branch
}

// namesOf returns every name under which a mask reaches the member.
func namesOf(m *schema.Member) []string {
	names := with(with(m.Related, m.Source), m.Tied...)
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
