package table

import (
	"bytes"
	"context"
	"path/filepath"

	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// IndexFiles returns the names of the files that the table's value indexes use.
func (t *Table) IndexFiles() (names []string) {
	for _, e := range t.values.follow().entries {
		v := e.index.Hold()
		for _, r := range v.Runs {
			if !r.IsInMemory() {
				names = append(names, filepath.Base(r.Path()))
			}
		}
		v.Release()
	}
	return names
}

// MaintainIndexes is the value indexes' part of Maintain, until they have no more to do.
func (t *Table) MaintainIndexes(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = t.indexes.maintain(ctx, false)
	}
	return err
}

// IndexEraseOverdue is the value indexes' part of EraseOverdue.
func (t *Table) IndexEraseOverdue() bool { return t.indexes.eraseOverdue() }

// IndexEntriesHave reports whether any entry of a value index has the bytes, be its row live or not.
func (t *Table) IndexEntriesHave(text []byte) (found bool) {
	for _, e := range t.values.follow().entries {
		search, _ := valueindex.NewSearch(&e.Definition, valueindex.Query{Ranges: []IndexRange{{}}})
		v := e.index.Hold()
		search.Include(v.Runs, v.End())
		_ = search.Run(nil, func(value []byte, _ []uint64) bool {
			found = found || bytes.Contains(value, text)
			return true
		})
		v.Release()
		search.Release()
	}
	return found
}

// RowsFetched counts the rows that were read by their seqs.
func (t *Table) RowsFetched() int64 { return t.rows.reads.Load() }

// MakesBitmapsOfLiveRows does what a reader does at the end of a long search, and reports whether that keeps bitmaps.
func (t *Table) MakesBitmapsOfLiveRows() bool {
	cache := &t.values.liveRows
	cache.noteChecks(cache.of(t.Head()), 1<<30)
	return cache.flat.Load() != nil
}
