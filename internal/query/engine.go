// Package query answers SQL over snapshots, with DuckDB as its engine.
//
// DuckDB parses a statement, and its tree says which tables it reads. A small query is then answered from an index
// and the row store. For any other, DuckDB gets the rows that an index selects, or else the chunks that it cannot
// skip, as SQL views that last for one transaction. execution.go chooses among those ways.
package query

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/indexed"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

// Options are an engine's settings.
type Options struct {
	// Dir is the engine's own directory for what does not fit in memory. It is on the chunks' file system.
	Dir string
	// Timeout bounds a query, from its arrival until its last row is taken.
	// It leaves out any wait for a table to be filled.
	Timeout time.Duration
	// MemoryBytes and Threads are for each of MaxQueries.
	MemoryBytes         int64
	Threads, MaxQueries int
	// GatewayBytes is the gateway's own memory for parsed queries, known results and the rows that indexes select.
	GatewayBytes int64
	// Readers is for the chunks that such rows are read from while the row store lacks them.
	Readers memory.Readers
	// AskOwner is nil unless the gateway is one of a cluster.
	AskOwner AskOwner
	// Views is nil if there are no materialized views.
	Views Views
	// Dialect is for the requests that name none. The default is DuckDB's.
	Dialect dialect.Dialect
	Log     *slog.Logger
	// LinkChunks makes every chunk of a query a file in Dir before the query starts.
	// That is always done on systems other than Linux.
	LinkChunks bool
	// OnQuery, if set, is called when a query arrives. Its result is called once, when the query has ended.
	OnQuery func(context.Context) (onEnd func(error))
}

// Engine runs queries. It is safe for concurrent use. A nil one, which a build
// without DuckDB has, refuses them all.
type Engine struct {
	tables  table.Source
	options Options
	workers *worker.Pool
	closing context.Context
	close   context.CancelFunc
	// waitLimit bounds the waits for tables that are being filled.
	waitLimit table.WaitHooks
	// tasks has a goroutine for each query whose result is not complete, and one that sweeps the caches.
	tasks   *tasks.Group
	auditor *auditor

	parsed    *cache[parseKey, *parsed]
	templates *cache[templateKey, *template] // nil for a query that has none
	results   *cache[resultKey, *knownResult]
	// room is for the rows that indexes select.
	room    *memory.Budget
	numbers *indexed.Numbers

	spoolTime time.Duration
	spoolRoom atomic.Int64
}

// ErrNoEngine is the answer of a nil engine.
var ErrNoEngine = &Error{Unsupported,
	"this build of Frazil has no SQL, because it was made with CGO_ENABLED=0: use one made with cgo"}

// Open returns an engine. It starts no process until there is a query.
func Open(tables table.Source, o Options) (*Engine, error) {
	o.Readers.Refuse = true
	o.Dialect = cmp.Or(o.Dialect, dialect.DuckDB)
	workers, err := o.newPool(spillsPerMemory)
	if err != nil {
		return nil, err
	}
	e := &Engine{tables: tables, options: o, workers: workers, spoolTime: defaultSpoolTime}
	e.waitLimit = table.LimitWaits(waitSlots)
	e.spoolRoom.Store(spoolsPerMemory * o.MemoryBytes)
	e.auditor = newAuditor(o.Log)
	e.parsed = newCache[parseKey, *parsed](o.GatewayBytes / 16)
	e.templates = newCache[templateKey, *template](o.GatewayBytes / 16)
	e.results = newCache[resultKey, *knownResult](o.GatewayBytes / 8)
	e.room = memory.NewBudget(o.GatewayBytes / 4)
	e.numbers = indexed.NewNumbers(o.GatewayBytes / 2)
	e.closing, e.close = context.WithCancel(context.Background())
	e.tasks = tasks.NewGroup(e.closing)
	e.tasks.Go(func(context.Context) { e.sweep() })
	return e, nil
}

// spillsPerMemory is how many times its memory a query may put on disk.
const spillsPerMemory = 4

// newPool settles LinkChunks, and returns workers that may put so many times their memory on disk.
func (o *Options) newPool(spills int64) (*worker.Pool, error) {
	o.LinkChunks = o.LinkChunks || runtime.GOOS != "linux"
	return worker.NewPool(o.Dir, o.MaxQueries, worker.Settings{
		MemoryBytes: o.MemoryBytes, SpillBytes: spills * o.MemoryBytes, Threads: o.Threads,
		Setup: workerSetup, Borrows: !o.LinkChunks,
	})
}

// Close ends the queries that are under way, and waits for them.
func (e *Engine) Close() {
	e.close()
	e.workers.Close()
	e.tasks.Stop()
}

// Dialect returns the dialect of the requests that name none.
func (e *Engine) Dialect() dialect.Dialect {
	if e == nil {
		return dialect.DuckDB
	}
	return e.options.Dialect
}

// LongestStaleness bounds Request.MaxStaleness.
const LongestStaleness = time.Hour

// Request is one statement, and who asks.
type Request struct {
	Caller auth.Caller
	// From is the caller's address, for the audit log.
	From   string
	SQL    string
	Params []Param
	// Namespace is the default for the tables that the statement names without one.
	Namespace table.Namespace
	// Timeout applies beside the engine's, if it is not zero. It includes any wait for a table to be filled.
	Timeout time.Duration
	// Dialect is empty for the engine's.
	Dialect dialect.Dialect
	// MaxStaleness lets the query miss the records that were written within this time before it arrived.
	MaxStaleness time.Duration
	// NoResultCache makes the query run even if its result is known.
	NoResultCache bool
	// Session is nil unless the query has one. It must not change while the query starts.
	Session *pgcatalog.SessionInfo

	// describing means that the parameters have no values yet.
	describing bool
	// isForwarded means that the request is another node's Question.
	isForwarded bool
	// scansOnly rules out the indexes, so that a test can compare the ways.
	scansOnly bool
}

// Run starts a query, and returns once it has its first rows. The caller must close them.
func (e *Engine) Run(ctx context.Context, r Request) (*Rows, error) {
	if e == nil {
		return nil, ErrNoEngine
	}
	r.Dialect = cmp.Or(r.Dialect, e.options.Dialect)
	ctx, abort := e.withTimeout(ctx, &r)
	rows := &Rows{ctx: ctx, engine: e, statement: statement{Request: r, abort: abort}}
	rows.spool = spool{dir: e.options.Dir, room: &e.spoolRoom}
	rows.reportStart(ctx)
	x := execution{statement: &rows.statement, ctx: ctx, engine: e, rows: rows}
	err := e.keepFractions(ctx, &rows.statement.Request)
	if err == nil {
		err = x.start()
	}
	if err != nil {
		defer rows.Close()
		err = explain(ctx, err)
		rows.reportEnd(err)
		return nil, err
	}
	if !rows.hasMoreLocked() {
		rows.Close() // the first batch is the whole result, and Next still gives it
		return rows, nil
	}
	rows.askedAt = time.Now()
	isWatched := e.tasks.Go(func(context.Context) {
		rows.watchForIdleness()
		<-ctx.Done()
		rows.Close() // the client may never come back
	})
	if !isWatched {
		rows.Close()
	}
	return rows, nil
}
