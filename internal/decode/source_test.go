package decode_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
)

// truncate drops the model's rows in the scope.
func (m *model) truncate(scope *schema.Scope) {
	m.live = slices.DeleteFunc(m.live, func(s stored) bool {
		text := func(name string) []byte {
			if v := m.row(s).Field(name); v != nil {
				return v[0].Bytes
			}
			return nil
		}
		return scope.Covers(&m.state.Decoding.Sources, text(schema.OriginColumn), text(scope.RouterField))
	})
}

// eventOf returns the line for a MySQL change event from a table such as "north.bins".
func eventOf(table, key, op, before, after string) string {
	db, table, _ := strings.Cut(table, ".")
	return fmt.Sprintf(`%s => {"before":%s,"after":%s,"op":%q,"source":{"connector":"mysql","name":"prod",`+
		`"ts_ms":1767225600000,"db":%q,"table":%q,"pos":7,"gtid":null}}`, key, before, after, op, db, table)
}

func insertInto(table string, id int) string {
	return eventOf(table, idKey(id), "c", "null", idKey(id))
}

// routedInsert is an insert whose key has the field of Debezium's topic router.
func routedInsert(table string, id int) string {
	key := fmt.Sprintf(`{"id":%d,"__dbz__physicalTableIdentifier":"prod.%s"}`, id, table)
	return eventOf(table, key, "c", "null", idKey(id))
}

func truncateOf(table string) string { return eventOf(table, null, "t", "null", "null") }

func keySource(fields ...string) decode.Options { return decode.Options{KeySource: fields} }

// requireWarnings checks that the table has one warning for each of the parts, in their order.
func (m *model) requireWarnings(parts ...string) {
	m.t.Helper()
	warnings := m.decoder.Warnings(m.state)
	require.Len(m.t, warnings, len(parts), "%q", warnings)
	for i, part := range parts {
		require.Contains(m.t, warnings[i], part)
	}
}

func TestATruncateClearsItsOwnSourceTable(t *testing.T) {
	const secondRow = `{"_origin_table":"prod.a.two","id":2}`
	play(t, []scenario{{
		name:    "the first table",
		records: lines{insertInto("a.one", 1), insertInto("a.two", 2), insertInto("a.one", 3), truncateOf("a.one")},
		live:    lines{secondRow},
	}, {
		name:    "a later table",
		records: lines{insertInto("a.one", 1), insertInto("a.two", 2), insertInto("b.two", 3), truncateOf("b.two")},
		live:    lines{idKey(1), secondRow},
	}, {
		name:    "a table without rows",
		records: lines{truncateOf("a.two"), insertInto("a.one", 1), truncateOf("a.two")},
		live:    lines{idKey(1)}, columns: "id:long",
	}, {
		name:    "the first table in another letter case",
		records: lines{insertInto("a.one", 1), insertInto("A.One", 2), truncateOf("a.ONE"), insertInto("a.ONE", 3)},
		live:    lines{idKey(3)}, columns: "id:long",
	}, {
		name:    "tables that differ in case, and whose keys say so",
		records: lines{routedInsert("a.one", 1), routedInsert("a.One", 1), truncateOf("a.One")},
		live:    lines{`{"__dbz__physicalTableIdentifier":"prod.a.one","id":1}`},
	}, {
		name: "sources whose fields differ in order, or are null",
		records: lines{
			insertInto("a.b", 1),
			strings.Replace(insertInto("a.b", 2), `"db":"a","table":"b"`, `"table":"a","db":"b"`, 1),
			strings.Replace(insertInto("a.b", 3), `"db":"a"`, `"db":null`, 1), insertInto("a.b", 4), truncateOf("a.b"),
		},
		live: lines{`{"_origin_table":"prod.b.a","id":2}`, `{"_origin_table":"prod.b","id":3}`},
	}, {
		name: "null keys",
		records: lines{
			eventOf("a.one", null, "c", "null", idKey(1)), eventOf("a.two", null, "c", "null", idKey(2)),
			truncateOf("a.one"),
		},
		live: lines{secondRow},
	}, {
		name: "the same names on another server",
		records: lines{
			insertInto("a.one", 1), strings.Replace(insertInto("a.one", 2), "prod", "eu.1", 1), truncateOf("a.one"),
		},
		live: lines{`{"_origin_table":"\"eu.1\".a.one","id":2}`},
	}, {
		name: "a row that the first table takes over", options: decode.Options{Merge: "partial"},
		records: lines{insertInto("a.one", 1), insertInto("a.two", 2), insertInto("a.one", 2), truncateOf("a.two")},
		live:    lines{idKey(1), idKey(2)},
	}, {
		name: "a column of the same name",
		records: lines{
			eventOf("a.one", idKey(1), "c", "null", `{"id":1,"_origin_table":"prod.a.two"}`),
			insertInto("a.two", 2), truncateOf("a.two"),
		},
		live: lines{`{"_origin_table_2":"prod.a.two","id":1}`},
	}})
}

