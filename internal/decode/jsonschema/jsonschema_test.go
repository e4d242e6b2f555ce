package jsonschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
)

func mustCompile(t testing.TB, text string, references map[string]string) *plan.Plan {
	t.Helper()
	p, err := Compile(text, references)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

type values = map[string]string

var cases = []struct {
	schema, typ string
	values      values
}{
	{`true`, "null", values{`{"a":[1]}`: "{a:[long(1)]}"}},
	{`{"type":"object"}`, "null", values{`{"a":1.5}`: "{a:double(1.5)}"}},
	{`{"type":["null","boolean"]}`, "boolean", values{"true": "true", "null": "null", "tru": "error: invalid JSON"}},
	{`{"type":"integer"}`, "long", values{"1.0": "long(1)", "18446744073709551615": "decimal(38,0)(18446744073709551615)", `"x"`: `"x"`}},
	{`{"type":["integer","number"]}`, "double", values{"1": "double(1)", "9007199254740993": "long(9007199254740993)"}},
	{`{"enum":["a","b",null]}`, "string", values{`"a"`: `"a"`}},
	{`{"type":"string","format":"date"}`, "date", values{`"2026-01-31"`: "date(2026-01-31)", `"soon"`: `"soon"`}},
	{`{"type":"string","format":"date-time"}`, "timestamptz", values{
		`"2026-01-31T09:00:00+01:00"`: "timestamptz(2026-01-31T08:00:00.000000Z)", `"2026-01-31T09:00:00"`: `"2026-01-31T09:00:00"`,
	}},
	{`{"type":"array","items":{"type":"number"}}`, "list<double>", values{"[1,null]": "[double(1) null]"}},
	{`{"type":"array","items":[{"type":"number"},{"type":"string"}]}`, "list<null>", values{`[1,"a"]`: `[long(1) "a"]`}},
	{`{"type":"object","additionalProperties":{"type":"number"}}`, "map<string,double>", values{`{"a":1}`: `map["a" double(1)]`, "[1]": "[long(1)]"}},
	{`{"type":"object","patternProperties":{"^x":{"type":"string"}},"additionalProperties":false}`, "map<string,string>", values{"{}": "map[]"}},
	{`{"properties":{"b":{"type":"number","default":1},"a":{}}}`, "struct<b:double,a:null>", values{`{"c":1,"a":2}`: "{c:long(1) a:long(2)}"}},

	{`{"oneOf":[{"type":"string"},{"type":"null"},{"type":"integer"}]}`, "struct<integer:long,string:string>", values{
		"1": "{integer:long(1)}", "1.0": "{integer:long(1)}", `"a"`: `{string:"a"}`, "null": "null", "{}": "{}",
	}},
	{`{"anyOf":[{"type":"string","format":"date"},{"type":"string"}]}`, "string", values{`"2026-01-31"`: `"2026-01-31"`}},
	{`{"anyOf":[{"type":"string","format":"date"},{"enum":["never"]}]}`, "string", values{`"never"`: `"never"`}},
	{`{"anyOf":[{"type":"string"},{}]}`, "null", values{"1": "long(1)"}},
	{
		`{"oneOf":[{"type":"object","properties":{"id":{"type":"integer"},"a":{"const":true}}},{"type":"object","properties":{"id":{"type":"number"}}}]}`,
		"struct<id:double,a:boolean>", values{`{"id":1}`: "{id:double(1)}"},
	},
	{
		`{"allOf":[{"$ref":"#/$defs/a~1b"},{"properties":{"y":{"$ref":"#day"}}},{"required":["y"]}],
		"$defs":{"a/b":{"type":"object","properties":{"x":{"type":"integer"}}},"d":{"$anchor":"day","type":"string","format":"date"}}}`,
		"struct<x:long,y:date>", values{`{"y":"1970-01-01"}`: "{y:date(1970-01-01)}"},
	},
	{
		`{"type":"object","properties":{"next":{"oneOf":[{"type":"null"},{"$ref":"#"}]},"kids":{"type":"array","items":{"$ref":"#"}}}}`,
		"struct<next:string,kids:list<string>>", values{`{"next":{"next":{}},"kids":[{}]}`: `{next:"{\"next\":{}}" kids:["{}"]}`},
	},
	{`{"$ref":"#"}`, "null", values{"1": "long(1)"}},
	{`{"$ref":"other.json"}`, "null", values{"1": "long(1)"}},

	{
		`{"type":"object","properties":{"b":{"type":"number","connect.type":"float32","connect.index":1},
			"a":{"connect.index":0,"oneOf":[{"type":"null"},{"type":"integer","connect.type":"int16"}]}}}`,
		"struct<a:int,b:float>", values{`{"a":1,"b":"NaN"}`: "{a:int(1) b:float(NaN)}"},
	},
	{`{"type":"string","connect.type":"bytes"}`, "binary", values{`"APv/"`: "0x00fbff"}},
	{`{"type":"integer","title":"io.debezium.time.MicroTime","connect.type":"int64"}`, "string", values{"1": `"00:00:00.000001"`}},
	{
		`{"oneOf":[{"type":"null"},{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.type":"bytes",
			"connect.parameters":{"scale":"2","connect.decimal.precision":"20"}}]}`,
		"decimal(20,2)", values{`"AIA="`: "decimal(20,2)(1.28)", "123456789012345678.91": "decimal(20,2)(123456789012345678.91)"},
	},
	{
		`{"type":"object","title":"io.debezium.data.VariableScaleDecimal",
			"properties":{"scale":{"type":"integer","connect.type":"int32"},"value":{"type":"string","connect.type":"bytes"}}}`,
		"null", values{`{"scale":1,"value":"GQ=="}`: "decimal(2,1)(2.5)"},
	},
	{
		`{"type":"array","connect.type":"map","items":{"type":"object","properties":{"key":{"type":"integer"},"value":{"type":"string"}}}}`,
		"map<long,string>", values{`[{"value":"a","key":1}]`: `map[long(1) "a"]`},
	},
}

func TestTypes(t *testing.T) {
	for _, c := range cases {
		p := mustCompile(t, c.schema, nil)
		plantest.ExpectType(t, p, c.typ)
		for data, want := range c.values {
			plantest.Expect(t, p, []byte(data), want)
		}
	}
}

func TestReferences(t *testing.T) {
	p := mustCompile(t, `{"$id":"https://shop.example/orders/order.json","type":"object","properties":{
		"byName":{"$ref":"money.json"},"byURL":{"$ref":"../line.json"},"inside":{"$ref":"money.json#/definitions/cents"}}}`,
		map[string]string{
			"money.json": `{"type":"object","properties":{"cents":{"$ref":"#/definitions/cents"}},"definitions":{"cents":{"type":"integer"}}}`,
			"line":       `{"$id":"https://shop.example/line.json","type":"array","items":{"$ref":"money.json"}}`,
		})
	plantest.ExpectType(t, p, "struct<byName:struct<cents:long>,byURL:list<struct<cents:long>>,inside:long>")
}

func TestSchemasThatExplode(t *testing.T) {
	definitions := func(n int, each string) string {
		var all []string
		for i := range n {
			all = append(all, fmt.Sprintf(`"%d":`+each, i, i+1))
		}
		return `"$defs":{` + strings.Join(all, ",") + `}`
	}
	const next = `{"$ref":"#/$defs/%[2]d"}`
	both := `{"type":"object","properties":{"a":` + next + `,"b":` + next + `}}`
	for name, text := range map[string]string{
		"doubling": `{"$ref":"#/$defs/0",` + definitions(60, both) + `}`,
		"chain":    `{"$ref":"#/$defs/0",` + definitions(5000, next) + `}`,
		"subsets":  `{"type":"object","properties":{"a":{"allOf":[{"$ref":"#"},{"$ref":"#/$defs/0"}]},"b":{"$ref":"#"}},` + definitions(60, both) + `}`,
	} {
		if _, err := Compile(text, nil); !errors.Is(err, plan.ErrSchemaTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestNoAllocations(t *testing.T) {
	p := mustCompile(t, `{"properties":{"at":{"type":"string","format":"date-time"},"u":{"type":["number","string"]}}}`, nil)
	plantest.ExpectNoAllocations(t, p, []byte(`{"u":1,"more":[],"at":"2026-01-31T09:00:00Z"}`))
}

// FuzzRecord reads any record by any schema, and takes only what encoding/json does.
func FuzzRecord(f *testing.F) {
	for _, c := range cases {
		for data := range c.values {
			f.Add(c.schema, data)
		}
	}
	f.Fuzz(func(t *testing.T, text, data string) {
		p, err := Compile(text, nil)
		if err != nil {
			return
		}
		if v, err := plantest.Read(t, p, []byte(data)); err == nil && !json.Valid([]byte(strings.TrimPrefix(data, "\ufeff"))) {
			t.Errorf("read %s, but encoding/json refuses it", plantest.Show(v))
		}
	})
}
