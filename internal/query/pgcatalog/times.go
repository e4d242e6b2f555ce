package pgcatalog

import (
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/query/token"
)

// isoFormats are the formats of to_date and to_timestamp in which a cast reads the same text.
var isoFormats = map[string]string{
	"YYYY-MM-DD":               time.DateOnly,
	"YYYY-MM-DD HH24:MI:SS":    time.DateTime,
	"YYYY-MM-DD HH24:MI:SS.US": "2006-01-02 15:04:05.000000",
}

// editTimes turns to_date and to_timestamp of constants in those formats into casts. That is how BI tools write a
// range of time. DuckDB has neither function with a format, and only a cast lets a query skip chunks.
func editTimes(l token.List) (edited bool) {
	afterFrom := false // before it, an edit could change a column's name
	for i, t := range l {
		afterFrom = afterFrom || strings.EqualFold(t.Text, "from")
		if !afterFrom || t.Kind != token.String || !l.Has(i-1, "(") || !l.Has(i+1, ",") || !l.Has(i+3, ")") {
			continue
		}
		layout := isoFormats[l[i+2].Value()]
		if parsed, err := time.Parse(layout, t.Value()); layout == "" || err != nil || parsed.Format(layout) != t.Value() {
			continue
		}
		switch {
		case l[i+2].Kind != token.String, l.Has(i-3, "."):
			continue
		case l.Has(i-2, "to_timestamp"):
			l.Blank(i-2, i+4, "CAST("+t.Text+" AS TIMESTAMPTZ)")
		case l.Has(i-2, "to_date") && layout == time.DateOnly:
			l.Blank(i-2, i+4, "CAST("+t.Text+" AS DATE)")
		default:
			continue
		}
		edited = true
	}
	return edited
}
