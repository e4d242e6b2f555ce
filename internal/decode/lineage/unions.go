package lineage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// The ranks of a branch's claim to a member, from the weakest.
const (
	rankPromoted = iota + 1
	rankShortName
	rankTypeAlias
	rankSameType
)

// numbers are the encodings that Avro promotes, each to those after it.
var numbers = []string{schema.Int.String(), schema.Long.String(), schema.Float.String(), schema.Double.String()}

// width returns a number's index among those, or -1 for any other type.
func width(s *schema.Variant) int { return slices.Index(numbers, s.Encoding) }

// branchOf describes a type as a union's branch with the name.
func branchOf(o *plan.Outline, name string) schema.Variant {
	s := schema.Variant{Name: name, Owner: cmp.Or(o.Name, o.Branch), Aliases: o.Aliases, Branch: true}
	if slices.Contains(numbers, o.Kind.String()) {
		s.Encoding = o.Kind.String()
	}
	return s
}

func branchesOf(union *plan.Outline) []schema.Variant {
	branches := make([]schema.Variant, len(union.Fields))
	for i, f := range union.Fields {
		branches[i] = branchOf(f.Type, f.Name)
	}
	return branches
}

// notePlainType remembers which branch the values at a place will go to, if it becomes a union.
func notePlainType(n *schema.Node, o *plan.Outline) {
	if o.Narrower != nil {
		notePlainType(n, o.Narrower)
	}
	if o.Branch != "" {
		n.Types = withVariant(n.Types, branchOf(o, o.Branch))
	}
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func rankBranch(b, have *schema.Variant) int {
	switch {
	case !have.Branch:
		return rankNone
	case have.Owner == b.Owner:
		return rankSameType
	case slices.Contains(b.Aliases, have.Owner), slices.Contains(have.Aliases, b.Owner):
		return rankTypeAlias
	case shortName(have.Name) == shortName(b.Name):
		return rankShortName
	case width(b) >= 0 && width(have) >= 0:
		return rankPromoted
	default:
		return rankNone
	}
}

// matchBranches returns the claim that each branch wins among the members.
func matchBranches(members []schema.Member, branches []schema.Variant) []claim {
	var claims []claim
	for i := range branches {
		b := &branches[i]
		for member := range members {
			for _, have := range members[member].Spellings {
				// A number goes to the nearest type that holds it, or else to the nearest that it holds.
				distance := int64(width(b) - width(&have))
				if distance < 0 {
					distance *= -int64(len(numbers))
				}
				c := claim{declared: i, member: member, rank: rankBranch(b, &have), recency: -distance}
				if c.rank != rankNone {
					claims = append(claims, c)
				}
			}
		}
	}
	// Numbers that have shared a column go on doing so, or equal ones would now differ.
	return assignMembers(claims, len(branches), func(c claim) bool {
		return c.rank == rankSameType && width(&branches[c.declared]) >= 0
	})
}

// grow makes a place a union, if it is not one yet. The values that it has had become one of its branches.
func (l *learner) grow(n *schema.Node, union *plan.Outline) {
	if n.Union {
		return
	}
	if len(n.Types) == 0 {
		n.Union = true
		return
	}
	bare := schema.Member{Spellings: slices.Clone(n.Types), Inner: *n}
	widest := slices.MaxFunc(n.Types, func(a, b schema.Variant) int { return cmp.Compare(width(&a), width(&b)) })
	bare.Name = widest.Name
	branches := branchesOf(union)
	for i, c := range matchBranches([]schema.Member{bare}, branches) {
		if c.member != none && width(&branches[i]) >= width(&widest) {
			bare.Name = branches[i].Name
		}
	}
	bare.Source = bare.Name
	*n = schema.Node{Union: true, Bare: bare.Source, Members: []schema.Member{bare}}
}

// branches returns the index of each branch's member, and makes the node remember them.
func (l *learner) branches(n *schema.Node, branches []schema.Variant) []int {
	r, positions := indexMembers(n), make([]int, len(branches))
	for i, c := range matchBranches(n.Members, branches) {
		b := &branches[i]
		if at, ok := r.positions[b.Name]; l.lineage.Frozen && ok {
			c = claim{member: at}
		} else if c.member == none || l.lineage.Frozen {
			c = claim{member: r.add(b.Name)}
		}
		positions[i] = c.member
		m := &n.Members[c.member]
		isNewer := !slices.ContainsFunc(m.Spellings, func(have schema.Variant) bool {
			return slices.Contains(have.Aliases, b.Owner) || c.rank == rankPromoted && width(&have) > width(b)
		})
		if isNewer && (c.rank == rankPromoted || c.rank == rankTypeAlias) {
			m.Name = b.Name
		}
		r.note(m, *b)
	}
	return positions
}

// union translates a union whose branches cannot share a column.
func (l *learner) union(n *schema.Node, o *plan.Outline, at place) *column.Translation {
	fields := make([]column.FieldTranslation, len(o.Fields))
	for i, member := range l.branches(n, branchesOf(o)) {
		m, f := &n.Members[member], &o.Fields[i]
		fields[i] = column.FieldTranslation{From: f.Name, Inner: l.node(&m.Inner, f.Type, at.within(m))}
		if !l.firstForm || m.Source != n.Bare {
			fields[i].To = []byte(m.Source)
		}
	}
	return column.TranslateFields(fields)
}

// plainBranch returns the member that takes a plain type at a place that is a union.
func (l *learner) plainBranch(n *schema.Node, o *plan.Outline) *schema.Member {
	member := l.branches(n, []schema.Variant{branchOf(o, o.Branch)})[0]
	return &n.Members[member]
}

// flatten translates a union at a place that must stay plain: the value of the branch replaces the union.
func (l *learner) flatten(n *schema.Node, o *plan.Outline, at place) *column.Translation {
	fields := make([]column.FieldTranslation, len(o.Fields))
	for i, f := range o.Fields {
		fields[i] = column.FieldTranslation{From: f.Name, Inner: l.contents(n, f.Type, at)}
	}
	return column.TranslateFields(fields)
}
