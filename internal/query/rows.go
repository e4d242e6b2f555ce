package query

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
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
	cancel context.CancelFunc
	// abort ends ctx with a cause.
	abort  context.CancelCauseFunc
	engine *Engine
	// batch is what Next gives rows from. It belongs to the client's goroutine.
	batch cell.Cell

	mu        sync.Mutex // guards the rest
	statement *statement
	askedAt   time.Time // when the client last got a batch
	// The client gets the batches of the spool, then the pending one, then the worker's, and then the failure.
	spool   spool
	pending cell.Cell
	worker  *worker.Worker // nil once it is given back
	failure error
	onEnd   func(error) // see Options.OnQuery
}

func (r *Rows) start(request Request) (err error) {
	r.statement, err = r.engine.prepare(r.ctx, request)
	if err != nil {
		return err
	}
	s := r.statement
	context.AfterFunc(r.ctx, s.afterLosingAccess(request.Caller, r.abort))
	for _, source := range s.sources {
		// The worker may have the files open or linked, so only ending the query lets go of them.
		source.OnRevoke(func() { r.abort(table.ErrErased) })
	}
	r.worker, err = r.engine.workers.Take(r.ctx)
	if err != nil {
		return err
	}
	if err := s.evaluate(r.ctx, r.worker); err != nil {
		return err
	}
	call := worker.Request{Op: worker.Start, Before: s.before, Statement: s.Statement}
	given := files{}
	for _, source := range s.sources {
		parts, err := source.prune(r.ctx)
		if err != nil {
			return err
		}
		source.addView(&call, parts)
		given.add(source, parts)
		r.engine.audit(r.ctx, request, source, len(parts))
	}
	if r.engine.options.LinkChunks {
		err = given.link(r.ctx, r.worker)
	} else {
		call.FileSizes = given.sizes()
		call.LocalFiles = given.local()
		r.worker.Lend(r.ctx, given.open)
	}
	if err != nil {
		return err
	}
	reply := r.callLocked(r.ctx, call)
	r.Incomplete = s.incomplete
	r.Stale = s.stale
	r.Notices = s.notices
	r.Columns = reply.Columns
	r.batch = reply.Rows
	r.askedAt = time.Now()
	return r.failure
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

// Close ends the query. Any goroutine may call it, more than once.
func (r *Rows) Close() {
	defer r.reportEnd(nil)
	r.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.worker != nil || !r.spool.isEmpty() || len(r.pending) > 0 {
		r.abandonLocked(explain(r.ctx, context.Canceled))
	}
	r.releaseLocked()
}

// abandonLocked drops the rows that the client has not got yet. It gets the error in their place.
func (r *Rows) abandonLocked(why error) {
	r.spool.clear()
	r.pending = nil
	r.failure = why
	r.releaseLocked()
}

// releaseLocked lets go of the worker and of the leases. While rows are in the spool, it keeps
// the leases until Close, so that erasure still ends the query and removes those rows from disk.
func (r *Rows) releaseLocked() {
	if r.worker != nil {
		r.engine.workers.Give(r.worker)
		r.worker = nil
	}
	if r.statement != nil && r.spool.isEmpty() {
		r.statement.release()
		r.statement = nil
	}
}
