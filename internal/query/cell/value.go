package cell

import (
	"encoding/binary"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// AppendValue appends, within a cell, a value that a table's column of the type holds. v is nil for a null.
func AppendValue(dst []byte, v column.Value, t *schema.Type) []byte {
	if v == nil || v[0].Kind == schema.Null {
		return AppendNull(dst)
	}
	dst, start := Begin(dst)
	switch t.Kind {
	case schema.String, schema.Binary:
		dst = append(dst, v[0].Bytes...)
	case schema.Decimal:
		dst = appendDecimal(dst, v, int(t.Scale))
	case schema.Struct:
		dst = appendFields(dst, v, t.Fields)
	case schema.List, schema.Map:
		for at, part := 1, 0; at < len(v); part++ {
			entry := v.At(at)
			dst = AppendValue(dst, entry, &t.Fields[part%len(t.Fields)].Type)
			at += len(entry)
		}
	default:
		dst = binary.BigEndian.AppendUint64(dst, uint64(v[0].Int))
	}
	return End(dst, start)
}

// appendDecimal gives the number all the digits of its scale, as DuckDB does.
func appendDecimal(dst []byte, v column.Value, scale int) []byte {
	start := len(dst)
	dst = v.AppendText(dst)
	if scale == 0 {
		return dst
	}
	if !slices.Contains(dst[start:], '.') {
		dst = append(dst, '.')
	}
	for end := start + slices.Index(dst[start:], '.') + 1 + scale; len(dst) < end; {
		dst = append(dst, '0')
	}
	return dst
}

// appendFields takes a struct that has its fields in order, and lacks those that are null.
func appendFields(dst []byte, v column.Value, fields []schema.Field) []byte {
	if len(fields) == 0 {
		return append(dst, "{}"...) // see schema.Type.Stored
	}
	at := 1
	for i := range fields {
		var field column.Value
		if at < len(v) && string(v[at].Name) == fields[i].Source {
			field = v.At(at)
			at += len(field)
		}
		dst = AppendValue(dst, field, &fields[i].Type)
	}
	return dst
}

var kindOfStored = [...]Kind{
	schema.Bool: Bool, schema.Int: Integer, schema.Long: BigInt, schema.Float: Real, schema.Double: Double,
	schema.Decimal: Decimal, schema.Date: Date, schema.Timestamp: Timestamp, schema.Timestamptz: Timestamptz,
	schema.String: Text, schema.Binary: Blob, schema.Struct: Struct, schema.List: List, schema.Map: Map,
}

// Holds reports whether AppendValue gives cells of this type for a table's column of the other.
func (t *Type) Holds(stored *schema.Type) bool {
	holdsField := func(c Column, f schema.Field) bool { return c.Type.Holds(&f.Type) }
	return t.Kind == kindOfStored[stored.Stored()] && t.Scale == stored.Scale &&
		slices.EqualFunc(t.Fields, stored.Fields, holdsField)
}

// ColumnOf returns the name and type of the cells that AppendValue gives for a table's column. The types have no Name.
func ColumnOf(f schema.Field) Column {
	c := Column{Name: f.Name, Type: Type{Kind: kindOfStored[f.Type.Stored()]}}
	c.Type.Precision, c.Type.Scale = f.Type.Precision, f.Type.Scale
	for _, part := range f.Type.Fields {
		c.Type.Fields = append(c.Type.Fields, ColumnOf(part))
	}
	return c
}
