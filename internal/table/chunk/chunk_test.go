package chunk_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

func (s sample) rowGroups(t *testing.T) int {
	t.Helper()
	r, err := file.NewParquetReader(bytes.NewReader(s.file))
	if err != nil {
		t.Fatal(err)
	}
	return r.NumRowGroups()
}

// checkWithArrow reads the file with a reader that is not this package's.
func (s sample) checkWithArrow(t *testing.T) {
	t.Helper()
	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(s.file), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range s.Schema.Arrow().Fields() {
		got := table.Schema().Field(i)
		if id, _ := got.Metadata.GetValue("PARQUET:field_id"); got.Name != want.Name || id != want.Metadata.Values()[0] || !arrow.TypeEqual(got.Type, want.Type) {
			t.Fatalf("column %d is %v, want %v", i, got, want)
		}
	}
	seen := 0
	for batches := array.NewTableReader(table, 0); batches.Next(); {
		rows := column.Rows{Schema: s.Schema, Len: int(batches.RecordBatch().NumRows()), Columns: batches.RecordBatch().Columns()}
		for i := range rows.Len {
			if position := s.check(t, rows, i); position != seen {
				t.Fatalf("row %d stands at %d", position, seen)
			}
			seen++
		}
	}
	if seen != len(s.rows) {
		t.Fatalf("read %d rows, want %d", seen, len(s.rows))
	}
}

// largeRows fill pages after a few rows, and row groups after some thousands.
func largeRows(src source, n int) (*schema.Schema, []column.Value) {
	s := schemaOf(append(nested(), field("v", schema.ListOf(schema.Of(schema.Binary))))...)
	rows, noise := src.rows(schemaOf(nested()...), n), make([]byte, 1<<20)
	for i := range noise {
		noise[i] = byte(src.Uint32())
	}
	for i := range rows {
		list := len(rows[i])
		rows[i] = append(rows[i], column.Node{Name: []byte("v"), Kind: schema.List})
		for range src.IntN(24) {
			size := 3000 << (src.IntN(500) / 499 * 7)
			rows[i] = append(rows[i], column.Node{Kind: schema.Binary, Bytes: noise[src.IntN(len(noise)-size):][:size]})
		}
		rows[i].Close(list)
		rows[i].Close(0)
	}
	return s, rows
}

func TestRowsComeBackAsWritten(t *testing.T) {
	src := newSource(1)
	flat, list := schemaOf(leaves()[0], leaves()[8], leaves()[2]), schemaOf(nested()[0])
	inStruct := schemaOf(append(leaves(), field("struct", schema.StructOf(leaves()...)))...)
	large, rows := largeRows(src, 1500)
	for _, tc := range []struct {
		name      string
		schema    *schema.Schema
		rows      []column.Value
		rowGroups int
	}{
		{"one row", everyType(), src.rows(everyType(), 1), 1},
		{"no columns", schema.New(), src.rows(schema.New(), 10), 1},
		{"only nulls", everyType(), src.rows(schema.New(), 2000), 1},
		{"every type", everyType(), src.rows(everyType(), 6000), 1},
		{"every leaf", inStruct, src.rows(inStruct, 12_000), 1},
		{"many flat rows", flat, src.rows(flat, 140_000), 2},
		{"many lists", list, src.rows(list, 140_000), 2},
		{"large values", large, rows, 2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := write(t, tc.schema, tc.rows)
			if got := s.rowGroups(t); got != tc.rowGroups {
				t.Errorf("%d row groups, want %d", got, tc.rowGroups)
			}
			if err := s.Check(bytes.NewReader(s.file)); err != nil {
				t.Error(err)
			}
			s.checkStats(t)
			s.checkWithArrow(t)
			s.checkScan(t, nil)
			s.checkScan(t, src.positions(len(s.rows), 2))
			s.checkFetch(t, []int{len(s.rows) - 1})
			for _, gap := range []int{3, len(s.rows) / 40, len(s.rows) / 7, len(s.rows) / 2} {
				s.checkFetch(t, src.positions(len(s.rows), gap))
			}
		})
	}
}

