package decode_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
)

const toast = `"__debezium_unavailable_value"`

// event returns the line for a Postgres change event.
func event(key, op, before, after string) string {
	return fmt.Sprintf(`%s => {"before":%s,"after":%s,"source":{"version":"3.2.0.Final","connector":"postgresql","name":"shop",`+
		`"ts_ms":1769860801000,"snapshot":"false","db":"shop","sequence":"[null,\"9400\"]","schema":"public","table":"orders",`+
		`"txId":701,"lsn":9400},"transaction":null,"op":%q,"ts_ms":1769860801040}`, key, before, after, op)
}

// row returns the line for an event that upserts the fields under the id.
func row(op string, id int, fields string) string {
	return event(fmt.Sprintf(`{"id":%d}`, id), op, "null", fmt.Sprintf(`{"id":%d,%s}`, id, fields))
}

func TestDebezium(t *testing.T) {
	play(t, []scenario{{
		name: "ops",
		records: lines{
			row("r", 1, `"n":1`), row("c", 2, `"n":1`), row("u", 1, `"n":2`),
			event(`{"id":2}`, "d", `{"id":2,"n":1}`, "null"), `{"id":2} => -`,
			row("x", 1, `"n":3`), event(`{"id":1}`, "u", "null", "null"),
		},
		live: lines{`{"id":1,"n":2}`}, deleted: lines{`{"id":2}`, `{"id":2}`},
		rejected: lines{`field "op"`, `field "after"`}, columns: "id:long,n:long", mode: schema.Keyed,
	}, {
		name:    "a truncate may come first, and leaves no previous row",
		records: lines{event(null, "t", "null", "null"), row("c", 1, `"s":"a"`), event(null, "t", "null", "null"), row("u", 1, `"s":`+toast)},
		live:    lines{`{"id":1}`}, unavailable: 1, mode: schema.Keyed,
	}, {
		name:    "an append table only logs deletes and truncates",
		options: decode.Options{Mode: schema.Append},
		records: lines{row("c", 1, `"s":"a"`), event(null, "u", "null", `{"s":`+toast+`}`), event(null, "d", `{"id":1}`, "null"), event(null, "t", "null", "null")},
		live:    lines{`{"id":1,"s":"a"}`, `{}`}, deleted: lines{`{}`, `{}`}, unavailable: 1,
	}, {
		name: "no primary key",
		records: lines{
			event(null, "c", "null", `{"n":1}`), event(null, "c", "null", `{"n":1}`), event(null, "u", `{"n":1}`, `{"n":2}`),
			event(null, "d", `{"n":1}`, "null"), `-`, `{"n":3,"__deleted":false,"__op":"u"}`,
		},
		live: lines{`{"n":1}`, `{"n":1}`}, keys: lines{null, null, null},
		rejected: lines{"no primary key", "no primary key", "no primary key"},
	}, {
		name:    "key stands in for a primary key",
		options: decode.Options{Key: lines{"sku"}},
		records: lines{
			event(null, "c", "null", `{"sku":"a","n":1}`), event(null, "c", "null", `{"sku":"b","n":1}`),
			event(null, "u", `{"sku":"a","n":1}`, `{"sku":"a","n":2}`), event(null, "d", `{"sku":"b","n":1}`, "null"), `-`,
			event(null, "u", `{"sku":"a"}`, `{"sku":"c"}`), event(`{"id":1}`, "d", `{"id":1,"sku":null}`, "null"),
		},
		live: lines{`{"sku":"c"}`}, deleted: lines{`{"sku":"b"}`, `{}`, `{"sku":"a"}`},
		rejected: lines{`a delete cannot be placed: field "sku"`},
	}, {
		name: "flattened",
		records: lines{
			`{"id":1} => {"s":"a","__deleted":false}`, `{"id":2} => {"s":"b","__deleted":"false"}`,
			`{"id":1} => {"s":` + toast + `,"__deleted":false}`, `{"id":2} => {"s":null,"__deleted":true}`,
		},
		live: lines{`{"__deleted":"false","id":1,"s":"a"}`}, deleted: lines{`{"id":2}`}, mode: schema.Keyed,
	}, {
		name: "a transform's fields, and messages",
		records: lines{
			strings.Replace(row("c", 1, `"n":1`), `"op"`, `"region":"eu","op"`, 1),
			`p => {"op":"m","source":{"connector":"postgresql","version":"3","name":"a","db":"b"},"message":{"prefix":"p"}}`,
		},
		live: lines{`{"id":1,"n":1}`, `{"message":{"prefix":"p"},"op":"m","source":{"connector":"postgresql","db":"b","name":"a","version":"3"}}`},
	}, {
		name:    "a key without a schema does not turn a date into text",
		options: decode.Options{Compacted: true},
		records: lines{
			`{"day":1} => {"schema":{"type":"struct","fields":[{"field":"day","type":"int32","name":"io.debezium.time.Date"}]},"payload":{"day":1}}`,
			`{"day":1} => -`,
		},
		deleted: lines{`{"day":"1970-01-02"}`}, columns: "day:date",
	}})
}

