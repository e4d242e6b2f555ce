//go:build cgo

package test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/iceberg-go/catalog"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

// requireGone requires that the gateway has no such table, neither for readers nor on its disk.
func (g *gateway) requireGone(name string) {
	g.t.Helper()
	require.NotContains(g.t, g.names(), name)
	_, err := g.catalog().LoadTable(g.t.Context(), []string{"live", name})
	require.ErrorIs(g.t, err, catalog.ErrNoSuchTable)
	require.NoDirExists(g.t, g.path("data", "tables", name))
}

// filesOf returns the paths of the files in a table's cold tables.
func (l lakeDir) filesOf(name string) []string {
	paths, _ := filepath.Glob(l.path("[a-z]*", name, "*", "*")) // the pattern is valid
	return paths
}

func (g *gateway) restartEmpty() {
	g.kill()
	require.NoError(g.t, os.RemoveAll(g.path("data")))
	g.start()
}

func TestADroppedTableLeavesNothingAndStaysDropped(t *testing.T) {
	t.Parallel()
	b, l, at := twoTopics(t), newLake(t), newPorts(t)
	g := newGateway(t, b, "lake_views: [log, deleted, rejected]", append(at.flags(), l.flag())...)
	open, uuid := g.openAll(at, "none", "t"), g.load("live.t").Metadata().TableUUID()
	writePrivate(b)
	g.mustRun("roll", "t", "payroll")
	require.True(t, g.holdsPrivate())
	batches := open.doGet()
	_, err := batches.Recv()
	require.NoError(t, err)
	theirs, others := l.path("live", "t", "data", "theirs.parquet"), l.filesOf("payroll")
	require.NoError(t, os.WriteFile(theirs, nil, 0o600))

	require.Contains(t, g.mustRun("drop", "T"), "Table t is dropped")
	g.requireGone("t")
	require.False(t, g.holdsPrivate())
	require.False(t, l.holds(private))
	require.Equal(t, []string{theirs}, l.filesOf("t"))
	require.Equal(t, others, l.filesOf("payroll"))
	require.Contains(t, g.log(), "event=drop")

	lines, err := io.ReadAll(open.lines)
	require.NoError(t, err)
	require.Contains(t, string(lines), "no such table: t. It was dropped")
	for err == nil {
		_, err = batches.Recv()
	}
	require.ErrorContains(t, err, "NotFound")
	_, err = open.sql.Exec(t.Context(), "select * from t")
	require.ErrorContains(t, err, "no such table")
	response, _ := g.get("/api/v1/tables/t/lookup?key=1")
	require.Equal(t, http.StatusNotFound, response.StatusCode)

	require.Regexp(t, "t: .dropped. the table was dropped at .*frazil rebuild t", g.mustRun("status", "--check"))
	_, metrics := g.get("/metrics")
	require.NotContains(t, metrics, "frazil_fault{")
	g.mustRun("drop", "t")
	g.refuses("no such table", "drop", "nothing")

	g.kill()
	g.start()
	g.requireGone("t")
	g.restartEmpty()
	g.requireGone("t")
	require.Equal(t, status.Dropped, g.status("t").Cause)

	g.mustRun("rebuild", "t", "--wait")
	require.Len(t, g.rows("live.t"), 3)
	require.NotEqual(t, uuid, g.load("live.t").Metadata().TableUUID())
	g.mustRun("roll", "t")
	require.Len(t, g.scan(l.load(t, "live/t")), 3)
	g.restartEmpty()
	require.Len(t, g.rows("live.t"), 3)
}

func TestADropNeedsForceWhereRowsCouldBeLost(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	for _, topic := range []string{"expired", "deleted", "Is.Damaged", "unserved", "unknown"} {
		b.topic(topic, 1, nil)
		b.numbered(topic, 1, 3)
	}
	g := newGateway(t, b, "")
	for _, name := range g.names() {
		require.Len(t, g.rows("live."+name), 3)
	}
	g.kill()
	b.expire("expired", []int64{2})
	_, err := b.admin.DeleteTopic(t.Context(), "deleted")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(g.path("data", "tables", "is_damaged", "base"), []byte("junk"), 0o600))
	g.configure("topics: expired|deleted|Is.Damaged|unknown")
	g.start()

	g.mustRun("drop", "unserved")
	g.requireGone("unserved")
	g.refuses("topics leaves out", "rebuild", "unserved")
	for name, why := range map[string]string{
		"expired": "2 of its 3 rows", "deleted": "no longer has topic deleted", "is_damaged": "cannot be read",
	} {
		g.refuses(why, "drop", name)
		require.DirExists(t, g.path("data", "tables", name))
		g.mustRun("drop", name, "--force")
		g.requireGone(name)
	}
	g.refuses("has no topic deleted", "rebuild", "deleted")
	g.kill()
	g.configure("")
	g.start()
	require.Equal(t, []string{"unknown"}, g.names())
	g.mustRun("rebuild", "is_damaged", "--wait")
	require.Len(t, g.rows("live.is_damaged"), 3)

	b.Close()
	g.refuses("cannot say", "drop", "unknown")
	g.mustRun("rename", "unknown", "known")
	require.Len(t, g.scan(g.load("live.known")), 3)
	g.mustRun("drop", "known", "--force")
	require.NoDirExists(t, g.path("data", "tables", "known"))
}

