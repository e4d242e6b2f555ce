package decode_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

func TestNumbersThatAreNotFinite(t *testing.T) {
	play(t, []scenario{{
		name: "bare, at any depth",
		records: lines{
			`{"a":1,"o":{"l":[NaN, -Infinity,0.5]}}`, `{"a":Infinity}`, `NaN`, `{"a":NaNa}`, `{"a":-NaN}`, `{"a":Inf}`,
		},
		live:     lines{`{"a":1,"o":{"l":["NaN","-Infinity",0.5]}}`, `{"a":"Infinity"}`, `{"value":"NaN"}`},
		rejected: lines{"expected a value", "expected a value", "expected a value"},
		columns:  "a:double,o:struct<l:list<double>>,value:double",
	}, {
		name: "quoted, after a number or before it",
		records: lines{
			`{"d":0.5,"i":1,"first":"NaN","o":{"l":["Infinity"]}}`,
			`{"d":"NaN","i":"-Infinity","first":"Infinity"}`, `{"first":2,"o":{"l":[0.5,"NaN"]}}`,
		},
		live: lines{
			`{"d":0.5,"first":"NaN","i":1,"o":{"l":["Infinity"]}}`,
			`{"d":"NaN","first":"Infinity","i":"-Infinity"}`, `{"first":2,"o":{"l":[0.5,"NaN"]}}`,
		},
		columns: "d:double,i:double,first:double,o:struct<l:list<double>>",
	}, {
		name: "in text it stays text",
		records: lines{
			`{"a":"NaN","b":"Ann","c":"nan","only":"NaN"}`, `{"a":"Bob","b":"NaN","c":1}`, `{"a":1,"b":Infinity}`,
		},
		live: lines{
			`{"a":"NaN","b":"Ann","c":"nan","only":"NaN"}`, `{"a":"Bob","b":"NaN","c":"1"}`, `{"a":"1","b":"Infinity"}`,
		},
		columns: "a:string,b:string,c:string,only:string",
	}, {
		name:    "it keeps its text on the way through a double, and rounds no integer",
		records: lines{`{"a":"-Infinity","big":9007199254740993}`, `{"a":1.5,"big":"NaN"}`, `{"a":"x"}`},
		live:    lines{`{"a":"-Infinity","big":"9007199254740993"}`, `{"a":"1.5","big":"NaN"}`, `{"a":"x"}`},
		columns: "a:string,big:string",
	}, {
		name:    "it is no conflict with a double",
		options: decode.Options{RejectConflicts: true},
		records: lines{`{"d":0.5,"s":"NaN"}`, `{"d":"NaN","s":"Ann"}`},
		live:    lines{`{"d":0.5,"s":"NaN"}`, `{"d":"NaN","s":"Ann"}`},
		columns: "d:double,s:string",
	}, {
		name: "a schema decides",
		records: lines{
			fmt.Sprintf(wrapperOfN, `{"n":1,"note":"NaN","l":[NaN,"Infinity",-Infinity]}`), `{"note":1}`,
			fmt.Sprintf(wrapperOfN, `{"n":Infinity}`),
		},
		live:     lines{`{"l":["NaN","Infinity","-Infinity"],"n":1,"note":"NaN"}`, `{"note":"1"}`},
		rejected: lines{`field "n": a JSON number that is not the int`},
		columns:  "n:int,note:string,l:list<float>",
	}, {
		name:     "and so does a type override",
		options:  decode.Options{Columns: map[string]string{"d": "double", "f": "float", "s": "string", "n": "long"}},
		records:  lines{`{"d":"NaN","f":Infinity,"s":"NaN"}`, `{"d":NaN,"f":"-Infinity","s":{"x":NaN}}`, `{"n":NaN}`},
		live:     lines{`{"d":"NaN","f":"+Inf","s":"NaN"}`, `{"d":"NaN","f":"-Inf","s":"{\"x\":\"NaN\"}"}`},
		rejected: lines{"not a number"},
		columns:  "d:double,f:float,s:string",
	}, {
		name:    "aggregates take it as a number",
		options: decode.Options{Aggregate: map[string]string{"sum": "sum", "min": "min", "max": "max"}},
		records: lines{
			`a => {"sum":"Infinity","min":"-Infinity","max":"-Infinity"}`, `a => {"sum":1,"min":-5,"max":-5}`,
			`b => {"sum":1,"min":10,"max":10}`, `b => {"sum":"NaN","min":"NaN","max":NaN}`,
		},
		live:    lines{`{"max":-5,"min":"-Infinity","sum":"Infinity"}`, `{"max":"NaN","min":10,"sum":"NaN"}`},
		columns: "sum:double,min:double,max:double",
	}, {
		name:    "a sum cannot give it back",
		options: decode.Options{Aggregate: map[string]string{"n": "sum"}},
		records: lines{
			row("c", 1, `"n":NaN,"s":"a"`), event(idKey(1), "u", `{"id":1,"n":NaN,"s":"a"}`, `{"id":1,"n":2,"s":"a"}`),
		},
		live:    lines{`{"id":1,"n":"NaN","s":"a"}`},
		refused: "cannot work out what the update does",
	}, {
		name:     "an infinity has an order, and NaN has none",
		options:  decode.Options{Compacted: true, OrderBy: "at"},
		records:  lines{`a => {"at":"Infinity"}`, `b => {"at":-Infinity}`, `c => {"at":NaN}`, `d => {"at":"NaN"}`},
		live:     lines{`{"at":"Infinity"}`, `{"at":"-Infinity"}`},
		rejected: lines{"has no order", "has no order"},
		columns:  "at:double",
	}, {
		name:    "keys keep their forms",
		options: decode.Options{Key: lines{"k"}},
		records: lines{`{"k":Infinity}`, `{"k":"Infinity"}`},
		live:    lines{`{"k":"Infinity"}`, `{"k":"Infinity"}`},
		keys:    lines{`{"k":+Inf}`, `{"k":"Infinity"}`},
	}})
}

