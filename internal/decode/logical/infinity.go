package logical

import (
	"math"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Iceberg has nothing for Postgres's infinity and -infinity. They become the
// end of the year 9999 and the start of the year 1: every engine reads those,
// and they sort and compare as the source's values do.
const (
	FirstDay = -719_162
	LastDay  = 2_932_896
)

// sentinels are the counts that Debezium sends for infinity and -infinity.
type sentinels struct{ positive, negative []int64 }

// The dates have overflowed 32 bits. The first of each is from streaming, and the
// others are from a snapshot, where they depend on the connector's time zone.
var dateOrInfinity = sentinels{
	positive: []int64{-2_147_472_692, -622_191_234, -622_191_233},
	negative: []int64{-2_147_472_691, -625_821_272, -625_821_271},
}.or(Date)

// The JDBC driver's sentinels are milliseconds, and Debezium takes them for microseconds.
const driverPositive, driverNegative = 9_223_372_036_825_200_000, -9_223_372_036_832_400_000

var timestampSentinels = map[time.Duration]sentinels{
	time.Millisecond: {[]int64{driverPositive, driverPositive / 1000}, []int64{driverNegative, driverNegative / 1000}},
	time.Microsecond: {[]int64{driverPositive}, []int64{driverNegative}},
	time.Nanosecond:  {[]int64{math.MaxInt64}, []int64{math.MinInt64}},
}

func timestampOrInfinity(kind schema.Kind, unit time.Duration) *plan.Conversion {
	return timestampSentinels[unit].or(Timestamp(kind, unit))
}

// or returns a conversion that leaves every count but the sentinels to finite.
func (s sentinels) or(finite *plan.Conversion) *plan.Conversion {
	return &plan.Conversion{Type: finite.Type, Apply: func(v column.Value, scratch *plan.Scratch) error {
		if negative := slices.Contains(s.negative, v[0].Int); negative || slices.Contains(s.positive, v[0].Int) {
			v[0] = infinity(finite.Type.Kind, negative)
			return nil
		}
		return finite.Apply(v, scratch)
	}}
}

func infinity(kind schema.Kind, negative bool) column.Node {
	first, last := int64(FirstDay), int64(LastDay)
	if kind != schema.Date {
		first, last = FirstDay*secondsPerDay*1e6, (LastDay+1)*secondsPerDay*1e6-1
	}
	if negative {
		return column.Node{Kind: kind, Int: first}
	}
	return column.Node{Kind: kind, Int: last}
}
