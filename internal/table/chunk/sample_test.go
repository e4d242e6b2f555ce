package chunk_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

func field(name string, t schema.Type) schema.Field { return schema.Field{Source: name, Type: t} }

func schemaOf(fields ...schema.Field) *schema.Schema {
	return schema.New().Widen(schema.StructOf(fields...))
}

// leaves has a column of each kind that is not nested, and decimals at the
// edges of each width that Parquet stores them in.
func leaves() []schema.Field {
	var fields []schema.Field
	for kind := schema.Bool; kind <= schema.Binary; kind++ {
		if kind != schema.Decimal {
			fields = append(fields, field(kind.String(), schema.Of(kind)))
		}
	}
	for _, precision := range []uint8{1, 9, 10, 18, 19, 27, 38} {
		fields = append(fields, field(fmt.Sprint("decimal", precision), schema.DecimalOf(precision, precision/2)))
	}
	return fields
}

func nested() []schema.Field {
	text, long := schema.Of(schema.String), schema.Of(schema.Long)
	item := schema.StructOf(field("sku", text), field("sizes", schema.ListOf(long)), field("price", schema.DecimalOf(20, 2)))
	return []schema.Field{
		field("tags", schema.ListOf(text)),
		field("flags", schema.ListOf(schema.Of(schema.Bool))),
		field("matrix", schema.ListOf(schema.ListOf(schema.Of(schema.Double)))),
		field("items", schema.ListOf(item)),
		field("by_name", schema.MapOf(text, item)),
		field("by_number", schema.MapOf(long, schema.MapOf(text, long))),
		field("deep", schema.StructOf(field("item", item), field("n", long))),
		field("always_empty", schema.ListOf(schema.Type{})),
		field("no_fields", schema.StructOf()),
	}
}

func everyType() *schema.Schema {
	inStruct := field("struct", schema.StructOf(leaves()...))
	return schemaOf(append(append(leaves(), nested()...), inStruct)...)
}

// source makes random values.
type source struct {
	*rand.Rand
	nullOneIn int
	// A string has up to this many characters.
	runes int
}

func newSource(seed uint64) source { return source{rand.New(rand.NewPCG(seed, 0)), 5, 6} }

// alphabet has the characters that are hardest to raise in an upper bound.
var alphabet = []rune{0, 'a', 'z', 0x7f, 'é', '語', 0xd7ff, 0xfffd, 0xffff, '🧊', 0x10ffff}

func (s source) text() []byte {
	var out []byte
	for range s.IntN(s.runes + 1) {
		out = append(out, string(alphabet[s.IntN(len(alphabet))])...)
	}
	return out
}

func (s source) leaf(t schema.Type) column.Node {
	n := column.Node{Kind: t.Kind}
	switch t.Kind {
	case schema.Bool:
		n.Int = s.Int64N(2)
	case schema.Int, schema.Date:
		n.Int = int64(int32(s.Uint32()))
	case schema.Long, schema.Timestamp, schema.Timestamptz:
		n.Int = int64(s.Uint64()) >> 11
	case schema.Float, schema.Double:
		rare := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1)}
		n = column.Fraction(t.Kind, float64(float32(s.NormFloat64())))
		if s.IntN(20) == 0 {
			n = column.Fraction(t.Kind, rare[s.IntN(len(rare))])
		}
	case schema.Decimal:
		var digits decimal128.Num
		for range 1 + s.IntN(int(t.Precision)) {
			digits = digits.Mul(decimal128.FromI64(10)).Add(decimal128.FromI64(s.Int64N(10)))
		}
		if s.IntN(2) == 0 {
			digits = digits.Negate()
		}
		n = column.Decimal(digits, t.Precision, t.Scale)
	case schema.String, schema.Binary:
		n.Bytes = s.text()
	default:
	}
	return n
}

