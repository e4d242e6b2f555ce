package test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/status"
)

func TestAnImportedRowGetsTheKeyThatItsRecordWould(t *testing.T) {
	t.Parallel()
	b, schemas := newBroker(t), newRegistry(t)
	avro := func(name, fields, value string) string {
		return schemas.serializer(sr.TypeAvro, fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, fields))(value)
	}
	const v = `,{"name":"v","type":"string"}`
	cases := []struct {
		// The imported row has the value in its column id, which is of the type.
		name, kind, imported string
		settings, key, value string
		// refusal is a part of the message with which the table pauses, or empty if the record replaces the row.
		refusal string
	}{
		{name: "json_struct", kind: "int", imported: `7`, key: `{"id": 7}`, value: `{"id":7,"v":"new"}`},
		{name: "only_in_key", kind: "long", imported: `7`, key: `{"id":7}`, value: `{"v":"new"}`},
		{name: "other_name", kind: "long", imported: `7`, key: `{"order":7}`, value: `{"id":7,"v":"new"}`},
		{name: "text_in_struct", kind: "long", imported: `7`, key: `{"id":"7"}`, value: `{"id":7,"v":"new"}`},
		{name: "digits", kind: "long", imported: `7`, key: `7`, value: `{"id":7,"v":"new"}`},
		{name: "text", kind: "string", imported: `"a-7"`, key: `a-7`, value: `{"id":"a-7","v":"new"}`},
		{name: "quoted", kind: "string", imported: `"a-7"`, key: `"a-7"`, value: `{"id":"a-7","v":"new"}`},
		{name: "four_bytes", kind: "long", imported: `7`, key: "\x00\x00\x00\x07", value: `{"id":7,"v":"new"}`},
		{name: "eight_bytes", kind: "int", imported: `7`, key: "\x00\x00\x00\x00\x00\x00\x00\x07", value: `{"id":7,"v":"new"}`},
		{name: "key_format", kind: "long", imported: `7`, settings: "key_format: long", key: "\x00\x00\x00\x00\x00\x00\x00\x07", value: `{"id":7,"v":"new"}`},
		{name: "days", kind: "date", imported: `"1970-01-08"`, key: `{"id":7}`, value: `{"id":7,"v":"new"}`},
		{name: "scale", kind: "decimal(9,2)", imported: `"7.50"`, key: `{"id":7.500}`, value: `{"id":7.5,"v":"new"}`},
		{name: "renamed", kind: "long", imported: `7`, settings: "rename: {id: number}", key: `{"number":7}`, value: `{"number":7,"v":"new"}`},
		{name: "joined", kind: "long", imported: `7`, settings: "rename: {ID: id}", key: `{"ID":7}`, value: `{"ID":7,"v":"new"}`},
		{
			name: "avro_int", kind: "long", imported: `7`, key: avro("K", `{"name":"id","type":"int"}`, `{"id":7}`),
			value: avro("V", `{"name":"id","type":"int"}`+v, `{"id":7,"v":"new"}`),
		},
		{
			name: "avro_scalar", kind: "int", imported: `7`, key: schemas.serializer(sr.TypeAvro, `"long"`)("7"),
			value: avro("V", `{"name":"id","type":"long"}`+v, `{"id":7,"v":"new"}`),
		},
		{name: "set_long", kind: "int", imported: `7`, settings: "key: [id]", value: avro("V", `{"name":"id","type":"long"}`+v, `{"id":7,"v":"new"}`)},
		{
			name: "set_avro_text", kind: "timestamptz", imported: `"2024-01-01T00:00:00Z"`, settings: "key: [id]",
			value: avro("V", `{"name":"id","type":"string"}`+v, `{"id":"2024-01-01T01:00:00+01:00","v":"new"}`),
		},
		{name: "set_digits", kind: "long", imported: `7`, settings: "key: [id]", value: `{"id":"7","v":"new"}`},
		{name: "set_number", kind: "string", imported: `"7"`, settings: "key: [id]", value: `{"id":7,"v":"new"}`},
		{name: "set_days", kind: "date", imported: `"1970-01-08"`, settings: "key: [id]", value: `{"id":7,"v":"new"}`},
		{name: "set_scale", kind: "decimal(9,2)", imported: `"7.50"`, settings: "key: [id]", value: `{"id":"7.500","v":"new"}`},
		{name: "set_joined", kind: "long", imported: `7`, settings: "key: [id], rename: {ID: id}", value: `{"ID":"7","v":"new"}`},
		{
			name: "set_uuid", kind: "uuid", imported: `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`, settings: "key: [id]",
			value: `{"id":"f79c3e09-677c-4bbd-a479-3f349cb785e7","v":"new"}`,
		},
		{
			name: "set_millis", kind: "timestamp", imported: `"1970-01-01T00:00:07"`,
			settings: `key: [id], columns: {id: "timestamp(millis)"}`, value: `{"id":7000,"v":"new"}`,
		},
		{name: "no_unit", kind: "timestamp", imported: `"1970-01-01T00:00:07"`, settings: "key: [id]", value: `{"id":7000}`, refusal: `columns: {"id": "timestamp(millis)"}`},
		{name: "padded", kind: "long", imported: `7`, settings: "key: [id]", value: `{"id":"007"}`, refusal: `"id" is of type long in the imported rows`},
		{name: "padded_advice", kind: "int", imported: `7`, settings: "key: [id]", value: `{"id":"007"}`, refusal: `columns: {"id": long}`},
		{name: "padded_pinned", kind: "int", imported: `7`, settings: "key: [id], columns: {id: long}", value: `{"id":"007","v":"new"}`},
		{name: "set_float", kind: "float", imported: `0.1`, settings: "key: [id]", value: `{"id":0.1}`, refusal: `columns: {"id": float}`},
		{
			name: "upper_uuid", kind: "uuid", imported: `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`, refusal: "in lower case",
			key: `F79C3E09-677C-4BBD-A479-3F349CB785E7`, value: `{"id":"F79C3E09-677C-4BBD-A479-3F349CB785E7"}`,
		},
		{
			name: "set_upper_uuid", kind: "uuid", imported: `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`, settings: "key: [id]",
			value: `{"id":"F79C3E09-677C-4BBD-A479-3F349CB785E7"}`, refusal: "in lower case",
		},
		{name: "record_case", kind: "long", imported: `7`, settings: "key: [id]", value: `{"ID":7}`, refusal: `rename: {"ID": "id"}`},
		{name: "setting_case", kind: "long", imported: `7`, settings: "key: [ID]", value: `{"ID":7}`, refusal: `It has "id", and letter case counts`},
		{name: "key_case", kind: "long", imported: `7`, key: `{"ID":7}`, value: `{"ID":7}`, refusal: `There is "id", and letter case counts`},
		{name: "prefixed", kind: "long", imported: `7`, key: `order-7`, value: `{"id":7}`, refusal: "no imported column gives the records' keys"},
		{name: "ambiguous", kind: "string", imported: `"a"`, key: `a`, value: `{"id":"a","v":"a"}`, refusal: `both of the imported columns "id" and "v"`},
		{name: "empty_topic", kind: "long", imported: `7`, refusal: "nothing shows how a row's key is written"},
	}
	var entries []string
	for _, c := range cases {
		b.topic(c.name, 1, compacted)
		if c.value != "" {
			b.produce(record(c.name, c.key, c.value))
		}
		settings := startFrom(oldTable(t, "id "+c.kind+", v string", `{"id":`+c.imported+`,"v":"old"}`))
		if c.settings != "" {
			settings += ", " + c.settings
		}
		entries = append(entries, c.name, settings)
	}
	g := newGateway(t, b, tableEntries(entries...), "--schema-registry", schemas.url)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			var s status.Table
			eventually(t, "the table is live or paused", func() bool {
				s = g.status(c.name)
				return s.State == status.Live || s.State == status.Paused
			})
			if c.refusal != "" {
				require.Equal(t, status.Import, s.Cause)
				require.Contains(t, s.Message, c.refusal)
				require.Zero(t, s.Rows)
				return
			}
			require.Empty(t, s.Message)
			require.Equal(t, []string{"new"}, values(g.rows("live."+c.name), "v"))
			require.EqualValues(t, 2, g.status(c.name).LogRows)
			require.Empty(t, g.status(c.name).Warnings)
			out, code := g.run("verify", c.name)
			require.Zero(t, code, out)
		})
	}
}

