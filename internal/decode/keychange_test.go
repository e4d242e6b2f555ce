package decode_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
)

// moveUser is a Postgres update under the new row's id.
func moveUser(id int, before, after string) string { return event(idKey(id), "u", before, after) }

func TestAnUpdateThatChangesItsKey(t *testing.T) {
	zero, one := insert(0, "zero", 9), insert(1, "a", 1)
	play(t, []scenario{{
		name: "a whole old row",
		records: lines{
			one, moveUser(2, user(1, "a", 1), user(2, "a", 1)), moveUser(3, user(2, "a", 1), user(3, "b", 2)),
		},
		live: lines{user(3, "b", 2)}, deleted: lines{idKey(1), idKey(2)},
	}, {
		name:    "an old row that has only its key",
		records: lines{one, moveUser(2, user(1, "", 0), user(2, "a", 1))},
		live:    lines{user(2, "a", 1)},
	}, {
		name:    "an old row whose last update has yet to arrive",
		records: lines{one, moveUser(2, user(1, "a", 5), user(2, "a", 5))},
		live:    lines{user(2, "a", 5)},
	}, {
		name:    "an old row that has yet to arrive",
		records: lines{moveUser(2, user(1, "a", 1), user(2, "a", 1))},
		live:    lines{user(2, "a", 1)}, deleted: lines{idKey(1)},
	}, {
		name:    "from a true zero",
		records: lines{zero, moveUser(2, user(0, "zero", 9), user(2, "zero", 9))},
		live:    lines{user(2, "zero", 9)},
	}, {
		name:    "from a zero, in a source without fillers",
		records: lines{insertInto("a.t", 0), insertInto("a.t", 2), eventOf("a.t", idKey(2), "u", idKey(0), idKey(2))},
		live:    lines{idKey(2)},
	}, {
		name: "a filler is no key",
		records: lines{
			zero, one, moveUser(1, user(0, "a", 0), user(1, "a", 2)), moveUser(5, user(0, "", 0), user(5, "e", 1)),
			moveUser(6, user(0, "f", 1), user(6, "f", 1)), moveUser(7, `{"id":null}`, user(7, "g", 1)),
			moveUser(7, `{"n":1}`, user(7, "g", 2)),
		},
		live:    lines{user(0, "zero", 9), user(1, "a", 2), user(5, "e", 1), user(6, "f", 1), user(7, "g", 2)},
		deleted: lines{},
	}, {
		name:    "even if the row under it has the same values",
		records: lines{insert(0, "a", 1), one, moveUser(1, user(0, "a", 1), user(1, "b", 1))},
		live:    lines{user(0, "a", 1), user(1, "b", 1)},
	}, {
		name:    "or there are no values to compare",
		records: lines{zero, moveUser(1, idKey(0), user(1, "b", 1))},
		live:    lines{user(0, "zero", 9), user(1, "b", 1)},
	}, {
		name: "nor is a column's default",
		records: lines{
			insert(42, "z", 7), one, moveUser(1, user(42, "a", 7), user(1, "a", 2)),
			moveUser(2, user(42, "b", 0), user(2, "b", 1)),
		},
		live: lines{user(42, "z", 7), user(1, "a", 2), user(2, "b", 1)}, deleted: lines{},
	}, {
		name: "the router's field by its default name",
		records: lines{
			routedInsert("a.t", 1), strings.Replace(routedInsert("a.t", 2), `null,"after":{"id":2},"op":"c"`,
				`{"id":1},"after":{"id":2},"op":"u"`, 1),
		},
		live: lines{`{"__dbz__physicalTableIdentifier":"prod.a.t","id":2}`},
	}, {
		name: "the router's field",
		records: lines{
			event(`{"id":1,"shard":"a"}`, "c", "null", idKey(1)), event(`{"id":1,"shard":"b"}`, "c", "null", idKey(1)),
			event(`{"id":2,"shard":"a"}`, "u", idKey(1), idKey(2)),
		},
		live: lines{`{"id":1,"shard":"b"}`, `{"id":2,"shard":"a"}`}, deleted: lines{`{"id":1,"shard":"a"}`},
	}, {
		name: "a key whose field is renamed, beside a column that only looks like it",
		records: lines{
			event(`{"pk":4}`, "c", "null", user(4, "d", 4)), event(`{"pk":5}`, "c", "null", user(5, "e", 4)),
			event(`{"pk":5}`, "u", user(5, "e", 4), user(5, "e", 5)),
			event(`{"pk":6}`, "u", user(5, "e", 5), user(6, "e", 5)),
		},
		live:    lines{`{"email":"d","id":4,"n":4,"pk":4}`, `{"email":"e","id":6,"n":5,"pk":6}`},
		deleted: lines{`{"pk":5}`},
	}, {
		name: "a key that is in no column",
		records: lines{
			eventOf("a.t", "4", "c", "null", `{"n":4}`), eventOf("a.t", "5", "c", "null", `{"n":4}`),
			eventOf("a.t", "5", "u", `{"n":4}`, `{"n":5}`),
		},
		live: lines{`{"n":4}`, `{"n":5}`},
	}, {
		name: "large values come along",
		records: lines{
			row("c", 1, `"s":"long"`), moveUser(2, `{"id":1,"s":""}`, `{"id":2,"s":`+toast+`}`),
			moveUser(2, `{"id":1,"s":""}`, `{"id":2,"s":`+toast+`}`),
			moveUser(3, `{"id":2,"s":`+toast+`}`, `{"id":3,"s":`+toast+`}`),
		},
		live: lines{`{"id":3,"s":"long"}`},
	}, {
		name: "so do the columns of a partial update", options: decode.Options{Merge: "partial"},
		records: lines{
			eventOf("a.t", idKey(1), "c", "null", user(1, "a", 1)), eventOf("a.t", idKey(2), "u", idKey(1), idKey(2)),
		},
		live: lines{user(2, "a", 1)},
	}, {
		name: "and a sum", options: decode.Options{Aggregate: map[string]string{"n": "sum"}},
		records: lines{one, moveUser(2, user(1, "a", 1), user(2, "a", 4))},
		live:    lines{user(2, "a", 4)},
	}, {
		name: "a bad new row leaves the old one", options: decode.Options{Columns: map[string]string{"n": "long"}},
		records: lines{
			one, moveUser(2, user(1, "a", 1), `{"id":2,"n":"x"}`), moveUser(3, user(1, "a", 1), user(3, "a", 1)),
		},
		live: lines{user(3, "a", 1)}, deleted: lines{idKey(1)}, rejected: lines{`field "n"`},
	}, {
		name: "under key", options: byEmail,
		records: lines{one, moveUser(1, user(1, "a", 1), user(1, "b", 1))},
		live:    lines{user(1, "b", 1)}, deleted: lines{`{"email":"a","id":1}`},
	}, {
		name: "under key, a default is no key either", options: byEmail,
		records: lines{one, insert(2, "none", 7), moveUser(1, user(1, "none", 7), user(1, "a", 2))},
		live:    lines{user(2, "none", 7), user(1, "a", 2)},
	}, {
		name: "under a key within the record's", options: decode.Options{Key: lines{"id"}},
		records: lines{
			zero, one, moveUser(1, user(0, "a", 0), user(1, "a", 2)), moveUser(2, user(1, "a", 2), user(2, "a", 2)),
		},
		live: lines{user(0, "zero", 9), user(2, "a", 2)},
	}})
}

