package decode_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
)

// workloads return the line for an order of 12 columns.
var workloads = []struct {
	name string
	line func(id int) string
}{
	{"json", func(id int) string { return fmt.Sprintf(`order-%d => {"id":%d,%s}`, id, id, order(id)) }},
	{"json-keyed-by-object", func(id int) string { return fmt.Sprintf(`{"id":%d} => {"id":%d,%s}`, id, id, order(id)) }},
	{"debezium", func(id int) string { return row("u", id, order(id)) }},
	{"avro", func(id int) string {
		long := func(n int) string { return string(binary.AppendVarint(nil, int64(n))) }
		text := func(s string) string { return long(len(s)) + s }
		const double = "\x00\x00\x00\x00\x00\x00\xe8\x3f"
		return fmt.Sprintf("order-%d => ", id) + framed(orderSchemaID, long(id)+
			text(fmt.Sprint("customer-", id%100000))+text("shipped")+double+long(id%9)+"\x00"+
			text("Rotterdam")+text("SKU-0001-XL")+double+long(1769860801000+id)+
			text("customer-1@example.com")+text("leave it with the neighbours"))
	}},
	{"connect", func(id int) string {
		var fields []string
		for f := range strings.FieldsSeq("id:int64 customer:string status:string total:double quantity:int32 gift:boolean " +
			"city:string sku:string weight:double placed:int64 email:string note:string") {
			name, kind, _ := strings.Cut(f, ":")
			fields = append(fields, fmt.Sprintf(`{"type":%q,"optional":true,"field":%q}`, kind, name))
		}
		return fmt.Sprintf(`order-%d => {"schema":{"type":"struct","fields":[%s]},"payload":{"id":%d,%s}}`,
			id, strings.Join(fields, ","), id, order(id))
	}},
}

func order(id int) string {
	return fmt.Sprintf(`"customer":"customer-%d","status":"shipped","total":%d.95,"quantity":%d,"gift":false,"city":"Rotterdam",`+
		`"sku":"SKU-%04d-XL","weight":0.75,"placed":%d,"email":"customer-%[1]d@example.com","note":"leave it with the neighbours"`,
		id*7919%100000, id%500, id%9, id%9973, 1769860801000+id)
}

const (
	orderSchemaID = 10
	orderSchema   = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},
		{"name":"customer","type":"string"},{"name":"status","type":"string"},{"name":"total","type":"double"},
		{"name":"quantity","type":"int"},{"name":"gift","type":"boolean"},{"name":"city","type":"string"},
		{"name":"sku","type":"string"},{"name":"weight","type":"double"},{"name":"placed","type":"long"},
		{"name":"email","type":"string"},{"name":"note","type":"string"}]}`
)

const batchRecords = 4096

// warm returns a batch of the workload, and a table that has already seen such a record.
func warm(tb testing.TB, line func(int) string) (*model, []column.Record) {
	tb.Helper()
	input := make([]string, batchRecords)
	for i := range input {
		input[i] = line(1_000_000 + i)
	}
	m := newModel(tb, decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(tb)}})
	m.feed(records(input[0]))
	if got := m.outcome(); len(got.live) != 1 || len(m.state.Schema.Fields) != 12 {
		tb.Fatalf("the workload gives %+v", got)
	}
	return m, records(input...)
}

// warmWithOverride is warm for a record of 7 columns, one of which is text that an override makes a timestamp.
func warmWithOverride(tb testing.TB) (*model, []column.Record) {
	tb.Helper()
	input := make([]string, batchRecords)
	for i := range input {
		input[i] = fmt.Sprintf(`{"auction":%d,"bidder":%d,"price":%d,"channel":"web","url":"https://example.com/item/%[1]d",`+
			`"date_time":"2026-01-02T03:04:%02[4]d.%03[5]d","extra":"leave it with the neighbours"}`,
			1000+i, i*7919%100000, i*31, i%60, i%1000)
	}
	m := newModel(tb, decode.Options{Columns: map[string]string{"date_time": "timestamp"}})
	m.feed(records(input[0]))
	return m, records(input...)
}

func (m *model) decodeAll(batch []column.Record, previous decode.Previous) {
	if result, err := m.decoder.Decode(m.t.Context(), m.state, batch, previous); err != nil || result.Batch.Rows[0].Len != len(batch) {
		m.t.Fatalf("%d of %d records became upserts: %v", result.Batch.Rows[0].Len, len(batch), err)
	}
}

func TestRowsCostNoAllocations(t *testing.T) {
	for _, w := range workloads {
		m, batch := warm(t, w.line)
		if n := testing.AllocsPerRun(1, func() { m.decodeAll(batch, nil) }); n > batchRecords/4 {
			t.Errorf("%s: %v allocations for %d records", w.name, n, batchRecords)
		}
	}
	m, batch := warmWithOverride(t)
	if n := testing.AllocsPerRun(1, func() { m.decodeAll(batch, nil) }); n > batchRecords/4 {
		t.Errorf("with an override: %v allocations for %d records", n, batchRecords)
	}
}

func BenchmarkDecode(b *testing.B) {
	measure := func(b *testing.B, m *model, batch []column.Record, previous decode.Previous) {
		b.Helper()
		b.ReportAllocs()
		for b.Loop() {
			m.decodeAll(batch, previous)
		}
		b.ReportMetric(float64(b.N*len(batch))/b.Elapsed().Seconds(), "records/s")
	}
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			m, batch := warm(b, w.line)
			measure(b, m, batch, nil)
		})
	}
	b.Run("json-with-override", func(b *testing.B) {
		m, batch := warmWithOverride(b)
		measure(b, m, batch, nil)
	})
	b.Run("debezium-all-placeholders", func(b *testing.B) {
		m, batch := warm(b, func(id int) string {
			if id == 1_000_000 {
				return row("c", 0, order(id))
			}
			return row("u", id%1000, strings.Replace(order(id), `"leave it with the neighbours"`, toast, 1))
		})
		measure(b, m, batch, m.previous)
	})
}