// Stored text, hashes and clients have +Inf for the infinity of every format but plain JSON.
func TestAnInfinityWithASchemaKeepsItsText(t *testing.T) {
	doubles := decode.Options{
		Settings: serde.Settings{SchemaFiles: writeTempFiles(t,
			`{"type":"record","name":"R","fields":[{"name":"x","type":"double"}]}`)},
	}
	const infinity, negativeInfinity = "\x00\x00\x00\x00\x00\x00\xf0\x7f", "\x00\x00\x00\x00\x00\x00\xf0\xff"
	play(t, []scenario{{
		name: "as a double", options: doubles, records: lines{infinity, negativeInfinity},
		live: lines{`{"x":"+Inf"}`, `{"x":"-Inf"}`}, columns: "x:double",
	}, {
		name: "as text", options: doubles, records: lines{infinity, `{"x":"a"}`, negativeInfinity},
		live: lines{`{"x":"+Inf"}`, `{"x":"a"}`, `{"x":"-Inf"}`}, columns: "x:string",
	}, {
		name: "in Connect's wrapper", records: lines{fmt.Sprintf(wrapperOfN, `{"n":1,"l":["Infinity"]}`)},
		live: lines{`{"l":["+Inf"],"n":1,"note":"none"}`},
	}})

	doubles.Mask, doubles.MaskKey = map[string]string{"x": "hash"}, maskKey
	m := newModel(t, doubles)
	m.feed(records(infinity, `{"x":"+Inf"}`, `{"x":Infinity}`, `{"x":"Infinity"}`))
	if live := m.outcome().live; live[0] != live[1] || live[2] != live[3] || live[0] == live[2] {
		t.Errorf("the hashes are %q, want that of each one's text", live)
	}
}

func TestAStoredColumnOfTextNeverBecomesADouble(t *testing.T) {
	m := newModel(t, decode.Options{})
	m.state.Schema = schema.New().Widen(schema.StructOf(schema.Field{Source: "a", Type: schema.Of(schema.String)}))
	m.feed(records(`{"a":"NaN"}`, `{"a":0.5}`))
	scenario{live: lines{`{"a":"NaN"}`, `{"a":"0.5"}`}, columns: "a:string"}.check(t, m)
}

// The records mix all that JSON may be written with, under each setting that reads it.
func TestEverySplitReadsJSONAlike(t *testing.T) {
	options := []decode.Options{
		{}, {KeepLastRepeated: true}, {Explode: "l"}, {Key: lines{"id"}, Merge: decode.MergePartial, Explode: "l"},
		{Columns: map[string]string{"a": "json", "l.b": "string"}},
	}
	accepted := 0
	for seed := range uint64(150) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 4))}
		fields := func() string {
			parts := lines{`"id":` + g.pick("1", "2")}
			for range g.IntN(3) {
				parts = append(parts, g.pick(`"a":`, `"b":`, `"c":`)+g.pick(
					`"NaN"`, `"NaN"`, `"-Infinity"`, `Infinity`, `1`, `1.0`, `null`, `"[1]"`, `["NaN"]`,
					`{"x":1,"x":1}`))
			}
			return strings.Join(parts, ",")
		}
		input := make([]string, 8)
		for i := range input {
			input[i] = fmt.Sprintf(`{%s,"l":[{%s},{%s}]}`, fields(), fields(), fields()) +
				g.pick("", "\n{"+fields()+"}")
		}
		o := sameHoweverSplit(t, options[seed%5], input, func() int { return 1 + g.IntN(3) })
		accepted += len(input) - len(o.reasons)
		for _, reason := range o.reasons {
			if !strings.Contains(reason, "on_repeated_field: last") {
				t.Fatalf("seed %d: a record is rejected because %s", seed, reason)
			}
		}
	}
	if accepted < 600 {
		t.Errorf("only %d records were accepted, so the test shows little", accepted)
	}
}
