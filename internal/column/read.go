package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/schema"
)

// AppendCell appends value i of a column of type t to dst. Strings point into
// the column.
func AppendCell(dst Value, t schema.Type, column arrow.Array, i int) Value {
	column, i = Locate(column, i)
	if column.IsNull(i) {
		return append(dst, Node{})
	}
	if !t.Kind.Nested() {
		return append(dst, leaf(t, column, i))
	}
	start := len(dst)
	dst = append(dst, Node{Kind: t.Kind})
	switch column := column.(type) {
	case *array.Struct:
		for c, f := range t.Fields {
			dst = appendField(dst, f, column.Field(c), i)
		}
	case *array.List:
		from, to := column.ValueOffsets(i)
		for e := int(from); e < int(to); e++ {
			dst = AppendCell(dst, t.Fields[0].Type, column.ListValues(), e)
		}
	case *array.Map:
		from, to := column.ValueOffsets(i)
		for e := int(from); e < int(to); e++ {
			dst = AppendCell(dst, t.Fields[0].Type, column.Keys(), e)
			dst = AppendCell(dst, t.Fields[1].Type, column.Items(), e)
		}
	}
	dst.Close(start)
	return dst
}

// appendField leaves a null field out, as a record may.
func appendField(dst Value, f schema.Field, column arrow.Array, i int) Value {
	column, i = Locate(column, i)
	if column.IsNull(i) {
		return dst
	}
	at := len(dst)
	dst = AppendCell(dst, f.Type, column, i)
	dst[at].Name = []byte(f.Source)
	return dst
}

func leaf(t schema.Type, column arrow.Array, i int) Node {
	n := Node{Kind: t.Kind}
	switch column := column.(type) {
	case *array.Boolean:
		if column.Value(i) {
			n.Int = 1
		}
	case *array.Int32:
		n.Int = int64(column.Value(i))
	case *array.Int64:
		n.Int = column.Value(i)
	case *array.Date32:
		n.Int = int64(column.Value(i))
	case *array.Timestamp:
		n.Int = int64(column.Value(i))
	case *array.Float32:
		n = Fraction(t.Kind, float64(column.Value(i)))
	case *array.Float64:
		n = Fraction(t.Kind, column.Value(i))
	case *array.Decimal128:
		n = Decimal(column.Value(i), t.Precision, t.Scale)
	case *array.String:
		n.Bytes = StringBytes(column, i)
	case *array.Binary:
		n.Bytes = column.Value(i)
	}
	if t.JSONNonFinite && n.IsNonFinite() {
		n.High = fromJSON
	}
	return n
}

// StringBytes returns string i of the column without a copy.
func StringBytes(column *array.String, i int) []byte {
	offsets := column.ValueOffsets()
	return column.ValueBytes()[offsets[i]-offsets[0] : offsets[i+1]-offsets[0]]
}
