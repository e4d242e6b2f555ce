package table

import (
	"context"
	"errors"
	"syscall"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// widen moves the writer to next. If next cannot read the rows so far, they are
// converted now, so that each value takes the same steps whether it was still
// in memory or already in a chunk.
func (w *Writer) widen(ctx context.Context, next *schema.Schema) error {
	if next.Reads(w.schema) {
		w.schema = next
		return nil
	}
	if !next.Reads(w.table.Head().Schema) || w.reorders(next) {
		return w.rewrite(ctx, next)
	}
	var buffer [schema.Ops][]column.Rows
	for op, all := range w.buffer {
		for _, rows := range all {
			rows, err := rows.Cast(next.For(schema.Op(op)))
			if err != nil {
				return err
			}
			buffer[op] = append(buffer[op], rows)
		}
	}
	w.schema, w.buffer = next, buffer
	return nil
}

// reorders reports whether next changes what the index's order_by values mean.
func (w *Writer) reorders(next *schema.Schema) bool {
	i := w.schema.Find(w.table.options.OrderBy)
	return w.table.options.OrderBy != "" && i >= 0 && next.Fields[i].ID != w.schema.Fields[i].ID
}

func (w *Writer) rewrite(ctx context.Context, next *schema.Schema) error {
	if err := w.Commit(); err != nil {
		return err
	}
	if err := w.table.rewrite(ctx, next); err != nil {
		return err
	}
	reordered := w.reorders(next)
	w.schema = next
	w.recent.clear()
	if reordered {
		w.table.shared.share(nil, 0)
		w.index.Clear()
		if err := w.table.fillIndex(ctx, w.index, w.table.Head()); err != nil {
			w.spent = true
			return errors.Join(err, ErrWriterSpent)
		}
		w.table.shared.share(w.index, w.nextSeq)
	}
	return nil
}

// rewrittenViews are those with the table's own columns.
var rewrittenViews = []View{Live, Deleted, Log}

// rewrite replaces every upsert and delete chunk with a copy under next, in one
// commit. Even chunks without the column are replaced, so that the commit adds
// the whole log, and a stream that starts at it misses nothing.
func (t *Table) rewrite(ctx context.Context, next *schema.Schema) (err error) {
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
				if copies[p.ID], err = t.join(ctx, []Part{{Chunk: p.Chunk}}, next); err != nil {
					return err
				}
			}
			c.retired[v], c.added[v] = append(c.retired[v], p.ID), append(c.added[v], copies[p.ID])
		}
	}
	return t.commit(Rewrite, &c, func(h *Header) { h.Schema = next })
}
