package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/feed/icebergfeed/sourcetest"
	"github.com/frazil-io/frazil/internal/status"
)

// These tests change the topic, the settings or the old table while an import runs, or before it runs again.

// hideNewestFile makes an import stop at the old table's last data file, until restore is called.
func hideNewestFile(t *testing.T, old *sourcetest.Table) (restore func()) {
	t.Helper()
	path := old.DataFiles()[0]
	require.NoError(t, os.Rename(path, path+".away"))
	return func() { require.NoError(t, os.Rename(path+".away", path)) }
}

// awaitRows waits until a table has stored so many rows, whether or not it is served.
func (g *gateway) awaitRows(name string, rows int64) {
	g.t.Helper()
	eventually(g.t, fmt.Sprintf("%s has %d rows", name, rows), func() bool { return g.status(name).Rows == rows })
}

func TestAnImportWithoutAPositionOutlastsItsTopicsOldestRecords(t *testing.T) {
	t.Parallel()
	b, old := newBroker(t), oldTable(t, "n long", `{"n":100}`).Insert(`{"n":101}`)
	committed := time.UnixMilli(old.CurrentSnapshot().TimestampMs)
	for _, name := range []string{"overlaps", "begins_later"} {
		b.topic(name, 1, nil)
		for n, age := range []time.Duration{2 * time.Hour, time.Hour, -time.Millisecond} {
			r := record(name, "", fmt.Sprintf(`{"n":%d}`, n))
			r.Timestamp = committed.Add(-age)
			b.produce(r)
		}
	}
	restore, settings := hideNewestFile(t, old), "key: [n], "+startFrom(old)
	g := newGateway(t, b, tableEntries("overlaps", settings, "begins_later", settings))
	g.awaitRows("overlaps", 1)
	g.awaitRows("begins_later", 1)
	b.expire("overlaps", []int64{1})
	b.expire("begins_later", []int64{2})
	restore()
	for name, want := range map[string][]string{"overlaps": {"1", "2"}, "begins_later": {"2"}} {
		g.awaitRows(name, int64(2+len(want)))
		require.ElementsMatch(t, append(want, "100", "101"), values(g.rows("live."+name), "n"))
		require.Equal(t, name == "begins_later", g.status(name).Incomplete, name)
		g.mustRun("verify", name)
	}
}

func TestAnImportedTableIsIncompleteIfTheOldOneLacksRecords(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	// The sink has stopped, and its table was compacted after the records that Kafka has lost since.
	rewritten := oldTable(t, "n long", `{"n":100}`).Insert(`{"n":101}`)
	stoppedAt := rewritten.CurrentSnapshot().TimestampMs
	eventually(t, "the clock moves", func() bool { return time.Now().UnixMilli() > stoppedAt+1 })
	rewritten.Change(func(x *table.Transaction) error {
		_, err := x.RewriteManifests(t.Context())
		return err
	})
	require.Equal(t, table.OpReplace, rewritten.CurrentSnapshot().Summary.Operation)
	b.topic("compacted", 1, nil)
	for n := range 2 {
		r := record("compacted", "", fmt.Sprintf(`{"n":%d}`, n))
		r.Timestamp = time.UnixMilli(stoppedAt + 1)
		b.produce(r)
	}
	b.expire("compacted", []int64{1})

	marked := oldTable(t, "n long", `{"n":100}`).Change(func(x *table.Transaction) error {
		return x.SetProperties(iceberg.Properties{"frazil.incomplete": "true"})
	})
	b.topic("marked", 1, nil)
	g := newGateway(t, b, tableEntries("compacted", "key: [n], "+startFrom(rewritten), "marked", "key: [n], "+startFrom(marked)))
	for name, want := range map[string]string{"compacted": "now begin after", "marked": "is marked incomplete itself"} {
		t.Run(name, func(t *testing.T) {
			g.rows("live." + name)
			require.Contains(t, strings.Join(g.status(name).Gaps, ""), want)
		})
	}
}

