package query

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
)

// maxEvaluated bounds the constants of a statement that DuckDB is asked for before it runs.
const maxEvaluated = 1024

var (
	// stableFunctions are functions that give the same value throughout a transaction.
	stableFunctions = []string{
		"+", "-", "*", "now", "today", "date_trunc", "trunc", "lower", "upper",
		"to_years", "to_months", "to_weeks", "to_days", "to_hours", "to_minutes", "to_seconds",
	}
	plainTypes = []string{
		"BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "VARCHAR", "BLOB",
		"DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "INTERVAL",
	}
)

// constantQuery is a query for the values of expressions.
type constantQuery struct {
	params []worker.Value // of the statement that they come from
	values []worker.Value
}

// format returns an expression as SQL, and false unless it is a constant.
func (c *constantQuery) format(n syntax.Node) (string, bool) {
	switch n.Text("class") {
	case "CONSTANT":
		return formatLiteral(filter.ReadLiteral(n))
	case "PARAMETER":
		number, _ := strconv.Atoi(n.Text("identifier"))
		if number < 1 || number > len(c.params) {
			return "", false
		}
		c.values = append(c.values, c.params[number-1])
		return fmt.Sprintf("$%d", len(c.values)), true
	case "CAST":
		child, ok := c.format(n.Child("child"))
		to, plain := formatType(n.Child("cast_type"))
		return "CAST(" + child + " AS " + to + ")", ok && plain && n["try_cast"] != true
	case "FUNCTION":
		var arguments []string
		for _, child := range n.Children("children") {
			argument, ok := c.format(child)
			if !ok {
				return "", false
			}
			arguments = append(arguments, argument)
		}
		name := n.Text("function_name")
		return token.QuoteName(name) + "(" + strings.Join(arguments, ", ") + ")", slices.Contains(stableFunctions, name)
	default:
		return "", false
	}
}

func formatType(t syntax.Node) (string, bool) {
	if t.Text("id") == "DECIMAL" {
		info := t.Child("type_info")
		width, scale := info.Text("width"), info.Text("scale")
		return "DECIMAL(" + width + "," + scale + ")", width != "" && scale != ""
	}
	return t.Text("id"), slices.Contains(plainTypes, t.Text("id")) && t["type_info"] == nil
}

func formatLiteral(o filter.Operand) (string, bool) {
	if o.Kind == cell.Text {
		return token.QuoteText(o.Text), true
	}
	return "(" + o.Text + ")", o.Kind != cell.Unknown
}

// evaluate gives the operands of the statement's conditions their values. It asks DuckDB for those that are not
// plain, in the query's own transaction. So every cast, and now(), mean just what they will in the query.
func (s *statement) evaluate(ctx context.Context, w *worker.Worker, params []worker.Value) (filter.Constants, error) {
	var (
		constants = s.constants(s.Params, nil)
		query     = constantQuery{params: params}
		list      []string
		wanted    []*filter.Expression
	)
	for e := range s.operands() {
		if e.Node == nil || constants.Value(e).Kind != cell.Unknown || len(wanted) == maxEvaluated {
			continue
		}
		trial := query
		if text, ok := trial.format(e.Node); ok && !slices.Contains(wanted, e) {
			query, list, wanted = trial, append(list, text), append(wanted, e)
		}
	}
	if wanted == nil {
		return constants, nil
	}
	sql := "SELECT " + strings.Join(list, ", ")
	row, columns, err := firstRow(ctx, w, worker.Statement{SQL: sql, Values: query.values})
	if err != nil {
		return constants, err
	}
	constants.Evaluated = map[*filter.Expression]filter.Operand{}
	for i, value := range row.Parts() {
		t := &columns[i].Type
		if value != nil {
			constants.Evaluated[wanted[i]] = filter.Operand{Kind: t.Kind, Text: string(value.AppendText(nil, t))}
		}
	}
	return constants, nil
}

// operands yields those of all conditions. One that holds for several tables comes for each.
func (p *parsed) operands() iter.Seq[*filter.Expression] {
	return func(yield func(*filter.Expression) bool) {
		for _, named := range p.tables {
			for _, u := range named.uses {
				for _, c := range u.filter {
					if slices.ContainsFunc(c.Operands, func(e *filter.Expression) bool { return !yield(e) }) {
						return
					}
				}
			}
		}
	}
}
