package table

import (
	"context"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// ErrWriterPoisoned means that a writer failed in a way that it cannot take back.
// Nothing is lost: close it, and open another at the last commit.
var ErrWriterPoisoned = errors.New("the writer must be opened again")

// Writer accepts rows into a table. It belongs to one goroutine, and a table
// has one at a time. Readers see nothing of its work until Commit.
//
// After any error but ErrWriterSpent, the failed call may be tried again.
type Writer struct {
	// Progress is stored by each commit. The caller keeps it level with the
	// records that the writer has accepted.
	Progress Progress

	table    *Table
	schema   *schema.Schema
	decoding schema.DecodeSettings
	cutoffs  []Cutoff
	nextSeq  uint64
	poisoned bool

	index            *keyindex.Index
	expiredDeleteSeq uint64 // the index has no delete up to this seq
	claims           [schema.Ops]claims
	recent           writerRows
	// eventTimes has those of the latest upserts, each at its seq modulo the length. It is nil until one has any.
	eventTimes []eventTime

	// What the next commit holds: rows in memory, chunks written already, and
	// the seqs that it supersedes.
	buffer      [schema.Ops][]column.Rows
	bufferBytes int
	losers      []uint64
	staged      []*chunk.Chunk
	superseded  chunk.Seqs
}

// NewWriter returns a writer at the last commit. It rebuilds the index, which
// reads the keys of every current chunk.
func (t *Table) NewWriter(ctx context.Context, shares memory.Budgets) (*Writer, error) {
	forgotten := t.forgotten.Load()
	head := t.Head()
	index := keyindex.New(t.options.Rule, t.options.OrderBy != "", shares.Index)
	if err := t.fillIndex(ctx, index, head, head.Schema); err != nil {
		index.Clear()
		return nil, err
	}
	t.shared.publish(index, head.NextSeq)
	return &Writer{
		Progress: head.Progress.Clone(), table: t, schema: head.Schema, decoding: head.Decoding, cutoffs: head.Cutoffs,
		nextSeq: head.NextSeq, index: index, expiredDeleteSeq: forgotten, recent: newRecent(shares),
	}, nil
}

// Schema returns the schema of the rows accepted so far.
func (w *Writer) Schema() *schema.Schema { return w.schema }

// Decoding returns how those rows were read.
func (w *Writer) Decoding() schema.DecodeSettings { return w.decoding }

// SetDecoding replaces the choice by one of the same mode. The next commit that has rows or progress stores it.
func (w *Writer) SetDecoding(choice schema.DecodeSettings) { w.decoding = choice }

// BufferBytes returns the memory that a commit would free.
func (w *Writer) BufferBytes() int { return w.bufferBytes }

// IndexSize returns the size of the index.
func (w *Writer) IndexSize() keyindex.Size { return w.index.Size() }

// Append accepts a batch whose schema is the writer's, or a widening of it.
// After an error it has accepted none of the batch.
func (w *Writer) Append(ctx context.Context, b column.Batch, choice schema.DecodeSettings) error {
	if err := w.commitStaged(); err != nil {
		return err
	}
	if err := w.widen(ctx, b.Schema, b.Convert); err != nil {
		return err
	}
	if choice.Mode == schema.Append && w.decoding.Mode != schema.Append {
		// The tombstones that came before the first value deleted nothing.
		for e := range w.index.All() {
			w.losers = append(w.losers, e.Seq)
		}
		w.table.shared.publish(nil, 0)
		w.index.Clear()
	}
	w.decoding = choice
	w.DropExpiredDeletes()
	w.accept(b, w.tiesWithTruncate())
	w.noteEventTimes(b)
	w.clearLate(b)
	return nil
}

// accept gives each row of the batch a seq, and lets it claim its key.
func (w *Writer) accept(b column.Batch, overrules overruler) {
	var seqs [schema.Ops][]uint64
	for op := range seqs {
		seqs[op] = make([]uint64, 0, b.Rows[op].Len)
	}
	for _, op := range b.Ops {
		seqs[op] = append(seqs[op], w.nextSeq)
		w.nextSeq++
	}
	for op, rows := range b.Rows {
		if rows.Len > 0 {
			rows.Stamp(schema.Op(op), seqs[op])
			w.buffer[op] = append(w.buffer[op], rows)
			w.bufferBytes += rows.Bytes()
		}
	}
	if w.decoding.Mode == schema.Append {
		w.losers = append(w.losers, seqs[schema.Delete]...)
	} else {
		w.resolve(b, overrules)
	}
}

// DropExpiredDeletes drops from the index the deleted keys that have passed their retention.
func (w *Writer) DropExpiredDeletes() {
	if last := w.table.forgotten.Load(); last > w.expiredDeleteSeq {
		w.table.shared.mu.Lock()
		defer w.table.shared.mu.Unlock()
		w.index.RemoveDeletes(last)
		w.expiredDeleteSeq = last
	}
}

// Pending reports whether a commit would change anything.
func (w *Writer) Pending() bool {
	head := w.table.Head()
	return w.poisoned || w.nextSeq != head.NextSeq || !w.Progress.Equal(head.Progress)
}

// Commit makes what has been accepted durable and visible, together with
// Progress. With nothing pending it adds no commit.
func (w *Writer) Commit() error {
	if w.poisoned {
		return ErrWriterPoisoned
	}
	if !w.Pending() {
		return nil
	}
	if err := w.stage(); err != nil {
		return err
	}
	c := commit{superseded: w.superseded}
	for _, staged := range w.staged {
		v := CurrentNamespace(staged.Op)
		c.added[v] = append(c.added[v], staged)
		if staged.Op != schema.Reject {
			c.added[Log] = append(c.added[Log], staged)
		}
	}
	err := w.table.commit(Ingest, &c, func(h *Header) {
		h.Schema, h.Decoding, h.Cutoffs, h.NextSeq = w.schema, w.decoding, w.cutoffs, w.nextSeq
		h.Progress = w.Progress.Clone()
	})
	if err == nil {
		w.staged, w.superseded = nil, chunk.Seqs{}
		w.table.shared.publish(w.index, w.nextSeq)
	}
	return err
}

// commitStaged commits if any rows have left memory, so that every row is
// either in the buffer or in the current snapshot.
func (w *Writer) commitStaged() error {
	if len(w.staged) == 0 && !w.poisoned {
		return nil
	}
	return w.Commit()
}

// stage writes the buffered rows as chunks, for the next commit to name.
func (w *Writer) stage() error {
	for op, buffer := range w.buffer {
		if len(buffer) == 0 {
			continue
		}
		c, err := w.table.writeChunk(schema.Op(op), w.schema, func(yield func(column.Rows, error) bool) {
			for _, rows := range buffer {
				if !yield(rows, nil) {
					return
				}
			}
		})
		if err != nil {
			return err
		}
		if c.Op == schema.Upsert {
			w.recent.keep(buffer)
		}
		w.staged, w.buffer[op] = append(w.staged, c), nil
	}
	w.superseded = w.superseded.Or(chunk.SeqsOf(w.losers))
	w.losers, w.bufferBytes = nil, 0
	return nil
}

// Close gives up what was not committed.
func (w *Writer) Close() {
	w.table.abandon(w.staged)
	w.table.shared.publish(nil, 0)
	w.index.Clear()
	w.recent.clear()
	w.staged, w.poisoned = nil, true
}
