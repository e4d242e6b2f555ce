// Package logical converts the types that formats lay over their primitives:
// decimals, dates, times and timestamps. A type means the same in every format,
// so each conversion is written once, on values that a format has already read.
package logical

import (
	"slices"
	"strconv"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Placeholder is what Debezium sends for a value that it could not read. It may
// turn up in any field, as text or as bytes, and no conversion touches it.
const Placeholder = "__debezium_unavailable_value"

// IsPlaceholder reports whether the node holds Placeholder. A table's own placeholder
// does not count here, since a short one is also the bytes of some real decimal.
func IsPlaceholder(n *column.Node) bool { return string(n.Bytes) == Placeholder }

// Name is a Kafka Connect logical type, as each converter records it in a schema.
type Name struct {
	Name string
	// Precision and Scale are the parameters of a decimal, or empty.
	Precision, Scale string
}

// The keys of a decimal's parameters.
const (
	PrecisionParameter = "connect.decimal.precision"
	ScaleParameter     = "scale"
)

// The names of the decimal types.
const (
	DecimalName         = "org.apache.kafka.connect.data.Decimal"
	VariableDecimalName = "io.debezium.data.VariableScaleDecimal"
)

// The types that are counts. Those not listed, such as Uuid, Json, Enum, Year
// and MicroDuration, are right as they are.
var counts = map[string]*plan.Conversion{
	"org.apache.kafka.connect.data.Date":      dateOrInfinity,
	"org.apache.kafka.connect.data.Time":      TimeOfDay(time.Millisecond),
	"org.apache.kafka.connect.data.Timestamp": timestampOrInfinity(schema.Timestamptz, time.Millisecond),
	"io.debezium.time.Date":                   dateOrInfinity,
	"io.debezium.time.Time":                   TimeOfDay(time.Millisecond),
	"io.debezium.time.MicroTime":              TimeOfDay(time.Microsecond),
	"io.debezium.time.NanoTime":               TimeOfDay(time.Nanosecond),
	"io.debezium.time.Timestamp":              timestampOrInfinity(schema.Timestamp, time.Millisecond),
	"io.debezium.time.MicroTimestamp":         timestampOrInfinity(schema.Timestamp, time.Microsecond),
	"io.debezium.time.NanoTimestamp":          timestampOrInfinity(schema.Timestamp, time.Nanosecond),
}

// The types that are ISO 8601 text. The Iso ones end in Z whatever the source's clock.
var texts = map[string]*plan.Conversion{
	"io.debezium.time.ZonedTimestamp": isoText(schema.Timestamptz),
	"io.debezium.time.IsoTimestamp":   isoText(schema.Timestamp),
	"io.debezium.time.IsoDate":        isoText(schema.Date),
}

// Connect returns the conversion for a shape that has the name. It returns nil if the name calls for none, or if
// the shape is not that type's.
func Connect[W any](s *plan.Shape[W], name Name) *plan.Conversion {
	switch {
	case s.Kind == schema.Int, s.Kind == schema.Long:
		return counts[name.Name]
	case s.Kind == schema.String:
		return texts[name.Name]
	case s.Kind == schema.Binary && name.Name == DecimalName:
		precision, _ := strconv.ParseInt(name.Precision, 10, 32) // 0 if it is not given
		if scale, err := strconv.ParseInt(name.Scale, 10, 32); err == nil {
			return Decimal(precision, scale)
		}
	case name.Name == VariableDecimalName && len(s.Parts) == 2 &&
		hasField(s, "scale", schema.Int) && hasField(s, "value", schema.Binary):
		return ScaledDecimal(0, 0)
	}
	return nil
}

func hasField[W any](s *plan.Shape[W], name string, kind schema.Kind) bool {
	return slices.ContainsFunc(s.Parts, func(p plan.Part[W]) bool { return string(p.Name) == name && p.Kind == kind })
}
