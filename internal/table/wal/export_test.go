package wal

const OverfullBytes = overfullBytes

// Waiting returns how many appends wait for the next sync.
func (l *Log) Waiting() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.forming == nil {
		return 0
	}
	return len(l.forming.records)
}
