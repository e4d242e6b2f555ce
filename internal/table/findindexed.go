package table

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// IndexQuery asks a value index for the rows in some ranges.
type IndexQuery struct {
	// Index is the Name of one of Lease.Indexes.
	Index string
	// Ranges may be in any order, and may overlap.
	Ranges     []IndexRange
	Descending bool
	// Limit is the most rows to find. Zero sets no limit.
	Limit int
	// NullsMatch lets a null in a range's Equal select the rows that have a null in that column of their key.
	NullsMatch bool
}

func (q *IndexQuery) forSearch() valueindex.Query {
	return valueindex.Query{Ranges: q.Ranges, Descending: q.Descending, NullsMatch: q.NullsMatch}
}

// IndexResult is what a value index has found.
type IndexResult struct {
	Seqs []uint64
	// More is set if the limit has left rows out.
	More bool
	// Exact is false if Seqs may also have rows that do not match, or that are out of order. That comes
	// from very long values, huge lists, and JSON text that the index cannot read as DuckDB would.
	Exact bool
}

// Indexes describes the value indexes that the lease's table has, or builds when they are asked for. The slice
// is the same one until the schema or the settings change, and must not be changed. It is nil for another node's table.
func (l *Lease) Indexes() []IndexInfo {
	if l.table == nil {
		return nil
	}
	return l.table.values.catalogOf(l.Snapshot).infos
}

// FindIndexed appends to dst the seqs of the rows that are live in the lease's snapshot and match. Each comes once, in
// the order of its value and then of its seq, at a cost in proportion to the limit. No row that matches is left out.
//
// The error wraps ErrNoIndex if the index cannot answer now. It does not wait for a large build, but starts it.
func (l *Lease) FindIndexed(ctx context.Context, q IndexQuery, dst []uint64) (IndexResult, error) {
	entry, search, err := l.prepareSearch(&q)
	if err != nil {
		return IndexResult{Seqs: dst}, err
	}
	defer search.Release()
	var seen map[uint64]bool
	if search.MayRepeatRows() {
		seen = map[uint64]bool{}
	}
	found, left := IndexResult{Seqs: dst, Exact: true}, q.Limit
	if left <= 0 {
		left = math.MaxInt
	}
	err = l.runSearch(ctx, entry, search, nil, func(value []byte, seqs []uint64) bool {
		if seen != nil {
			seqs = slices.DeleteFunc(seqs, func(seq uint64) bool {
				wasSeen := seen[seq]
				seen[seq] = true
				return wasSeen
			})
		}
		taken := min(len(seqs), left)
		found.Seqs = append(found.Seqs, seqs[:taken]...)
		found.Exact = found.Exact && (taken == 0 || valueindex.IsCertain(value))
		found.More = taken < len(seqs)
		left -= taken
		return !found.More
	})
	if err != nil {
		return IndexResult{Seqs: dst}, err
	}
	return found, nil
}

// prepareSearch returns the query's index and its search, which the caller must release.
func (l *Lease) prepareSearch(q *IndexQuery) (*catalogEntry, *valueindex.Search, error) {
	if l.table == nil {
		return nil, nil, errIndexIsRemote
	}
	entry := l.table.values.catalogOf(l.Snapshot).find(q.Index)
	switch {
	case entry == nil:
		return nil, nil, fmt.Errorf("%w: table %s has no index %q", ErrNoIndex, l.Name(), q.Index)
	case entry.index == nil:
		return nil, nil, l.explain(errIndexIsGone)
	}
	search, err := valueindex.NewSearch(&entry.Definition, q.forSearch())
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrNoIndex, err)
	}
	return entry, search, nil
}

// runSearch gives visit the entries of the snapshot's live rows that a search finds, after a position if there is one.
func (l *Lease) runSearch(
	ctx context.Context, entry *catalogEntry, search *valueindex.Search, after *valueindex.Position,
	visit valueindex.Visitor,
) error {
	view, err := entry.index.view(ctx, rowsToIndex{table: l.table, snapshot: l.Snapshot, definition: &entry.Definition})
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrNoIndex) { // a scan may not need the chunk that failed
		err = fmt.Errorf("%w: %w", ErrNoIndex, err)
	}
	if err != nil {
		return l.explain(err)
	}
	defer view.release()
	search.Include(view.shared.Runs, min(view.end, l.Snapshot.NextSeq))
	if view.patch != nil {
		search.Include(view.patch.Runs, l.Snapshot.NextSeq)
	}
	const batchesPerCheck = 1 << 12
	live, batches, entries := l.table.values.liveRows.of(l.Snapshot), 0, 0
	err = search.Run(after, func(value []byte, seqs []uint64) bool {
		batches++
		entries += len(seqs)
		if batches%batchesPerCheck == 0 && ctx.Err() != nil {
			return false
		}
		seqs = live.keep(seqs)
		return len(seqs) == 0 || visit(value, seqs)
	})
	l.table.values.liveRows.noteChecks(live, entries)
	switch {
	case errors.Is(err, valueindex.ErrDamaged):
		l.table.rows.askForMaintenance()
		err = errIndexWasDamaged
	case err != nil:
		err = fmt.Errorf("%w: %w", ErrNoIndex, err)
	case batches >= batchesPerCheck:
		err = context.Cause(ctx)
	}
	return l.explain(err)
}
