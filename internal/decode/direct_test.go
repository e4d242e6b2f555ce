package decode_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// cells returns the table's schema, its decode settings, and every node of every row.
func (m *model) cells() []string {
	out := []string{m.state.Schema.Type().String(), fmt.Sprintf("%+v", m.state.Decoding)}
	for _, s := range m.log {
		rows := m.batches[s.batch][s.op]
		var row column.Value
		for place, f := range rows.Schema.Layout() {
			if rows.Columns[place] != nil {
				row = column.AppendCell(row, f.Type, rows.Columns[place], s.row)
			}
		}
		out = append(out, fmt.Sprint(s.op, row))
	}
	return out
}

func checkDirectAgainstAllSteps(t *testing.T, o decode.Options, input []column.Record) {
	t.Helper()
	direct, general := newModel(t, o), newModel(t, o)
	general.decoder.ReadNothingDirectly()
	direct.feed(input)
	general.feed(input)
	got, want := direct.cells(), general.cells()
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			t.Fatalf("line %d differs:\n%.1000s\n%.1000s", i, got[min(i, len(got)):], want[min(i, len(want)):])
		}
	}
}

const usualRecord = `{"id":1} => {"id":1,"s":"a","n":2,"f":0.5,"b":true,"o":{"x":1},"l":[1],"é\"":"c"}`

var unusualValues = []string{
	`""`, `"é"`, `"\n"`, `"\ud800"`, `"\x"`, "\"\xff\"", `"NaN"`, `"a`, `0`, `-0`, `-0.0`, `00`, `-`, `1.`, `.5`, `1e2`, `1E`, `1.5e1`,
	`-7`, `-0.25`, `999999999999999`, `9007199254740993`, `0.1234567890123456`, `99999999999999999999`, `NaN`, `-Infinity`,
	`true`, `false`, `truex`, `fals`, `null`, `nul`, `{}`, `{"x":2}`, `{"x":1,"x":1}`, `{"x":1,"x":2}`, `{"y":1}`, `[]`, `[1,null]`,
	`[{"x":1}]`, `[[[[1]]]]`, ``, ` 1 `, `1,`, `1}`, "1}\n{\"n\":1",
}

func FuzzDirectReadingGivesTheSameRows(f *testing.F) {
	for _, value := range unusualValues {
		for _, name := range []string{"s", "n", "f", "b", "o", "l", "new"} {
			f.Add(`{"id":2}`, fmt.Sprintf(`{"id":2,%q:%s}`, name, value))
		}
		f.Add(`{"id":`+value+`}`, `{"n":3}`)
	}
	for _, value := range []string{
		`{}`, `{ }`, `{ "n" : 1 , "s" : "b" } `, `{"n":1,"n":1}`, `{"n":1,"n":2}`, `{"n":null,"n":2}`, `{"\u006e":1}`, `{"é\"":"d"}`,
		`{"n":1}x`, `{"n":1,}`, `{"n"1}`, `{"n":1`, `{"op":null}`, `{"schema":null,"payload":{"n":1}}`, `{"payload":null}`,
		`{"op":"c","after":{"id":1},"source":{}}`, `{"id":1,"__deleted":"true"}`, `{"new":null,"n":1}`, `{"":1}`,
	} {
		f.Add(`k`, value)
		f.Add(null, value)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		line := key + " => " + value
		input := records(usualRecord, usualRecord, line, usualRecord, line)
		checkDirectAgainstAllSteps(t, decode.Options{Compacted: true, MaxDepth: 4}, input)
		checkDirectAgainstAllSteps(t, decode.Options{}, input)
	})
}

// overrideSamples are types, each with a value that it takes.
var overrideSamples = [][2]string{
	{"timestamp", `"2026-01-02T03:04:05.678"`}, {"timestamptz", `"2026-01-02 03:04:05Z"`}, {"timestamp(millis)", `1767323045678`},
	{"date", `"2026-01-02"`}, {"date(dd/MM/yyyy)", `"02/01/2026"`}, {"time", `"3:04"`}, {"boolean", `1`}, {"int", `"7"`},
	{"long", `7.0`}, {"float", `0.1`}, {"double", `"0.1"`}, {"string", `1.50`}, {"decimal(6,2)", `"1.5"`}, {"decimal", `1.5`},
	{"binary", `"YQ=="`}, {"list<int>", `["1"]`}, {"list", `[1]`}, {"map<string,long>", `{"x":"1"}`}, {"json", `"{\"x\":1}"`},
}

