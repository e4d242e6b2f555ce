package chunk

import (
	"io"
	"iter"

	"github.com/frazil-io/frazil/internal/chunk/parquet"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Pick chooses the columns to read. A nil Pick chooses all. _seq is always read.
type Pick func(schema.Field) bool

// These bound a run of rows.
const (
	scanRows  = 8 << 10
	scanBytes = 2 << 20
)

// Read yields the rows with the seqs, which must be the chunk's, in order. It
// decodes only the pages that hold them.
func (c *Chunk) Read(f io.ReaderAt, pick Pick, seqs Seqs) iter.Seq2[column.Rows, error] {
	if seqs.Len() == c.Rows {
		return c.read(f, pick, []parquet.Span{{To: c.Rows}})
	}
	return c.read(f, pick, c.spans(seqs))
}

// spans returns the positions of some of the chunk's seqs.
func (c *Chunk) spans(of Seqs) (spans []parquet.Span) {
	for _, p := range c.Seqs.Positions(of) {
		if position, last := int64(p), len(spans)-1; last >= 0 && spans[last].To == position {
			spans[last].To++
		} else {
			spans = append(spans, parquet.Span{From: position, To: position + 1})
		}
	}
	return spans
}

func (c *Chunk) read(f io.ReaderAt, pick Pick, spans []parquet.Span) iter.Seq2[column.Rows, error] {
	return func(yield func(column.Rows, error) bool) {
		r, err := parquet.Open(f, c.Bytes, c.Schema.Layout(), func(f schema.Field) bool { return pick == nil || f.ID == schema.SeqID || pick(f) })
		if err != nil {
			yield(column.Rows{}, err)
			return
		}
		limit := min(max(scanBytes/r.RowBytes, 1), scanRows)
		var (
			run  []parquet.Span
			rows int64
		)
		for i, s := range spans {
			for s.From < s.To {
				end := min(s.To, s.From+limit-rows)
				run, rows, s.From = append(run, parquet.Span{From: s.From, To: end}), rows+end-s.From, end
				if rows < limit && i < len(spans)-1 {
					continue
				}
				columns, err := r.Read(run)
				if !yield(column.Rows{Schema: c.Schema, Len: int(rows), Columns: columns}, err) || err != nil {
					return
				}
				run, rows = run[:0], 0
			}
		}
	}
}
