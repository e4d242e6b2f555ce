package json_test

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

const order = `{"id":1234567,"customer":"customer-48213","status":"shipped","total":129.95,"quantity":3,` +
	`"gift":false,"city":"Malmö","note":null,"sku":"SKU-0042-XL","weight":0.75,"placed":1769860801000,"tags":["a","b\n"]}`

func TestIntegersTakeTheNarrowestKind(t *testing.T) {
	for text, want := range map[string]schema.Kind{
		"0": schema.Long, "9223372036854775807": schema.Long, "-9223372036854775808": schema.Long,
		"9223372036854775808": schema.Decimal, "-9223372036854775809": schema.Decimal,
		"18446744073709551616": schema.Decimal, strings.Repeat("9", 38): schema.Decimal,
		"-" + strings.Repeat("9", 39): schema.String,
	} {
		v, err := json.Append(nil, []byte(text), &plan.Scratch{})
		if err != nil || v[0].Kind != want || string(v.AppendText(nil)) != text {
			t.Errorf("%s: got %v, %v; want the same digits as a %s", text, v, err, want)
		}
	}
}

func TestErrorsNameTheFieldAndQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":{"b":1e999}}`:   `invalid JSON: a number too large for a double at byte 10, in field "a.b"`,
		`{"a":"secret`:        `invalid JSON: the text ends too soon at byte 12, in field "a"`,
		`{"a":"\ud800"}`:      `invalid JSON: an escape that stands for no character at byte 6, in field "a"`,
		`{"a":1} secret`:      `invalid JSON: more text after the value at byte 8`,
		`{"a":[[[1]]],"b":1}`: `nested deeper than the limit of 3 levels (max_depth) at byte 7, in field "a"`,
	} {
		if _, err := json.Append(nil, []byte(text), &plan.Scratch{MaxDepth: 3}); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

// The scanner reads a string eight bytes at a time.
func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for b := range 256 {
		for at := 1; at <= 8; at++ {
			data := []byte(`"abcdefghijkl"`)
			data[at] = byte(b)
			_, err := json.Append(nil, data, &plan.Scratch{})
			if valid := jsontext.Value(data).IsValid(); valid != (err == nil) {
				t.Errorf("%q: jsontext finds it valid: %t, but the error is %v", data, valid, err)
			}
		}
	}
}

func TestAppendDoesNotAllocate(t *testing.T) {
	var (
		v       column.Value
		scratch plan.Scratch
		data    = []byte("\ufeff " + order + "\n")
	)
	allocations := testing.AllocsPerRun(10, func() {
		var err error
		scratch.Bytes = scratch.Bytes[:0]
		if v, err = json.Append(v[:0], data, &scratch); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations a record", allocations)
	}
}

// FuzzAppend compares the scanner with jsontext: both accept the same texts, and read the same tokens from them.
func FuzzAppend(f *testing.F) {
	for _, seed := range []string{
		order, `{"a":1,"a":[{},[],null,true]}`, `"\ud83d\ude42\u00e9\/"`, `"\udc00"`, "\"\xff\"", "\"12345678\t\"",
		`-0`, `-0.0`, `01`, `1.`, `1e`, `1E+2`, `0.1234567890123456789`, `[1,]`, `{"a":1,}`, `nul`, ``, `{'a':1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := json.Append(nil, data, &plan.Scratch{})
		data = bytes.TrimPrefix(data, []byte("\ufeff"))
		n, skipErr := json.Skip(data)
		if e, ok := errors.AsType[*json.Error](err); ok && (e.TooDeep || strings.Contains(e.Cause, "too large")) {
			return
		}
		if valid := jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true)); valid != (err == nil) {
			t.Fatalf("jsontext finds it valid: %t, but the error is %v", valid, err)
		}
		if err != nil {
			return
		}
		if want := len(bytes.TrimRight(data, " \t\r\n")); skipErr != nil || n != want {
			t.Fatalf("Skip = %d, %v; want %d", n, skipErr, want)
		}
		compare(t, v, jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowDuplicateNames(true)))
	})
}

// FuzzLenient compares the lenient scanner with jsontext too, which can also read half a surrogate pair as U+FFFD.
// It cannot read NaN or the infinities, so it is given null in their place.
func FuzzLenient(f *testing.F) {
	for _, seed := range []string{
		order, `[NaN,-Infinity,{"NaN":Infinity}]`, `-NaN`, `[1NaN]`, `NaNInfinity`, `"\ud83c\ud83c\udf89\udf89"`,
		`{"\ud800\u0041":1}`,
	} {
		f.Add([]byte(seed))
	}
	outsideStrings := regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)
	options := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := json.Append(nil, data, &plan.Scratch{LenientJSON: true})
		if e, ok := errors.AsType[*json.Error](err); ok && (e.TooDeep || strings.Contains(e.Cause, "too large")) {
			return
		}
		finite := outsideStrings.ReplaceAllFunc(bytes.TrimPrefix(data, []byte("\ufeff")), func(token []byte) []byte {
			if token[0] == '"' {
				return token
			}
			return []byte("null")
		})
		if valid := utf8.Valid(data) && jsontext.Value(finite).IsValid(options...); valid != (err == nil) {
			t.Fatalf("jsontext finds it valid: %t, but the error is %v", valid, err)
		}
		if err != nil {
			return
		}
		for i := range v {
			if v[i].IsNonFinite() {
				v[i].Kind = schema.Null
			}
		}
		compare(t, v, jsontext.NewDecoder(bytes.NewReader(finite), options...))

		first, rest := json.CutLine(slices.Concat(data, []byte("\r\n"), data))
		if !bytes.Equal(first, bytes.TrimRight(data, " \t\r\n")) || !bytes.Equal(rest, data[json.Start(data):]) {
			t.Fatalf("two lines of it are cut into %q and %q", first, rest)
		}
	})
}

func compare(t *testing.T, v column.Value, d *jsontext.Decoder) {
	t.Helper()
	expect := func(kind jsontext.Kind, text string) {
		t.Helper()
		if token, err := d.ReadToken(); err != nil || token.Kind() != kind || token.String() != text {
			t.Fatalf("read %v %q, but jsontext has %v, %v", kind, text, token, err)
		}
	}
	switch n := &v[0]; {
	case n.Kind == schema.Struct:
		expect('{', "{")
		for part := range v.Parts() {
			expect('"', string(part[0].Name))
			compare(t, part, d)
		}
		expect('}', "}")
	case n.Kind == schema.List:
		expect('[', "[")
		for part := range v.Parts() {
			compare(t, part, d)
		}
		expect(']', "]")
	case n.Kind == schema.Null || n.Kind == schema.Bool:
		word := v.AppendJSON(nil)
		expect(jsontext.Kind(word[0]), string(word))
	case n.Kind == schema.String && n.Int != column.Numeral:
		expect('"', string(n.Bytes))
	case n.Kind == schema.Double:
		expect('0', string(n.Bytes))
		if want, _ := strconv.ParseFloat(string(n.Bytes), 64); math.Float64bits(want) != uint64(n.Int) {
			t.Fatalf("%s read as %v", n.Bytes, n.Float())
		}
	default:
		expect('0', string(n.Bytes))
		if want, _ := new(big.Int).SetString(string(n.Bytes), 10); want.String() != string(v.AppendText(nil)) {
			t.Fatalf("%s read as %s", n.Bytes, v.AppendText(nil))
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	var (
		v       column.Value
		scratch plan.Scratch
		data    = []byte(order)
	)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		scratch.Bytes = scratch.Bytes[:0]
		v, _ = json.Append(v[:0], data, &scratch)
	}
}
