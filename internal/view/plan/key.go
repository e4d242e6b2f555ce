package plan

import (
	"slices"

	"github.com/frazil-io/frazil/internal/query/syntax"
)

// A view's key lets users look its rows up, and makes a change of a row an update. This file finds one. A table's key
// columns need not be unique, as when records have no key, so a refresh checks the key, and gives it up if it must.

// keyOfRoot returns the places of a key among the outputs, or nil.
func (p *planner) keyOfRoot(root *relation, outputs []output) []int {
	positions := p.keyOf(root)
	for i, position := range positions {
		positions[i] = slices.IndexFunc(outputs, func(o output) bool { return o.position == position })
		if positions[i] < 0 {
			return nil
		}
	}
	return positions
}

// keyOf returns the positions of columns that no two rows of a relation agree in. It is nil
// if none are known, and empty if there is at most one row.
func (p *planner) keyOf(r *relation) []int {
	b := r.block
	switch {
	case r.isUse:
		return slices.Clone(p.uses[r.uses[0]].key)
	case b == nil || b.multiplies:
		return nil
	}
	var candidates [][]syntax.Node
	if targets := modifier(b.node, "DISTINCT_MODIFIER").Children("distinct_on_targets"); targets != nil {
		if clear := b.distinctOn(targets, r); len(clear) == len(targets) {
			candidates = append(candidates, clear)
		}
	}
	if sets, _ := b.node["group_sets"].([]any); b.isAggregate && len(sets) <= 1 {
		candidates = append(candidates, b.groups)
	}
	if partition, ok := b.firstOfPartition(); ok {
		candidates = append(candidates, partition)
	}
	for _, l := range b.leaves {
		if key := p.keyOfLeaf(b, l); key != nil && !b.isAggregate && l.isRequired && p.joinsOneOfEach(b, l) {
			candidates = append(candidates, columnsOf(l, key))
		}
	}
	if b.isDistinct && !r.hasMore {
		candidates = append(candidates, b.itemExpressions())
	}
	for _, expressions := range candidates {
		if positions := b.positionsOf(expressions); positions != nil {
			return positions
		}
	}
	return nil
}

func columnsOf(l *leaf, positions []int) (columns []syntax.Node) {
	for _, position := range positions {
		columns = append(columns, columnRef(l.alias, l.names[position]))
	}
	return columns
}

// positionsOf returns where a block outputs each of some expressions, or nil if it lacks any.
func (b *block) positionsOf(expressions []syntax.Node) []int {
	var outputs []string
	for _, expression := range b.itemExpressions() {
		outputs = append(outputs, b.identify(expression))
	}
	positions := make([]int, len(expressions))
	for i, expression := range expressions {
		positions[i] = slices.Index(outputs, b.identify(expression))
		if positions[i] < 0 {
			return nil
		}
	}
	return positions
}

// keyOfLeaf is keyOf, but knows that the block's WHERE may keep only the leaf's first row of each partition.
func (p *planner) keyOfLeaf(b *block, l *leaf) []int {
	for _, c := range conjuncts(b.node.Child("where_clause")) {
		number := b.resolve(keepsOnlyFirst(c))
		if number.leaf != l || l.block == nil || l.block.multiplies || number.column >= len(l.block.items) {
			continue
		}
		if window := l.block.items[number.column].expression; functionName(window) == "row_number" {
			if key := l.block.positionsOf(l.block.withoutAliases(window.Children("partitions")...)); key != nil {
				return key
			}
		}
	}
	return p.keyOf(l.relation)
}

// firstOfPartition returns the partition of which a block's QUALIFY keeps one row.
func (b *block) firstOfPartition() ([]syntax.Node, bool) {
	for _, c := range conjuncts(b.node.Child("qualify")) {
		if number := keepsOnlyFirst(c); number != nil {
			if window := b.withoutAliases(number)[0]; functionName(window) == "row_number" {
				return window.Children("partitions"), true
			}
		}
	}
	return nil, false
}

// keepsOnlyFirst returns x if a condition is x = 1 or x <= 1, and else nil.
func keepsOnlyFirst(condition syntax.Node) syntax.Node {
	position, isNumber := positionOf(condition.Child("right"))
	isAtMost := condition.Text("type") == "COMPARE_EQUAL" || condition.Text("type") == "COMPARE_LESSTHANOREQUALTO"
	if !isNumber || position != 0 || !isAtMost {
		return nil
	}
	return condition.Child("left")
}

// joinsOneOfEach reports whether a row of one leaf joins to at most one row of each other leaf.
func (p *planner) joinsOneOfEach(b *block, first *leaf) bool {
	fixed := map[*leaf]bool{first: true}
	isFixed := func(l *leaf) bool {
		edges := b.filters
		if !l.isRequired {
			edges = l.matches
		}
		isFree := func(column int) bool {
			fixesIt := func(e edge) bool { return e.to == ref{leaf: l, column: column} && fixed[e.from.leaf] }
			return !slices.ContainsFunc(edges, fixesIt)
		}
		key := p.keyOfLeaf(b, l)
		return l.isHidden || key != nil && !slices.ContainsFunc(key, isFree)
	}
	for range b.leaves {
		for _, l := range b.leaves {
			fixed[l] = fixed[l] || isFixed(l)
		}
	}
	return !slices.ContainsFunc(b.leaves, func(l *leaf) bool { return !fixed[l] })
}
