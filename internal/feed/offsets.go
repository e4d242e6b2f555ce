package feed

import (
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// A place in any source is a list of offsets that only rise, one for each of its partitions.

// End is where a source ended when it was asked.
type End struct {
	// AskedAt is when the question was sent. The source had everything up to Offsets no later than its answer.
	AskedAt time.Time
	// SourceID and SourceCluster are as in table.Progress.
	SourceID, SourceCluster string
	Offsets                 []int64
}

// Retention is how much of a source could be read again.
type Retention struct {
	// IsGone is set if the source that was asked about no longer exists.
	IsGone bool
	// Oldest has the first offset that each partition still has. It is nil if the source drops nothing that is needed.
	Oldest []int64
	// Lasts is how long a reader may stay behind and miss nothing. Reason says what happens then.
	Lasts  time.Duration
	Reason string
}

// Offsets returns the next offset that a table will read from each partition.
func Offsets(p table.Progress) []int64 {
	offsets := make([]int64, len(p.Positions))
	for i, position := range p.Positions {
		offsets[i] = position.Offset
	}
	return offsets
}

// Reaches reports whether the offsets have reached the ends in every partition.
func Reaches(offsets, ends []int64) bool {
	for partition, end := range ends {
		if end > 0 && (partition >= len(offsets) || offsets[partition] < end) {
			return false
		}
	}
	return true
}

// Covers is Reaches for a table's progress.
func Covers(p table.Progress, ends []int64) bool { return Reaches(Offsets(p), ends) }
