package filter

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// Path is a column of a table, or a part of one.
type Path struct {
	// Column is a place in the schema's layout, and FieldID is the id of the column there.
	Column, FieldID int
	// Type is that of the values at the path's end.
	Type  schema.Type
	steps []step
	// sources has, for each step, the name by which a column.Value knows the field or the entry.
	sources []string
}

// step leads from a value to some of those within it.
type step struct {
	kind valueindex.StepKind
	name string
}

// PathOf returns the path of a whole column.
func PathOf(columns []schema.Field, place int) Path {
	return Path{Column: place, FieldID: columns[place].ID, Type: columns[place].Type}
}

// follow adds a step, and reports whether the path's type has it.
func (p *Path) follow(next step) bool {
	source := next.name
	switch kind := p.Type.Kind; {
	case next.kind == valueindex.StructField && kind == schema.Struct:
		at := fieldNamed(p.Type.Fields, next.name)
		if at < 0 {
			return false
		}
		f := p.Type.Fields[at]
		next.name, source, p.Type = f.Name, f.Source, f.Type
	case next.kind == valueindex.StructField && kind == schema.Map && p.Type.Fields[0].Type.Kind == schema.String:
		next.kind, p.Type = valueindex.MapEntry, p.Type.Fields[1].Type
	case next.kind == valueindex.ListElement && kind == schema.List:
		p.Type = p.Type.Fields[0].Type
	case next.kind != valueindex.JSONMember || kind != schema.String:
		return false
	}
	p.steps = append(p.steps, next)
	p.sources = append(p.sources, source)
	return true
}

// followAsJSON adds the steps of ->> into a struct or a map, which PostgreSQL's clients take for JSON. It reports
// false unless they end at text, which is then the same in JSON.
func (p *Path) followAsJSON(members []step) bool {
	for _, member := range members {
		isMember := func(f schema.Field) bool { return f.Name == member.name } // in JSON, case counts
		if !isJSONMember(member) || p.Type.Kind == schema.Struct && !slices.ContainsFunc(p.Type.Fields, isMember) {
			return false
		}
		if !p.follow(step{valueindex.StructField, member.name}) {
			return false
		}
	}
	return p.Type.Kind == schema.String
}

// IsColumn reports whether the path is a whole column.
func (p *Path) IsColumn() bool { return p.steps == nil }

// Has reports whether the path has a step of the kind.
func (p *Path) Has(kind valueindex.StepKind) bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.kind == kind })
}

// Is reports whether an index's path is this one.
func (p *Path) Is(indexed *table.IndexPath) bool {
	isSame := func(ours step, theirs valueindex.Step) bool { return ours == step{theirs.Kind, theirs.Name} }
	return p.Column == indexed.Column && slices.EqualFunc(p.steps, indexed.Steps, isSame)
}

// Equal reports whether two paths of one schema are the same.
func (p *Path) Equal(other *Path) bool {
	return p.Column == other.Column && slices.Equal(p.steps, other.steps)
}

// In returns the path's value in a row, or nil for a null. The path must lead through no list and no JSON.
func (p *Path) In(row *column.Row) (found column.Value) {
	v := row.Column(p.Column)
	for i := 0; v != nil && i < len(p.steps); i++ {
		v = p.part(v, i)
	}
	return v
}

// part takes step i, which is to a field or an entry. It returns nil for a null.
func (p *Path) part(v column.Value, i int) column.Value {
	if p.steps[i].kind == valueindex.StructField {
		return v.Field(p.sources[i])
	}
	for key := 1; key < len(v); {
		value := v.At(key + 1) // the key is text, and so one node
		if string(v[key].Bytes) == p.sources[i] {
			return unlessNull(value)
		}
		key += 1 + len(value)
	}
	return nil
}

func unlessNull(v column.Value) column.Value {
	if v[0].Kind == schema.Null {
		return nil
	}
	return v
}
