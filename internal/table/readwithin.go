package table

import (
	"context"
	"iter"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/chunk"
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
			pool, bytes := t.readerPool(readers, part[0].ID, wanted.Len()), part[0].ReaderBytes(wanted.Len(), pick)
			if err := readers.Take(ctx, pool, bytes); err != nil {
				yield(column.Rows{}, err)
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

// readerPool returns the pool that a read of so many rows of a chunk draws on.
func (t *Table) readerPool(readers memory.Readers, id uint64, rows int64) *memory.Pool {
	switch {
	case !t.Local(id):
		return readers.Remote
	case rows > fewRows:
		return readers.Many
	default:
		return readers.Few
	}
}

// ReaderBytes estimates the memory that the part's chunk takes while it is open for a read of so many rows.
func (p Part) ReaderBytes(rows int64, pick chunk.Pick) int64 {
	bytes := int64(openFileBytes)
	if rows > fewRows {
		bytes += openRunBytes
	}
	for _, f := range p.Schema.Fields {
		if pick == nil || pick(f) {
			bytes += int64(f.Type.Columns()) * openColumnBytes
		}
	}
	return bytes
}
