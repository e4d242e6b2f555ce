package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
)

func mustCompile(t testing.TB, text string, references ...string) *plan.Plan {
	t.Helper()
	p, err := Compile(text, references...)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

// encode writes an int as a varint, a string with its length, and bytes as they are.
func encode(items ...any) (data []byte) {
	for _, item := range items {
		switch item := item.(type) {
		case int:
			data = binary.AppendVarint(data, int64(item))
		case string:
			data = append(binary.AppendVarint(data, int64(len(item))), item...)
		case []byte:
			data = append(data, item...)
		}
	}
	return data
}

func record(name string, fields ...string) string {
	var encoded []string
	for i := 0; i < len(fields); i += 2 {
		encoded = append(encoded, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(encoded, ","))
}

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }

func logicalType(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func TestTypes(t *testing.T) {
	const connectDecimal = `{"type":"bytes","logicalType":"decimal","connect.name":"org.apache.kafka.connect.data.Decimal",`
	for _, c := range []struct {
		schema, typ string
		data        []byte
		want        string
	}{
		{`"null"`, "null", nil, "null"},
		{`"boolean"`, "boolean", []byte{1}, "true"},
		{`"int"`, "int", encode(math.MinInt32), "int(-2147483648)"},
		{`"long"`, "long", encode(math.MaxInt64), "long(9223372036854775807)"},
		{`"float"`, "float", []byte{0, 0, 0xc0, 0xbf}, "float(-1.5)"},
		{`"double"`, "double", []byte{0, 0, 0, 0, 0, 0, 0xf0, 0x7f}, "double(+Inf)"},
		{`"string"`, "string", encode("Bodø"), `"Bodø"`},
		{`"bytes"`, "binary", []byte{9, 8}, "0x0908"},
		{`["bytes"]`, "binary", encode(0, "\x09"), "0x09"},
		{`{"type":"fixed","name":"F","size":2}`, "binary", []byte{1, 2}, "0x0102"},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, "string", encode(1), `"B"`},
		{arrayOf(`"int"`), "list<int>", encode(1, 5, -2, 2, 6, 7, 0), "[int(5) int(6) int(7)]"},
		{`{"type":"map","values":"long"}`, "map<string,long>", encode(3, "a", 1, "b", 2, "a", 3, 0), `map["b" long(2) "a" long(3)]`},
		{record("R"), "struct<>", nil, "{}"},

		{`["null","int"]`, "int", encode(1, 4), "int(4)"},
		{`["int","null"]`, "int", encode(1), "null"},
		{`["int","null","long"]`, "long", encode(0, 4), "long(4)"},
		{`["float","double"]`, "double", encode(0, []byte{0, 0, 0xc0, 0x3f}), "double(1.5)"},
		{`["string","null",` + record("a.R", "x", `"int"`) + `]`, "struct<string:string,R:struct<x:int>>", encode(2, 1), "{R:{x:int(1)}}"},
		{`[` + record("a.R") + `,` + record("b.R") + `]`, "struct<a.R:struct<>,b.R:struct<>>", encode(1), "{b.R:{}}"},
		{`[` + logicalType("int", "date") + `,"long"]`, "struct<int:date,long:long>", encode(0, 0), "{int:date(1970-01-01)}"},

		{logicalType("int", "time-millis"), "string", encode(1), `"00:00:00.001000"`},
		{logicalType("long", "time-micros"), "string", encode(1), `"00:00:00.000001"`},
		{logicalType("long", "timestamp-millis"), "timestamptz", encode(-1), "timestamptz(1969-12-31T23:59:59.999000Z)"},
		{logicalType("long", "timestamp-micros"), "timestamptz", encode(1), "timestamptz(1970-01-01T00:00:00.000001Z)"},
		{logicalType("long", "timestamp-nanos"), "timestamptz", encode(-1), "timestamptz(1969-12-31T23:59:59.999999Z)"},
		{logicalType("long", "local-timestamp-millis"), "timestamp", encode(1), "timestamp(1970-01-01T00:00:00.001000)"},
		{logicalType("long", "local-timestamp-micros"), "timestamp", encode(1), "timestamp(1970-01-01T00:00:00.000001)"},
		{logicalType("long", "local-timestamp-nanos"), "timestamp", encode(1999), "timestamp(1970-01-01T00:00:00.000001)"},
		{logicalType("string", "uuid"), "string", encode("x"), `"x"`},
		{logicalType("string", "date"), "string", encode("x"), `"x"`},
		{logicalType("long", "unknown"), "long", encode(1), "long(1)"},
		{`["null",` + logicalType("bytes", "big-decimal") + `]`, "null", encode(1, string(encode("\x19", 1))), "decimal(2,1)(2.5)"},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, "string", []byte("0123456789abcdef"), `"30313233-3435-3637-3839-616263646566"`},
		{`{"type":"fixed","name":"D","size":3,"logicalType":"decimal","precision":6,"scale":2}`, "decimal(6,2)", []byte{255, 255, 128}, "decimal(6,2)(-1.28)"},
		{
			`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, "struct<months:long,days:long,milliseconds:long>",
			[]byte{1, 0, 0, 0, 2, 0, 0, 0, 255, 255, 255, 255}, "{months:long(1) days:long(2) milliseconds:long(4294967295)}",
		},

		{`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, "timestamp", encode(1), "timestamp(1970-01-01T00:00:00.000001)"},
		{`[` + connectDecimal + `"precision":64,"scale":2,"connect.parameters":{"scale":"2"}}]`, "null", encode(0, "\x7d"), "decimal(3,2)(1.25)"},
		{
			`[` + connectDecimal + `"precision":3,"scale":-2,"connect.parameters":{"scale":"-2","connect.decimal.precision":"3"}}]`,
			"decimal(5,0)", encode(0, "\x7b"), "decimal(5,0)(12300)",
		},
		{record("io.debezium.data.VariableScaleDecimal", "scale", `"int"`, "value", `"bytes"`), "null", encode(6, "\x83"), "decimal(6,6)(-0.000125)"},
		{
			arrayOf(record("io.confluent.connect.avro.MapEntry", "key", `["null","int"]`, "value", `"string"`)),
			"map<int,string>", encode(1, 1, 7, "a", 0), `map[int(7) "a"]`,
		},
		{`{"type":"record","name":"my-topic.Value","fields":[{"name":"a","type":"int","default":null}]}`, "struct<a:int>", encode(1), "{a:int(1)}"},
		{
			record("n.R", "a", record("In", "x", `"int"`), "b", `"In"`, "c", `{"type":"n.In"}`), "struct<a:struct<x:int>,b:struct<x:int>,c:struct<x:int>>",
			encode(1, 2, 3), "{a:{x:int(1)} b:{x:int(2)} c:{x:int(3)}}",
		},
		{
			record("Node", "v", logicalType("int", "date"), "next", `["null","Node"]`), "struct<v:date,next:string>",
			encode(0, 1, 1, 1, 2, 0), `{v:date(1970-01-01) next:"{\"next\":{\"v\":\"1970-01-03\"},\"v\":\"1970-01-02\"}"}`,
		},
	} {
		p := mustCompile(t, c.schema)
		plantest.ExpectType(t, p, c.typ)
		plantest.Expect(t, p, c.data, c.want)
	}
}

