package test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

// fieldID returns the id of the field with a dotted name in a table, which must have it.
func (g *gateway) fieldID(table, name string) int {
	g.t.Helper()
	field, ok := g.load(table).Schema().FindFieldByName(name)
	require.True(g.t, ok, "%s has no field %s", table, name)
	return field.ID
}

func TestRenameGivesAColumnAnotherName(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLake(t)
	b.topic("t", 1, compacted)
	g := newGateway(t, b, "tables: {t: {index: [ht]}}", l.flag())
	b.produce(
		record("t", `{"id":1,"site":"a"}`, `{"ht":10,"top":{"w":1}}`),
		record("t", `{"id":2,"site":"a"}`, `{"ht":20,"top":{"w":2}}`))
	ids, files := []int{g.fieldID("live.t", "ht"), g.fieldID("live.t", "top.w")}, g.dataFiles()
	g.mustRun("roll", "t")
	stream := g.mirror("t", "")
	stream.catchUp()

	g.configure("tables: {t: {rename: {ht: height, site: farm, top.w: width}, index: [height], lookup_prefix: [farm]}}")
	g.mustRun("reload")
	for _, table := range []string{"live.t", "log.t"} {
		require.Equal(t, ids, []int{g.fieldID(table, "height"), g.fieldID(table, "top.width")})
	}
	check := func(want ...string) {
		t.Helper()
		const columns = "id farm height top"
		requireColumns(t, g.rows("live.t"), columns, want...)
		g.mustRun("roll", "t")
		requireColumns(t, g.scan(l.load(t, "live/t")), columns, want...)
		require.JSONEq(t, `[[10,1]]`, g.sql("SELECT height, top.width FROM live.t WHERE farm = 'a' AND id = 1"))
		for _, found := range g.lookup("t", `{"id":1,"site":"a"}`, `{"id":1,"farm":"a"}`, `{"farm":"a"}`) {
			require.Contains(t, found, `"height":10,"top":{"width":1}`)
		}
		require.Empty(t, g.status("t").Warnings)
		g.expectVerified("t")
	}
	check(`[1,"a",10,{"width":1}]`, `[2,"a",20,{"width":2}]`)
	require.Equal(t, files, g.dataFiles())
	require.Empty(t, stream.catchUp(), "a rename changes no row")

	b.produce(record("t", `{"id":2,"farm":"a"}`, `{"height":21,"top":{"width":3}}`))
	check(`[1,"a",10,{"width":1}]`, `[2,"a",21,{"width":3}]`)
	changes := stream.catchUp()
	require.Len(t, changes, 1)
	require.Contains(t, changes[0], `update {"id":2,"site":"a"} {"height":21,"top":{"width":3}`)
	preview, _ := run(t, "preview", "t", "--brokers", b.address(), "--config", g.path("frazil.yaml"))
	require.Contains(t, preview, "height")
	require.NotRegexp(t, `\bht\b`, preview)

	g.mustRun("rebuild", "t")
	check(`[1,"a",10,{"width":1}]`, `[2,"a",21,{"width":3}]`)
}

func TestRenameJoinsARenamedSourceColumn(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLake(t)
	for _, topic := range []string{"t", "masked", "doubled", "both"} {
		b.topic(topic, 1, compacted)
	}
	const masks = "mask_key: 0123456789abcdef\ntables:\n  masked: {mask: {nick: hash}}\n"
	const secret = "qz7@xv.example"
	g := newGateway(t, b, masks, l.flag())
	b.produce(
		record("t", `{"id":1}`, `{"nick":"elm"}`), record("masked", `{"id":1}`, `{"nick":"`+secret+`"}`),
		record("doubled", `{"nick":1}`, `{}`), record("doubled", `{"title":1}`, `{}`),
		record("both", `{"id":1}`, `{"nick":"elm","title":"fir"}`))
	id := g.fieldID("live.t", "nick")
	b.produce(
		record("t", `{"id":2}`, `{"title":"fir","rating":4}`), record("masked", `{"id":2}`, `{"title":"`+secret+`"}`))
	stream := g.mirror("t", "before=true")
	stream.catchUp()
	require.Contains(t, g.lookup("t", "2")[0], `"title":"fir"`)
	for _, table := range []string{"t", "masked", "doubled", "both"} {
		g.load("live." + table)
		g.mustRun("roll", table)
	}
	require.True(t, l.holds(secret))

	g.reconfigure(masks + `  "*": {rename: {nick: title}}`)
	require.Equal(t, id, g.fieldID("live.t", "title"))
	require.NotContains(t, g.load("live.t").Schema().String(), "nick")
	b.produce(record("t", `{"id":3}`, `{"nick":"oak","size":5}`))
	const columns = "id title rating size"
	want := []string{`[1,"elm",null,null]`, `[2,"fir",4,null]`, `[3,"oak",null,5]`}
	requireColumns(t, g.rows("live.t"), columns, want...)
	requireColumns(t, g.rows("log.t"), columns, want...)
	g.mustRun("roll", "t")
	requireColumns(t, g.scan(l.load(t, "live/t")), columns, want...)
	require.JSONEq(t, `[["elm",null],["fir",4],["oak",null]]`, g.sql("SELECT title, rating FROM live.t ORDER BY id"))
	require.Contains(t, g.lookup("t", "2")[0], `"title":"fir","id":2,"rating":4`)
	require.Len(t, stream.catchUp(), 3, "two updates and an insert")
	require.Contains(t, strings.Join(stream.state(), "\n"), `"title":"elm"`)
	g.expectVerified("t")

	hashes := values(g.rows("live.masked"), "title")
	require.Len(t, hashes[0], 64)
	require.Equal(t, []string{hashes[0], hashes[0]}, hashes)
	g.mustRun("roll", "masked")
	files, _ := filesUnder(g.path("data"))
	rolled, _ := filesUnder(string(l))
	maps.Copy(files, rolled)
	require.Empty(t, slices.DeleteFunc(slices.Collect(maps.Keys(files)), func(path string) bool {
		contents, _ := os.ReadFile(path) // A file may go at any time.
		return !strings.Contains(string(contents), secret)
	}))
	g.expectVerified("masked")

	require.Contains(t, g.await("both", status.Settings).Message, "a stored row cannot be joined")
	require.Equal(t, 3, strings.Count(g.log(), "the table is rewritten"), "a refused join is tried only once")
	require.Contains(t, g.await("doubled", status.Settings).Message, "frazil rebuild doubled")
	g.mustRun("rebuild", "doubled")
	require.Equal(t, []string{"1"}, values(g.rows("live.doubled"), "title"))
}