func TestTheKeysOfATopicThatWasEmptyAreCheckedWhenTheyCome(t *testing.T) {
	t.Parallel()
	b, old := newBroker(t), oldTable(t, "id long, v string", `{"id":7,"v":"old"}`)
	b.topic("wrong", 1, nil)
	b.topic("right", 1, nil)
	g := newGateway(t, b, tableEntries("wrong", "key: [id], "+startFrom(old), "right", "key: [id], "+startFrom(old)))
	require.Len(t, g.rows("live.wrong"), 1)
	require.Len(t, g.rows("live.right"), 1)
	b.produce(record("wrong", "", `{"id":"007","v":"new"}`),
		record("right", "", `{"id":7,"v":"new"}`), record("right", "", `{"id":"007","v":"stray"}`))
	g.awaitMessage("wrong", status.Settings, `the key's column "id" is of type long in the imported rows`, "columns:")
	require.EqualValues(t, 1, g.status("wrong").LogRows)
	requireColumns(t, g.rows("live.right"), "id v", `[7,"new"]`)
	require.Contains(t, values(g.rows("rejected.right"), "reason")[0], "cannot match an imported row's")

	g.reconfigure(tableEntries("wrong", "key: [id], columns: {id: long}, "+startFrom(old)))
	g.mustRun("rebuild", "wrong")
	requireColumns(t, g.rows("live.wrong"), "id v", `[7,"new"]`)
}

