package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// shardEvent returns a change event of the source table in the partition, at so many seconds. Its key is
// that of the row with the id, or null for the id 0.
func shardEvent(topic, table string, partition int32, second, id int, op, before, after string) *kgo.Record {
	r := record(topic, fmt.Sprintf(`{"id":%d}`, id), fmt.Sprintf(
		`{"before":%s,"after":%s,"op":%q,"source":{"connector":"postgresql","name":"prod","db":"depot",`+
			`"schema":"public","table":%q,"lsn":%d}}`, before, after, op, table, second))
	if id == 0 {
		r.Key = nil
	}
	r.Partition, r.Timestamp = partition, time.Unix(1_767_225_600+int64(second), 0)
	return r
}

func TestATruncateClearsOneSourceTableInEveryPartition(t *testing.T) {
	t.Parallel()
	topics := []string{"plain", "qualified", "by_column", "masked"}
	b := newBroker(t)
	insert := func(table string, partition int32, second, id int) {
		for _, topic := range topics {
			b.produce(shardEvent(topic, table, partition, second, id, "c", "null", fmt.Sprintf(`{"id":%d}`, id)))
		}
	}
	truncate := func(table string, second int) {
		for _, topic := range topics {
			b.produce(shardEvent(topic, table, 0, second, 0, "t", "null", "null"))
		}
	}
	for _, topic := range topics {
		b.topic(topic, 2, map[string]string{"retention.ms": "-1"})
	}
	g := newGateway(t, b, `{mask_key: sixteen bytes or more, tables: {
		qualified: {key_source: [table], source_columns: [lsn]}, by_column: {key: [id], key_source: [db, table]},
		masked: {mask: {_kafka_key: hash}}}}`)
	requireIDs := func(want ...string) {
		t.Helper()
		for _, topic := range topics {
			require.ElementsMatch(t, want, values(g.rows("live."+topic), "id"), topic)
			g.mustRun("verify", topic)
		}
	}
	insert("a", 0, 1, 1)
	requireIDs("1")
	insert("b", 1, 2, 2)
	insert("c", 0, 3, 3)
	requireIDs("1", "2", "3")
	truncate("a", 10)
	truncate("c", 11)
	truncate("empty", 12)
	requireIDs("2")

	g.kill()
	g.start()
	for i, table := range []string{"a", "b", "c"} {
		insert(table, 1, 5, 10+i) // overtaken by the truncates
		insert(table, 1, 20, 20+i)
	}
	requireIDs("2", "11", "20", "21", "22")

	require.NotContains(t, strings.Join(g.status("plain").Warnings, "\n"), "key_source")
	b.produce(shardEvent("plain", "c", 1, 21, 2, "c", "null", `{"id":2}`))
	g.load("live.plain")
	require.Contains(t, strings.Join(g.status("plain").Warnings, "\n"), "key_source")
	for _, topic := range []string{"qualified", "by_column"} {
		database := map[string]string{"by_column": `"_source_db": "depot", `}[topic]
		key := func(table string) string { return fmt.Sprintf(`{%s"id": 2, "_source_table": %q}`, database, table) }
		found := g.lookup(topic, key("b"), key("a"))
		require.Contains(t, found[0], `"_origin_table":"prod.depot.public.b"`)
		require.Equal(t, "null", found[1])
	}

	b.produce(shardEvent("qualified", "b", 1, 30, 2, "d", `{"id":2}`, "null"))
	requireColumns(t, g.rows("deleted.qualified"), "id _source_table _source_lsn",
		`[1,"a",null]`, `[3,"c",null]`, `[10,"a",null]`, `[12,"c",null]`, `[2,"b",30]`)
	g.mustRun("verify", "qualified")
}

func TestUpdatesThatChangeKeysAcrossPartitionsAndRestarts(t *testing.T) {
	t.Parallel()
	const topic = "beds"
	bed := func(id int, crop, notes string) string {
		return fmt.Sprintf(`{"id":%d,"crop":%q,"notes":%q}`, id, crop, notes)
	}
	b := newBroker(t)
	b.topic(topic, 2, map[string]string{"retention.ms": "-1"})
	zero := shardEvent(topic, topic, 0, 1, 1, "c", "null", bed(0, "rye", "zero"))
	zero.Key = []byte(`{"id":0}`)
	b.produce(zero, shardEvent(topic, topic, 0, 1, 1, "c", "null", bed(1, "oat", "long")))
	g := newGateway(t, b, "")
	require.Len(t, g.rows("live.beds"), 2)
	g.kill()
	g.start()
	b.produce(
		shardEvent(topic, topic, 1, 2, 2, "u", bed(1, "", ""), bed(2, "oat", "__debezium_unavailable_value")),
		shardEvent(topic, topic, 1, 3, 2, "u", bed(0, "oat", ""), bed(2, "pea", "__debezium_unavailable_value")),
		shardEvent(topic, topic, 1, 5, 4, "u", bed(3, "hop", ""), bed(4, "hop", "")))
	require.Len(t, g.rows("live.beds"), 3)
	b.produce(shardEvent(topic, topic, 0, 4, 3, "c", "null", bed(3, "hop", "")))
	requireColumns(t, g.rows("live.beds"), "id crop notes", `[0,"rye","zero"]`, `[2,"pea","long"]`, `[4,"hop",""]`)
	require.Empty(t, g.status(topic).Warnings)
	g.mustRun("verify", topic)
}

