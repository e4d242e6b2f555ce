package feed

// Pace is how fast a feed may fill its table. A table that is being filled gives
// way while a reader waits for another, which then has the fetches, the memory and the CPU.
type Pace uint8

// The paces.
const (
	// FullSpeed is the pace of every table that does not give way.
	FullSpeed Pace = iota
	// Hold means that the feed finishes the batches that it has begun, and begins no other.
	Hold
	// OneBatch is the turn that a table on hold gets now and then. It ends when the feed reports that it has moved.
	OneBatch
)
