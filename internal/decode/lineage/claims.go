package lineage

import (
	"maps"
	"slices"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// The ranks of a field's claim to a member, from the weakest.
const (
	rankNone = iota
	// The member once had the field's name.
	rankFormerName
	// The member has the field's name.
	rankName
	// The field's name is an alias of the member, so the field is from an older schema.
	rankAliased
	// The member had the field's name in the field's version of the schema.
	rankNameThen
	// An alias of the field is a name that the member once had.
	rankFormerAlias
	// An alias of the field is the member's name, or they have the same number.
	rankRenamed
	// The member has had the field's name together with its alias or its number.
	rankSame
)

// declaredStruct is a struct of a schema, beside the node that it is an instance of.
type declaredStruct struct {
	*learner
	memberIndex
	at       place
	declared []schema.Variant
	// names and aliases hold the names and the aliases of the declared fields.
	names, aliases map[string]bool
	// byName and byNumber have the indexes of the members that have ever had each.
	byName   map[string][]int
	byNumber map[int32][]int
	// taken has the indexes of the members that a declared field has won.
	taken map[int]bool
	// madeByConnect is set for a message that Kafka Connect's converter made, and renumbered if the
	// message's numbers have shifted, so that they identify nothing.
	madeByConnect, renumbered bool
}

func (l *learner) newStruct(n *schema.Node, o *plan.Outline, at place) *declaredStruct {
	s := &declaredStruct{
		learner: l, memberIndex: indexMembers(n), at: at, names: map[string]bool{}, aliases: map[string]bool{},
		byName: map[string][]int{}, byNumber: map[int32][]int{}, taken: map[int]bool{},
	}
	for _, f := range o.Fields {
		owner := l.recordType
		if f.Label.Number != 0 {
			owner = o.Name
		}
		s.declared = append(s.declared, schema.Variant{
			Name: f.Name, Aliases: f.Label.Aliases, Owner: owner, Key: l.Key,
			Number: f.Label.Number, Encoding: f.Label.Encoding, Since: l.Version, Last: l.Version,
		})
		s.names[f.Name] = true
		for _, alias := range f.Label.Aliases {
			s.aliases[alias] = true
		}
	}
	for i := range n.Members {
		for _, have := range n.Members[i].Spellings {
			for _, name := range append([]string{have.Name}, have.Aliases...) {
				s.byName[name] = append(s.byName[name], i)
			}
			if have.Number != 0 {
				s.byNumber[have.Number] = append(s.byNumber[have.Number], i)
			}
		}
	}
	if s.declared[0].Number != 0 {
		s.madeByConnect = l.Event || isConnectMessageName(shortName(o.Name))
		s.renumbered = s.isRenumbered()
	}
	return s
}

// candidates returns the indexes of the members that share a name or a number with the field.
func (s *declaredStruct) candidates(f *schema.Variant) []int {
	found := map[int]bool{}
	for _, name := range append([]string{f.Name}, f.Aliases...) {
		for _, member := range s.byName[name] {
			found[member] = true
		}
	}
	for _, member := range s.byNumber[f.Number] {
		found[member] = true
	}
	return slices.Sorted(maps.Keys(found))
}

func (s *declaredStruct) claims() (all []claim) {
	for i := range s.declared {
		f := &s.declared[i]
		for _, member := range s.candidates(f) {
			m := &s.Members[member]
			for j := range m.Spellings {
				have := &m.Spellings[j]
				c := claim{declared: i, member: member, own: sameOwner(have, f), rank: s.rank(f, m, have)}
				if c.rank == rankNameThen || c.rank == rankSame || f.Number != 0 {
					c.recency = recency(have, s.Version)
				}
				if c.rank != rankNone {
					all = append(all, c)
				}
			}
		}
	}
	return all
}

// rank returns the rank of the field's claim to a member, based on have, which is one of the member's variants.
func (s *declaredStruct) rank(f *schema.Variant, m *schema.Member, have *schema.Variant) int {
	own, compatible := sameOwner(have, f), isCompatible(have, f)
	isAlias := func(name string) bool { return slices.Contains(f.Aliases, name) }
	switch {
	case have.Branch:
		return rankNone
	case f.Number != 0 && isSame(have, f):
		return rankSame
	case f.Number != 0 && own && have.Number == f.Number && have.Encoding == f.Encoding && !s.renumbered &&
		(have.Until == 0 || s.Version < have.Until):
		return rankRenamed
	case f.Number != 0 && own && (have.Name != f.Name || latestOf(m, f).Name != f.Name):
		return rankNone // The member's old name has gone to a new field.
	case f.Number != 0 && own:
		return rankName
	case compatible && have.Name == f.Name && slices.ContainsFunc(have.Aliases, isAlias) &&
		(m.Name == f.Name || have.Last == 0 || s.Version <= have.Last):
		return rankSame
	case compatible && have.Name == m.Name && isAlias(have.Name) && s.mayLeaveName(f, m):
		return rankRenamed
	case compatible && (isAlias(have.Name) || slices.ContainsFunc(have.Aliases, isAlias)) && s.mayLeaveName(f, m):
		return rankFormerAlias
	case own && have.Name == f.Name && have.Since != 0 && have.Since <= s.Version:
		return rankNameThen
	case compatible && slices.Contains(have.Aliases, f.Name) && (!s.names[m.Name] || s.isAliasOfAnother(m)):
		return rankAliased
	case have.Name == f.Name && m.Name == f.Name:
		return rankName
	case (have.Name == f.Name || slices.Contains(have.Aliases, f.Name)) && (compatible || s.at.named.has(f.Name)):
		return rankFormerName // Another record type's field joins a renamed column only if a setting needs it there.
	default:
		return rankNone
	}
}

// isCompatible reports whether an alias of one field can mean the other. It cannot across two record types,
// unless those differ only in their namespaces, which Avro ignores when it matches records.
func isCompatible(a, b *schema.Variant) bool {
	return shortName(a.Owner) == shortName(b.Owner) || a.Owner == "" || b.Owner == "" || a.Key || b.Key
}

// mayLeaveName reports whether a field may follow its alias to m. It stays with another member
// that has its own name, unless a second field takes that member, as in a swap.
func (s *declaredStruct) mayLeaveName(f *schema.Variant, m *schema.Member) bool {
	return s.aliases[f.Name] || !slices.ContainsFunc(s.byName[f.Name], func(other int) bool {
		second := &s.Members[other]
		return second != m && second.Name == f.Name && latestOf(second, f) != nil
	})
}

// isAliasOfAnother reports whether m has taken its name from another member.
func (s *declaredStruct) isAliasOfAnother(m *schema.Member) bool {
	return slices.ContainsFunc(s.byName[m.Name], func(other int) bool { return &s.Members[other] != m })
}

// latestOf returns the member's newest variant from the same type as f, or nil.
func latestOf(m *schema.Member, f *schema.Variant) (latest *schema.Variant) {
	for i := range m.Spellings {
		if have := &m.Spellings[i]; sameOwner(have, f) && (latest == nil || have.Last >= latest.Last) {
			latest = have
		}
	}
	return latest
}
