package lineage

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// fields translates the fields of a struct, and makes the node remember them.
func (l *learner) fields(n *schema.Node, o *plan.Outline, at place) []column.FieldTranslation {
	if len(o.Fields) == 0 {
		return nil
	}
	s := l.newStruct(n, o, at)
	won := assignMembers(s.claims(), len(o.Fields), nil)
	earlier := len(n.Members)
	if l.lineage.Frozen {
		s.keepApart(won)
	}
	for i := range won {
		if won[i].member == none {
			won[i] = claim{member: s.tiedOrNew(s.declared[i].Name)}
		}
		s.taken[won[i].member] = true
	}
	s.warnOfLastColumns(won)
	for i := range won {
		s.accept(s.declared[i], won[i])
	}
	s.noteRemoved(earlier)

	out := make([]column.FieldTranslation, len(won))
	for i, f := range o.Fields {
		m := &n.Members[won[i].member]
		inner := l.node(&m.Inner, f.Type, at.within(m))
		out[i] = column.FieldTranslation{From: f.Name, To: []byte(m.Source), Inner: inner}
	}
	return out
}

// tiedOrNew returns the index of the member for a field that no schema has shown to be a known one. That is a new
// member, unless the setting rename ties the field's name to one, or has made one for a field without a schema.
func (s *declaredStruct) tiedOrNew(name string) int {
	if at, ok := s.positions[s.SourceOf(name)]; ok {
		m := &s.Members[at]
		isUndeclared := len(m.Spellings) == 0 && m.Source != s.lineage.TypeColumn && !s.taken[at]
		if isUndeclared || slices.Contains(m.Tied, name) {
			return at
		}
	}
	for _, other := range s.at.renames.OtherNames(name) {
		if at, ok := s.positions[s.SourceOf(other)]; ok && !s.isKnown(name) {
			return at
		}
	}
	return s.add(name)
}

// accept makes a declared field the member that it has won.
func (s *declaredStruct) accept(f schema.Variant, c claim) {
	m := &s.Members[c.member]
	if !s.lineage.Frozen && s.renames(&f, m, c) {
		s.rename(m, &f)
		// A name that comes back starts a new span of versions.
		span := f
		span.Aliases = nil
		m.Spellings = append(m.Spellings, span)
	}
	// A field may point to a second member, which the schema does not have. Their columns stay apart.
	for _, other := range s.candidates(&f) {
		second := &s.Members[other]
		if s.taken[other] {
			continue
		}
		if s.becameList(second, &f) {
			relate(m, second)
		}
		if isLinked(&f, second) {
			isSecondName := func(name string) bool { return name == second.Name }
			f.Aliases = slices.DeleteFunc(slices.Clone(f.Aliases), isSecondName)
			relate(m, second)
			s.warnOfSplit(m, second)
		}
	}
	s.note(m, f)
}

// isLinked reports whether the field has the member's name as an alias, or is the missing link
// in a chain of renames that ends at the member.
func isLinked(f *schema.Variant, m *schema.Member) bool {
	return slices.ContainsFunc(m.Spellings, func(have schema.Variant) bool {
		isLink := len(f.Aliases) > 0 && slices.Contains(have.Aliases, f.Name)
		return isCompatible(&have, f) && have.Name == m.Name && (isLink || slices.Contains(f.Aliases, m.Name))
	})
}

func (s *declaredStruct) warnOfSplit(m, second *schema.Member) {
	if !s.lineage.Frozen {
		s.warn("an alias joins the fields %.200q and %.200q, but each has a column already, and those stay apart: "+
			"read both, as with coalesce", s.at.of(m.Name), s.at.of(second.Name))
	}
}

// renames reports whether the declared field gives its member a new name. An old schema that comes late does not.
func (s *declaredStruct) renames(f *schema.Variant, m *schema.Member, c claim) bool {
	if f.Name == m.Name || c.rank < rankFormerAlias {
		return false
	}
	if f.Number != 0 {
		latest := latestOf(m, f)
		if s.Version != 0 && latest.Last != 0 {
			return s.Version > latest.Last && f.Name != latest.Name
		}
		return c.rank != rankSame
	}
	var isKnown, isOlder bool
	for _, have := range m.Spellings {
		isKnown = isKnown || have.Name == f.Name || slices.Contains(have.Aliases, f.Name)
		isOlder = isOlder || have.Name == m.Name && s.Version != 0 && s.Version <= have.Last
	}
	replaces := slices.Contains(f.Aliases, m.Name)
	if !isKnown {
		return replaces || !isOlder
	}
	return replaces && !isOlder && (s.Version != 0 || c.rank != rankSame)
}

func (s *declaredStruct) rename(m *schema.Member, f *schema.Variant) {
	for _, have := range m.Spellings {
		if have.Name == m.Name && !isCompatible(&have, f) {
			s.warn("record type %.200s renames field %.200q to %.200q, and shares that column with %.200s, "+
				"whose rows now have the new name too", f.Owner, s.at.of(m.Name), f.Name, have.Owner)
		}
	}
	// A field that the type no longer has gives up the name.
	for _, other := range s.byName[f.Name] {
		second := &s.Members[other]
		isOwn := !slices.ContainsFunc(second.Spellings, func(have schema.Variant) bool { return !sameOwner(&have, f) })
		if !s.taken[other] && second.Name == f.Name && isOwn {
			second.Name += "_2"
		}
	}
	m.Name = f.Name
}
