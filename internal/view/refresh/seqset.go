package refresh

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// seqSet collects seqs in about a bit each.
type seqSet struct {
	bits roaring64.Bitmap
	// hasRepeat is set if a seq was added twice.
	hasRepeat bool
}

// add ignores zero.
func (s *seqSet) add(seq uint64) {
	if seq != 0 && !s.bits.CheckedAdd(seq) {
		s.hasRepeat = true
	}
}

// finish returns the seqs. None may be added afterwards.
func (s *seqSet) finish() chunk.Seqs { return chunk.SeqsIn(&s.bits) }
