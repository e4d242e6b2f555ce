package logical

import (
	"math"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Iceberg has nothing for Postgres's infinity and -infinity. They become the
// end of the year 9999 and the start of the year 1: every engine reads those,
// and they sort and compare as the source's values do.
const (
	firstDay = -719_162
	lastDay  = 2_932_896
)

// What Debezium sends for them. The timestamps are the JDBC driver's, in milli-
// and microseconds alike. The dates are Postgres's own, after an overflow.
const (
	infiniteTimestamp         = 9_223_372_036_825_200_000
	negativeInfiniteTimestamp = -9_223_372_036_832_400_000
	infiniteDate              = -2_147_472_692
	negativeInfiniteDate      = -2_147_472_691
)

var dateOrInfinity = orInfinity(Date, infiniteDate, negativeInfiniteDate)

func timestampOrInfinity(kind schema.Kind, unit time.Duration) *plan.Conversion {
	if unit == time.Nanosecond {
		return orInfinity(Timestamp(kind, unit), math.MaxInt64, math.MinInt64)
	}
	return orInfinity(Timestamp(kind, unit), infiniteTimestamp, negativeInfiniteTimestamp)
}

func orInfinity(finite *plan.Conversion, positive, negative int64) *plan.Conversion {
	return &plan.Conversion{Type: finite.Type, Apply: func(v column.Value, scratch *plan.Scratch) error {
		if count := v[0].Int; count == positive || count == negative {
			v[0] = infinity(finite.Type.Kind, count == negative)
			return nil
		}
		return finite.Apply(v, scratch)
	}}
}

func infinity(kind schema.Kind, negative bool) column.Node {
	first, last := int64(firstDay), int64(lastDay)
	if kind != schema.Date {
		first, last = firstDay*secondsPerDay*1e6, (lastDay+1)*secondsPerDay*1e6-1
	}
	if negative {
		return column.Node{Kind: kind, Int: first}
	}
	return column.Node{Kind: kind, Int: last}
}
