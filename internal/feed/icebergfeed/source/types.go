package source

import (
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/frazil-io/frazil/internal/schema"
)

func structType(fields []iceberg.NestedField) (schema.Type, error) {
	t := schema.StructOf()
	for _, f := range fields {
		own, err := columnType(f.Type)
		if err != nil {
			return t, fmt.Errorf("column %.200q: %w", f.Name, err)
		}
		t.Fields = append(t.Fields, schema.Field{Source: f.Name, Type: own})
	}
	return t, nil
}

// columnType returns the type that holds the values of an Iceberg type. Those that not every
// engine reads become what a record's values of that type do.
func columnType(t iceberg.Type) (schema.Type, error) {
	switch t := t.(type) {
	case iceberg.UnknownType:
		return schema.Type{}, nil
	case iceberg.BooleanType:
		return schema.Of(schema.Bool), nil
	case iceberg.Int32Type:
		return schema.Of(schema.Int), nil
	case iceberg.Int64Type:
		return schema.Of(schema.Long), nil
	case iceberg.Float32Type:
		return schema.Of(schema.Float), nil
	case iceberg.Float64Type:
		return schema.Of(schema.Double), nil
	case iceberg.DecimalType:
		return schema.DecimalOf(uint8(t.Precision()), uint8(t.Scale())), nil
	case iceberg.DateType:
		return schema.Of(schema.Date), nil
	case iceberg.TimestampType, iceberg.TimestampNsType:
		return schema.Of(schema.Timestamp), nil
	case iceberg.TimestampTzType, iceberg.TimestampTzNsType:
		return schema.Of(schema.Timestamptz), nil
	case iceberg.StringType, iceberg.UUIDType, iceberg.TimeType, iceberg.VariantType:
		return schema.Of(schema.String), nil
	case iceberg.BinaryType, iceberg.FixedType:
		return schema.Of(schema.Binary), nil
	case *iceberg.StructType:
		return structType(t.FieldList)
	case *iceberg.ListType:
		element, err := columnType(t.Element)
		return schema.ListOf(element), err
	case *iceberg.MapType:
		key, err := columnType(t.KeyType)
		if err != nil {
			return key, err
		}
		value, err := columnType(t.ValueType)
		return schema.MapOf(key, value), err
	default:
		return schema.Type{}, fmt.Errorf("its type %s cannot be imported: drop the column, or import a copy without it", t)
	}
}
