package override

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var (
	errNoUnit   = errors.New("a number does not say its unit; give it as in timestamp(millis)")
	errYears    = errors.New("the value is outside the years 1 to 9999; is the unit right?")
	errHasClock = errors.New("the value has a time of day")
	errZoned    = errors.New("the text has an offset from UTC; set its type to timestamptz")
	errUnzoned  = errors.New("the text has no offset from UTC; set its type to timestamp")
	errNotClock = errors.New("the text is not a time of day, such as 08:15:30")
)

const (
	microsPerDay = int64(day / time.Microsecond)
	// The years 1 to 9999, which every engine reads.
	firstMicro = logical.FirstDay * microsPerDay
	lastMicro  = (logical.LastDay+1)*microsPerDay - 1
)

// debeziumCounts read what Debezium sends for Postgres's infinities, by unit.
var debeziumCounts = map[time.Duration]*plan.Conversion{
	day:              debeziumCount("Date"),
	time.Millisecond: debeziumCount("Timestamp"),
	time.Microsecond: debeziumCount("MicroTimestamp"),
}

func debeziumCount(name string) *plan.Conversion {
	return logical.Connect(&plan.Shape[struct{}]{Kind: schema.Long}, logical.Name{Name: "io.debezium.time." + name})
}

// toInstant converts to a date or a timestamp, by way of microseconds since 1970.
func (t *target) toInstant(v column.Value, c Context) (column.Node, error) {
	var (
		micros int64
		err    error
	)
	switch n := &v[0]; n.Kind {
	case t.kind:
		return *n, nil
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		micros = microsOf(n)
	case schema.String:
		micros, err = t.readText(v, c)
	default:
		if t.layout != nil && isNumber(n) {
			micros, err = t.readText(v, c) // such as 20240131
		} else {
			micros, err = t.sinceEpoch(v, c)
		}
	}
	switch {
	case err != nil, t.kind != schema.Date:
		return column.Node{Kind: t.kind, Int: micros}, err
	case micros%microsPerDay != 0 && micros != lastMicro:
		return column.Node{}, errHasClock
	default:
		return column.Node{Kind: t.kind, Int: micros / microsPerDay}, nil
	}
}

func microsOf(n *column.Node) int64 {
	if n.Kind == schema.Date {
		return n.Int * microsPerDay
	}
	return n.Int
}

func holdsNumber(v column.Value, c Context) bool {
	_, err := exact(v, c)
	return err == nil
}

// readText returns the microseconds since 1970 that text stands for: in the stated layout, in ISO 8601, as a count,
// or in any other way that can mean only one thing.
func (t *target) readText(v column.Value, c Context) (micros int64, err error) {
	text := textOf(v, c)
	switch string(text) {
	case "infinity":
		return lastMicro, nil
	case "-infinity":
		return firstMicro, nil
	}
	if t.layout != nil {
		if at, ok := t.layout.parse(string(text)); ok {
			return at.UnixMicro(), nil
		}
		if t.layout.contradictsISO {
			return 0, errNotLayout
		}
	}
	at, zoned, ok := column.ParseTime(string(text))
	if !ok && t.layout == nil && t.unit != day && holdsNumber(v, c) {
		return t.sinceEpoch(v, c)
	}
	if !ok {
		at, zoned, err = parseDateText(string(text))
	}
	switch {
	case err != nil && t.layout != nil:
		return 0, errNotLayout
	case errors.Is(err, errAmbiguous), errors.Is(err, errUnknownDateFormat):
		return 0, fmt.Errorf("%w; state the layout, as in %s", err, layoutExamples[t.kind])
	case err != nil:
		return 0, err
	case zoned && t.kind == schema.Timestamp:
		return 0, errZoned
	case !zoned && t.kind == schema.Timestamptz:
		return 0, errUnzoned
	default:
		return at.UnixMicro(), nil
	}
}

func (t *target) sinceEpoch(v column.Value, c Context) (int64, error) {
	micros, err := t.count(v, c)
	if err == nil && micros >= firstMicro && micros <= lastMicro {
		return micros, nil
	}
	if err != nil && !errors.Is(err, errRange) {
		return 0, err
	}
	if known := debeziumCounts[t.unit]; known != nil && v[0].Kind == schema.Long {
		infinite := column.Value{v[0]}
		if known.Apply(infinite, c.Scratch) == nil {
			if micros = microsOf(&infinite[0]); micros >= firstMicro && micros <= lastMicro {
				return micros, nil
			}
		}
	}
	return 0, errYears
}

// count returns a number of the target's units as microseconds, cut towards the past.
func (t *target) count(v column.Value, c Context) (int64, error) {
	n := v[0]
	if n.Kind != schema.Int && n.Kind != schema.Long {
		var err error
		if n, err = exact(v, c); err != nil {
			return 0, err
		}
	}
	switch each := t.unit.Microseconds(); {
	case t.unit == 0:
		return 0, errNoUnit
	case n.Kind != schema.Decimal && each > 0 && n.Int*each/each == n.Int:
		return n.Int * each, nil
	}
	nanos := n.Unscaled().BigInt()
	nanos.Mul(nanos, big.NewInt(t.unit.Nanoseconds()))
	nanos.Div(nanos, decimal128.GetScaleMultiplier(int(n.Scale)).BigInt())
	if micros := nanos.Div(nanos, big.NewInt(1000)); micros.IsInt64() {
		return micros.Int64(), nil
	}
	return 0, errRange
}

func (t *target) toClock(v column.Value, c Context) (column.Node, error) {
	if t.layout != nil {
		if at, ok := t.layout.parse(string(textOf(v, c))); ok {
			return logical.Clock(sinceMidnight(at), time.Microsecond, c.Scratch)
		}
	}
	if n := &v[0]; n.Kind == schema.String && (t.unit == 0 || !holdsNumber(v, c)) {
		micros, ok := parseClock(string(n.Bytes))
		if !ok {
			micros, ok = parseClockText(string(n.Bytes))
		}
		if !ok {
			return column.Node{}, errNotClock
		}
		return logical.Clock(micros, time.Microsecond, c.Scratch)
	}
	micros, err := t.count(v, c)
	if err != nil {
		return column.Node{}, err
	}
	return logical.Clock(micros, time.Microsecond, c.Scratch)
}

func sinceMidnight(at time.Time) (micros int64) {
	return (at.UnixMicro()%microsPerDay + microsPerDay) % microsPerDay
}

// parseClock reads hours, minutes and perhaps seconds. As in MySQL, the hours
// may be negative or more than a day's.
func parseClock(text string) (micros int64, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	hoursText, rest, _ := strings.Cut(text, ":")
	hours, err := strconv.ParseUint(hoursText, 10, 32)
	if !strings.Contains(rest, ":") {
		rest += ":00"
	}
	within, restErr := time.Parse("04:05", rest)
	if err != nil || restErr != nil {
		return 0, false
	}
	size := hours*uint64(time.Hour.Microseconds()) + uint64(sinceMidnight(within))
	if negative {
		return -int64(size), size <= -math.MinInt64
	}
	return int64(size), size <= math.MaxInt64
}
