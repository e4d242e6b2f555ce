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

// UpTo returns the seqs that are at most last.
func (s Seqs) UpTo(last uint64) Seqs {
	if s.IsZero() || last >= s.Max() {
		return s
	}
	bits := s.bits.Clone()
	bits.RemoveRange(last+1, s.Max()+1)
	return wrap(bits)
}
