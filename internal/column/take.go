package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/schema"
)

// Take returns the rows at the places, which must rise.
func (r Rows) Take(places []int) Rows {
	if len(places) == r.Len {
		return r
	}
	out := Rows{Schema: r.Schema, Len: len(places), Columns: make([]arrow.Array, len(r.Columns))}
	for c, f := range r.Schema.Layout() {
		if r.Columns[c] != nil {
			out.Columns[c] = take(f.Type, r.Columns[c], places)
		}
	}
	return out
}

func take(t schema.Type, column arrow.Array, places []int) arrow.Array {
	out := newVector(t, len(places))
	strings, isString := column.(*array.String)
	var (
		fixed []byte
		cell  Value
	)
	if out.width > 1 && column.NullN() < column.Len() {
		fixed = column.Data().Buffers()[1].Bytes()[column.Data().Offset()*out.width:]
	}
	for n, i := range places {
		switch {
		case column.IsNull(i):
			out.pad(n + 1)
		case fixed != nil:
			out.data = append(out.data, fixed[i*out.width:(i+1)*out.width]...)
			out.valid = append(out.valid, 1)
		case isString:
			out.addBytes(StringBytes(strings, i))
		default:
			cell = AppendCell(cell[:0], t, column, i)
			out.add(cell) // a value fits the type that it was read with
		}
	}
	return out.array(len(places))
}
