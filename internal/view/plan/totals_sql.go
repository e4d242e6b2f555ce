package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/syntax"
)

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

func (t *totalsBuilder) printSQL(built *Plan, finals []syntax.Node, having syntax.Node) error {
	var list []string
	names := slices.Concat(numbered("g", len(t.key)), numbered("t", len(t.Places)))
	for i, place := range slices.Concat(t.key, t.Places) {
		text, err := t.printExpression(t.expressions[place])
		if err != nil {
			return err
		}
		list = append(list, text+" AS "+names[i])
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
	stored := fmt.Sprintf("SELECT %s, #%d FROM (%s)", storedList(built.outputs), len(finals)+1, groups)
	t.merge = splitTemplate(stored, t.marker)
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