// Tables with the same ids are changed at random. Some updates move a row, and some only have a zero
// in place of their old id, as under a replica identity of another index.
func TestRandomChangesOfKeyInSeveralSourceTables(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		emails := map[string]map[int]string{"a": {}, "b": {}, "c": {}}
		var changes lines
		for step := range 200 {
			table := string(rune('a' + random.IntN(3)))
			rows, id, to := emails[table], random.IntN(5), random.IntN(5)
			email, line := rows[id], ""
			switch action := random.IntN(20); {
			case action == 0:
				clear(rows)
				line = event(null, "t", "null", "null")
			case email == "":
				rows[id] = fmt.Sprint("e", step)
				line = insert(id, rows[id], 1)
			case action < 5:
				delete(rows, id)
				line = event(idKey(id), "d", user(id, "", 0), "null")
			case action < 14 && rows[to] == "":
				delete(rows, id)
				rows[to] = email
				line = moveUser(to, user(id, email, 1), user(to, email, 1))
			default:
				line = moveUser(id, user(0, email, 0), user(id, email, 1))
			}
			changes = append(changes, strings.Replace(line, `"orders"`, `"`+table+`"`, 1))
		}
		m := newModel(t, keySource("table"))
		for batch := range slices.Chunk(records(changes...), 1+random.IntN(50)) {
			m.feed(batch)
		}
		got := map[string]map[int]string{"a": {}, "b": {}, "c": {}}
		for _, s := range m.live {
			row := m.row(s)
			table, id := row.Field("_source_table")[0].Bytes, int(row.Field("id")[0].Int)
			got[string(table)][id] = string(row.Field("email")[0].Bytes)
		}
		require.Equal(t, emails, got, "seed %d", seed)
	}
}

