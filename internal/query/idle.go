package query

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/query/worker"
)

// A client that has stopped taking rows must not keep other queries from running.
// While no query waits, nothing happens to the idle one. Once one does, it gives up its turn in
// the first of these ways that works:
//
//  1. Its worker is parked, and takes a turn again when the client wants more.
//  2. The rest of its result is written to disk.
//  3. It gets the rows that were written so far, and then errIdle.

const (
	// idleTime is how long a client must have asked for no rows to count as idle.
	idleTime = 250 * time.Millisecond
	// defaultSpoolTime is how long a waiting query lets an idle one write its result.
	defaultSpoolTime = time.Second
	// spoolsPerMemory is how many times one query's memory all spools may take on disk.
	spoolsPerMemory = 4
)

var errIdle = &Error{NoResources, "the query was stopped because its client took no rows while other queries waited, " +
	"and the rest of its result could not be set aside: read it sooner, close idle cursors, or raise sql_max_queries"}

// watchForIdleness returns once the query no longer has a worker.
func (r *Rows) watchForIdleness() {
	ticker := time.NewTicker(idleTime / 5)
	defer ticker.Stop()
	for r.yieldIfIdle() {
		select {
		case <-ticker.C:
		case <-r.ctx.Done():
			return
		}
	}
}

// yieldIfIdle reports whether the query may need to be asked again.
func (r *Rows) yieldIfIdle() bool {
	if !r.mu.TryLock() {
		return true // the client is waiting for rows
	}
	defer r.mu.Unlock()
	pool := r.engine.workers
	if r.worker != nil && time.Since(r.askedAt) >= idleTime {
		pool.YieldIfWanted(r.worker, r.spoolLocked)
	}
	return r.worker != nil
}

// spoolLocked gives the worker back, unless the queries that wait get other turns first.
func (r *Rows) spoolLocked() {
	// A batch that is slow in coming is given up too, but not at once, since that ends the process.
	limit := r.engine.spoolTime
	ctx, cancel := context.WithTimeoutCause(r.ctx, 3*limit, errIdle)
	defer cancel()
	deadline := time.Now().Add(limit)
	for r.worker != nil && r.engine.workers.IsWanted() {
		if time.Now().After(deadline) || len(r.pending) > 0 && !r.spool.push(r.pending) {
			r.failure = errIdle
			r.releaseLocked()
			return
		}
		r.pending = r.callLocked(ctx, worker.Request{Op: worker.Next}).Rows
	}
}
