package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
)

// These tests are of the producers that read MySQL's log: Maxwell, Canal and TiCDC.

// maxwell returns the line for an event of the table toys.kites. more is its other fields.
func maxwell(key, kind, more string) string {
	return fmt.Sprintf(`%s => {"database":"toys","table":"kites","type":%q,"ts":1767225600,%s}`, key, kind, more)
}

func maxwellKey(id int) string {
	return fmt.Sprintf(`{"database":"toys","table":"kites","pk.id":%d}`, id)
}

// maxwellRow returns the line for an event about the row with the ID and the fields.
func maxwellRow(kind string, id int, fields string) string {
	return maxwell(maxwellKey(id), kind, fmt.Sprintf(`"xid":7,"data":{"ID":%d,%s}`, id, fields))
}

func TestMaxwell(t *testing.T) {
	const noPrimaryKey = `{"database":"toys","table":"kites","_uuid":"5f2c"}`
	withoutPrimaryKey := lines{
		maxwell(noPrimaryKey, "insert", `"data":{"sku":"a","n":1}`), maxwell(noPrimaryKey, "insert", `"data":{"sku":"b","n":1}`),
		maxwell(noPrimaryKey, "update", `"data":{"sku":"a","n":2},"old":{"n":1}`),
		maxwell(noPrimaryKey, "delete", `"data":{"sku":"b","n":1}`), noPrimaryKey + " => -",
	}
	play(t, []scenario{{
		name: "ops, after control events",
		records: lines{
			`{"database":"toys"} => {"type":"database-create","database":"toys","charset":"utf8mb4","ts":1767225600000,"sql":"create database toys"}`,
			maxwell(null, "table-create", `"def":{"primary-key":["ID"]},"sql":"create table kites (ID int)"`),
			maxwell(null, "bootstrap-start", `"data":{}`), maxwellRow("bootstrap-insert", 1, `"n":1`),
			maxwell(null, "bootstrap-complete", `"data":{}`), maxwellRow("insert", 2, `"n":1`), maxwellRow("UPDATE", 1, `"n":2`),
			`{"database":"maxwell","table":"bootstrap","type":"insert","ts":1767225600,"data":{"id":1}}`,
			maxwellRow("delete", 2, `"n":1`), maxwellRow("upsert", 1, `"n":3`), maxwell(maxwellKey(1), "insert", `"encrypted":{"iv":""}`),
		},
		live: lines{`{"ID":1,"n":2}`}, deleted: lines{`{"ID":2}`}, columns: "ID:long,n:long", mode: schema.Keyed,
		rejected: lines{`field "type": a Maxwell event's type must be`, "has encrypted the row"},
	}, {
		name: "every form of key names the same row",
		records: lines{
			maxwellRow("insert", 1, `"n":1`), maxwell(`["toys","kites",[{"id":1}]]`, "update", `"data":{"ID":1,"n":2}`),
			maxwell(null, "update", `"primary_key_columns":["ID"],"data":{"ID":1,"n":3}`),
			maxwell(`{"ID":1}`, "update", `"data":{"ID":1,"n":4}`),
		},
		live: lines{`{"ID":1,"n":4}`}, keys: lines{`{"ID":1}`, `{"ID":1}`, `{"ID":1}`, `{"ID":1}`},
	}, {
		name: "tombstones find their rows, and make no columns", options: compacted,
		records: lines{
			maxwellKey(9) + " => -", maxwellRow("insert", 1, `"n":1`), maxwellRow("insert", 2, `"n":1`), maxwellRow("insert", 3, `"n":1`),
			maxwellKey(1) + " => -", `["toys","kites",[{"id":2}]] => -`,
		},
		live: lines{`{"ID":3,"n":1}`}, columns: "ID:long,n:long",
	}, {
		name: "the row has other names than its key, under output_naming_strategy",
		records: lines{
			maxwell(`{"database":"toys","table":"kites","pk.kite_id":1}`, "insert", `"data":{"kiteId":1}`),
			maxwell(`{"database":"toys","table":"kites","pk.kite_id":2}`, "insert", `"data":{"kiteId":2}`),
			maxwell(`{"database":"toys","table":"kites","pk.kite_id":3}`, "update", `"data":{"kiteId":3},"old":{"kiteId":2}`),
			maxwell(`{"database":"toys","table":"kites","pk.kite_id":1}`, "delete", `"data":{"kiteId":1}`),
		},
		live: lines{`{"kiteId":3,"kite_id":3}`},
	}, {
		name: "no primary key", records: withoutPrimaryKey,
		live: lines{`{"n":1,"sku":"a"}`, `{"n":1,"sku":"b"}`}, keys: lines{null, null, null},
		rejected: lines{"names no primary key", "name the columns of the primary key in key"},
	}, {
		name: "key stands in for a primary key", options: decode.Options{Key: lines{"sku"}},
		records: withoutPrimaryKey, live: lines{`{"n":2,"sku":"a"}`},
	}, {
		name: "an append table logs deletes", options: decode.Options{Mode: schema.Append},
		records: withoutPrimaryKey,
		live:    lines{`{"n":1,"sku":"a"}`, `{"n":1,"sku":"b"}`, `{"n":2,"sku":"a"}`}, deleted: lines{`{}`, `{}`},
	}, {
		name: "a sum follows updates", options: decode.Options{Key: lines{"shop"}, Aggregate: map[string]string{"n": "sum"}},
		records: lines{
			maxwellRow("insert", 1, `"shop":"a","n":1`), maxwellRow("insert", 2, `"shop":"a","n":0`),
			maxwell(maxwellKey(2), "update", `"data":{"ID":2,"shop":"a","n":5},"old":{"n":0}`),
			maxwell(maxwellKey(2), "update", `"data":{"ID":2,"shop":"a","n":5,"s":"x"},"old":{"s":null}`),
		},
		live: lines{`{"ID":2,"n":6,"s":"x","shop":"a"}`},
	}, {
		name: "Flink's has only data and type", options: decode.Options{Envelope: "maxwell-json", Key: lines{"id"}},
		records: lines{`{"data":{"id":1},"type":"insert"}`, `{"data":{"id":2},"type":"insert"}`, `{"data":{"id":1},"type":"delete"}`},
		live:    lines{`{"id":2}`},
	}})
}

