package plan

import (
	"slices"

	"github.com/frazil-io/frazil/internal/table"
)

// This file goes down the query: from the values that are wanted of a relation, to the rows of its uses.

// demand asks a relation for at least its rows that have some values in a column.
type demand struct {
	to    ref
	from  []Values
	width bucketWidth
	// isGroup is set if the values are the column's own. A null is then a value too.
	isGroup bool
}

// valuesOf returns at least the values that a column of a relation has over the selected rows, or false if that
// takes a scan or more than reading a table's column.
func (t *termBuilder) valuesOf(r *relation, column ref) (values []Values, ok bool) {
	switch {
	case r.isUse:
		selection := t.Selections[r.uses[0]]
		c, isIndexable := columnOf(&t.uses[selection.Use], column.column, column.fields)
		return []Values{{selection, c}}, isIndexable && selection.Kind != All
	case r.block != nil:
		source, ok := r.block.sourceOf(column)
		if !ok || source.width != (bucketWidth{}) {
			return nil, false
		}
		return t.valuesOf(source.leaf.relation, source.ref)
	}
	for _, branch := range r.branches {
		more, ok := t.valuesOf(branch, column)
		if !ok {
			return nil, false
		}
		values = append(values, more...)
	}
	return values, values != nil
}

// sourceOf returns the column of a required leaf that an output column is or is a bucket of, or else false.
func (b *block) sourceOf(output ref) (groupKey, bool) {
	if output.column >= len(b.items) {
		return groupKey{}, false
	}
	source := b.items[output.column].source
	source.fields += output.fields
	return source, source.leaf != nil && source.leaf.isRequired
}

// restrict selects enough rows for a relation to give, correctly, all of its rows that meet all of the demands.
// It may give other rows too, and those may be wrong.
func (t *termBuilder) restrict(r *relation, demands []demand) {
	switch {
	case r.isUse:
		t.restrictUse(r.uses[0], demands)
	case r.block != nil:
		var inner []demand
		for _, d := range demands {
			source, ok := r.block.sourceOf(d.to)
			isMet := source.width == bucketWidth{} || d.isGroup && d.width == source.width
			if ok && isMet && (!r.block.combinesRows() || slices.Contains(r.block.keys, source)) {
				d.to = source.ref
				inner = append(inner, d)
			}
		}
		t.restrictBlock(r.block, inner)
	default:
		for _, branch := range r.branches {
			t.restrict(branch, demands)
		}
	}
}

func (t *termBuilder) restrictUse(use int, demands []demand) {
	selection := &Selection{Use: use, Kind: All, Term: t.changed}
	for _, d := range demands {
		column, isIndexable := columnOf(&t.uses[use], d.to.column, d.to.fields)
		margin, hasMargin := d.width.in(column.Type)
		differs := func(v Values) bool { return !comparesAlike(v.Column.Type, column.Type) }
		if isIndexable && hasMargin && t.uses[use].Namespace == table.Live && !slices.ContainsFunc(d.from, differs) {
			selection.Kind = Matching
			selection.Probes = append(selection.Probes, Probe{column, d.from, margin, d.isGroup})
		}
	}
	t.Selections[use] = selection
}

// restrictBlock is restrict for demands on the block's required leaves.
func (t *termBuilder) restrictBlock(b *block, demands []demand) {
	var first *leaf
	if demands != nil {
		first = t.restrictBest(demands)
	}
	readsTables := slices.ContainsFunc(b.leaves, func(l *leaf) bool { return l.uses != nil })
	if b.combinesRows() && readsTables && (first == nil || !t.isRestricted(first)) {
		t.hasScannedGroups = true
	}
	t.spread(b, first)
}

func (t *termBuilder) isRestricted(l *leaf) bool {
	return slices.ContainsFunc(l.uses, func(use int) bool { return t.Selections[use].Kind != All })
}

// restrictBest restricts one of the leaves that there are demands on, and returns it. It
// prefers one whose key is asked for, and then one that is required. It passes over any that would be scanned.
func (t *termBuilder) restrictBest(demands []demand) (best *leaf) {
	rank := func(d demand) (rank int) {
		if l := d.to.leaf; !l.isRequired {
			rank = 2
		} else if !slices.Contains(t.keyOf(l.relation), d.to.column) {
			rank = 1
		}
		return rank
	}
	hadScannedGroups := t.hasScannedGroups
	byRank := func(a, b demand) int { return rank(a) - rank(b) }
	for _, first := range slices.SortedStableFunc(slices.Values(demands), byRank) {
		best, t.hasScannedGroups = first.to.leaf, hadScannedGroups
		t.restrict(best.relation, filter(demands, func(d demand) bool { return d.to.leaf == best }))
		if t.isRestricted(best) {
			break
		}
	}
	return best
}

// spread selects, of each other leaf of a block, the rows that may match those of the first. That may be nil.
func (t *termBuilder) spread(b *block, first *leaf) {
	isDone := map[*leaf]bool{first: true}
	for {
		left := filter(b.leaves, func(l *leaf) bool { return !isDone[l] })
		if len(left) == 0 {
			return
		}
		next, demands := left[0], []demand(nil)
		for _, l := range left {
			if found := t.demandsOn(b, l, isDone); found != nil {
				next, demands = l, found
				break
			}
		}
		if next.isCorrelated {
			t.restrictBlock(next.block, demands)
		} else {
			t.restrict(next.relation, demands)
		}
		isDone[next] = true
	}
}

// demandsOn returns the demands that the leaves which are done make on another.
func (t *termBuilder) demandsOn(b *block, l *leaf, isDone map[*leaf]bool) (demands []demand) {
	edges := l.matches
	if l.isRequired {
		edges = filter(b.filters, func(e edge) bool { return e.to.leaf == l })
	}
	for _, e := range edges {
		if !isDone[e.from.leaf] || e.from.leaf.isCorrelated {
			continue
		}
		if from, ok := t.valuesOf(e.from.leaf.relation, e.from); ok {
			demands = append(demands, demand{to: e.to, from: from})
		}
	}
	return demands
}
