package table

import (
	"context"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// After returns the snapshot that follows s, and waits for its commit if it must.
// It returns ErrNoSnapshot if s has lost its files, and ErrClosed after Close.
func (t *Table) After(ctx context.Context, s *Snapshot) (*Snapshot, error) {
	for {
		t.mu.RLock()
		n, changed, closed := number(s.ID), t.changed, t.closed
		expired := n < t.Head().Oldest
		var later []*commit
		if !expired {
			later = t.history.since(n)
		}
		t.mu.RUnlock()
		switch {
		case expired:
			return nil, ErrNoSnapshot
		case len(later) > 0:
			next, _ := s.apply(later[0])
			return next, nil
		case closed:
			return nil, ErrNotOwner
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Diff returns the rows that l has and a later list lacks, and the reverse.
// It costs what changed, and not what the lists hold.
func (l List) Diff(later List) (gone, come chunk.Seqs) {
	before := make(map[uint64]Part, len(l.Parts))
	for _, p := range l.Parts {
		before[p.ID] = p
	}
	for _, p := range later.Parts {
		was, kept := before[p.ID]
		delete(before, p.ID)
		switch {
		case !kept:
			come = come.Or(p.Alive())
		case was.Older.At != p.Older.At:
			gone = gone.Or(p.Superseded().AndNot(was.Superseded()))
		case was.Recent.At != p.Recent.At:
			gone = gone.Or(p.Recent.Seqs.AndNot(was.Recent.Seqs))
		}
	}
	for _, retired := range before {
		gone = gone.Or(retired.Alive())
	}
	return gone.AndNot(come), come.AndNot(gone)
}