func TestAMaskedRowChangesItsKey(t *testing.T) {
	m := newModel(t, masking(map[string]string{"email": "hash", "id": "hash"}))
	m.feed(records(insert(0, "a", 1), insert(1, "b", 2)))
	m.feed(records(moveUser(1, user(0, "b", 0), user(1, "b", 3))))
	require.Len(t, m.outcome().live, 2)
	m.feed(records(moveUser(2, user(0, "a", 1), user(2, "a", 1))))
	got := m.outcome()
	require.Len(t, got.live, 2)
	require.Equal(t, got.keys[0], got.keys[3])
}

func TestTheOldKeyOfAKeyFormat(t *testing.T) {
	changes := records(
		eventOf("a.t", "\x00\x00\x00\x01", "c", "null", idKey(1)),
		eventOf("a.t", "\x00\x00\x00\x02", "u", idKey(1), idKey(2)))
	for _, options := range []decode.Options{{}, masking(map[string]string{"id": "drop"})} {
		options.KeyFormat = "int"
		m := newModel(t, options)
		m.feed(changes)
		require.Len(t, m.live, 1)
		inserted, deleted := m.row(m.log[0]).Field("key"), m.row(m.log[1]).Field("key")
		require.Equal(t, string(inserted.AppendJSON(nil)), string(deleted.AppendJSON(nil)))
	}
}

