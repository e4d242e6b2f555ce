package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/syntax"
)

// groupedBuilder lays out the columns of a grouped plan.
type groupedBuilder struct {
	*planner
	block *block
	// from is the SQL of the block's FROM and WHERE.
	from string
	// expressions has that of each column, and ids what scope.identify gives for it. The query's own come first.
	expressions []syntax.Node
	names, ids  []string
	key         []int
	having      syntax.Node
}

// column returns the place of the column that has an expression. If there is none, it adds a helper with the name.
func (g *groupedBuilder) column(expression syntax.Node, name string) int {
	id := g.block.identify(expression)
	if place := slices.Index(g.ids, id); place >= 0 {
		return place
	}
	for n := 1; ; n++ {
		if numberedName := fmt.Sprint(name, n); !slices.Contains(g.names, numberedName) {
			return g.add(expression, numberedName)
		}
	}
}

func (g *groupedBuilder) add(expression syntax.Node, name string) (place int) {
	g.expressions, g.names = append(g.expressions, expression), append(g.names, name)
	g.ids = append(g.ids, g.block.identify(expression))
	return len(g.ids) - 1
}

func (g *groupedBuilder) readBlock(full *Plan) error {
	b := g.block
	for i, expression := range b.itemExpressions() {
		g.add(expression, full.outputs[i].field.Name)
	}
	groups := b.groups
	if b.isDistinct {
		groups = g.expressions
	}
	for _, expression := range groups {
		if place := g.column(expression, "_group"); !slices.Contains(g.key, place) {
			g.key = append(g.key, place)
		}
	}
	if b.node["having"] != nil {
		g.having = g.readHaving(clone(b.node.Child("having")))
	}
	rows := selectOf(columnRef("x"))
	rows["from_table"] = b.node["from_table"]
	if where := b.node.Child("where_clause"); where != nil {
		rows["where_clause"] = members(b.withoutAliases(where)[0])
	}
	sql, err := g.sql.Print(g.ctx, rows)
	g.from = strings.TrimPrefix(sql, "SELECT x")
	return err
}

// readHaving replaces the aliases in a HAVING.
// Outside an aggregate, an alias comes before a column that is not grouped.
func (g *groupedBuilder) readHaving(having syntax.Node) syntax.Node {
	walkExpression(having, func(n syntax.Node) bool {
		if g.isAggregate(n) || n.Text("class") == "COLUMN_REF" && g.keyOf(n) >= 0 || n.Text("class") == "LAMBDA" {
			return false
		}
		item := g.block.aliased(n)
		if item != nil {
			replace(n, g.block.withoutAliases(item)[0])
		}
		return item == nil
	})
	return having
}

// keyOf returns the position in the key of an expression, or -1.
func (g *groupedBuilder) keyOf(expression syntax.Node) int {
	if expression["class"] == nil {
		return -1
	}
	id := g.block.identify(expression)
	return slices.IndexFunc(g.key, func(place int) bool { return g.ids[place] == id })
}

func (g *groupedBuilder) printAll(expressions ...syntax.Node) (texts []string, err error) {
	texts = make([]string, len(expressions))
	for i, expression := range expressions {
		if texts[i], err = g.printExpression(expression); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// selectColumns returns the select list of the columns and the standing, given the SQL of each and of the HAVING.
// Only the key and the columns in always are worked out for a group that is not shown, since the others may fail.
func (g *groupedBuilder) selectColumns(texts []string, hasRows, having string, always []int) string {
	list := make([]string, len(texts))
	for place, text := range texts {
		isShown := hasRows + " AND " + having
		if isShown != "true AND true" && !slices.Contains(g.key, place) && !slices.Contains(always, place) {
			text = fmt.Sprintf("CASE WHEN %s THEN CASE WHEN %s THEN %s END END", hasRows, having, text)
		}
		list[place] = fmt.Sprintf("%s AS c%d", text, place)
	}
	return fmt.Sprintf("SELECT %s, CASE WHEN %s THEN CASE WHEN %s THEN %d ELSE %d END END AS c%d",
		strings.Join(list, ", "), hasRows, having, Shown, Hidden, len(list))
}

// groupBy returns the GROUP BY of the select list's items at the places.
func groupBy(places []int) string {
	if len(places) == 0 {
		return " GROUP BY ()"
	}
	positions := make([]string, len(places))
	for i, place := range places {
		positions[i] = fmt.Sprint(place + 1)
	}
	return " GROUP BY " + strings.Join(positions, ", ")
}

// planColumns returns a plan with the columns so far, and no terms. totals has the places of any totals.
func (g *groupedBuilder) planColumns(totals []int) (*Plan, error) {
	texts, err := g.printAll(g.expressions...)
	having := "true"
	if err == nil && g.having != nil {
		having, err = g.printExpression(g.having)
	}
	if err != nil {
		return nil, err
	}
	built := &Plan{Uses: g.uses, Grouped: &Grouped{Key: g.key, HasHaving: g.having != nil}}
	built.query = splitTemplate(g.selectColumns(texts, "true", having, totals)+g.from+groupBy(g.key), g.marker)
	described, err := g.describe(built.query)
	if err != nil {
		return nil, err
	}
	for place, name := range g.names {
		built.outputs = append(built.outputs, newOutput(place, name, described[place].Type))
	}
	built.setColumns(g.key)
	var keys []string
	for i, place := range g.key {
		keys = append(keys, fmt.Sprintf("%s AS g%d", texts[place], i))
	}
	built.Grouped.groups = splitTemplate("SELECT "+strings.Join(keys, ", ")+g.from, g.marker)
	return built, nil
}
