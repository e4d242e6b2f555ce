package avro

import (
	"testing"

	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
)

func TestAnInvalidLogicalTypeIsIgnored(t *testing.T) {
	for _, attributes := range []string{
		`"logicalType":"decimal"`,
		`"logicalType":"decimal","scale":2`,
		`"logicalType":"decimal","precision":0`,
		`"logicalType":"decimal","precision":-4`,
		`"logicalType":"decimal","precision":null`,
		`"logicalType":"decimal","precision":"4"`,
		`"logicalType":"decimal","precision":2.5`,
		`"logicalType":"decimal","precision":4294967300`,
		`"logicalType":"decimal","precision":2,"scale":3`,
		`"logicalType":"decimal","precision":2,"scale":-1`,
		`"logicalType":"decimal","precision":2,"scale":"1"`,
		`"logicalType":"decimal","precision":2,"scale":null`,
		`"logicalType":"uuid"`,
		`"logicalType":"duration"`,
		`"logicalType":"timestamp-millis"`,
		`"logicalType":"Decimal","precision":2`,
		`"logicalType":7`,
		`"logicalType":null`,
	} {
		for _, c := range []struct {
			schema string
			data   []byte
		}{
			{record("R", "a", `{"type":"bytes",`+attributes+`}`), encode("\x05")},
			{record("R", "a", `["null",{"type":"fixed","name":"F","size":1,`+attributes+`}]`), encode(1, []byte{5})},
			{record("R", "a", `"bytes",`+attributes), encode("\x05")},
		} {
			p := mustCompile(t, c.schema)
			plantest.ExpectType(t, p, "struct<a:binary>")
			plantest.Expect(t, p, c.data, "{a:0x05}")
		}
	}
}

func TestSchemasThatOtherParsersTake(t *testing.T) {
	const fixed = `{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":`
	inner := record("In", "x", `"int"`)
	for _, c := range []struct{ name, schema, want string }{
		{"the most digits that a fixed holds", fixed + `2}`, "decimal(2,0)"},
		{"more digits than it holds", fixed + `3}`, "binary"},
		{"a huge precision", `[{"type":"bytes","logicalType":"decimal","precision":131089,"scale":1}]`, "null"},
		{"a decimal on a long", `{"type":"long","logicalType":"decimal","precision":"x"}`, "long"},
		{"a date on a long", logicalType("long", "date"), "long"},
		{"a logical type beside the type", record("R", "a", `"long","logicalType":"timestamp-millis"`),
			"struct<a:long>"},
		{"a default of another type", record("R", "a", `["null","int"],"default":"x"`), "struct<a:int>"},
		{"an enum's unknown default", `{"type":"enum","name":"E","symbols":["a-b"],"default":"Z"}`, "string"},
		{"an order in capitals", record("R", "a", `"int","order":"IGNORE"`), "struct<a:int>"},
		{"a null namespace and doc", `{"type":"record","name":"R","namespace":null,"doc":null,"fields":[]}`,
			"struct<>"},
		{"another type's attributes", `{"type":"array","items":"int","values":"int","size":1,"fields":[]}`,
			"list<int>"},
		{"an alias that is a name", record("R", "a", `"int","aliases":["a","b"]`, "b", `"int"`), "struct<a:int,b:int>"},
		{"comments", "/* \" */ " + record("R", "a", "// b\n"+`"int","doc":"\"// /*"`), "struct<a:int>"},
		{"a type defined twice", record("R", "a", inner, "b", inner), "struct<a:struct<x:int>,b:struct<x:int>>"},
		{"a type defined later", record("n.R", "a", `"In"`, "b", inner), "struct<a:struct<x:int>,b:struct<x:int>>"},
	} {
		t.Run(c.name, func(t *testing.T) { plantest.ExpectType(t, mustCompile(t, c.schema), c.want) })
	}
	if _, err := Compile(record("R", "a", inner, "b", record("In", "x", `"string"`))); err == nil {
		t.Error("a name stands for two types")
	}
}