func TestARebuildAppliesNoRecordTwiceAndSkipsNoneSilently(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	catalogs := map[string]*oneTableCatalog{"summed": {}, "was_empty": {}}
	from := func(name, offsets string) string {
		server := httptest.NewServer(catalogs[name])
		t.Cleanup(server.Close)
		return fmt.Sprintf("start_from: {table: db.orders, catalog: %q, catalog_token: s3cret, offsets: %s}", server.URL, offsets)
	}
	old, empty := oldTable(t, "id long, n long", `{"id":1,"n":1}`), sourcetest.New(t, "2", sourcetest.Columns(t, "n long"))
	catalogs["summed"].current.Store(old.Table)
	catalogs["was_empty"].current.Store(empty.Table)
	for _, name := range []string{"summed", "was_empty", "grown", "recreated"} {
		b.topic(name, 1, nil)
		b.produce(record(name, "", `{"id":1,"n":1}`), record(name, "", `{"id":2,"n":2}`))
	}
	summed, fixed := "key: [id], "+from("summed", "[1]"), startFrom(old, "offsets: [1]")
	others := []string{"was_empty", from("was_empty", "[0]"), "grown", fixed, "recreated", fixed}
	g := newGateway(t, b, tableEntries(append(others, "summed", summed)...))
	for _, name := range []string{"summed", "was_empty", "grown", "recreated"} {
		require.Len(t, g.rows("live."+name), 2)
	}

	g.stop()
	catalogs["summed"].current.Store(old.Insert(`{"id":2,"n":2}`).Table) // The sinks have gone on.
	catalogs["was_empty"].current.Store(empty.Insert(`{"n":1}`).Table)
	grow := kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "grown", Count: 2}}}
	_, err := grow.RequestWith(t.Context(), b.client())
	require.NoError(t, err)
	require.NoError(t, b.DeleteTopic("recreated"))
	b.topic("recreated", 1, nil)
	b.reconnect()
	b.numbered("recreated", 7, 8)
	g.configure(tableEntries(append(others, "summed", "aggregate: {n: sum}, "+summed)...))
	g.start()
	for name, want := range map[string][]string{
		"summed": {"1", "2"}, "was_empty": {"1", "2"}, "grown": {"1", "2"}, "recreated": {"1", "8"},
	} {
		t.Run(name, func(t *testing.T) {
			g.mustRun("rebuild", name, "--force")
			var s status.Table
			eventually(t, "the table is live or paused", func() bool {
				s = g.status(name)
				return s.State == status.Live || s.State == status.Paused
			})
			require.Empty(t, s.Message)
			require.ElementsMatch(t, want, values(g.rows("live."+name), "n"))
			require.Equal(t, name == "recreated", g.status(name).Incomplete)
		})
	}
}

func TestRenameIsChangedInTheMiddleOfAnImport(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	old := oldTable(t, "id long, email string, mail string", `{"id":1,"mail":"`+private+`"}`, `{"id":2,"email":"`+private+`"}`)
	restore := hideNewestFile(t, old.Insert(`{"id":3,"email":"`+private+`"}`, `{"id":4,"mail":"`+private+`"}`))
	b.topic("t", 1, nil)
	const secret = "mask_key: 0123456789abcdef\n"
	settings := "key: [id], mask: {Email: hash}, " + startFrom(old)
	g := newGateway(t, b, secret+tableEntries("t", settings))
	g.awaitRows("t", 2)
	g.stop()
	restore()
	g.configure(secret + tableEntries("t", "rename: {mail: email}, "+settings))
	g.start()
	hashes := values(g.rows("live.t"), "email")
	require.Len(t, hashes[0], 64)
	require.Equal(t, []string{hashes[0], hashes[0], hashes[0], hashes[0]}, hashes)
	require.NotContains(t, g.rows("live.t")[0], "mail")
	eventually(t, "the clear values are gone", func() bool { return !g.holdsPrivate() })
}

func TestAnImportShowsThatItAdvancesBeforeItsFirstRow(t *testing.T) {
	t.Parallel()
	b, store := newBroker(t), &fakeGCS{objects: map[string][]byte{}}
	old := sourcetest.NewIn(t, "gs://box/old", store.objects, sourcetest.Columns(t, "n long"))
	old.Insert(`{"n":1}`, `{"n":2}`).DeleteEqual([]string{"n"}, `{"n":2}`).Insert(`{"n":3}`)
	files, err := old.FS(t.Context())
	require.NoError(t, err)
	manifests, err := old.CurrentSnapshot().Manifests(files)
	require.NoError(t, err)
	var deletes string
	for _, manifest := range manifests {
		for entry := range manifest.Entries(files, true) {
			if entry.DataFile().ContentType() != iceberg.EntryContentData {
				deletes = filepath.Base(entry.DataFile().FilePath())
			}
		}
	}
	lastManifest := filepath.Base(manifests[0].FilePath())
	gates := map[string]chan struct{}{lastManifest: make(chan struct{}), deletes: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gate := gates[filepath.Base(r.URL.Path)]; gate != nil {
			select {
			case <-gate:
			case <-t.Context().Done():
			}
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	b.topic("t", 1, nil)
	g := stoppedGateway(t, b, "on_backfill: wait\n"+tableEntries("t", "key: [n], "+startFrom(old)))
	g.env = []string{"STORAGE_EMULATOR_HOST=" + server.Listener.Addr().String()} // so the driver seeks no credentials
	g.start()
	awaitTask := func(want status.Task) {
		t.Helper()
		eventually(t, "the status shows "+want.String(), func() bool {
			task := g.status("t").Task
			return task != nil && *task == want
		})
	}
	awaitTask(status.Task{Kind: status.Listing, DoneRows: 3, TotalRows: 4})
	close(gates[lastManifest])
	awaitTask(status.Task{Kind: status.Preparing, TotalRows: 1})
	close(gates[deletes])
	require.ElementsMatch(t, []string{"1", "3"}, values(g.rows("live.t"), "n"))
}