func TestAMaskedTableNamesNoSourceTable(t *testing.T) {
	m := newModel(t, masking(map[string]string{"_kafka_key": "hash"}))
	m.feed(records(insertInto("secret.one", 1), insertInto("secret.two", 2), insertInto("secret.three", 3),
		truncateOf("secret.One"), truncateOf("secret.three")))
	live := m.outcome().live
	require.Len(t, live, 1)
	require.Contains(t, live[0], `"id":2`)
	require.NotContains(t, fmt.Sprint(live, m.state.Decoding), "secret")
}

func TestWarningsOfSourceTables(t *testing.T) {
	const collide, renamed = "key_source", "renamed and then truncated"
	routed := func(table string, id int) string {
		return eventOf(table, fmt.Sprintf(`{"id":%d,"shard":%q}`, id, table), "c", "null", idKey(id))
	}
	two := lines{insertInto("a.one", 1), insertInto("b.one", 1)}
	for name, c := range map[string]struct {
		options       decode.Options
		records, want lines
	}{
		"one table":             {records: lines{insertInto("a.one", 1), truncateOf("a.one")}},
		"keys that may collide": {records: two, want: lines{collide}},
		"key_source":            {options: keySource("db"), records: two},
		"too little of it":      {options: keySource("table"), records: two, want: lines{collide}},
		"two later tables":      {records: lines{insertInto("c.one", 2), two[0], two[1]}, want: lines{collide}},
		"the first table last": {
			records: lines{insertInto("b.one", 2), two[0], insertInto("c.one", 3), two[1]}, want: lines{collide},
		},
		"a partitioned table": {records: lines{
			insertInto("a.p1", 1), insertInto("a.p2", 2), insertInto("a.p2", 2),
			eventOf("a.p1", idKey(1), "d", idKey(1), "null"), insertInto("a.p2", 1),
			truncateOf("a.p1"), truncateOf("a.p2"), truncateOf("a.p3"), insertInto("a.p1", 2),
		}},
		"another letter case": {records: lines{two[0], insertInto("a.ONE", 1), truncateOf("A.one")}},
		"the router's field": {
			records: lines{routed("a.one", 1), routed("a.two", 1), routed("a.one", 2), truncateOf("a.two")},
		},
		"key without the router's field": {
			options: decode.Options{Key: lines{"id"}}, records: lines{routed("a.one", 1), routed("a.two", 1)},
			want: lines{collide},
		},
		"a rename, and a truncate": {records: lines{routed("a.old", 1), truncateOf("a.new")}, want: lines{renamed}},
		"with rows between, in a topic that has the new name": {
			options: decode.Options{Topic: "prod.a.new"},
			records: lines{routed("a.old", 1), routed("a.new", 2), truncateOf("a.new")}, want: lines{renamed},
		},
		"a lone tombstone": {
			options: keySource("db"), records: lines{two[0], idKey(1) + " => -"}, want: lines{"deletes nothing"},
		},
		"a compacted topic": {
			options: decode.Options{KeySource: lines{"db"}, Compacted: true}, records: two, want: lines{"compacts"},
		},
		"sums of two tables": {
			options: decode.Options{Aggregate: map[string]string{"n": "sum"}},
			records: append(two[:2:2], truncateOf("a.one")), want: lines{collide},
		},
		"a field that the source lacks": {
			options: decode.Options{SourceColumns: lines{"gtid", "lsn"}}, records: two[:1], want: lines{`"lsn"`},
		},
		"a large value whose column was renamed": {
			records: lines{row("c", 1, `"body":"long"`), row("u", 1, `"text":`+toast)}, want: lines{`value of "text"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{len(c.records), 1} {
				m := newModel(t, c.options)
				for batch := range slices.Chunk(records(c.records...), size) {
					m.feed(batch)
				}
				m.requireWarnings(c.want...)
			}
		})
	}
}

func TestATruncateOfRowsThatWereStoredWithoutOrigins(t *testing.T) {
	for name, c := range map[string]struct {
		stored, later, warnings lines
		live                    int
	}{
		"one table": {stored: lines{insertInto("a.one", 1)}, later: lines{truncateOf("a.one")}},
		"the router's field": {
			stored: lines{routedInsert("a.one", 1), routedInsert("a.two", 1), routedInsert("a.two", 2)},
			later:  lines{routedInsert("a.one", 2), routedInsert("a.two", 3), truncateOf("a.one")},
			live:   3, warnings: lines{"earlier version"},
		},
		"a topic that is not named after the table": {
			stored: lines{insertInto("b.one", 1)}, later: lines{truncateOf("b.one")}, warnings: lines{"earlier version"},
		},
		"a partitioned table": {
			stored: lines{insertInto("a.p1", 1)}, later: lines{insertInto("a.p1", 2), insertInto("a.p2", 3)}, live: 3,
		},
		"nothing that tells": {
			stored: lines{insertInto("a.two", 1)},
			later:  lines{insertInto("a.one", 2), insertInto("a.two", 3), insertInto("a.one", 1), truncateOf("a.one")},
			live:   3, warnings: lines{"key_source", "earlier version"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, decode.Options{Topic: "prod.a.one"})
			for _, line := range c.stored {
				m.feed(records(strings.Replace(line, `"table"`, `"unread"`, 1)))
			}
			m.state.Decoding.Rules = 0
			for _, line := range c.later {
				m.feed(records(line))
			}
			require.Len(t, m.outcome().live, c.live)
			require.NotContains(t, m.outcome().columns, schema.OriginColumn)
			m.requireWarnings(c.warnings...)
		})
	}
}

func TestKeySource(t *testing.T) {
	withKey := func(key string) decode.Options { return decode.Options{KeySource: lines{"db"}, Key: lines{key}} }
	const south = `{"_origin_table":"prod.south.t","_source_db":"south","id":1}`
	deleteNorth := eventOf("north.t", idKey(1), "d", idKey(1), "null")
	play(t, []scenario{{
		name: "a delete and its tombstone", options: keySource("db"),
		records: lines{insertInto("north.t", 1), insertInto("south.t", 1), deleteNorth, idKey(1) + " => -"},
		live:    lines{south}, deleted: lines{`{"_source_db":"north","id":1}`, idKey(1)},
		keys: lines{
			`{"_source_db":"north","id":1}`, `{"_source_db":"south","id":1}`, `{"_source_db":"north","id":1}`, null,
		},
	}, {
		name: "with key", options: withKey("id"),
		records: lines{insertInto("north.t", 1), insertInto("south.t", 1), deleteNorth, idKey(1) + " => -"},
		live:    lines{south},
	}, {
		name: "a change of key", options: keySource("db"),
		records: lines{
			insertInto("north.t", 1), insertInto("south.t", 1), eventOf("north.t", idKey(2), "u", idKey(1), idKey(2)),
		},
		live: lines{south, `{"_source_db":"north","id":2}`},
	}, {
		name: "keys of every shape", options: keySource("table", "db"),
		records: lines{
			eventOf("a.t", `k"7`, "c", "null", "{}"), eventOf("a.t", `{"A":["},"],"z":{"a":1}}`, "c", "null", "{}"),
			eventOf("a.t", null, "c", "null", `{"n":1}`),
		},
		keys: lines{
			`{"_record_key":"k\"7","_source_db":"a","_source_table":"t"}`,
			`{"A":["},"],"_source_db":"a","_source_table":"t","z":{"a":1}}`, null,
		},
		live: lines{
			`{"_record_key":"k\"7","_source_db":"a","_source_table":"t"}`,
			`{"A":["},"],"_source_db":"a","_source_table":"t","z":{"a":1}}`, `{"n":1}`,
		},
	}, {
		name: "the row's own columns", options: keySource("db"),
		records: lines{eventOf("a.t", idKey(1), "c", "null", `{"id":1,"db":5,"_source_db":6}`)},
		live:    lines{`{"_source_db":"a","_source_db_2":6,"db":5,"id":1}`},
	}, {
		name: "flattened events", options: keySource("db"),
		records: lines{
			`{"id":1} => {"__deleted":false,"__db":"a"}`, `{"id":1} => {"__deleted":false,"__source_db":"b"}`,
			`{"id":1} => {"__deleted":true,"__db":"a"}`,
		},
		live: lines{`{"__deleted":false,"__source_db":"b","_source_db":"b","id":1}`},
	}, {
		name: "records without the field", options: decode.Options{KeySource: lines{"schema"}, Compacted: true},
		records: lines{insertInto("a.t", 1), `k => {}`}, rejected: lines{`key_source names "schema"`, "key_source"},
	}})
}

