package connect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
)

const (
	decimal  = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"20"}`
	variable = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal",
		"fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`
	unavailable = `"__debezium_unavailable_value"`
)

func planOf(t testing.TB, members string) *plan.Plan {
	t.Helper()
	p, _ := new(Plans).Unwrap([]byte(`{"schema":{"optional":true,`+members+`},"payload":null}`), new(plan.Meter))
	if p == nil {
		t.Fatalf("not a schema: %s", members)
	}
	return p
}

func TestTypes(t *testing.T) {
	const base64Unavailable, hexUnavailable = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, "0x5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"
	for _, c := range []struct {
		schema, typ string
		values      map[string]string
	}{
		{`"type":"boolean"`, "boolean", map[string]string{"true": "true", "null": "null", "1": "error: JSON integer that is not the boolean"}},
		{`"type":"int16"`, "int", map[string]string{"-7": "int(-7)", "2147483648": "error: not the int", "1.5": "error: not the int"}},
		{`"type":"int64"`, "long", map[string]string{"9007199254740993": "long(9007199254740993)", `"1"`: "error: JSON string", unavailable: unavailable}},
		{`"type":"float"`, "float", map[string]string{"0.1": "float(0.10000000149011612)", `"-Infinity"`: "float(-Inf)", "1e39": "error: not the float"}},
		{`"type":"double"`, "double", map[string]string{"3": "double(3)", `"NaN"`: "double(NaN)", `"1.5"`: "error: not the double"}},
		{`"type":"string"`, "string", map[string]string{`"a\n"`: `"a\n"`, strings.Repeat("9", 40): "error: JSON integer", `"a`: "error: invalid JSON"}},
		{`"type":"bytes"`, "binary", map[string]string{`"APv/"`: "0x00fbff", `""`: "0x", `"!"`: "error: not the binary", "1": "error: not the binary"}},
		{`"type":"int32","name":"io.debezium.time.Date"`, "date", map[string]string{"-1": "date(1969-12-31)", unavailable: unavailable}},
		{decimal, "decimal(20,2)", map[string]string{
			`"AIA="`: "decimal(20,2)(1.28)", "123456789012345678.91": "decimal(20,2)(123456789012345678.91)", "1E+2": "decimal(20,2)(100)",
			unavailable: unavailable, base64Unavailable: hexUnavailable,
		}},
		{variable, "null", map[string]string{
			`{"scale":6,"value":"gw=="}`: "decimal(6,6)(-0.000125)", `{"value":"GQ==","scale":1}`: "decimal(2,1)(2.5)",
			`{"scale":1}`: "error: not a decimal", unavailable: unavailable, `{"scale":0,"value":` + base64Unavailable + `}`: hexUnavailable,
		}},
		{`"type":"array","items":{"type":"int32"}`, "list<int>", map[string]string{"[1,null]": "[int(1) null]", "[]": "[]", "{}": "error: not the list"}},
		{`"type":"map","keys":{"type":"string"},"values":{"type":"int32"}`, "map<string,int>", map[string]string{
			`{"b":1,"a":null,"b":2}`: `map["a" null "b" int(2)]`, "{}": "map[]", `[["a",1]]`: `map["a" int(1)]`,
		}},
		{`"type":"map","keys":{"type":"int32"},"values":{"type":"array","items":{"type":"boolean"}}`, "map<int,list<boolean>>", map[string]string{
			`[[2,[true]],[1,[]],[2,[false,true]]]`: "map[int(1) [] int(2) [false true]]",
			`[[null,[]]]`:                          "error: null key", `[[1]]`: "error: not the map", `[[1,[],3]]`: "error: not the map",
		}},
		{
			`"type":"struct","fields":[{"field":"a","type":"int32","default":7},{"field":"bad","type":"int32","default":"x"},
				{"field":"in","type":"struct","fields":[{"field":"b","type":"string"}]}]`,
			"struct<a:int,bad:int,in:struct<b:string>>", map[string]string{
				`{"a":null}`: "{a:null}", `{}`: "{a:int(7)}", `{"new":[1],"in":{},"a":1}`: "{new:[long(1)] in:{} a:int(1)}",
				`{"in":{"b":1}}`: `error: field "in.b": a JSON integer that is not the string`,
			},
		},
	} {
		p := planOf(t, c.schema)
		plantest.ExpectType(t, p, c.typ)
		for payload, want := range c.values {
			plantest.Expect(t, p, []byte(payload), want)
		}
	}
}

