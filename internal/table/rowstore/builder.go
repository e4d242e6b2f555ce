package rowstore

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/pierrec/lz4/v4"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/disk"
)

const writeBytes = 256 << 10

// Builder writes one segment. It is given every live row of a range of seqs, in order.
type Builder struct {
	store   *Store
	segment *Segment
	file    disk.WriteFile
	err     error

	block      []byte // the rows that are not compressed yet
	blockFirst uint64
	compressor lz4.Compressor
	unwritten  []byte
	fileBytes  int
}

// NewBuilder starts a segment of rows that were all live at the time liveMillis. The caller must call
// Finish or Abandon.
func (s *Store) NewBuilder(liveMillis int64) (*Builder, error) {
	s.config.Limits.mu.Lock()
	segment := &Segment{Contents: Contents{Generation: s.generation, LiveMillis: liveMillis}, path: s.path(s.nextNumber)}
	s.nextNumber++
	s.config.Limits.mu.Unlock()
	file, err := s.config.FS.Create(segment.path)
	if err != nil {
		s.config.Remove(segment.path)
		return nil, err
	}
	return &Builder{store: s, segment: segment, file: file}, nil
}

// Add adds the next row, and reports whether it could. If not, the segment is full or has failed, and must end.
// A row that is nil or too large is counted, and not stored.
func (b *Builder) Add(seq uint64, row column.EncodedRow) bool {
	segment := b.segment
	if segment.Rows == 0 {
		segment.First = seq
	}
	if b.err != nil || segment.Bytes >= MaxSegmentBytes || seq-segment.First > MaxSeqDistance {
		return false
	}
	if len(row) > MaxRowBytes {
		row = nil
	}
	if len(b.block) > 0 && len(b.block)+len(row) > blockBytes {
		b.endBlock()
	}
	start := len(b.block)
	if start == 0 {
		b.blockFirst, segment.Last = seq, seq
	}
	b.block = binary.AppendUvarint(b.block, seq-segment.Last)
	b.block = append(binary.AppendUvarint(b.block, uint64(len(row))), row...)
	segment.Last = seq
	segment.Rows++
	segment.Bytes += int64(len(b.block) - start)
	return true
}

func (b *Builder) endBlock() {
	start := len(b.unwritten)
	b.unwritten = slices.Grow(b.unwritten, blockHeaderBytes+lz4.CompressBlockBound(len(b.block)))
	stored := b.unwritten[start:cap(b.unwritten)]
	size, _ := b.compressor.CompressBlock(b.block, stored[blockHeaderBytes:]) // it cannot fail with that much room
	stored = stored[:blockHeaderBytes+size]
	binary.LittleEndian.PutUint32(stored[checksumBytes:], uint32(len(b.block)))
	binary.LittleEndian.PutUint32(stored, blockChecksum(b.blockFirst, stored))
	b.block = b.block[:0]
	b.unwritten = b.unwritten[:start+len(stored)]
	b.fileBytes += len(stored)
	b.segment.blocks = append(b.segment.blocks, blockRef{uint32(b.blockFirst - b.segment.First), uint32(b.fileBytes)})
	if len(b.unwritten) >= writeBytes {
		b.write()
	}
}

func (b *Builder) write() {
	if b.err == nil {
		_, b.err = b.file.Write(b.unwritten)
	}
	b.unwritten = b.unwritten[:0]
}

// ErrRefused means that a store had no memory for a new segment, or has been closed or emptied since it began.
var ErrRefused = errors.New("the row store cannot take the segment")

// Finish puts the segment, which must have a row, in place of those that it overlaps. After an error its file is gone.
func (b *Builder) Finish() error {
	if len(b.block) > 0 {
		b.endBlock()
	}
	b.segment.blocks = slices.Clone(b.segment.blocks) // without its spare room
	b.unwritten = b.segment.appendTrailer(b.unwritten, b.store.config.TableUUID)
	b.write()
	err := errors.Join(b.err, b.file.Close())
	if err == nil && !b.store.add(b.segment) {
		err = ErrRefused
	}
	if err != nil {
		b.store.config.Remove(b.segment.path)
	}
	return err
}

// Abandon removes the unfinished file.
func (b *Builder) Abandon() {
	_ = b.file.Close()
	b.store.config.Remove(b.segment.path)
}
