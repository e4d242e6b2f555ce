package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/twmb/avro"

	"github.com/frazil-io/frazil/internal/column"
	plainjson "github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
	"github.com/frazil-io/frazil/internal/schema"
)

var everyType = record("All",
	"b", `"boolean"`, "i", `"int"`, "l", `["null","long"]`, "f", `"float"`, "d", `"double"`, "s", `"string"`, "y", `"bytes"`,
	"e", `{"type":"enum","name":"E","symbols":["A","B"]}`, "x", `{"type":"fixed","name":"X","size":2}`,
	"list", arrayOf(record("In", "n", `"null"`, "nulls", arrayOf(`"null"`), "s", `["string","null"]`)),
	"map", `{"type":"map","values":`+arrayOf(`"int"`)+`}`,
)

// FuzzRecord reads the same bytes with twmb/avro.
func FuzzRecord(f *testing.F) {
	f.Add(encode([]byte{1}, -5, 1, 1<<40, make([]byte, 12), "é", "\xff", 1, []byte{1, 2}, 1, 2, 0, 0, "s", 0, 2, "k", 1, 7, 0, "k", 0, 0))
	f.Add(make([]byte, 22))
	p, library := mustCompile(f, everyType), avro.MustParse(everyType)
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := plantest.Read(t, p, data)
		if errors.Is(err, plan.ErrNotUTF8) || errors.Is(err, errBool) || errors.Is(err, plan.ErrTooManyValues) {
			return // The library does not check these.
		}
		var want any
		rest, wantErr := library.Decode(data, &want)
		if wantErr != nil || len(rest) > 0 {
			return // It also has limits of its own, and refuses padded varints.
		}
		if err != nil {
			t.Fatalf("got %v, but the library has %v", err, want)
		}
		if !same(got, want) {
			t.Errorf("got %s, but the library has %v", plantest.Show(got), want)
		}
	})
}

func same(v column.Value, want any) bool {
	n, parts := &v[0], slices.Collect(v.Parts())
	switch want := want.(type) {
	case nil:
		return n.Kind == schema.Null
	case bool, int32, int64, string:
		return n.Kind != schema.Null && string(v.AppendText(nil)) == fmt.Sprint(want)
	case float32:
		return same(v, float64(want))
	case float64:
		return n.Float() == want || math.IsNaN(n.Float()) && math.IsNaN(want)
	case []byte:
		return bytes.Equal(n.Bytes, want)
	case []any:
		return slices.EqualFunc(parts, want, same)
	case map[string]any:
		for i := 0; i < len(parts); i++ {
			name := parts[i][0].Name
			if n.Kind == schema.Map {
				name, i = parts[i][0].Bytes, i+1
			}
			value, ok := want[string(name)]
			delete(want, string(name))
			if !ok || !same(parts[i], value) {
				return false
			}
		}
		return len(want) == 0
	default:
		return false
	}
}

// FuzzSchema asks only that any schema and any record give an error or a valid value.
func FuzzSchema(f *testing.F) {
	f.Add(everyType, make([]byte, 22))
	f.Add(record("N", "u", `["N","int",{"type":"bytes","logicalType":"decimal","precision":4,"scale":1}]`), encode(0, 2, "ab"))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		if p, err := Compile(text); err == nil {
			_, _ = plantest.Read(t, p, data)
		}
	})
}

// order returns a row of twelve columns as Avro and as JSON.
func order(t testing.TB) (p *plan.Plan, asAvro, asJSON []byte) {
	t.Helper()
	text := record("Order", "id", `"long"`, "customer_id", `"long"`, "quantity", `"int"`, "price", `"double"`,
		"paid", `"boolean"`, "status", `"string"`, "country", `"string"`, "email", `["null","string"]`, "coupon", `["null","string"]`,
		"sku", `"string"`, "note", `"string"`, "placed_at", logicalType("long", "timestamp-micros"))
	row := map[string]any{
		"id": 48151623, "customer_id": 90210, "quantity": 3, "price": 19.99, "paid": true, "status": "shipped", "country": "NO",
		"email": "kari.nordmann@example.com", "coupon": nil, "sku": "SKU-0042-BLUE", "note": "Leave it with the neighbour",
		"placed_at": 1769847330123456,
	}
	asAvro, avroErr := avro.MustParse(text).Encode(row)
	asJSON, jsonErr := json.Marshal(row)
	if err := errors.Join(avroErr, jsonErr); err != nil {
		t.Fatal(err)
	}
	return mustCompile(t, text), asAvro, asJSON
}

func TestNoAllocations(t *testing.T) {
	p, data, _ := order(t)
	plantest.ExpectNoAllocations(t, p, data)
	plantest.ExpectNoAllocations(t, mustCompile(t, `{"type":"map","values":["int","string"]}`), encode(2, "b", 0, 1, "a", 1, "x", 0))
}

func BenchmarkOrder(b *testing.B) {
	p, asAvro, asJSON := order(b)
	b.Run("avro", func(b *testing.B) { plantest.Benchmark(b, p, asAvro) })
	b.Run("json", func(b *testing.B) { plantest.Benchmark(b, &plan.Plan{Append: plainjson.Append}, asJSON) })
}
