package memory

// Waiting returns how many loans wait for room.
func (l *Lender) Waiting() int {
	if l == nil {
		return 0
	}
	return int(l.small.waiters.Load() + l.large.waiters.Load())
}
