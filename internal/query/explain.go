package query

import (
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/indexed"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
)

const explainAnalyze = "EXPLAIN ANALYZE "

// These start what EXPLAIN gives. A line for each table follows.
const (
	withoutDuckDB = "Small query: answered from an index and the row store, without DuckDB"
	byDuckDB      = "Answered by DuckDB"
)

func explainSelection(t *namedTable, r *indexed.Result) string {
	return fmt.Sprintf("%s.%s: %s selected by %s", t.namespace, t.table, countOf(r.Selected, "row"), r.By)
}

// explainScan takes the reason why no index was used.
func explainScan(s *source, chunks int, reason string) string {
	return fmt.Sprintf("%s.%s: a scan of %d of %s, because %s",
		s.namespace, s.table, chunks, countOf(len(s.parts()), "chunk"), reason)
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

// explainColumns are those that DuckDB gives for an EXPLAIN.
var explainColumns = []cell.Column{
	{Name: "explain_key", Type: pgcatalog.Scalar(cell.Text)}, {Name: "explain_value", Type: pgcatalog.Scalar(cell.Text)},
}

// explainRows puts some lines before the plan in DuckDB's rows, of which there may be none.
func (p *parsed) explainRows(lines []string, rows cell.Cell) cell.Cell {
	key, text := "physical_plan", strings.Join(lines, "\n")+"\n"
	if p.explain == explainAnalyze {
		key = "analyzed_plan"
	}
	if len(rows) > 0 {
		var first cell.Cell
		first, rows = rows.Cut()
		_, first = first.Cut()
		plan, _ := first.Cut()
		text += string(plan)
	}
	row, rowStart := cell.Begin(nil)
	for _, value := range []string{key, text} {
		var start int
		row, start = cell.Begin(row)
		row = cell.End(append(row, value...), start)
	}
	return append(cell.End(row, rowStart), rows...)
}
