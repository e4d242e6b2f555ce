package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/parquet/variant"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// leafReader returns value i of an array, which is not null.
type leafReader func(i int) column.Node

// compileLeaf returns the reader of an array as a type that is not nested, or nil if the array cannot hold that.
// The file may have a narrower type, from before the column was promoted.
func (p *projection) compileLeaf(t iceberg.Type, values arrow.Array) leafReader {
	if _, isVariant := t.(iceberg.VariantType); isVariant {
		return p.compileVariant(values)
	}
	if extension, ok := values.(array.ExtensionArray); ok {
		values = extension.Storage()
	}
	own, _ := columnType(t) // The table's schema has been converted.
	switch own.Kind {
	case schema.Null:
		return func(int) column.Node { return column.Node{} }
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		return compileInstant(own.Kind, values)
	case schema.String, schema.Binary:
		return compileBytes(t, own.Kind, values)
	default:
		return compileNumber(own, values)
	}
}

func compileNumber(t schema.Type, values arrow.Array) leafReader {
	isInteger := t.Kind == schema.Int || t.Kind == schema.Long
	isFraction := t.Kind == schema.Float || t.Kind == schema.Double
	var read leafReader
	var fits bool
	switch values := values.(type) {
	case *array.Boolean:
		read, fits = func(i int) column.Node { return boolean(values.Value(i)) }, t.Kind == schema.Bool
	case *array.Int8:
		read, fits = integers(t.Kind, values.Int8Values()), isInteger
	case *array.Int16:
		read, fits = integers(t.Kind, values.Int16Values()), isInteger
	case *array.Int32:
		read, fits = integers(t.Kind, values.Int32Values()), isInteger
	case *array.Int64:
		read, fits = integers(t.Kind, values.Int64Values()), t.Kind == schema.Long
	case *array.Float32:
		read, fits = func(i int) column.Node { return column.Fraction(t.Kind, float64(values.Value(i))) }, isFraction
	case *array.Float64:
		read, fits = func(i int) column.Node { return column.Fraction(t.Kind, values.Value(i)) }, t.Kind == schema.Double
	case *array.Decimal128:
		read = func(i int) column.Node { return column.Decimal(values.Value(i), t.Precision, t.Scale) }
		fits = t.Kind == schema.Decimal && values.DataType().(*arrow.Decimal128Type).Scale == int32(t.Scale)
	}
	if !fits {
		return nil
	}
	return read
}

func integers[T ~int8 | ~int16 | ~int32 | ~int64](kind schema.Kind, values []T) leafReader {
	return func(i int) column.Node { return column.Node{Kind: kind, Int: int64(values[i])} }
}

func compileInstant(kind schema.Kind, values arrow.Array) leafReader {
	switch values := values.(type) {
	case *array.Date32:
		if kind == schema.Date {
			return integers(kind, values.Date32Values())
		}
		return func(i int) column.Node { return instant(kind, int64(values.Value(i)), 24*time.Hour) }
	case *array.Timestamp:
		unit := values.DataType().(*arrow.TimestampType).Unit.Multiplier()
		if kind != schema.Date {
			return func(i int) column.Node { return instant(kind, int64(values.Value(i)), unit) }
		}
	}
	return nil
}

func compileBytes(t iceberg.Type, kind schema.Kind, values arrow.Array) leafReader {
	var raw func(i int) []byte
	switch values := values.(type) {
	case *array.Time32:
		unit := values.DataType().(*arrow.Time32Type).Unit.Multiplier()
		return func(i int) column.Node { return clock(int64(values.Value(i)), unit) }
	case *array.Time64:
		unit := values.DataType().(*arrow.Time64Type).Unit.Multiplier()
		return func(i int) column.Node { return clock(int64(values.Value(i)), unit) }
	case *array.String:
		raw = func(i int) []byte { return column.StringBytes(values, i) }
	case interface{ Value(int) []byte }:
		raw = values.Value
	default:
		return nil
	}
	_, isUUID := t.(iceberg.UUIDType)
	return func(i int) column.Node {
		switch value := raw(i); {
		case kind == schema.Binary:
			return column.Node{Kind: kind, Bytes: value}
		case isUUID && len(value) == len(uuid.Nil):
			return column.Text([]byte(uuid.UUID(value).String()))
		default:
			return text(value)
		}
	}
}

// compileVariant returns the reader of variants as JSON text.
func (p *projection) compileVariant(values arrow.Array) leafReader {
	if stored, isPlain := values.(*array.Struct); isPlain { // The file does not say that the group is a variant.
		t, err := extensions.NewVariantType(stored.DataType())
		if err != nil {
			return nil
		}
		values = array.NewExtensionArrayWithStorage(t, stored)
	}
	variants, ok := values.(*extensions.VariantArray)
	if !ok {
		return nil
	}
	return func(i int) column.Node {
		value, err := variants.Value(i)
		var encoded []byte
		if err == nil && value.Type() == variant.Null {
			return column.Node{}
		} else if err == nil {
			encoded, err = json.Marshal(value)
		}
		p.failure = cmp.Or(p.failure, err)
		return text(encoded)
	}
}

func boolean(value bool) column.Node {
	if value {
		return column.Node{Kind: schema.Bool, Int: 1}
	}
	return column.Node{Kind: schema.Bool}
}

// text returns a string, with U+FFFD in place of any bytes that are not UTF-8.
func text(value []byte) column.Node {
	if !utf8.Valid(value) {
		value = bytes.ToValidUTF8(value, []byte(string(utf8.RuneError)))
	}
	return column.Text(value)
}

// instant returns a timestamp. One in nanoseconds is cut towards the past, and keeps them for its key.
func instant(kind schema.Kind, count int64, unit time.Duration) column.Node {
	if unit == time.Nanosecond {
		return column.Node{Kind: kind, Int: time.Unix(0, count).UnixMicro(), High: count}
	}
	return column.Node{Kind: kind, Int: count * unit.Microseconds()}
}

func clock(count int64, unit time.Duration) column.Node {
	n, _ := logical.Clock(count, unit, new(plan.Scratch)) // A time of day cannot overflow.
	return n
}