func TestKeySourceUnderMasks(t *testing.T) {
	options := masking(map[string]string{"_source_db": "hash"})
	options.KeySource = lines{"db"}
	m := newModel(t, options)
	m.feed(records(eventOf("secret1.t", "secret", "c", "null", `{"n":1}`),
		eventOf("secret2.t", "secret", "c", "null", `{"n":2}`),
		eventOf("secret1.t", "secret", "d", "null", "null"),
		eventOf("a.t", "k", "c", "null", `{"_source_db":"secret"}`)))
	got := m.outcome()
	require.Len(t, got.live, 1)
	require.Contains(t, got.live[0], `"n":2`)
	require.Len(t, got.reasons, 1)
	require.NotContains(t, fmt.Sprint(got, m.state.Decoding), "secret")
	require.False(t, m.state.Decoding.UsesRecordKeys())
}

func TestSourceColumns(t *testing.T) {
	const at = `"_source_pos":7,"_source_ts_ms":"2026-01-01T00:00:00.000000Z"`
	play(t, []scenario{{
		name: "upserts and deletes",
		options: decode.Options{
			SourceColumns: lines{"ts_ms", "pos", "gtid"},
			Columns:       map[string]string{"_source_ts_ms": "timestamptz(millis)"},
		},
		records: lines{
			insertInto("a.t", 1), insertInto("a.t", 2), eventOf("a.t", idKey(2), "d", idKey(2), "null"),
			idKey(2) + " => -",
		},
		live: lines{`{` + at + `,"id":1}`}, deleted: lines{`{` + at + `,"id":2}`, idKey(2)},
	}, {
		name: "an append table", options: decode.Options{SourceColumns: lines{"pos"}, Mode: schema.Append},
		records: lines{eventOf("a.t", null, "d", idKey(2), "null"), truncateOf("a.t")},
		deleted: lines{`{"_source_pos":7}`, `{"_source_pos":7}`},
	}, {
		name: "a patch has its own", options: decode.Options{SourceColumns: lines{"ord"}},
		records: lines{
			strings.Replace(document(`1`, "c", `{"_id":1,"n":1}`, "null"), `"connector"`, `"ord":1,"connector"`, 1),
			strings.Replace(patch(`1`, `{"n":2}`, ""), `"connector"`, `"ord":2,"connector"`, 1),
		},
		live: lines{`{"_id":1,"_source_ord":2,"n":2}`},
	}})
}

func TestSettingsOfTheSource(t *testing.T) {
	for want, options := range map[string]decode.Options{
		"key_source: db is named twice":        keySource("db", "source.db"),
		"key_source: an append table":          {KeySource: lines{"db"}, Mode: schema.Append},
		"source_columns: a field's name":       {SourceColumns: lines{""}},
		"mask: _origin_table is hashed in eve": masking(map[string]string{"_origin_table": "drop"}),
	} {
		_, err := decode.New(options)
		require.ErrorContains(t, err, want)
	}

	m := newModel(t, keySource("db", "table"))
	m.feed(records(truncateOf("a.t")))
	require.NoError(t, newModel(t, keySource("source.table", "db")).decoder.Check(m.state))
	require.ErrorContains(t, newModel(t, keySource("db")).decoder.Check(m.state), "key_source: it is")
	require.ErrorContains(t, newModel(t, decode.Options{}).decoder.Check(m.state), "key_source: it is not set")
	more := decode.Options{KeySource: lines{"db", "table"}, SourceColumns: lines{"pos"}}
	require.ErrorContains(t, newModel(t, more).decoder.Check(m.state), "source_columns: it is")
}
