package table

import (
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// piece is one chunk of a rewrite's result, and where its rows come from.
type piece struct {
	source     *chunk.Chunk
	seqs       chunk.Seqs
	namespaces []Namespace
	// convert is nil if the source serves as it is.
	convert func(column.Rows) (column.Rows, error)
	// rejectAs is empty, unless the rows become rejects, and so get new seqs. It tells the kinds of those apart.
	rejectAs string

	key copyKey
}

// pieceList gathers the pieces of a rewrite. Namespaces that take the same rows of a chunk share one piece.
type pieceList struct {
	pieces   []piece
	bySource map[uint64][]int
}

func (l *pieceList) add(ns Namespace, p piece) {
	for _, at := range l.bySource[p.source.ID] {
		if other := &l.pieces[at]; other.seqs.Len() == p.seqs.Len() && other.seqs.AndNot(p.seqs).IsZero() {
			other.namespaces = append(other.namespaces, ns)
			return
		}
	}
	if l.bySource == nil {
		l.bySource = map[uint64][]int{}
	}
	l.bySource[p.source.ID] = append(l.bySource[p.source.ID], len(l.pieces))
	p.namespaces = []Namespace{ns}
	l.pieces = append(l.pieces, p)
}

// copyFilter finds the chunks that need no copy for a new schema. It remembers its answers, which may take a read.
type copyFilter struct {
	chunks *chunkstore.Store
	next   *schema.Schema
	needs  map[uint64]bool
}

func newCopyFilter(chunks *chunkstore.Store, next *schema.Schema) copyFilter {
	return copyFilter{chunks, next, map[uint64]bool{}}
}

// skipUnchanged takes the conversion from each piece that is a whole chunk, and can be served as it is.
func (f copyFilter) skipUnchanged(ctx context.Context, pieces []piece) (err error) {
	for i := range pieces {
		p := &pieces[i]
		if p.seqs.Len() < p.source.Rows {
			continue
		}
		needs, isKnown := f.needs[p.source.ID]
		if !isKnown {
			if needs, err = needsCopy(ctx, f.chunks, p.source, f.next); err != nil {
				return err
			}
			f.needs[p.source.ID] = needs
		}
		if !needs {
			p.convert = nil
		}
	}
	return nil
}

// needsCopy reports whether a chunk cannot be served as it is under next. It can if each column that
// has changed, and so has a new field id, holds only nulls in it: readers then find no such column.
func needsCopy(ctx context.Context, chunks *chunkstore.Store, c *chunk.Chunk, next *schema.Schema) (bool, error) {
	written := c.Schema.Fields
	isFilled := func(f schema.Field) bool { return next.Fill(f) != "" }
	if len(written) > len(next.Fields) || slices.ContainsFunc(next.Fields[len(written):], isFilled) {
		return true, nil
	}
	unknown := map[int]bool{} // the changed columns that have no statistics
	for i, f := range written {
		stat := slices.IndexFunc(c.Stats, func(s chunk.Stat) bool { return s.ID == f.ID })
		switch {
		case f.ID == next.Fields[i].ID:
		case f.Source != next.Fields[i].Source, stat >= 0 && c.Stats[stat].Nulls < c.Rows:
			return true, nil
		case stat < 0:
			unknown[f.ID] = true
		}
	}
	if len(unknown) == 0 {
		return false, nil
	}
	var row column.Value
	isUnknown := func(f schema.Field) bool { return unknown[f.ID] }
	for rows, err := range chunks.Rows(ctx, c, c.Seqs, isUnknown, chunkstore.Partial) {
		if err != nil {
			return false, err
		}
		for i := range rows.Len {
			row = rows.AppendRow(row[:0], i)
			if len(row) > 1 {
				return true, nil
			}
		}
	}
	return false, nil
}
