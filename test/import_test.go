package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/feed/icebergfeed/sourcetest"
	"github.com/frazil-io/frazil/internal/status"
)

// oldTable returns a table of version 2 with the columns, and one file of the rows.
func oldTable(t *testing.T, columns string, rows ...string) *sourcetest.Table {
	t.Helper()
	return sourcetest.New(t, "2", sourcetest.Columns(t, columns)).Insert(rows...)
}

// startFrom returns the setting that names the table's current metadata file. more are other parts of that setting.
func startFrom(old *sourcetest.Table, more ...string) string {
	return fmt.Sprintf("start_from: {%s}", strings.Join(append(more, fmt.Sprintf("metadata: %q", old.MetadataLocation())), ", "))
}

// tableEntries returns a config file from names and their settings in turn.
func tableEntries(namesAndSettings ...string) string {
	config := "tables:\n"
	for i := 0; i < len(namesAndSettings); i += 2 {
		config += fmt.Sprintf("  %s: {%s}\n", namesAndSettings[i], namesAndSettings[i+1])
	}
	return config
}

// reconfigure restarts the gateway with another config file.
func (g *gateway) reconfigure(config string) {
	g.t.Helper()
	g.stop()
	g.configure(config)
	g.start()
}

// awaitMessage waits until a table has stopped for the cause, with a message that has each of the parts.
func (g *gateway) awaitMessage(name string, cause status.Cause, parts ...string) {
	g.t.Helper()
	message := g.await(name, cause).Message
	for _, part := range parts {
		require.Contains(g.t, message, part, "table %s", name)
	}
}

func TestATableStartsFromAnIcebergTable(t *testing.T) {
	t.Parallel()
	b, lake := newBroker(t), newLake(t)
	b.topic("t", 1, nil)
	old := oldTable(t, "id int, v string, total decimal(9,2), at timestamptz, never date",
		`{"id":1,"v":"old","total":"1.50","at":"2020-01-01T00:00:00Z"}`, `{"id":2,"v":"old"}`, `{"id":3,"v":"old"}`,
		`{"id":4,"v":"old"}`, `{"id":5,"v":"old"}`, `{"id":6,"v":"old"}`, `{"v":"no key"}`)
	old.DeleteWhere(iceberg.EqualTo(iceberg.Reference("id"), int32(4))).DeleteEqual([]string{"id"}, `{"id":5}`)
	old.Insert(`{"id":6,"v":"newer"}`)
	before, _ := filesUnder(old.Location())
	b.produce(record("t", `{"id":1}`, `{"id":1,"v":"imported already"}`),
		record("t", `{"id":2}`, `{"id":2,"v":"new","total":2.25,"at":"2026-01-01T01:00:00+01:00"}`), record("t", `{"id":3}`, ""))
	config := tableEntries("t", "key: [id], "+startFrom(old, "offsets: [1]"))
	g := newGateway(t, b, config, lake.flag())
	requireTable := func() {
		t.Helper()
		requireColumns(t, g.rows("live.t"), "id v total at _kafka_partition _kafka_key",
			`[1,"old","1.5","2020-01-01T00:00:00Z",-1,"{\"id\":1}"]`, `[2,"new","2.25","2026-01-01T00:00:00Z",0,"{\"id\":2}"]`,
			`[6,"newer",null,null,-1,"{\"id\":6}"]`)
		g.mustRun("verify", "t")
	}
	requireTable()
	never, _ := g.load("live.t").Schema().FindFieldByName("never")
	require.Equal(t, "date", never.Type.String())
	require.Contains(t, values(g.rows("rejected.t"), "reason")[0], `a stored or imported row did not convert: field "id"`)
	s := g.status("t")
	require.False(t, s.Incomplete)
	require.Equal(t, "json", s.Format)
	require.Contains(t, strings.Join(s.Warnings, ""), "1 imported rows had the key of another")
	require.Contains(t, g.mustRun("get", "t", "6"), "newer")

	g.mustRun("rebuild", "t")
	requireTable()
	g.mustRun("roll", "t")
	require.Len(t, g.scan(lake.load(t, "live/t")), 3)
	after, _ := filesUnder(old.Location())
	require.Equal(t, before, after, "the old table was written to")

	// From here on the old table is not needed, even to restore this one.
	require.NoError(t, os.RemoveAll(old.Location()))
	out, code := g.run("rebuild", "t")
	require.NotZero(t, code)
	require.Contains(t, out, "would drop the imported rows")
	g.kill()
	require.NoError(t, os.RemoveAll(g.path("data")))
	g.start()
	requireTable()

	g.reconfigure(strings.Replace(config, "offsets: [1]", "offsets: [2]", 1))
	g.awaitMessage("t", status.Settings, "start_from: it is", "with offsets [1] when the table was built")
	g.reconfigure(tableEntries("t", "key: [id]"))
	requireTable()
	out, _ = g.run("rebuild", "t")
	require.Contains(t, out, "start_from is no longer")
	g.mustRun("rebuild", "t", "--force")
	requireColumns(t, g.rows("live.t"), "id v", `[1,"imported already"]`, `[2,"new"]`)

	g.reconfigure(config)
	g.awaitMessage("t", status.Settings, "but was not set when the table was built", "frazil rebuild t")
	require.NotContains(t, g.status("t").Message, "--from stored")
	g.refuses("start_from is new or has changed", "rebuild", "t", "--from", "stored")
	g.refuses("start_from is new or has changed", "rebuild", "t", "--from", "stored", "--dry-run")
}