func TestUnwrap(t *testing.T) {
	const schema = `{"type":"struct","fields":[{"field":"a}\"","type":"int32"}]}`
	var plans Plans
	for _, c := range []struct {
		data, payload string
		planned       bool
	}{
		{`{"schema":` + schema + `,"payload":{"a":"}"}}`, `{"a":"}"}`, true},
		{` { "payload" : [1] , "schema" : ` + schema + " }\n", "[1]", true},
		{`{"schema":` + schema + `,"payload":null}`, "null", true},
		{`{"schema":{"type":"string","optional":false},"payload":"a"}`, `"a"`, true},
		{`{"schema":null,"payload":{"a":1}}`, `{"a":1}`, false},
		{`{"schema":` + schema + `,"payload":{},"more":1}`, "", false},
		{`{"schema":` + schema + `,"payload":{}} x`, "", false},
		{`{"schema":` + schema + `,"schema":` + schema + `}`, "", false},
		{`{"schema":` + schema + `,"payload":{"a":`, "", false},
		{`{"schema":` + schema + `}`, "", false},
		{`{"payload":1,"payload":2}`, "", false},
		{`{"schema":"public","payload":{}}`, "", false},
		{`{"schema":{"type":"string"},"payload":"a"}`, "", false},
		{`{"schema":{"type":"object","optional":true},"payload":{}}`, "", false},
		{`{"schema":{"type":"struct"},"payload":{}}`, "", false},
		{`{"schema":{"type":"array","optional":true},"payload":[]}`, "", false},
		{"", "", false},
	} {
		for range 2 { // The second time, the schema is known.
			p, payload := plans.Unwrap([]byte(c.data), new(plan.Meter))
			if string(payload) != c.payload || (p != nil) != c.planned {
				t.Errorf("%s: got payload %q and plan %v", c.data, payload, p != nil)
			}
		}
	}
}

func TestCacheIsBoundedAndKeepsSchemasApart(t *testing.T) {
	var (
		plans Plans
		group sync.WaitGroup
	)
	for range 4 {
		group.Go(func() {
			for i := range maxPlans + 10 {
				data := fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"f%d","type":"int32"}]},"payload":{}}`, i)
				p, _ := plans.Unwrap(data, new(plan.Meter))
				clear(data) // A plan must not point into its first record.
				plantest.ExpectType(t, p, fmt.Sprintf("struct<f%d:int>", i))
			}
		})
	}
	group.Wait()
	if len(plans.known) > maxPlans {
		t.Errorf("the cache holds %d plans", len(plans.known))
	}
}

func TestDefaultsCannotMultiplyARecord(t *testing.T) {
	p := planOf(t, `"type":"array","items":{"type":"struct","fields":[{"field":"a","type":"string","default":"`+strings.Repeat("x", 1<<20)+`"}]}`)
	plantest.Expect(t, p, []byte("["+strings.Repeat("{},", 1000)+"{}]"), "error: more values than the limit")
}

const wrapper = `{"schema":{"type":"struct","fields":[{"field":"id","type":"int64"},{"field":"price",` + decimal + `},
	{"field":"free",` + variable + `},{"field":"ratio","type":"float","default":1},
	{"field":"at","type":"string","name":"io.debezium.time.ZonedTimestamp"},{"field":"clock","type":"int64","name":"io.debezium.time.MicroTime"},
	{"field":"by","type":"map","keys":{"type":"string"},"values":{"type":"array","items":{"type":"bytes"}}}]},
	"payload":{"id":1,"price":1.5,"free":{"scale":9,"value":"J+QbMka+ybFuOYEV"},"at":"2026-01-31T08:15:30Z","clock":5,"by":{"b":["AA=="],"a":[]}}}`

func TestNoAllocations(t *testing.T) {
	var plans Plans
	data := []byte(wrapper)
	p, payload := plans.Unwrap(data, new(plan.Meter))
	plantest.ExpectNoAllocations(t, p, payload)
	if n := testing.AllocsPerRun(10, func() { plans.Unwrap(data, new(plan.Meter)) }); n > 0 {
		t.Errorf("a known schema costs %v allocations", n)
	}
}

// FuzzUnwrap compares whatever is read as a wrapper with encoding/json.
func FuzzUnwrap(f *testing.F) {
	f.Add([]byte(wrapper))
	f.Add([]byte(`{"payload":[[1,2]],"schema":{"type":"map","optional":true,"keys":{"type":"int8"},"values":{"type":"double"}}}`))
	var plans Plans
	f.Fuzz(func(t *testing.T, data []byte) {
		p, payload := plans.Unwrap(data, new(plan.Meter))
		if p == nil {
			return
		}
		if _, err := plantest.Read(t, p, payload); err != nil {
			return
		}
		var members map[string]json.RawMessage
		err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &members)
		if err != nil || len(members) != 2 || !bytes.Equal(members["payload"], payload) {
			t.Errorf("read the payload %s, but encoding/json has %s, %v", payload, members, err)
		}
	})
}
