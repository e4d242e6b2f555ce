package column

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/schema"
)

// Order maps the value of an order_by column to a number that sorts as the
// values of that column do. It reports false for a value that has no order:
// null, or anything but a number, a date, a time, or text that spells an
// integer or a time.
func (n *Node) Order() (int64, bool) {
	switch n.Kind {
	case schema.Int, schema.Long, schema.Date, schema.Timestamp, schema.Timestamptz:
		return n.Int, true
	case schema.Float, schema.Double:
		if n.Int < 0 {
			return math.MinInt64 - n.Int, !math.IsNaN(n.Float())
		}
		return n.Int, !math.IsNaN(n.Float())
	case schema.Decimal:
		return n.Int, n.High == n.Int>>63
	case schema.String:
		if i, err := strconv.ParseInt(string(n.Bytes), 10, 64); err == nil {
			return i, true
		}
		t, _, ok := ParseTime(string(n.Bytes))
		return t.UnixMicro(), ok
	default:
		return 0, false
	}
}

// OrderIn is Order for v as a column of type t, which v fits, would hold it.
func (v Value) OrderIn(t *schema.Type) (int64, bool) {
	n := &v[0]
	if n.Kind == t.Kind && n.Scale == t.Scale {
		return n.Order()
	}
	stored := Node{Kind: t.Kind, Int: n.Int}
	switch t.Kind {
	case schema.String:
		stored.Bytes = v.AppendText(nil)
	case schema.Decimal:
		stored = Decimal(n.rescaled(t.Scale), t.Precision, t.Scale)
	case schema.Double:
		stored = Fraction(t.Kind, n.number())
	case schema.Timestamp:
		stored.Int *= microsPerDay
	default:
	}
	return stored.Order()
}

// ParseTime reads an ISO 8601 date or timestamp, with a T or a space before
// the time, and reports whether it named its offset from UTC.
func ParseTime(text string) (t time.Time, zoned, ok bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + strings.ReplaceAll(text[date+1:], " ", "")
	}
	const clock, minutes = "2006-01-02T15:04:05", "2006-01-02T15:04"
	layouts := []string{clock, time.DateOnly, minutes}
	if zoned = strings.ContainsAny(text[min(len(text), len(time.DateOnly)):], "Z+-"); zoned {
		layouts = []string{clock + "Z07:00", clock + "Z0700", clock + "Z07", clock + "Z07:00:00", minutes + "Z07:00"}
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, zoned, true
		}
	}
	return time.Time{}, false, false
}
