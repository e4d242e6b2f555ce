package chunk

// From returns up to limit seqs in rising order, from the first that is at least first.
func (s Seqs) From(first uint64, limit int) []uint64 {
	if s.IsZero() {
		return nil
	}
	seqs, rest := make([]uint64, 0, min(int64(limit), s.Len())), s.bits.Iterator()
	rest.AdvanceIfNeeded(first)
	for len(seqs) < limit && rest.HasNext() {
		seqs = append(seqs, rest.Next())
	}
	return seqs
}
