package chunk_test

import (
	"bytes"
	"fmt"
	"math"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

func (s source) leafType() schema.Type {
	kind := schema.Bool + schema.Kind(s.IntN(int(schema.Binary)))
	if kind != schema.Decimal {
		return schema.Of(kind)
	}
	precision := 1 + s.IntN(schema.MaxPrecision)
	return schema.DecimalOf(uint8(precision), uint8(s.IntN(precision+1)))
}

func (s source) randomType(depth int) schema.Type {
	switch choice := s.IntN(20); {
	case depth == 0 || choice < 9:
		return s.leafType()
	case choice < 13:
		return schema.ListOf(s.randomType(depth - 1))
	case choice < 15:
		return schema.MapOf(s.leafType(), s.randomType(depth-1))
	case choice < 16:
		return []schema.Type{schema.ListOf(schema.Type{}), schema.StructOf()}[s.IntN(2)]
	default:
		return s.randomStruct(depth - 1)
	}
}

func (s source) randomStruct(depth int) schema.Type {
	t := schema.StructOf()
	for i := range 1 + s.IntN(4) {
		t.Fields = append(t.Fields, field(fmt.Sprint("f", i), s.randomType(depth)))
	}
	return t
}

// pattern is how the values of a stretch of rows are made. A column's encoding depends on its
// values, and a writer goes wrong where they change, so a file has several patterns in turn.
type pattern struct {
	source
	nullsIn100, longestList int
	// distinct values of each type are drawn from known, unless it is 0.
	distinct int
	known    map[string][]column.Node
	// budget is how many more values lists may have.
	budget *int
}

func pick(s source, choices ...int) int { return choices[s.IntN(len(choices))] }

func (s source) pattern(budget *int) pattern {
	s.runes = pick(s, 0, 1, 6, 6, 6, 120, 400)
	return pattern{
		source: s, nullsIn100: pick(s, 0, 0, 1, 30, 99, 100), longestList: pick(s, 0, 1, 3, 3, 40, 5000),
		distinct: pick(s, 0, 0, 1, 2, 255, 257, 9000), known: map[string][]column.Node{}, budget: budget,
	}
}

func (p pattern) leaf(t schema.Type) column.Node {
	known := p.known[t.String()]
	if p.distinct > 0 && len(known) == p.distinct {
		return known[p.IntN(len(known))]
	}
	n := p.source.leaf(t)
	switch rare := p.IntN(300) == 0; {
	case rare && (t.Kind == schema.Float || t.Kind == schema.Double):
		n = column.Fraction(t.Kind, float64(float32(math.NaN())))
	case rare && (t.Kind == schema.Int || t.Kind == schema.Date):
		n.Int = int64(pick(p.source, math.MinInt32, math.MaxInt32, 0))
	case rare && (t.Kind == schema.Timestamp || t.Kind == schema.Timestamptz):
		n.Int = int64(pick(p.source, math.MinInt64, math.MaxInt64, 0))
	}
	if p.distinct > 0 {
		p.known[t.String()] = append(known, n)
	}
	return n
}

func (p pattern) isNull() bool { return p.IntN(100) < p.nullsIn100 }

func (p pattern) value(dst column.Value, t schema.Type) column.Value {
	if !t.Kind.Nested() {
		return append(dst, p.leaf(t))
	}
	start := len(dst)
	dst = append(dst, column.Node{Kind: t.Kind})
	for _, f := range t.Fields {
		at := len(dst)
		if t.Kind == schema.Struct && !p.isNull() {
			dst = p.value(dst, f.Type)
			dst[at].Name = []byte(f.Source)
		}
	}
	for n := p.IntN(p.longestList + 1); t.Kind != schema.Struct && n > 0 && *p.budget > 0; n-- {
		*p.budget--
		if t.Kind == schema.Map {
			dst = p.value(dst, t.Fields[0].Type)
		}
		if p.isNull() {
			dst = append(dst, column.Node{})
		} else {
			dst = p.value(dst, t.Fields[len(t.Fields)-1].Type)
		}
	}
	dst.Close(start)
	return dst
}

// rowCounts lie at the borders of a group of bits, a stride, a page and a row group.
var rowCounts = []int{1, 2, 7, 8, 9, 700, 1023, 1024, 1025, 7168, 14_337, 131_071, 131_072, 131_073}

func randomSample(t *testing.T, src source, rows int) sample {
	t.Helper()
	depth := 4
	if rows > 20_000 {
		depth = 1
	}
	s := schemaOf(src.randomStruct(depth).Fields...)
	values := make([]column.Value, 0, rows)
	for len(values) < rows {
		budget := 30_000
		p, rowType := src.pattern(&budget), s.Type()
		for range min(1+src.IntN(rows), rows-len(values)) {
			values = append(values, p.value(nil, rowType))
		}
	}
	return write(t, s, values)
}

func FuzzWriterAgainstArrow(f *testing.F) {
	for seed := range uint64(60) {
		f.Add(seed, uint8(seed%9))
	}
	// Large samples are slow, so there is one for each border: two of a page, and two of a row group.
	for _, size := range []uint8{9, 10, 12, 13} {
		f.Add(uint64(size), size)
	}
	f.Fuzz(func(t *testing.T, seed uint64, size uint8) {
		src := newSource(seed)
		s := randomSample(t, src, rowCounts[int(size)%len(rowCounts)])
		s.checkWithArrow(t)
		s.checkFooter(t)
		s.checkStats(t)
		s.checkScan(t, nil)
		s.checkFetch(t, src.positions(len(s.rows), 1+src.IntN(len(s.rows))))
	})
}

// leafValues is what some rows hold of a leaf.
type leafValues struct {
	typ      schema.Type
	repeated bool
	values   []column.Node
	nulls    int64
}

// appendLeaves appends those of a field, of which each entry is a value, or nil if there is none.
func appendLeaves(dst []leafValues, t schema.Type, entries []column.Value, repeated bool) []leafValues {
	present := func(v column.Value) bool { return v != nil && v[0].Kind != schema.Null }
	if !t.Stored().Nested() {
		leaf := leafValues{typ: t, repeated: repeated}
		for _, v := range entries {
			if present(v) {
				leaf.values = append(leaf.values, v[0])
			} else {
				leaf.nulls++
			}
		}
		return append(dst, leaf)
	}
	for place, f := range t.Fields {
		var inner []column.Value
		for _, v := range entries {
			switch {
			case !present(v) || v[0].Inner == 0:
				inner = append(inner, nil)
			case t.Kind == schema.Struct:
				inner = append(inner, v.Field(f.Source))
			default:
				for i, part := range slices.Collect(v.Parts()) {
					if i%len(t.Fields) == place {
						inner = append(inner, part)
					}
				}
			}
		}
		dst = appendLeaves(dst, f.Type, inner, repeated || t.Kind != schema.Struct)
	}
	return dst
}

// checkFooter compares the counts and bounds of each row group with its rows.
func (s sample) checkFooter(t *testing.T) {
	t.Helper()
	r, err := file.NewParquetReader(bytes.NewReader(s.file))
	if err != nil {
		t.Fatal(err)
	}
	rows := s.rows
	for g, group := range r.MetaData().RowGroups {
		for i, leaf := range appendLeaves(nil, s.Schema.Type(), rows[:group.NumRows], false) {
			meta := group.Columns[i].MetaData
			stats, where := meta.Statistics, fmt.Sprintf("row group %d, %s %s", g, meta.PathInSchema, leaf.typ)
			if meta.NumValues != int64(len(leaf.values))+leaf.nulls || stats.GetNullCount() != leaf.nulls {
				t.Fatalf("%s: %d entries and %d nulls, want %d values and %d nulls",
					where, meta.NumValues, stats.GetNullCount(), len(leaf.values), leaf.nulls)
			}
			fraction, nans := leaf.typ.Kind == schema.Float || leaf.typ.Kind == schema.Double, int64(0)
			for _, n := range leaf.values {
				if fraction && math.IsNaN(n.Float()) {
					nans++
				}
			}
			if stats.IsSetNanCount() != fraction || stats.GetNanCount() != nans {
				t.Fatalf(
					"%s: nan_count is %d (set: %t), want %d",
					where,
					stats.GetNanCount(),
					stats.IsSetNanCount(),
					nans,
				)
			}
			switch bounded := stats.IsSetMinValue(); {
			case bounded != stats.IsSetMaxValue(), bounded && (nans > 0 || len(leaf.values) == 0):
				t.Fatalf("%s has the bounds %x and %x", where, stats.MinValue, stats.MaxValue)
			case bounded:
				leaf.checkBound(t, where, stats.MinValue, -1)
				leaf.checkBound(t, where, stats.MaxValue, +1)
			case !leaf.repeated && nans == 0 && len(leaf.values) > 0 && leaf.typ.Kind < schema.String:
				t.Fatalf("%s has no bounds", where)
			}
		}
		rows = rows[group.NumRows:]
	}
	if len(rows) > 0 {
		t.Fatalf("%d rows are in no row group", len(rows))
	}
}

// checkBound requires a bound that some value equals and none passes. side is -1 for the lower.
func (l leafValues) checkBound(t *testing.T, where string, bound []byte, side int) {
	t.Helper()
	if l.typ.Kind == schema.Decimal && l.typ.Precision <= 18 {
		bound = slices.Clone(bound)
		slices.Reverse(bound) // It is stored as an integer.
	}
	reached := false
	for _, n := range l.values {
		if n.Kind == schema.Binary {
			n.Kind = schema.String
		}
		if (n.Kind == schema.Float || n.Kind == schema.Double) && n.Float() == 0 {
			n = column.Fraction(n.Kind, math.Copysign(0, float64(side))) // Either zero counts as the outer one.
		}
		order := compare(n, bound)
		if order == side {
			t.Fatalf("%s: %.80q is beyond the bound %x", where, column.Value{n}.AppendText(nil), bound)
		}
		reached = reached || order == 0
	}
	if !reached {
		t.Fatalf("%s: no value reaches the bound %x", where, bound)
	}
}

func TestLocalTimestampsHaveTheOlderAnnotationToo(t *testing.T) {
	s := write(t, schemaOf(field("v", schema.Of(schema.Timestamp))), oneColumn(column.Node{Kind: schema.Timestamp}))
	r, err := file.NewParquetReader(bytes.NewReader(s.file))
	if err != nil {
		t.Fatal(err)
	}
	element := r.MetaData().FileMetaData.Schema[1]
	if element.GetConvertedType().String() != "TIMESTAMP_MICROS" || element.LogicalType.TIMESTAMP.IsAdjustedToUTC {
		t.Errorf("the column is %v", element)
	}
}

// The checksum finds damage before a file is read. Should any get past it, reading must end, in
// little memory, with an error or with rows that can be used.
func (s sample) readDamaged(t *testing.T, damaged []byte) {
	t.Helper()
	before := allocatedBytes()
	var row column.Value
	for _, seqs := range []chunk.Seqs{s.Seqs, seqsAt([]int{len(s.rows) - 1})} {
		for rows, err := range s.Read(bytes.NewReader(damaged), nil, seqs) {
			for i := 0; err == nil && i < rows.Len; i++ {
				row = column.AppendCell(
					rows.AppendRow(row[:0], i),
					schema.SystemType(schema.HeadersID),
					rows.System(schema.HeadersID),
					i,
				)
				_ = rows.Seqs()[i]
			}
		}
	}
	if taken := allocatedBytes() - before; taken > 64<<20 {
		t.Fatalf("reading %d bytes took %d MiB", len(damaged), taken>>20)
	}
	if !bytes.Equal(damaged, s.file) && s.Check(bytes.NewReader(damaged)) == nil {
		t.Fatal("the checksum passes")
	}
}

// allocatedBytes does not stop the world, as runtime.ReadMemStats would.
func allocatedBytes() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

func smallSample(t *testing.T, seed uint64) sample {
	t.Helper()
	src := newSource(seed)
	s := schemaOf(src.randomStruct(3).Fields...)
	budget := 100
	p, rows := src.pattern(&budget), make([]column.Value, 24)
	p.nullsIn100, p.longestList, p.runes = 20, 3, 3
	for i := range rows {
		rows[i] = p.value(nil, s.Type())
	}
	return write(t, s, rows)
}

func FuzzReaderOnDamage(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(seed, uint32(seed*977), []byte{0xff, 0xff, 0xff, 0xff, 0x07})
	}
	f.Fuzz(func(t *testing.T, seed uint64, at uint32, patch []byte) {
		s := smallSample(t, seed)
		damaged := bytes.Clone(s.file)
		copy(damaged[int(at)%len(damaged):], patch)
		s.readDamaged(t, damaged)
	})
}

func TestDamageAtEveryByte(t *testing.T) {
	s := smallSample(t, 0)
	for at := range s.file {
		for _, patch := range [][]byte{{s.file[at] ^ 1<<(at%8)}, {0xfe, 0xff, 0xff, 0xff, 0x07}} {
			damaged := bytes.Clone(s.file)
			copy(damaged[at:], patch)
			s.readDamaged(t, damaged)
		}
	}
}
