package lineage

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// A table with legacy rules has a column for each name, even after a rename. Its lineage is only used to warn of
// that, and to let masks follow their fields.

const rebuildAdvice = ", because an earlier version of Frazil built it: run `frazil rebuild`"

// Frozen returns the first lineage of a table with legacy rules, which has the columns and the masks.
func Frozen(columns schema.Type, masks map[string]string) *schema.Lineage {
	l := &schema.Lineage{Frozen: true, Row: storedNode(columns)}
	// A dropped field has no column to be known by.
	for _, path := range slices.Sorted(maps.Keys(masks)) {
		if !strings.EqualFold(strings.TrimSpace(masks[path]), "hash") {
			addPath(&l.Row, strings.Split(strings.TrimSpace(path), "."))
		}
	}
	return l
}

func storedNode(t schema.Type) (n schema.Node) {
	if t.Kind != schema.Struct {
		n.Types = []schema.Variant{{Name: t.Kind.String()}}
	}
	for _, f := range t.Fields {
		if t.Kind == schema.Struct {
			n.Members = append(n.Members, storedMember(f.Source, storedNode(f.Type)))
		} else {
			n.Element = new(storedNode(f.Type))
		}
	}
	return n
}

func storedMember(name string, inner schema.Node) schema.Member {
	return schema.Member{Source: name, Name: name, Spellings: []schema.Variant{{Name: name}}, Inner: inner}
}

func addPath(n *schema.Node, names []string) {
	for n.Element != nil {
		n = n.Element
	}
	at := slices.IndexFunc(n.Members, func(m schema.Member) bool { return strings.EqualFold(m.Source, names[0]) })
	switch {
	case at >= 0 && len(names) > 1:
		addPath(&n.Members[at].Inner, names[1:])
	case at < 0 && len(names) == 1:
		n.Members = append(n.Members, storedMember(names[0], schema.Node{}))
	}
}

// keepApart gives each declared field the member of its own name, whichever it has won.
func (s *declaredStruct) keepApart(won []claim) {
	missingFields := s.missingFields()
	for i, c := range won {
		name := s.declared[i].Name
		at, known := s.positions[name]
		if !known {
			delete(s.LaterNames, name)
			at = s.add(name)
		}
		m := &s.Members[at]
		switch {
		case c.member != none && c.member != at:
			was := &s.Members[c.member]
			if !known {
				m.Inner = was.Inner.Clone()
			}
			relate(m, was)
			s.warn("fields %.200q and %.200q are one field that was renamed, but the table keeps two columns, "+
				"and in a key two keys"+rebuildAdvice, s.at.of(was.Source), name)
		case !known && len(missingFields) > 0:
			m.Related = with(m.Related, missingFields...)
			s.warn("field %.200q may be a new name for %.200q, and any mask on that applies to it. "+
				"The table cannot tell, and keeps two columns"+rebuildAdvice, s.at.of(name), strings.Join(missingFields, " or "))
		}
		won[i] = claim{member: at}
	}
}

// missingFields returns the names of the stored fields that a message lacks, if no message of its type has been
// seen here since the upgrade. The legacy rules did not store field numbers.
func (s *declaredStruct) missingFields() (names []string) {
	if s.declared[0].Number == 0 {
		return nil
	}
	for i := range s.Members {
		m := &s.Members[i]
		if latestOf(m, &s.declared[0]) != nil {
			return nil
		}
		isNumbered := slices.ContainsFunc(m.Spellings, func(have schema.Variant) bool {
			return have.Number != 0 && (have.Key == s.Key || !have.Key)
		})
		if !isNumbered && !s.names[m.Source] && len(m.Spellings) > 0 {
			names = append(names, m.Source)
		}
	}
	return names
}

// checkUnion warns of a place that has had both a plain type and a union.
func (l *learner) checkUnion(n *schema.Node, o *plan.Outline, at place) {
	members := n.BySource()
	var mixed bool
	if o.Union {
		hasBranch := slices.ContainsFunc(o.Fields, func(f plan.OutlineField) bool { return members[f.Name] != nil })
		mixed = !hasBranch && len(n.Types)+len(n.Members) > 0
	} else {
		mixed = members[o.Branch] != nil && o.Field(o.Branch) == nil
	}
	// A masked column is text, whatever its field is.
	if mixed && !at.named.covered {
		l.warnOfUnion("field " + strconv.Quote(at.path))
	}
}

func (l *learner) warnOfUnion(what string) {
	l.warn("%.200s has had both a plain type and a union, and the table keeps their values in different shapes"+
		rebuildAdvice, what)
}
