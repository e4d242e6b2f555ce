package plan

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/syntax"
)

// A term takes a row back by working it out again, so the same rows must always give the same output. SQL leaves some
// results open: which of two equal rows is first, say, and the last digit of a sum of floats. This file settles
// each by an order, and so picks one of the answers that the query allows.

// ignoresOrder has the aggregates whose result is the same in any order of the rows.
var ignoresOrder = []string{
	"count", "count_star", "count_if", "countif", "min", "max", "bool_and", "bool_or", "bit_and", "bit_or", "bit_xor",
	"median", "quantile", "quantile_cont", "quantile_disc", "approx_count_distinct", "histogram",
}

// roundsByOrder has the aggregates of a window whose result depends on the order only in its last digits. If
// those differ, the refresh does not find the row that it takes back, and falls back to a full run.
var roundsByOrder = []string{
	"sum", "avg", "mean", "stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp",
}

// ranksPeersAlike has the window functions that give equal rows one value.
var ranksPeersAlike = []string{"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"}

// breakTies gives every aggregate, window, DISTINCT ON and LIMIT of a block an order with no ties that matter.
func (p *planner) breakTies(b *block) {
	for _, aggregate := range find(p.isAggregate, b.outputExpressions()...) {
		if p.aggregates[functionName(aggregate)] {
			p.rulesOut("the result of " + functionName(aggregate) + " may depend on the order of the rows")
		} else if !slices.Contains(ignoresOrder, functionName(aggregate)) {
			isNotConstant := func(n syntax.Node) bool { return find(mayReadColumn, n) != nil }
			p.addOrders(b, aggregate.Child("order_bys"), filter(aggregate.Children("children"), isNotConstant))
		}
	}
	for _, window := range b.windows {
		p.breakTiesOfWindow(b, window)
	}
	if modifier(b.node, "DISTINCT_MODIFIER").Children("distinct_on_targets") == nil && !hasLimit(b.node) {
		return
	}
	if modifier(b.node, "ORDER_MODIFIER") == nil {
		b.node["modifiers"] = listOf(slices.Insert(b.node.Children("modifiers"), 0, syntax.Node{"type": "ORDER_MODIFIER"})...)
	}
	if b.multiplies {
		p.rulesOut("it has DISTINCT ON beside unnest")
	}
	p.addOrders(b, modifier(b.node, "ORDER_MODIFIER"), p.identityOfRows(b))
}

func (p *planner) breakTiesOfWindow(b *block, window syntax.Node) {
	name, start, end := functionName(window), window.Text("start"), window.Text("end")
	isWhole := start == "UNBOUNDED_PRECEDING" && end == "UNBOUNDED_FOLLOWING"
	countsRows := strings.HasSuffix(start, "_ROWS") || strings.HasSuffix(end, "_ROWS")
	excludesPeers := window.Text("exclude_clause") == "GROUP" || window.Text("exclude_clause") == "TIES"
	isFirstOfAll := window.Text("type") == "WINDOW_FIRST_VALUE" && window["ignore_nulls"] != true &&
		start == "UNBOUNDED_PRECEDING" && end == "CURRENT_ROW_RANGE" && window.Text("exclude_clause") == "NO_OTHER"
	isByPosition := slices.Contains([]string{"row_number", "ntile", "lead", "lag"}, name)
	switch {
	case window.Children("arg_orders") != nil || excludesPeers:
		p.rulesOut("a window function has an ORDER BY among its arguments, or excludes equal rows")
	case slices.Contains(ranksPeersAlike, name):
	case !countsRows && (slices.Contains(ignoresOrder, name) || slices.Contains(roundsByOrder, name)):
	case isByPosition || countsRows || isWhole || isFirstOfAll:
		p.addOrders(b, window, p.identityOfRows(b))
	default:
		p.rulesOut("the result of " + name + " over a RANGE depends on the order of equal rows: give it ROWS")
	}
}

// identityOfRows returns an order in which two rows tie only if nothing in the block can tell them
// apart. It is a hash of 64 bits, since DuckDB would otherwise copy every value into the keys that it sorts.
func (p *planner) identityOfRows(b *block) []syntax.Node {
	if values := p.valuesOfRows(b); values != nil {
		return []syntax.Node{call("hash", values...)}
	}
	return nil
}

func (p *planner) valuesOfRows(b *block) (expressions []syntax.Node) {
	if b.isAggregate {
		return b.groups
	}
	for _, l := range b.leaves {
		isUnnamed := func(name string) bool { return strings.HasPrefix(name, "\x00") }
		switch {
		case l.isHidden:
		case l.alias == "":
			p.rulesOut("it puts the rows of a table function in order: give that an alias")
		case l.hasMore || slices.ContainsFunc(l.names, isUnnamed):
			expressions = append(expressions, columnRef(l.alias)) // its whole row
		default:
			for _, name := range l.names {
				expressions = append(expressions, columnRef(l.alias, name))
			}
		}
	}
	return expressions
}

// addOrders adds expressions to the end of an ORDER BY within a block.
func (p *planner) addOrders(b *block, to syntax.Node, expressions []syntax.Node) {
	orders := to.Children("orders")
	if find(ofClass("STAR"), orders...) != nil { // beside another expression, it would stand for other columns
		p.rulesOut("it has ORDER BY ALL: list the columns")
	}
	if orders == nil && slices.ContainsFunc(b.leaves, func(l *leaf) bool { return l.isOrdered }) {
		p.rulesOut("it may rely on the order of a subquery's rows: put the ORDER BY in the aggregate or the window")
	}
	for _, expression := range expressions {
		if find(ofClass("SUBQUERY"), expression) != nil {
			p.rulesOut("an aggregate or a group has a subquery within it")
		}
		copied := clone(expression)
		copied["alias"] = ""
		orders = append(orders, syntax.Node{
			"type": "ORDER_DEFAULT", "null_order": "ORDER_DEFAULT", "expression": members(copied),
		})
	}
	to["orders"] = listOf(orders...)
}
