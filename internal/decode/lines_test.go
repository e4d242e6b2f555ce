package decode_test

import (
	"fmt"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
)

func TestSeveralLines(t *testing.T) {
	wrapped := func(n int) string { return fmt.Sprintf(wrapperOfN, fmt.Sprintf(`{"n":%d,"note":null}`, n)) }
	const otherWrapper = `{"schema":{"type":"struct","fields":[{"field":"day","type":"int32",` +
		`"name":"io.debezium.time.Date"}]},"payload":{"day":1}}`
	play(t, []scenario{{
		name: "each way of parting them",
		records: lines{
			"{\"n\":1}\n{\"n\":2}\n", "\ufeff{\"n\":3}\r\n\r\n \t\r\n\ufeff{\"n\":4}\r{\"n\":5}",
			"{\n  \"n\": 6\n}\n{\n  \"n\": 7\n}\n", `{"n":8}{"n":9} {"n":10}`, "{\"n\":11}\n",
		},
		live: lines{
			`{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`, `{"n":5}`, `{"n":6}`, `{"n":7}`, `{"n":8}`, `{"n":9}`,
			`{"n":10}`, `{"n":11}`,
		},
	}, {
		name:    "values that are not objects, and brackets within text",
		records: lines{"1\n2", "{\"s\":\"}\\\"\\n{\"}\n3\nnull"},
		live:    lines{`{"value":1}`, `{"value":2}`, `{"s":"}\"\u000a{"}`, `{"value":3}`, `{}`},
	}, {
		name: "other text is no rows",
		records: lines{
			`1 2`, `[1] [2]`, "2026-03-04 INFO up\n2026-03-04 INFO down", "up\ndown", "{\"n\":1},\n{\"n\":2}",
			"{\"n\":1\n{\"n\":2}",
		},
		rejected: lines{
			"more text after the value at byte 2", "more text after the value", "format: text", "format: text",
			"more text after the value at byte 7", "expected , or } at byte 7",
		},
	}, {
		name: "one bad line rejects the record",
		records: lines{
			"{\"a\":1}\n\n{\"a\":", "{\"a\":1}\n{\"a\":2} x\n{\"a\":3}", "{\"a\":1}\n{\"a\":tru}\n{\"a\":3}", `{"b":1}`,
		},
		live: lines{`{"b":1}`},
		rejected: lines{
			"line 3 of the record: invalid JSON: the text ends too soon at byte 14",
			"line 2 of the record: invalid JSON: more text after the value", `in field "a"`,
		},
		columns: "b:long",
	}, {
		name:     "a record that is taken back leaves the rows of a table that began with a reject",
		records:  lines{`{"n":1,"n":2}`, `{"n":3}`, "{\"n\":4}\n{\"n\":0.5}"},
		live:     lines{`{"n":3}`, `{"n":4}`, `{"n":0.5}`},
		rejected: lines{"appears twice"},
	}, {
		name:    "a later line widens a column",
		records: lines{`{"n":1}`, "{\"n\":2}\n{\"n\":2.5,\"new\":true}"},
		live:    lines{`{"n":1}`, `{"n":2}`, `{"n":2.5,"new":true}`},
		columns: "n:double,new:boolean",
	}, {
		name: "Connect's wrapper on each",
		records: lines{
			wrapped(1) + "\n" + wrapped(2), wrapped(3) + "\n" + otherWrapper,
			wrapped(4) + "\n" + fmt.Sprintf(wrapperOfN, "null"),
		},
		live:     lines{`{"n":1}`, `{"n":2}`, `{"n":3}`, `{"day":"1970-01-02"}`},
		rejected: lines{"line 2 of the record: a null payload"},
		columns:  "n:int,note:string,l:list<float>,day:date",
	}, {
		name:     "format holds for each",
		options:  decode.Options{Settings: serde.Settings{Format: "connect"}},
		records:  lines{wrapped(1) + "\n" + wrapped(2), wrapped(3) + "\n{\"n\":4}"},
		live:     lines{`{"n":1}`, `{"n":2}`},
		rejected: lines{"line 2 of the record: format is connect"},
	}, {
		name:    "a change event on each",
		options: decode.Options{Key: lines{"id"}},
		records: lines{valueOf(row("c", 1, `"n":1`)) + "\n" + valueOf(row("c", 2, `"n":2`)) + "\n" +
			valueOf(event(null, "d", `{"id":1,"n":1}`, "null"))},
		live: lines{`{"id":2,"n":2}`},
	}})
}

func TestHalfASurrogatePair(t *testing.T) {
	play(t, []scenario{{
		name: "in values and names",
		records: lines{
			`{"s":"a\ud83c","n\udc00":["\udf89\ud83c\ud83c\udf89","\ud83c\u0041\ud83c\n"]}`,
			fmt.Sprintf(wrapperOfN, `{"n":1,"note":"\uD83C"}`), `{"s":"\ud83"}`, `{"s":"\x"}`,
		},
		live:     lines{`{"n�":["��🎉","�A�\u000a"],"s":"a�"}`, `{"n":1,"note":"�"}`},
		rejected: lines{"an escape that stands for no character", "an escape that stands for no character"},
	}, {
		name: "a record's key is still compared byte for byte", options: compacted,
		records: lines{
			`{"k":"\ud83c"} => {"n":1}`, `{"k":"\ud83d"} => {"n":2}`, `{"k":"�"} => {"n":3,"s":"\ud83c"}`,
			`{"k": NaN} => {"n":4}`, `{"k": 1, "k": 1} => {"n":5}`,
		},
		live: lines{`{"n":1}`, `{"n":2}`, `{"k":"�","n":3,"s":"�"}`, `{"n":4}`, `{"n":5}`},
		keys: lines{`{"k":"\ud83c"}`, `{"k":"\ud83d"}`, `{"k":"�"}`, `{"k": NaN}`, `{"k": 1, "k": 1}`},
	}, {
		name:     "a key column does not replace another's row",
		options:  decode.Options{Key: lines{"k"}},
		records:  lines{`{"k":"�","n":1}`, `{"k":"\ud83c","n":2}`, `{"k":"a","s":"\ud83c"}`},
		live:     lines{`{"k":"�","n":1}`, `{"k":"a","s":"�"}`},
		rejected: lines{"half a surrogate pair"},
	}})
}
