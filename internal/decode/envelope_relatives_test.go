package decode_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
)

// These tests are of the producers that use Debezium's envelope in their own way.

// inPayload puts the key and the value of a line each in a lone payload.
func inPayload(line string) string {
	key, value, _ := strings.Cut(line, " => ")
	return fmt.Sprintf(`{"payload":%s} => {"payload":%s}`, key, value)
}

func TestLonePayload(t *testing.T) {
	play(t, []scenario{{
		name: "it wraps keys and tombstones too", options: compacted,
		records: lines{
			`{"payload":{"id":9}} => -`, inPayload(row("c", 1, `"n":1`)), inPayload(row("c", 2, `"n":1`)), inPayload(row("c", 3, `"n":1`)),
			inPayload(row("c", 4, `"n":1`)), row("u", 4, `"n":2`), inPayload(event(`{"id":1}`, "d", "null", "null")),
			`{"payload":{"id":2}} => -`, `{"payload":{"id":3}} => {"payload":null}`,
		},
		live: lines{`{"id":4,"n":2}`}, columns: "id:long,n:long",
	}, {
		name:    "its schema may be left empty",
		records: lines{strings.ReplaceAll(inPayload(row("c", 1, `"n":1`)), `{"payload"`, `{"schema":{},"payload"`)},
		live:    lines{`{"id":1,"n":1}`}, keys: lines{`{"id":1}`},
	}})
}

func TestFlink(t *testing.T) {
	play(t, []scenario{{
		name: "an update is a delete and a create, and the record has no key", options: decode.Options{Envelope: "debezium-json", Key: lines{"id"}},
		records: lines{
			`{"before":null,"after":{"id":1,"n":0},"op":"c"}`, `{"before":{"id":1,"n":0},"after":null,"op":"d"}`,
			`{"after":{"id":1,"n":2},"op":"C"}`, `{"after":{"id":1},"op":"x"}`, `{"id":1}`, `7`,
		},
		live: lines{`{"id":1,"n":2}`}, rejected: lines{`field "op"`, "not one of the Debezium events", "not one of the Debezium events"},
	}, {
		name: "a flattened row may have the same columns", options: decode.Options{Envelope: "debezium"},
		records: lines{`{"id":1} => {"id":1,"op":"d","before":"a","after":"b","__deleted":"false"}`},
		live:    lines{`{"__deleted":"false","after":"b","before":"a","id":1,"op":"d"}`},
	}})
}

func TestDebeziumControlEvents(t *testing.T) {
	const (
		heartbeat   = `{"serverName":"shop"} => {"ts_ms":1}`
		transaction = `{"id":"7"} => {"status":"END","id":"7","event_count":1,"data_collections":[],"ts_ms":1}`
		ddl         = `{"databaseName":"d"} => {"source":{"version":"3","connector":"mysql","name":"shop","db":"d","table":"orders"},` +
			`"ddl":"DROP TABLE IF EXISTS orders"}`
	)
	play(t, []scenario{{
		name: "among change events they are not rows", options: decode.Options{Topic: "all"},
		records: lines{ddl, row("c", 1, `"n":1`), heartbeat, transaction, ddl, `{"ddl":"…","source":{"connector":"mysql"}}`},
		live:    lines{`{"id":1,"n":1}`}, columns: "id:long,n:long", mode: schema.Keyed,
	}, {
		name: "nor under the setting", options: decode.Options{Envelope: "debezium"},
		records: lines{heartbeat, transaction, ddl},
	}, {
		name: "a topic of heartbeats is plain", records: lines{heartbeat},
		live: lines{`{"serverName":"shop","ts_ms":1}`}, mode: schema.Append,
	}, {
		name: "so is one of transactions", records: lines{transaction},
		live: lines{`{"data_collections":[],"event_count":1,"id":"7","status":"END","ts_ms":1}`}, mode: schema.Append,
	}, {
		name: "and that of schema changes", options: decode.Options{Topic: "shop"}, records: lines{ddl},
		live: lines{`{"databaseName":"d","ddl":"DROP TABLE IF EXISTS orders",` +
			`"source":{"connector":"mysql","db":"d","name":"shop","table":"orders","version":"3"}}`},
	}})
}

// cloudEvent returns the line for an event about the row with the id. An empty op leaves out the extension attributes.
func cloudEvent(id int, op, data string) string {
	if op != "" {
		op = fmt.Sprintf(`"iodebeziumop":%q,"iodebeziumconnector":"postgresql","iodebeziumtsms":"1767225600000",`+
			`"iodebeziumdb":"home","iodebeziumtable":"lamps",`, op)
	}
	return fmt.Sprintf(`{"id":%d} => {"id":"lsn:1","source":"/debezium/postgresql/prod","specversion":"1.0",`+
		`"type":"io.debezium.connector.postgresql.DataChangeEvent",%s"data":%s}`, id, op, data)
}

