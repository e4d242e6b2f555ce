package decode_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

var compacted = decode.Options{Compacted: true}

func TestTypesAndWidening(t *testing.T) {
	play(t, []scenario{{
		name:    "a value that is not an object",
		records: lines{`7`, `null`, `{"value":8,"a":true}`},
		live:    lines{`{"value":7}`, `{}`, `{"a":true,"value":8}`},
		columns: "value:long,a:boolean", mode: schema.Append,
	}, {
		name:    "fields come and go at any depth",
		records: lines{`{"a":{"b":[{"c":1}]},"gone":1}`, `{"a":{"b":[{"d":"x"},null],"e":2}}`},
		live:    lines{`{"a":{"b":[{"c":1}]},"gone":1}`, `{"a":{"b":[{"d":"x"},null],"e":2}}`},
		columns: "a:struct<b:list<struct<c:long,d:string>>,e:long>,gone:long",
	}, {
		name:    "empty values stay empty",
		records: lines{`{"n":null,"l":[],"o":{},"ll":[[]],"lo":[{}]}`, `{"n":1,"l":[2],"o":{"x":3},"ll":[[4.5]],"lo":[{"y":true}]}`},
		live:    lines{`{"l":[],"ll":[[]],"lo":[{}],"o":{}}`, `{"l":[2],"ll":[[4.5]],"lo":[{"y":true}],"n":1,"o":{"x":3}}`},
		columns: "l:list<long>,o:struct<x:long>,ll:list<list<double>>,lo:list<struct<y:boolean>>,n:long",
	}, {
		name:    "a double never rounds an integer",
		records: lines{`{"small":1,"big":9007199254740993,"late":0.5}`, `{"small":0.5,"big":0.5,"late":9007199254740993}`},
		live:    lines{`{"big":"9007199254740993","late":"0.5","small":1}`, `{"big":"0.5","late":"9007199254740993","small":0.5}`},
		columns: "small:double,big:string,late:string",
	}, {
		name:    "a number has the same text on every path to a string",
		records: lines{`{"a":100,"b":100,"c":100}`, `{"a":1e2,"b":10000000000000000000}`, `{"a":"","b":"","c":""}`, `{"a":100.0,"b":100,"c":1E+2}`},
		live:    lines{`{"a":"100","b":"100","c":"100"}`, `{"a":"100","b":"10000000000000000000"}`, `{"a":"","b":"","c":""}`, `{"a":"100","b":"100","c":"100"}`},
	}, {
		name:    "shapes that clash become JSON",
		records: lines{`{"a":{"y":1,"x":[true]},"l":[1,"x",{"k":2}]}`, `{"a":[1]}`, `{"a":"text"}`},
		live:    lines{`{"a":"{\"x\":[true],\"y\":1}","l":["1","x","{\"k\":2}"]}`, `{"a":"[1]"}`, `{"a":"text"}`},
		columns: "a:string,l:list<string>",
	}, {
		name:    "the words of envelopes and wrappers are plain columns",
		records: lines{`{"op":"d","before":{"n":1},"after":null,"source":{"app":"web"}}`, `{"schema":"v1","payload":{"n":2}}`, `{"__deleted":"soon"}`},
		live:    lines{`{"before":{"n":1},"op":"d","source":{"app":"web"}}`, `{"payload":{"n":2},"schema":"v1"}`, `{"__deleted":"soon"}`},
		mode:    schema.Append,
	}, {
		name:    "conflicts may be rejected",
		options: decode.Options{RejectConflicts: true},
		records: lines{
			`{"n":1,"s":"a","d":0.5,"o":{"l":[]}}`, `{"n":"x","new":1}`, `{"n":1.5}`, `{"s":2}`, `{"mixed":[1,"a"]}`,
			`{"d":2,"o":{"l":[3]}}`, `{"o":{"l":[true]}}`,
		},
		live: lines{`{"d":0.5,"n":1,"o":{"l":[]},"s":"a"}`, `{"d":2,"o":{"l":[3]}}`},
		rejected: lines{
			`field "n": the column is of type long, and would have to become string`, `become double`,
			`field "s": the column is of type string, and the value of type long`, `field "mixed"`, `field "o.l"`,
		},
		columns: "n:long,s:string,d:double,o:struct<l:list<long>>",
	}})
}

