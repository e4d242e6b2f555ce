package viewfeed

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// maxDepth is how many views may stand on each other.
const maxDepth = 16

// layout says which tables a view reads, so that it sees one snapshot of each however many paths lead there.
//
// Say that a and b are views of the table t. A view of a and t reads t at the snapshot that a was made
// from: t follows a. A view of a and b can hardly wait until both happen to be made from one snapshot.
// So it runs b's query in place of reading b's rows, and again t follows a.
type layout struct {
	tree *query.Tree
	// inputs has the sorted names of the tables that are read. Those in follows are read at the
	// snapshots that the input with the other name was made from, and the rest as they are now.
	inputs  []string
	follows map[string]string
	inlined map[string]*query.Tree
	// reach has the inputs, and the reach of each that is a view.
	reach map[string]bool
	// id is equal for two layouts only if they have the same queries and inputs.
	id string
}

func (l *layout) request(inputs map[string]*table.Header) plan.Request {
	return plan.Request{Tree: l.tree, Inputs: inputs, Inlined: l.inlined}
}

// layoutOf works a view's layout out from the definitions as they are now.
func (v *Views) layoutOf(ctx context.Context, d view.Definition) (*layout, error) {
	return layoutFinder{v, ctx, map[string]*layout{}}.find(d, nil)
}

type layoutFinder struct {
	*Views
	ctx   context.Context
	known map[string]*layout
}

// findByName returns nil for a table that is no view. path has the views that lead to it.
func (f layoutFinder) findByName(name string, path []string) (*layout, error) {
	if slices.Contains(path, name) {
		return nil, failure.Errorf(failure.Invalid, "a view cannot read itself: %s reads %s",
			strings.Join(path, " reads "), name)
	}
	d, isView := f.Definition(name)
	if !isView || f.known[name] != nil {
		return f.known[name], nil
	}
	return f.find(d, path)
}

func (f layoutFinder) find(d view.Definition, path []string) (*layout, error) {
	if len(path) == maxDepth {
		return nil, failure.Errorf(failure.Invalid, "view %s stands on more than %d levels of views", path[0], maxDepth-1)
	}
	tree, err := f.parse(f.ctx, d)
	if err != nil {
		return nil, err
	}
	l := &layout{tree: tree, follows: map[string]string{}, inlined: map[string]*query.Tree{}, reach: map[string]bool{}}
	for _, name := range tree.Tables {
		if _, err := f.findByName(name, append(slices.Clip(path), d.Name)); err != nil {
			return nil, err
		}
	}
	f.choose(l, slices.Clone(tree.Tables))
	texts := []string{d.SQL, string(d.Dialect)}
	for _, name := range slices.Sorted(maps.Keys(l.inlined)) {
		texts = append(texts, f.known[name].id)
	}
	l.id = fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprintf("%q %q %q", texts, l.inputs, l.follows)))
	f.known[d.Name] = l
	return l, nil
}

func (f layoutFinder) reachOf(name string) map[string]bool {
	if l := f.known[name]; l != nil {
		return l.reach
	}
	return nil
}

// choose decides how each of some names is read. Those that reach furthest go first, since others may follow them.
func (f layoutFinder) choose(l *layout, waiting []string) {
	leaderOf := map[string]string{}
	for len(waiting) > 0 {
		slices.SortStableFunc(waiting, func(a, b string) int { return len(f.reachOf(b)) - len(f.reachOf(a)) })
		name := waiting[0]
		waiting = waiting[1:]
		reach := slices.Collect(maps.Keys(f.reachOf(name)))
		switch {
		case slices.Contains(l.inputs, name) || l.inlined[name] != nil:
		case l.reach[name]:
			l.inputs, l.follows[name] = append(l.inputs, name), leaderOf[name]
		case slices.ContainsFunc(reach, func(other string) bool { return l.reach[other] }):
			l.inlined[name] = f.known[name].tree
			waiting = append(waiting, l.inlined[name].Tables...)
		default:
			l.inputs = append(l.inputs, name)
			for _, other := range append(reach, name) {
				l.reach[other], leaderOf[other] = true, name
			}
		}
	}
	slices.Sort(l.inputs)
}