func TestCloudEvents(t *testing.T) {
	const wrapped = `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id","type":"int32"},` +
		`{"field":"m","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]}]},` +
		`"payload":{"after":{"id":1,"m":"DAM="}}}`
	play(t, []scenario{{
		name: "ops",
		records: lines{
			cloudEvent(0, "r", `{"after":{"id":0}}`), cloudEvent(0, "t", "null"), cloudEvent(1, "c", `{"before":null,"after":{"id":1,"s":"a"}}`),
			cloudEvent(2, "c", strconv.Quote(`{"after":{"id":2}}`)), cloudEvent(1, "u", `{"payload":{"after":{"id":1,"s":`+toast+`,"n":2}}}`),
			cloudEvent(2, "d", `{"before":{"id":2},"after":null}`), `{"id":2} => -`, cloudEvent(1, "x", "{}"), cloudEvent(1, "c", `"AAAAAAEAAgICAg=="`),
		},
		live: lines{`{"id":1,"n":2,"s":"a"}`}, mode: schema.Keyed, rejected: lines{`field "op"`, "data.serializer.type"},
	}, {
		name: "the schema in data gives the types", records: lines{cloudEvent(1, "c", wrapped)},
		live: lines{`{"id":1,"m":30.75}`},
	}, {
		name: "without extension attributes",
		records: lines{
			cloudEvent(1, "", `{"after":{"id":1}}`), cloudEvent(2, "", `{"after":{"id":2}}`), cloudEvent(1, "", `{"before":{"id":1},"after":null}`),
		},
		live: lines{`{"id":2}`},
	}})
}

// cells returns the line for an event of a connector that sends cells.
func cells(connector, key, op, rows string) string {
	return fmt.Sprintf(`%s => {"op":%q,"ts_ms":1,"source":{"version":"1","connector":%q,"name":"ring","db":"zoo"},%s}`, key, op, connector, rows)
}

func TestCells(t *testing.T) {
	const one, two = `{"id":1}`, `{"id":2}`
	cassandra := func(value string) string { return `{"value":` + value + `,"deletion_ts":null,"set":true}` }
	yugabyte := func(value string) string { return `{"value":` + value + `,"set":true}` }
	yugabyteRows := func(connector string) lines {
		first, second := `{"id":`+yugabyte("1")+`}`, `{"id":`+yugabyte("2")+`}`
		return lines{
			cells(connector, first, "c", `"after":{"id":`+yugabyte("1")+`,"a":`+yugabyte("1")+`,"b":`+yugabyte("1")+`,"c":`+yugabyte("1")+`}`),
			cells(connector, first, "u", `"after":{"id":`+yugabyte("1")+`,"a":null,"b":{"value":null,"set":false},"c":`+yugabyte("null")+`}`),
			cells(connector, second, "r", `"after":`+second), cells(connector, second, "d", `"before":`+second+`,"after":null`), second + " => -",
		}
	}
	play(t, []scenario{{
		name: "ScyllaDB",
		records: lines{
			cells("scylla", one, "c", `"after":{"id":1,"a":{"value":1},"b":{"value":{"value":1}},"c":{"value":1}}`),
			cells("scylla", one, "u", `"after":{"id":1,"a":null,"b":null,"c":{"value":null}}`),
			cells("scylla", one, "c", `"after":{"id":1,"a":null,"b":null,"c":null}`),
			cells("scylla", two, "u", `"after":{"id":2,"a":{"value":1}}`), cells("scylla", two, "d", `"before":{"id":2,"a":null},"after":null`),
			cells("scylla", `{"id":1,"at":null}`, "d", `"before":{"id":1,"at":null},"after":null`),
		},
		live: lines{`{"a":1,"b":{"value":1},"id":1}`}, rejected: lines{"whole partition"},
	}, {
		name:    "ScyllaDB's advanced format has no cells",
		records: lines{cells("scylla", one, "c", `"after":{"id":1,"a":1}`), cells("scylla", one, "u", `"after":{"id":1,"a":null}`)},
		live:    lines{`{"id":1}`},
	}, {
		name: "Cassandra",
		records: lines{
			cells("cassandra", one, "i", `"after":{"id":`+cassandra("1")+`,"a":`+cassandra("1")+`,"b":`+cassandra("1")+`,"_range_start":null}`),
			cells("cassandra", one, "i", `"after":{"id":`+cassandra("1")+`,"a":null,"b":{"value":null,"deletion_ts":7,"set":true},`+
				`"expires":{"value":1,"deletion_ts":7,"set":true}}`),
			cells("cassandra", two, "u", `"after":{"id":`+cassandra("2")+`}`), cells("cassandra", two, "d", `"after":{"id":`+cassandra("2")+`}`),
			cells("cassandra", one, "r", `"after":{"id":`+cassandra("1")+`,"_range_start":{"method":"INCL_START_BOUND"}}`),
			cells("cassandra", `{"id":1,"at":null}`, "d", `"after":{"id":`+cassandra("1")+`}`),
		},
		live: lines{`{"a":1,"expires":1,"id":1}`}, rejected: lines{"range of its rows", "whole partition"},
	}, {
		name: "YugabyteDB over gRPC", records: yugabyteRows("yugabytedb"),
		live: lines{`{"a":1,"b":1,"id":1}`}, deleted: lines{two, two}, keys: lines{one, one, two, two, two},
	}, {
		name: "YugabyteDB by logical replication", records: yugabyteRows("postgresql"),
		live: lines{`{"a":1,"b":1,"id":1}`},
	}, {
		name: "YugabyteDB beside a bare column",
		records: lines{
			cells("yugabytedb", one, "c", `"after":{"id":1,"a":`+yugabyte("1")+`,"b":`+yugabyte("1")+`}`),
			cells("yugabytedb", one, "u", `"after":{"id":1,"a":null,"b":`+yugabyte("2")+`}`),
		},
		live: lines{`{"a":1,"b":2,"id":1}`},
	}, {
		name:    "another connector's structs are no cells",
		records: lines{row("c", 1, `"m":{"value":1},"n":{"value":1,"set":true}`)},
		live:    lines{`{"id":1,"m":{"value":1},"n":{"set":true,"value":1}}`},
	}})
}
