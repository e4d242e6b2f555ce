package source

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	icebergtable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// compileAbsent returns the appender of a field that the file does not have.
func (p *projection) compileAbsent(f iceberg.NestedField) (appender, error) {
	if value, isPartition := p.constants[f.ID]; isPartition {
		n, err := partitionValue(f.Type, value)
		return constant(n), err
	}
	if f.InitialDefault == nil {
		return constant(column.Node{}), nil
	}
	// The library fills in the default when it projects a row that has no columns.
	empty := array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, 1)
	filled, err := icebergtable.ToRequestedSchema(context.Background(), iceberg.NewSchema(0, f), iceberg.NewSchema(0),
		empty, icebergtable.SchemaOptions{IncludeFieldIDs: true})
	if err != nil {
		return nil, fmt.Errorf("its initial default: %w", err)
	}
	appendDefault, err := p.compileValue(f.Type, filled.Column(0), nil)
	return func(dst column.Value, _ int) column.Value { return appendDefault(dst, 0) }, err
}

// partitionValue converts a value of a manifest's partition tuple.
func partitionValue(t iceberg.Type, value any) (column.Node, error) {
	own, _ := columnType(t) // The table's schema has been converted.
	switch value := value.(type) {
	case nil:
		return column.Node{}, nil
	case bool:
		return boolean(value), nil
	case string:
		return text([]byte(value)), nil
	case uuid.UUID:
		return text([]byte(value.String())), nil
	case []byte:
		return column.Node{Kind: schema.Binary, Bytes: value}, nil
	case iceberg.DecimalLiteral:
		return column.Decimal(value.Val, own.Precision, own.Scale), nil
	case iceberg.Time:
		return clock(int64(value), time.Microsecond), nil
	case iceberg.TimestampNano:
		return instant(own.Kind, int64(value), time.Nanosecond), nil
	}
	switch number := reflect.ValueOf(value); {
	case number.CanInt() && own.Kind != schema.String && own.Kind != schema.Decimal:
		return column.Node{Kind: own.Kind, Int: number.Int()}, nil
	case number.CanFloat():
		return column.Fraction(own.Kind, number.Float()), nil
	default:
		return column.Node{}, fmt.Errorf("its partition has a value of type %T for a column of type %s", value, t)
	}
}
