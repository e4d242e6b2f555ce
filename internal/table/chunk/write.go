package chunk

import (
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk/parquet"
)

// EncoderVersion names the bytes that Write and Encode give. Under one version they depend only on the rows, the
// schema's layout and the columns that have bloom filters, so a chunk that was deleted can be encoded again.
// Any change to the bytes must raise it, even one that comes with a new release of the compression library.
//
// That library compresses with assembly on amd64 and arm64. Its code for other processors gives other bytes.
const EncoderVersion = 1

// Write encodes rows as one file with the schema s, casting rows of earlier schemas.
// The rows must be complete and in seq order. It returns nil if there are none.
// The columns named in bloomColumns get bloom filters.
func Write(
	file io.Writer, op schema.Op, s *schema.Schema, all iter.Seq2[column.Rows, error], bloomColumns ...string,
) (*Chunk, error) {
	c := &Chunk{Op: op, Schema: s, Indexed: bloomFieldIDs(s, bloomColumns)}
	seqs := roaring64.New()
	w := parquet.NewWriter(measuringWriter{file, c}, s, c.Indexed)
	for rows, err := range all {
		if err == nil {
			err = writeRows(w, rows, s)
		}
		if err != nil {
			return nil, err
		}
		if rows.Len > 0 {
			c.Rows += int64(rows.Len)
			seqs.AddMany(arrow.GetData[uint64](arrow.GetBytes(rows.Seqs())))
		}
	}
	if c.Rows == 0 {
		return nil, nil
	}
	seqs.RunOptimize()
	c.Seqs = wrap(seqs)
	c.Stats = make([]Stat, 0, min(s.Type().Columns(), maxStats)+schema.KeyID)
	err := w.Close(func(leaf *parquet.Summary) { c.Stats = appendStat(c.Stats, leaf) })
	return c, err
}

// Encode writes the chunk's file again, from exactly its rows in seq order. They may have its schema, an earlier
// one, or a later one that reads it. If the bytes turn out not to be the chunk's, the error wraps ErrDamaged.
func (c *Chunk) Encode(to io.Writer, rows iter.Seq2[column.Rows, error]) error {
	var written Chunk
	w := parquet.NewWriter(measuringWriter{to, &written}, c.Schema, c.Indexed)
	for batch, err := range rows {
		if err == nil && batch.Len > 0 && batch.Schema.ID > c.Schema.ID {
			batch, err = withColumnsOf(c.Schema, batch)
		}
		if err == nil {
			err = writeRows(w, batch, c.Schema)
		}
		if err != nil {
			return err
		}
	}
	if err := w.Close(func(*parquet.Summary) {}); err != nil {
		return err
	}
	return c.compare(written.Bytes, written.Checksum)
}

// withColumnsOf drops the columns that the rows have gained since an earlier schema. The others keep
// their wider types, which the Parquet writer takes.
func withColumnsOf(earlier *schema.Schema, rows column.Rows) (column.Rows, error) {
	if !rows.Schema.Reads(earlier) {
		return rows, fmt.Errorf("rows of schema %d cannot be stored under schema %d", rows.Schema.ID, earlier.ID)
	}
	columns := slices.Concat(rows.Columns[:len(earlier.Fields)], rows.Columns[len(rows.Schema.Fields):])
	return column.Rows{Schema: earlier, Len: rows.Len, Columns: columns}, nil
}

func writeRows(w *parquet.Writer, rows column.Rows, s *schema.Schema) error {
	if rows.Len == 0 {
		return nil
	}
	rows, err := rows.Cast(s)
	if err != nil {
		return err
	}
	return w.Write(rows.Columns, rows.Bytes())
}

// measuringWriter notes a file's size and checksum on its way out.
type measuringWriter struct {
	file  io.Writer
	chunk *Chunk
}

func (m measuringWriter) Write(p []byte) (int, error) {
	m.chunk.Bytes += int64(len(p))
	m.chunk.Checksum = crc32.Update(m.chunk.Checksum, castagnoli, p)
	return m.file.Write(p)
}
