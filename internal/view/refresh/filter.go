package refresh

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// This file runs searches as the filters of a scan.

// partsPassing returns the parts whose statistics leave room for a row that all the searches find.
func partsPassing(r tableReader, filters []*search) []table.Part {
	return slices.DeleteFunc(slices.Clone(r.lease.Snapshot.Lists[r.namespace].Parts), func(p table.Part) bool {
		return slices.ContainsFunc(filters, func(q *search) bool { return !q.mayFindIn(p.Chunk) })
	})
}

func countAlive(parts []table.Part) int64 { return table.List{Parts: parts}.Totals().AliveRows() }

func (q *search) mayFindIn(c *chunk.Chunk) bool {
	f, isWritten := c.Field(q.column.FieldID)
	at := slices.IndexFunc(c.Stats, func(s chunk.Stat) bool { return s.ID == f.ID })
	if !isWritten || at < 0 || q.HasNull && c.Stats[at].Nulls > 0 {
		return true
	}
	lower, upper := c.Stats[at].Bounds(f.Type)
	if lower.Kind == schema.Null || upper.Kind == schema.Null {
		return true
	}
	// A chunk must stay if any row of it passes the condition, or the old and the new rows would differ by more
	// than the change.
	if q.Margin > 0 && len(q.values) > 0 {
		least, greatest := q.span()
		return lower.Int <= greatest && upper.Int >= least
	}
	return q.hasValueBetween(&lower, &upper)
}

// span returns the start of the first range and the end of the last, for a search with a margin and with values.
func (q *search) span() (least, greatest int64) {
	least, _ = q.bounds(q.values[0].Int)
	_, greatest = q.bounds(q.values[len(q.values)-1].Int)
	return least, greatest
}

// scanFiltered returns the SQL of the rows that all the searches find, or of some more.
func scanFiltered(over *query.Relations, r tableReader, filters []*search) string {
	scan := over.ScanParts(r.lease, r.namespace, r.columns, partsPassing(r, filters))
	if filters == nil {
		return scan
	}
	conditions := make([]string, len(filters))
	for i, q := range filters {
		conditions[i] = q.condition(over, "frazil_scan."+q.column.SQL)
	}
	return fmt.Sprintf("(FROM %s frazil_scan WHERE %s)", scan, strings.Join(conditions, " AND "))
}

// condition returns the SQL that tests a value. With a margin it passes all between the first range and the last.
func (q *search) condition(over *query.Relations, value string) string {
	t := q.Type // as wide as can be, since the values are another column's
	switch t.Kind {
	case schema.Int:
		t.Kind = schema.Long
	case schema.Decimal:
		t.Precision = schema.MaxPrecision
	default:
	}
	var rows rowList
	format := "%s IN (FROM %s)"
	if q.Margin == 0 || len(q.values) == 0 {
		for _, v := range q.Values.Parts() {
			rows.add(cell.Append(nil, v))
		}
	} else {
		lower, upper := q.span()
		if t.Kind == schema.Date {
			lower, upper = max(lower, -math.MaxInt32), min(upper, math.MaxInt32)
		}
		for _, bound := range []int64{lower, upper} {
			rows.add(cell.AppendValue(nil, column.Value{{Kind: t.Kind, Int: bound}}, &t))
		}
		format = "%s BETWEEN (SELECT min(v) FROM %s) AND (SELECT max(v) FROM %[2]s)"
	}
	sql := fmt.Sprintf(format, value, over.Given([]schema.Field{{Name: "v", Type: t}}, rows.cells, rows.count))
	if q.HasNull {
		return "(" + sql + " OR " + value + " IS NULL)"
	}
	return sql
}
