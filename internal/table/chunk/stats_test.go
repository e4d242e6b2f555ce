package chunk_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// compare orders a value against a bound, as an Iceberg reader does.
func compare(n column.Node, bound []byte) int {
	le := binary.LittleEndian
	// Iceberg ranks -0 below +0.
	floats := func(a, b float64) int {
		return cmp.Or(cmp.Compare(a, b), cmp.Compare(math.Copysign(1, a), math.Copysign(1, b)))
	}
	switch n.Kind {
	case schema.Bool:
		return cmp.Compare(n.Int, int64(bound[0]))
	case schema.Int, schema.Date:
		return cmp.Compare(n.Int, int64(int32(le.Uint32(bound))))
	case schema.Float:
		return floats(n.Float(), float64(math.Float32frombits(le.Uint32(bound))))
	case schema.Double:
		return floats(n.Float(), math.Float64frombits(le.Uint64(bound)))
	case schema.Decimal:
		b := new(big.Int).SetBytes(bound)
		if bound[0] >= 0x80 {
			b.Sub(b, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bound))))
		}
		return n.Unscaled().BigInt().Cmp(b)
	case schema.String:
		return bytes.Compare(n.Bytes, bound)
	case schema.Struct:
		return bytes.Compare([]byte("{}"), bound)
	default:
		return cmp.Compare(n.Int, int64(le.Uint64(bound)))
	}
}

func (s sample) stat(id int) (chunk.Stat, bool) {
	i := slices.IndexFunc(s.Stats, func(stat chunk.Stat) bool { return stat.ID == id })
	if i < 0 {
		return chunk.Stat{}, false
	}
	return s.Stats[i], true
}

func (s sample) checkStats(t *testing.T) {
	t.Helper()
	s.checkStatsWithin(t, s.Schema.Fields, s.rows)
}

func (s sample) checkStatsWithin(t *testing.T, fields []schema.Field, structs []column.Value) {
	t.Helper()
	for _, f := range fields {
		var values []column.Value
		for _, v := range structs {
			if v := v.Field(f.Source); v != nil && v[0].Kind != schema.Null {
				values = append(values, v)
			}
		}
		stat, ok := s.stat(f.ID)
		switch kind := f.Type.Stored(); {
		case ok == kind.Nested():
			t.Errorf("%s %s has statistics: %t", f.Name, f.Type, ok)
		case kind == schema.Struct:
			s.checkStatsWithin(t, f.Type.Fields, values)
		case ok:
			if want := int64(len(s.rows) - len(values)); stat.Nulls != want {
				t.Errorf("%s has %d nulls, want %d", f.Name, stat.Nulls, want)
			}
			checkBounds(t, f, stat, values)
		}
	}
}

// checkBounds requires bounds that enclose the values, and for numbers the tightest.
func checkBounds(t *testing.T, f schema.Field, stat chunk.Stat, values []column.Value) {
	t.Helper()
	kind := f.Type.Stored()
	fraction := kind == schema.Float || kind == schema.Double
	nan := fraction && slices.ContainsFunc(values, func(v column.Value) bool { return math.IsNaN(v[0].Float()) })
	for side, bound := range map[int][]byte{-1: stat.Lower, +1: stat.Upper} {
		if bound == nil {
			if len(values) > 0 && !nan && kind < schema.String {
				t.Errorf("%s lacks a bound", f.Name)
			}
			continue
		}
		if nan || len(values) == 0 || kind == schema.String && (!utf8.Valid(bound) || utf8.RuneCount(bound) > 32) {
			t.Fatalf("%s has the bound %q", f.Name, bound)
		}
		reached := kind == schema.String
		for _, v := range values {
			order := compare(v[0], bound)
			if order == side {
				t.Fatalf("%s: %.80q is beyond the bound %x", f.Name, v.AppendText(nil), bound)
			}
			reached = reached || order == 0 || fraction && v[0].Float() == 0
		}
		if !reached {
			t.Errorf("%s: no value reaches the bound %x", f.Name, bound)
		}
	}
}

// Few rows often have one sign, or only nulls, where many would hide that.
func TestBoundsEncloseFewRows(t *testing.T) {
	of := schemaOf(append(leaves(), field("struct", schema.StructOf(leaves()...)))...)
	for seed := range uint64(150) {
		src := newSource(seed)
		src.runes = 1 << (seed % 13)
		write(t, of, src.rows(of, 1+src.IntN(4))).checkStats(t)
	}
}