func TestPreviewProposesColumnsThatCanBePasted(t *testing.T) {
	t.Parallel()
	const topic = "shop.public.orders"
	const order = `{"id":1,"total":"DAM=","placed":20484,"paid_at":1769847330250123,"status":"paid","notes":%q}`
	b := newBroker(t)
	b.topic(topic, 1, nil)
	b.produce(
		shardEvent(topic, "a", 0, 1, 1, "c", "null", fmt.Sprintf(order, "a long text")),
		shardEvent(topic, "b", 0, 2, 0, "t", "null", "null"),
		shardEvent(topic, "a", 0, 3, 1, "u", "null", fmt.Sprintf(order, "__debezium_unavailable_value")))
	out, _ := run(t, "preview", topic, "--brokers", b.address())
	require.Equal(t, 2, strings.Count(out, "a long text"), out)
	require.Contains(t, out, "the scale cannot be known")

	proposal := regexp.MustCompile(`(?s)tables:.*?(\n\n|$)`).FindString(out)
	out, _ = run(t, "preview", topic, "--brokers", b.address(), "--config", tempFile(t, proposal))
	for _, value := range []string{"30.75", "2026-01-31 ", "2026-01-31T08:15:30.250123", " paid "} {
		require.Contains(t, out, value)
	}
	require.NotContains(t, out, "tables:")
}

func TestRowsInATruncatesMillisecond(t *testing.T) {
	t.Parallel()
	// The truncate is in the middle partition. Each row is in another one, and has been there for a second.
	const truncateMicros = 500
	type event struct{ id, micros int } // The id 0 is the truncate, and the time 0 is none.
	truncate := event{0, truncateMicros}
	cases := map[string]struct {
		events []event
		live   []string
		warns  bool
	}{
		"refill_last":  {events: []event{truncate, {1, 600}, {2, 700}}, live: []string{"1", "2"}},
		"refill_first": {events: []event{{1, 600}, {2, 700}, truncate}, live: []string{"1", "2"}},
		"older_last":   {events: []event{truncate, {1, 100}, {2, 200}}},
		"older_first":  {events: []event{{1, 100}, {2, 200}, truncate}},
		"both":         {events: []event{{1, 100}, {2, 200}, truncate, {1, 600}, {2, 700}}, live: []string{"1", "2"}},
		"no_times":     {events: []event{{1, 0}, truncate, {2, 0}}, live: []string{"1", "2"}, warns: true},
	}
	b := newBroker(t)
	insert := func(topic string, second, id int) *kgo.Record {
		return shardEvent(topic, "a", int32(2*(2-id)), second, id, "c", "null", fmt.Sprintf(`{"id":%d}`, id))
	}
	for topic := range cases {
		b.topic(topic, 3, map[string]string{"retention.ms": "-1"})
		b.produce(insert(topic, 4, 1), insert(topic, 4, 2))
	}
	g := newGateway(t, b, "")
	for topic, c := range cases {
		g.load("live." + topic)
		for _, e := range c.events {
			r := shardEvent(topic, "a", 1, 5, 0, "t", "null", "null")
			if e != truncate {
				r = insert(topic, 5, e.id)
			}
			if e.micros > 0 {
				r.Value = fmt.Appendf(nil, `{"ts_us":%d,%s`, r.Timestamp.UnixMicro()+int64(e.micros), r.Value[1:])
			}
			b.produce(r)
			g.load("live." + topic)
		}
		require.ElementsMatch(t, c.live, values(g.rows("live."+topic), "id"), topic)
		warnings := strings.Join(g.status(topic).Warnings, "\n")
		require.Equal(t, c.warns, strings.Contains(warnings, "same timestamp"), topic)
		g.mustRun("verify", topic)
	}
	g.kill()
	g.start()
	for topic, c := range cases {
		require.ElementsMatch(t, c.live, values(g.rows("live."+topic), "id"), topic)
	}
}
