package column

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/frazil-io/frazil/internal/schema"
)

// EncodedRow is one row as consecutive bytes: a struct of the table's own columns, and then a struct of the
// system columns.
//
//	struct          the length of a bitmap, the bitmap of the fields that are not null, and their values
//	list, map       the number of entries, and for each element, key or value a byte 0 for null, or 1 and the value
//	string, binary  the length, and the bytes
//	float, double   the 8 bytes of a double
//	decimal         the low and the high half, each as a signed varint
//	any other       a signed varint
//
// It names no field and no type. A field keeps its position, and a type its encoding, until the table is rewritten.
// So the schema of any snapshot that has the row can decode it.
type EncodedRow []byte

// RowEncoder encodes the rows of one batch.
type RowEncoder struct{ own, system cellEncoder }

// NewRowEncoder returns an encoder of the rows. A column that was not read counts as null.
func NewRowEncoder(rows Rows) *RowEncoder {
	e, own := &RowEncoder{}, len(rows.Schema.Fields)
	e.own.setFields(rows.Columns[:own])
	e.system.setFields(rows.Columns[own:])
	return e
}

// Append appends row i to dst.
func (e *RowEncoder) Append(dst []byte, i int) []byte {
	return e.system.appendStruct(e.own.appendStruct(dst, i), i)
}

// cellEncoder holds the buffers of one Arrow column, so that encoding a cell calls nothing through an interface.
type cellEncoder struct {
	// kind stands for all the kinds that Arrow lays out in the same way.
	kind schema.Kind
	// position is the column's place among the fields of its struct.
	position int
	// runs is set if the column is run-end encoded. The other fields then describe the values of its runs.
	runs *array.RunEndEncoded
	// valid is nil if no value is null. The column starts at its bit firstBit.
	valid    []byte
	firstBit int

	int32s []int32 // the values, or the offsets of strings
	int64s []int64
	data   []byte
	column arrow.Array
	// parts leaves out those fields of a struct that are null in every row.
	parts []cellEncoder
}

func newCellEncoder(column arrow.Array) cellEncoder {
	if runs, ok := column.(*array.RunEndEncoded); ok {
		e := newCellEncoder(runs.Values())
		e.runs = runs
		return e
	}
	data := column.Data()
	e := cellEncoder{column: column, firstBit: data.Offset()}
	if column.NullN() > 0 {
		e.valid = column.NullBitmapBytes()
	}
	if column.Len() == 0 {
		return e
	}
	switch column := column.(type) {
	case *array.Int32, *array.Date32:
		e.kind, e.int32s = schema.Int, arrow.GetValues[int32](data, 1)
	case *array.Int64, *array.Timestamp:
		e.kind, e.int64s = schema.Long, arrow.GetValues[int64](data, 1)
	case *array.Float64:
		e.kind, e.int64s = schema.Double, arrow.GetValues[int64](data, 1)
	case *array.Float32:
		e.kind = schema.Float
	case *array.Boolean:
		e.kind = schema.Bool
	case *array.Decimal128:
		e.kind = schema.Decimal
	case *array.String:
		e.kind, e.int32s, e.data = schema.String, column.ValueOffsets(), column.ValueBytes()
	case *array.Binary:
		e.kind, e.int32s, e.data = schema.String, column.ValueOffsets(), column.ValueBytes()
	case *array.Struct:
		fields := make([]arrow.Array, column.NumField())
		for c := range fields {
			fields[c] = column.Field(c)
		}
		e.setFields(fields)
	case *array.List:
		e.kind, e.parts = schema.List, []cellEncoder{newCellEncoder(column.ListValues())}
	case *array.Map:
		e.kind, e.parts = schema.List, []cellEncoder{newCellEncoder(column.Keys()), newCellEncoder(column.Items())}
	}
	return e
}

func (e *cellEncoder) setFields(columns []arrow.Array) {
	e.kind = schema.Struct
	for position, column := range columns {
		if column != nil && column.NullN() < column.Len() {
			field := newCellEncoder(column)
			field.position = position
			e.parts = append(e.parts, field)
		}
	}
}

func (e *cellEncoder) isNull(i int) bool {
	return e.valid != nil && bitutil.BitIsNotSet(e.valid, e.firstBit+i)
}

func (e *cellEncoder) appendStruct(dst []byte, i int) []byte {
	if len(e.parts) == 0 {
		return append(dst, 0)
	}
	bitmapBytes := e.parts[len(e.parts)-1].position/8 + 1
	dst = binary.AppendUvarint(dst, uint64(bitmapBytes))
	bitmapAt := len(dst)
	for range bitmapBytes {
		dst = append(dst, 0)
	}
	for p := range e.parts {
		field, at := &e.parts[p], i
		if field.runs != nil {
			at = field.runs.GetPhysicalIndex(i)
		}
		if !field.isNull(at) {
			dst[bitmapAt+field.position>>3] |= 1 << (field.position & 7)
			dst = field.appendCell(dst, at)
		}
	}
	return dst
}

// appendCell appends value i, which is not null.
func (e *cellEncoder) appendCell(dst []byte, i int) []byte {
	switch e.kind {
	case schema.Long:
		return binary.AppendVarint(dst, e.int64s[i])
	case schema.String:
		text := e.data[e.int32s[i]-e.int32s[0] : e.int32s[i+1]-e.int32s[0]]
		return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	case schema.Int:
		return binary.AppendVarint(dst, int64(e.int32s[i]))
	case schema.Double:
		return binary.LittleEndian.AppendUint64(dst, uint64(e.int64s[i]))
	case schema.Float:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(e.column.(*array.Float32).Value(i))))
	case schema.Bool:
		if e.column.(*array.Boolean).Value(i) {
			return binary.AppendVarint(dst, 1)
		}
		return binary.AppendVarint(dst, 0)
	case schema.Decimal:
		digits := e.column.(*array.Decimal128).Value(i)
		return binary.AppendVarint(binary.AppendVarint(dst, int64(digits.LowBits())), digits.HighBits())
	case schema.Struct:
		return e.appendStruct(dst, i)
	default:
		return e.appendEntries(dst, i)
	}
}

func (e *cellEncoder) appendEntries(dst []byte, i int) []byte {
	from, to := e.column.(array.ListLike).ValueOffsets(i)
	dst = binary.AppendUvarint(dst, uint64(to-from))
	for entry := int(from); entry < int(to); entry++ {
		for p := range e.parts {
			if e.parts[p].isNull(entry) {
				dst = append(dst, 0)
			} else {
				dst = e.parts[p].appendCell(append(dst, 1), entry)
			}
		}
	}
	return dst
}
