package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// rowConverter applies the table's masks and type overrides to a row.
type rowConverter struct {
	*workspace
	values   *valueReader
	embedded *embeddedJSONParser

	masked, maskedKey, converted, typed column.Value
}

// applyMasks masks the change's row, which must be complete, and its key's
// fields. previous is the row that completed it, if any did.
func (r *rowConverter) applyMasks(previous column.Value) (err error) {
	c := &r.change
	if c.declared.wrapped {
		r.masked, err = r.masker.ApplyWithin(r.masked[:0], c.row)
		c.row = r.masked
	} else if c.row != nil {
		r.masked, err = r.masker.Apply(r.masked[:0], c.row, previous)
		c.row = r.masked
	}
	if c.fields != nil && err == nil {
		r.maskedKey, err = r.masker.Apply(r.maskedKey[:0], c.fields, nil)
		c.fields = r.maskedKey
	}
	return err
}

// applyOverrides converts the row of an upsert, which must be complete.
func (r *rowConverter) applyOverrides() (err error) {
	c := &r.change
	if r.awaitsWrapping() {
		r.values.wrap()
		if err := r.embedded.parseFields(); err != nil {
			return err
		}
	}
	r.converted, err = r.overrides.Apply(r.converted[:0], c.row, r.overrideContext(c.declared.plan))
	c.row = r.converted
	return err
}

// unquoteNonFinite turns a quoted NaN or infinity into a double, if its field is to be summed or compared. In any
// other field, the column's builder decides.
func (r *rowConverter) unquoteNonFinite(c *change, columns *schema.Type) {
	for _, name := range r.options.accumulated {
		r.unquoteField(c, columns, name)
	}
	if r.options.OrderBy != "" {
		r.unquoteField(c, columns, r.options.OrderBy)
	}
}

func (r *rowConverter) unquoteField(c *change, columns *schema.Type, name string) {
	v := c.row.Field(name)
	// A schema or a type override has given the value its type already.
	if v == nil || !v[0].IsNonFiniteText() || c.declared.plan != nil || r.options.Columns[name] != "" {
		return
	}
	at := findField(*columns, name)
	if at < 0 || !columns.Fields[at].Type.Equal(schema.Of(schema.String)) {
		v[0] = v[0].AsNonFinite()
	}
}
