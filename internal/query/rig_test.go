//go:build cgo

package query

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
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

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/query/duck"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// TestMain lets the test binary be its own worker, as the gateway's is.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == worker.Argument {
		os.Exit(duck.Work())
	}
	goleak.VerifyTestMain(m)
}

// rig is an engine over real tables, with no Kafka. It is their table.Source, and their lake.
type rig struct {
	*testing.T
	dir     string
	store   *table.Store
	engine  *Engine
	tables  map[string]*table.Table
	writers map[string]*table.Writer
	// columns has the type overrides of all tables.
	columns map[string]string
	// skew is added to the tables' clock, which starts a day ago.
	skew  atomic.Int64
	loads atomic.Int32
	// chunksGiven is how many chunks the last table of the last query gave to DuckDB.
	chunksGiven atomic.Int64

	copies       sync.Map // of a chunk's bytes, by its checksum
	fetchedBytes atomic.Int64
	// beforeFetch, if set, runs before each request to the lake, and may fail it.
	beforeFetch atomic.Pointer[func(context.Context) error]
}

// newRig returns a rig whose engine has the options, or small defaults for those that are zero.
func newRig(t *testing.T, cacheBytes int64, o Options) *rig {
	r := &rig{T: t, dir: t.TempDir(), tables: map[string]*table.Table{}, writers: map[string]*table.Writer{}}
	var err error
	r.store, err = table.OpenStore(disk.OS{}, r.dir, r.now)
	require.NoError(t, err)
	r.store.UseRemote(r.fetch, cacheBytes)
	o.Dir, o.Timeout, o.Threads, o.Log = filepath.Join(r.dir, "sql"), 5*time.Minute, 2, slog.New(auditHandler{rig: r})
	o.GatewayBytes = cmp.Or(o.GatewayBytes, 64<<20)
	o.MaxQueries = max(o.MaxQueries, 1)
	if o.MemoryBytes == 0 {
		o.MemoryBytes = 512 << 20
	}
	r.engine, err = Open(r, o)
	require.NoError(t, err)
	t.Cleanup(func() {
		r.engine.Close()
		for name, each := range r.tables {
			require.Zero(t, each.Leases(), "a lease on %s was not released", name)
		}
		require.NoError(t, r.store.Close())
	})
	return r
}

func (r *rig) now() time.Time { return time.Now().Add(time.Duration(r.skew.Load()) - 24*time.Hour) }

type auditHandler struct {
	slog.Handler
	rig *rig
}

func (auditHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h auditHandler) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "chunks" {
			h.rig.chunksGiven.Store(attr.Value.Int64())
		}
	}
	return nil
}

// create makes a keyed table, whose columns in index get bloom filters and value indexes.
func (r *rig) create(name string, index ...string) {
	options := table.Options{History: time.Hour, LogRetention: time.Hour, MaxSnapshots: 100, BloomColumns: index, Index: index}
	start := table.Progress{Source: name, Positions: []table.Position{{}}, CaughtUp: true}
	created, err := r.store.Create(name, options, start)
	require.NoError(r, err)
	r.tables[name] = created
	r.writers[name], err = created.NewWriter(r.Context(), memory.Budgets{})
	require.NoError(r, err)
}

// commit adds records, each written as "key value", or as "key" for a tombstone. It returns the commit's header.
func (r *rig) commit(name string, records ...string) *table.Header {
	w := r.writers[name]
	offset := &w.Progress.Positions[0].Offset
	var rest []column.Record
	for i, text := range records {
		key, value, upsert := strings.Cut(text, " ")
		rest = append(rest, column.Record{Key: []byte(key), Offset: *offset + int64(i)})
		if upsert {
			rest[i].Value = []byte(value)
		}
	}
	decoder, err := decode.New(decode.Options{Mode: schema.Keyed, Columns: r.columns})
	require.NoError(r, err)
	for len(rest) > 0 {
		state := decode.State{Schema: w.Schema(), Decoding: w.Decoding()}
		result, err := decoder.Decode(r.Context(), state, rest, w.PreviousIn(r.Context()))
		require.NoError(r, err)
		require.NoError(r, w.Append(r.Context(), result.Batch, result.State.Decoding))
		rest = rest[result.Records:]
	}
	*offset += int64(len(records))
	require.NoError(r, w.Commit())
	return r.tables[name].Head().Header
}

