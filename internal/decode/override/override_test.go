package override_test

import (
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// conversions are a type, a JSON value, and either the result as canonical JSON
// or "!" and a part of the error. A type that starts with "+" is in a Debezium event.
var conversions = [][3]string{
	{"boolean", `"TRUE"`, `true`}, {"boolean", `0`, `false`}, {"boolean", `2`, "!not true, false"},
	{"int", `"-12"`, `-12`}, {"int", `2147483648`, "!out of its range"}, {"int", `true`, "!of type boolean"},
	{"long", `9007199254740993.0`, `9007199254740993`}, {"long", `1e3`, `1000`}, {"long", `1.5`, "!has a fraction"},
	{"long", `9223372036854775808`, "!out of its range"}, {"long", `""`, "!not a number"},
	{"double", `"NaN"`, `"NaN"`}, {"double", `3`, `3`}, {"float", `0.25`, `0.25`}, {"float", `1e39`, "!out of its range"},
	{"string", `1.10`, `"1.10"`}, {"string", `{"b":null,"a":[1.0,"x"]}`, `"{\"b\":null,\"a\":[1.0,\"x\"]}"`},
	{"binary", `"AP8="`, `"AP8="`}, {"binary", `"-_8="`, `"+/8="`}, {"binary", `"!"`, "!not base64"}, {"binary(hex)", `"00ff"`, `"AP8="`},

	{"decimal(38,20)", `0.12345678901234567891`, `0.12345678901234567891`}, {"decimal(2,2)", `0`, `0`},
	{"decimal(4,2)", `"-12.50"`, `-12.5`}, {"decimal(4,2)", `0.125`, "!more digits"}, {"decimal(4,2)", `100`, "!more digits"},
	{"decimal(12,2)", `"NULL"`, "!decimal(12,2,base64)"}, {"decimal(12,2)", `"1234"`, `1234`},
	{"+decimal(12,2)", `"gA=="`, `-1.28`}, {"+decimal(12,2)", `"12.34"`, `12.34`}, {"+decimal(12,2)", `"1234"`, "!both a number and base64"},
	{"+decimal(12,2,text)", `"1234"`, `1234`}, {"decimal(12,2,base64)", `"1234"`, `-26588.24`}, {"+decimal(12,2)", `""`, "!not a number"},
	{"decimal(38,12)", `{"scale":1,"value":"GQ=="}`, `2.5`}, {"decimal", `"1e-3"`, `0.001`},

	{"date", `-1`, `"1969-12-31"`}, {"date", `"2024-02-29"`, `"2024-02-29"`}, {"date", `"2023-02-29"`, "!not an ISO 8601"},
	{"date", `"01/02/2024"`, "!order of day and month"}, {"date", `"01022024"`, "!not an ISO 8601"}, {"date", `20240102`, "!is the unit right"},
	{"date(millis)", `86400000`, `"1970-01-02"`}, {"date", `"2024-01-02T03:00:00"`, "!time of day"}, {"date", `-2147472692`, `"9999-12-31"`},
	{"timestamp", `"2024-01-02 03:04:05.1234567"`, `"2024-01-02T03:04:05.123456"`}, {"timestamp", `1`, "!does not say its unit"},
	{"timestamp", `"2024-01-02T03:04:05Z"`, "!set its type to timestamptz"}, {"timestamptz", `"2024-01-02T03:04:05"`, "!set its type to timestamp"},
	{"timestamptz", `"2024-01-02 03:04:05+02"`, `"2024-01-02T01:04:05.000000Z"`}, {"timestamptz", `"-infinity"`, `"0001-01-01T00:00:00.000000Z"`},
	{"timestamptz(seconds)", `1769847330.123456`, `"2026-01-31T08:15:30.123456Z"`}, {"timestamptz(seconds)", `1769847330123`, "!is the unit right"},
	{"timestamp(millis)", `"-1"`, `"1969-12-31T23:59:59.999000"`}, {"timestamp(nanos)", `-1`, `"1969-12-31T23:59:59.999999"`},
	{"timestamp(micros)", `253402300799999999`, `"9999-12-31T23:59:59.999999"`}, {"timestamp(millis)", `9223372036825200000`, `"9999-12-31T23:59:59.999999"`},
	{"time(micros)", `29730123456`, `"08:15:30.123456"`}, {"time(millis)", `"8:15"`, `"08:15:00.000000"`},
	{"time(millis)", `8000000000000000`, `"2222222222:13:20.000000"`}, {"time", `"3000000000:00"`, "!not a time of day"},
	{"time", `"-838:59:59.5"`, `"-838:59:59.500000"`}, {"time", `"noon"`, "!not a time of day"},

	{"date(DD/MM/YYYY)", `"4/3/2026"`, `"2026-03-04"`}, {"timestamptz", `"Wed, 4 Mar 2026 1:05 pm -0100"`, `"2026-03-04T14:05:00.000000Z"`},
	{"timestamp(%d.%m.%y %T.%f)", `"04.03.26 10:15:30.5"`, `"2026-03-04T10:15:30.500000"`},

	{"list<list<int>>", `[["1"],null]`, `[[1],null]`}, {"list<int>", `1`, "!of type long"},
	{"map<int, decimal(3,1)>", `{"1":0.5,"2":"1"}`, `{"1":0.5,"2":1}`}, {"map<string,long>", `{"a":1,"a":2}`, `{"a":2}`},
	{"map<int,int>", `{"x":1}`, "!not a number"}, {"map", `[]`, "!of type list"},
}

// convert also checks that the result fits its column, and converts to itself.
func convert(t *testing.T, typeText, value string) (string, error) {
	t.Helper()
	typeText, debezium := strings.CutPrefix(typeText, "+")
	set, err := override.Parse(map[string]string{"v": typeText})
	if err != nil {
		return "", err
	}
	c := override.Context{Scratch: &plan.Scratch{}, BareDebezium: debezium}
	row, err := json.Append(column.Value{{Kind: schema.Struct}}, []byte(value), c.Scratch)
	if err != nil {
		return "", err
	}
	row[1].Name = []byte("v")
	row.Close(0)
	if row, err = set.Apply(nil, row, c); err != nil {
		return "", err
	}
	got := string(row.At(1).AppendJSON(nil))
	if again, err := set.Apply(nil, row, c); err != nil || string(again.At(1).AppendJSON(nil)) != got {
		t.Fatalf("%s as %s is %s, which does not convert to itself: %v", value, typeText, got, err)
	}
	seen, err := row.Type()
	if err != nil {
		return "", err
	}
	if s := schema.New().Widen(set.Overlay(seen)); !column.NewBuilder(s, 1).Set(row) && !strings.Contains(typeText, "decimal>") {
		t.Fatalf("%s as %s does not fit %s", value, typeText, s.Type())
	}
	return got, nil
}

func TestConversions(t *testing.T) {
	for _, c := range conversions {
		got, err := convert(t, c[0], c[1])
		if cause, fails := strings.CutPrefix(c[2], "!"); fails && err != nil && strings.Contains(err.Error(), cause) {
			continue
		}
		if err != nil || got != c[2] {
			t.Errorf("%s as %s: got %s, %v; want %s", c[1], c[0], got, err, c[2])
		}
	}
}

func TestBadTypeNames(t *testing.T) {
	for _, typeText := range []string{
		"", "bigint", "long(1)", "decimal(39,0)", "decimal(2,3)", "decimal(5)", "timestamp(ms)", "timestamp()",
		"list<", "list(int)", "list<int,int>", "map<string>", "map<list<int>,int>", "binary(utf8)",
	} {
		if _, err := override.Parse(map[string]string{"v": typeText}); err == nil {
			t.Errorf("%q is taken for a type", typeText)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, c := range conversions {
		f.Add(c[0], c[1])
	}
	f.Fuzz(func(t *testing.T, typeText, value string) { _, _ = convert(t, typeText, value) })
}
