package plan

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
)

// relation is a part of a query that gives rows: a use, a SELECT or a set operation.
// One that is none of those, such as unnest, reads no table unless the plan has an obstacle.
type relation struct {
	// uses has every use within it.
	uses []int
	// columns has their names in lower case, up to the first whose position is not known. hasMore says if there is one.
	columns []string
	hasMore bool

	isUse    bool
	block    *block
	branches []*relation
	// isUnionAll is set if it has every row of its branches.
	isUnionAll bool
	// isOrdered is set if it has an ORDER BY, or passes on the rows of a subquery that has.
	isOrdered bool
}

// block is one SELECT.
type block struct {
	scope
	node syntax.Node
	// filters are the equalities of its WHERE and its inner joins, each in both directions.
	filters []edge
	// correlations are the equalities of its WHERE that lead from the SELECT around it.
	correlations []edge
	// items has its output columns, as far as its relation's columns go.
	items []item
	// multiplies is set if its select list may give several rows for one.
	multiplies bool
	grouping
}

// item is one output column of a block.
type item struct {
	expression syntax.Node
	// source is zero unless it is a plain column, or a bucket of one.
	source groupKey
}

// leaf is a relation that a block reads: in its FROM, or as a subquery in an expression.
type leaf struct {
	*relation
	alias string
	// names are its columns' under that alias.
	names []string
	// isRequired is set if each row of the block's FROM has one row of it, as in an inner join.
	isRequired bool
	// isHidden is set if the block cannot name its columns. merged has those that USING has joined to an earlier leaf's.
	isHidden bool
	merged   []string
	// matches are, for a leaf that is not required, equalities which each of its rows that matters must meet. They lead
	// to its columns, or else to the leaves of its own block if it is correlated.
	matches      []edge
	isCorrelated bool
}

// edge says that one column equals another.
type edge struct{ from, to ref }

const limitObstacle = "it has a LIMIT, so any row may push out any other"

// readLeaf is readQuery for the query of a leaf. That may have a LIMIT, if it runs anew for each value of a column.
func (p *planner) readLeaf(n syntax.Node, outer *scope) *relation {
	if n.Text("type") != "SELECT_NODE" {
		return p.readQuery(n, outer)
	}
	r := p.readSelect(n, outer)
	if b := r.block; hasLimit(n) && (b.correlations == nil || b.isDistinct || b.multiplies) {
		p.rulesOut(limitObstacle)
	}
	return r
}

// readQuery describes a query. outer is nil for the outermost.
func (p *planner) readQuery(n syntax.Node, outer *scope) *relation {
	if hasLimit(n) {
		p.rulesOut(limitObstacle)
	}
	switch {
	case n.Text("type") == "SELECT_NODE":
		return p.readSelect(n, outer)
	case n.Text("type") != "SET_OPERATION_NODE" || n.Text("setop_type") == "UNION_BY_NAME":
		p.rulesOut("it has UNION BY NAME")
		return &relation{hasMore: true}
	}
	for _, m := range n.Children("modifiers") {
		if find(ofClass("SUBQUERY"), m) != nil {
			p.rulesOut("it has a subquery in the ORDER BY of a UNION")
		}
	}
	left, right := p.readQuery(n.Child("left"), outer), p.readQuery(n.Child("right"), outer)
	return &relation{
		uses: slices.Concat(left.uses, right.uses), columns: left.columns, hasMore: left.hasMore,
		branches: []*relation{left, right}, isUnionAll: n.Text("setop_type") == "UNION" && n["setop_all"] == true,
		isOrdered: modifier(n, "ORDER_MODIFIER") != nil || left.isOrdered || right.isOrdered,
	}
}

func (p *planner) readSelect(n syntax.Node, outer *scope) *relation {
	b := &block{node: n, scope: scope{outer: outer}}
	for _, expression := range n.Children("select_list") {
		b.aliases = append(b.aliases, syntax.Lower(expression.Text("alias")))
	}
	p.blocks = append(p.blocks, b)
	p.readFrom(b, n.Child("from_table"))
	where := n.Child("where_clause")
	b.filters = append(b.filters, b.equalities(where)...)
	b.addCorrelations(where)
	r := &relation{block: b, isOrdered: modifier(n, "ORDER_MODIFIER") != nil}
	p.readItems(b, r)
	p.readGrouping(b, r)

	p.readSubqueries(b, where, true)
	others := slices.Concat(n.Children("select_list"), n.Children("group_expressions"), n.Children("modifiers"))
	for _, expression := range append(others, n.Child("having"), n.Child("qualify")) {
		p.readSubqueries(b, expression, false)
	}
	for _, l := range b.leaves {
		r.uses = append(r.uses, l.uses...)
		r.isOrdered = r.isOrdered || l.isOrdered && !b.isAggregate
	}
	if hasCollation(n) {
		p.rulesOut("it has COLLATE")
	}
	return r
}

// readItems gives the block its items, and its relation their names.
func (p *planner) readItems(b *block, r *relation) {
	list := b.node.Children("select_list")
	b.multiplies = find(isUnnest, list...) != nil
	for _, expression := range list {
		expanded, ok := []syntax.Node{expression}, true
		if find(ofClass("STAR"), expression) != nil {
			expanded, ok = b.expandStar(expression)
		}
		if !ok {
			r.hasMore = true
			return
		}
		for _, e := range expanded {
			name := itemName(e)
			if slices.Contains(r.columns, name) { // DuckDB gives it a suffix, which may be a later column's name
				r.hasMore = true
				return
			}
			r.columns = append(r.columns, nameOrPosition(name, len(r.columns)))
			b.items = append(b.items, item{e, p.groupKeyOf(b, e)})
		}
		if isUnnest(expression) && !p.unnestsList(b, expression) { // of a struct, it gives a column for each field
			r.columns, b.items, r.hasMore = r.columns[:len(r.columns)-1], b.items[:len(b.items)-1], true
			return
		}
	}
}

// unnestsList reports whether an expression is the plain unnest of a table's list, and so gives one column.
func (p *planner) unnestsList(b *block, unnest syntax.Node) bool {
	arguments := unnest.Children("children")
	if len(arguments) != 1 {
		return false
	}
	list := b.resolve(arguments[0])
	return list.leaf != nil && list.leaf.isUse && list.fields == "" && list.column < len(list.leaf.columns) &&
		p.uses[list.leaf.uses[0]].Columns[list.column].Type.Kind == schema.List
}

// nameOrPosition gives a column that has no name one that no query can write.
func nameOrPosition(name string, position int) string {
	if name == "" {
		return fmt.Sprint("\x00", position)
	}
	return name
}

// itemName returns the lower-case name of an item of a select list, or "" if DuckDB makes one up.
func itemName(item syntax.Node) string {
	if path := item.Texts("column_names"); path != nil && item.Text("alias") == "" {
		return syntax.Lower(path[len(path)-1])
	}
	return syntax.Lower(item.Text("alias"))
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(element T) bool { return !keep(element) })
}
