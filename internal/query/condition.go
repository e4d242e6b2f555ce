package query

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/schema"
)

// maxOperands bounds the constants of a statement that are used for pruning.
const maxOperands = 1024

// op says how a column must compare with the operands.
type op uint8

const (
	oneOf op = iota
	atLeast
	atMost
	between
)

// condition is a part of a WHERE that every row of the result meets. Leaving
// one out, or taking < for <=, only prunes less.
type condition struct {
	// table is empty if the column is named without one.
	table, column string
	op            op
	expressions   []syntax.Node
	// operands is nil unless DuckDB has given all the expressions a value.
	operands []operand
}

type operand struct {
	kind cell.Kind
	text string
}

// conditionsFor returns the conditions that hold for the tables under a key of n.
// They are false for a null, so they hold on both sides of an outer join too.
func conditionsFor(n syntax.Node, key string, filter []*condition) []*condition {
	switch n.Text("type") {
	case "SELECT_NODE":
		if key == "from_table" && n["sample"] == nil {
			return conditions(n.Child("where_clause"))
		}
	case "JOIN":
		plain := slices.Contains([]string{"REGULAR", "CROSS"}, n.Text("ref_type")) && n["alias"] == nil
		merges := n["using_columns"] != nil && n.Text("join_type") != "INNER"
		isSide := key == "left" || key == "right"
		ordinary := slices.Contains([]string{"INNER", "LEFT", "RIGHT", "FULL"}, n.Text("join_type"))
		if isSide && plain && ordinary && !merges {
			return filter
		}
	}
	return nil
}

func conditions(where syntax.Node) (all []*condition) {
	add := func(named syntax.Node, op op, expressions ...syntax.Node) {
		names, _ := named["column_names"].([]any)
		if named.Text("type") != "COLUMN_REF" || len(names) > 2 {
			return
		}
		c := &condition{column: syntax.Lower(fmt.Sprint(names[len(names)-1])), op: op, expressions: expressions}
		if len(names) == 2 {
			c.table = syntax.Lower(fmt.Sprint(names[0]))
		}
		all = append(all, c)
	}
	left, right, children := where.Child("left"), where.Child("right"), where.Children("children")
	switch where.Text("type") {
	case "CONJUNCTION_AND":
		for _, child := range children {
			all = append(all, conditions(child)...)
		}
	case "COMPARE_EQUAL":
		add(left, oneOf, right)
		add(right, oneOf, left)
	case "COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO":
		add(left, atLeast, right)
		add(right, atMost, left)
	case "COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO":
		add(left, atMost, right)
		add(right, atLeast, left)
	case "COMPARE_IN":
		add(children[0], oneOf, children[1:]...)
	case "COMPARE_BETWEEN":
		add(where.Child("input"), between, where.Child("lower"), where.Child("upper"))
	}
	return all
}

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

// constants is a query for the values of expressions.
type constants struct {
	params []worker.Value // of the statement that they come from
	values []worker.Value
}

// format returns an expression as SQL, and false unless it is a constant.
func (c *constants) format(n syntax.Node) (string, bool) {
	switch n.Text("class") {
	case "CONSTANT":
		return formatConstant(n.Child("value"))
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

func formatConstant(value syntax.Node) (string, bool) {
	text := value.Text("value")
	switch t := value.Child("type"); t.Text("id") {
	case "VARCHAR":
		return token.QuoteText(text), text != ""
	case "INTEGER", "BIGINT":
		return text, text != ""
	case "DECIMAL":
		name, ok := formatType(t)
		scale, _ := strconv.ParseUint(t.Child("type_info").Text("scale"), 10, 8)
		digits, err := strconv.ParseInt(text, 10, 64)
		exact := column.Value{column.Decimal(decimal128.FromI64(digits), schema.MaxPrecision, uint8(scale))}
		return "CAST('" + string(exact.AppendText(nil)) + "' AS " + name + ")", ok && err == nil
	default:
		return "", false
	}
}

// evaluate has DuckDB give the conditions their operands, in the query's own
// transaction. So every cast, and now(), mean just what they will in the query.
func (s *statement) evaluate(ctx context.Context, w *worker.Worker) error {
	var (
		c      = constants{params: s.Values}
		list   []string
		wanted []*condition
	)
	for _, source := range s.sources {
		for _, u := range source.uses {
			for _, cond := range u.filter {
				trial := c
				formatted := list
				for _, n := range cond.expressions {
					if text, ok := trial.format(n); ok {
						formatted = append(formatted, text)
					}
				}
				allConstant := len(formatted) == len(list)+len(cond.expressions)
				if allConstant && len(formatted) <= maxOperands && !slices.Contains(wanted, cond) {
					c = trial
					list = formatted
					wanted = append(wanted, cond)
				}
			}
		}
	}
	if len(list) == 0 {
		return nil
	}
	row, columns, err := firstRow(ctx, w, worker.Statement{SQL: "SELECT " + strings.Join(list, ", "), Values: c.values})
	if err != nil {
		return err
	}
	operands := make([]operand, len(list))
	for i, value := range row.Parts() {
		t := &columns[i].Type
		if value != nil {
			operands[i] = operand{t.Kind, string(value.AppendText(nil, t))}
		}
	}
	for _, cond := range wanted {
		cond.operands, operands = operands[:len(cond.expressions)], operands[len(cond.expressions):]
	}
	return nil
}
