package logical

import (
	"errors"
	"math"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxSeconds is how far from 1970 a count of microseconds reaches. Dates stay
	// within it too, so that a date column can always widen to timestamps.
	maxSeconds = math.MaxInt64/1_000_000 - 1
)

var errTimeRange = errors.New("a date or time that 64 bits of microseconds cannot hold")

// Date converts a count of days since 1970.
var Date = &plan.Conversion{
	Type: schema.Of(schema.Date),
	Apply: func(v column.Value, _ *plan.Scratch) error {
		days := v[0].Int
		if days < -maxSeconds/secondsPerDay || days > maxSeconds/secondsPerDay {
			return errTimeRange
		}
		v[0] = column.Node{Kind: schema.Date, Int: days}
		return nil
	},
}

// Timestamp converts a count of units since 1970 to the kind.
func Timestamp(kind schema.Kind, unit time.Duration) *plan.Conversion {
	return &plan.Conversion{Type: schema.Of(kind), Apply: func(v column.Value, _ *plan.Scratch) error {
		v[0].Kind, v[0].Bytes = kind, nil
		return toMicros(&v[0], unit)
	}}
}

// toMicros turns the node's count of units into microseconds. Nanoseconds are cut towards the past, and stay whole
// in High for a column whose type override is long.
func toMicros(n *column.Node, unit time.Duration) error {
	count := n.Int
	switch unit {
	case time.Millisecond:
		if count < math.MinInt64/1000 || count > math.MaxInt64/1000 {
			return errTimeRange
		}
		n.Int *= 1000
	case time.Nanosecond:
		n.Int, n.High = count/1000, count
		if count%1000 < 0 {
			n.Int--
		}
	default:
	}
	return nil
}

// Instant returns the timestamp that is seconds and then nanos after 1970.
// High has the nanoseconds, for the years in which 64 bits hold them.
func Instant(kind schema.Kind, seconds, nanos int64) (column.Node, error) {
	if seconds < -maxSeconds || seconds > maxSeconds || nanos < 0 || nanos >= 1e9 {
		return column.Node{}, errTimeRange
	}
	n := column.Node{Kind: kind, Int: seconds*1e6 + nanos/1e3, High: column.BeyondNanos}
	if n.Int >= math.MinInt64/1000 && n.Int < math.MaxInt64/1000 {
		n.High = seconds*1e9 + nanos
	}
	return n, nil
}

// TimeOfDay converts a count of units since midnight to text: 08:15:30.123456.
// Postgres has 24:00, and MySQL's times run from -838 to 838 hours.
func TimeOfDay(unit time.Duration) *plan.Conversion {
	apply := func(v column.Value, scratch *plan.Scratch) (err error) {
		v[0], err = Clock(v[0].Int, unit, scratch)
		return err
	}
	return &plan.Conversion{Type: schema.Of(schema.String), Apply: apply}
}

// Clock is TimeOfDay for one value.
func Clock(count int64, unit time.Duration, scratch *plan.Scratch) (column.Node, error) {
	n := column.Node{Kind: schema.String, Int: count}
	if err := toMicros(&n, unit); err != nil {
		return n, err
	}
	text, micros := scratch.Bytes, uint64(n.Int)
	if n.Int < 0 {
		text, micros = append(text, '-'), -micros
	}
	seconds := micros / 1e6
	text = append(appendPadded(text, seconds/3600, 2), ':')
	text = append(appendPadded(text, seconds/60%60, 2), ':')
	text = append(appendPadded(text, seconds%60, 2), '.')
	n.Int, n.Bytes = 0, scratch.Keep(appendPadded(text, micros%1e6, 6))
	return n, nil
}

// Days returns the days since 1970 of a date, and whether the calendar has it.
func Days(year, month, day int) (int64, bool) {
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	y, m, d := t.Date()
	return t.Unix() / secondsPerDay, y == year && int(m) == month && d == day
}
