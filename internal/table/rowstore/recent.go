package rowstore

import (
	"bytes"
	"slices"
	"sort"
	"sync"

	"github.com/frazil-io/frazil/internal/column"
)

// This file keeps a store's newest rows in memory. A key that was written is likely to be read and written again
// soon, and a table that commits often would otherwise need a file for each commit.

// batch is rows that the table accepted together, encoded and not compressed. It is immutable.
type batch struct {
	first uint64
	// The row with the seq first+i is data[offsets[i]:offsets[i+1]]. That is empty if the batch has no such row.
	offsets []uint32
	data    []byte
	millis  int64
	// order counts the batches that any store had kept before this one.
	order uint64
}

func (b *batch) bytes() int64 {
	const overhead = 160
	return int64(overhead + 4*len(b.offsets) + len(b.data))
}

// row reports whether the seq, which is not below the batch's first, is in its range. The row may be nil even so.
func (b *batch) row(seq uint64) (row []byte, covered bool) {
	i := seq - b.first
	if i >= uint64(len(b.offsets)-1) {
		return nil, false
	}
	if from, to := b.offsets[i], b.offsets[i+1]; from < to {
		return b.data[from:to:to], true
	}
	return nil, true
}

const maxPooledBytes = 4 << 20

var encodingBuffers = sync.Pool{New: func() any { return new([]byte) }}

func encodeBatch(rows column.Rows) batch {
	seqs, encoder := rows.Seqs(), column.NewRowEncoder(rows)
	offsets := make([]uint32, 1, seqs[len(seqs)-1]-seqs[0]+2)
	buffer := encodingBuffers.Get().(*[]byte)
	data := (*buffer)[:0]
	for i, seq := range seqs {
		start := len(data)
		for int64(len(offsets)) <= seq-seqs[0] {
			offsets = append(offsets, uint32(start))
		}
		data = encoder.Append(data, i)
		if len(data)-start > MaxRowBytes {
			data = data[:start]
		}
		offsets = append(offsets, uint32(len(data)))
	}
	b := batch{first: uint64(seqs[0]), offsets: offsets, data: bytes.Clone(data)}
	if cap(data) <= maxPooledBytes {
		*buffer = data
		encodingBuffers.Put(buffer)
	}
	return b
}

// Keep adds the table's next upserts to the rows in memory, at the time millis. They replace any from their first
// seq on. To make room it drops the oldest rows of any store.
func (s *Store) Keep(rows column.Rows, millis int64) {
	b, limits := encodeBatch(rows), s.config.Limits
	b.millis = millis
	limits.mu.Lock()
	defer limits.mu.Unlock()
	s.dropBatchesLocked(s.batchesUpToLocked(b.first-1), len(s.batches))
	if s.closed || !limits.makeRoomLocked(b.bytes()) {
		s.dropBatchesLocked(0, len(s.batches)) // so that the rows in memory have no gap
		return
	}
	if len(s.batches) == 0 {
		limits.holders = append(limits.holders, s)
	}
	b.order = limits.batchesKept
	limits.batchesKept++
	limits.batchBytes += b.bytes()
	s.batches = append(s.batches, b)
}

// ForgetFrom drops from memory the batches that start at the seq or later, because they will not be committed.
func (s *Store) ForgetFrom(seq uint64) {
	s.config.Limits.mu.Lock()
	defer s.config.Limits.mu.Unlock()
	s.dropBatchesLocked(s.batchesUpToLocked(seq-1), len(s.batches))
}

// ForgetKeptBefore drops from memory the rows that were kept before the time.
func (s *Store) ForgetKeptBefore(millis int64) {
	s.config.Limits.mu.Lock()
	defer s.config.Limits.mu.Unlock()
	s.dropBatchesLocked(0, sort.Search(len(s.batches), func(i int) bool { return s.batches[i].millis >= millis }))
}

// InMemory reports whether memory has every row from the seq on, and if so whether they take so much
// of it that they should be written to a segment before they are dropped.
func (s *Store) InMemory(from uint64) (all, many bool) {
	limits := s.config.Limits
	limits.mu.RLock()
	defer limits.mu.RUnlock()
	if len(s.batches) == 0 || s.batches[0].first > from {
		return false, false
	}
	room := min(MaxSegmentBytes, limits.memoryBytes/2)
	for i := s.batchesUpToLocked(from) - 1; i < len(s.batches) && room > 0; i++ {
		room -= s.batches[i].bytes()
	}
	return true, room <= 0
}

// batchesUpToLocked counts the batches that start at the seq or earlier.
func (s *Store) batchesUpToLocked(seq uint64) int {
	return sort.Search(len(s.batches), func(i int) bool { return s.batches[i].first > seq })
}

// dropBatchesLocked drops s.batches[from:to], which must be the oldest or the newest.
func (s *Store) dropBatchesLocked(from, to int) {
	if from == to {
		return
	}
	limits := s.config.Limits
	for i := from; i < to; i++ {
		limits.batchBytes -= s.batches[i].bytes()
	}
	clear(s.batches[from:to])
	if from == 0 {
		s.batches = s.batches[to:]
	} else {
		s.batches = s.batches[:from]
	}
	if len(s.batches) == 0 {
		s.batches = nil
		limits.holders = slices.DeleteFunc(limits.holders, func(holder *Store) bool { return holder == s })
	}
}