func TestAnImportResumesAfterACrashAndOnAnEmptyDisk(t *testing.T) {
	t.Parallel()
	b, lake := newBroker(t), newLake(t)
	b.topic("t", 1, nil)
	b.numbered("t", 0, 1)
	old := sourcetest.New(t, "2", sourcetest.Columns(t, "n long"))
	var want, hidden []string
	for file := range 3 {
		var rows []string
		for n := 10 + 3000*file; n < 10+3000*(file+1); n++ {
			rows, want = append(rows, fmt.Sprintf(`{"n":%d}`, n)), append(want, fmt.Sprint(n))
		}
		hidden = append(hidden, old.Insert(rows...).DataFiles()[0]) // The newest is listed first.
	}
	move := func(path, from, to string) { require.NoError(t, os.Rename(path+from, path+to)) }
	move(hidden[1], "", ".away")
	move(hidden[2], "", ".away")
	g := newGateway(t, b, "max_wait: 10s\n"+tableEntries("t", startFrom(old, "offsets: [1]")), lake.flag())
	awaitFile := func(file int) {
		t.Helper()
		eventually(t, "the import stops at the file", func() bool {
			s := g.status("t")
			return s.Cause == status.Import && strings.Contains(s.Message, filepath.Base(hidden[file]))
		})
		require.EqualValues(t, 3000*file, g.status("t").Rows)
		response, _ := g.get("/v1/namespaces/live/tables/t")
		require.NotEqual(t, http.StatusOK, response.StatusCode, "a part of the table was served")
	}
	awaitFile(1)
	g.kill()
	move(hidden[0], "", ".away") // It must not be read again.
	move(hidden[1], ".away", "")
	g.start()
	awaitFile(2)

	g.mustRun("roll", "t")
	g.kill()
	require.NoError(t, os.RemoveAll(g.path("data")))
	move(hidden[1], "", ".away")
	g.start()
	awaitFile(2)
	b.expire("t", []int64{2}) // The import has taken longer than Kafka keeps records.
	b.numbered("t", 2, 2)
	move(hidden[2], ".away", "")
	g.awaitMessage("t", status.Gap, "Kafka deleted offsets 1 to 1 of partition 0")
	g.mustRun("accept-gap", "t")
	require.ElementsMatch(t, append(want, "2"), values(g.rows("live.t"), "n"))
	require.True(t, g.status("t").Incomplete)
	g.mustRun("verify", "t")
}

