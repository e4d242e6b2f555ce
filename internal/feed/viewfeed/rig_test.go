//go:build cgo

package viewfeed_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/viewfeed"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/duck"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
	"github.com/frazil-io/frazil/internal/view"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == worker.Argument {
		os.Exit(duck.Work())
	}
	goleak.VerifyTestMain(m)
}

// rig has real tables that the test writes to, views with real runners, and an engine for plain queries.
// It is the table.Source of them all, and the runner.Sources of the views.
type rig struct {
	*testing.T
	table.Source
	dir     string
	budgets memory.Budgets
	views   *viewfeed.Views
	engine  *query.Engine
	store   *table.Store
	set     atomic.Pointer[runner.Set]
	inputs  map[string]*input

	mu          sync.Mutex
	definitions map[string]view.Definition
}

type input struct {
	table   *table.Table
	writer  *table.Writer
	decoder *decode.Decoder
}

var tableOptions = table.Options{History: time.Hour, LogRetention: time.Hour, MaxSnapshots: 100, Rule: keyindex.Arrival}

// newRig returns a rig with a table for each of the decodings. adjust may change the budgets.
func newRig(t *testing.T, decodings map[string]decode.Options, adjust ...func(*memory.Budgets)) *rig {
	r := &rig{T: t, dir: t.TempDir(), inputs: map[string]*input{}, definitions: map[string]view.Definition{}}
	r.budgets = memory.Divide(2<<30, r.dir)
	for _, change := range adjust {
		change(&r.budgets)
	}
	inputStore, err := table.OpenStore(disk.OS{}, filepath.Join(r.dir, "inputs"), time.Now)
	require.NoError(t, err)
	for name, decoding := range decodings {
		in := &input{}
		start := table.Progress{Source: name, Positions: []table.Position{{}}, CaughtUp: true}
		in.table, err = inputStore.Create(name, tableOptions, start)
		require.NoError(t, err)
		in.writer, err = in.table.NewWriter(t.Context(), memory.Budgets{})
		require.NoError(t, err)
		in.decoder, err = decode.New(decoding)
		require.NoError(t, err)
		r.inputs[name] = in
	}
	log := slog.New(slog.DiscardHandler)
	options := query.Options{
		Dir: filepath.Join(r.dir, "sql"), Timeout: time.Minute, MemoryBytes: 256 << 20, Threads: 1, MaxQueries: 1,
		GatewayBytes: 16 << 20, Log: log,
	}
	r.engine, err = query.Open(r, options)
	require.NoError(t, err)
	options.Dir += "-views"
	evaluator, err := query.OpenEvaluator(options)
	require.NoError(t, err)
	r.views = viewfeed.NewViews(viewfeed.Options{
		Tables: func(context.Context) (table.Source, error) { return r, nil },
		SQL:    evaluator, Definition: r.definition, Memory: r.budgets,
	})
	r.start()
	t.Cleanup(func() {
		r.engine.Close()
		r.stop()
		evaluator.Close()
		for name, in := range r.inputs {
			require.Zero(t, in.table.Leases(), "a lease on %s was not released", name)
			in.writer.Close()
		}
		require.NoError(t, inputStore.Close())
	})
	return r
}

func (r *rig) start() {
	var err error
	r.store, err = table.OpenStore(disk.OS{}, filepath.Join(r.dir, "views"), time.Now)
	require.NoError(r, err)
	set, err := runner.Start(context.Background(), runner.Options{
		Store: r.store, Sources: r, Memory: r.budgets, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler),
		OnFreshnessWait: func(string, time.Duration) {},
	})
	require.NoError(r, err)
	r.set.Store(set)
}

func (r *rig) stop() {
	r.set.Swap(nil).Close()
	require.NoError(r, r.store.Close())
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) definition(name string) (view.Definition, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d, ok := r.definitions[name]
	return d, ok
}

// define makes or replaces a view. Its query has PostgreSQL's meaning if it starts with a comment that says so.
func (r *rig) define(name, sql string) {
	r.mu.Lock()
	r.definitions[name] = view.Definition{Name: name, SQL: sql, Dialect: dialectOf(sql)}
	r.mu.Unlock()
	r.set.Load().Reconfigure(r.Context())
}

func dialectOf(sql string) dialect.Dialect {
	if strings.HasPrefix(sql, "/* postgres */") {
		return dialect.Postgres
	}
	return dialect.DuckDB
}

func (r *rig) List(context.Context) (sources []string, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range r.definitions {
		sources = append(sources, view.Source(name))
	}
	return sources, nil
}

func (r *rig) CheckAccess(context.Context, string) error { return nil }

func (r *rig) Outage() *feed.Fault { return nil }

func (r *rig) Serves(string) bool { return true }

func (r *rig) Settings(_, source string) runner.Settings {
	name, _ := view.NameOf(source)
	d, _ := r.definition(name)
	return runner.Settings{
		Name: name, Terms: viewfeed.Terms, Table: tableOptions, MaxWait: time.Minute, Revision: d.SQL,
		CheckInputMasks: func([]table.Input) error { return nil },
		UnusedFields:    func(*schema.Schema, *schema.DecodeSettings) []string { return nil },
		UnusedInMode:    func(schema.Mode, func(schema.Mode) bool) []string { return nil },
	}
}

