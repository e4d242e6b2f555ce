package logical

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
	"github.com/frazil-io/frazil/internal/schema"
)

func convert(c *plan.Conversion, n column.Node) (column.Value, error) {
	return c.Convert(column.Value{n}, 0, &plan.Scratch{})
}

func shown(c *plan.Conversion, n column.Node) string {
	v, err := convert(c, n)
	if err != nil {
		return "error"
	}
	return plantest.Show(v)
}

func named(name string, kind schema.Kind) *plan.Conversion {
	return Connect(&plan.Shape[struct{}]{Kind: kind}, Name{Name: name})
}

const (
	connect  = "org.apache.kafka.connect.data."
	debezium = "io.debezium.time."
)

func TestCounts(t *testing.T) {
	for _, c := range []struct {
		name  string
		count int64
		want  string
	}{
		{connect + "Date", 20484, "date(2026-01-31)"},
		{connect + "Time", 29730123, `"08:15:30.123000"`},
		{connect + "Timestamp", -1, "timestamptz(1969-12-31T23:59:59.999000Z)"},
		{debezium + "Date", -719162, "date(0001-01-01)"},
		{debezium + "Date", 2932897, "date(10000-01-01)"},
		{debezium + "Date", -2147472692, "date(9999-12-31)"},
		{debezium + "Date", -2147472691, "date(0001-01-01)"},
		{debezium + "Date", -622191234, "date(9999-12-31)"},
		{debezium + "Date", -625821272, "date(0001-01-01)"},
		{debezium + "Date", math.MaxInt32, "error"},
		{debezium + "Time", 0, `"00:00:00.000000"`},
		{debezium + "MicroTime", 86400e6, `"24:00:00.000000"`},
		{debezium + "MicroTime", -3020399e6, `"-838:59:59.000000"`},
		{debezium + "MicroTime", -1, `"-00:00:00.000001"`},
		{debezium + "MicroTime", math.MinInt64, `"-2562047788:00:54.775808"`},
		{debezium + "NanoTime", 29730123456789, `"08:15:30.123456"`},
		{debezium + "Timestamp", 253402300799999, "timestamp(9999-12-31T23:59:59.999000)"},
		{debezium + "Timestamp", 1 << 60, "error"},
		{debezium + "Timestamp", 9223372036825200, "timestamp(9999-12-31T23:59:59.999999)"},
		{debezium + "MicroTimestamp", -62135596799999999, "timestamp(0001-01-01T00:00:00.000001)"},
		{debezium + "MicroTimestamp", -9223372036832400000, "timestamp(0001-01-01T00:00:00.000000)"},
		{debezium + "NanoTimestamp", -1, "timestamp(1969-12-31T23:59:59.999999)"},
		{debezium + "NanoTimestamp", math.MaxInt64, "timestamp(9999-12-31T23:59:59.999999)"},
	} {
		if got := shown(named(c.name, schema.Long), column.Node{Kind: schema.Long, Int: c.count}); got != c.want {
			t.Errorf("%s %d is %s, want %s", c.name, c.count, got, c.want)
		}
	}
}

func TestNanosecondsStayInHigh(t *testing.T) {
	const nanos = -1_000_000_001
	for name, n := range map[string]column.Node{
		"NanoTimestamp":  {Kind: schema.Long, Int: nanos},
		"NanoTime":       {Kind: schema.Long, Int: nanos},
		"ZonedTimestamp": column.Text([]byte("1969-12-31T23:59:58.999999999Z")),
	} {
		if v, err := convert(named(debezium+name, n.Kind), n); err != nil || v[0].High != nanos {
			t.Errorf("%s: got %+v, %v", name, v[0], err)
		}
	}
}

func TestNameOnAnotherTypeIsIgnored(t *testing.T) {
	for name, kind := range map[string]schema.Kind{
		debezium + "Date": schema.String, debezium + "ZonedTimestamp": schema.Long,
		DecimalName: schema.Binary, VariableDecimalName: schema.Struct, debezium + "MicroDuration": schema.Long,
	} {
		if named(name, kind) != nil {
			t.Errorf("%s converts a bare %s", name, kind)
		}
	}
}

func TestTexts(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"ZonedTimestamp", "2026-01-31T08:15:30.123456789+05:30", "timestamptz(2026-01-31T02:45:30.123456Z)"},
		{"ZonedTimestamp", "1800-01-01T00:00-00:25:21", "timestamptz(1800-01-01T00:25:21.000000Z)"},
		{"ZonedTimestamp", "+10000-01-01T00:00:00Z", "timestamptz(10000-01-01T00:00:00.000000Z)"},
		{"ZonedTimestamp", "-0043-03-15T12:00:00Z", "timestamptz(-0043-03-15T12:00:00.000000Z)"},
		{"ZonedTimestamp", "infinity", "timestamptz(9999-12-31T23:59:59.999999Z)"},
		{"ZonedTimestamp", "-infinity", "timestamptz(0001-01-01T00:00:00.000000Z)"},
		{"ZonedTimestamp", Placeholder, `"` + Placeholder + `"`},
		{"ZonedTimestamp", "2026-02-30T00:00:00Z", "error"},
		{"ZonedTimestamp", "2026-01-31T08:15:30", "error"},
		{"ZonedTimestamp", "", "error"},
		{"IsoTimestamp", "2026-01-31T08:15:30.5Z", "timestamp(2026-01-31T08:15:30.500000)"},
		{"IsoDate", "2026-01-31Z", "date(2026-01-31)"},
	} {
		if got := shown(named(debezium+c.name, schema.String), column.Text([]byte(c.text))); got != c.want {
			t.Errorf("%s %q is %s, want %s", c.name, c.text, got, c.want)
		}
	}
}

