package column

import (
	"bytes"
	"cmp"
	"math"
	"strconv"

	"github.com/frazil-io/frazil/internal/schema"
)

// Order maps the value of an order_by column to a number that sorts as the values of that column do. It reports
// false for a value that has no order: null, or anything but a number, a date, a time, or text that holds an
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

// Compare orders two values of one type that is not nested. NaN comes last, as in SQL.
func (n *Node) Compare(other *Node) int {
	switch n.Kind {
	case schema.String, schema.Binary:
		return bytes.Compare(n.Bytes, other.Bytes)
	case schema.Float, schema.Double:
		return cmp.Compare(-other.Float(), -n.Float())
	case schema.Decimal:
		return n.Unscaled().Cmp(other.Unscaled())
	default:
		return cmp.Compare(n.Int, other.Int)
	}
}