// positions returns rising positions below n, about gap apart.
func (s source) positions(n, gap int) []int {
	var out []int
	for at := s.IntN(gap + 1); at < n; at += 1 + s.IntN(2*gap+1) {
		out = append(out, at)
	}
	return out
}

func seqsAt(positions []int) chunk.Seqs {
	seqs := make([]uint64, len(positions))
	for i, p := range positions {
		seqs[i] = seqAt(p)
	}
	return chunk.SeqsOf(seqs)
}

func (s sample) checkScan(t *testing.T, superseded []int) {
	t.Helper()
	seen, last := 0, -1
	for rows, err := range s.Read(bytes.NewReader(s.file), nil, s.Seqs.AndNot(seqsAt(superseded))) {
		if err != nil {
			t.Fatal(err)
		}
		for i := range rows.Len {
			position := s.check(t, rows, i)
			if _, isSuperseded := slices.BinarySearch(superseded, position); isSuperseded || position <= last {
				t.Fatalf("row %d (superseded: %t) follows row %d", position, isSuperseded, last)
			}
			seen, last = seen+1, position
		}
	}
	if want := len(s.rows) - len(superseded); seen != want {
		t.Fatalf("scanned %d rows, want %d", seen, want)
	}
}

func ownColumns(f schema.Field) bool { return f.ID > schema.HeadersID }

func (s sample) checkFetch(t *testing.T, want []int) {
	t.Helper()
	var got []int
	err := s.fetch(bytes.NewReader(s.file), ownColumns, seqsAt(want), func(rows column.Rows, i int) {
		got = append(got, s.check(t, rows, i))
	})
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("fetched rows %v (%v), want %v", got, err, want)
	}
}

func TestPickReadsOnlyItsColumns(t *testing.T) {
	s := write(t, everyType(), newSource(2).rows(everyType(), 50))
	for place, picked := range s.Schema.Fields {
		for rows, err := range s.Read(bytes.NewReader(s.file), func(f schema.Field) bool { return f.ID == picked.ID }, s.Seqs) {
			if err != nil {
				t.Fatal(err)
			}
			for c, read := range rows.Columns {
				if want := c == place || c == s.Schema.Place(schema.SeqID); (read != nil) != want {
					t.Fatalf("picking %s: column %d was read: %t", picked.Name, c, !want)
				}
			}
			for i := range rows.Len {
				got, want := rows.AppendRow(nil, i).Field(picked.Source), s.rows[i].Field(picked.Source)
				if (got == nil) != (want == nil) || got != nil && !bytes.Equal(got.AppendJSON(nil), want.AppendJSON(nil)) {
					t.Fatalf("%s of row %d is %v, want %v", picked.Name, i, got, want)
				}
			}
		}
	}
}

// A merge feeds Write what Scan read, under a schema that may have widened.
func TestScannedRowsCanBeWrittenAgain(t *testing.T) {
	s := write(t, everyType(), newSource(3).rows(everyType(), 3000))
	wider := s.Schema.Widen(schema.StructOf(field("deep", schema.StructOf(field("new", schema.Of(schema.Date)))), nested()[0], field("new", nested()[4].Type)))
	for _, to := range []*schema.Schema{s.Schema, wider} {
		var file bytes.Buffer
		c, err := chunk.Write(&file, schema.Upsert, to, s.Read(bytes.NewReader(s.file), nil, s.Seqs))
		if err != nil {
			t.Fatal(err)
		}
		again := sample{c, file.Bytes(), s.rows}
		again.checkScan(t, nil)
		again.checkWithArrow(t)
		again.checkStats(t)
	}
}

// A dictionary takes the pages of a row group for as long as it pays.
func TestStringsThatStopRepeating(t *testing.T) {
	var nodes []column.Node
	for i := range 150_000 {
		switch {
		case i < 60_000, i%11 == 0:
			nodes = append(nodes, column.Node{})
		case i < 100_000, i > 131_000:
			nodes = append(nodes, column.Text(bytes.Repeat([]byte("é"), i%(i/10_000))))
		default:
			nodes = append(nodes, column.Text(strconv.AppendInt(nil, int64(i), 10)))
		}
	}
	rows := oneColumn(nodes...)
	for i, n := range nodes {
		if n.Kind == schema.Null {
			rows[i] = column.Value{{Kind: schema.Struct}}
		}
	}
	s := write(t, schemaOf(field("v", schema.Of(schema.String))), rows)
	s.checkWithArrow(t)
	s.checkStats(t)
	s.checkScan(t, newSource(1).positions(len(nodes), 3))
}

