package plan

import (
	"fmt"
	"strconv"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
)

// bucketWidth is how far apart two values of a column can be, and still be in one bucket.
// It is zero if they must be equal.
type bucketWidth struct {
	// micros is for a column of times or dates, and units for one of integers.
	micros, units int64
}

const microsPerDay = 24 * 60 * 60 * 1_000_000

// in returns the width in the units of a column's type, or false if it is for another type.
func (w bucketWidth) in(t schema.Type) (int64, bool) {
	switch t.Kind {
	case schema.Int, schema.Long:
		return w.units, w.micros == 0
	case schema.Timestamp, schema.Timestamptz:
		return w.micros, w.units == 0
	case schema.Date:
		return (w.micros + microsPerDay - 1) / microsPerDay, w.units == 0
	default:
		return 0, w == bucketWidth{}
	}
}

// microsPerUnit has the functions that make a time of a number.
var microsPerUnit = map[string]int64{
	"to_timestamp": 1_000_000, "epoch_ms": 1000, "make_timestamp_ms": 1000, "make_timestamp": 1,
}

// groupKeyOf returns the column that an expression of GROUP BY is, or is a bucket of. It is zero for any other.
func (p *planner) groupKeyOf(b *block, expression syntax.Node) groupKey {
	var micros int64
	inner, arguments := expression, expression.Children("children")
	switch name := functionName(expression); {
	case name == "//" && len(arguments) == 2:
		divisor, err := strconv.ParseInt(arguments[1].Child("value").Text("value"), 10, 48)
		if err != nil || divisor <= 0 || arguments[1].Child("value").Child("type").Text("id") == "DECIMAL" {
			return groupKey{}
		}
		return groupKey{b.resolve(arguments[0]), bucketWidth{units: 2 * divisor}} // the bucket of zero is twice as wide
	case expression.Child("cast_type").Text("id") == "DATE" && expression["try_cast"] != true:
		inner, micros = expression.Child("child"), microsPerDay
	case isTimeBucket(expression) && len(arguments) >= 2 && find(mayReadColumn, arguments[2:]...) == nil:
		inner, micros = arguments[1], p.microsOf("%s", arguments[0])
	case (name == "date_trunc" || name == "datetrunc") && len(arguments) == 2:
		inner, micros = arguments[1], p.microsOf("'1 ' || %s", arguments[0])
	default:
		return groupKey{ref: b.resolve(expression)}
	}
	if micros <= 0 {
		return groupKey{}
	}
	micros += micros / 16 // a month may have 31 days, and a day 25 hours
	if isDateMadeInstant(inner) {
		inner = inner.Children("children")[0]
	}
	if unit, number := microsPerUnit[functionName(inner)], inner.Children("children"); unit > 0 && len(number) == 1 {
		return groupKey{b.resolve(number[0]), bucketWidth{units: micros/unit + 1}}
	}
	return groupKey{b.resolve(inner), bucketWidth{micros: micros}}
}

func isTimeBucket(n syntax.Node) bool {
	return functionName(n) == "time_bucket" || functionName(n) == "bin" && n.Text("schema") == "pg_dialect"
}

// isDateMadeInstant reports whether a node is what PostgreSQL's dialect puts around a time that may be a date.
func isDateMadeInstant(n syntax.Node) bool {
	arguments := n.Children("children")
	return functionName(n) == "replace_type" && len(arguments) == 3 && arguments[1].Child("cast_type").Text("id") == "DATE"
}

// microsOf returns the length of the interval that a format makes of an expression, or zero unless that is a constant.
func (p *planner) microsOf(format string, expression syntax.Node) (micros int64) {
	if find(mayReadColumn, expression) != nil {
		return 0
	}
	text, err := p.printExpression(expression)
	if err != nil {
		return 0
	}
	sql := "SELECT coalesce(epoch_us((" + fmt.Sprintf(format, text) + ")::INTERVAL), 0)"
	_ = p.sql.Run(p.ctx, sql, &query.Relations{}, 0, func(row cell.Cell) error { // after an error, the plan is only slower
		micros = row.Part(0).Int()
		return nil
	})
	return micros
}