// NewFeed gives a view that moves only when it is read, so that a test decides what each refresh has to do.
func (r *rig) NewFeed(source string, into feed.Table) feed.Feed {
	name, _ := view.NameOf(source)
	d, _ := r.definition(name)
	return r.views.NewFeed(d, into, time.Hour)
}

func (r *rig) Names(context.Context) []string { return slices.Sorted(maps.Keys(r.inputs)) }

func (r *rig) Load(ctx context.Context, name string) (table.Loaded, error) {
	if set := r.set.Load(); set != nil && r.inputs[name] == nil {
		return set.Load(ctx, name)
	}
	return r.Peek(ctx, name, table.Moment{})
}

func (r *rig) LoadWithin(ctx context.Context, name string, _ time.Duration) (table.Loaded, error) {
	return r.Load(ctx, name)
}

func (r *rig) Peek(ctx context.Context, name string, at table.Moment) (table.Loaded, error) {
	if in := r.inputs[name]; in != nil {
		lease, err := in.table.LeaseAt(at)
		return table.Loaded{Lease: lease}, err
	}
	if set := r.set.Load(); set != nil {
		return set.Peek(ctx, name, at)
	}
	return table.Loaded{}, table.ErrNotReady
}

func (r *rig) Table(string) (*table.Reader, bool) { return nil, false }

// commit adds records, each written as "key value", or as "key" for a tombstone.
func (r *rig) commit(name string, records ...string) {
	in := r.inputs[name]
	offset := &in.writer.Progress.Positions[0].Offset
	var rest []column.Record
	for i, text := range records {
		key, value, isUpsert := strings.Cut(text, " ")
		rest = append(rest, column.Record{Key: []byte(key), Offset: *offset + int64(i)})
		if isUpsert {
			rest[i].Value = []byte(value)
		}
	}
	for len(rest) > 0 {
		state := decode.State{Schema: in.writer.Schema(), Decoding: in.writer.Decoding()}
		result, err := in.decoder.Decode(r.Context(), state, rest, in.writer.PreviousIn(r.Context()))
		require.NoError(r, err)
		require.NotContains(r, result.Batch.Ops, schema.Reject)
		require.NoError(r, in.writer.Append(r.Context(), result.Batch, result.State.Decoding))
		rest = rest[result.Consumed():]
	}
	*offset += int64(len(records))
	require.NoError(r, in.writer.Commit())
}

// maintain compacts an input, and builds its indexes.
func (r *rig) maintain(name string) {
	for more := true; more; {
		var err error
		more, err = r.inputs[name].table.Maintain(r.Context(), false)
		require.NoError(r, err)
	}
}

// try returns a query's columns and its sorted rows as text. It leaves out the columns whose names start with _.
func (r *rig) try(sql string) (names, rows []string, err error) {
	result, err := r.engine.Run(r.Context(), query.Request{Caller: auth.Anyone(), SQL: sql, Dialect: dialectOf(sql)})
	if err != nil {
		return nil, nil, err
	}
	defer result.Close()
	if result.Stale != nil {
		return nil, nil, errors.New(strings.Join(result.Stale, "; "))
	}
	for _, c := range result.Columns {
		if c.Name[0] != '_' {
			names = append(names, c.Name)
		}
	}
	for {
		row, err := result.Next()
		if err == nil && row == nil {
			slices.Sort(rows)
			return names, rows, nil
		} else if err != nil {
			return nil, nil, err
		}
		var values []string
		for i, value := range row.Parts() {
			if c := &result.Columns[i]; c.Name[0] != '_' {
				values = append(values, textOf(value, &c.Type))
			}
		}
		rows = append(rows, strings.Join(values, " "))
	}
}

func textOf(value cell.Cell, t *cell.Type) string {
	switch {
	case value == nil:
		return "null"
	case t.Kind == cell.Double:
		return fmt.Sprintf("%.9g", value.Float()+0)
	default:
		return string(value.AppendText(nil, t))
	}
}

func (r *rig) rows(sql string) []string {
	r.Helper()
	_, rows, err := r.try(sql)
	require.NoError(r, err, sql)
	return rows
}

// check demands that a view has the columns and rows of a plain query.
func (r *rig) check(name, sql string) {
	r.Helper()
	wantNames, want, err := r.try(sql)
	require.NoError(r, err, sql)
	names, got, err := r.try("select * from " + token.QuoteName(name))
	if assert.NoError(r, err, sql) && assert.Equal(r, wantNames, names, sql) && !slices.Equal(want, got) {
		assert.Equal(r, strings.Join(want, "\n"), strings.Join(got, "\n"), "%s\n%+v", sql, r.status(name).View)
	}
}

func (r *rig) status(name string) status.Table {
	described, err := r.set.Load().Status(r.Context(), name)
	require.NoError(r, err)
	return described
}
