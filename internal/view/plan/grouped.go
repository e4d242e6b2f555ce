package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/status"
)

// Grouped is the part of a plan whose query ends in GROUP BY or DISTINCT. The plan's terms are those of the rows that
// go into the groups. A refresh then replaces each touched group in one of two ways: it adds the change to the group's
// Totals, or else it works the group out again from all of its rows.
//
// Each query that gives groups has the view's columns, and then the group's Standing.
type Grouped struct {
	// Key has the place in Plan.Columns of each expression of the GROUP BY.
	Key []int
	// Totals is nil unless every aggregate follows from some.
	Totals *Totals
	// HasHaving is set if the query may hide a group.
	HasHaving bool

	// Selections has, for each use, at least the rows of the groups that any term touches.
	Selections []*Selection
	// Obstacles has, for each term, why its groups cannot be found by an index, or "".
	Obstacles []string

	// groups gives the key of each row that goes into a group.
	groups template
}

// Standing says whether a group is in the view. A null means that it has no rows.
type Standing = int64

// The standings.
const (
	Hidden Standing = iota // by HAVING
	Shown
)

// TouchedSQL returns the query that works out again the groups of the runs' rows. The relations are of the Selections.
func (p *Plan) TouchedSQL(runs []Run, relations []string) string {
	g := p.Grouped
	var touched, matches []string
	for _, run := range runs {
		touched = append(touched, "("+g.groups.fill(run.Relations)+")")
	}
	columns := numbered("r.c", len(p.outputs)+1)
	for i, place := range g.Key {
		matches = append(matches, fmt.Sprintf("t.g%d IS NOT DISTINCT FROM r.c%d", i, place))
		columns[place] = fmt.Sprint("t.g", i)
	}
	for i, o := range p.outputs {
		columns[i] = o.cast(columns[i])
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT DISTINCT * FROM (%s)) t LEFT JOIN (%s) r ON %s", strings.Join(columns, ", "),
		strings.Join(touched, " UNION ALL "), p.query.fill(relations), strings.Join(matches, " AND "))
}

// canBeGrouped reports whether a query's last step is a GROUP BY or a plain DISTINCT.
func (p *planner) canBeGrouped(root *relation, full *Plan) bool {
	b := root.block
	if b == nil || root.hasMore || len(b.items) != len(full.outputs) || b.multiplies || b.windows != nil {
		return false
	}
	isDistinctOn := modifier(b.node, "DISTINCT_MODIFIER").Children("distinct_on_targets") != nil
	isUnnamed := func(it item) bool {
		return strings.Contains(strings.Join(it.expression.Texts("column_names"), ""), "\x00")
	}
	outputs := slices.Concat(b.outputExpressions(), b.groups)
	return b.isAggregate != b.isDistinct && !isDistinctOn && !p.WithoutKey &&
		find(ofClass("SUBQUERY"), outputs...) == nil && !slices.ContainsFunc(b.items, isUnnamed)
}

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

func (p *planner) planGrouped(b *block, full *Plan) (*Plan, error) {
	g := &groupedBuilder{planner: p, block: b, key: []int{}}
	if err := g.readBlock(full); err != nil {
		return nil, err
	}
	bare := *g // its lists are only ever appended to
	built, reason, err := g.planWithTotals()
	if _, isRefused := errors.AsType[*query.Error](err); isRefused {
		reason, err = "its aggregates cannot be worked out from totals", nil
	}
	if built == nil && err == nil {
		built, err = bare.planColumns(nil)
	}
	if err != nil {
		return nil, err
	}
	for use := range p.uses {
		built.Terms = append(built.Terms, p.termOf(use, func(t *termBuilder) { t.changeFrom(b) }))
	}
	scans := p.selectGroups(b, built)
	built.Method, built.Reason = p.methodOfGrouped(built, reason, scans)
	return built, nil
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
		for _, n := range find(func(n syntax.Node) bool { return b.aliased(n) != nil }, where) {
			replace(n, b.withoutAliases(n)[0])
		}
		rows["where_clause"] = members(where)
	}
	sql, err := g.sql.Print(g.ctx, rows)
	g.from = strings.TrimPrefix(sql, "SELECT x")
	return err
}

// readHaving replaces the aliases in a HAVING. Outside an aggregate, an alias comes before a column that is not grouped.
func (g *groupedBuilder) readHaving(having syntax.Node) syntax.Node {
	walkExpression(having, func(n syntax.Node) bool {
		if g.isAggregate(n) || g.keyOf(n) >= 0 || n.Text("class") == "LAMBDA" {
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

// selectColumns returns the select list of the columns and the standing, given the SQL of each column and of the HAVING.
// Only the key and the columns at the places are worked out for a group that is not shown, since the others may fail.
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

// selectGroups sets the selections of the touched groups, and returns the tables that they scan.
func (p *planner) selectGroups(b *block, built *Plan) (scans []string) {
	g := built.Grouped
	g.Obstacles = make([]string, len(built.Terms))
	// Each demand stays only if every term that has any demand has it too.
	var demands []demand
	isFirst := true
	for i, term := range built.Terms {
		own := (&termBuilder{planner: p, Term: term}).touchedGroups(b)
		if own == nil || term.Obstacle != "" {
			g.Obstacles[i] = noGroupIndex
			continue
		}
		if isFirst {
			demands, isFirst = own, false
			continue
		}
		var shared []demand
		for _, d := range demands {
			if at := slices.IndexFunc(own, func(o demand) bool { return o.to == d.to && o.width == d.width }); at >= 0 {
				d.from = slices.Concat(d.from, own[at].from)
				shared = append(shared, d)
			}
		}
		demands = shared
	}
	term := p.termOf(-1, func(t *termBuilder) {
		t.restrictBlock(b, demands)
		if demands == nil || t.hasScannedGroups {
			g.Obstacles = slices.Repeat([]string{noGroupIndex}, len(built.Terms))
		}
	})
	g.Selections = term.Selections
	return term.scans
}

const noGroupIndex = "no index finds the rows of a group: that takes a GROUP BY with a plain column, " +
	"or a time bucket of one. Another view can make such a column of an expression"

// methodOfGrouped takes the reason why totals do not follow every change, or "" if they do.
func (p *planner) methodOfGrouped(built *Plan, needsGroups string, scans []string) (status.Method, string) {
	method, reason := p.methodOf(built.Terms)
	mayRemove := slices.ContainsFunc(p.uses, func(u Use) bool { return !u.isAppendOnly }) ||
		slices.ContainsFunc(built.Terms, func(t Term) bool { return !t.IsLinear })
	switch {
	case method == status.FullRun:
		return method, reason
	case method == status.ChangedRows && needsGroups == "":
		return method, "each change is added to the totals of its group"
	case needsGroups == "":
		return method, reason + ". Each change is then added to the totals of its group"
	case built.Grouped.Totals != nil && !mayRemove:
		return method, "its tables only gain rows, which are added to the totals of their groups. " +
			"When rows pass their retention, those groups are worked out again"
	case slices.Contains(built.Grouped.Obstacles, noGroupIndex):
		return status.FullRun, needsGroups + ", and " + noGroupIndex
	default:
		for _, t := range built.Terms {
			scans = append(scans, t.scans...)
		}
		return status.TouchedGroups, needsGroups + describeScans(scans)
	}
}
