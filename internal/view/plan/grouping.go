package plan

import (
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/query/syntax"
)

// grouping says how a block combines the rows of its FROM: by aggregates, windows or DISTINCT.
type grouping struct {
	isAggregate bool
	// groups has the expressions of a plain GROUP BY, with no positions or aliases left in them.
	groups  []syntax.Node
	windows []syntax.Node
	// isDistinct is also set for DISTINCT ON.
	isDistinct bool
	// keys are such that two rows of the FROM are only combined if they agree in every one.
	keys []groupKey
}

// groupKey is a column that rows must have nearly the same value in, to be in one group.
type groupKey struct {
	ref
	width bucketWidth
}

func (g *grouping) combinesRows() bool { return g.isAggregate || g.windows != nil || g.isDistinct }

func (p *planner) isAggregate(n syntax.Node) bool {
	_, found := p.aggregates[functionName(n)]
	return found && n.Text("class") == "FUNCTION" && n.Text("schema") != "pg_dialect" // whose macros call none
}

// outputExpressions returns the expressions of a block that come after any GROUP BY.
func (b *block) outputExpressions() []syntax.Node {
	return append(slices.Concat(b.node.Children("select_list"), b.node.Children("modifiers")),
		b.node.Child("having"), b.node.Child("qualify"))
}

func (p *planner) readGrouping(b *block, r *relation) {
	n, outputs := b.node, b.outputExpressions()
	isByAll := n.Text("aggregate_handling") == "FORCE_AGGREGATES"
	sets, _ := n["group_sets"].([]any)
	b.isAggregate = isByAll || len(sets) > 0 || n["having"] != nil || find(p.isAggregate, outputs...) != nil
	b.windows = find(ofClass("WINDOW"), outputs...)
	distinct := modifier(n, "DISTINCT_MODIFIER")
	b.isDistinct = distinct != nil
	p.checkOuterAggregates(b)

	// Each list has expressions that the rows which are combined in some way agree in.
	var lists [][]syntax.Node
	if b.isAggregate {
		b.groups = p.readGroups(b, r, isByAll)
		lists = append(lists, b.groups)
	}
	if len(sets) > 1 {
		p.rulesOut("it has ROLLUP, CUBE or GROUPING SETS")
	}
	for _, window := range b.windows {
		lists = append(lists, b.withoutAliases(window.Children("partitions")...))
	}
	if targets := distinct.Children("distinct_on_targets"); targets != nil {
		lists = append(lists, b.distinctOn(targets, r))
	} else if b.isDistinct {
		lists = append(lists, b.itemExpressions())
	}
	if lists == nil {
		return
	}
	for _, expression := range lists[0] {
		id := b.identify(expression)
		lacksIt := func(list []syntax.Node) bool {
			return !slices.ContainsFunc(list, func(other syntax.Node) bool { return b.identify(other) == id })
		}
		key := p.groupKeyOf(b, expression)
		if key.leaf != nil && key.leaf.isRequired && !slices.ContainsFunc(lists[1:], lacksIt) {
			b.keys = append(b.keys, key)
		}
	}
}

// checkOuterAggregates rules out an aggregate in a subquery that may be of the outer query's
// columns alone. SQL counts that as the outer query's aggregate.
func (p *planner) checkOuterAggregates(b *block) {
	isOuter := func(n syntax.Node) bool { _, isAbsent := b.lookUp(n); return isAbsent }
	for _, aggregate := range find(p.isAggregate, b.outputExpressions()...) {
		names := find(ofClass("COLUMN_REF"), b.withoutAliases(aggregate)...)
		if b.outer != nil && names != nil && len(filter(names, isOuter)) == len(names) {
			p.rulesOut("a subquery aggregates the columns of the query around it")
		}
	}
}

func (b *block) itemExpressions() (expressions []syntax.Node) {
	for _, it := range b.items {
		expressions = append(expressions, b.withoutAliases(it.expression)...)
	}
	return expressions
}