func TestPlaceholders(t *testing.T) {
	encoded := strings.ReplaceAll(fmt.Sprintf("%d", []byte(toast[1:len(toast)-1])), " ", ",")
	forms := func(values ...string) string {
		for i, v := range values {
			values[i] = fmt.Sprintf(`"%c":%s`, 'j'+i, v)
		}
		return strings.Join(values, ",")
	}
	kept := forms(`"text"`, `"AP8="`, `"00ff"`, `"{}"`, `{"a":"b"}`, `["x"]`, `["u"]`, `[1]`, `[0.5]`)
	play(t, []scenario{{
		name: "every form",
		records: lines{row("c", 1, kept), row("u", 1, forms(
			toast, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, fmt.Sprintf(`"%x"`, toast[1:len(toast)-1]),
			strconv.Quote(`{`+toast+`:`+toast+`}`), `{`+toast+`:`+toast+`}`, `[`+toast+`]`,
			`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`, encoded, strings.ReplaceAll(encoded, ",", ".0,"),
		))},
		live: lines{`{"id":1,` + kept + `}`},
	}, {
		name: "each key has its own, a null stays, and a delete forgets",
		records: lines{
			row("c", 1, `"s":"a"`), row("c", 2, `"s":"b"`), row("c", 3, `"s":"c"`), row("u", 1, `"s":`+toast), row("u", 1, `"s":"d"`),
			row("u", 2, `"s":null`), `{"id":3} => -`, row("x", 1, `"s":"bad"`),
			row("u", 1, `"s":`+toast), row("u", 2, `"s":`+toast), row("c", 3, `"s":`+toast), row("u", 4, `"s":`+toast+`,"t":`+toast),
		},
		live: lines{`{"id":1,"s":"d"}`, `{"id":2}`, `{"id":3}`, `{"id":4}`}, rejected: lines{"op"}, unavailable: 4,
		columns: "id:long,s:string",
	}, {
		name: "a dropped field is not missed", options: masking(map[string]string{"s": "drop"}),
		records: lines{row("c", 1, `"s":"a"`), row("u", 1, `"s":`+toast)},
		live:    lines{`{"id":1}`},
	}, {
		name:    "type overrides, and a placeholder of the user's",
		options: decode.Options{Placeholder: "n/a", Columns: map[string]string{"b": "binary", "d": "list<decimal(4,1)>"}},
		records: lines{row("c", 1, `"b":"AP8=","d":["Dw=="]`), row("u", 1, `"b":"bi9h","d":[110,47,97],"s":`+toast)},
		live:    lines{`{"b":"AP8=","d":[1.5],"id":1,"s":` + toast + `}`},
	}, {
		name: "a plain topic's text is its own", options: compacted,
		records: lines{`k => {"s":"a"}`, `k => {"s":` + toast + `}`},
		live:    lines{`{"s":` + toast + `}`},
	}})
}

// document returns the line for a MongoDB event. id and after are Extended JSON.
func document(id, op, after, changes string) string {
	if after != "null" {
		after = strconv.Quote(after)
	}
	return fmt.Sprintf(`{"id":%q} => {"before":null,"after":%s,"updateDescription":%s,"source":{"connector":"mongodb"},"op":%q}`,
		id, after, changes, op)
}

