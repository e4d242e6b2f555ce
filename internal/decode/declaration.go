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
}

// followSchema may adapt the change, which is as its record spells it, to the table's columns.
func (r *reader) followSchema(*change) error { return nil }

// withDeclared returns the columns, widened by the type that the row's plan
// declares, and reports whether that changed them. A declaration that the
// settings refuse is passed over, and each record is judged by its own values.
func (r *run) withDeclared(c *change) (columns schema.Type, grown bool) {
	d := c.declared
	if d.plan == nil || c.op != schema.Upsert || d == r.lastDeclaration {
		return r.columns, false
	}
	if !r.declarations[d] {
		if want := schema.Widen(r.columns, r.overlay(r.declaredType(d))); !want.Equal(r.columns) && r.admit(want) == nil {
			return want, true
		}
		r.declarations[d] = true
	}
	r.lastDeclaration = d
	return r.columns, false
}

func (r *run) declaredType(d declaration) schema.Type {
	t := r.pins.WithoutJSONText(d.rowType())
	if r.masks == nil {
		return t
	}
	return r.masks.Overlay(t)
}

func (d declaration) rowType() schema.Type {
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
