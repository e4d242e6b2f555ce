package keyindex

// Prefers reports whether e, which has just arrived, takes the key from winner.
func (r Rule) Prefers(e, winner Entry) bool { return r.prefers(e, winner) }
