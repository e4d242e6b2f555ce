package plan

import (
	"fmt"
	"strings"
)

// Run is one evaluation of the query within a term.
type Run struct {
	// Relations has the SQL of the rows of each use.
	Relations []string
	// IsOld is set if its output is to be taken away.
	IsOld bool
}

// FullSQL returns the query of all the view's rows. After the view's columns it has how many times the row occurs, which
// is 1 if the plan is keyed. For a grouped plan it has the group's Standing there.
func (p *Plan) FullSQL(relations []string) string {
	list, from := storedList(p.outputs), p.query.fill(relations)
	switch {
	case p.Grouped != nil:
		return fmt.Sprintf("SELECT %s, #%d FROM (%s)", list, len(p.outputs)+1, from)
	case p.IsKeyed:
		return fmt.Sprintf("SELECT %s, 1 FROM (%s)", list, from)
	default:
		return fmt.Sprintf("SELECT *, count(*) FROM (SELECT %s FROM (%s)) GROUP BY ALL", list, from)
	}
}

// ChangesSQL returns the query of the rows that some runs add or take away, in a plan that is not
// grouped. After the view's columns it has how many times more the row occurs, which is never zero.
func (p *Plan) ChangesSQL(runs []Run) string {
	if len(runs) == 1 && !runs[0].IsOld {
		return p.FullSQL(runs[0].Relations)
	}
	signed := make([]string, len(runs))
	for i, run := range runs {
		sign := 1
		if run.IsOld {
			sign = -1
		}
		signed[i] = fmt.Sprintf("SELECT %s, %d AS sign FROM (%s)", storedList(p.outputs), sign, p.query.fill(run.Relations))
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
