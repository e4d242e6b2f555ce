package table

import (
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// liveRows says quickly whether a seq is a live row of one snapshot. It is immutable, and refers to no row's values.
type liveRows struct {
	snapshotID uint64
	// lasts has the last seq of each part.
	lasts []uint64
	parts []livePart
}

type livePart struct {
	first uint64
	// stored is empty if the chunk has every seq from its first to its last.
	stored, older, recent chunk.Seqs
}

func newLiveRows(s *Snapshot) *liveRows {
	parts := s.Lists[Live].Parts
	l := &liveRows{snapshotID: s.ID, lasts: make([]uint64, len(parts)), parts: make([]livePart, len(parts))}
	for i, p := range parts {
		l.lasts[i] = p.Seqs.Max()
		l.parts[i] = livePart{first: p.Seqs.Min(), older: p.Older.Seqs, recent: p.Recent.Seqs}
		if l.lasts[i]-l.parts[i].first >= uint64(p.Rows) {
			l.parts[i].stored = p.Seqs
		}
	}
	return l
}

func (l *liveRows) contains(seq uint64) bool {
	low, high := 0, len(l.lasts)
	for low < high {
		if middle := (low + high) / 2; l.lasts[middle] < seq {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == len(l.parts) {
		return false
	}
	p := &l.parts[low]
	return seq >= p.first && (p.stored.IsZero() || p.stored.Contains(seq)) &&
		!p.older.Contains(seq) && !p.recent.Contains(seq)
}
