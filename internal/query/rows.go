package query

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/indexed"
	"github.com/frazil-io/frazil/internal/query/worker"
)

// Rows is the result of a running query. DuckDB works only a little ahead of Next,
// unless the client is idle while other queries wait: see idle.go.
type Rows struct {
	Columns []cell.Column
	// Stale says of each table that may lack recent records, "name: why".
	Stale []string
	// Incomplete names the tables that are marked incomplete.
	Incomplete []string
	// Notices are remarks on the query for whoever wrote it.
	Notices []string

	ctx    context.Context
	engine *Engine
	// snapshot is the one that a query with a template has read.
	snapshot uint64
	// batch is what Next gives rows from. It belongs to the client's goroutine.
	batch cell.Cell

	mu        sync.Mutex // guards the rest
	statement statement
	askedAt   time.Time // when the client last got a batch
	// held is what is left of a small query's result that is more than one batch.
	held indexed.Result
	// Of any other query the client gets the batches of the spool, then the pending one, then the worker's,
	// and then the failure.
	spool   spool
	pending cell.Cell
	worker  *worker.Worker // nil once it is given back
	failure error
	onEnd   func(error) // see Options.OnQuery
}

// callLocked asks the worker for rows. After the last, or a failure, it gives the worker back.
func (r *Rows) callLocked(ctx context.Context, request worker.Request) worker.Reply {
	reply, err := r.worker.Call(ctx, request)
	if err != nil {
		r.failure = explain(ctx, err)
	}
	if err != nil || !reply.More {
		r.releaseLocked()
	}
	return reply
}

// Next returns the next row, or nil after the last.
func (r *Rows) Next() (row cell.Cell, err error) {
	if len(r.batch) == 0 {
		r.batch, err = r.nextBatch()
	}
	if len(r.batch) > 0 {
		row, r.batch = r.batch.Cut()
	}
	return row, err
}

// nextBatch returns no rows only at the end of the result.
func (r *Rows) nextBatch() (cell.Cell, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() { r.askedAt = time.Now() }()
	if len(r.held.Rows) > 0 {
		return r.cutHeldLocked(), nil
	}
	if !r.spool.isEmpty() {
		batch, err := r.spool.pop()
		if err != nil {
			r.abandonLocked(fmt.Errorf("read the query's result back from disk: %w", err))
			return nil, r.failure
		}
		return batch, nil
	}
	if batch := r.pending; len(batch) > 0 {
		r.pending = nil
		return batch, nil
	}
	if r.worker == nil {
		return nil, r.failure
	}
	if err := r.engine.workers.Resume(r.ctx, r.worker); err != nil {
		r.abandonLocked(explain(r.ctx, err))
		return nil, r.failure
	}
	batch := r.callLocked(r.ctx, worker.Request{Op: worker.Next}).Rows
	return batch, r.failure
}

// cutHeldLocked returns a copy of the first rows that are held, so that the others can be dropped at any time.
func (r *Rows) cutHeldLocked() cell.Cell {
	all := r.held.Rows
	for len(r.held.Rows) > 0 && len(all)-len(r.held.Rows) < indexed.FreeBytes {
		_, r.held.Rows = r.held.Rows.Cut()
	}
	batch := slices.Clone(all[:len(all)-len(r.held.Rows)])
	if len(r.held.Rows) == 0 {
		r.releaseLocked()
	}
	return batch
}

// hasMoreLocked reports whether there may be rows beyond the client's batch.
func (r *Rows) hasMoreLocked() bool {
	return r.worker != nil || !r.spool.isEmpty() || len(r.pending) > 0 || len(r.held.Rows) > 0
}

// Close ends the query. Any goroutine may call it, more than once.
func (r *Rows) Close() {
	defer r.reportEnd(nil)
	r.statement.abort(nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasMoreLocked() {
		r.abandonLocked(explain(r.ctx, context.Canceled))
	}
	r.statement.release()
}

// abandonLocked drops the rows that the client has not got yet. It gets the error in their place.
func (r *Rows) abandonLocked(why error) {
	r.spool.clear()
	r.pending = nil
	r.failure = why
	r.releaseLocked()
}

// releaseLocked lets go of the worker, the held rows and the leases. While rows are in the spool, it keeps
// the leases until Close, so that erasure still ends the query and removes those rows from disk.
func (r *Rows) releaseLocked() {
	r.giveWorker()
	r.held.Release()
	r.held.Rows = nil
	if r.spool.isEmpty() {
		r.statement.releaseLeases()
	}
}

// giveWorker needs the lock once Run has returned.
func (r *Rows) giveWorker() {
	if r.worker != nil {
		r.engine.workers.Give(r.worker)
		r.worker = nil
	}
}
