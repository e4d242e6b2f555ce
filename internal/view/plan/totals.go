package plan

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
)

// Totals are the counts, sums and extremes of a group from which all of its columns follow. The view stores each as a
// column. A refresh has DuckDB work out what a change adds to them, reads the stored ones,
// and has DuckDB merge the two.
type Totals struct {
	// Places has the place of each total in Plan.Columns. The first counts the group's rows.
	Places []int
	// CanSubtract is false if the totals cannot follow a row that is taken away, as a maximum cannot.
	CanSubtract bool
	// MergeColumns are those of the rows that MergeSQL reads: a row of ChangeSQL, and then the stored totals or nulls.
	MergeColumns []schema.Field

	// functions has that of each total: count, sum, min or max. keys and outputs are of the key and of the totals.
	functions     []string
	keys, outputs []output
	// totals gives the key and the totals of the groups of some rows.
	totals template
	// merge reads its one use.
	merge template
}

// totalsBuilder finds the totals of a grouped plan.
type totalsBuilder struct {
	*groupedBuilder
	Totals
	// counts has, for each total that is a sum, the position of the total that counts its values.
	counts map[int]int
	// results has the SQL that gives each aggregate from the totals. Expressions name those a0, a1 and so on.
	results []string
	// typeOnly has the aggregates of which only the type is used, by their positions in results.
	typeOnly map[int]syntax.Node
}

// planWithTotals returns nil if some aggregate does not follow from totals.
// The reason says why touched groups must be worked out again for some changes, or is empty.
func (g *groupedBuilder) planWithTotals() (_ *Plan, reason string, err error) {
	t := &totalsBuilder{groupedBuilder: g, counts: map[int]int{}, typeOnly: map[int]syntax.Node{}}
	t.total(call("count_star"), "count")
	having := g.having
	if having == nil {
		having = castText("t", "BOOLEAN")
	}
	if having, reason = t.overTotals(having); reason != "" {
		return nil, reason, nil
	}
	var finals []syntax.Node
	for place := 0; place < len(g.expressions); place++ { // it grows meanwhile
		final, reason := t.overTotals(g.expressions[place])
		if reason != "" {
			return nil, reason, nil
		}
		finals = append(finals, final)
	}
	built, err := g.planColumns(t.Places)
	if err != nil {
		return nil, "", err
	}
	if slices.ContainsFunc(t.Places, func(place int) bool { return hasSeveralForms(built.outputs[place].given) }) {
		return nil, "it aggregates values of a type that is stored as text", nil
	}
	reason = t.readTypes(built)
	if err := t.printSQL(built, finals, having); err != nil {
		return nil, "", err
	}
	built.Grouped.Totals = &t.Totals
	return built, reason, nil
}

// total returns the position of the total that is a function of an aggregate's argument, and adds it if need be.
func (t *totalsBuilder) total(aggregate syntax.Node, function string) int {
	total := clone(aggregate)
	if functionName(total) != "count_star" {
		total["function_name"] = function
	}
	place := t.column(total, "_"+function)
	if !slices.Contains(t.Places, place) {
		t.Places, t.functions = append(t.Places, place), append(t.functions, function)
	}
	return slices.Index(t.Places, place)
}

// overTotals returns a copy of an expression that reads only a group's key and the results, or else why there is none.
func (t *totalsBuilder) overTotals(expression syntax.Node) (_ syntax.Node, reason string) {
	copied := clone(expression)
	walkExpression(copied, func(n syntax.Node) bool {
		arguments := n.Children("children")
		switch position := t.keyOf(n); {
		case position >= 0:
			replace(n, columnRef(fmt.Sprint("frazil_g", position)))
		case n.Text("class") == "LAMBDA" && find(func(n syntax.Node) bool { return t.keyOf(n) >= 0 }, n) != nil:
			reason = "a lambda or -> names one of its groups" // or has a parameter of that name
		case functionName(n) == "cast_to_type" && len(arguments) == 2 && functionName(arguments[1]) == "any_value":
			t.typeOnly[len(t.results)] = clone(arguments[1])
			replace(arguments[1], t.result(""))
			return true
		case t.isAggregate(n):
			sql, ok := t.resultOf(n)
			if !ok {
				reason = describeAggregate(n) + " needs all the rows of a group"
			}
			replace(n, t.result(sql))
		default:
			return true
		}
		return false
	})
	return copied, reason
}

func (t *totalsBuilder) result(sql string) syntax.Node {
	t.results = append(t.results, sql)
	return columnRef(fmt.Sprint("frazil_a", len(t.results)-1))
}

func describeAggregate(aggregate syntax.Node) string {
	if aggregate["distinct"] == true {
		return functionName(aggregate) + "(DISTINCT)"
	}
	return functionName(aggregate)
}

// resultOf returns the SQL that gives an aggregate from the merged totals, which are called m0, m1 and so on.
func (t *totalsBuilder) resultOf(aggregate syntax.Node) (sql string, ok bool) {
	name := functionName(aggregate)
	isOrdered := aggregate.Child("order_bys").Children("orders") != nil
	if aggregate["distinct"] == true || isOrdered || len(aggregate.Children("children")) > 1 {
		return "", false
	}
	switch name {
	case "count", "count_star":
		return fmt.Sprint("m", t.total(aggregate, "count")), true
	case "min", "max":
		return fmt.Sprint("m", t.total(aggregate, name)), true
	case "sum", "avg", "mean":
		sum := t.total(aggregate, "sum")
		t.counts[sum] = t.total(aggregate, "count")
		if name == "sum" {
			return fmt.Sprint("m", sum), true
		}
		return fmt.Sprintf("m%d::DOUBLE / m%d", sum, t.counts[sum]), true
	default:
		return "", false
	}
}

// readTypes notes the types of the key and the totals, and returns why those cannot be subtracted from, or "".
func (t *totalsBuilder) readTypes(built *Plan) (reason string) {
	for _, place := range t.key {
		t.keys = append(t.keys, built.outputs[place])
	}
	for i, place := range t.Places {
		o := built.outputs[place]
		t.outputs = append(t.outputs, o)
		if function := t.functions[i]; function == "min" || function == "max" {
			reason = function + " needs all the rows of a group when one is taken away"
		} else if function == "sum" && o.given.Kind != cell.Decimal {
			reason = "a sum of floats would drift if rows were subtracted from it: cast them to a decimal to avoid that"
		}
	}
	t.CanSubtract = reason == ""
	for i, o := range slices.Concat(t.keys, t.outputs, t.outputs) {
		o.field.Name = fmt.Sprint("c", i)
		t.MergeColumns = append(t.MergeColumns, o.field)
	}
	return reason
}