func TestBadRecords(t *testing.T) {
	for _, c := range []struct {
		schema string
		data   []byte
		want   string
	}{
		{record("R", "a", record("S", "b", `"string"`)), encode("\xff"), `field "a.b": text that is not UTF-8`},
		{`"string"`, encode(1 << 40), "cut short"},
		{`"string"`, encode(-1), "negative"},
		{`"double"`, []byte{1}, "cut short"},
		{`"int"`, encode(1 << 31), "too large"},
		{`"long"`, []byte(strings.Repeat("\xff", 11)), "too large"},
		{`"int"`, encode(1, 2), "bytes after the end"},
		{`"boolean"`, []byte{2}, "neither 0 nor 1"},
		{`["null","int"]`, encode(2), "an index"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, encode(-1), "an index"},
		{arrayOf(`"null"`), encode(math.MaxInt64, 0), "more values than the limit"},
		{arrayOf(`"null"`), encode(math.MinInt64, 0, 0), "negative"},
		{arrayOf(arrayOf(record("R"))), encode(2, 30_000, 0, 30_000, 0, 0), "more values than the limit"},
		{record("R", "self", `"R"`), nil, "limit of 16 levels"},
		{record("R", "next", `["null","R"]`), []byte(strings.Repeat("\x02", 1<<20)), "limit of 16 levels"},
		{arrayOf(record("io.confluent.connect.avro.MapEntry", "key", `"null"`, "value", `"int"`)), encode(1, 1, 0), "null key"},
	} {
		plantest.Expect(t, mustCompile(t, c.schema), c.data, "error: "+c.want)
	}
}

func TestReferences(t *testing.T) {
	money := record("shop.Money", "cents", `"long"`)
	line := record("shop.Line", "price", `"Money"`)
	p := mustCompile(t, record("shop.Order", "line", `"Line"`, "total", `["null","shop.Money"]`), money, line, money)
	plantest.Expect(t, p, encode(1, 1, 2), "{line:{price:{cents:long(1)}} total:{cents:long(2)}}")

	// With a subject for each topic, the schema is just a union of its references.
	p = mustCompile(t, `["shop.Line","shop.Money"]`, money, line)
	plantest.Expect(t, p, encode(1, 5), "{Money:{cents:long(5)}}")

	if _, err := Compile(line); err == nil || !strings.Contains(err.Error(), "Money") {
		t.Errorf("a missing reference gave %v", err)
	}
}

func TestSchemaThatDoublesAtEachLevel(t *testing.T) {
	text := record("R0", "a", `"null"`)
	for i := 1; i < 60; i++ {
		text = record(fmt.Sprint("R", i), "a", text, "b", fmt.Sprintf(`"R%d"`, i-1))
	}
	if _, err := Compile(text); !errors.Is(err, plan.ErrSchemaTooLarge) {
		t.Errorf("got %v", err)
	}
}
