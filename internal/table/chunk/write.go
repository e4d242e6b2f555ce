package chunk

import (
	"hash/crc32"
	"io"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk/parquet"
)

// Write encodes rows as one file with the schema s, casting rows of earlier schemas.
// The rows must be complete and in seq order. It returns nil if there are none.
// The columns named in bloomColumns get bloom filters.
func Write(
	file io.Writer, op schema.Op, s *schema.Schema, all iter.Seq2[column.Rows, error], bloomColumns ...string,
) (*Chunk, error) {
	c := &Chunk{Op: op, Schema: s, Indexed: bloomFieldIDs(s, bloomColumns)}
	seqs := roaring64.New()
	w := parquet.NewWriter(measuringWriter{file, c}, s.Layout())
	w.AddBloomFilters(c.Indexed)
	for rows, err := range all {
		if err == nil && rows.Len == 0 {
			continue
		}
		if err == nil {
			rows, err = rows.Cast(s)
		}
		if err == nil {
			err = w.Write(rows.Columns, rows.Bytes())
		}
		if err != nil {
			return nil, err
		}
		c.Rows += int64(rows.Len)
		addSeqs(seqs, rows.Seqs())
	}
	if c.Rows == 0 {
		return nil, nil
	}
	seqs.RunOptimize()
	summaries, err := w.Close()
	c.Seqs = wrap(seqs)
	c.Stats = stats(summaries)
	return c, err
}

func addSeqs(to *roaring64.Bitmap, seqs []int64) {
	unsigned := make([]uint64, len(seqs))
	for i, seq := range seqs {
		unsigned[i] = uint64(seq)
	}
	to.AddMany(unsigned)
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
