package table

import (
	"errors"
	"iter"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// writeChunk writes and syncs a chunk that no commit names yet. It returns nil
// if there are no rows.
func (t *Table) writeChunk(op schema.Op, s *schema.Schema, rows iter.Seq2[column.Rows, error]) (*chunk.Chunk, error) {
	id := t.nextChunk.Add(1) - 1
	var c *chunk.Chunk
	f, err := t.fs.Create(t.chunkPath(id))
	if err == nil {
		if c, err = chunk.Write(f, op, s.For(op), rows, t.options.BloomColumns...); err == nil {
			err = f.Sync()
		}
		err = errors.Join(err, f.Close())
	}
	if err != nil || c == nil {
		t.remove([]string{t.chunkPath(id)})
		return nil, err
	}
	c.ID = id
	return c, nil
}
