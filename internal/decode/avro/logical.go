package avro

import (
	"encoding/hex"
	"math"
	"time"

	"github.com/twmb/avro"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// conversions holds the logical types that take no parameters, by type and name.
var conversions = map[[2]string]*plan.Conversion{
	{"int", "date"}:                    logical.Date,
	{"int", "time-millis"}:             logical.TimeOfDay(time.Millisecond),
	{"long", "time-micros"}:            logical.TimeOfDay(time.Microsecond),
	{"long", "timestamp-millis"}:       logical.Timestamp(schema.Timestamptz, time.Millisecond),
	{"long", "timestamp-micros"}:       logical.Timestamp(schema.Timestamptz, time.Microsecond),
	{"long", "timestamp-nanos"}:        logical.Timestamp(schema.Timestamptz, time.Nanosecond),
	{"long", "local-timestamp-millis"}: logical.Timestamp(schema.Timestamp, time.Millisecond),
	{"long", "local-timestamp-micros"}: logical.Timestamp(schema.Timestamp, time.Microsecond),
	{"long", "local-timestamp-nanos"}:  logical.Timestamp(schema.Timestamp, time.Nanosecond),
	{"bytes", "big-decimal"}:           {Apply: bigDecimal},
}

// applyLogicalType gives s the meaning of Avro's own logical type. As the specification says, one that is unknown,
// invalid or on the wrong type is skipped.
func applyLogicalType(s *shape, n *avro.SchemaNode) {
	logicalType, _ := n.Props[logicalTypeProperty].(string)
	switch {
	case logicalType == "decimal" && s.Kind == schema.Binary:
		s.Conversion = decimal(n)
	case logicalType == "uuid" && s.Wire.size == 16:
		s.Conversion = &plan.Conversion{Type: schema.Of(schema.String), Apply: uuid}
	case logicalType == "duration" && s.Wire.size == 12:
		*s = *leaf(opRecord, schema.Struct)
		for _, name := range []string{"months", "days", "milliseconds"} {
			s.Parts = append(s.Parts, part{Name: []byte(name), Shape: leaf(opUint32, schema.Long)})
		}
	default:
		s.Conversion = conversions[[2]string{n.Type, logicalType}]
	}
}

// decimal returns the conversion for a decimal, or nil if its precision or scale is invalid.
func decimal(n *avro.SchemaNode) *plan.Conversion {
	precision, _ := n.Props["precision"].(int64)
	written, hasScale := n.Props["scale"]
	scale, isInteger := written.(int64)
	mostDigits := int64(math.MaxInt32)
	if n.Type == "fixed" {
		mostDigits = int64(math.Log10(2) * float64(8*n.Size-1))
	}
	if precision <= 0 || precision > mostDigits || scale < 0 || scale > precision || hasScale && !isInteger {
		return nil
	}
	return logical.Decimal(precision, scale)
}

func uuid(v column.Value, scratch *plan.Scratch) error {
	text, rest := scratch.Bytes, v[0].Bytes
	for _, size := range [...]int{4, 2, 2, 2} {
		text, rest = append(hex.AppendEncode(text, rest[:size]), '-'), rest[size:]
	}
	v[0] = column.Text(scratch.Keep(hex.AppendEncode(text, rest)))
	return nil
}

// bigDecimal reads bytes that themselves hold Avro: the digits, then the scale.
func bigDecimal(v column.Value, scratch *plan.Scratch) error {
	if logical.IsPlaceholder(&v[0]) {
		return nil
	}
	r := reader{data: v[0].Bytes}
	unscaled, err := r.bytes()
	if err != nil {
		return err
	}
	scale, err := r.int()
	if err != nil {
		return err
	}
	if !r.done() {
		return errTrailing
	}
	v[0], err = logical.OwnDecimal(unscaled, int32(scale), scratch)
	return err
}
