package query

import (
	"context"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/query/indexed"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// execution takes a request up to its first rows, by the first of these ways that works:
//
//  1. A small query is answered from an index and the row store.
//  2. A result that is known for the same snapshots is given again.
//  3. For a query with a template, DuckDB runs a plan that it has kept over just the rows that pass.
//  4. DuckDB runs the query as it was written. Of each table it gets the rows that an index selects, or else chunks.
type execution struct {
	*statement
	ctx    context.Context
	engine *Engine
	rows   *Rows
	// refusal is why the template's rows could not be read by an index, if that was tried.
	refusal indexed.RefusalError
}

func (x *execution) start() error {
	if s, err := viewStatementOf(&x.Request); err != nil {
		return err
	} else if s != nil {
		return x.runViewStatement(s)
	}
	t, literals, err := x.engine.templateOf(x.ctx, &x.Request)
	if err != nil {
		return err
	}
	if t != nil {
		if isAnswered, err := x.startByTemplate(t, t.constants(x.Params, literals)); isAnswered || err != nil {
			return err
		}
	}
	if x.isForwarded {
		return errNotQuick
	}
	written, err := x.engine.parse(x.ctx, &x.Request)
	if err != nil {
		return err
	}
	if err := x.admit(written); err != nil {
		return err
	}
	x.rows.Notices = written.notices
	if x.startByRecall() {
		return nil
	}
	return x.startAsWritten()
}

func (x *execution) admit(p *parsed) error {
	if err := x.statement.admit(x.ctx, x.engine.tables, p); err != nil {
		return err
	}
	x.rows.Stale, x.rows.Incomplete = x.warnings()
	return nil
}

// watchLeases ends the query if erasure revokes a lease. A worker may have the
// files open or linked, so only that lets go of them.
func (x *execution) watchLeases() {
	for _, l := range x.loads {
		l.OnRevoke(func() { x.abort(table.ErrErased) })
	}
}

func (x *execution) tableOf(s *source) indexed.Table {
	e := x.engine
	return indexed.Table{Lease: s.Lease, Readers: e.options.Readers, Room: e.room, Numbers: e.numbers}
}

// startByTemplate reports false if the query must run as it was written.
func (x *execution) startByTemplate(t *template, constants filter.Constants) (bool, error) {
	if isAnswered, err := x.startOnOwner(t); isAnswered || err != nil {
		return isAnswered, err
	}
	if err := x.admit(t.parsed); err != nil {
		return false, err
	}
	from := x.sources[0]
	x.rows.snapshot = from.Snapshot.ID
	if _, err := from.Table(); err != nil {
		return false, nil //nolint:nilerr // another node has the table, and did not answer
	}
	p, err := x.engine.planFor(x.ctx, t, x.statement)
	if err != nil || p.rows == nil {
		return false, err
	}
	x.rows.Notices = p.notices
	if !p.isSmall && x.startByRecall() {
		return true, nil
	}
	selected, err := p.rows.Run(x.ctx, x.tableOf(from), constants)
	if refusal, isRefused := errors.AsType[indexed.RefusalError](err); isRefused {
		x.refusal = refusal
		return false, nil
	} else if err != nil {
		return false, err
	}
	if p.isSmall {
		x.startSmall(p, selected)
	} else if isAnswered, err := x.startOverRows(t, p, selected); !isAnswered {
		return false, err
	}
	x.engine.auditor.recordQuick(x.ctx, &x.Request, from.namedTable, from.Snapshot.ID, "index")
	return true, nil
}

func (x *execution) startSmall(p *plan, result indexed.Result) {
	x.rows.Columns = p.columns
	switch {
	case x.explain != "":
		result.Release()
		lines := append([]string{withoutDuckDB, explainSelection(&x.tables[0], &result)}, x.explainViews()...)
		x.rows.Columns, x.rows.batch = explainColumns, x.explainRows(lines, nil)
	case len(result.Rows) <= indexed.FreeBytes:
		result.Release()
		x.rows.batch = result.Rows
	default:
		x.watchLeases()
		x.rows.held = result
	}
}

func (x *execution) startByRecall() bool {
	known := x.engine.recall(x.statement)
	if known == nil {
		return false
	}
	for _, s := range x.sources {
		x.engine.auditor.recordQuick(x.ctx, &x.Request, s.namedTable, s.Snapshot.ID, "cache")
	}
	x.rows.Columns, x.rows.batch = known.columns, known.rows
	return true
}

// startOverRows reports false, with no error, if DuckDB refuses the query in this form.
func (x *execution) startOverRows(t *template, p *plan, selected indexed.Result) (bool, error) {
	defer selected.Release()
	call := worker.Request{
		Op: worker.Start, Before: p.setup, Statement: t.overRows.with(x.Params), PlanID: p.id,
		Given: []worker.GivenRows{{Columns: p.given, Rows: selected.Rows, Count: selected.Count}},
	}
	if p.id == 0 {
		call.Before = x.setup(x.ctx, x.engine)
	}
	var lines []string
	if x.explain != "" {
		lines = append(lines, explainSelection(&x.tables[0], &selected))
	}
	if err := x.takeWorker(); err != nil {
		return false, err
	}
	err := x.call(call, lines)
	if _, isRefused := errors.AsType[worker.StatementError](err); isRefused {
		x.rows.giveWorker()
		return false, nil // if the fault is the query's own, running it as it was written says so in its terms
	}
	return err == nil, err
}

func (x *execution) takeWorker() (err error) {
	x.watchLeases()
	x.rows.worker, err = x.engine.workers.Take(x.ctx)
	return err
}

// call starts the query in its worker. lines say for an EXPLAIN how each table is read.
func (x *execution) call(call worker.Request, lines []string) error {
	call.Statement.SQL = x.explain + call.Statement.SQL
	reply, err := x.rows.worker.Call(x.ctx, call)
	if err != nil {
		return err
	}
	if x.explain != "" {
		reply.Rows = x.explainRows(slices.Concat([]string{byDuckDB}, lines, x.explainViews()), reply.Rows)
	}
	if !reply.More {
		x.engine.remember(x.statement, reply.Columns, reply.Rows)
		x.rows.giveWorker()
	}
	x.rows.Columns, x.rows.batch = reply.Columns, reply.Rows
	return nil
}