// canal returns the line for a message about the table cafe.menu, whose key is id.
func canal(kind, types, rows, old string) string {
	return fmt.Sprintf(`{"data":%s,"database":"cafe","es":1767225600000,"id":1,"isDdl":false,"mysqlType":{"id":"int(11)",%s},`+
		`"old":%s,"pkNames":["id"],"sql":"","table":"menu","ts":1767225600001,"type":%q}`, rows, types, old, kind)
}

func canalControl(kind, table string, isDDL bool) string {
	return fmt.Sprintf(`{"data":null,"database":"cafe","es":1767225600000,"id":0,"isDdl":%t,"mysqlType":null,"old":null,`+
		`"pkNames":null,"sql":"…","table":%q,"ts":1767225600001,"type":%q}`, isDDL, table, kind)
}

func TestCanal(t *testing.T) {
	const n = `"n":"int"`
	insert := func(id int) string { return canal("INSERT", n, fmt.Sprintf(`[{"id":"%d","n":"1"}]`, id), "null") }
	play(t, []scenario{{
		name: "ops, after control events",
		records: lines{
			canalControl("CREATE", "menu", true), canalControl("TIDB_WATERMARK", "", false), canalControl("QUERY", "", false),
			canal("INIT", n, `[{"id":"1","n":"1"},{"id":"2","n":null},{"id":"3","n":"3"}]`, "null"), canalControl("ALTER", "menu", true),
			canal("UPDATE", n, `[{"id":"1","n":"5"},{"id":"2","n":"6"}]`, `[{"n":"1"},{"n":null}]`),
			canal("delete", n, `[{"id":"2","n":"6"},{"id":"3","n":"3"}]`, "null"), canal("INSERT", n, "[]", "null"),
		},
		live: lines{`{"id":1,"n":5}`}, deleted: lines{`{"id":2}`, `{"id":3}`}, columns: "id:int,n:int", mode: schema.Keyed,
	}, {
		name:    "a delete may have its rows in old",
		records: lines{insert(1), insert(2), canal("DELETE", n, "null", `[{"id":"1","n":"1"}]`)},
		live:    lines{`{"id":2,"n":1}`},
	}, {
		name: "a Flink CDC pipeline's has no isDdl",
		records: lines{
			`{"old":null,"data":[{"id":1}],"type":"INSERT","database":"d","table":"t","pkNames":["id"]}`,
			`{"old":[{"id":1}],"data":[{"id":2}],"type":"UPDATE","database":"d","table":"t","pkNames":["id"]}`,
		},
		live: lines{`{"id":2}`},
	}, {
		name: "a bad message gives none of its rows",
		records: lines{
			canal("MERGE", n, "[]", "null"), canal("INSERT", n, "null", "null"), canal("INSERT", n, `[{"id":"1"},{"id":"2","n":"x"}]`, "null"),
			canal("INSERT", n, `[{"id":"1"},{"n":"1"}]`, "null"), canal("UPDATE", n, `[{"id":"1"},{"id":"2"}]`, `[{}]`),
			strings.Replace(insert(1), `"sql"`, `"_tidb":{"onlyHandleKey":true},"sql"`, 1),
			canal("INSERT", `"b":"blob"`, `[{"id":"1","b":"€"}]`, "null"), canal("INSERT", `"d":"date"`, `[{"id":"1","d":"soon"}]`, "null"),
		},
		rejected: lines{
			`field "type"`, "a list of rows", `field "data.n": the text is not a value`, `field "id": the event names it`, `field "old"`,
			"only the key", `field "data.b"`, `field "data.d"`,
		},
	}, {
		name: "numbers",
		records: lines{canal("INSERT",
			`"a":"INT(10) UNSIGNED","b":"bigint(20) unsigned zerofill","c":"bigint","d":"tinyint(1)","e":"bit(8)","f":"bit(64)",`+
				`"g":"decimal(2,2)","h":"decimal","i":"decimal(65,30)","j":"float","k":"double(8,2)","l":"year(4)","m":"decimal(5)"`,
			`[{"id":"1","m":"12","a":"4294967295","b":"18446744073709551615","c":"-9223372036854775808","d":"1","e":"255","f":"1",`+
				`"g":"0.00","h":"-3.20","i":"12345678901234567890123456789012345.50","j":"1.5","k":"1.0E10","l":"2026"}]`, "null")},
		live: lines{`{"a":4294967295,"b":18446744073709551615,"c":-9223372036854775808,"d":1,"e":255,"f":1,"g":0,"h":-3.2,` +
			`"i":12345678901234567890123456789012345.5,"id":1,"j":1.5,"k":10000000000,"l":2026,"m":12}`},
		columns: "id:int,m:decimal(5,0),a:long,b:decimal(20,0),c:long,d:int,e:long,f:decimal(20,0),g:decimal(2,2),h:decimal(38,2)," +
			"i:decimal(36,1),j:float,k:double,l:int",
	}, {
		name: "times, bytes and text",
		records: lines{canal("INSERT",
			`"a":"date","b":"datetime(6)","c":"timestamp","d":"time","e":"varbinary(4)","f":"json","g":"enum('unsigned','b')","h":"varchar(9)"`,
			`[{"id":"1","a":"1969-12-31","b":"2026-01-31 08:15:30.25","c":"2026-01-31 08:15:30","d":"-838:59:59","e":"\u0000ÿ",`+
				`"f":"{\"a\": 1}","g":"1","h":"007","undeclared":"1"},{"id":"2","a":"0000-00-00","b":"2026-01-00 00:00:00"}]`, "null")},
		live: lines{`{"a":"1969-12-31","b":"2026-01-31T08:15:30.250000","c":"2026-01-31T08:15:30.000000","d":"-838:59:59","e":"AP8=",` +
			`"f":"{\"a\": 1}","g":"1","h":"007","id":1,"undeclared":"1"}`, `{"id":2}`},
		columns: "id:int,a:date,b:timestamp,c:timestamp,d:string,e:binary,f:string,g:string,h:string,undeclared:string",
	}, {
		name: "type overrides convert the row and its key", options: decode.Options{Columns: map[string]string{"id": "string", "n": "boolean"}},
		records: lines{insert(1), insert(2), canal("DELETE", n, `[{"id":"2","n":"1"}]`, "null")},
		live:    lines{`{"id":"1","n":true}`}, deleted: lines{`{"id":"2"}`},
	}, {
		name:    "the record's key does not count",
		records: lines{"menu => " + insert(1), "menu => " + insert(2), "1 => -"},
		live:    lines{`{"id":1,"n":1}`, `{"id":2,"n":1}`}, rejected: lines{"a tombstone cannot be placed"},
	}, {
		name: "no primary key",
		records: lines{
			strings.Replace("menu => "+insert(1), `["id"]`, "null", 1),
			strings.Replace("menu => "+canal("DELETE", n, `[{"id":"1"}]`, "null"), `["id"]`, "[]", 1),
		},
		live: lines{`{"id":1,"n":1}`}, keys: lines{null}, rejected: lines{"no primary key in pkNames"},
	}, {
		name: "Flink's has only data and type", options: decode.Options{Envelope: "Canal", Key: lines{"id"}},
		records: lines{`{"data":[{"id":1},{"id":2}],"type":"INSERT"}`, `{"data":[{"id":1}],"type":"DELETE"}`},
		live:    lines{`{"id":2}`},
	}})
}

