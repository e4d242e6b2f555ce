package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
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
