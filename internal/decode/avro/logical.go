package avro

import (
	"encoding/hex"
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

// applyLogicalType gives s the meaning of Avro's own logical type. As the
// specification says, one that is unknown or on the wrong type is passed over.
func applyLogicalType(s *shape, n *avro.SchemaNode) {
	switch {
	case n.LogicalType == "decimal" && s.Kind == schema.Binary:
		s.Conversion = logical.Decimal(int64(n.Precision), int64(n.Scale))
	case n.LogicalType == "uuid" && s.Wire.size == 16:
		s.Conversion = &plan.Conversion{Type: schema.Of(schema.String), Apply: uuid}
	case n.LogicalType == "duration" && s.Wire.size == 12:
		*s = *leaf(opRecord, schema.Struct)
		for _, name := range []string{"months", "days", "milliseconds"} {
			s.Parts = append(s.Parts, part{Name: []byte(name), Shape: leaf(opUint32, schema.Long)})
		}
	default:
		s.Conversion = conversions[[2]string{n.Type, n.LogicalType}]
	}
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
