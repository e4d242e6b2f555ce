package decode_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/system/memory"
)

func TestJSONInText(t *testing.T) {
	type columns = map[string]string
	q := strconv.Quote
	inP := decode.Options{Columns: columns{"p": "JSON"}}
	declared := func(kind, payload string) string {
		return `{"schema":{"type":"struct","fields":[{"field":"p","type":"` + kind + `","optional":true,` +
			`"name":"io.debezium.data.Json"},{"field":"n","type":"int32","optional":true}]},` +
			`"payload":{"p":` + payload + `}}`
	}
	play(t, []scenario{{
		name: "a field", options: inP,
		records: lines{
			`{"p":null}`, `{"p":` + q(`{"a":NaN,"a":NaN}`) + `}`, `{"p":{"a":2}}`, `{"p":"null"}`, `{"p":"{a"}`,
			`{"p":""}`,
			`{"p":` + q(`{"a":1,"a":2}`) + `}`,
		},
		live: lines{`{}`, `{"p":{"a":"NaN"}}`, `{"p":{"a":2}}`, `{}`},
		rejected: lines{
			`field "p": its type is set to json, but the text is invalid JSON: expected a name in double quotes at byte 1`,
			"the text ends too soon", repeatedAdvice,
		},
		columns: "p:struct<a:double>",
	}, {
		name: "a schema's string or bytes", options: inP,
		records: lines{
			declared("string", "null"), declared("string", q(`{"a":1}`)), declared("bytes", `"eyJhIjoyfQ=="`),
		},
		live:    lines{`{}`, `{"p":{"a":1}}`, `{"p":{"a":2}}`},
		columns: "n:int,p:struct<a:long>",
	}, {
		name: "within lists, maps and other JSON, with type overrides on its fields",
		options: decode.Options{
			Columns: columns{
				"l": "list<json>", "m": "map<string,json>", "p": "json", "p.in": "json", "p.in.at": "date",
			},
		},
		records: lines{
			`{"l":["1",null,2],"m":{"k":"[true]"},"p":` + q(`[{"in":`+q(`{"at":"4 March 2026"}`)+`}]`) + `}`,
		},
		live:    lines{`{"l":[1,null,2],"m":{"k":[true]},"p":[{"in":{"at":"2026-03-04"}}]}`},
		columns: "l:list<long>,m:map<string,list<boolean>>,p:list<struct<in:struct<at:date>>>",
	}, {
		name:    "the whole value gives the row, and its key",
		options: decode.Options{Key: lines{"id"}, Columns: columns{".": "json", "at": "date"}},
		records: lines{
			q(`{"id":1,"at":1}`), `{"id":2}`, q(`{"id":1,"at":2}`), `"plain"`, `{"id":2} => -`,
			`{"schema":{"type":"string","optional":true},"payload":` + q(valueOf(row("c", 3, `"at":3`))) + `}`,
		},
		live:     lines{`{"at":"1970-01-03","id":1}`, `{"at":"1970-01-04","id":3}`},
		rejected: lines{"its type is set to json, but the text is invalid JSON"},
		columns:  "id:long,at:date",
	}, {
		name:    "the whole value as a map of it",
		options: decode.Options{Columns: columns{".": "map<string,json>"}},
		records: lines{`{"k":"[1]"}`},
		live:    lines{`{"value":{"k":[1]}}`},
	}, {
		name: "on the way to an exploded list, and in its elements",
		options: decode.Options{
			Explode: "body.rows", Columns: columns{".": "json", "body": "json", "body.rows.p": "json"},
		},
		records: lines{q(`{"n":1,"body":` + q(`{"rows":[{"p":"[1]"},{"p":"[2]"}]}`) + `}`)},
		live:    lines{`{"n":1,"p":[1]}`, `{"n":1,"p":[2]}`},
	}, {
		name:    "elements that are text",
		options: decode.Options{Explode: ".", Columns: columns{".": "list<json>"}},
		records: lines{`[` + q(`{"a":1}`) + `,` + q(`{"a":2}`) + `]`},
		live:    lines{`{"a":1}`, `{"a":2}`},
	}, {
		name: "a mask reaches its fields",
		options: decode.Options{
			Columns: columns{".": "json", "p": "json"}, Mask: columns{"p.a": "drop", "c": "drop"}, MaskKey: maskKey,
		},
		records:  lines{q(`{"c":1,"p":` + q(`{"a":"secret","b":1}`) + `}`), `{"p":` + q(q(`{"a":"secret"}`)) + `}`},
		live:     lines{`{"p":{"b":1}}`},
		rejected: lines{"holds JSON as text"},
	}, {
		name:     "its depth adds to its field's",
		options:  decode.Options{MaxDepth: 3, Columns: columns{"o.p": "json"}},
		records:  lines{`{"o":{"p":"[1]"}}`, `{"o":{"p":"[[1]]"}}`},
		live:     lines{`{"o":{"p":[1]}}`},
		rejected: lines{"limit of 3 levels (max_depth)"},
	}, {
		name:     "its values are metered",
		options:  decode.Options{Memory: memory.NewPool(1 << 20), Columns: columns{"p": "json"}},
		records:  lines{`{"p":"[` + strings.Repeat("1,", 10_000) + `1]"}`},
		rejected: lines{"memory_limit"},
	}, {
		name: "a carried value is not parsed again", options: inP,
		records: lines{row("c", 1, `"p":`+q(`"[1"`)), row("u", 1, `"n":1,"p":`+toast)},
		live:    lines{`{"id":1,"n":1,"p":"[1"}`},
	}, {
		name:    "nor is one that is merged",
		options: decode.Options{Merge: decode.MergePartial, Columns: inP.Columns},
		records: lines{`k => {"p":` + q(`"1"`) + `}`, `k => {"n":1}`},
		live:    lines{`{"n":1,"p":"1"}`},
	}, {
		name:    "nor one that a patch leaves alone",
		options: decode.Options{Columns: columns{"p": "json", "q": "json"}},
		records: lines{document("1", "c", `{"_id":1,"p":`+q(`"[1"`)+`}`, "null"), patch("1", `{"q":"[2]"}`, "")},
		live:    lines{`{"_id":1,"p":"[1","q":[2]}`},
	}, {
		name:    "a key column is parsed in the old row too",
		options: decode.Options{Key: lines{"p"}, Columns: inP.Columns},
		records: lines{
			event(null, "c", "null", `{"p":"[1]"}`), event(null, "c", "null", `{"p":"[2]"}`),
			event(null, "d", `{"p":"[ 1 ]"}`, "null"),
		},
		live: lines{`{"p":[2]}`},
	}})
}
