//go:build cgo

package duck

import (
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/cell"
)

// This file writes cells into DuckDB's vectors, for the types that a table's columns have. vector.go does the reverse.

var leafTypes = map[cell.Kind]c.Type{
	cell.Bool: c.TypeBoolean, cell.Integer: c.TypeInteger, cell.BigInt: c.TypeBigInt,
	cell.Real: c.TypeFloat, cell.Double: c.TypeDouble, cell.Text: c.TypeVarchar, cell.Blob: c.TypeBlob,
	cell.Date: c.TypeDate, cell.Timestamp: c.TypeTimestamp, cell.Timestamptz: c.TypeTimestampTZ,
}

// logicalTypeOf returns a type that the caller must destroy.
func logicalTypeOf(t *cell.Type) c.LogicalType {
	parts, names := make([]c.LogicalType, len(t.Fields)), make([]string, len(t.Fields))
	for i := range t.Fields {
		parts[i], names[i] = logicalTypeOf(&t.Fields[i].Type), t.Fields[i].Name
		defer c.DestroyLogicalType(&parts[i])
	}
	switch t.Kind {
	case cell.Decimal:
		return c.CreateDecimalType(t.Precision, t.Scale)
	case cell.List:
		return c.CreateListType(parts[0])
	case cell.Map:
		return c.CreateMapType(parts[0], parts[1])
	case cell.Struct:
		return c.CreateStructType(parts, names)
	default:
		return c.CreateLogicalType(leafTypes[t.Kind])
	}
}

// fillFields fills a vector for each field of some structs, which it uses up. The fields of a null are null.
func fillFields(structs []cell.Cell, fields []cell.Column, vectorAt func(c.IdxT) c.Vector) {
	values := make([]cell.Cell, len(structs))
	for f := range fields {
		for i := range structs {
			values[i] = nil
			if structs[i] != nil {
				values[i], structs[i] = structs[i].Cut()
			}
		}
		fill(vectorAt(c.IdxT(f)), &fields[f].Type, values)
	}
}

// fill gives a vector the values, which it uses up.
func fill(v c.Vector, t *cell.Type, values []cell.Cell) {
	markNulls(v, values)
	switch t.Kind {
	case cell.Struct:
		fillFields(values, t.Fields, func(i c.IdxT) c.Vector { return c.StructVectorGetChild(v, i) })
	case cell.List, cell.Map:
		fillEntries(v, t, values)
	case cell.Text, cell.Blob:
		for i, value := range values {
			if value != nil {
				c.UnsafeVectorAssignStringElementLen(v, c.IdxT(i), value) // a table's text is valid UTF-8
			}
		}
	default:
		data := c.VectorGetData(v)
		for i, value := range values {
			if value != nil {
				setNumber(data, i, t, value)
			}
		}
	}
}

func markNulls(v c.Vector, values []cell.Cell) {
	var validity unsafe.Pointer
	for i, value := range values {
		if value != nil {
			continue
		}
		if validity == nil {
			c.VectorEnsureValidityWritable(v)
			validity = c.VectorGetValidity(v)
		}
		*at[uint64](validity, i/64) &^= 1 << (i % 64)
	}
}

// fillEntries fills a vector of lists or maps. A map is a list of structs that have a key and a value.
func fillEntries(v c.Vector, t *cell.Type, values []cell.Cell) {
	parts := make([][]cell.Cell, len(t.Fields))
	data := c.VectorGetData(v)
	for i, value := range values {
		start := len(parts[0])
		for n, part := range value.Parts() {
			parts[n%len(parts)] = append(parts[n%len(parts)], part)
		}
		*at[listEntry](data, i) = listEntry{uint64(start), uint64(len(parts[0]) - start)}
	}
	c.ListVectorReserve(v, c.IdxT(len(parts[0])))
	c.ListVectorSetSize(v, c.IdxT(len(parts[0])))
	for i := range parts {
		child := c.ListVectorGetChild(v)
		if t.Kind == cell.Map {
			child = c.StructVectorGetChild(child, c.IdxT(i))
		}
		fill(child, &t.Fields[i].Type, parts[i])
	}
}

func setNumber(data unsafe.Pointer, i int, t *cell.Type, value cell.Cell) {
	switch t.Kind {
	case cell.Bool:
		*at[uint8](data, i) = uint8(value.Int())
	case cell.Integer, cell.Date:
		*at[int32](data, i) = int32(value.Int())
	case cell.Real:
		*at[float32](data, i) = float32(value.Float())
	case cell.Decimal:
		digits := value.Unscaled()
		setDecimal(data, i, t.Precision, hugeInt{digits.LowBits(), digits.HighBits()})
	default: // a double's bits too
		*at[int64](data, i) = value.Int()
	}
}

// setDecimal stores digits in the smallest integer that holds the precision, as DuckDB does.
func setDecimal(data unsafe.Pointer, i int, precision uint8, digits hugeInt) {
	switch {
	case precision <= 4:
		*at[int16](data, i) = int16(digits.lower)
	case precision <= 9:
		*at[int32](data, i) = int32(digits.lower)
	case precision <= 18:
		*at[int64](data, i) = int64(digits.lower)
	default:
		*at[hugeInt](data, i) = digits
	}
}
