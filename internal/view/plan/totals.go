package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
)

// Totals are the counts, sums and extremes of a group from which all of its columns follow. The view stores each as a
// column. A refresh has DuckDB work out what a change adds to them, reads the stored ones, and has DuckDB merge the two.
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

// ChangeSQL returns the query of each touched group's key, and of what the runs add to its totals.
func (t *Totals) ChangeSQL(runs []Run) string {
	keys, totals := numbered("g", len(t.keys)), numbered("t", len(t.outputs))
	var signed, list []string
	negated := slices.Clone(keys)
	for _, total := range totals {
		negated = append(negated, "-"+total+" AS "+total)
	}
	for _, run := range runs {
		sql := t.totals.fill(run.Relations)
		if run.IsOld {
			sql = fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(negated, ", "), sql)
		}
		signed = append(signed, "("+sql+")")
	}
	for i, o := range t.keys {
		list = append(list, o.cast(keys[i]))
	}
	for i, o := range t.outputs {
		if len(runs) > 1 {
			totals[i] = strings.Replace(t.functions[i], "count", "sum", 1) + "(" + totals[i] + ")"
		}
		list = append(list, o.cast(totals[i]))
	}
	sql := fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(list, ", "), strings.Join(signed, " UNION ALL "))
	if len(runs) > 1 && len(keys) > 0 {
		sql += " GROUP BY " + strings.Join(keys, ", ")
	}
	return sql
}

// MergeSQL returns the query of the groups, given a relation with the MergeColumns.
func (t *Totals) MergeSQL(relation string) string { return t.merge.fill([]string{relation}) }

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
	if aggregate["distinct"] == true || aggregate.Child("order_bys").Children("orders") != nil || len(aggregate.Children("children")) > 1 {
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

func (t *totalsBuilder) printSQL(built *Plan, finals []syntax.Node, having syntax.Node) error {
	var list []string
	for i, place := range slices.Concat(t.key, t.Places) {
		text, err := t.printExpression(t.expressions[place])
		if err != nil {
			return err
		}
		list = append(list, text+" AS "+append(numbered("g", len(t.key)), numbered("t", len(t.Places))...)[i])
	}
	positions := make([]int, len(t.key))
	for i := range positions {
		positions[i] = i
	}
	t.totals = splitTemplate("SELECT "+strings.Join(list, ", ")+t.from+groupBy(positions), t.marker)

	if err := t.typeResults(); err != nil {
		return err
	}
	texts, err := t.printAll(append(finals, having)...)
	if err != nil {
		return err
	}
	hasRows, havingText := "m0 > 0", texts[len(finals)]
	if len(t.key) == 0 { // such a query has its one row even then
		hasRows = "true"
	}
	if t.having == nil {
		havingText = "true"
	}
	groups := t.selectColumns(texts[:len(finals)], hasRows, havingText, t.Places) + t.mergedTotals()
	t.merge = splitTemplate(fmt.Sprintf("SELECT %s, #%d FROM (%s)", storedList(built.outputs), len(finals)+1, groups), t.marker)
	return t.checkTypes(built, groups)
}

// typeResults gives a null of the right type to each aggregate of which only the type is used.
func (t *totalsBuilder) typeResults() error {
	for position, aggregate := range t.typeOnly {
		text, err := t.printExpression(aggregate)
		if err != nil {
			return err
		}
		described, err := t.describe(splitTemplate("SELECT "+text+t.from, t.marker))
		if err != nil {
			return err
		}
		t.results[position] = "NULL::" + described[0].Type.Name
	}
	return nil
}

// mergedTotals returns a FROM with the key, the merged totals and the results, in the types that the query gives them.
func (t *totalsBuilder) mergedTotals() string {
	var merged []string
	for i, o := range t.keys {
		merged = append(merged, fmt.Sprintf("c%d::%s AS frazil_g%[1]d", i, o.given.Name))
	}
	added := func(i int) string {
		return fmt.Sprintf("coalesce(c%d, 0) + coalesce(c%d, 0)", len(t.keys)+i, len(t.keys)+len(t.outputs)+i)
	}
	for i, o := range t.outputs {
		sql := added(i)
		switch function := t.functions[i]; function {
		case "sum":
			sql = fmt.Sprintf("CASE WHEN %s > 0 THEN %s END", added(t.counts[i]), sql)
		case "min", "max":
			sql = fmt.Sprintf("%s(c%d::%s, c%d::%[3]s)", map[string]string{"min": "least", "max": "greatest"}[function],
				len(t.keys)+i, o.given.Name, len(t.keys)+len(t.outputs)+i)
		}
		merged = append(merged, fmt.Sprintf("(%s)::%s AS m%d", sql, o.given.Name, i))
	}
	results := []string{"*"}
	for i, sql := range t.results {
		results = append(results, fmt.Sprintf("%s AS frazil_a%d", sql, i))
	}
	return fmt.Sprintf(" FROM (SELECT %s FROM (SELECT %s FROM %s))",
		strings.Join(results, ", "), strings.Join(merged, ", "), markedName(t.marker, 0))
}

// checkTypes refuses totals from which a column would get another type than the query gives it.
func (t *totalsBuilder) checkTypes(built *Plan, groups string) error {
	var over query.Relations
	sql := splitTemplate(groups, t.marker).fill([]string{over.Given(t.MergeColumns, nil, 0)})
	described, err := t.sql.Describe(t.ctx, sql, &over)
	if err != nil {
		return err
	}
	for place, o := range built.outputs {
		if described[place].Type.Name != o.given.Name {
			return query.Errorf(query.Unsupported, "column %s does not follow from totals", o.field.Name)
		}
	}
	return nil
}
