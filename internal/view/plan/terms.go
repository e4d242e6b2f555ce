package plan

import (
	"fmt"
	"slices"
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

func (p *planner) termOf(changed int, build func(*termBuilder)) Term {
	t := &termBuilder{planner: p, changed: changed}
	t.Selections, t.IsLinear = make([]*Selection, len(p.uses)), true
	build(t)
	if changed >= 0 && t.Obstacle == "" && (t.Selections[changed].Kind == All || t.hasScannedGroups) {
		t.Obstacle = fmt.Sprintf("no index leads from a change of %s to the groups or rows that it reaches: "+
			"that takes a plain column to group or partition by, and an equality of two plain columns of one type "+
			"for each join or subquery, which NOT IN lacks",
			p.uses[changed].Table)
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
		t.recombines = t.recombines || l.block.isAggregate || hasLimit(l.block.node)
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
