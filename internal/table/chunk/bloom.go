package chunk

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk/parquet"
)

// bloomFieldIDs returns the field ids of those named columns that can have a bloom
// filter. Equal floating-point numbers can differ in their bytes, and booleans gain nothing.
// A name is a column's own, or any that its field has had.
func bloomFieldIDs(s *schema.Schema, names []string) (ids []int) {
	if len(names) == 0 {
		return nil
	}
	for _, f := range s.Layout() {
		kind := f.Type.Stored()
		fits := !kind.Nested() && kind != schema.Bool && kind != schema.Float && kind != schema.Double
		namesIt := func(name string) bool { return s.SourceOf(name) == f.Source || name == f.Name }
		if fits && slices.ContainsFunc(names, namesIt) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

// Lacks reports whether any of the named columns could have a bloom filter in the chunk,
// and has none. The names are looked up in latest, which is the table's current schema.
func (c *Chunk) Lacks(names []string, latest *schema.Schema) bool {
	return slices.ContainsFunc(bloomFieldIDs(latest.For(c.Op), names), func(id int) bool {
		_, written := c.Field(id)
		return written && !slices.Contains(c.Indexed, id)
	})
}

// Field returns the column with the id as the chunk was written, if it had it.
func (c *Chunk) Field(id int) (schema.Field, bool) {
	layout := c.Schema.Layout()
	if at := slices.IndexFunc(layout, func(f schema.Field) bool { return f.ID == id }); at >= 0 {
		return layout[at], true
	}
	return schema.Field{}, false
}

// MayHold asks the bloom filters whether the column with the id may have any of
// the values, which are of its type or of a widening of that.
func (c *Chunk) MayHold(file io.ReaderAt, id int, values []column.Node) (bool, error) {
	if !slices.Contains(c.Indexed, id) {
		return true, nil
	}
	f, _ := c.Field(id)
	cells := array.NewBuilder(memory.DefaultAllocator, f.Type.Arrow())
	for _, v := range values {
		// A value that is too wide for the chunk is cut, and at worst matches by chance.
		switch cells := cells.(type) {
		case *array.Int32Builder:
			cells.Append(int32(v.Int))
		case *array.Date32Builder:
			cells.Append(arrow.Date32(v.Int))
		case *array.Int64Builder:
			cells.Append(v.Int)
		case *array.TimestampBuilder:
			cells.Append(arrow.Timestamp(v.Int))
		case *array.Decimal128Builder:
			cells.Append(v.Unscaled())
		case *array.StringBuilder:
			cells.Append(string(v.Bytes))
		case *array.BinaryBuilder:
			cells.Append(v.Bytes)
		}
	}
	return parquet.MayHold(file, c.Bytes, c.Schema.Layout(), id, cells.NewArray())
}