func FuzzISO(f *testing.F) {
	f.Add("2026-01-31T08:15:30.123456789012-01:30")
	f.Add("0001-01-01T00:00:00Z")
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := parseISO(schema.Timestamptz, []byte(text))
		want, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return
		}
		// Package time takes more than the RFC allows, so only the text that it writes itself must be read.
		_, offset := want.Zone()
		strict := want.Format(time.RFC3339Nano) == text && max(offset, -offset) < secondsPerDay
		if strict && !ok || ok && n.Int != want.UnixMicro() {
			t.Errorf("got %d, %v; want %d", n.Int, ok, want.UnixMicro())
		}
	})
}

func TestDecimals(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for _, c := range []struct {
		precision, scale int64
		unscaled         string
		declared, want   string
	}{
		{12, 2, "128", "decimal(12,2)", "decimal(12,2)(1.28)"},
		{12, 2, "-128", "decimal(12,2)", "decimal(12,2)(-1.28)"},
		{38, 0, "-" + nines, "decimal(38,0)", "decimal(38,0)(-" + nines + ")"},
		{3, 1, "123450", "decimal(3,1)", "decimal(5,0)(12345)"},
		{3, -2, "123", "decimal(5,0)", "decimal(5,0)(12300)"},
		{2, 5, "12", "decimal(5,5)", "decimal(5,5)(0.00012)"},
		{0, 2, "0", "null", "decimal(1,0)(0)"},
		{64, 4, "25000", "null", "decimal(2,1)(2.5)"},
		{0, 6, "-125", "null", "decimal(6,6)(-0.000125)"},
		{0, 40, "15" + strings.Repeat("0", 39), "null", "decimal(2,1)(1.5)"},
		{0, 1, "-" + nines + "9", "null", `"-` + nines + `.9"`},
		{38, 0, "-170141183460469231731687303715884105728", "decimal(38,0)", `"-170141183460469231731687303715884105728"`},
		{0, 39, "1", "null", `"0.` + strings.Repeat("0", 38) + `1"`},
		{0, -38, "1", "null", `"1` + strings.Repeat("0", 38) + `"`},
		{0, math.MinInt32, "12", "null", `"12e2147483648"`},
		{0, math.MaxInt32, "-12", "null", `"-12e-2147483647"`},
		{0, 0, "1" + strings.Repeat("0", 160_000), "null", "error"},
	} {
		conversion := Decimal(c.precision, c.scale)
		got := shown(conversion, column.Node{Kind: schema.Binary, Bytes: twosComplement(c.unscaled)})
		if got != c.want || conversion.Type.String() != c.declared {
			t.Errorf("%.50s as (%d,%d) is %s in %s, want %s in %s", c.unscaled, c.precision, c.scale, got, conversion.Type, c.want, c.declared)
		}
	}
}

func twosComplement(digits string) []byte {
	x, _ := new(big.Int).SetString(digits, 10)
	if x.Sign() >= 0 {
		return x.FillBytes(make([]byte, x.BitLen()/8+1))
	}
	b := x.Not(x).FillBytes(make([]byte, x.BitLen()/8+1))
	for i := range b {
		b[i] = ^b[i]
	}
	return b
}

func TestDecimalsAsText(t *testing.T) {
	for text, want := range map[string]string{
		"12.3": "decimal(6,2)(12.3)", "-1.5E+3": "decimal(6,2)(-1500)", "+.5": "decimal(6,2)(0.5)", "-0.000": "decimal(6,2)(0)",
		"0.125": "decimal(3,3)(0.125)", "1e99999999999": "error", "1.2.3": "error", "-": "error", "NaN": "error",
		Placeholder: `"` + Placeholder + `"`,
	} {
		if got := shown(Decimal(6, 2), column.Text([]byte(text))); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func FuzzDecimal(f *testing.F) {
	f.Add([]byte{0x80}, int8(12), int8(2))
	f.Add([]byte("\xff123456789abcdef"), int8(38), int8(-3))
	f.Add([]byte("\x00123456789abcdef0"), int8(0), int8(50))
	f.Fuzz(func(t *testing.T, b []byte, precision, scale int8) {
		if len(b) > 100 || string(b) == Placeholder {
			t.Skip()
		}
		unscaled := new(big.Int).SetBytes(b)
		if len(b) > 0 && b[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		written := unscaled.String() + "e" + big.NewInt(-int64(scale)).String()
		want, _ := new(big.Rat).SetString(written)
		for _, n := range []column.Node{{Kind: schema.Binary, Bytes: b}, column.Text([]byte(written))} {
			v, err := convert(Decimal(int64(precision), int64(scale)), n)
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := new(big.Rat).SetString(string(v.AppendText(nil))); got.Cmp(want) != 0 {
				t.Errorf("%s is %s", written, plantest.Show(v))
			}
			if v[0].Kind == schema.Decimal && !v[0].Unscaled().FitsInPrecision(int32(v[0].Precision)) {
				t.Errorf("%s does not fit its type", plantest.Show(v))
			}
		}
	})
}