func TestAnImportedColumnInAnotherLetterCaseIsAWarning(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "", `{"id":2,"userId":20}`))
	settings := "key: [id], " + startFrom(oldTable(t, "id long, userid long", `{"id":1,"userid":10}`))
	g := newGateway(t, b, tableEntries("t", settings))
	const advice = `rename: {"userid": "userId"}`
	require.Contains(t, g.warnings("t"), advice)
	g.reloadWith(tableEntries("t", advice+", "+settings))
	requireColumns(t, g.rows("live.t"), "id userId", `[1,10]`, `[2,20]`)
	require.Empty(t, g.warnings("t"))
}

func TestRecordsKeepTheTypesOfImportedColumns(t *testing.T) {
	t.Parallel()
	b, schemas := newBroker(t), newRegistry(t)
	old := oldTable(t, "id int, total decimal(5,2), day date, at timestamptz, raw binary, n long", `{"id":1}`)
	at := startFrom(old, "offsets: [0]")
	for _, name := range []string{"plain", "avro", "millis"} {
		b.topic(name, 1, nil)
	}
	b.produce(record("plain", "", `{"id":2,"total":1.5,"day":"2024-02-29","at":"2024-01-01T00:00:00Z","raw":"AAE=","n":"9007199254740993"}`),
		record("plain", "", `{"id":3,"total":"2","day":1,"n":4.0}`), record("plain", "", `{"id":4,"total":12345}`),
		record("millis", "", `{"id":2,"at":1000}`))
	const stamp = `{"type":"long","logicalType":"local-timestamp-millis"}`
	first := schemas.serializer(sr.TypeAvro, `{"type":"record","name":"R","fields":[{"name":"n","type":"int"},{"name":"at","type":`+stamp+`}]}`)
	renamed := schemas.serializer(sr.TypeAvro, `{"type":"record","name":"R","fields":[{"name":"count","aliases":["n"],"type":"int"}]}`)
	b.produce(record("avro", "", first(`{"n":2,"at":1000}`)), record("avro", "", renamed(`{"count":3}`)))
	g := newGateway(t, b, tableEntries("plain", at, "avro", at, "millis", at), "--schema-registry", schemas.url)
	requireTypes := func(name, want string) {
		t.Helper()
		var got string
		for _, f := range g.load("live." + name).Schema().Fields()[:6] {
			got += fmt.Sprint(f.Name, ":", f.Type, " ")
		}
		require.Equal(t, want, got)
		g.mustRun("verify", name)
	}
	requireTypes("plain", "id:long total:decimal(7, 2) day:date at:timestamptz raw:binary n:long ")
	requireColumns(t, g.rows("live.plain"), "id total day n",
		`[1,null,null,null]`, `[2,"1.5","2024-02-29",9007199254740993]`, `[3,"2","1970-01-02",4]`, `[4,"12345",null,null]`)
	requireTypes("avro", "id:int total:decimal(5, 2) day:date at:timestamptz raw:binary count:long ")
	requireColumns(t, g.rows("live.avro"), "count at", `[null,null]`, `[2,"1970-01-01T00:00:01Z"]`, `[3,null]`)

	g.awaitMessage("millis", status.Import, `column "at" is of type timestamptz`, `columns: {"at": "timestamptz(millis)"}`)
	g.reconfigure(tableEntries("millis", `columns: {"at": "timestamptz(millis)"}, `+at))
	requireColumns(t, g.rows("live.millis"), "at", `[null]`, `["1970-01-01T00:00:01Z"]`)
}

