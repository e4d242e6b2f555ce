package source

import (
	"context"
	"iter"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// Batch is the live rows among some consecutive ones. It lasts until the next is asked for.
type Batch struct {
	// Rows are structs, without their null fields.
	Rows []column.Value
	// Numbers has the number of each row. The rows of a snapshot's data files are
	// numbered from 0, deleted or not, and in the same order whenever it is read.
	Numbers []int64
	// Next is the number of the first row after the batch.
	Next int64
}

// Scanner reads the live rows of a snapshot.
type Scanner struct {
	snapshot *Snapshot
	deletes  *deletes
	batch    Batch
}

// Scanner reads the snapshot's delete files. The arena holds the equality deletes until the scanner is closed.
func (s *Snapshot) Scanner(ctx context.Context, arena *memory.Arena, progress Progress) (*Scanner, error) {
	d, err := s.loadDeletes(ctx, arena, progress)
	if err != nil {
		d.close()
		return nil, err
	}
	return &Scanner{snapshot: s, deletes: d}, nil
}

// Close gives back the scanner's memory.
func (s *Scanner) Close() { s.deletes.close() }

// Files yields, for each data file that has rows from a number on, the batches of those rows.
func (s *Scanner) Files(ctx context.Context, from int64) iter.Seq[iter.Seq2[Batch, error]] {
	return func(yield func(iter.Seq2[Batch, error]) bool) {
		first := int64(0)
		for i := range s.snapshot.files {
			next := s.snapshot.files[i:]
			if first+next[0].rows > from && !yield(s.scanFile(ctx, next, first, from)) {
				return
			}
			first += next[0].rows
		}
	}
}

// scanFile yields the live rows of the next file from a number on. first is the number of its first row.
func (s *Scanner) scanFile(ctx context.Context, next []dataFile, first, from int64) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		t, f := s.snapshot.table, &next[0]
		prefetch(ctx, t.storage, next, func(f *dataFile) *file { return &f.file })
		deletes, err := s.deletes.of(ctx, f)
		if err != nil {
			yield(Batch{}, err)
			return
		}
		p := s.snapshot.projectionOf(f)
		for _, g := range deletes.later {
			for _, field := range g.fields {
				p.fields = withField(p.fields, field)
			}
		}
		hasDropped := len(p.fields) > s.snapshot.schema.NumFields()
		for stored, err := range t.storage.readFile(ctx, &f.file, p, max(from-first, 0)) {
			b := &s.batch
			b.Rows, b.Numbers, b.Next = b.Rows[:0], b.Numbers[:0], first+stored.position+int64(len(stored.rows))
			for i, row := range stored.rows {
				position := stored.position + int64(i)
				if deletes.isDeleted(position, row) {
					continue
				}
				if hasDropped {
					row = withoutDropped(row)
				}
				b.Rows, b.Numbers = append(b.Rows, row), append(b.Numbers, first+position)
			}
			if !yield(*b, err) {
				return
			}
		}
	}
}

// projectionOf returns the projection of a data file to the snapshot's columns.
func (s *Snapshot) projectionOf(f *dataFile) *projection {
	return &projection{fields: s.schema.Fields(), mapping: s.table.metadata.NameMapping(), constants: f.constants}
}

// withoutDropped cuts off the last fields of a row, which only equality deletes needed. See findFields.
func withoutDropped(row column.Value) column.Value {
	end := 1
	for end < len(row) && (len(row[end].Name) == 0 || row[end].Name[0] != 0) {
		end += len(row.At(end))
	}
	row = row[:end]
	row.Close(0)
	return row
}

// FirstRows returns copies of the first few rows that the snapshot's files have, deleted or not.
func (s *Snapshot) FirstRows(ctx context.Context) (rows []column.Value, err error) {
	for i := range s.files {
		f := &s.files[i]
		for first, err := range s.table.storage.readFile(ctx, &f.file, s.projectionOf(f), 0) {
			for _, row := range first.rows {
				rows = append(rows, row.Clone())
			}
			return rows, err
		}
	}
	return nil, nil
}
