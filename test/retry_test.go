package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/status"
)

// tooLarge is a field that makes its record a reject under max_record_bytes: 300.
var tooLarge = fmt.Sprintf(`"pad": %q`, strings.Repeat("x", 400))

const smallRecords = "max_record_bytes: 300\n"

func TestARetriedRecordNeverBeatsALaterOne(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	const tables = "tables: {last: {mode: keyed}, ordered: {mode: keyed, order_by: v}, partial: {merge: partial}, events: {mode: append}}"
	names := []string{"last", "ordered", "partial", "events"}
	for _, name := range names {
		b.topic(name, 1, nil)
		good := func(key string, v int) *kgo.Record {
			return record(name, key, fmt.Sprintf(`{"k": %q, "v": %d}`, key, v))
		}
		bad := func(key string, v int) *kgo.Record {
			r := record(name, key, fmt.Sprintf(`{"k": %q, "v": %d, %s}`, key, v, tooLarge))
			r.Headers = []kgo.RecordHeader{{Key: "h", Value: []byte("kept")}}
			return r
		}
		b.produce(
			bad("new", 1),
			good("newer", 1), bad("newer", 2),
			bad("older", 5), good("older", 2),
			bad("twice", 1), bad("twice", 2),
			bad("deleted", 1), record(name, "deleted", ""),
			bad("again", 5), record(name, "again", ""), good("again", 1),
			record(name, "broken", "{"))
	}
	g := newGateway(t, b, smallRecords+tables)
	for _, name := range names {
		g.load("live." + name)
		require.Contains(t, g.mustRun("retry", name), "accepted 0 of 8 rejects")
	}
	g.restartWith(tables)

	for name, want := range map[string][2]string{
		"last":    {"accepted 7 of 8", "again=1 new=1 newer=2 older=2 twice=2"},
		"ordered": {"accepted 7 of 8", "again=1 new=1 newer=2 older=5 twice=2"},
		"partial": {"Still rejected (3): later records have been merged", "again=1 new=1 newer=2 older=2 twice=2"},
		"events":  {"accepted 7 of 8", "again=1 again=5 deleted=1 new=1 newer=1 newer=2 older=2 older=5 twice=1 twice=2"},
	} {
		require.Contains(t, g.mustRun("retry", name), want[0])
		require.Contains(t, g.mustRun("retry", name), "accepted 0 of")
		g.kill()
		g.start()
		require.Equal(t, `[["`+want[1]+`"]]`, g.sql("select string_agg(k || '=' || v, ' ' order by k, v) from "+name), name)
		require.Equal(t, `[["kept"]]`, g.sql("select decode(_kafka_headers[1].value) from "+name+" where k = 'new'"))
	}
	require.Equal(t, []string{"12"}, values(g.rows("rejected.last"), "_kafka_offset"))
	g.mustRun("verify", "last", "ordered", "events")
	b.produce(record("last", "twice", `{"k": "twice", "v": 0}`))
	require.Equal(t, "[[0]]", g.sql("select v from last where k = 'twice'"))
}

func TestARejectStaysWhereTheTableCannotTellWhatCameLater(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	event := func(id int, op, more string) *kgo.Record {
		return record("truncated", fmt.Sprintf(`{"id": %d}`, id), fmt.Sprintf(
			`{"before": null, "after": {"id": %d%s}, "op": %q, "ts_ms": 1, "source": {"connector": "postgresql", "table": "t"}}`, id, more, op))
	}
	b.topic("truncated", 1, nil)
	b.produce(event(1, "c", ""), event(2, "c", ", "+tooLarge),
		record("truncated", "", `{"before": null, "after": null, "op": "t", "ts_ms": 2, "source": {"connector": "postgresql", "table": "t"}}`),
		event(3, "c", ", "+tooLarge))
	b.topic("forgetful", 1, compacted)
	b.produce(record("forgetful", "0", `{"id": 0}`), record("forgetful", "1", `{"id": 1, `+tooLarge+`}`), record("forgetful", "1", ""))
	const tables = "tables: {forgetful: {log_retention: 200ms}}"
	g := newGateway(t, b, smallRecords+tables)
	g.load("live.truncated")
	g.load("live.forgetful")
	eventually(t, "the delete is forgotten", func() bool { return g.status("forgetful").Deleted == 0 })
	b.produce(record("forgetful", "2", `{"id": 2, `+tooLarge+`}`))
	g.load("live.forgetful")
	g.restartWith(tables)

	require.Contains(t, g.mustRun("retry", "truncated"), "Still rejected (1): it is older than a truncate")
	require.Equal(t, "[[3]]", g.sql("select id from truncated"))
	require.Contains(t, g.mustRun("retry", "forgetful"), "Still rejected (1): it is older than deletes")
	require.Equal(t, "[[0],[2]]", g.sql("select id from forgetful order by id"))
}

// versioned returns a record of key k, which is a reject under smallRecords if it is large.
func versioned(topic, k string, v any, isLarge bool) *kgo.Record {
	padding := `"pad": ""`
	if isLarge {
		padding = tooLarge
	}
	return record(topic, k, fmt.Sprintf(`{"k": %q, "v": %v, %s}`, k, v, padding))
}

const versionsQuery = "select string_agg(k || '=' || coalesce(v::text, ''), ' ' order by k) from "

