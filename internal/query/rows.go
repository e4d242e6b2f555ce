package query

import (
	"context"
	"sync"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/worker"
)

// Rows is the result of a running query. DuckDB works only a little ahead of Next.
type Rows struct {
	Columns []cell.Column
	// Stale says of each table that may lack recent records, "name: why".
	Stale []string

	ctx    context.Context
	cancel context.CancelFunc
	engine *Engine
	rows   cell.Cell
	more   bool

	mu     sync.Mutex
	worker *worker.Worker // nil once it is given back
}

func (r *Rows) start(request Request) error {
	s, err := r.engine.prepare(r.ctx, request)
	if err != nil {
		return err
	}
	if r.worker, err = r.engine.workers.Take(r.ctx); err != nil {
		return err
	}
	if err := s.evaluate(r.ctx, r.worker); err != nil {
		return err
	}
	call := worker.Request{Op: worker.Start, Before: s.before, Statement: s.Statement}
	files := folder{r.worker, map[string]bool{}}
	for _, source := range s.sources {
		parts, err := source.link(r.ctx, files)
		if err != nil {
			return err
		}
		source.addView(&call, parts)
		r.engine.audit(r.ctx, request, source, len(parts))
	}
	reply, err := r.worker.Call(r.ctx, call)
	r.Columns, r.Stale = reply.Columns, s.stale
	r.take(reply)
	return err
}

func (r *Rows) take(reply worker.Reply) {
	if r.rows, r.more = reply.Rows, reply.More; !r.more {
		r.release()
	}
}

// Next returns the next row, or nil after the last.
func (r *Rows) Next() (row cell.Cell, err error) {
	if len(r.rows) == 0 && r.more {
		err = r.fetch()
	}
	if len(r.rows) > 0 {
		row, r.rows = r.rows.Cut()
	}
	return row, err
}

func (r *Rows) fetch() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.worker == nil {
		return explain(r.ctx, context.Canceled)
	}
	reply, err := r.worker.Call(r.ctx, worker.Request{Op: worker.Next})
	if err != nil {
		r.release()
		return explain(r.ctx, err)
	}
	r.take(reply)
	return nil
}

// Close ends the query. Any goroutine may call it, more than once.
func (r *Rows) Close() {
	r.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release()
}

func (r *Rows) release() {
	if r.worker != nil {
		r.engine.workers.Give(r.worker)
		r.worker = nil
	}
}