func FuzzDirectReadingAppliesTheSameOverrides(f *testing.F) {
	for i, sample := range overrideSamples {
		values := append(lines{sample[1], `"2026-02-30"`, `"2026-01-02T03:04:05+01:00"`, `"infinity"`, `"12"`, `1.234`}, unusualValues...)
		for _, value := range values {
			f.Add(uint8(i), `{"id":2}`, `{"v":`+value+`,"n":3}`)
		}
		for _, value := range []string{sample[1], `null`, `"x"`, `{"x":1}`} {
			f.Add(uint8(i), `{"id":2}`, `{"n":3,"new":`+value+`}`)
			f.Add(uint8(i), `{"id":2}`, `{"o":{"v":`+value+`,"new":null}}`)
			f.Add(uint8(i), `{"id":2}`, `{"o.v":`+value+`}`)
			f.Add(uint8(i), `{"id":2}`, `{"v":`+sample[1]+`,"v":`+value+`}`)
			f.Add(uint8(i), `{"id":2,"k":`+value+`}`, `{"n":3}`)
			f.Add(uint8(i), `{"id":2,"k":`+value+`}`, `{"k":`+sample[1]+`}`)
			f.Add(uint8(i), `{"id":2,"new":`+value+`}`, `{}`)
			f.Add(uint8(i), `{"id":2,"k":`+value+`}`, null)
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, key, value string) {
		sample := overrideSamples[int(choice)%len(overrideSamples)]
		columns := map[string]string{}
		for _, path := range []string{"k", "v", "new", "o.v", "o.new"} {
			columns[path] = sample[0]
		}
		usual := fmt.Sprintf(`{"id":1,"k":%s} => {"id":1,"v":%[1]s,"n":2,"o":{"v":%[1]s,"x":1}}`, sample[1])
		line := key + " => " + value
		input := records(usual, usual, line, usual, line)
		checkDirectAgainstAllSteps(t, decode.Options{Columns: columns, Compacted: true, MaxDepth: 4}, input)
		checkDirectAgainstAllSteps(t, decode.Options{Columns: columns}, input)
	})
}

func TestOverridesOfRenamedFieldsAndWholeValuesApplyToEveryRecord(t *testing.T) {
	for _, sample := range overrideSamples {
		first, second := `{"v":`+sample[1]+`}`, `{"w":`+sample[1]+`}`
		input := records(first, first, second, second, first, `{"value":`+sample[1]+`}`)
		for _, path := range []string{"v", "w"} {
			o := decode.Options{Columns: map[string]string{path: sample[0]}, Rename: map[string]string{"v": "w"}}
			checkDirectAgainstAllSteps(t, o, input)
		}
		checkDirectAgainstAllSteps(t, decode.Options{Columns: map[string]string{".": sample[0]}}, input)
	}
}

func TestWideSparseRecordsKeepTheirValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	values := []string{`%d`, `"s%d"`, `%d.5`}
	var input lines
	for i := range 1200 {
		name := random.IntN(1 + random.IntN(200))
		value := fmt.Sprintf(values[name%3], i)
		switch random.IntN(20) {
		case 0:
			input = append(input, fmt.Sprintf(`{"f%d":%s,"f0":}`, name, value)) // It is dropped after its first value.
		case 1:
			input = append(input, fmt.Sprintf("{\"f%d\":%s}\n{\"f0\":", name, value))
		default:
			input = append(input, fmt.Sprintf(`{"f%d":%s}`, name, value))
		}
	}
	m := newModel(t, decode.Options{})
	m.feed(records(input...))
	for i, s := range m.log {
		isWhole := strings.Count(input[i], ":") == 1
		if isWhole != (s.op == schema.Upsert) {
			t.Fatalf("%s became a %s", input[i], s.op)
		}
		if got := m.batches[s.batch][s.op].AppendRow(nil, s.row).AppendJSON(nil); isWhole && string(got) != input[i] {
			t.Fatalf("%s became %s", input[i], got)
		}
	}
	checkDirectAgainstAllSteps(t, decode.Options{}, records(input[:500]...))
}

func FuzzOneMemberIsReadAsAnyObjectIs(f *testing.F) {
	for _, value := range unusualValues {
		f.Add([]byte(`{"id":` + value + `}`))
		f.Add([]byte(`{` + value + `:1}`))
	}
	f.Add([]byte(`{"a":"}`))
	f.Add([]byte(`{"a":"b","c":"d"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, ok := json.AppendOneMember(nil, data)
		if !ok {
			return
		}
		want, err := json.Append(nil, data, new(plan.Scratch))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s gives %v, want %v, %v", data, got, want, err)
		}
		if key := canonical.AppendKey(nil, want); string(key) != string(data) && data[2] != '$' {
			t.Fatalf("%s has the canonical form %s", data, key)
		}
	})
}
