package rename

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// Table is what Apply must know of a table.
type Table struct {
	Schema *schema.Schema
	// Paths are those that the other settings name. A name in one stays tied after its entry is removed.
	Paths []string
	// IsInKey reports whether the table's canonical keys have the name of a column, and so of the fields within it.
	IsInKey func(column schema.Field) bool
	// IsDropped reports whether a mask keeps a field of the row itself from having a column.
	IsDropped func(name string) bool
}

// Outcome is what the setting makes of a table.
type Outcome struct {
	// Lineage is the table's own, if nothing changes.
	Lineage *schema.Lineage
	// Joined has the source of each column that another is joined to, or that has two joined fields within it.
	Joined []string
}

// Apply ties the names of the rules to the table's fields, and unties those of entries that are gone. An error
// says why the table cannot take an entry.
func (r *Rules) Apply(t Table) (Outcome, error) {
	from := t.Schema.Lineage
	if r == nil && r.Matcher(from) == nil {
		return Outcome{Lineage: from}, nil
	}
	a, l := &applier{Table: t}, from.Clone()
	if err := a.apply(level{Node: &l.Row, rules: r, stored: t.Schema.Type()}); err != nil {
		return Outcome{}, err
	}
	if reflect.DeepEqual(l, cmp.Or(from, &schema.Lineage{})) {
		l = from
	}
	return Outcome{Lineage: l, Joined: a.joined}, nil
}

type applier struct {
	Table
	joined []string
}

// level is one place in a row: its node in a copy of the lineage, its rules, and the type that the table stores there.
type level struct {
	*schema.Node
	rules  *Rules
	stored schema.Type
	// path leads to the place, and column is the source of the column that it is in. Both are empty for the row.
	path, column string
	isInKey      bool
}

// field returns the stored field with the source, or nil.
func (at *level) field(source string) *schema.Field {
	if i := place(at.stored.Fields, source); i >= 0 && at.stored.Kind == schema.Struct {
		return &at.stored.Fields[i]
	}
	return nil
}

func (a *applier) apply(at level) error {
	if err := a.applyToElements(at); err != nil {
		return err
	}
	wasGiven := map[string]string{}
	for i := range at.Members {
		m := &at.Members[i]
		wasGiven[m.Source] = m.Given
		a.untie(at, m)
	}
	tiedBy := map[string]*group{}
	for _, g := range at.rules.all() {
		m, err := a.join(at, g)
		if err != nil {
			return err
		}
		if m == nil {
			continue
		}
		if other := tiedBy[m.Source]; other != nil {
			return fmt.Errorf("%.200q and %.200q are names of one field, since records have used both for it: "+
				"keep the entries for only one of them", at.path+other.names[0], at.path+g.names[0])
		}
		tiedBy[m.Source] = g
		g.tie(at.Node, m)
	}
	for i := range at.Members {
		m := &at.Members[i]
		// Without its entry, a column has the name that the records have moved on to.
		if was := wasGiven[m.Source]; was != m.Given && was != m.Source && hasUsed(m, was) {
			m.Name = was
		}
		if err := a.apply(a.within(at, m)); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) applyToElements(at level) error {
	var element schema.Type
	if at.stored.Kind == schema.List || at.stored.Kind == schema.Map {
		element = at.stored.Fields[len(at.stored.Fields)-1].Type
		if at.Element == nil && at.rules != nil {
			at.Element = &schema.Node{}
		}
	}
	if at.Element == nil {
		return nil
	}
	at.Node, at.stored = at.Element, element
	return a.apply(at)
}

// within returns the level of a member's values, with the types of all the fields that have been joined to it.
func (a *applier) within(at level, m *schema.Member) level {
	inner := level{
		Node: &m.Inner, rules: at.rules.Within(m), path: at.path + m.Source + ".",
		column: cmp.Or(at.column, m.Source), isInKey: at.isInKey,
	}
	for _, source := range with(m.Tied, m.Source) {
		if f := at.field(source); f != nil {
			inner.stored = schema.Widen(inner.stored, f.Type)
			inner.isInKey = inner.isInKey || at.path == "" && a.IsInKey(*f)
		}
	}
	return inner
}

// untie takes from a member the names that nothing needs any more. Those that records have used stay, since the
// table has rows and keys from them. So do those that a setting uses, or it would lose its field.
func (a *applier) untie(at level, m *schema.Member) {
	if len(m.Tied) == 0 {
		return
	}
	hasEntry := slices.ContainsFunc(at.rules.all(), func(g *group) bool {
		return g.given != "" && slices.ContainsFunc(g.names, func(name string) bool { return hasUsed(m, name) })
	})
	var kept []string
	for _, name := range m.Tied {
		// An entry may go on from the name that an earlier one gave, unless the field has an entry under its own.
		g := at.rules.groupOf(name)
		isContinued := g != nil && g.given != name && !hasEntry
		if hasUsed(m, name) || isContinued || a.isInSettings(name) {
			kept = append(kept, name)
		} else {
			delete(at.LaterNames, name)
		}
	}
	if slices.Equal(kept, []string{m.Source}) {
		kept = nil
	}
	m.Given, m.Tied = "", kept
}

func (a *applier) isInSettings(name string) bool {
	return slices.ContainsFunc(a.Paths, func(path string) bool {
		return strings.Contains(strings.ToLower("."+path+"."), strings.ToLower("."+name+"."))
	})
}
