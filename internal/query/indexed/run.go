package indexed

import (
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/table"
)

// run is one run of a plan.
type run struct {
	*rowSet
	tests      []filter.Test
	window     window
	candidates []candidate
	// sorted, if it is not nil, gives the rows in the result's order, so that the first few are enough.
	sorted *candidate
}

// sortedCandidate returns a candidate whose first rows are the result's, or nil. A query that
// has no order gives its rows in the order of their seqs, as a scan does.
func (r *run) sortedCandidate(indexes []table.IndexInfo) *candidate {
	if len(r.order) == 0 {
		if len(r.candidates) > 0 && r.candidates[0].hasOneValue() {
			return &r.candidates[0]
		}
		return nil
	}
	for i := range indexes {
		if c := candidateOf(&indexes[i], r.tests); c.sortsBy(&r.order[0].Path, r.tests, r.table.Snapshot) {
			return &c
		}
	}
	return nil
}

// find reads rows until it has all that are in the window.
func (r *run) find(ctx context.Context) (selection, error) {
	if r.sorted == nil {
		return r.readAll(ctx)
	}
	hasOtherIndex := len(r.candidates) > 1 || len(r.candidates) == 1 && r.candidates[0].index != r.sorted.index
	if hasOtherIndex {
		// The sorted index may have many rows before the first that passes the other's test.
		const rowsPerWanted = 16
		limit := min(fewRows+rowsPerWanted*r.window.end, r.table.maxRows())
		if few, err := r.table.smallest(ctx, r.candidates, limit); err == nil && !few.More {
			return few, r.read(ctx, few.Seqs, few.untested(r.tests))
		}
	}
	first, err := r.readFirst(ctx)
	if isRefusal(err) && r.candidates != nil {
		return r.readAll(ctx)
	}
	return first, err
}

func (r *run) readAll(ctx context.Context) (selection, error) {
	all, err := r.table.selectAll(ctx, r.candidates)
	if r.candidates == nil && r.table.isSmallView() {
		seqs := slices.Collect(r.table.Snapshot.Lists[table.Live].Alive().All())
		all, err = selection{&candidate{}, table.IndexResult{Seqs: seqs, Exact: true}}, nil
	}
	if err != nil {
		return all, err
	}
	seqs, tests := all.Seqs, all.untested(r.tests)
	if len(tests) == 0 && len(r.order) == 0 {
		seqs = seqs[:min(r.window.end, len(seqs))]
	}
	return all, r.read(ctx, seqs, tests)
}

// readFirst reads more and more of the sorted candidate's first rows, until they fill the window.
func (r *run) readFirst(ctx context.Context) (selection, error) {
	const growth = 8
	descending := len(r.order) > 0 && r.order[0].descending
	most := r.table.maxRows()
	for limit := r.window.end + 1; limit <= most; limit = min(limit*growth, max(most, limit+1)) {
		first, err := r.table.ask(ctx, r.sorted, limit, descending)
		if err != nil {
			return first, err
		}
		if !first.Exact {
			return first, RefusalError(first.describe() + " cannot sort values as long as these")
		}
		if err := r.read(ctx, first.Seqs, first.untested(r.tests)); err != nil || !first.More || r.fillsWindow() {
			return first, err
		}
	}
	return selection{}, r.table.errTooMany()
}

// fillsWindow reports whether no row that the sorted candidate has yet to give belongs in the window.
func (r *run) fillsWindow() bool {
	end := r.window.end
	if len(r.entries) < end || len(r.order) <= 1 || end == 0 {
		return len(r.entries) >= end
	}
	// A later key decides among the rows that tie with the window's last, so all of those must have been read.
	return r.compareKey(0, r.entries[end-1], r.entries[len(r.entries)-1]) != 0
}
