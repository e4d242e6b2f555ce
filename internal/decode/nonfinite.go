package decode

import "github.com/frazil-io/frazil/internal/schema"

// unquoteNonFinite makes a double of a quoted NaN or infinity that is to be summed or compared.
// In any other field that is left to its column.
func (r *run) unquoteNonFinite(c *change) {
	if c.row == nil || !r.options.accumulates() && r.options.OrderBy == "" {
		return
	}
	for _, name := range r.options.accumulated {
		r.unquoteField(c, name)
	}
	if r.options.OrderBy != "" {
		r.unquoteField(c, r.options.OrderBy)
	}
}

func (r *run) unquoteField(c *change, name string) {
	v := c.row.Field(name)
	// A schema or a pin has given the value its type already.
	if v == nil || !v[0].SpellsNonFinite() || c.declared.plan != nil || r.options.Columns[name] != "" {
		return
	}
	at := find(r.columns, name)
	if at < 0 || !r.columns.Fields[at].Type.Equal(schema.Of(schema.String)) {
		v[0] = v[0].AsNonFinite()
	}
}