func TestWhereAnImportedTableGoesOn(t *testing.T) {
	t.Parallel()
	b, old := newBroker(t), oldTable(t, "n long", `{"n":100}`)
	committed := time.UnixMilli(old.CurrentSnapshot().TimestampMs)
	noon := time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
	settings := map[string]string{
		"by_map": startFrom(old, "offsets: {1: 0, 0: 2}"), "by_time": startFrom(old, `timestamp: 2024-03-01 14:00:00+01:00`),
		"dropped": startFrom(old, "offsets: [0, 0]"), "dropped_time": startFrom(old, "timestamp: 2024-03-01T12:30:00Z"),
		"too_few": startFrom(old, "offsets: [1]"), "too_far": startFrom(old, "offsets: [4, 0]"),
		"future": startFrom(old, "timestamp: 2999-01-01"), "appended": startFrom(old), "unread": startFrom(old, "offsets: [0, 0]"),
		"overlaps": "key: [n], " + startFrom(old), "begins_later": "key: [n], " + startFrom(old),
		"missing": `start_from: {metadata: /no/such/v1.metadata.json, offsets: [0, 0]}`,
	}
	var entries []string
	for name, text := range settings {
		entries = append(entries, name, text)
		b.topic(name, 2, nil)
		for n := 0; n < 3 && name != "unread"; n++ {
			r := record(name, "", fmt.Sprintf(`{"n":%d}`, n))
			r.Timestamp = noon.Add(time.Duration(n) * time.Hour)
			if name == "begins_later" && n > 0 {
				r.Timestamp = committed.Add(time.Second)
			}
			b.produce(r)
		}
	}
	for _, name := range []string{"dropped", "dropped_time", "overlaps", "begins_later"} {
		b.expire(name, []int64{1})
	}
	g := newGateway(t, b, tableEntries(entries...))
	requireTable := func(name string, isIncomplete bool, rows ...string) {
		t.Helper()
		require.ElementsMatch(t, append(rows, "100"), values(g.rows("live."+name), "n"), name)
		require.Equal(t, isIncomplete, g.status(name).Incomplete, name)
		g.mustRun("verify", name)
	}
	requireTable("by_map", false, "2")
	requireTable("by_time", false, "1", "2")
	requireTable("overlaps", false, "1", "2")
	requireTable("begins_later", true, "1", "2")
	require.Contains(t, g.status("begins_later").Gaps[0], "now begin after the imported snapshot")
	g.awaitMessage("too_few", status.Import, "has 1 offsets, but topic too_few has 2 partitions")
	g.awaitMessage("too_far", status.Import, "has 4 for partition 0", "ends at offsets [3 0]")
	g.awaitMessage("future", status.Import, "in the future")
	g.awaitMessage("appended", status.Import, "keeps every row", "start_from.offsets or start_from.timestamp")
	g.awaitMessage("unread", status.Import, "has no record with a row yet", "mode: append")
	g.awaitMessage("missing", status.Import, "no such file", "Correct start_from")
	g.awaitMessage("dropped", status.Gap, "Kafka deleted offsets 0 to 0 of partition 0")
	g.awaitMessage("dropped_time", status.Gap, "accept-gap")
	g.mustRun("accept-gap", "dropped_time")
	requireTable("dropped_time", true, "1", "2")

	// Nothing has been stored, so these need no rebuild.
	b.numbered("unread", 7, 7)
	g.await("unread", "")
	requireTable("unread", false, "7")
	g.configure(tableEntries("dropped", startFrom(old, "offsets: [2, 0]"), "too_far", startFrom(old, "offsets: [3, 0]"), "missing", ""))
	g.mustRun("reload")
	requireTable("dropped", false, "2")
	requireTable("too_far", false)
	require.Len(t, g.rows("live.missing"), 3)
}

