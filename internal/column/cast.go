package column

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/schema"
)

// Conversion returns a stored struct of some columns as a table's next schema holds it. The result
// lasts until the next call. Its fields may be fewer, and its error quotes no value.
type Conversion func(row Value) (Value, error)

// Cast returns complete rows under to, a later schema of their table.
func (r Rows) Cast(to *schema.Schema) (Rows, error) { return r.CastWith(to, nil) }

// CastWith is Cast, and passes the values of the rewritten columns through convert, unless that is nil.
func (r Rows) CastWith(to *schema.Schema, convert Conversion) (Rows, error) {
	if r.Schema == to {
		return r, nil
	}
	var zeros Zeros
	columns := make([]arrow.Array, len(to.Fields))
	grown := Growth(r.Schema.Lineage, to.Lineage)
	joined := joinedPlaces(r.Schema, to)
	for c, f := range to.Fields {
		var (
			out *vector
			err error
		)
		from := r.placeOf(to, c)
		switch {
		case joined[f.Source] != nil:
			out, err = r.joinColumns(joined[f.Source], to, c, convert)
		case from < 0:
			out = r.newColumn(f.Type, to.Fill(f))
			out.canBeSparse = CanBeSparse(to, c)
		case f.ID != r.Schema.Fields[from].ID:
			out, err = r.castColumn(from, to, c, grown.Within(f.Source), convert)
		case !f.Type.SameStored(r.Schema.Fields[from].Type):
			out, err = r.castColumn(from, to, c, nil, nil)
		default:
			columns[c] = r.Columns[from]
			continue
		}
		if err != nil {
			return r, err
		}
		columns[c] = out.column(r.Len, &zeros)
	}
	return Rows{Schema: to, Len: r.Len, Columns: append(columns, r.Columns[len(r.Schema.Fields):]...)}, nil
}

// newColumn returns a column that the rows lack. It is null, unless fill is set and the rows are upserts: then each
// has that text.
func (r Rows) newColumn(t schema.Type, fill string) *vector {
	out := newVector(t, 0)
	if fill == "" || r.Len == 0 || t.Kind != schema.String {
		return out
	}
	if ops, stamped := r.System(schema.OpID).(*array.String); stamped && ops.Value(0) != schema.Upsert.String() {
		return out
	}
	text := []byte(fill)
	for range r.Len {
		out.addBytes(text)
	}
	return out
}

// castColumn converts the rows' column at the position from to the later schema's column at c.
func (r Rows) castColumn(
	from int, later *schema.Schema, c int, grown *Translation, convert Conversion,
) (*vector, error) {
	var (
		to          = later.Fields[c]
		out         = newVector(to.Type, 0) // Most of what a wider type adds stays empty.
		stored      = r.Schema.Fields[from].Type
		name        = []byte(to.Source)
		cell, moved Value
	)
	out.canBeSparse = CanBeSparse(later, c)
	for i := range r.Len {
		cell = AppendCell(cell[:0], stored, r.Columns[from], i)
		value := cell
		if grown != nil || convert != nil {
			moved = grown.appendNamed(append(moved[:0], Node{Kind: schema.Struct}), cell, name)
			moved.Close(0)
			value = moved[1:]
		}
		if convert != nil {
			row, err := convert(moved)
			if err != nil {
				return nil, err
			}
			value = row[1:]
		}
		if len(value) == 0 || value[0].Kind == schema.Null {
			continue
		}
		out.skipTo(i)
		if !out.add(value) {
			return nil, fmt.Errorf("column %q: %s does not widen to %s", to.Name, stored, to.Type)
		}
	}
	return out, nil
}
