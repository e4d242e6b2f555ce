package schema

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
)

// Arrow returns the layout as an Arrow schema that carries the field ids.
func (s *Schema) Arrow() *arrow.Schema { return arrow.NewSchema(arrowFields(s.Layout()), nil) }

// Arrow returns the field in Arrow's terms. Every field is optional, because
// any may be missing from the next record.
func (f Field) Arrow() arrow.Field {
	return arrow.Field{
		Name:     f.Name,
		Type:     f.Type.Arrow(),
		Nullable: true,
		Metadata: arrow.NewMetadata([]string{"PARQUET:field_id"}, []string{strconv.Itoa(f.ID)}),
	}
}

var arrowLeaves = [...]arrow.DataType{
	Bool:        arrow.FixedWidthTypes.Boolean,
	Int:         arrow.PrimitiveTypes.Int32,
	Long:        arrow.PrimitiveTypes.Int64,
	Float:       arrow.PrimitiveTypes.Float32,
	Double:      arrow.PrimitiveTypes.Float64,
	Date:        arrow.FixedWidthTypes.Date32,
	Timestamp:   &arrow.TimestampType{Unit: arrow.Microsecond},
	Timestamptz: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	String:      arrow.BinaryTypes.String,
	Binary:      arrow.BinaryTypes.Binary,
}

// Arrow returns the Arrow type that holds the values of t.
func (t Type) Arrow() arrow.DataType {
	switch kind := t.Stored(); kind {
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case Struct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	case List:
		return arrow.ListOfField(t.Fields[0].Arrow())
	case Map:
		key := t.Fields[0].Arrow()
		key.Nullable = false
		return arrow.MapOfFields(key, t.Fields[1].Arrow())
	default:
		return arrowLeaves[kind]
	}
}

func arrowFields(fields []Field) []arrow.Field {
	out := make([]arrow.Field, len(fields))
	for i, f := range fields {
		out[i] = f.Arrow()
	}
	return out
}