func TestAnyRecordComesAfterAnImportedRow(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	old := oldTable(t, "id long, n long, v string", `{"id":1,"n":10,"v":"old"}`, `{"id":1,"n":5,"v":"older"}`, `{"id":2,"n":10,"v":"old"}`)
	single := oldTable(t, "id long, n long, v string", `{"id":1,"n":10,"v":"old"}`, `{"id":2,"n":10,"v":"old"}`)
	for _, name := range []string{"ordered", "first", "partial", "summed"} {
		b.topic(name, 1, compacted)
		r := record(name, `{"id":2}`, `{"id":2,"n":1}`)
		r.Timestamp = time.UnixMilli(0)
		b.produce(r)
	}
	event := func(op, row string) string {
		return fmt.Sprintf(`{"op":%q,"before":null,"after":%s,"source":{"connector":"postgresql","db":"d","schema":"s","table":"t"}}`, op, row)
	}
	b.topic("events", 2, nil)
	b.produce(record("events", `{"id":2}`, event("u", `{"id":2,"n":1,"v":"__debezium_unavailable_value"}`)))
	at := startFrom(single, "offsets: [0]")
	g := newGateway(t, b, tableEntries("ordered", "order_by: n, "+startFrom(old), "first", "merge: first, "+at,
		"partial", "merge: partial, "+at, "summed", "aggregate: {n: sum}, "+at, "events", startFrom(single)))
	for name, second := range map[string]string{
		"ordered": `[2,1,null]`, "first": `[2,10,"old"]`, "partial": `[2,1,"old"]`, "summed": `[2,11,null]`, "events": `[2,1,"old"]`,
	} {
		requireColumns(t, g.rows("live."+name), "id n v", `[1,10,"old"]`, second)
		require.Empty(t, g.status(name).Warnings, name)
		g.mustRun("verify", name)
	}
	require.Equal(t, "debezium", g.status("events").Envelope)

	b.produce(record("ordered", `{"id":1}`, ""), record("first", `{"id":1}`, ""), &kgo.Record{
		Topic: "events", Value: []byte(event("t", "null")), Timestamp: time.Now().Add(time.Minute),
	})
	requireColumns(t, g.rows("live.ordered"), "id", `[2]`)
	requireColumns(t, g.rows("live.first"), "id", `[2]`)
	require.Empty(t, g.rows("live.events"))
}

func TestImportedRowsAreMaskedBeforeTheyAreStored(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	old := oldTable(t, "id long, email string, note string, n string",
		`{"id":1,"email":"`+private+`","note":"`+private+`"}`, `{"id":2,"email":"bo@example.com"}`,
		`{"id":3,"email":"cy@example.com","note":"`+private+`","n":"no number"}`)
	b.topic("by_text", 1, compacted)
	b.topic("by_column", 1, nil)
	b.produce(record("by_text", "bo@example.com", `{"id":2,"email":"bo@example.com","n":1}`), record("by_column", "", `{"id":"2","n":1}`))
	masks := "columns: {n: long}, mask: {id: hash, email: hash, note: drop}, " + startFrom(old)
	g := newGateway(t, b, "mask_key: 0123456789abcdef\n"+tableEntries("by_text", "key_format: text, "+masks, "by_column", "key: [id], "+masks))
	for _, name := range []string{"by_text", "by_column"} {
		requireColumns(t, g.rows("live."+name), "n _kafka_partition", `[null,-1]`, `[1,0]`)
		requireColumns(t, g.rows("rejected."+name), "value _kafka_offset", `[null,2]`)
	}
	require.False(t, g.holdsPrivate())
}

