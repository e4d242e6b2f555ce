package kafka

import (
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"
)

// budget bounds the memory of fetched batches, from when an answer starts to
// arrive until its records have been read. The client's lock guards it.
//
// A broker always sends a whole batch, even one that is larger than what was asked
// for. An answer or a piece of more than a quarter of the limit is therefore held
// outside the limit, and only one at a time.
type budget struct {
	limit int
	freed *sync.Cond

	used    int
	large   int // how many are held outside the limit
	waiting int // answers that wait for room
	// openBatches counts the streams that keep a decompressor from one run to the next.
	openBatches int
	// refusedBatch is set when a stream could not keep its decompressor.
	refusedBatch bool
}

// fetchBytes is the most that one fetch of backlog asks for.
// A read from tiered storage or an object store takes about as long whatever its size, so larger is faster.
func (b *budget) fetchBytes() int { return min(8<<20, b.limit/8) }

// streamBytes is what one stream may have waiting or asked for.
func (b *budget) streamBytes() int { return 3 * b.fetchBytes() }

// maxOpenBatches allows for decompressors with a history of 8 MiB.
func (b *budget) maxOpenBatches() int { return 1 + b.limit/minHistoryBytes }

// isCrowded reports whether the rest of the budget is reserved for streams that have nothing to read.
func (b *budget) isCrowded() bool { return b.used >= b.limit/2 }

// pollContention reports whether some stream is short of memory, or has been since the last call.
func (b *budget) pollContention() bool {
	contended := b.waiting > 0 || b.isCrowded() || b.refusedBatch
	b.refusedBatch = false
	return contended
}

func (b *budget) isLarge(bytes int) bool { return bytes > b.limit/4 }

// checkSize refuses an answer that there will never be room for.
func (b *budget) checkSize(bytes int) error {
	if most := 8 * b.limit; bytes > most {
		return fmt.Errorf("a batch of about %s is larger than the %s that memory_limit allows: raise memory_limit",
			humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(most)))
	}
	return nil
}

// priority decides how full the budget may be when an answer is let in.
type priority int

const (
	// readAhead is for the backlog of a stream that still has something to read.
	readAhead priority = iota
	// starved is for the backlog of a stream that has nothing to read.
	starved
	// newRecords is for the tail. It may use all that is left, so that backfills do not delay reads.
	newRecords
)

// admits reports whether an answer may be read now.
func (b *budget) admits(bytes int, p priority) bool {
	switch {
	case b.isLarge(bytes):
		return b.large == 0 && b.used < b.limit*3/4
	case p == newRecords:
		return b.used+bytes <= b.limit
	case p == starved:
		return b.used < b.limit*3/4
	default:
		return !b.isCrowded()
	}
}

func (b *budget) take(bytes int) {
	if b.isLarge(bytes) {
		b.large++
	} else {
		b.used += bytes
	}
}

// give returns the bytes of one call of take.
func (b *budget) give(bytes int) {
	if b.isLarge(bytes) {
		b.large--
	} else {
		b.used -= bytes
	}
	if b.waiting > 0 {
		b.freed.Broadcast()
	}
}