func TestADropReachesATableThatIsOnlyInTheLakeButNotAnothers(t *testing.T) {
	t.Parallel()
	b, l := twoTopics(t), newLake(t)
	first := newGateway(t, b, "", l.flag())
	first.mustRun("roll", "t", "payroll")
	second := newGateway(t, b, "topics: t", l.flag())
	second.mustRun("roll", "t")

	files := l.filesOf("t")
	first.refuses("another gateway", "drop", "t", "--force")
	first.refuses("another gateway", "rename", "t", "u")
	require.Equal(t, files, l.filesOf("t"))
	require.Len(t, first.rows("live.t"), 2)
	first.kill()

	b.expire("payroll", []int64{1})
	second.refuses("--force", "drop", "payroll")
	require.NotEmpty(t, l.filesOf("payroll"))
	second.mustRun("drop", "payroll", "--force")
	require.Empty(t, l.filesOf("payroll"))
	first.start()
	first.requireGone("payroll")
}

func TestARenamedTableKeepsWhatKafkaHasLost(t *testing.T) {
	t.Parallel()
	b, l := twoTopics(t), newLake(t)
	g := newGateway(t, b, "lake_views: [log]", l.flag())
	g.mustRun("roll", "t")
	uuid := g.load("live.t").Metadata().TableUUID()
	g.restartEmpty() // so that the first rows are only in the lake
	b.numbered("t", 3, 3)
	g.load("live.t")
	before := g.status("t")
	b.expire("t", []int64{3})
	stream := g.with("", http.MethodGet, "/api/v1/tables/t/changes?from=now", "")
	defer stream.Body.Close()

	g.refuses("taken by the table of payroll", "rename", "t", "payroll")
	g.refuses("a-z, 0-9 and _", "rename", "t", "live.u")
	g.refuses("has that name already", "rename", "t", "T")
	require.Contains(t, g.mustRun("rename", "t", "Orders"), "now called orders, and has 3 rows")
	g.mustRun("rename", "t", "orders")
	lines, err := io.ReadAll(stream.Body)
	require.NoError(t, err)
	require.Contains(t, string(lines), "It was renamed to orders")

	requireRenamed := func(rows int) {
		t.Helper()
		g.requireGone("t")
		require.Empty(t, l.filesOf("t"))
		require.Len(t, g.rows("live.orders"), rows)
		require.Equal(t, uuid, g.load("live.orders").Metadata().TableUUID())
		require.Empty(t, g.status("orders").Warnings)
	}
	requireRenamed(3)
	require.Equal(t, before.Epoch, g.status("orders").Epoch)
	require.Len(t, g.scan(l.load(t, "live/orders")), 3)
	require.Len(t, g.scan(l.load(t, "log/orders")), 3)
	b.numbered("t", 4, 4)
	g.kill()
	g.start()
	requireRenamed(4)
	g.restartEmpty()
	requireRenamed(4)

	// A table takes the place of one that has been dropped, whose topic must not get it back.
	g.mustRun("drop", "payroll")
	g.mustRun("rename", "orders", "payroll")
	g.restartEmpty()
	require.Equal(t, []string{"payroll"}, g.names())
	require.Len(t, g.rows("live.payroll"), 4)
	require.Len(t, g.scan(l.load(t, "live/payroll")), 4)
	require.NotContains(t, g.mustRun("status"), "name_clash")
}

func TestARenameChangesNoSettings(t *testing.T) {
	t.Parallel()
	b := twoTopics(t)
	writePrivate(b)
	const key = "mask_key: 0123456789abcdef\n"
	g := newGateway(t, b, key+"tables: {t: {name: people}, people: {mask: {email: hash, note: drop}}}")
	require.Len(t, g.rows("live.people"), 3)
	g.refuses("has name: people for topic t", "rename", "people", "users")

	g.reloadWith(key + "tables: {t: {name: users}, people: {mask: {email: hash, note: drop}}}")
	require.Contains(t, strings.Join(g.await("people", "").Warnings, "\n"), "frazil rename people users")
	g.refuses(`tables: {"t": {...}}`, "rename", "people", "users")

	g.reloadWith(masked)
	g.mustRun("rename", "people", "users")
	writePrivate(b)
	require.Len(t, g.rows("live.users"), 3)
	require.False(t, g.holdsPrivate())

	// An entry for the new name counts from now on, and keeps the table from leaving it.
	withEntry := key + "tables: {t: {mask: {email: hash, note: drop}}, users: {mask: {n: hash}}}"
	require.Equal(t, []string{"users"}, g.reloadWith(withEntry).Changed)
	g.await("users", status.Settings)
	g.refuses("would have other settings", "rename", "users", "t")
}