func TestMasksReachIntoImportedStructsListsAndMaps(t *testing.T) {
	t.Parallel()
	text := iceberg.PrimitiveTypes.String
	person := func(id int) iceberg.Type {
		return &iceberg.StructType{FieldList: []iceberg.NestedField{{ID: id, Name: "Mail", Type: text}, {ID: id + 1, Name: "n", Type: text}}}
	}
	old := sourcetest.New(t, "2", iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "id", Type: text}, iceberg.NestedField{ID: 2, Name: "OWNER", Type: person(10)},
		iceberg.NestedField{ID: 3, Name: "guests", Type: &iceberg.ListType{ElementID: 20, Element: person(21)}},
		iceberg.NestedField{ID: 4, Name: "tags", Type: &iceberg.MapType{KeyID: 30, KeyType: text, ValueID: 31, ValueType: text}}))
	old.Insert(fmt.Sprintf(`{"id":"a","OWNER":{"Mail":%q},"guests":[{"Mail":%[1]q}],"tags":[{"key":"email","value":%[1]q}]}`, private),
		fmt.Sprintf(`{"id":"b","OWNER":{"Mail":%q},"guests":[{"Mail":%[1]q}]}`, private))
	b := newBroker(t)
	b.topic("t", 1, nil)
	g := newGateway(t, b, "mask_key: 0123456789abcdef\n"+tableEntries("t",
		"key: [id], rename: {guests.Mail: email}, mask: {owner.mail: hash, guests.email: drop, tags.email: hash}, "+startFrom(old)))
	require.Contains(t, values(g.rows("live.t"), "id"), "b")
	require.False(t, g.holdsPrivate())
}

func TestAFrazilTableIsImportedFromItsCatalogAndFromItsLake(t *testing.T) {
	t.Parallel()
	b, lake := newBroker(t), newLake(t)
	for _, name := range []string{"t", "masked"} {
		b.topic(name, 1, compacted)
		b.produce(record(name, "a", `{"n":1}`), record(name, "b", `{"n":2}`), record(name, "c", `{"n":3}`))
	}
	first := newGateway(t, b, "mask_key: 0123456789abcdef\n"+tableEntries("masked", "mask: {n: hash}"), lake.flag())
	first.rows("live.t")
	b.produce(record("t", "c", ""))
	first.rows("live.t")
	first.mustRun("roll", "t")

	other := newBroker(t)
	for _, name := range []string{"v2", "v3", "cold", "log", "masked", "absent"} {
		other.topic(name, 1, compacted)
		other.produce(record(name, "a", `{"n":4}`))
	}
	from := func(name string) string { return fmt.Sprintf("start_from: {catalog: %q, table: %s}", first.url, name) }
	g := newGateway(t, other, tableEntries("v2", from("live.t"), "v3", from("live.t, catalog_warehouse: v3"),
		"cold", fmt.Sprintf("start_from: {metadata: %q}", lake.load(t, "live/t").MetadataLocation()),
		"log", from("deleted.t"), "masked", from("live.masked"), "absent", from("live.absent")))
	for _, name := range []string{"v2", "v3", "cold"} {
		requireColumns(t, g.rows("live."+name), "_kafka_key n _kafka_partition", `["a",4,0]`, `["b",2,-1]`)
		require.Equal(t, first.load("live.t").Schema().NumFields(), g.load("live."+name).Schema().NumFields())
	}
	g.awaitMessage("log", status.Import, "namespace live")
	g.awaitMessage("masked", status.Import, "hashed already")
	g.awaitMessage("absent", status.Import, "cannot import table live.absent")
}

func TestTheSearchForMissedDeletesLeavesImportedRowsAlone(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.topic("stale", 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "1"})
	old := oldTable(t, "n long", `{"n":100}`)
	b.numbered("t", 1, 2)
	b.numbered("stale", 1, 2)
	g := newGateway(t, b, tableEntries("t", startFrom(old), "stale", startFrom(old)))
	require.Len(t, g.rows("live.t"), 3)
	g.mustRun("verify", "t")
	require.False(t, g.status("t").Incomplete)
	require.Len(t, g.rows("live.stale"), 3)
	require.Contains(t, g.status("stale").Gaps[0], "older than the delete.retention.ms")

	b.alter("t", "delete.retention.ms", "1")
	g.stop()
	b.produce(record("t", "1", ""))
	time.Sleep(10 * time.Millisecond) // longer than tombstones last
	g.start()
	eventually(t, "the search has ended", func() bool {
		return strings.Contains(strings.Join(g.status("t").Gaps, ""), "any of its 1 imported rows")
	})
	require.ElementsMatch(t, []string{"2", "100"}, values(g.rows("live.t"), "n"))
}
