package rowstore

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/pierrec/lz4/v4"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/disk"
)

// Cursor reads the rows of one generation. It keeps the last block that it read, so rising seqs read each block
// once. It belongs to one goroutine.
type Cursor struct {
	store      *Store
	generation uint64

	// block holds the rows of that block of the segment, unless segment is nil.
	segment           *Segment
	number            int
	block, compressed []byte
}

var cursors = sync.Pool{New: func() any { return new(Cursor) }}

// Cursor returns a cursor, which the caller must close. It finds nothing while the store is of another generation.
func (s *Store) Cursor(generation uint64) *Cursor {
	c := cursors.Get().(*Cursor)
	c.store, c.generation = s, generation
	return c
}

// Close ends the use of the cursor, and of the last row that it returned.
func (c *Cursor) Close() {
	c.store, c.segment = nil, nil
	cursors.Put(c)
}

// Get returns the row with the seq, which lasts until the next call, or nil if the store lacks it. covered reports
// whether the store has the seq's range. If it has, a missing row is too large, or was not live.
//
// A segment that turns out to be damaged is removed, and so covers nothing.
func (c *Cursor) Get(seq uint64) (row column.EncodedRow, covered bool) {
	row, segment, covered := c.store.locate(c.generation, seq)
	if segment == nil {
		return row, covered
	}
	if !segment.wasRead.Load() { // writing the flag for every row would make the cores contend for it
		segment.wasRead.Store(true)
	}
	number := segment.blockOf(seq)
	at := segment.First + uint64(segment.blocks[number].Seq)
	if segment != c.segment || number != c.number {
		if err := c.readBlock(segment, number, at); err != nil {
			if !isAboutDescriptors(err) {
				c.store.Remove(segment)
				c.store.config.OnDamage()
			}
			return nil, false
		}
	}
	for rest := c.block; len(rest) > 0 && at <= seq; {
		distance, n := binary.Uvarint(rest)
		size, m := binary.Uvarint(rest[n:])
		at += distance
		rest = rest[n+m:]
		if at == seq && size > 0 {
			return rest[:size:size], true
		}
		rest = rest[size:]
	}
	return nil, true
}

// isAboutDescriptors reports whether a read failed only because its file was closed, or could not be opened yet.
func isAboutDescriptors(err error) bool {
	return errors.Is(err, fs.ErrClosed) || disk.IsOutOfDescriptors(err)
}

func (c *Cursor) readBlock(segment *Segment, number int, firstSeq uint64) error {
	c.segment = nil
	file, err := c.store.config.Limits.files.open(c.store.config.FS, segment)
	if err != nil {
		return err
	}
	var start uint32
	if number > 0 {
		start = segment.blocks[number-1].End
	}
	size := int(segment.blocks[number].End - start)
	c.compressed = slices.Grow(c.compressed[:0], size)[:size]
	if _, err := file.ReadAt(c.compressed, int64(start)); err != nil {
		return err
	}
	if blockChecksum(firstSeq, c.compressed) != binary.LittleEndian.Uint32(c.compressed) {
		return errDamaged
	}
	size = int(binary.LittleEndian.Uint32(c.compressed[checksumBytes:]))
	c.block = slices.Grow(c.block[:0], size)[:size]
	if _, err := lz4.UncompressBlock(c.compressed[blockHeaderBytes:], c.block); err != nil {
		return err
	}
	c.segment, c.number = segment, number
	return nil
}