func TestARetryJoinsTheColumnsOfANewEntryFirst(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", "1", `{"a":1}`), record("t", "2", `{"b":2}`), record("t", "3", `{"b":3,"n":1,"n":2}`))
	g := newGateway(t, b, "")
	require.Len(t, g.rows("rejected.t"), 1)
	require.NoError(t, b.DeleteTopic("t")) // so that no record is read between the change and the retry
	g.reconfigure(tableEntries("t", "rename: {a: b}, on_repeated_field: last"))
	g.await("t", status.TopicDeleted)
	g.mustRun("retry", "t")
	requireColumns(t, g.scan(g.load("live.t")), "b", "[1]", "[2]", "[3]")
}

func TestAnyNodeKnowsBothNamesOfRename(t *testing.T) {
	t.Parallel()
	const config = `tables: {"*": {rename: {a: b}}}`
	c := newCluster(t, 2)
	entry := c.add(config)
	c.add(config)
	c.settle(entry, 2)
	for _, table := range c.tables {
		c.broker.produce(record(table, "j", `{"a":1}`), record(table, "k", `{"b":2}`))
		require.JSONEq(t, "[[1],[2]]", entry.sql("SELECT b FROM "+table+" WHERE b > 0 ORDER BY b"))
		found := entry.ask(table, `{"fresh": true, "keys": ["j"], "columns": ["a"]}`)
		require.JSONEq(t, `{"b": 1}`, string(found.Rows[0]))
	}
}

func TestRenameMatchesAnImportedTableToItsTopic(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	old := oldTable(t, "cust_id int, cust_name string",
		`{"cust_id":1,"cust_name":"old"}`, `{"cust_id":2,"cust_name":"old"}`)
	for _, topic := range []string{"by_record", "by_setting"} {
		b.topic(topic, 1, compacted)
		b.produce(record(topic, `{"id":2}`, `{"id":2,"name":"new"}`))
	}
	settings := "rename: {cust_id: id, cust_name: name}, " + startFrom(old, "offsets: [0]")
	g := newGateway(t, b, tableEntries("by_record", settings, "by_setting", "key: [id], "+settings))
	for _, table := range []string{"by_record", "by_setting"} {
		requireColumns(t, g.rows("live."+table), "id name", `[1,"old"]`, `[2,"new"]`)
		require.NotContains(t, g.load("live."+table).Schema().String(), "cust_")
		require.Contains(t, g.lookup(table, `{"id":1}`)[0], `"name":"old"`)
		require.Empty(t, g.status(table).Warnings)
		g.expectVerified(table)
	}
}

func TestARebuildFromStoredRowsTakesEitherNameOfRename(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", "1", `{"n":"1","a":"x"}`), record("t", "2", `{"n":"2","b":"x"}`))
	g := newGateway(t, b, "")
	g.load("live.t")
	const secret, renames = "mask_key: 0123456789abcdef\n", "rename: {a: b, n: m}, "
	check := func() {
		t.Helper()
		hashes := values(g.rows("live.t"), "b")
		require.Len(t, hashes[0], 64)
		require.Equal(t, []string{hashes[0], hashes[0]}, hashes)
		g.expectVerified("t")
	}

	// The entries come together with a mask, which the table cannot take by itself.
	g.reconfigure(secret + tableEntries("t", renames+"mask: {b: hash}"))
	g.mustRun("rebuild", "t", "--from", "stored", "--force")
	check()
	g.reconfigure(secret + tableEntries("t", renames+"mask: {a: hash}, columns: {m: int}, key: [m]"))
	g.mustRun("rebuild", "t", "--from", "stored", "--force")
	b.produce(record("t", "3", `{"m":2,"a":"x"}`))
	requireColumns(t, g.rows("live.t"), "m", "[1]", "[2]")
	check()
}
