package chunk_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// split yields the rows at the positions, in batches of random sizes up to longest.
func (s source) split(t *testing.T, of *schema.Schema, rows []column.Value, positions []int, longest int) iter.Seq2[column.Rows, error] {
	return func(yield func(column.Rows, error) bool) {
		for rest := positions; len(rest) > 0; {
			n := min(1+s.IntN(longest), len(rest))
			if !yield(build(t, of, rows, rest[:n]), nil) {
				return
			}
			rest = rest[n:]
		}
	}
}

func upTo(n int) []int {
	positions := make([]int, n)
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// widened returns a later schema that reads s: every number is wider, and every struct has one more field.
func widened(t schema.Type) schema.Type {
	switch t.Kind {
	case schema.Int:
		return schema.Of(schema.Long)
	case schema.Float:
		return schema.Of(schema.Double)
	case schema.Decimal:
		return schema.DecimalOf(min(t.Precision+9, schema.MaxPrecision), t.Scale)
	default:
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		if t.Kind != schema.Map || i > 0 {
			t.Fields[i].Type = widened(t.Fields[i].Type)
		}
	}
	if t.Kind == schema.Struct && len(t.Fields) > 0 {
		t.Fields = append(t.Fields, field("added", schema.Of(schema.String)))
	}
	return t
}

// checkEncode writes some of the sample's rows as a chunk, and requires the same bytes from every source of them.
func (s sample) checkEncode(t *testing.T, src source, positions []int) {
	t.Helper()
	var want bytes.Buffer
	c, err := chunk.Write(&want, schema.Upsert, s.Schema, src.split(t, s.Schema, s.rows, positions, len(s.rows)), "f0", "_kafka_offset")
	if err != nil {
		t.Fatal(err)
	}
	later := s.Schema.Widen(widened(s.Schema.Type()))
	var mergedFile bytes.Buffer
	merged, err := chunk.Write(&mergedFile, schema.Upsert, later, s.Read(bytes.NewReader(s.file), nil, s.Seqs))
	if err != nil {
		t.Fatal(err)
	}
	for i, rows := range []iter.Seq2[column.Rows, error]{
		src.split(t, s.Schema, s.rows, positions, 1+len(positions)/50),
		s.Read(bytes.NewReader(s.file), nil, c.Seqs),
		merged.Read(bytes.NewReader(mergedFile.Bytes()), nil, c.Seqs),
	} {
		var got bytes.Buffer
		before := runtime.GOMAXPROCS(1 + 2*i)
		err := c.Encode(&got, rows)
		runtime.GOMAXPROCS(before)
		if err != nil || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Fatalf("source %d gave %d bytes, want %d: %v", i, got.Len(), want.Len(), err)
		}
	}
	// Rows that were cast give the same file as rows that were built in the later schema.
	if err := merged.Encode(io.Discard, batches(t, later, s.rows)); err != nil {
		t.Fatal(err)
	}
}

func FuzzBytesDependOnlyOnTheRows(f *testing.F) {
	for seed := range uint64(27) {
		f.Add(seed+100, uint8(seed%9))
	}
	f.Add(uint64(10), uint8(10))
	f.Add(uint64(13), uint8(13))
	f.Fuzz(func(t *testing.T, seed uint64, size uint8) {
		src := newSource(seed)
		s := randomSample(t, src, rowCounts[int(size)%len(rowCounts)])
		positions := upTo(len(s.rows))
		if seed%2 == 0 {
			positions = append([]int{0}, slices.DeleteFunc(positions[1:], func(int) bool { return src.IntN(4) == 0 })...)
		}
		s.checkEncode(t, src, positions)
	})
}

func TestARowGroupEndsAtTheSameRowFromEverySource(t *testing.T) {
	src := newSource(2)
	of, rows := largeRows(src, 1000)
	s := write(t, of, rows)
	if groups := s.rowGroups(t); groups != 2 {
		t.Fatalf("%d row groups", groups)
	}
	s.checkEncode(t, src, upTo(len(rows))[3:])
}

func TestEncodeReportsOtherRows(t *testing.T) {
	src := newSource(3)
	s := write(t, everyType(), src.rows(everyType(), 5))
	if err := s.Encode(io.Discard, batches(t, s.Schema, src.rows(everyType(), 5))); !errors.Is(err, chunk.ErrDamaged) {
		t.Fatal(err)
	}
}

// Stored tables rely on these bytes. If they must change, raise chunk.EncoderVersion.
func TestTheBytesOfThisEncoderVersion(t *testing.T) {
	src, flat := newSource(4), schemaOf(leaves()[0], leaves()[8], leaves()[2])
	var got []string
	for _, s := range []sample{
		write(t, everyType(), src.rows(everyType(), 3)),
		write(t, everyType(), src.rows(everyType(), 3000)),
		write(t, flat, slices.Concat(slices.Repeat(src.rows(flat, 300), 400), src.rows(schema.New(), 500), src.rows(flat, 20_000))),
	} {
		c, err := chunk.Write(io.Discard, schema.Upsert, s.Schema, s.Read(bytes.NewReader(s.file), nil, s.Seqs), "string")
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%d:%08x", c.Bytes, c.Checksum))
	}
	if want := "1 [9781:640cba7b 823691:02ebb48d 1431103:2df19b11]"; fmt.Sprint(chunk.EncoderVersion, got) != want {
		t.Errorf("the version, sizes and checksums are %d %s, want %s", chunk.EncoderVersion, got, want)
	}
}

func TestLongsThatDifferInTheirLowBytes(t *testing.T) {
	src := newSource(5)
	for _, othersIn100 := range []int{0, 4, 30} {
		nodes, value := make([]column.Node, 9000), int64(-1<<40)
		for i := range nodes {
			value ^= 1 + src.Int64N(1<<(8*(1+i%3))-1)
			if src.IntN(100) < othersIn100 {
				value = []int64{nodes[max(i-1, 0)].Int, src.Int64() >> 12}[src.IntN(2)]
			}
			nodes[i] = column.Node{Kind: schema.Long, Int: value}
		}
		write(t, schemaOf(field("v", schema.Of(schema.Long))), oneColumn(nodes...)).checkWithArrow(t)
	}
}