func TestARenameNeedsAdminForBothNames(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), `auth: {clients: [{id: ana, secret: s3cret, read: [t*], admin: true},
  {id: bo, secret: s3cret, read: ["*"]}]}`)
	as := func(id string, args ...string) []string {
		return append(args, "--client-id", id, "--client-secret", "s3cret")
	}
	g.refuses("needs admin", as("bo", "drop", "t")...)
	g.refuses("needs admin", as("bo", "rename", "t", "t2")...)
	g.refuses(`needs admin on table "payroll"`, as("ana", "rename", "payroll", "t2")...)
	g.refuses(`needs admin on table "u"`, as("ana", "rename", "t", "u")...)
	g.mustRun(as("ana", "rename", "t", "t2")...)
	require.Regexp(t, `rename.*table.{1,3}t\W+to.{1,3}t2`, g.log())
}

func TestDropsAndRenamesReachEveryNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.add("")
	c.add("")
	c.settle(c.all[0], 2)
	for _, name := range c.tables {
		c.broker.numbered(name, 1, 3)
	}
	owner, other := c.firstTablesOwner(c.all[0])
	require.Equal(t, "[[6]]", other.sql("select sum(n) from t0"))
	uuid := other.load("live.t0").Metadata().TableUUID()
	c.broker.expire("t0", []int64{3})

	name := "t0"
	for _, newName := range []string{"a", "b", "c", "t0"} { // some of which belong to the other node
		other.mustRun("rename", name, newName)
		for _, g := range c.all {
			g.requireGone(name)
			require.Equal(t, "[[6]]", g.sql("select sum(n) from "+newName))
			require.Equal(t, uuid, g.load("live."+newName).Metadata().TableUUID())
		}
		require.Empty(t, c.lake.filesOf(name))
		require.Len(t, other.scan(c.lake.load(t, "live/"+newName)), 3)
		name = newName
	}

	owner, other = c.firstTablesOwner(owner)
	other.refuses("3 of its 3 rows", "drop", "t0")
	other.mustRun("drop", "t0", "--force")
	for _, g := range c.all {
		g.requireGone("t0")
		require.Equal(t, status.Dropped, g.status("t0").Cause)
		replicas, _ := filesUnder(g.path("data", "replicas"))
		require.Empty(t, replicas)
	}
	require.Empty(t, c.lake.filesOf("t0"))
	c.broker.numbered("t0", 4, 4)
	other.mustRun("rebuild", "t0", "--wait")
	require.Len(t, owner.rows("live.t0"), 1)

	// A node that is away during a drop follows when it is back, even though the name is in use again.
	c.tables = []string{"t1", "t0"}
	owner, other = c.firstTablesOwner(owner)
	uuid = owner.load("live.t0").Metadata().TableUUID()
	owner.stop()
	c.settle(other, 1)
	other.mustRun("drop", "t0", "t1", "--force")
	other.mustRun("rebuild", "t0", "--wait")
	owner.start()
	owner.requireGone("t1")
	require.NotEqual(t, uuid, owner.load("live.t0").Metadata().TableUUID())
	setAside, _ := filepath.Glob(owner.path("data", "tables", "*.aside-*"))
	require.Empty(t, setAside)
}

func TestANewMaskOnStoredRowsLeavesEachColdTableOneSnapshot(t *testing.T) {
	t.Parallel()
	b, l := twoTopics(t), newLake(t)
	const views = "lake_views: [log, deleted, rejected]\n"
	g := newGateway(t, b, views, l.flag())
	g.mustRun("roll", "t")
	writePrivate(b)
	g.mustRun("roll", "t")
	earlier, logged := l.filesOf("t"), len(g.scan(l.load(t, "log/t")))

	g.reloadWith(views + masked)
	g.mustRun("rebuild", "t", "--from", "stored")
	for _, namespace := range []string{"live", "log", "deleted", "rejected"} {
		require.Len(t, l.load(t, namespace+"/t").Metadata().Snapshots(), 1, namespace)
	}
	require.Len(t, g.scan(l.load(t, "log/t")), logged)
	for _, path := range earlier {
		if filepath.Base(path) != "version-hint.text" {
			require.NoFileExists(t, path)
		}
	}
}
