package chunk_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// sparseRows each have one of many fields. A few are common, and others come only in some stretches of rows.
func sparseRows(src source, n int) (*schema.Schema, []column.Value) {
	var fields []schema.Field
	for i := range 140 {
		fields = append(fields, field(fmt.Sprint("f", i), src.leafType()))
	}
	budget := 0
	p, rows := src.pattern(&budget), make([]column.Value, n)
	p.distinct, p.runes = 3, 6
	for i := range rows {
		f := fields[src.IntN(1+src.IntN(130))]
		if i/50%40 == 7 {
			f = fields[135]
		}
		rows[i] = column.Value{{Kind: schema.Struct, Inner: 1}, p.leaf(f.Type)}
		rows[i][1].Name = []byte(f.Source)
	}
	return schemaOf(fields...), rows
}

func TestSparseColumns(t *testing.T) {
	for seed, n := range []int{15, 16, 900, 60_000} {
		src := newSource(uint64(seed))
		of, rows := sparseRows(src, n)
		s := write(t, of, rows)
		if n < 1000 {
			s.checkWithArrow(t)
			s.checkFooter(t)
			s.checkStats(t)
			s.checkScan(t, src.positions(n, 2))
			s.checkEncode(t, src, upTo(n)[1:])
		}
		s.checkFetch(t, src.positions(n, 7))
		s.checkFetch(t, src.positions(n, n/3))
	}
}

func TestSparseRowsTakeMemoryForTheirValuesAlone(t *testing.T) {
	const n = 8000
	of, rows := sparseRows(newSource(1), n)
	s := write(t, of, rows)
	all := []column.Rows{build(t, of, rows, upTo(n))}
	for read, err := range s.Read(bytes.NewReader(s.file), nil, s.Seqs) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, read)
	}
	for _, batch := range all {
		_, isSparse := batch.Columns[100].(*array.RunEndEncoded)
		if !isSparse || batch.Len != n || batch.Bytes() > 200*n {
			t.Errorf("%d rows take %d bytes, and a rare column is a %T", batch.Len, batch.Bytes(), batch.Columns[100])
		}
	}
}

// Over the whole file these columns are sparse, and their dictionaries make the full rows small on disk.
func TestABatchOfSparseColumnsIsShortWhereEveryRowHasThemAll(t *testing.T) {
	const fullRows, emptyRows = 2000, 300_000
	full := column.Value{{Kind: schema.Struct}}
	var fields []schema.Field
	for i := range 140 {
		fields = append(fields, field(fmt.Sprint("f", i), schema.Of(schema.String)))
		full = append(full, repeated("a", 240))
		full[1+i].Name = []byte(fields[i].Source)
	}
	full.Close(0)
	rows := slices.Concat(
		slices.Repeat([]column.Value{full}, fullRows), slices.Repeat([]column.Value{{{Kind: schema.Struct}}}, emptyRows))
	s := write(t, schemaOf(fields...), rows)
	for read, err := range s.Read(bytes.NewReader(s.file), nil, s.Seqs) {
		if err != nil || read.Bytes() > 16<<20 {
			t.Fatalf("a batch of %d rows has %d bytes, %v", read.Len, read.Bytes(), err)
		}
	}
}
