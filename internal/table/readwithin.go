package table

import (
	"context"
	"iter"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/memory"
)

// These estimate what an open chunk takes: a page of each column that is read,
// the file's own buffer, and for more than a few rows a run of them.
const (
	fewRows         = 32
	openColumnBytes = 64 << 10
	openFileBytes   = 256 << 10
	openRunBytes    = 2 << 20
)

// ReadWithin is Read for a client's request. It waits for memory before it opens
// each chunk, and holds that while it yields, so the caller must not wait for a
// client or read again inside the loop.
func (t *Table) ReadWithin(
	ctx context.Context, readers memory.Readers, parts []Part, seqs chunk.Seqs, pick chunk.Pick,
) iter.Seq2[column.Rows, error] {
	return func(yield func(column.Rows, error) bool) {
		readPart := func(part []Part, wanted chunk.Seqs) (more bool) {
			pool, bytes := t.readerCost(readers, part[0].Chunk, wanted.Len(), pick)
			if pool.Take(ctx, bytes) != nil {
				yield(column.Rows{}, context.Cause(ctx))
				return false
			}
			defer pool.Give(bytes)
			for rows, err := range t.Read(part, wanted, pick) {
				if err == nil {
					err = context.Cause(ctx)
				}
				if !yield(rows, err) || err != nil {
					return false
				}
			}
			return true
		}
		for i, p := range parts {
			wanted := seqs.And(p.Seqs)
			if !wanted.IsZero() && !readPart(parts[i:i+1], wanted) {
				return
			}
		}
	}
}

// readerCost returns the pool that a read of so many rows draws on, and for how much.
func (t *Table) readerCost(readers memory.Readers, c *chunk.Chunk, rows int64, pick chunk.Pick) (*memory.Pool, int64) {
	pool, bytes := readers.Few, int64(openFileBytes)
	if rows > fewRows {
		pool, bytes = readers.Many, bytes+openRunBytes
	}
	if !t.Local(c.ID) {
		pool = readers.Remote
	}
	for _, f := range c.Schema.Fields {
		if pick == nil || pick(f) {
			bytes += int64(f.Type.Columns()) * openColumnBytes
		}
	}
	return pool, bytes
}
