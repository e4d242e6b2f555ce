package decode

import (
	"strings"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// declaration is where a plan declares the type of a row.
type declaration struct {
	plan *plan.Plan
	// path is the dotted path of the row within the value, such as an envelope's after.
	path string
	// wrapped is set if the value is the row's field value, and rebuilt if the row was
	// made from the value, so that only its own fields tell its type.
	wrapped, rebuilt bool
	// reading is how the row was respelled for the table, or nil if it needed nothing.
	reading *reading
}

// withDeclared returns the columns, widened by the type that the row's plan
// declares, and reports whether that changed them. A declaration that the
// settings refuse is passed over, and each record is judged by its own values.
func (r *run) withDeclared(c *change, columns schema.Type) (_ schema.Type, grown bool) {
	d := c.declared
	if d.plan == nil || c.op != schema.Upsert || d == r.lastDeclaration {
		return columns, false
	}
	if !r.declarations[d] {
		want := schema.Widen(columns, r.overlay(r.declaredType(d)))
		if !want.Equal(columns) && r.admit(columns, want) == nil {
			return want, true
		}
		r.declarations[d] = true
	}
	r.lastDeclaration = d
	return columns, false
}

func (r *run) declaredType(d declaration) schema.Type {
	t := r.pins.WithoutJSONText(d.rowType())
	if r.masks == nil {
		return t
	}
	return r.masks.Overlay(t)
}

// rowType returns the declared type of the row, as the table spells it.
func (d declaration) rowType() schema.Type {
	if d.reading == nil {
		return d.writtenType()
	}
	d.wrapped = d.path == "" && d.plan.Type.Kind != schema.Struct
	t := d.writtenType()
	if at := find(t, d.reading.branch); at >= 0 {
		t = schema.StructOf(t.Fields[at])
	}
	if len(t.Fields) == 0 {
		return t
	}
	return d.reading.Columns.Type(t)
}

// writtenType returns the declared type of the row, as its record spells it.
func (d declaration) writtenType() schema.Type {
	t := d.plan.Type
	if d.rebuilt {
		return schema.StructOf()
	}
	if d.wrapped {
		return schema.StructOf(schema.Field{Source: valueColumn, Type: t})
	}
	for name := range strings.FieldsFuncSeq(d.path, func(c rune) bool { return c == '.' }) {
		at := find(t, name)
		if at < 0 {
			return schema.StructOf()
		}
		t = t.Fields[at].Type
	}
	if t.Kind != schema.Struct {
		return schema.StructOf()
	}
	return t
}

// forgetDeclarations is called when the run goes back to an earlier schema.
func (r *run) forgetDeclarations() {
	clear(r.declarations)
	r.lastDeclaration = declaration{}
}