// ticdc returns the line for a message of TiCDC's in Debezium's envelope.
func ticdc(key, table, fields string) string {
	return fmt.Sprintf(`%s => {"source":{"version":"2.4.0.Final","connector":"TiCDC","name":"prod","ts_ms":0,"snapshot":"false",`+
		`"db":"garden","table":%q,"commit_ts":3},"ts_ms":1,%s}`, key, table, fields)
}

func TestTiCDC(t *testing.T) {
	ddl := func(statement string) string {
		return ticdc(`{"databaseName":"garden"}`, "beds", fmt.Sprintf(`"databaseName":"garden","ddl":%q,"tableChanges":[]`, statement))
	}
	insert := func(id int) string {
		return ticdc(fmt.Sprintf(`{"id":%d}`, id), "beds", fmt.Sprintf(`"op":"c","before":null,"after":{"id":%d}`, id))
	}
	simple := func(kind, fields string) string {
		return fmt.Sprintf(`{"version":1,"type":%q,"commitTs":447984084414103554,"buildTs":1708923662983%s}`, kind, fields)
	}
	const ofBeds, schemaOfBeds = `,"database":"garden","table":"beds",`, `,"tableSchema":{"schema":"garden","table":"beds"}`
	play(t, []scenario{{
		name: "Debezium's envelope",
		records: lines{
			ddl("CREATE TABLE beds (id INT)"), ticdc(`{}`, "", `"op":"m","transaction":null`),
			ticdc(`{}`, "", `"op":"m","before":null,"after":null`), insert(1), ddl("/* app */ truncate beds"),
			insert(2), ddl("DROP TABLE `beds`"), ddl("create table beds (id INT)"), insert(3),
			ddl("ALTER TABLE beds DROP COLUMN n"), ddl("DROP INDEX i ON beds"), ddl("CREATE TABLE IF NOT EXISTS beds (id INT)"),
		},
		live: lines{`{"id":3}`}, columns: "id:long", mode: schema.Keyed,
	}, {
		name: "an overridden decimal is base64 there, as it is from Debezium", options: decode.Options{Columns: map[string]string{"m": "decimal(6,2)"}},
		records: lines{ticdc(`{"id":1}`, "beds", `"op":"c","after":{"id":1,"m":"DAM="}`)},
		live:    lines{`{"id":1,"m":30.75}`},
	}, {
		name: "an op in the row",
		records: lines{
			`{"id":1} => {"id":1,"n":1,"_ticdc_before":null,"_tidb_op":"c"}`, `{"id":2} => {"id":2,"n":1,"_tidb_op":"c"}`,
			`{"id":1} => {"id":1,"n":2,"_ticdc_before":{"id":1,"n":1},"_tidb_op":"u"}`, `{"id":3} => {"id":3,"_tidb_op":"c"}`,
			`{"id":2} => {"id":2,"n":1,"_ticdc_before":{"id":2,"n":1},"_tidb_op":"d"}`, `{"id":3} => -`, `{"id":1} => {"_tidb_op":""}`,
		},
		live: lines{`{"_tidb_op":"u","id":1,"n":2}`}, rejected: lines{`field "_tidb_op"`}, mode: schema.Keyed,
	}, {
		name: "Simple", options: decode.Options{Key: lines{"id"}},
		records: lines{
			simple("BOOTSTRAP", schemaOfBeds), simple("INSERT", ofBeds+`"data":{"id":"0"}`), simple("TRUNCATE", schemaOfBeds),
			simple("INSERT", ofBeds+`"data":{"id":"9"}`), simple("ERASE", schemaOfBeds), simple("CREATE", schemaOfBeds),
			simple("INSERT", ofBeds+`"data":{"id":"1","n":"1"}`), simple("INSERT", ofBeds+`"data":{"id":"2"}`), simple("WATERMARK", ""),
			simple("UPDATE", ofBeds+`"data":{"id":"1","n":"2"},"old":{"id":"1","n":"1"}`), simple("DELETE", ofBeds+`"old":{"id":"2"}`),
		},
		live: lines{`{"id":"1","n":"2"}`},
	}, {
		name: "the setting takes each protocol", options: decode.Options{Envelope: "ticdc"},
		records: lines{insert(1), `{"id":2} => {"id":2,"op":"m","_tidb_op":"c"}`, canalControl("TIDB_WATERMARK", "", false)},
		live:    lines{`{"id":1}`, `{"_tidb_op":"c","id":2,"op":"m"}`},
	}})
}