func TestAnOldKeyIsEncodedAsItsRecordEncodedIt(t *testing.T) {
	const (
		decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
		day     = `"type":"int32","name":"io.debezium.time.Date"`
	)
	types := []struct{ schema, was, is string }{
		{day, "20484", "0"},
		{decimal, `"DAM="`, `"AeJA"`},
		{`"type":"int64","name":"io.debezium.time.Timestamp"`, "1769847330250", "0"},
		{`"type":"int64","name":"io.debezium.time.NanoTimestamp"`, "1769847330250123456", "1769847330250123457"},
		{`"type":"int64","name":"io.debezium.time.MicroTime"`, "29730000000", "1"},
		{
			`"type":"string","name":"io.debezium.time.ZonedTimestamp"`, `"2026-01-31T08:15:30Z"`,
			`"2026-01-31T08:15:30.123456Z"`,
		},
		{`"type":"bytes"`, `"AAE="`, `"/w=="`},
		{`"type":"double"`, "1.5", "2.0"},
		{`"type":"string"`, `"a\"\u00e9"`, `"{b"`},
	}
	check := func(t *testing.T, first, second string) {
		t.Helper()
		m := newModel(t, decode.Options{})
		m.feed(records(first, second))
		got := m.outcome()
		require.Len(t, got.keys, 3, "%s\n%v", second, got.reasons)
		require.Equal(t, got.keys[0], got.keys[1], second)
		require.Len(t, got.live, 1)
	}
	for _, c := range types {
		rowSchema := `"type":"struct","optional":true,"fields":[{"field":"k",` + c.schema + `}]`
		line := func(wrapKey, wrapValue bool, op, before, k string) string {
			key := `{"k":` + k + `}`
			value := fmt.Sprintf(`{"before":%s,"after":%s,"op":%q,"source":{"connector":"mysql"}}`, before, key, op)
			if wrapKey {
				key = `{"schema":{` + rowSchema + `},"payload":` + key + `}`
			}
			if wrapValue {
				value = `{"schema":{"type":"struct","fields":[{"field":"before",` + rowSchema + `},{"field":"after",` +
					rowSchema + `},{"field":"op","type":"string"},{"field":"source","type":"struct","fields":[` +
					`{"field":"connector","type":"string"}]}]},"payload":` + value + `}`
			}
			return key + " => " + value
		}
		for wraps := range 4 {
			wrapKey, wrapValue := wraps&1 != 0, wraps&2 != 0
			check(t, line(wrapKey, wrapValue, "c", "null", c.was),
				line(wrapKey, wrapValue, "u", `{"k":`+c.was+`}`, c.is))
		}
	}

	const uuid = "00010203-0405-0607-0809-0a0b0c0d0e"
	const uuidBytes = "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e"
	for _, c := range []struct{ wasKey, isKey, was, is string }{
		{"1", "2", "1", "2"},
		{"a", "b", `"a"`, `"b"`},
		{`"a"`, `"b"`, `"a"`, `"b"`},
		{"\x00\x00\x00\x01", "\x00\x00\x00\x02", "1", "2"},
		{"\x00\x00\x00\x00\x00\x00\x00\x01", "\x00\x00\x00\x00\x00\x00\x00\x02", "1", "2"},
		{uuidBytes + "\x01", uuidBytes + "\x02", `"` + uuid + `01"`, `"` + uuid + `02"`},
		{`{"k":"1"}`, `{"k":"2"}`, "1", "2"},
		{`{"k":1}`, `{"k":2}`, `"1"`, `"2"`},
	} {
		was, is := `{"k":`+c.was+`}`, `{"k":`+c.is+`}`
		check(t, eventOf("a.t", c.wasKey, "c", "null", was), eventOf("a.t", c.isKey, "u", was, is))
	}
}

func TestAnAvroUpdateChangesItsKey(t *testing.T) {
	const mysql, one, two, noDay = "\x0amysql", "\x02", "\x04", "\x00"
	present := func(id string) string { return "\x02" + id + noDay }
	create, move := framed(7, "\x00"+present(one)+mysql+"\x02c"), framed(7, present(one)+present(two)+mysql+"\x02u")
	options := decode.Options{Settings: serde.Settings{Registry: newRegistry(t)}}
	play(t, []scenario{{
		name: "a record", options: options,
		records: lines{framed(1, one) + " => " + create, framed(2, two) + " => " + move},
		live:    lines{idKey(2)}, keys: lines{idKey(1), idKey(1), idKey(2)},
	}, {
		name: "a bare int", options: options,
		records: lines{framed(4, one) + " => " + create, framed(4, two) + " => " + move},
		live:    lines{idKey(2)}, keys: lines{`{"$value":1}`, `{"$value":1}`, `{"$value":2}`},
	}})
}

func TestAnOldKeyThatCannotBeKnownIsAWarning(t *testing.T) {
	for want, changes := range map[string]lines{
		"could not be worked out": {
			event(`{"id":"x1"}`, "c", "null", idKey(1)), event(`{"id":"x2"}`, "u", idKey(1), idKey(2)),
		},
		"in the table twice": {insert(1, "a", 1), moveUser(2, user(1, "b", 2), user(2, "b", 2))},
	} {
		m := newModel(t, decode.Options{})
		m.feed(records(changes...))
		require.Len(t, m.outcome().live, 2, strings.Join(changes, "\n"))
		m.requireWarnings(want)
	}
}
