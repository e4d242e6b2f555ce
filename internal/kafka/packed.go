package kafka

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
)

const (
	// minPackedBytes is the least that is worth unpacking in another goroutine, as it is expected to be once unpacked.
	minPackedBytes = RunBytes / 8
	// maxPackedBytes leaves a run some room for batches that expand more than the last ones did.
	maxPackedBytes = maxRunBytes - maxRunBytes/16
	// An expansion is the size of batches once decompressed, divided by their size as fetched, times expansionUnit.
	expansionUnit = 64
)

// Packed is whole batches that have been taken from a stream, still compressed, and are expected to fill one run. Each
// Packed may be unpacked by a goroutine of its own, while the stream's owner takes the next.
//
// Only unpacking shows how large the records are. So Unpack may leave some batches, which Next then reads. Their
// records come before anything that was taken from the stream later.
type Packed struct {
	stream *Stream
	pieces []*piece
	// expectedBytes and records measure the run that the batches are expected to give.
	expectedBytes, records int
	err                    error
}

// NextPacked takes the next batches without unpacking them. It returns nil if they are few, or may not fit in
// a run, and Next is then the way to go on.
func (s *Stream) NextPacked() *Packed {
	expansion := int(s.expansion.Load())
	if expansion == 0 {
		return nil
	}
	queue, _ := s.startReading()
	packed, finished := &Packed{stream: s}, 0
	if isWorthPacking(queue, expansion) {
		for finished < len(queue) && packed.takeFrom(queue[finished], expansion) {
			finished++
		}
	}
	if len(packed.pieces) == 0 {
		s.cancelReading()
		return nil
	}
	s.finishReading(finished, nil)
	return packed
}

func isWorthPacking(queue []*piece, expansion int) bool {
	bytes := 0
	for i := 0; i < len(queue) && bytes < minPackedBytes; i++ {
		bytes += len(queue[i].batches) * expansion / expansionUnit
	}
	return bytes >= minPackedBytes
}

// takeFrom takes batches from the start of a piece, and reports whether it took all.
func (k *Packed) takeFrom(p *piece, expansion int) bool {
	if p.reader != nil || p.gapEnd != nil {
		return false
	}
	taken := *p
	taken.aborting = maps.Clone(p.aborting)
	for len(p.batches) > 0 && k.expectedBytes < enoughRunBytes && k.records < enoughRunRecords {
		b := firstBatch(p.batches)
		if !b.hasHeader() {
			break
		}
		count := max(int(b.int32At(recordCountAt)), 0)
		bytes := len(b)*expansion/expansionUnit + count*recordBytes
		if k.expectedBytes+bytes > maxPackedBytes {
			break
		}
		k.expectedBytes += bytes
		k.records += count
		p.holdsCommittedRecords(b) // What is left of the piece must know which transactions are open.
		p.from = max(p.from, b.end().Offset)
		p.batches = p.batches[len(b):]
	}
	taken.batches = taken.batches[:len(taken.batches)-len(p.batches)]
	if len(taken.batches) > 0 {
		k.pieces = append(k.pieces, &taken)
	}
	return p.finished()
}

// Bytes returns about how much memory the run will hold.
func (k *Packed) Bytes() int { return k.expectedBytes }

// Unpack returns a run of the first batches, usually all. It holds at most one and a half times RunBytes.
func (k *Packed) Unpack() *Run {
	run := runs.Get().(*Run)
	for !k.Finished() && k.pieces[0].tryReadWhole(run, k.stream.client.maxRecordBytes) {
		k.dropFinished()
	}
	for _, p := range k.pieces {
		// The copy lets go of the rest of the answer, which the stream's budget may no longer count.
		p.batches = bytes.Clone(p.batches)
	}
	k.stream.learnExpansion(run)
	return run
}

// Finished reports whether there is nothing more for Next to give.
func (k *Packed) Finished() bool { return len(k.pieces) == 0 && k.err == nil }

// Next is Stream.Next for what Unpack has left. After an error, the stream is of no more use.
func (k *Packed) Next() (*Run, error) {
	if len(k.pieces) == 0 {
		return nil, k.err
	}
	run := runs.Get().(*Run)
	for len(k.pieces) > 0 && !run.hasEnough() {
		if err := k.pieces[0].read(run, k.stream.client.maxRecordBytes); err != nil {
			k.pieces, k.err = nil, fmt.Errorf("read topic %s: %w", k.stream.topic.Name, err)
			break
		}
		k.dropFinished()
	}
	k.stream.learnExpansion(run)
	return run, nil
}

func (k *Packed) dropFinished() {
	if k.pieces[0].finished() {
		k.pieces = slices.Delete(k.pieces, 0, 1)
	}
}

func (s *Stream) learnExpansion(run *Run) {
	if run.packedBytes > 0 {
		s.expansion.Store(int64(1 + run.plainBytes*expansionUnit/run.packedBytes))
	}
}