func TestACorrectionKeepsARetriedRecordInItsPlace(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	cases := map[string][3]string{
		"to_keyed": {"mode: append", "mode: keyed", "again=1 higher=2 last=2 tied=1"},
		"no_order": {"mode: keyed, order_by: v", "mode: keyed", "again=1 higher=2 last=2 tied=1"},
		"ordered":  {"mode: keyed", "mode: keyed, order_by: v", "again=1 higher=5 last=2 tied=1"},
	}
	var before, after []string
	for name, c := range cases {
		b.topic(name, 1, nil)
		b.produce(
			versioned(name, "higher", 5, true), versioned(name, "higher", 2, false),
			versioned(name, "tied", 1, true), versioned(name, "tied", 1, false),
			versioned(name, "last", 1, false), versioned(name, "last", 2, true),
			versioned(name, "deleted", 1, true), record(name, "deleted", ""),
			versioned(name, "again", 5, true), record(name, "again", ""), versioned(name, "again", 1, false))
		before, after = append(before, name, c[0]), append(after, name, c[1])
	}
	g := newGateway(t, b, smallRecords+tableEntries(before...))
	for name := range cases {
		g.load("live." + name)
	}
	g.restartWith(tableEntries(before...))
	for name := range cases {
		require.Contains(t, g.mustRun("retry", name), "accepted 5 of 5")
	}
	g.restartWith(tableEntries(after...))
	for name, c := range cases {
		g.mustRun("rebuild", name, "--from", "stored", "--force")
		assert.Equal(t, `[["`+c[2]+`"]]`, g.sql(versionsQuery+name), name)
		assert.Equal(t, "[[3]]", g.sql("select _kafka_offset from "+name+" where k = 'tied'"), name)
	}
}

func TestARejectStaysIfItCouldUndoWhatTheKeyIndexDoesNotShow(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	names := []string{"rekeyed", "recreated", "unordered", "erasing"}
	for _, name := range names {
		b.topic(name, 1, compacted)
	}
	// The delete has no value for the new key.
	b.produce(versioned("rekeyed", "a", 1, true), record("rekeyed", "a", ""), versioned("rekeyed", "b", 1, false))
	// The delete has lost its key, so it leaves the table through the log alone.
	b.produce(versioned("recreated", "a", 5, true), record("recreated", "a", ""), versioned("recreated", "a", 1, false))
	// The last record has lost to the first, and would have beaten the second.
	b.produce(versioned("unordered", "a", 5, false), versioned("unordered", "a", "null", true), versioned("unordered", "a", 1, false))
	// The first record would come into the log, and stay there past its deadline.
	b.produce(versioned("erasing", "a", 1, true), versioned("erasing", "b", 1, false), record("erasing", "a", ""))
	others := []string{"recreated", "order_by: v, log_retention: 1s", "unordered", "order_by: v", "erasing", "erase_within: 1h"}
	g := newGateway(t, b, smallRecords+tableEntries(others...))
	for _, name := range names {
		g.load("live." + name)
	}
	eventually(t, "the log has expired", func() bool { return len(g.rows("log.recreated")) == 0 })
	g.restartWith(tableEntries(append(others, "rekeyed", "key: [k]")...))
	g.mustRun("rebuild", "rekeyed", "--from", "stored")

	for name, want := range map[string][2]string{
		"rekeyed":   {"older than deletes", "b=1"},
		"recreated": {"older than deletes", "a=1"},
		"unordered": {"may have lost", "a=5"},
		"erasing":   {"erase_within", "b=1"},
	} {
		assert.Contains(t, g.mustRun("retry", name), want[0], name)
		assert.Equal(t, `[["`+want[1]+`"]]`, g.sql(versionsQuery+name), name)
	}
}

func TestAnImportedRejectIsOlderThanAnyTruncate(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	old := oldTable(t, "id long, n string", `{"id": 1, "n": "1"}`, `{"id": 2, "n": "x"}`)
	event := `{"before": null, "after": %s, "op": %q, "ts_ms": 1, "source": {"connector": "postgresql", "table": "t"}}`
	b.produce(record("t", `{"id": 3}`, fmt.Sprintf(event, `{"id": 3, "n": "3"}`, "c")), record("t", "", fmt.Sprintf(event, "null", "t")))
	settings := "key: [id], " + startFrom(old) + `, columns: {"n": %s}`
	g := newGateway(t, b, tableEntries("t", fmt.Sprintf(settings, "long")))
	eventually(t, "the table is live", func() bool { return g.status("t").State == status.Live })
	require.Empty(t, g.rows("live.t"))
	g.reloadWith(tableEntries("t", fmt.Sprintf(settings, "string")))
	g.mustRun("rebuild", "t", "--from", "stored")
	require.Contains(t, g.mustRun("retry", "t"), "older than a truncate")
	require.Empty(t, g.rows("live.t"))
}

func TestARowComesBackFromItsRejectAsItWas(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "", `{"id": 7, "n": "x", "raw": "000000", "list": ["ff"], "at": 1700000000123, "price": "AJY=", "f": 1.0}`),
		record("t", "", `{"id": "a", "n": "1"}`))
	settings := func(n string) string {
		return tableEntries("t", `key: [id], columns: {raw: "binary(hex)", list: "list<binary(hex)>", `+
			`at: "timestamp(millis)", price: "decimal(9,2,base64)"`+n+"}")
	}
	g := newGateway(t, b, settings(""))
	const query = "select * exclude (_seq) from t where id = '7'"
	was := g.sql(query)
	for _, n := range []string{"long", "string"} {
		g.reloadWith(settings(`, "n": ` + n))
		g.mustRun("rebuild", "t", "--from", "stored")
	}
	require.Contains(t, g.mustRun("retry", "t"), "accepted 1 of 1")
	require.Equal(t, was, g.sql(query))
}
