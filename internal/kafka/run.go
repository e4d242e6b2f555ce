package kafka

import (
	"sync"

	"github.com/frazil-io/frazil/internal/column"
)

// RunBytes is about what a full run holds.
const RunBytes = 1 << 20

// A run ends between two batches if it can, since a batch that is half read keeps its decompressor.
const (
	// It starts no further batch once it has reached either of these.
	enoughRunBytes   = RunBytes * 3 / 4
	enoughRunRecords = 4096
	// It ends inside a batch with the record that takes it past this.
	maxRunBytes = RunBytes * 3 / 2
)

// Run is about a megabyte of a topic's committed records, each partition's in offset
// order. It is the unit of parallel decoding.
type Run struct {
	// Records may be empty.
	Records []column.Record
	// Reached gives the partitions' positions after the run. That may be far past
	// their last records, because log compaction, aborted transactions and their
	// markers all leave gaps. It may also be inside a batch.
	Reached []Reached
	// Compacted is set if the run passes an offset that the log no longer holds.
	// Markers and aborted records that are in the log do not set it.
	Compacted bool

	bytes  int
	buffer []byte // holds the keys and values that fit
	// packedBytes and plainBytes measure the batches that the run has finished, as fetched and decompressed.
	packedBytes, plainBytes int
}

// Reached is a partition's position, and its last stable offset at the time.
type Reached struct {
	Partition int32
	Position  Position
	StableEnd int64
}

var runs = sync.Pool{New: func() any { return &Run{buffer: make([]byte, 0, maxRunBytes)} }}

// Bytes returns how much memory the run's records hold. That is at most one and a
// half times RunBytes, and one more record.
func (run *Run) Bytes() int { return run.bytes }

// Release lets a later run use the memory of this one, and of its records.
func (run *Run) Release() {
	clear(run.Records)
	*run = Run{Records: run.Records[:0], Reached: run.Reached[:0], buffer: run.buffer[:0]}
	runs.Put(run)
}

func (run *Run) hasEnough() bool {
	return run.bytes >= enoughRunBytes || len(run.Records) >= enoughRunRecords
}

func (run *Run) isFull() bool { return run.bytes >= maxRunBytes }

// allocate returns memory that lasts until the run is released.
func (run *Run) allocate(bytes int) []byte {
	run.bytes += bytes
	start := len(run.buffer)
	if start+bytes > cap(run.buffer) {
		return make([]byte, bytes)
	}
	run.buffer = run.buffer[:start+bytes]
	return run.buffer[start : start+bytes : start+bytes]
}

func (run *Run) add(record column.Record) {
	run.Records = append(run.Records, record)
	run.bytes += recordBytes
}

func (run *Run) noteExpansion(packedBytes, plainBytes int) {
	run.packedBytes += packedBytes
	run.plainBytes += plainBytes
}

func (run *Run) setReached(r Reached) {
	if last := len(run.Reached) - 1; last >= 0 && run.Reached[last].Partition == r.Partition {
		run.Reached = run.Reached[:last]
	}
	run.Reached = append(run.Reached, r)
}
