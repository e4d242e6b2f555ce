package refresh

import "github.com/frazil-io/frazil/internal/table/chunk"

// seqSet collects seqs in about a bit each.
type seqSet struct {
	seqs   chunk.Seqs
	recent []uint64
	// added counts a seq each time that it was added.
	added int64
}

// add ignores zero.
func (s *seqSet) add(seq uint64) {
	const maxRecent = 64 << 10
	if seq == 0 {
		return
	}
	s.recent = append(s.recent, seq)
	s.added++
	if len(s.recent) == maxRecent {
		s.all()
	}
}

func (s *seqSet) all() chunk.Seqs {
	s.seqs, s.recent = s.seqs.Or(chunk.SeqsOf(s.recent)), s.recent[:0]
	return s.seqs
}