func patch(id, updated, more string) string {
	return document(id, "u", "null", fmt.Sprintf(`{"updatedFields":%q%s}`, updated, more))
}

func TestMongoDB(t *testing.T) {
	play(t, []scenario{{
		name: "types",
		records: lines{document(`1`, "c", `{"_id":1,"o":{"$oid":"ab"},"i":{"$numberInt":"-2"},"d":{"$numberDouble":"-Infinity"},`+
			`"m":{"$numberDecimal":"1.50E+1"},"t":[{"$date":-1},{"$date":"2026-01-31T08:15:30.25Z"},{"$date":{"$numberLong":"0"}}],`+
			`"b":[{"$binary":"AP8=","$type":"00"},{"$binary":{"base64":"","subType":"00"}}],"x":{"$undefined":true},`+
			`"u":{"$binary":"AAECAwQFBgcICQoLDA0ODw==","$type":"04"},"r":{"$regex":"a","$options":""}}`, "null"),
			document(`2`, "c", `{"a":{"n":{"$numberLong":"x"}}}`, "null"), document(`2`, "c", `[]`, "null")},
		live: lines{`{"_id":1,"b":["AP8=",""],"d":"-Inf","i":-2,"m":15,"o":"ab","r":{"$options":"","$regex":"a"},` +
			`"t":["1969-12-31T23:59:59.999000Z","2026-01-31T08:15:30.250000Z","1970-01-01T00:00:00.000000Z"],` +
			`"u":"00010203-0405-0607-0809-0a0b0c0d0e0f"}`},
		rejected: lines{`field "after.a.n": a $numberLong`, "not a document"},
	}, {
		name: "keys",
		records: lines{
			document(`{"$oid": "ab"}`, "c", `{"_id":{"$oid":"ab"},"id":5}`, "null"), document(`"ab"`, "c", `{"_id":"ab"}`, "null"),
			document(`{ "$oid" : "ab"}`, "d", "null", "null"), `{"id":"{\"$oid\":\"ab\"}"} => -`,
		},
		live: lines{`{"_id":"ab"}`}, deleted: lines{`{"_id":"ab"}`, `{"_id":"ab"}`}, columns: "_id:string,id:long",
		keys: lines{`{"_id":{"$oid":"ab"}}`, `{"_id":"ab"}`, `{"_id":{"$oid":"ab"}}`, `{"_id":{"$oid":"ab"}}`},
	}, {
		name: "patches",
		records: lines{
			document(`1`, "c", `{"_id":1,"l":[{"n":1},{"n":2},{"n":3}],"gone":{"a":1,"b":2},"at":{"$date":0}}`, "null"),
			patch(`1`, `{"l.0.n":{"$numberLong":"9"},"l.3":{"n":4},"new.deep.0":true}`,
				`,"removedFields":["gone.a","never.was"],"truncatedArrays":[{"field":"l","size":2}]`),
			patch(`2`, `{"a":1}`, ""), patch(`1`, `{"at.x":1}`, ""), patch(`1`, `{"l.999999999":1}`, ""), document(`1`, "u", "null", "null"),
		},
		live:     lines{`{"_id":1,"at":"1970-01-01T00:00:00.000000Z","gone":{"b":2},"l":[{"n":9},{"n":2},null,{"n":4}],"new":{"deep":{"0":true}}}`},
		rejected: lines{"no row to apply that to", `field "at.x"`, "far past the end", "capture.mode"},
	}, {
		name:    "patches reach into maps, and into documents that became text",
		options: decode.Options{Columns: map[string]string{"m": "map<string,long>"}},
		records: lines{
			document(`1`, "c", `{"_id":1,"m":{"a":1,"b":2},"v":{"x":0.5}}`, "null"), document(`2`, "c", `{"_id":2,"v":true}`, "null"),
			patch(`1`, `{"m.c":3,"v.y":2}`, `,"removedFields":["m.a"]`),
		},
		live: lines{`{"_id":2,"v":"true"}`, `{"_id":1,"m":{"b":2,"c":3},"v":"{\"x\":0.5,\"y\":2}"}`},
	}})
}
