package column_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

func parse(t *testing.T, text string) column.Value {
	t.Helper()
	v, err := json.Append(nil, []byte(text), &plan.Scratch{})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func widen(t *testing.T, s *schema.Schema, rows ...column.Value) *schema.Schema {
	t.Helper()
	for _, row := range rows {
		seen, err := row.Type()
		if err != nil {
			t.Fatal(err)
		}
		s = s.Widen(seen)
	}
	return s
}

func add(t *testing.T, b *column.Builder, row column.Value) {
	t.Helper()
	if !b.Set(row) {
		t.Fatalf("%s does not fit", row.AppendJSON(nil))
	}
	b.End(&column.Record{}, nil)
}

// expect checks that the rows are valid Arrow data, and read back as wanted.
func expect(t *testing.T, rows column.Rows, want ...string) {
	t.Helper()
	rows.Stamp(schema.Upsert, make([]uint64, rows.Len))
	if err := array.ValidateRecordFull(array.NewRecordBatch(rows.Schema.Arrow(), rows.Columns, int64(rows.Len))); err != nil {
		t.Fatal(err)
	}
	checkEncodedRows(t, rows)
	var got []string
	for i := range rows.Len {
		got = append(got, string(rows.AppendRow(nil, i).AppendJSON(nil)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestARowThatDoesNotFitIsRemovedWhole(t *testing.T) {
	good := `{"l":[{"s":"a","t":[1]},null],"n":1,"o":{"b":true}}`
	b := column.NewBuilder(widen(t, schema.New(), parse(t, good)), 0)
	add(t, b, parse(t, good))
	for _, bad := range []string{
		`{"n":2,"l":[{"s":"junk","t":[7,8]},{"t":[9,"x"]}]}`, `{"o":{"b":false,"new":1}}`, `{"n":2,"n":3}`,
		`{"n":9007199254740993}`, `{"o":[]}`, `{"l":[{"s":"junk"}],"n":0.5}`,
	} {
		if b.Set(parse(t, bad)) {
			t.Fatalf("%s fits", bad)
		}
	}
	add(t, b, parse(t, `{"unknown":null}`))
	add(t, b, parse(t, `{"o":{},"l":[{},{"t":[2]}]}`))
	expect(t, b.Finish(), good, `{}`, `{"l":[{},{"t":[2]}],"o":{}}`)
}

func TestFillTakesKeyColumnsThatTheRowLacks(t *testing.T) {
	long := schema.Of(schema.Long)
	b := column.NewBuilder(schema.New().Widen(schema.StructOf(
		schema.Field{Source: "a", Key: true, Type: long}, schema.Field{Source: "b", Key: true, Type: long}, schema.Field{Source: "c", Type: long})), 1)
	if !b.Set(parse(t, `{"a":9}`)) || b.Fill(parse(t, `{"c":9}`)) {
		t.Fatal("a key fits a column that is not marked as its")
	}
	if !b.Set(parse(t, `{"a":1}`)) || !b.Fill(parse(t, `{"a":"x","b":2}`)) {
		t.Fatal("the key does not fit")
	}
	b.End(&column.Record{}, nil)
	expect(t, b.Finish(), `{"a":1,"b":2}`)
}

func TestExtendKeepsTheRowsSoFar(t *testing.T) {
	first, second := parse(t, `{"e":[],"l":[{"a":1}]}`), parse(t, `{"e":["x"],"l":[{"b":true}],"n":1}`)
	s := widen(t, schema.New(), first)
	b := column.NewBuilder(s, 2)
	add(t, b, first)
	if b.CanExtend(widen(t, s, parse(t, `{"l":[{"a":0.5}]}`))) {
		t.Error("longs can be extended to doubles")
	}
	if s = widen(t, s, second); !b.CanExtend(s) {
		t.Fatal("new fields cannot be extended to")
	}
	b.Extend(s)
	add(t, b, second)
	expect(t, b.Finish(), `{"e":[],"l":[{"a":1}]}`, `{"e":["x"],"l":[{"b":true}],"n":1}`)
}

// leaves has a value of each kind, and the text that it must have.
var leaves = []struct {
	node column.Node
	text string
}{
	{column.Node{Kind: schema.Bool, Int: 1}, "true"},
	{column.Node{Kind: schema.Int, Int: -7}, "-7"},
	{column.Node{Kind: schema.Long, Int: 1 << 40}, "1099511627776"},
	{column.Node{Kind: schema.Long, Int: math.MinInt64}, "-9223372036854775808"},
	{column.Fraction(schema.Float, 0.5), "0.5"},
	{column.Fraction(schema.Double, 1e21), "1000000000000000000000"},
	{column.Fraction(schema.Double, 1e-300), "1e-300"},
	{column.Decimal(decimal128.FromI64(-1250), 6, 4), "-0.125"},
	{column.Decimal(decimal128.FromI64(100), 3, 0), "100"},
	{column.Decimal(decimal128.GetMaxValue(38), 38, 38), "0." + strings.Repeat("9", 38)},
	{column.Node{Kind: schema.Date, Int: -719162}, "0001-01-01"},
	{column.Node{Kind: schema.Timestamp, Int: -1}, "1969-12-31T23:59:59.999999"},
	{column.Node{Kind: schema.Timestamptz}, "1970-01-01T00:00:00.000000Z"},
	{column.Text([]byte("é\n")), "é\n"},
	{column.Node{Kind: schema.Binary, Bytes: []byte{0, 255}}, "AP8="},
}

// rowOf returns {"v": [n]}.
func rowOf(n column.Node) column.Value {
	return column.Value{{Kind: schema.Struct, Inner: 2}, {Kind: schema.List, Name: []byte("v"), Inner: 1}, n}
}

func TestAValueIsTheSameWhetherConvertedEarlyOrLate(t *testing.T) {
	for _, a := range leaves {
		row := rowOf(a.node)
		narrow := widen(t, schema.New(), row)
		for _, other := range leaves {
			isWide := widen(t, narrow, rowOf(other.node))
			early, late := column.NewBuilder(isWide, 1), column.NewBuilder(narrow, 1)
			add(t, early, row)
			add(t, late, row)
			cast, err := late.Finish().Cast(isWide)
			if err != nil {
				t.Fatal(err)
			}
			stored := early.Finish().AppendRow(nil, 0)
			expect(t, cast, string(stored.AppendJSON(nil)))

			element := isWide.Fields[0].Type.Fields[0].Type
			want := a.text
			if a.node.Kind == schema.Date && element.Kind == schema.Timestamp {
				want += "T00:00:00.000000"
			}
			if got := string(stored[2:].AppendText(nil)); got != want {
				t.Errorf("%s as %s is %s", a.text, element, got)
			}
			wantOrder, wantOK := stored[2].Order()
			if got, ok := row[2:].OrderIn(&element); ok != wantOK || ok && got != wantOrder {
				t.Errorf("%s as %s has the order %d, %t; want %d, %t", a.text, element, got, ok, wantOrder, wantOK)
			}
		}
	}
}

func TestStructsBecomeMaps(t *testing.T) {
	row := parse(t, `{"m":{"a":1,"b":2}}`)
	s := widen(t, schema.New(), row)
	b := column.NewBuilder(s, 1)
	add(t, b, row)
	add(t, b, parse(t, `{"m":{}}`))
	add(t, b, parse(t, `{}`))
	text := schema.Of(schema.String)
	cast, err := b.Finish().Cast(s.Widen(schema.StructOf(schema.Field{Source: "m", Type: schema.MapOf(text, text)})))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, cast, `{"m":{"a":"1","b":"2"}}`, `{"m":{}}`, `{}`)

	b = column.NewBuilder(cast.Schema, 1)
	add(t, b, parse(t, `{"m":{"a":"x","b":"y"}}`))
	if b.Set(parse(t, `{"m":{"a":"x","a":"y"}}`)) {
		t.Error("a map took one key twice")
	}
}

func TestParseTakesNoMoreDigitsThanADecimalHas(t *testing.T) {
	whole := schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision}
	for text, want := range map[string]bool{strings.Repeat("9", 38): true, "1" + strings.Repeat("0", 37) + "7": false} {
		if _, ok := column.Parse(text, whole); ok != want {
			t.Errorf("%s: got %t", text, ok)
		}
	}
}

func TestSystemColumns(t *testing.T) {
	b := column.NewBuilder(schema.New(), 0)
	b.End(&column.Record{TimestampMillis: -1}, nil)
	b.End(&column.Record{
		Partition: 2, Offset: 3, TimestampMillis: 4,
		Headers: []column.Header{{Key: "null"}, {Key: "a\xff", Value: []byte{}}},
	}, []byte{})
	rows := b.Finish()
	rows.Stamp(schema.Delete, []uint64{8, 9})
	for i, want := range []string{
		`8 "delete" 0 0 null null []`,
		`9 "delete" 2 3 "1970-01-01T00:00:00.004000Z" "" [{"key":"null"},{"key":"a` + "\ufffd" + `","value":""}]`,
	} {
		var got []string
		for c, f := range rows.Schema.Layout() {
			got = append(got, string(column.AppendCell(nil, f.Type, rows.Columns[c], i).AppendJSON(nil)))
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOrder(t *testing.T) {
	for _, rising := range []string{
		`[-9223372036854775808,-1,0,7]`, `[-1e300,-0.5,0.0,1e-300,2.5]`, `["-1","9","10"]`,
		`["2024-01-31","2024-01-31T09:00+02:00","2024-01-31 08:00:00","2024-01-31t08:00:00.000001z","2024-01-31 08:00:00 -0100"]`,
	} {
		var orders []int64
		for v := range parse(t, rising).Parts() {
			order, ok := v[0].Order()
			if !ok {
				t.Errorf("%s has no order", v.AppendJSON(nil))
			}
			orders = append(orders, order)
		}
		if !slices.IsSorted(orders) || len(slices.Compact(slices.Clone(orders))) < len(orders) {
			t.Errorf("%s has the orders %d", rising, orders)
		}
	}
	for v := range parse(t, `[null,true,"","1.5","01/02/2024",[],18446744073709551616]`).Parts() {
		if _, ok := v[0].Order(); ok {
			t.Errorf("%s has an order", v.AppendJSON(nil))
		}
	}
}

func TestACloneOutlivesItsRecord(t *testing.T) {
	record := []byte(`{"name":["text"]}`)
	v, err := json.Append(nil, record, &plan.Scratch{})
	if err != nil {
		t.Fatal(err)
	}
	clone := v.Clone()
	clear(record)
	if got := string(clone.AppendJSON(nil)); got != `{"name":["text"]}` {
		t.Errorf("the clone became %s", got)
	}
}
