package avro_test

import (
	"testing"

	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
)

func TestJSONEncoding(t *testing.T) {
	const size = `{"type":"enum","name":"Size","namespace":"shop","symbols":["S","M"]}`
	for schema, values := range map[string]map[string]string{
		`"boolean"`: {"true": "true", "1": "error: not of its type"},
		`"int"`: {"-7": "int(-7)", "2147483648": "error: too large",
			"1.5": "error: not of its type"},
		`"float"`: {"1.5": "float(1.5)", `"NaN"`: "float(NaN)",
			`"x"`: "error: not of its type"},
		`{"type":"int","logicalType":"date"}`: {"20484": "date(2026-01-31)"},
		`{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4,"scale":2}`: {
			`"\u0000\u00ff"`: "decimal(4,2)(2.55)", `"a"`: "error: not of its type",
			`"a\u0100"`: "error: not of its type",
		},
		`{"type":"array","items":["null","shop.Size"]}`: {
			`[null,{"shop.Size":"M"}]`: `[null "M"]`, `["M"]`: "error: not of its type",
			`[{"shop.Size":"L"}]`: "error: index",
		},
		`{"type":"record","name":"R","namespace":"shop",
			"fields":[{"name":"a","type":"Size"},{"name":"b","type":"Size"}]}`: {
			`{"b":"S","a":"M"}`: `{a:"M" b:"S"}`, `{"a":"M"}`: `error: field "b"`,
		},
		`{"type":"map","values":"string"}`: {`{"z":"1","a":"2"}`: `map["z" "1" "a" "2"]`},
	} {
		p, err := avro.CompileJSON(schema, size)
		if err != nil {
			t.Fatal(err)
		}
		for text, want := range values {
			plantest.Expect(t, p, []byte(text), want)
		}
	}
}
