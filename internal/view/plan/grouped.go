package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query"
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
	return fmt.Sprintf("SELECT %s FROM (SELECT DISTINCT * FROM (%s)) t LEFT JOIN (%s) r ON %s",
		strings.Join(columns, ", "), strings.Join(touched, " UNION ALL "), p.query.fill(relations),
		strings.Join(matches, " AND "))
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
	// If this alias were lost, the name would not fail. It would mean DuckDB's user.
	mayLoseAlias := slices.Contains(b.aliases, "user") && b.resolve(columnRef("user")).leaf == nil &&
		slices.ContainsFunc(b.leaves, func(l *leaf) bool { return l.hasMore })
	outputs := slices.Concat(b.outputExpressions(), b.groups)
	return b.isAggregate != b.isDistinct && !isDistinctOn && !p.WithoutKey && !mayLoseAlias &&
		find(ofClass("SUBQUERY"), outputs...) == nil && !slices.ContainsFunc(b.items, isUnnamed)
}

// planGrouped returns nil if there is an obstacle.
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
	if slices.ContainsFunc(g.key, func(place int) bool { return hasSeveralForms(built.outputs[place].given) }) {
		p.rulesOut("it groups by an interval or a rare type, such as ENUM: make that a number or text")
		return nil, nil
	}
	for use := range p.uses {
		built.Terms = append(built.Terms, p.termOf(use, func(t *termBuilder) { t.changeFrom(b) }))
	}
	scans := p.selectGroups(b, built)
	built.Method, built.Reason = p.methodOfGrouped(built, reason, scans)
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
	"or a time bucket of one, that is not from the outer side of a join. Another view can make such a column"