// Each row group holds one of the values, so only a right join of their
// statistics encloses all.
func TestBoundsEncloseEveryRowGroup(t *testing.T) {
	const groupRows = 128 << 10
	decimal := func(n int64, precision uint8) column.Node {
		return column.Node{Kind: schema.Decimal, Int: n, High: n >> 63, Precision: precision}
	}
	double := func(f float64) column.Node { return column.Fraction(schema.Double, f) }
	groups := [][3]column.Node{
		{decimal(5, 9), decimal(-300, 9), decimal(200, 9)},
		{decimal(-5, 18), {}, decimal(-1<<40, 18)},
		{decimal(-1, 38), decimal(128, 38), decimal(-129, 38)},
		{repeated("m", 1), repeated("", 0), repeated("z", 1)},
		{repeated("", 0), repeated("m", 1), repeated("c", 1)},
		{repeated("m", 1), repeated("n", 1), repeated("z", 5000)},
		{{}, double(2), double(-2)},
		{double(1), double(2), double(math.NaN())},
		{{Kind: schema.Bool, Int: 1}, {}, {Kind: schema.Bool}},
	}
	of, rows := schema.New(), []column.Value(nil)
	for g, n := range []int{groupRows, groupRows, 1} {
		row := column.Value{{Kind: schema.Struct}}
		for c, nodes := range groups {
			if node := nodes[g]; node.Kind != schema.Null {
				node.Name = fmt.Append(nil, "c", c)
				row = append(row, node)
			}
		}
		row.Close(0)
		seen, err := row.Type()
		if err != nil {
			t.Fatal(err)
		}
		nulls := slices.Repeat([]column.Value{{{Kind: schema.Struct}}}, n-1)
		of, rows = of.Widen(seen), append(append(rows, row), nulls...)
	}
	s := write(t, of, rows)
	if got := s.rowGroups(t); got != 3 {
		t.Fatalf("%d row groups, want 3", got)
	}
	s.checkStats(t)
}

func TestBoundsAreEncodedAsIcebergDoes(t *testing.T) {
	text := func(nodes ...column.Node) []byte {
		var out []byte
		for _, n := range nodes {
			out = append(out, n.Bytes...)
		}
		return out
	}
	decimal := func(n int64) column.Node {
		return column.Node{Kind: schema.Decimal, Int: n, High: n >> 63, Precision: 9}
	}
	for _, tc := range []struct {
		name         string
		values       []column.Node
		lower, upper []byte
	}{
		{"short strings", []column.Node{repeated("é", 32), repeated("a", 1)}, []byte("a"), text(repeated("é", 32))},
		{"an empty string", []column.Node{repeated("b", 1), repeated("", 0)}, []byte{}, []byte("b")},
		{"long strings", []column.Node{repeated("語", 33)}, text(repeated("語", 32)), text(repeated("語", 31), repeated("誟", 1))},
		{"no character is higher", []column.Node{repeated("\U0010ffff", 33)}, text(repeated("\U0010ffff", 32)), nil},
		{"decimals", []column.Node{decimal(-128), decimal(128)}, []byte{0x80}, []byte{0, 0x80}},
		{"NaN", []column.Node{column.Fraction(schema.Float, 1), column.Fraction(schema.Float, math.NaN())}, nil, nil},
		{"only NaN", []column.Node{column.Fraction(schema.Double, math.NaN())}, nil, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rows := oneColumn(tc.values...)
			seen, err := rows[0].Type()
			if err != nil {
				t.Fatal(err)
			}
			got := write(t, schema.New().Widen(seen), rows).Stats[0]
			same := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
			if !same(got.Lower, tc.lower) || !same(got.Upper, tc.upper) {
				t.Errorf("bounds are %#v and %#v, want %#v and %#v", got.Lower, got.Upper, tc.lower, tc.upper)
			}
		})
	}
}

func TestFooterHasBothBoundsOrNeither(t *testing.T) {
	for _, values := range [][]column.Node{{repeated("a", 1), repeated("z", 5000)}, {repeated("a", 5000), repeated("z", 1)}} {
		s := write(t, schemaOf(field("v", schema.Of(schema.String))), oneColumn(values...))
		r, err := file.NewParquetReader(bytes.NewReader(s.file))
		if err != nil {
			t.Fatal(err)
		}
		if stored := r.MetaData().RowGroups[0].Columns[0].MetaData.Statistics; stored.IsSetMinValue() != stored.IsSetMaxValue() {
			t.Errorf("the footer has the bounds %q and %q", stored.MinValue, stored.MaxValue)
		}
		if err := s.Check(bytes.NewReader(s.file)); err != nil {
			t.Error(err)
		}
		s.checkScan(t, nil)
	}
}

func TestWideTableKeepsStatsOfSystemColumns(t *testing.T) {
	var fields []schema.Field
	for i := range 300 {
		fields = append(fields, field(fmt.Sprint("c", i), schema.Of(schema.Int)))
	}
	of := schemaOf(fields...)
	s := write(t, of, newSource(1).rows(of, 3))
	if _, ok := s.stat(of.Fields[299].ID); ok {
		t.Error("the 300th column has statistics")
	}
	if seq, _ := s.stat(schema.SeqID); !bytes.Equal(seq.Upper, binary.LittleEndian.AppendUint64(nil, seqAt(2))) {
		t.Errorf("_seq has the statistics %+v", seq)
	}
}
