package table

import (
	"context"
	"errors"
	"syscall"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// widen moves the writer to next. If next cannot read the rows so far, they are
// converted now, so that each value takes the same steps whether it was still
// in memory or already in a chunk. convert may be nil.
func (w *Writer) widen(ctx context.Context, next *schema.Schema, convert column.Conversion) error {
	if next == w.schema {
		return nil
	}
	reordered := w.reorders(next)
	switch {
	case next.Reads(w.schema) && !reordered:
		w.schema = next
		return nil
	case next.Reads(w.schema):
		if err := w.Commit(); err != nil {
			return err
		}
		w.schema = next
		return w.reindex(ctx)
	case reordered || !next.Reads(w.table.Head().Schema):
		return w.rewrite(ctx, next, convert)
	}
	var buffer [schema.Ops][]column.Rows
	for op, all := range w.buffer {
		for _, rows := range all {
			rows, err := rows.CastWith(next.For(schema.Op(op)), convert)
			if err != nil {
				return err
			}
			buffer[op] = append(buffer[op], rows)
		}
	}
	w.schema, w.buffer = next, buffer
	return nil
}

// reorders reports whether next changes what the index's order_by values mean: their column has
// a new type, or a rename has shown that order_by names a column which the table had already.
func (w *Writer) reorders(next *schema.Schema) bool {
	orderBy := w.table.options.OrderBy
	i := next.Find(orderBy)
	return orderBy != "" && i >= 0 && i < len(w.schema.Fields) &&
		(w.schema.Find(orderBy) != i || next.Fields[i].ID != w.schema.Fields[i].ID)
}

func (w *Writer) rewrite(ctx context.Context, next *schema.Schema, convert column.Conversion) error {
	if err := w.Commit(); err != nil {
		return err
	}
	purges := next.Purges() > w.schema.Purges()
	if err := w.table.rewrite(ctx, next, convert, purges); err != nil {
		return err
	}
	reordered := w.reorders(next)
	w.schema = next
	w.recent.clear()
	if reordered {
		if err := w.reindex(ctx); err != nil {
			return err
		}
	}
	if !purges {
		return nil
	}
	w.table.replacing.Lock()
	defer w.table.replacing.Unlock()
	w.table.sweep()
	return w.table.fold()
}

// reindex fills the index again, by the writer's schema. All of the writer's rows must be committed.
func (w *Writer) reindex(ctx context.Context) error {
	w.table.shared.publish(nil, 0)
	w.index.Clear()
	if err := w.table.fillIndex(ctx, w.index, w.table.Head(), w.schema); err != nil {
		w.poisoned = true
		return errors.Join(err, ErrWriterPoisoned)
	}
	w.table.shared.publish(w.index, w.nextSeq)
	return nil
}

// rewrittenViews are those with the table's own columns.
var rewrittenViews = []Namespace{Live, Deleted, Log}

// rewrite replaces every upsert and delete chunk with a copy under next, in one
// commit. Even chunks without the column are replaced, so that the commit adds
// the whole log, and a stream that starts at it misses nothing. If it purges, the
// earlier snapshots expire with it.
func (t *Table) rewrite(ctx context.Context, next *schema.Schema, convert column.Conversion, purges bool) (err error) {
	t.replacing.Lock()
	defer t.replacing.Unlock()

	head := t.Head()
	free, err := t.checkRoomToRewrite(head, next)
	if err != nil {
		return err
	}
	var c commit
	defer func() {
		if err != nil {
			t.abandon(c.chunks())
		}
		t.ranOutOfRoom = shortage{}
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			t.ranOutOfRoom = shortage{free, t.now()}
		}
	}()
	copies := map[uint64]*chunk.Chunk{}
	for _, v := range rewrittenViews {
		for _, p := range head.Lists[v].Parts {
			if copies[p.ID] == nil {
				if copies[p.ID], err = t.join(ctx, []Part{{Chunk: p.Chunk}}, next, convert); err != nil {
					return err
				}
			}
			c.removed[v], c.added[v] = append(c.removed[v], p.ID), append(c.added[v], copies[p.ID])
		}
	}
	return t.commit(Rewrite, &c, func(h *Header) {
		h.Schema = next
		if n := number(h.ID); purges {
			h.Checkpoint, h.Oldest, h.LogOldest = n, n, n
		}
	})
}
