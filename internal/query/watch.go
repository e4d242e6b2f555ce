package query

import (
	"context"
	"errors"

	"github.com/frazil-io/frazil/internal/failure"
)

// Waiting returns how many queries wait for one of the MaxQueries turns.
func (e *Engine) Waiting() int {
	if e == nil {
		return 0
	}
	return e.workers.Waiting()
}

// reportStart tells Options.OnQuery of a query.
func (r *Rows) reportStart(ctx context.Context) {
	if onQuery := r.engine.options.OnQuery; onQuery != nil && !r.statement.isForwarded {
		r.onEnd = onQuery(ctx)
	}
}

// reportEnd does nothing after its first call. The caller must not hold r.mu.
func (r *Rows) reportEnd(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onEnd != nil {
		r.onEnd(errors.Join(err, r.failure))
		r.onEnd = nil
	}
}

// hasLostAccess reports whether a query's context ended because of its caller's rights.
func hasLostAccess(ctx context.Context) bool {
	kind := failure.KindOf(context.Cause(ctx))
	return kind == failure.Unauthenticated || kind == failure.Forbidden
}
