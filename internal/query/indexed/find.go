// Package indexed reads the few rows of a table that an index selects, from the row store.
//
// That is the whole answer of a small query: one table, simple conditions, plain columns, an order and a limit.
// For any other query, it is the rows that DuckDB is handed in place of the table's chunks.
package indexed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// RefusalError says why a query must scan its table's chunks instead. It is written for EXPLAIN.
type RefusalError string

func (r RefusalError) Error() string { return string(r) }

// IsAboutQuery reports whether the table may still be read by an index if DuckDB tests the rows.
func (r RefusalError) IsAboutQuery() bool { return r == errConstant || r == errJSON }

// ErrNoCondition refuses a query that no index can help.
const ErrNoCondition RefusalError = "no condition can use an index"

const (
	// fewRows is a selection that is not worth looking further to improve on.
	fewRows = 64
	// Reading one row from the row store costs about as much as scanning this many.
	scannedPerRead = 512
	// These bound the most rows that an index may select, whatever the table's size.
	leastMaxRows, mostMaxRows = 10_000, 200_000
)

// Table is the live rows of a leased snapshot, and the memory for reading them.
type Table struct {
	*table.Lease
	Readers memory.Readers
	// Room is for the rows of all queries that have more than a few.
	Room    *memory.Budget
	Numbers *Numbers
}

// maxRows returns the most rows that are quicker to read one by one than to scan for.
func (t Table) maxRows() int {
	totals := t.Snapshot.Totals[table.Live]
	return min(max(int(totals.AliveRows())/scannedPerRead, leastMaxRows), mostMaxRows)
}

// isSmallView reports whether the table is a view with so few rows that reading them all needs no index. A dashboard
// reads such a view again and again, and its refreshes leave many small chunks, which make a scan slow.
func (t Table) isSmallView() bool {
	const maxRows = 2000
	return len(t.Snapshot.Progress.Inputs) > 0 && t.Snapshot.Totals[table.Live].AliveRows() <= maxRows
}

func (t Table) errTooMany() error {
	return RefusalError(fmt.Sprintf("an index selects more than %d rows", t.maxRows()))
}

// selection is what an index has given.
type selection struct {
	*candidate
	table.IndexResult
}

// untested returns the tests that the selected rows may still fail.
func (s selection) untested(tests []filter.Test) (rest []filter.Test) {
	for at, t := range tests {
		if !s.Exact || !slices.Contains(s.used, at) {
			rest = append(rest, t)
		}
	}
	return rest
}

// ask returns up to limit seqs of a candidate, in the order of its index.
func (t Table) ask(ctx context.Context, c *candidate, limit int, descending bool) (selection, error) {
	if len(c.ranges) == 0 {
		return selection{c, table.IndexResult{Exact: true}}, nil
	}
	question := table.IndexQuery{Index: c.index.Name, Ranges: c.ranges, Limit: limit, Descending: descending}
	found, err := t.FindIndexed(ctx, question, nil)
	if errors.Is(err, table.ErrNoIndex) {
		err = RefusalError(err.Error())
	}
	return selection{c, found}, err
}

// smallest returns all of the seqs of the candidate that has the fewest, in rising order.
// Its selection has More set, and is of no use, if each has more than limit.
func (t Table) smallest(ctx context.Context, candidates []candidate, limit int) (best selection, err error) {
	if len(candidates) > 1 && limit > fewRows {
		if best, err = t.smallest(ctx, candidates, fewRows); err != nil || !best.More {
			return best, err
		}
	}
	var refusal error = ErrNoCondition
	for i := range candidates {
		s, err := t.ask(ctx, &candidates[i], limit, false)
		switch {
		case isRefusal(err):
			refusal = err
		case err != nil:
			return s, err
		case !s.More:
			best, limit = s, len(s.Seqs)
		case best.candidate == nil:
			best = s
		}
		if best.candidate != nil && !best.More && len(best.Seqs) <= fewRows {
			break
		}
	}
	if best.candidate == nil {
		return best, refusal
	}
	if !best.More {
		slices.Sort(best.Seqs)
	}
	return best, nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[RefusalError](err)
	return refused
}

// selectAll returns the seqs of all rows that may pass, in rising order.
func (t Table) selectAll(ctx context.Context, candidates []candidate) (selection, error) {
	s, err := t.smallest(ctx, candidates, t.maxRows())
	if err == nil && s.More {
		err = t.errTooMany()
	}
	return s, err
}

// indexes returns the table's indexes, or why it has none here.
func (t Table) indexes() ([]table.IndexInfo, error) {
	if _, err := t.Table(); err != nil {
		return nil, RefusalError("its indexes are on another node")
	}
	return t.Indexes(), nil
}