func (p *planner) readGroups(b *block, r *relation, isByAll bool) (groups []syntax.Node) {
	if isByAll {
		return p.readGroupsOfAll(b, r)
	}
	for _, expression := range b.node.Children("group_expressions") {
		position, isPosition := positionOf(expression)
		_, isAbsent := b.lookUp(expression)
		switch {
		case isPosition && position < len(b.items):
			expression = b.items[position].expression
		case isPosition, b.aliased(expression) != nil && !isAbsent && b.resolve(expression).leaf == nil:
			p.rulesOut("it is not clear what its GROUP BY names: write the expression there")
		}
		groups = append(groups, b.withoutAliases(expression)...)
	}
	return groups
}

// readGroupsOfAll returns the items that GROUP BY ALL stands for: those that read a column, and have no aggregate.
func (p *planner) readGroupsOfAll(b *block, r *relation) (groups []syntax.Node) {
	isClear := !r.hasMore
	for _, e := range b.itemExpressions() {
		if find(p.isAggregate, e) == nil && find(ofClass("WINDOW"), e) == nil && find(mayReadColumn, e) != nil {
			groups = append(groups, e)
			isClear = isClear && find(ofClass("SUBQUERY"), e) == nil
		}
	}
	// DuckDB also groups by each column that HAVING reaches, and does not group at all if it has found nothing to do.
	walkExpression(b.withoutAliases(b.node.Child("having"))[0], func(n syntax.Node) bool {
		isGroup := func(group syntax.Node) bool { return b.identify(group) == b.identify(n) }
		if _, isAbsent := b.lookUp(n); mayReadColumn(n) && !isAbsent && !slices.ContainsFunc(groups, isGroup) {
			isClear = false
		}
		return !p.isAggregate(n)
	})
	if !isClear || groups == nil && find(p.isAggregate, b.node.Children("select_list")...) == nil {
		p.rulesOut("it is not clear what its GROUP BY ALL stands for: list the groups")
	}
	return groups
}

// mayReadColumn reports whether a node itself may name a column, as x, #1, x.upper() and a subquery may.
func mayReadColumn(n syntax.Node) bool {
	isMethod := !slices.Contains([]string{"", "main", "pg_catalog", "pg_dialect"}, syntax.Lower(n.Text("schema")))
	return isMethod || slices.Contains([]string{"COLUMN_REF", "POSITIONAL_REFERENCE", "SUBQUERY"}, n.Text("class"))
}

// distinctOn returns those targets of DISTINCT ON whose meaning is clear. There an alias comes before a column.
func (b *block) distinctOn(targets []syntax.Node, r *relation) (clear []syntax.Node) {
	for _, target := range targets {
		position, isPosition := positionOf(target)
		if len(target.Texts("column_names")) == 1 && slices.Contains(r.columns, itemName(target)) {
			position, isPosition = slices.Index(r.columns, itemName(target)), true
		}
		if isPosition && position < len(b.items) {
			clear = append(clear, b.withoutAliases(b.items[position].expression)...)
		} else if !isPosition && b.aliased(target) == nil {
			clear = append(clear, target)
		}
	}
	return clear
}

// positionOf returns the position in the select list that a number in GROUP BY stands for, counted from 0.
func positionOf(expression syntax.Node) (int, bool) {
	value := expression.Child("value")
	number, err := strconv.Atoi(value.Text("value"))
	return number - 1, err == nil && number > 0 && value.Child("type").Text("id") == "INTEGER"
}

// aliased returns the item of the select list whose alias an expression is, or nil.
func (b *block) aliased(expression syntax.Node) syntax.Node {
	if path := expression.Texts("column_names"); len(path) == 1 {
		if at := slices.Index(b.aliases, syntax.Lower(path[0])); at >= 0 {
			return b.node.Children("select_list")[at]
		}
	}
	return nil
}

// maxAliasesFollowed bounds the size of an expression whose aliases are each made of the one before.
const maxAliasesFollowed = 64

// withoutAliases returns copies of expressions, in which each name that can only be an alias is what that stands for.
func (b *block) withoutAliases(expressions ...syntax.Node) (copies []syntax.Node) {
	for _, expression := range expressions {
		copied, followed := clone(expression), 0
		walkExpression(copied, func(n syntax.Node) bool {
			for followed < maxAliasesFollowed && b.aliased(n) != nil {
				if _, isAbsent := b.lookUp(n); !isAbsent {
					break
				}
				replace(n, b.aliased(n))
				followed++
			}
			return n.Text("class") != "LAMBDA"
		})
		copies = append(copies, copied)
	}
	return copies
}
