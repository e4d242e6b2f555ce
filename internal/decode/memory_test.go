package decode_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// poolBytes is what the lowest memory_limit allows for one record.
const poolBytes = memory.MinLimit / 4

// The ids of schemas in which a few bytes decode to a large value.
const (
	avroNulls = 1 + iota
	avroEnums
	avroNames
	avroDecimals
	protobufLists
	jsonSchemaList
)

func expandingRegistry(t *testing.T) *confluent.Registry {
	t.Helper()
	long := strings.Repeat("x", 100_000)
	schemas := map[int]sr.Schema{
		avroNulls: {Schema: `{"type":"array","items":"null"}`},
		avroEnums: {Schema: `{"type":"array","items":{"type":"enum","name":"E","symbols":["` + long + `"]}}`},
		avroNames: {
			Schema: `{"type":"record","name":"R","fields":[{"name":"` + long + `",
				"type":{"type":"array","items":"R"}}]}`,
		},
		avroDecimals: {
			Schema: `{"type":"array","items":{"type":"bytes","logicalType":"decimal","precision":2000,"scale":999}}`,
		},
		protobufLists: {Type: sr.TypeProtobuf, Schema: `syntax = "proto3";
			message M { repeated int32 packed = 1; repeated M inner = 2; int32 single = 3; }`},
		jsonSchemaList: {Type: sr.TypeJSON, Schema: `{"type":"array","items":{"type":"integer"}}`},
	}
	standIn := &confluenttest.Registry{}
	for id, s := range schemas {
		standIn.Add(confluenttest.Entry{Subject: fmt.Sprint(id), ID: id, Schema: s})
	}
	server := httptest.NewServer(standIn)
	t.Cleanup(server.Close)
	registry, err := confluent.New(confluent.Options{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return registry
}

func list(element string, n int) string {
	return "[" + strings.Repeat(element+",", n-1) + element + "]"
}

func avroList(element string, n int) string {
	return string(binary.AppendVarint(nil, int64(n))) + strings.Repeat(element, n) + "\x00"
}

// numbered joins the format, filled in with each number below n.
func numbered(format string, n int) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestARecordTooLargeForMemoryIsAReject(t *testing.T) {
	const million = 1_000_000
	registry, numbers := expandingRegistry(t), list("1", million)
	one := func(line string) column.Record { return records(line)[0] }
	connect := func(schema, payload string) string { return `{"schema":` + schema + `,"payload":` + payload + `}` }
	for name, c := range map[string]struct {
		record  column.Record
		options decode.Options
	}{
		"JSON":                {record: one(`{"l":` + list("1", 7*million) + `}`)},
		"JSON of fewer bytes": {record: one(numbers)},
		"a string":            {record: one(`"` + strings.Repeat("x", 5*million) + `"`)},
		"sparse structs":      {record: one(`[{` + numbered(`"f%d":1`, 1500) + `},` + list("{}", 50_000)[1:])},
		"null fields":         {record: one(`{"a":1,` + numbered(`"f%d":null`, 100_000) + `}`)},
		"a key":               {record: one(`{"l":` + list("1", million/2) + `} => 1`)},
		"numbers in a key":    {record: one(`{"l":` + list("1e300", 100_000) + `} => 1`)},
		"headers":             {record: column.Record{Value: []byte("1"), Headers: make([]column.Header, million)}},
		"one left unpacked":   {record: column.Record{Key: []byte("k"), OversizeBytes: 14 * million}},
		"Connect":             {record: one(connect(`{"type":"array","optional":true,"items":{"type":"int32"}}`, numbers))},
		"a Connect schema":    {record: one(connect(`{"type":"struct","fields":[],"doc":`+numbers+`}`, `{}`))},
		"Avro nulls":          {record: one(framed(avroNulls, avroList("", 4*million)+strings.Repeat(" ", 70_000)))},
		"Avro symbols":        {record: one(framed(avroEnums, avroList("\x00", 20_000)))},
		"Avro names":          {record: one(framed(avroNames, avroList(avroList("\x00", 20_000), 1)))},
		"Avro decimals":       {record: one(framed(avroDecimals, avroList("\x02\x01", 100_000)))},
		"Protobuf numbers":    {record: one(framed(protobufLists, "\x00\x0a\xc0\x84\x3d"+strings.Repeat("\x01", million)))},
		"Protobuf messages":   {record: one(framed(protobufLists, "\x00"+strings.Repeat("\x12\x00", million)))},
		"Protobuf repeats":    {record: one(framed(protobufLists, "\x00"+strings.Repeat("\x18\x01", 1_800_000)))},
		"JSON Schema":         {record: one(framed(jsonSchemaList, numbers))},
		"MongoDB":             {record: one(document("1", "c", `{"l":`+numbers+`}`, "null"))},
		"type overrides": {
			records(`{"l":` + list("1", 120_000) + `}`)[0],
			decode.Options{Columns: map[string]string{"l": "list<string>"}},
		},
	} {
		c.options.Memory, c.options.Registry = memory.NewPool(poolBytes), registry
		m := newModel(t, c.options)
		// All that was ever allocated is far more than what was held at one time.
		if taken := allocated(func() { m.feed([]column.Record{c.record}) }); taken > 4*poolBytes {
			t.Errorf("%s: %d MiB were allocated", name, taken>>20)
		}
		if got := m.outcome(); len(got.reasons) != 1 ||
			!strings.Contains(got.reasons[0], "32 MiB that memory_limit allows") ||
			got.columns != "" {
			t.Errorf("%s: the reasons are %.300q, and the columns %.100s", name, got.reasons, got.columns)
			continue
		}
		stored := m.row(m.log[0])
		if cut := stored.Size() < len(
			c.record.Value,
		); m.batches[len(m.batches)-1][schema.Reject].Bytes() > poolBytes/4 ||
			cut && !strings.Contains(m.outcome().reasons[0], "cut to 64 KiB") {
			t.Errorf("%s: the reject has %d bytes, and the reason %q", name, stored.Size(), m.outcome().reasons[0])
		}
		if !c.options.Memory.TryTake(poolBytes) {
			t.Errorf("%s: the pool has not been given back", name)
		}
	}
}

func TestLargeRecordsThatFit(t *testing.T) {
	small := decode.Options{Memory: memory.NewPool(poolBytes)}
	for name, c := range map[string]struct {
		value   string
		options decode.Options
	}{
		"a string of 15 MB": {value: `"` + strings.Repeat("x", 15_000_000) + `"`},
		"15 MB of orders":   {value: list("{"+order(1)+"}", 60_000)},
		"1 MB of orders":    {list("{"+order(1)+"}", 4000), small},
		"a string of 3 MB":  {`"` + strings.Repeat("x", 3_000_000) + `"`, small},
		"100,000 numbers":   {list("1", 100_000), small},
	} {
		m := newModel(t, c.options)
		m.feed(records(c.value))
		if len(m.live) != 1 {
			t.Errorf("%s: %q", name, m.outcome().reasons)
		}
	}
}

func TestTheRejectOfALargeValueHasItsKey(t *testing.T) {
	m := newModel(t, decode.Options{Memory: memory.NewPool(poolBytes)})
	m.feed(
		append(
			records(`{ "id": 1 } => `+list("1", 3_000_000)),
			column.Record{Key: []byte(`{ "id": 1 }`), OversizeBytes: 9 << 20},
		),
	)
	for _, s := range m.log {
		if s.op != schema.Reject || s.key == nil || *s.key != `{"id":1}` {
			t.Errorf("got %+v", s)
		}
	}
}

func TestARowCannotGrowPastTheLimit(t *testing.T) {
	m := newModel(t, decode.Options{Memory: memory.NewPool(poolBytes), Merge: decode.MergePartial})
	for i := range 6 {
		m.feed(records(fmt.Sprintf(`k => {"f%d":%q}`, i, strings.Repeat("x", 1_000_000))))
	}
	if got := m.outcome(); len(got.reasons) != 2 || !strings.Contains(got.reasons[0], "memory_limit") {
		t.Errorf("the reasons are %q", got.reasons)
	}
}

func TestRecordsThatExpandEndTheirBatchEarly(t *testing.T) {
	wide := `{"l":[{` + numbered(`"f%d":1`, 500) + `}]}`
	for name, input := range map[string][]string{
		"nulls":                 slices.Repeat(lines{framed(avroNulls, avroList("", 30_000))}, 100),
		"symbols":               slices.Repeat(lines{framed(avroEnums, avroList("\x00", 1))}, 100),
		"sparse structs":        append(lines{wide}, slices.Repeat(lines{`{"l":` + list("{}", 100) + `}`}, 50)...),
		"a list that gets wide": append(slices.Repeat(lines{`{"l":` + list(`{"f0":1}`, 1000) + `}`}, 20), wide),
		"a wide table": append(
			lines{`{` + numbered(`"f%d":1`, 1900) + `}`}, slices.Repeat(lines{`{"f1":1}`}, 1000)...),
	} {
		m := newModel(t, decode.Options{Memory: memory.NewPool(poolBytes), Settings: serde.Settings{Registry: expandingRegistry(t)}})
		for left := records(input...); len(left) > 0; {
			result, err := m.decoder.Decode(t.Context(), m.state, left, m.previous)
			rows := result.Batch.Rows[schema.Upsert]
			if err != nil || rows.Len != len(result.Batch.Ops) || rows.Len == 0 || rows.Bytes() > poolBytes/8 {
				t.Fatalf("%s: a batch of %d rows has %d bytes, %v", name, rows.Len, rows.Bytes(), err)
			}
			m.state, left = result.State, left[rows.Len:]
		}
	}
}

func TestLargeRecordsWaitForThePool(t *testing.T) {
	pool := memory.NewPool(poolBytes)
	m := newModel(t, decode.Options{Memory: pool})
	pool.TryTake(poolBytes)
	m.feed(records(`[1]`))
	if len(m.live) != 1 {
		t.Error("a small record needs the pool")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := m.decoder.Decode(
		ctx,
		m.state,
		records(list("1", 100_000)),
		m.previous,
	); !errors.Is(
		err,
		context.DeadlineExceeded,
	) {
		t.Errorf("got %v with the pool taken", err)
	}
	pool.Give(poolBytes)
	m.feed(records(list("1", 100_000)))
	if len(m.live) != 2 {
		t.Errorf("with the pool free: %q", m.outcome().reasons)
	}
}

func TestFewerPreviousRowsAreAskedForIfTheyAreLarge(t *testing.T) {
	pool := memory.NewPool(poolBytes)
	m := newModel(t, decode.Options{Memory: pool, Merge: decode.MergePartial})
	var input, want []string
	for i := range 100 {
		m.feed(records(fmt.Sprintf(`k%d => {"a":%[1]d}`, i)))
		input, want = append(input, fmt.Sprintf(`k%d => {"b":1}`, i)), append(want, fmt.Sprintf(`{"a":%d,"b":1}`, i))
	}
	input[0] = `k0 => {"b":1,` + strings.Repeat(" ", 1_000_000) + `"c":null}`
	m.batchLengths(records(input...), func(keys [][]byte, sources []string) ([]column.Value, error) {
		if !pool.TryTake(poolBytes) {
			t.Fatal("the pool is held while rows are read")
		}
		pool.Give(poolBytes)
		if len(keys) > 7 {
			return nil, column.ErrRowsTooLarge
		}
		return m.previous(keys, sources)
	})
	scenario{live: want}.check(t, m)
}
