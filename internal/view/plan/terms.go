package plan

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/table"
)

// termBuilder selects the rows of one term. It goes up the query from the use that has changed, and
// keeps this true of each relation on the way: its output over the selected new rows, less its output over the
// selected old rows, is all that the change does to it. A later step may select the rows of a use again.
type termBuilder struct {
	*planner
	Term
	// changed is the use whose term it is, or -1.
	changed int
	// hasScannedGroups is set if groups are worked out from all of a table's rows.
	hasScannedGroups bool
}

// demand asks a relation for at least its rows that have some values in a column.
type demand struct {
	to    ref
	from  []Values
	width bucketWidth
	// isGroup is set if the values are the column's own. A null is then a value too.
	isGroup bool
}

func (p *planner) termOf(changed int, build func(*termBuilder)) Term {
	t := &termBuilder{planner: p, changed: changed}
	t.Selections, t.IsLinear = make([]*Selection, len(p.uses)), true
	build(t)
	if changed >= 0 && t.Obstacle == "" && (t.Selections[changed].Kind == All || t.hasScannedGroups) {
		t.Obstacle = fmt.Sprintf("no index leads from a change of %s to the groups or rows that it reaches: "+
			"that takes a plain column to group or partition by, or an equality of two plain columns of one type", p.uses[changed].Table)
	}
	for _, s := range t.Selections {
		if name := p.uses[s.Use].Table; s.Kind == All && !slices.Contains(t.scans, name) {
			t.scans = append(t.scans, name)
		}
	}
	return t.Term
}

func (t *termBuilder) selectEach(r *relation, kind SelectionKind) {
	for _, use := range r.uses {
		t.Selections[use] = &Selection{Use: use, Kind: kind, Term: t.changed}
	}
}

// change selects the rows of a relation that has the changed use.
func (t *termBuilder) change(r *relation) {
	switch {
	case r.isUse:
		t.selectEach(r, Changed)
	case r.block != nil:
		t.changeFrom(r.block)
		if r.block.combinesRows() {
			t.IsLinear, t.recombines = false, true
			t.restrictBlock(r.block, t.touchedGroups(r.block))
		}
	default:
		t.changeBranch(r)
	}
}

func (t *termBuilder) changeBranch(r *relation) {
	for _, branch := range r.branches {
		if slices.Contains(branch.uses, t.changed) {
			t.change(branch)
		} else {
			t.selectEach(branch, None)
			t.IsLinear = t.IsLinear && isEmptyWithoutRows(branch)
		}
	}
	if r.isUnionAll {
		return
	}
	var demands []demand // equal rows are a group
	for column := range r.columns {
		if from, ok := t.valuesOf(r, ref{column: column}); ok {
			demands = append(demands, demand{to: ref{column: column}, from: from, isGroup: true})
		}
	}
	t.IsLinear, t.recombines = false, true
	t.restrict(r, demands)
}

// isEmptyWithoutRows reports whether a relation gives no rows if none of its uses does.
func isEmptyWithoutRows(r *relation) bool {
	if b := r.block; b != nil {
		isNeeded := func(l *leaf) bool { return l.isRequired && isEmptyWithoutRows(l.relation) }
		return (!b.isAggregate || len(b.groups) > 0) && slices.ContainsFunc(b.leaves, isNeeded)
	}
	givesRows := func(branch *relation) bool { return !isEmptyWithoutRows(branch) }
	return r.isUse || r.branches != nil && !slices.ContainsFunc(r.branches, givesRows)
}

// changeFrom is change for the rows of a block before it combines them.
func (t *termBuilder) changeFrom(b *block) {
	l := b.leaves[slices.IndexFunc(b.leaves, func(l *leaf) bool { return slices.Contains(l.uses, t.changed) })]
	if l.isCorrelated {
		t.changeFrom(l.block)
		t.recombines = t.recombines || l.block.isAggregate
	} else {
		t.change(l.relation)
	}
	// A row of a leaf that is not required acts on the rows that it matches. Follow those to a leaf that is.
	for steps := 0; !l.isRequired; steps++ {
		t.IsLinear = false
		var demands []demand
		for _, e := range l.matches {
			if from, ok := t.valuesOf(e.to.leaf.relation, e.to); ok && !e.from.leaf.isCorrelated {
				demands = append(demands, demand{to: e.from, from: from})
			}
		}
		if demands == nil || steps == len(b.leaves) {
			t.restrictBlock(b, nil)
			return
		}
		l = t.restrictBest(demands)
	}
	t.spread(b, l)
}

// touchedGroups returns demands for the groups that the selected rows of a block are in.
func (t *termBuilder) touchedGroups(b *block) (demands []demand) {
	for _, key := range b.keys {
		r, column := key.leaf.relation, key.ref
		// A subquery may have made the bucket. The values are then those of the column beneath that.
		for r.block != nil && key.width == (bucketWidth{}) {
			source, ok := r.block.sourceOf(column)
			if !ok {
				break
			}
			r, column, key.width = source.leaf.relation, source.ref, source.width
		}
		if from, ok := t.valuesOf(r, column); ok {
			demands = append(demands, demand{to: key.ref, from: from, width: key.width, isGroup: true})
		}
	}
	return demands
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

// restrict selects enough rows for a relation to give, correctly, all of its rows that meet any one of the demands.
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
	for _, first := range slices.SortedStableFunc(slices.Values(demands), func(a, b demand) int { return rank(a) - rank(b) }) {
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
