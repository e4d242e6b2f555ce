package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Run is one evaluation of the query within a term.
type Run struct {
	// Relations has the SQL of the rows of each use.
	Relations []string
	// IsOld is set if its output is to be taken away.
	IsOld bool
}

// FullSQL returns the query of all the view's rows. After the view's columns it has a 1, or else a group's Standing.
func (p *Plan) FullSQL(relations []string) string {
	last := "1"
	if p.Grouped != nil {
		last = fmt.Sprint("#", len(p.outputs)+1)
	}
	return fmt.Sprintf("SELECT %s, %s FROM (%s)", storedList(p.outputs), last, p.query.fill(relations))
}

// ChangesSQL returns the query of the rows that some runs add or take away, in a plan that is not
// grouped. After the view's columns it has how many times more the row occurs. A row that is taken away comes once.
func (p *Plan) ChangesSQL(runs []Run) string {
	signed := make([]string, len(runs))
	for i, run := range runs {
		sign := 1
		if run.IsOld {
			sign = -1
		}
		signed[i] = fmt.Sprintf("SELECT %s, %d AS sign FROM (%s)", storedList(p.outputs), sign, p.query.fill(run.Relations))
	}
	if !slices.ContainsFunc(runs, func(run Run) bool { return run.IsOld }) { // so no two rows cancel out
		return strings.Join(signed, " UNION ALL ")
	}
	columns := numbered("c", len(p.outputs))
	return fmt.Sprintf("SELECT %s, sum(sign)::BIGINT AS weight FROM (%s) GROUP BY %[1]s HAVING weight <> 0",
		strings.Join(columns, ", "), strings.Join(signed, " UNION ALL "))
}

// numbered returns so many names, as in c0, c1 and c2.
func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}
