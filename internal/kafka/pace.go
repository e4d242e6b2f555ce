package kafka

// Pace is how much is fetched for a stream. An owner slows its stream down so that another goes first.
type Pace uint8

// The paces.
const (
	// ReadAhead keeps the stream's queue full. Every stream begins with it.
	ReadAhead Pace = iota
	// Trickle fetches a little, and only when the queue is empty.
	Trickle
	// Hold fetches nothing. The stream loses its queue if others need the memory, and fetches it again later.
	Hold
)

// trickleShare is what the size of a fetch is divided by for a stream that trickles.
const trickleShare = 8

// SetPace changes the stream's pace. Only its owner may call it.
func (s *Stream) SetPace(pace Pace) {
	if pace == s.pace {
		return
	}
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.pace = pace
	s.client.wakeFetchers()
}

// paceAllowsFetch reports whether the stream's pace lets another fetch begin.
func (s *Stream) paceAllowsFetch() bool {
	return s.pace == ReadAhead || s.pace == Trickle && s.queuedBytes == 0 && s.backlogFetches == 0
}

// evictHeldStreams drops the queues of streams on hold for as long as the budget is crowded.
func (f *fetcher) evictHeldStreams() {
	for p := range f.partitions {
		if !f.client.budget.isCrowded() {
			return
		}
		if s := p.stream; s.pace == Hold && !s.reading && s.queuedBytes > 0 {
			s.evict()
		}
	}
}