// value appends a value that is not null, unless its type is. As in what a
// column gives back, a struct's null fields are left out.
func (s source) value(dst column.Value, t schema.Type) column.Value {
	start := len(dst)
	dst = append(dst, s.leaf(t))
	switch t.Kind {
	case schema.Struct:
		for _, f := range t.Fields {
			at := len(dst)
			if s.IntN(s.nullOneIn) > 0 {
				dst = s.value(dst, f.Type)
				dst[at].Name = []byte(f.Source)
			}
		}
	case schema.List, schema.Map:
		for range s.IntN(4) {
			if t.Kind == schema.Map {
				dst = s.value(dst, t.Fields[0].Type)
			}
			if s.IntN(s.nullOneIn) > 0 {
				dst = s.value(dst, t.Fields[len(t.Fields)-1].Type)
			} else {
				dst = append(dst, column.Node{})
			}
		}
	default:
	}
	dst.Close(start)
	return dst
}

func (s source) rows(of *schema.Schema, n int) []column.Value {
	rows := make([]column.Value, n)
	for i := range rows {
		rows[i] = s.value(nil, of.Type())
	}
	return rows
}

// sample is a chunk, its file, and the rows that went into it.
type sample struct {
	*chunk.Chunk
	file []byte
	rows []column.Value
}

// seqAt gives a sample's seqs gaps, so that no position equals its seq.
func seqAt(position int) uint64 { return 1<<48 + 3*uint64(position) }

func positionOf(seq int64) int { return int(uint64(seq)-seqAt(0)) / 3 }

// build returns the rows at the positions in columns.
func build(t testing.TB, s *schema.Schema, rows []column.Value, positions []int) column.Rows {
	b, seqs := column.NewBuilder(s, len(positions)), []uint64(nil)
	for _, i := range positions {
		if !b.Set(rows[i]) {
			t.Fatalf("%s does not fit %s", rows[i].AppendJSON(nil), s.Type())
		}
		b.End(&column.Record{Offset: int64(i), Headers: make([]column.Header, i%3)}, nil)
		seqs = append(seqs, seqAt(i))
	}
	built := b.Finish()
	built.Stamp(schema.Upsert, seqs)
	return built
}

// batches yields the rows in columns, some hundreds at a time.
func batches(t *testing.T, s *schema.Schema, rows []column.Value) func(func(column.Rows, error) bool) {
	return func(yield func(column.Rows, error) bool) {
		for positions := range slices.Chunk(upTo(len(rows)), 700) {
			if !yield(build(t, s, rows, positions), nil) {
				return
			}
		}
	}
}

func write(t *testing.T, s *schema.Schema, rows []column.Value) sample {
	t.Helper()
	var file bytes.Buffer
	c, err := chunk.Write(&file, schema.Upsert, s, batches(t, s, rows))
	if err != nil {
		t.Fatal(err)
	}
	return sample{c, file.Bytes(), rows}
}

// check fails unless row i of those read is the one that was written with its
// seq, bit for bit. It returns the row's position.
func (s sample) check(t *testing.T, read column.Rows, i int) int {
	t.Helper()
	position := positionOf(read.Seqs()[i])
	got, want := read.AppendRow(nil, i), s.rows[position]
	same := len(got) == len(want)
	for n := 0; same && n < len(got); n++ {
		a, b := got[n], want[n]
		same = a.Kind == b.Kind && a.Int == b.Int && a.High == b.High && a.Inner == b.Inner &&
			bytes.Equal(a.Name, b.Name) && bytes.Equal(a.Bytes, b.Bytes)
	}
	if !same {
		t.Fatalf("row %d is\n%.2000s, want\n%.2000s", position, got.AppendJSON(nil), want.AppendJSON(nil))
	}
	return position
}

// oneColumn returns rows that hold the nodes in a column named v.
func oneColumn(nodes ...column.Node) []column.Value {
	rows := make([]column.Value, len(nodes))
	for i, n := range nodes {
		n.Name = []byte("v")
		rows[i] = column.Value{{Kind: schema.Struct, Inner: 1}, n}
	}
	return rows
}

func repeated(s string, n int) column.Node { return column.Text([]byte(strings.Repeat(s, n))) }
