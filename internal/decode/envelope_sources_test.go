package decode_test

import (
	"encoding/binary"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// producerOfTable has the events of one producer about the row with the key 1 in a source table.
type producerOfTable struct {
	name, table              string
	insert, remove, truncate string
	// source is the row's columns from the source.
	source string
}

var producersOfTables = []producerOfTable{{
	"maxwell", "kites", maxwellRow("insert", 1, `"n":1`), maxwellRow("delete", 1, `"n":1`), "", "toys  kites",
}, {
	"canal", "menu", canal("INSERT", `"n":"int"`, `[{"id":"1"}]`, "null"), canal("DELETE", `"n":"int"`, `[{"id":"1"}]`, "null"),
	canalControl("TRUNCATE", "menu", true), "cafe  menu",
}, {
	"goldengate", "BERTHS", goldenGate("1", "I", `"after":{"ID":1}`), goldenGate("1", "D", `"before":{"ID":1}`),
	goldenGate(null, "T", `"tokens":{}`), " PORT BERTHS",
}, {
	"dms", "loans", dms("1", "primary-key", "insert", `{"id":1}`, ""), dms("1", "primary-key", "delete", `{"id":1}`, ""),
	dmsControl("truncate-table", "loans"), " lib loans",
}, {
	"mongodb", "boats", insertDocument(`{"$oid":"ab"}`, ""), changeStream("delete", `{"$oid":"ab"}`, ""),
	changeStream("drop", "null", ""), "club  boats",
}, {
	"dynamodb", "hives", putItem(1, ""), streamRecord("REMOVE", 1, ""), "", "  hives",
}, {
	"cockroachdb", "rooms", `[1] => {"after":{"id":1},"topic":"rooms","updated":"1767225600000000000.0000000000"}`,
	`[1] => {"after":null,"topic":"rooms"}`, "", "  rooms",
}}

func TestSourceTablesOfAnyEnvelopeStayApart(t *testing.T) {
	for _, p := range producersOfTables {
		ofOther := strings.NewReplacer(p.table, "other").Replace
		for _, last := range []string{p.remove, p.truncate} {
			if last == "" {
				continue
			}
			for _, gone := range []string{last, ofOther(last)} {
				// The truncate of a table that has had no rows must not count for anything.
				input := lines{strings.ReplaceAll(last, p.table, "third"), p.insert, ofOther(p.insert), gone}
				if last == p.remove {
					input = input[1:]
				}
				got := fed(t, decode.Options{}, input...).outcome()
				if len(got.live) != 1 || got.reasons != nil || strings.Contains(got.live[0], "other") != (gone == last) {
					t.Errorf("%s: after %s, the table is %+v", p.name, gone, got)
				}
			}
		}
	}
}

func TestATombstoneThatNamesNoSourceTableDeletesNoRow(t *testing.T) {
	insert := dms("1", "primary-key", "insert", `{"id":1}`, "")
	got := fed(t, decode.Options{}, insert, strings.ReplaceAll(insert, "loans", "other"), "1 => -").outcome()
	if len(got.live) != 2 || len(got.reasons) != 1 || !strings.Contains(got.reasons[0], "several source tables") {
		t.Errorf("the table is %+v", got)
	}
}

func TestEveryEnvelopeHasASource(t *testing.T) {
	others := []producerOfTable{
		{name: "cloudevents", insert: cloudEvent(1, "c", `{"after":{"id":1}}`), source: "home  lamps"},
		{name: "scylla", source: "fleet  vans", insert: `{"id":1} => {"op":"c","after":{"id":1,"n":{"value":1}},` +
			`"source":{"connector":"scylla","ts_ms":1767225600000,"db":"fleet","keyspace_name":"fleet","table_name":"vans"}}`},
		{name: "cassandra", source: "zoo  pens", insert: `{"id":1} => {"op":"i","after":{"id":{"value":1,"set":true}},` +
			`"source":{"connector":"cassandra","ts_ms":1767225600000,"db":"NULL","keyspace":"zoo","table":"pens"}}`},
	}
	for _, p := range append(others, producersOfTables...) {
		m := fed(t, decode.Options{SourceColumns: lines{"db", "schema", "table", "ts_ms"}}, p.insert)
		if len(m.live) != 1 {
			t.Fatalf("%s: %+v", p.name, m.outcome())
		}
		var got []string
		for _, name := range []string{"db", "schema", "table", "ts_ms"} {
			got = append(got, "")
			if v := m.row(m.live[0]).Field("_source_" + name); v != nil && v[0].Kind != schema.Null {
				got[len(got)-1] = string(v.AppendText(nil))
			}
		}
		if want := p.source + " 1767225600000"; strings.Join(got, " ") != want {
			t.Errorf("%s: the source is %q, want %q", p.name, got, want)
		}
	}
}

func TestAnUpdateInAnyEnvelopeLeavesItsOldKey(t *testing.T) {
	const n, byID = `"n":"int"`, `"primary_keys":["ID"],`
	play(t, []scenario{{
		name:    "Maxwell",
		records: lines{maxwellRow("insert", 0, `"n":1`), maxwell(maxwellKey(2), "update", `"data":{"ID":2,"n":1},"old":{"ID":0}`)},
		live:    lines{`{"ID":2,"n":1}`}, deleted: lines{`{"ID":0}`},
	}, {
		name: "Canal, where each row takes the key that the one before it left",
		records: lines{
			canal("INSERT", n, `[{"id":"1","n":"1"},{"id":"2","n":"2"}]`, "null"),
			canal("UPDATE", n, `[{"id":"3","n":"2"},{"id":"2","n":"1"}]`, `[{"id":"2"},{"id":"1"}]`),
		},
		live: lines{`{"id":3,"n":2}`, `{"id":2,"n":1}`},
	}, {
		name:    "GoldenGate, whose row takes its other columns along",
		records: lines{goldenGate(null, "I", byID+`"after":{"ID":1,"A":"a"}`), goldenGate(null, "U", byID+`"before":{"ID":1},"after":{"ID":2}`)},
		live:    lines{`{"A":"a","ID":2}`},
	}, {
		name:    "GoldenGate without primary_keys",
		records: lines{goldenGate("1", "I", `"after":{"ID":1,"A":"a"}`), goldenGate("2", "U", `"before":{"ID":1},"after":{"ID":2}`)},
		live:    lines{`{"A":"a","ID":2}`},
	}, {
		name:    "DMS",
		records: lines{dms("1", "primary-key", "insert", `{"id":1,"n":2}`, ""), dms("2", "primary-key", "update", `{"id":2,"n":2}`, `"was":{"id":1},`)},
		live:    lines{`{"id":2,"n":2}`},
	}, {
		name: "DMS under key", options: decode.Options{Key: lines{"id"}},
		records: lines{dms("t", "schema-table", "insert", `{"id":1}`, ""), dms("t", "schema-table", "update", `{"id":2}`, `"was":{"id":1},`)},
		live:    lines{`{"id":2}`},
	}, {
		name: "Maxwell under a key outside the primary key", options: decode.Options{Key: lines{"email"}},
		records: lines{
			maxwellRow("insert", 1, `"email":"a"`), maxwell(maxwellKey(1), "update", `"data":{"ID":1,"email":"b"},"old":{"email":"a"}`),
			maxwellRow("insert", 2, `"email":"c"`), maxwellRow("delete", 2, `"email":"c"`), maxwellKey(2) + " => -",
		},
		live: lines{`{"ID":1,"email":"b"}`},
	}})
}

// TestEnvelopesWithSchemas has what JSON cannot show: declared columns, rows that are maps, and
// Protobuf's empty strings in place of nulls.
func TestEnvelopesWithSchemas(t *testing.T) {
	const (
		changefeed = `{"type":"record","name":"E","fields":[{"name":"after","type":["null",{"type":"record","name":"R","fields":[
			{"name":"id","type":"long"},{"name":"day","type":["null",{"type":"int","logicalType":"date"}]}]}]}]}`
		message = `{"type":"record","name":"M","fields":[{"name":"type","type":"string"},{"name":"isDdl","type":"boolean"},
			{"name":"table","type":"string"},{"name":"pkNames","type":{"type":"array","items":"string"}},
			{"name":"mysqlType","type":{"type":"map","values":"string"}},
			{"name":"data","type":{"type":"array","items":{"type":"map","values":"string"}}}]}`
		stream = `syntax = "proto3"; message Event { string _id = 1; string operationType = 2; string documentKey = 3;
			string fullDocument = 4; string fullDocumentBeforeChange = 5; }`
		operation = `syntax = "proto3"; message Event { string table = 1; string op_type = 2; string op_ts = 3;
			repeated string primary_keys = 4; Row before = 5; Row after = 6; message Row { string ID = 1; optional int64 N = 2; } }`
	)
	schemas := &confluenttest.Registry{}
	for i, text := range []string{changefeed, message} {
		schemas.Add(confluenttest.Entry{Subject: fmt.Sprint("s", i), ID: i + 1, Schema: sr.Schema{Schema: text}})
	}
	for i, text := range []string{stream, operation} {
		schemas.Add(confluenttest.Entry{Subject: fmt.Sprint("p", i), ID: i + 3, Schema: sr.Schema{Type: sr.TypeProtobuf, Schema: text}})
	}
	server := httptest.NewServer(schemas)
	defer server.Close()
	registry, err := confluent.New(confluent.Options{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	text := func(s string) string { return string(binary.AppendVarint(nil, int64(len(s)))) + s }
	one := func(item string) string { return "\x02" + item + "\x00" }
	// fields returns the Protobuf message whose fields from 1 on are these strings or messages. It leaves out empty ones.
	fields := func(values ...string) string {
		var message []byte
		for i, v := range values {
			if v != "" {
				message = protowire.AppendString(protowire.AppendTag(message, protowire.Number(i+1), protowire.BytesType), v)
			}
		}
		return string(message)
	}
	change := func(op, key, document string) string {
		return framed(3, "\x00"+fields(`{"_data":"82"}`, op, key, document))
	}
	berth := func(op, before, after string) string {
		return framed(4, "\x00"+fields("PORT.BERTHS", op, "2026-01-01 00:00:00", "ID", before, after))
	}
	play(t, []scenario{{
		name: "CockroachDB", options: decode.Options{Envelope: "cockroachdb", Settings: serde.Settings{Registry: registry}},
		records: lines{`{"id":1} => ` + framed(1, "\x02\x02\x00"), `{"id":2} => ` + framed(1, "\x02\x04\x00"), `{"id":1} => ` + framed(1, "\x00")},
		live:    lines{`{"id":2}`}, columns: "id:long,day:date",
	}, {
		name: "Canal", options: decode.Options{Settings: serde.Settings{Registry: registry}},
		records: lines{framed(2, text("INSERT")+"\x00"+text("menu")+one(text("id"))+one(text("id")+text("int"))+one(one(text("id")+text("7"))))},
		live:    lines{`{"id":7}`}, columns: "id:int",
	}, {
		name: "MongoDB in Protobuf", options: decode.Options{Settings: serde.Settings{Registry: registry}},
		records: lines{change("insert", `{"_id":1}`, `{"_id":1}`), change("insert", `{"_id":2}`, `{"_id":2}`), change("delete", `{"_id":1}`, "")},
		live:    lines{`{"_id":2}`},
	}, {
		name: "GoldenGate in Protobuf", options: decode.Options{Settings: serde.Settings{Registry: registry}},
		records: lines{berth("I", "", fields("a")), berth("I", "", fields("b")), berth("D", fields("a"), "")},
		live:    lines{`{"ID":"b"}`}, columns: "ID:string,N:long",
	}})
}
