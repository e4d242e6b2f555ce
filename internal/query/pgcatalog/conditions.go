package pgcatalog

import (
	"slices"

	"github.com/frazil-io/frazil/internal/query/token"
)

// otherClauses are the words that end a condition, apart from SELECT.
var otherClauses = []string{"from", "group", "having", "window", "qualify", "order", "limit"}

// findConditions reports for each token whether it is in a WHERE or an ON that is no part of a result's column.
// Only there can an edit neither change the name that DuckDB gives a column, nor set an expression
// apart from its copy in GROUP BY.
func findConditions(l token.List) []bool {
	type place struct {
		// withinColumn means that the parentheses are in a SELECT's list, and inList that the token itself is.
		withinColumn, inList, inCondition bool
	}
	var (
		here  place
		outer []place
	)
	found := make([]bool, len(l))
	for i, t := range l {
		switch {
		case t.Text == "(":
			outer = append(outer, here)
			here.withinColumn, here.inList = here.withinColumn || here.inList, false
		case t.Text == ")" && len(outer) > 0:
			here, outer = outer[len(outer)-1], outer[:len(outer)-1]
		case t.Kind != token.Word || l.Has(i-1, ".") || l.Has(i-1, "distinct", "from") || l.Has(i-1, "distinct", "on"):
		case t.Value() == "select":
			here.inList, here.inCondition = true, false
		case t.Value() == "where" || t.Value() == "on":
			here.inList, here.inCondition = false, true
		case slices.Contains(otherClauses, t.Value()):
			here.inList, here.inCondition = false, false
		}
		found[i] = here.inCondition && !here.withinColumn
	}
	return found
}