// roll copies the chunks of table t to the lake, checking each as a roll does, and lets the cache evict them.
func (r *rig) roll() (bytes int64) {
	t := r.tables["t"]
	for _, c := range t.Chunks() {
		require.NoError(r, t.CheckChunk(r.Context(), c.ID))
		file, _, err := t.OpenChunk(r.Context(), c.ID)
		require.NoError(r, err)
		contents, err := io.ReadAll(file)
		require.NoError(r, err)
		require.NoError(r, file.Close())
		r.copies.Store(c.Checksum, contents)
		t.Copied(c.ID)
		bytes += c.Bytes
	}
	return bytes
}

func (r *rig) fetch(ctx context.Context, _ chunkstore.TableID, c *chunk.Chunk, offset, length int64) (io.ReadCloser, error) {
	if before := r.beforeFetch.Load(); before != nil {
		if err := (*before)(ctx); err != nil {
			return nil, err
		}
	}
	stored, ok := r.copies.Load(c.Checksum)
	if !ok {
		return nil, fs.ErrNotExist
	}
	contents := stored.([]byte)[offset:]
	if length >= 0 {
		contents = contents[:length]
	}
	r.fetchedBytes.Add(int64(len(contents)))
	return io.NopCloser(bytes.NewReader(contents)), nil
}

func (r *rig) Names(context.Context) []string { return slices.Sorted(maps.Keys(r.tables)) }

func (r *rig) Load(ctx context.Context, name string) (table.Loaded, error) {
	r.loads.Add(1)
	return r.Peek(ctx, name, table.Moment{})
}

func (r *rig) LoadWithin(ctx context.Context, name string, _ time.Duration) (table.Loaded, error) {
	return r.Load(ctx, name)
}

func (r *rig) AwaitKeyIndex(context.Context, string) error { return nil }

func (r *rig) Recent(ctx context.Context, name string) (table.Loaded, error) {
	return r.Load(ctx, name)
}

func (r *rig) Peek(_ context.Context, name string, at table.Moment) (table.Loaded, error) {
	t, ok := r.Table(name)
	if !ok {
		return table.Loaded{}, fmt.Errorf("%w: %s", table.ErrNoTable, name)
	}
	lease, err := t.LeaseAt(at)
	return table.Loaded{Lease: lease}, err
}

func (r *rig) Table(name string) (*table.Reader, bool) {
	t, ok := r.tables[name]
	if !ok {
		return nil, false
	}
	return t.Reader, true
}

func request(sql string, params ...Param) Request {
	return Request{Caller: auth.Anyone(), SQL: sql, Params: params}
}

// try returns a query's rows as text, with a comma between values and a space between rows.
func (r *rig) try(request Request) (string, error) {
	rows, err := r.engine.Run(r.Context(), request)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var lines []string
	for {
		row, err := rows.Next()
		if row == nil {
			return strings.Join(lines, " "), err
		}
		var values []string
		for i, value := range row.Parts() {
			values = append(values, string(value.AppendJSON(nil, &rows.Columns[i].Type)))
		}
		lines = append(lines, strings.Join(values, ","))
	}
}

func (r *rig) query(sql string, params ...Param) string {
	r.Helper()
	rows, err := r.try(request(sql, params...))
	require.NoError(r, err, sql)
	return rows
}

// scan is query, but reads chunks whatever indexes there are.
func (r *rig) scan(sql string, params ...Param) string {
	r.Helper()
	rows, err := r.try(scanning(request(sql, params...)))
	require.NoError(r, err, sql)
	return rows
}

func scanning(r Request) Request {
	r.scansOnly, r.NoResultCache = true, true
	return r
}

func requireCode(t *testing.T, code string, err error, about string) {
	t.Helper()
	var fault *Error
	require.ErrorAs(t, err, &fault, about)
	require.Equal(t, code, fault.Code, "%s: %v", about, err)
}

var seeds = flag.Int("seeds", 1, "how many seeds the test of random queries takes")

// maintain compacts a table, and builds its row store and indexes, until there is nothing left to do.
func (r *rig) maintain(name string) {
	for more := true; more; {
		var err error
		more, err = r.tables[name].Maintain(r.Context(), false)
		require.NoError(r, err)
	}
}