func TestImportedKeysThatLackAFieldOfTheRecordsAreRefused(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	for _, name := range []string{"shards", "sourced"} {
		b.topic(name, 1, nil)
		for _, shard := range []string{"a", "b"} {
			from := `{"database":"` + shard + `","table":"t",`
			b.produce(record(name, from+`"pk.id":7}`, from+`"type":"insert","ts":1,"data":{"id":7}}`))
		}
	}
	sourced := oldTable(t, "id long, _source_db string", `{"id":7,"_source_db":"b"}`, `{"id":7,"_source_db":"c"}`)
	// Frazil wrote this table under key: [id], and the records have keys without fields.
	stored := oldTable(t, "id long, _seq long, _op string, _kafka_key string, _kafka_partition int, _kafka_offset long, "+
		"_kafka_timestamp timestamptz, _kafka_headers string", `{"id":7,"_op":"upsert","_kafka_key":"{\"id\":7}"}`)
	b.topic("stored", 1, compacted)
	b.produce(record("stored", "7", `{"id":7}`))
	g := newGateway(t, b, tableEntries("shards", "key: [id], "+startFrom(oldTable(t, "id long", `{"id":7}`)),
		"sourced", "key_source: [db], "+startFrom(sourced), "stored", startFrom(stored)))
	g.awaitMessage("shards", status.Import, `"_origin_table"`, "key_source")
	g.awaitMessage("stored", status.Import, `the fields ["id"]`, "no fields")
	requireColumns(t, g.rows("live.sourced"), "_source_db _kafka_partition", `["a",0]`, `["b",0]`, `["c",-1]`)
}

func TestAFirstImportedRowWithoutAKeyLeavesTheTableKeyed(t *testing.T) {
	t.Parallel()
	b, old := newBroker(t), oldTable(t, "id long, v string", `{"v":"no key"}`, `{"id":7,"v":"old"}`)
	b.topic("t", 1, nil)
	b.produce(record("t", `{"id":7}`,
		`{"op":"u","before":null,"after":{"id":7,"v":"new"},"source":{"connector":"postgresql","db":"d","schema":"s","table":"t"}}`))
	g := newGateway(t, b, tableEntries("t", startFrom(old)))
	requireColumns(t, g.rows("live.t"), "id v", `[7,"new"]`)
	require.Len(t, g.rows("rejected.t"), 1)
}

func TestTheTrialOfAMaskedImportQuotesNoRecord(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", "7", `{"id":7,"contacts":{"`+private+`":1,"`+private+`":2}}`))
	g := newGateway(t, b, "mask_key: 0123456789abcdef\n"+
		tableEntries("t", "mask: {name: hash}, "+startFrom(oldTable(t, "id long", `{"id":7}`))))
	g.awaitMessage("t", status.Import, "are rejects")
	require.NotContains(t, g.status("t").Message+g.log(), private)
}

func TestAnImportPausesIfItsTopicsTombstonesWouldDeleteNothing(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "1", `{"id":1,"v":"new"}`), record("t", "2", ""))
	start := startFrom(oldTable(t, "id long, v string", `{"id":1}`, `{"id":2}`, `{"id":3}`), "offsets: [0]")
	g := newGateway(t, b, tableEntries("t", start))
	g.awaitMessage("t", status.Import, "has tombstones", "Set mode: keyed")
	g.reconfigure(tableEntries("t", "key: [id], "+start))
	g.awaitMessage("t", status.Import, "tombstones of topic t would all be rejects", "set mode: keyed in place of key")
	g.reconfigure(tableEntries("t", "mode: keyed, "+start))
	requireColumns(t, g.rows("live.t"), "id v", `[3,null]`, `[1,"new"]`)
}
