package chunk_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

func listRow(element column.Value, n int) column.Value {
	row := append(
		column.Value{{Kind: schema.Struct}, {Name: []byte("v"), Kind: schema.List}},
		slices.Repeat(element, n)...)
	row.Close(1)
	row.Close(0)
	return row
}

func TestRunsOfLargeRowsAreShort(t *testing.T) {
	small := listRow(column.Value{{Kind: schema.Long}}, 1)
	for name, c := range map[string]struct {
		typ  schema.Type
		rows []column.Value
	}{
		"long lists that take nothing on disk": {
			schema.ListOf(schema.Of(schema.Long)),
			slices.Concat(
				slices.Repeat([]column.Value{small}, 7000),
				slices.Repeat([]column.Value{listRow(small[2:], 20_000)}, 100)),
		},
		"a few long strings among short ones": {
			schema.Of(schema.String),
			slices.Concat(
				slices.Repeat(oneColumn(repeated("a", 1)), 70_000),
				slices.Repeat(oneColumn(repeated("b", 1<<20)), 20)),
		},
	} {
		s, seen := write(t, schemaOf(field("v", c.typ)), c.rows), 0
		for rows, err := range s.Read(bytes.NewReader(s.file), nil, s.Seqs) {
			if err != nil || rows.Bytes() > 6<<20 {
				t.Fatalf("%s: a batch of %d rows has %d bytes, %v", name, rows.Len, rows.Bytes(), err)
			}
			s.check(t, rows, rows.Len-1)
			seen += rows.Len
		}
		if seen != len(c.rows) {
			t.Errorf("%s: read %d rows, want %d", name, seen, len(c.rows))
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// A later record may add fields to the structs of a list that is stored already.
func TestALongListCostsLittleForTheFieldsThatItLacks(t *testing.T) {
	const elements, fields = 30_000, 300 // 9 million cells
	element := []schema.Field{field("n", schema.Of(schema.Long))}
	narrow := schemaOf(field("v", schema.ListOf(schema.StructOf(element...))))
	for i := range fields {
		element = append(element, field(fmt.Sprint("f", i), schema.Of(schema.Long)))
	}
	wide := narrow.Widen(schema.StructOf(field("v", schema.ListOf(schema.StructOf(element...)))))
	rows := []column.Value{
		listRow(
			column.Value{{Kind: schema.Struct, Inner: 1}, {Name: []byte("n"), Kind: schema.Long, Int: 7}},
			elements,
		),
	}

	before := liveHeap()
	requireSmall := func(when string) {
		if held := liveHeap() - before; held > 16<<20 {
			t.Errorf("%d MiB are held %s", held>>20, when)
		}
	}
	var file bytes.Buffer
	c, err := chunk.Write(&file, schema.Upsert, wide, func(yield func(column.Rows, error) bool) {
		for built := range batches(t, narrow, rows) {
			cast, err := built.Cast(wide)
			yield(cast, err)
			requireSmall("while writing")
			runtime.KeepAlive(cast)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	s := sample{c, file.Bytes(), rows}
	for read, err := range s.Read(bytes.NewReader(s.file), nil, s.Seqs) {
		if err != nil {
			t.Fatal(err)
		}
		requireSmall("while reading")
		s.check(t, read, 0)
	}
}
