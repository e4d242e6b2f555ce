package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/schema"
)

// AppendCellJSON appends value i of a column of type t as the API returns it. Unlike canonical JSON it has every
// field, in the columns' order and under their names.
func AppendCellJSON(dst []byte, t schema.Type, column arrow.Array, i int) []byte {
	column, i = Locate(column, i)
	if column.IsNull(i) {
		return append(dst, "null"...)
	}
	switch column := column.(type) {
	case *array.Struct:
		dst = append(dst, '{')
		for c, f := range t.Fields {
			dst = AppendCellJSON(AppendName(dst, f.Name), f.Type, column.Field(c), i)
		}
		return append(dst, '}')
	case *array.List:
		dst = append(dst, '[')
		from, to := column.ValueOffsets(i)
		for e := from; e < to; e++ {
			if e > from {
				dst = append(dst, ',')
			}
			dst = AppendCellJSON(dst, t.Fields[0].Type, column.ListValues(), int(e))
		}
		return append(dst, ']')
	case *array.Map:
		dst = append(dst, '{')
		for e, to := column.ValueOffsets(i); e < to; e++ {
			name := AppendCell(nil, t.Fields[0].Type, column.Keys(), int(e)).AppendText(nil)
			dst = AppendCellJSON(AppendName(dst, string(name)), t.Fields[1].Type, column.Items(), int(e))
		}
		return append(dst, '}')
	default:
		return Value{leaf(t, column, i)}.AppendJSON(dst)
	}
}

// AppendName starts a member of the object that dst has begun.
func AppendName(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(AppendQuoted(dst, []byte(name)), ':')
}
