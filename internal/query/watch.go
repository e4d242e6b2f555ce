package query

import (
	"context"
	"errors"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/table"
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
	if onQuery := r.engine.options.OnQuery; onQuery != nil {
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

// afterLosingAccess is Caller.AfterLosingAccess for the statement's tables.
func (s *statement) afterLosingAccess(caller auth.Caller, do func(why error)) (stop func()) {
	var tables []string
	for _, source := range s.sources {
		tables = append(tables, source.table)
	}
	return caller.AfterLosingAccess(do, tables...)
}

// loadWhileAllowed is load, but stops waiting once the caller may no longer read one of the tables.
func (s *statement) loadWhileAllowed(ctx context.Context, tables table.Source, caller auth.Caller) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := s.afterLosingAccess(caller, cancel)
	defer stop()
	err := s.load(ctx, tables)
	if hasLostAccess(ctx) {
		return context.Cause(ctx)
	}
	return err
}

// hasLostAccess reports whether a query's context ended because of its caller's rights.
func hasLostAccess(ctx context.Context) bool {
	kind := failure.KindOf(context.Cause(ctx))
	return kind == failure.Unauthenticated || kind == failure.Forbidden
}