func TestNoRowsMakeNoChunk(t *testing.T) {
	if s := write(t, everyType(), nil); s.Chunk != nil || len(s.file) > 0 {
		t.Errorf("got chunk %v of %d bytes", s.Chunk, len(s.file))
	}
}

func TestCheckFindsDamage(t *testing.T) {
	s := write(t, schemaOf(leaves()...), newSource(4).rows(schemaOf(leaves()...), 10))
	for at := range s.file {
		flipped := bytes.Clone(s.file)
		flipped[at] ^= 1 << (at % 8)
		for _, damaged := range [][]byte{flipped, s.file[:at]} {
			if err := s.Check(bytes.NewReader(damaged)); !errors.Is(err, chunk.ErrDamaged) {
				t.Fatalf("damage at byte %d: %v", at, err)
			}
		}
	}
}

func TestFileOfAnotherSchemaIsAnError(t *testing.T) {
	s := write(t, schema.New(), newSource(5).rows(schema.New(), 1))
	s.Schema = everyType()
	if err := s.fetch(bytes.NewReader(s.file), nil, s.Seqs, func(column.Rows, int) {}); err == nil {
		t.Error("the file was read")
	}
}

var errDisk = errors.New("the disk failed")

// failingFile fails one of its reads.
type failingFile struct {
	*bytes.Reader
	readsLeft atomic.Int64
}

func (f *failingFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.readsLeft.Add(-1) == -1 {
		return 0, errDisk
	}
	return f.Reader.ReadAt(p, offset)
}

func TestEachFailedReadIsReturned(t *testing.T) {
	flat := schemaOf(field("v", schema.Of(schema.Long)))
	for _, of := range []*schema.Schema{flat, schemaOf(nested()[0])} {
		s := write(t, of, newSource(6).rows(of, 120_000))
		for read := int64(0); ; read++ {
			f := &failingFile{Reader: bytes.NewReader(s.file)}
			f.readsLeft.Store(read)
			err := s.fetch(f, ownColumns, seqsAt([]int{5, 20_000, 29_999}), func(rows column.Rows, i int) { s.check(t, rows, i) })
			if f.readsLeft.Load() >= 0 && err == nil {
				break
			}
			if !errors.Is(err, errDisk) {
				t.Fatalf("with read %d failing: %v", read, err)
			}
		}
	}
}

// failingWriter has room for so many bytes.
type failingWriter int

func (w *failingWriter) Write(p []byte) (int, error) {
	if *w -= failingWriter(len(p)); *w < 0 {
		return 0, errDisk
	}
	return len(p), nil
}

func TestWriteReturnsTheCauseOfFailure(t *testing.T) {
	s := write(t, everyType(), newSource(7).rows(everyType(), 1000))
	for _, room := range []int{0, len(s.file) / 2, len(s.file) - 1} {
		if _, err := chunk.Write((*failingWriter)(&room), schema.Upsert, s.Schema, batches(t, s.Schema, s.rows)); !errors.Is(err, errDisk) {
			t.Errorf("with room for %d bytes: %v", room, err)
		}
	}
	_, err := chunk.Write(io.Discard, schema.Upsert, s.Schema, func(yield func(column.Rows, error) bool) { yield(column.Rows{}, errDisk) })
	if !errors.Is(err, errDisk) {
		t.Errorf("with rows that fail: %v", err)
	}
}

func (s sample) fetch(f io.ReaderAt, pick chunk.Pick, wanted chunk.Seqs, found func(column.Rows, int)) error {
	for rows, err := range s.Read(f, pick, wanted) {
		if err != nil {
			return err
		}
		for i := range rows.Len {
			found(rows, i)
		}
	}
	return nil
}