func TestRejects(t *testing.T) {
	var many []string
	for i := range 5 {
		many = append(many, fmt.Sprintf(`"k%d":1`, i))
	}
	fields := strings.Join(many, ",")
	play(t, []scenario{{
		name: "bad values keep the last good row", options: compacted,
		records:  lines{`k => {"a":1}`, `k => {"a":2,"b":{"c":tru}}`, `k => `, `k => {"a":3,"a":4,"z":1}`, "k => \x00\x00\x00\x00\x01x", `{"a":5,"y":1}`, `-`},
		live:     lines{`{"a":1}`},
		rejected: lines{`in field "b.c"`, "format: text", `field "a" appears twice`, "--schema-registry", "the key is null", "the key is null"},
		columns:  "a:long",
	}, {
		name:     "size and depth",
		options:  decode.Options{MaxRecordBytes: 20, MaxDepth: 2},
		records:  lines{`0123456789 => {"a":"long"}`, `{"a":{"b":[]}}`, `{"a":[1]}`},
		live:     lines{`{"a":[1]}`},
		rejected: lines{"limit of 20 bytes (max_record_bytes)", "limit of 2 levels (max_depth)"},
	}, {
		name:     "columns",
		options:  decode.Options{MaxColumns: 4},
		records:  lines{`{"id":1,"l":[{"tags":{` + fields + `}}]}`, `{` + fields + `}`, `{"a":1,"b":{"c":1,"d":1,"e":1}}`},
		live:     lines{`{"a":1,"b":{"c":1,"d":1,"e":1}}`},
		rejected: lines{`limit of 4 (max_columns); if the object at "l.tags" is used as a map, store it as one with columns: {"l.tags": map}`, `columns: {".": map}`},
	}, {
		name:    "fields that a string holds are no columns",
		options: decode.Options{MaxColumns: 2},
		records: lines{`{"s":""}`, `{"s":{` + fields + `},"n":1}`},
		live:    lines{`{"s":""}`, `{"n":1,"s":` + strconv.Quote(`{`+fields+`}`) + `}`},
	}, {
		name:    "the hint for a map works",
		options: decode.Options{MaxColumns: 4, Columns: map[string]string{"l.tags": "map"}},
		records: lines{`{"l":[{"tags":{` + fields + `}}]}`},
		live:    lines{`{"l":[{"tags":{` + fields + `}}]}`},
		columns: "l:list<struct<tags:map<string,long>>>",
	}, {
		name:    "and so does that for a whole value",
		options: decode.Options{MaxColumns: 4, Key: lines{"k0"}, Columns: map[string]string{".": "map"}},
		records: lines{`{` + fields + `}`},
		live:    lines{`{"k0":1,"value":{` + fields + `}}`},
		columns: "value:map<string,long>,k0:long",
	}})
}

const wrapperOfN = `{"schema":{"type":"struct","fields":[{"field":"n","type":"int32"},` +
	`{"field":"note","type":"string","optional":true,"default":"none"},{"field":"l","type":"array","items":{"type":"float"}}]},"payload":%s}`

func TestFormats(t *testing.T) {
	wrapped := fmt.Sprintf(wrapperOfN, `{"n":1,"note":null,"l":[]}`)
	play(t, []scenario{{
		name: "a schema gives empty columns their types", options: compacted,
		records: lines{`a => ` + wrapped, `b => ` + wrapped, `b => ` + fmt.Sprintf(wrapperOfN, "null"), `c => {"schema":null,"payload":{"n":2}}`},
		live:    lines{`{"l":[],"n":1}`, `{"n":2}`},
		columns: "n:long,note:string,l:list<float>",
	}, {
		name:    "json leaves the wrapper on",
		options: decode.Options{Settings: serde.Settings{Format: "json"}},
		records: lines{`{"schema":null,"payload":1}`},
		live:    lines{`{"payload":1}`},
	}, {
		name:     "connect demands it",
		options:  decode.Options{Settings: serde.Settings{Format: "connect"}},
		records:  lines{`{"n":1}`, `{"schema":{"type":"int64","optional":false},"payload":1}`},
		live:     lines{`{"value":1}`},
		rejected: lines{"format is connect"},
	}, {
		name:     "text",
		options:  decode.Options{Settings: serde.Settings{Format: "text"}},
		records:  lines{`{"a":1}`, ``, "\xff"},
		live:     lines{`{"value":"{\"a\":1}"}`, `{"value":""}`},
		rejected: lines{"format: bytes"},
	}, {
		name:    "bytes",
		options: decode.Options{Settings: serde.Settings{Format: "bytes"}},
		records: lines{"\x00\x00\x00\x00\xff"},
		live:    lines{`{"value":"AAAAAP8="}`},
		columns: "value:binary",
	}})
}
