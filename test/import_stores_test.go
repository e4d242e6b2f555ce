package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/feed/icebergfeed/sourcetest"
	"github.com/frazil-io/frazil/internal/status"
)

// oneTableCatalog is a REST catalog that has the table db.orders, and asks for a token.
type oneTableCatalog struct{ current atomic.Pointer[table.Table] }

func (c *oneTableCatalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	current := c.current.Load()
	switch {
	case r.Header.Get("Authorization") != "Bearer s3cret":
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/v1/config":
		fmt.Fprint(w, `{"defaults": {}, "overrides": {}}`)
	case r.URL.Path == "/v1/namespaces/db/tables/orders" && r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(map[string]any{"metadata-location": current.MetadataLocation(), "metadata": current.Metadata()})
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func TestAnImportKeepsToItsSnapshotWhileItMovesBetweenNodes(t *testing.T) {
	t.Parallel()
	c, catalog := newCluster(t, 1), &oneTableCatalog{}
	server := httptest.NewServer(catalog)
	t.Cleanup(server.Close)
	old := oldTable(t, "n long", `{"n":1}`)
	second := old.Insert(`{"n":2}`).DataFiles()[0]
	require.NoError(t, os.Rename(second, second+".away"))
	catalog.current.Store(old.Table)
	c.broker.topic("expired", 1, compacted)
	from := fmt.Sprintf("key: [n], start_from: {table: db.orders, catalog: %q, catalog_token: s3cret}", server.URL)
	config := tableEntries("t0", from, "expired", from)
	first := c.add(config)
	for _, name := range []string{"t0", "expired"} {
		eventually(t, "the first file is imported", func() bool {
			response, _ := first.get("/api/v1/tables/" + name)
			return response.StatusCode == http.StatusOK && first.status(name).Rows == 1
		})
	}

	catalog.current.Store(old.Insert(`{"n":3}`).Table)
	next := c.add(tableEntries("t0", from, "expired", strings.Replace(from, "s3cret", "wrong", 1)))
	first.stop()
	require.NoError(t, os.Rename(second+".away", second))
	eventually(t, "the other node ends the import", func() bool {
		response, _ := next.get("/v1/namespaces/live/tables/t0")
		return response.StatusCode == http.StatusOK
	})
	require.ElementsMatch(t, []string{"1", "2"}, values(next.rows("log.t0"), "n"))

	old.Change(func(x *table.Transaction) error {
		return x.ExpireSnapshots(table.WithRetainLast(1), table.WithOlderThan(0))
	})
	catalog.current.Store(old.Table)
	next.configure(config)
	next.mustRun("reload")
	eventually(t, "the status says so", func() bool {
		return strings.Contains(next.status("expired").Message, "has expired")
	})
	next.mustRun("rebuild", "expired")
	require.ElementsMatch(t, []string{"1", "2", "3"}, values(next.rows("live.expired"), "n"))
	require.NotContains(t, first.log()+next.log(), "s3cret")
}

func TestARebuildImportsTheSnapshotThatItsOffsetsBelongTo(t *testing.T) {
	t.Parallel()
	b, catalog := newBroker(t), &oneTableCatalog{}
	server := httptest.NewServer(catalog)
	t.Cleanup(server.Close)
	old := oldTable(t, "n long", `{"n":1}`)
	catalog.current.Store(old.Table)
	b.topic("t", 1, nil)
	b.numbered("t", 1, 2)
	g := newGateway(t, b, tableEntries("t",
		fmt.Sprintf("start_from: {table: db.orders, catalog: %q, catalog_token: s3cret, offsets: [1]}", server.URL)))
	require.ElementsMatch(t, []string{"1", "2"}, values(g.rows("live.t"), "n"))
	catalog.current.Store(old.Insert(`{"n":2}`).Table) // The sink has gone on.
	g.mustRun("rebuild", "t")
	require.ElementsMatch(t, []string{"1", "2"}, values(g.rows("live.t"), "n"))

	old.Change(func(x *table.Transaction) error {
		return x.ExpireSnapshots(table.WithRetainLast(1), table.WithOlderThan(0))
	})
	catalog.current.Store(old.Table)
	out, code := g.run("rebuild", "t")
	require.NotZero(t, code)
	require.Contains(t, out, "has expired")
}

func TestAnImportFromABucketShowsItsProgress(t *testing.T) {
	t.Parallel()
	b, store := newBroker(t), &fakeGCS{objects: map[string][]byte{}}
	// The gate holds back the last data file, which is too late in the table to be fetched with the first.
	const files = 17
	var last atomic.Value
	last.Store("no file")
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, last.Load().(string)) {
			<-gate
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(open)

	old := sourcetest.NewIn(t, "gs://box/old", store.objects, sourcetest.Columns(t, "n long"))
	for n := range files {
		old.Insert(fmt.Sprintf(`{"n":%d}`, n))
	}
	last.Store(filepath.Base(old.DataFiles()[0]))
	b.topic("t", 1, nil)
	g := stoppedGateway(t, b, "on_backfill: wait\nmax_wait: 10s\n"+tableEntries("t", "key: [n], "+startFrom(old)))
	g.env = []string{"STORAGE_EMULATOR_HOST=" + server.Listener.Addr().String()} // so the driver seeks no credentials
	g.start()
	want := status.Task{Kind: status.Importing, DoneRows: files - 1, TotalRows: files}
	eventually(t, "the status shows the import", func() bool {
		s := g.status("t")
		return s.Task != nil && *s.Task == want && s.State == status.Backfilling
	})
	out, _ := g.run("status", "t")
	require.Contains(t, out, "importing 16 of 17 rows")
	open()
	require.Len(t, g.rows("live.t"), files)
	require.Nil(t, g.status("t").Task)
}

func TestImportedRowsAreRetriedAndCorrected(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	old := oldTable(t, "id long, day string, at timestamptz",
		`{"id":1,"day":"2024-01-01"}`, `{"id":2,"day":"soon","at":"2024-01-01T00:00:00Z"}`, `{"id":3,"day":"soon"}`)
	b.produce(record("t", `{"id":3}`, `{"id":3,"day":"2024-03-03"}`))
	g := newGateway(t, b, tableEntries("t", "columns: {day: date}, "+startFrom(old)))
	require.Len(t, g.rows("rejected.t"), 2)
	require.NoError(t, os.RemoveAll(old.Location()))
	g.reconfigure(tableEntries("t", "columns: {day: string}"))
	g.mustRun("rebuild", "t", "--from", "stored")
	g.mustRun("retry", "t")
	b.produce(record("t", `{"id":1}`, `{"id":1,"day":"later","at":"2025-01-01T00:00:00Z"}`))
	requireColumns(t, g.rows("live.t"), "id day at",
		`[1,"later","2025-01-01T00:00:00Z"]`, `[2,"soon","2024-01-01T00:00:00Z"]`, `[3,"2024-03-03",null]`)
	g.mustRun("verify", "t")
}
