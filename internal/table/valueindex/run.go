package valueindex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"
)

// A run's entries are sorted by value and then by seq. They are in blocks, of which a search reads one. Blocks are
// grouped in sections, which have a checksum each. A section ends with a directory: for each block, its offset, and the
// four bytes of its first value that follow those which the first values of all the section's blocks share.
//
// An entry starts with a varint. If that is sameValue, the distance from the seq before follows. Otherwise the
// entry has the length and the bytes of the part of its value that it does not share with the entry before, and then
// its seq: whole after startsBlock, and as a signed distance after sharesBytes plus the number of shared bytes.
const (
	sameValue   = 0
	startsBlock = 1
	sharesBytes = 2

	blockEntries  = 32
	blockBytes    = 512
	sectionBlocks = 128
	sectionBytes  = 32 << 10
	// directoryBytes is the size of one block in a directory.
	directoryBytes = 6
)

// ErrDamaged means that a file of an index is not as it was written.
var ErrDamaged = errors.New("the index is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Contents describes what a run holds.
type Contents struct {
	// The run covers the seqs from First up to End. It has the entries of at most Rows rows, which include all
	// of those that are live in the snapshot with the id AsOf.
	First, End uint64
	Rows       int64
	AsOf       uint64
	// LiveMillis is a time at which none of those rows had been superseded.
	LiveMillis int64
	// Doubtful counts the entries of doubtful rows. Writing the run sets it.
	Doubtful int64
}

// Run is an immutable list of entries, in memory or in a file.
type Run struct {
	Contents
	// Bytes is its size.
	Bytes int64

	index    *Index
	sections []section
	// heads has the head of each section's first value, after the sharedBytes that they all start with.
	heads       []uint64
	sharedBytes int
	// data has the sections of a run in memory.
	data []byte
	// path is empty for a run in memory. mapped is nil until a search has mapped that file.
	path   string
	mapped atomic.Pointer[mappedFile]

	// holders counts the versions that have the run, and whoever has made it. The last of them
	// frees it, and removes its file unless that is to be kept.
	holders   atomic.Int32
	keepsFile atomic.Bool
	isDamaged atomic.Bool
	// seenLiveMillis is a later value for LiveMillis, which the file does not have.
	seenLiveMillis atomic.Int64
}

// section says where a section is, and with which entry it starts.
type section struct {
	first               Position
	offset              int64
	bytes, checksum     uint32
	blocks, sharedBytes uint16
}

// Position is a place in the order of an index.
type Position struct {
	// Value is encoded.
	Value []byte
	Seq   uint64
}

// follows reports whether the position comes after the entry.
func (p *Position) follows(value []byte, seq uint64) bool {
	order := bytes.Compare(value, p.Value)
	return order < 0 || order == 0 && seq < p.Seq
}

// headOf returns the first bytes of a value as a number. Of two values with different heads, the one with
// the lower head comes first. So most comparisons need not wait for the values themselves to come from memory.
func headOf(value []byte) uint64 {
	var head [headBytes]byte
	copy(head[:], value)
	return binary.BigEndian.Uint64(head[:])
}

func sharedLength(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func (r *Run) setSections(sections []section) {
	r.sections, r.heads = sections, make([]uint64, len(sections))
	if len(sections) > 0 {
		r.sharedBytes = sharedLength(sections[0].first.Value, sections[len(sections)-1].first.Value)
	}
	for i := range sections {
		r.heads[i] = headOf(sections[i].first.Value[r.sharedBytes:])
	}
}

// IsInMemory reports whether the run has no file.
func (r *Run) IsInMemory() bool { return r.path == "" }

// Path returns where the run's file is.
func (r *Run) Path() string { return r.path }

// IsDamaged reports whether a read of the run has failed.
func (r *Run) IsDamaged() bool { return r.isDamaged.Load() }

// NoteLive records that none of the run's rows had been superseded at a time.
func (r *Run) NoteLive(millis int64) { r.seenLiveMillis.Store(millis) }

// LastLiveMillis returns the latest time at which none of the run's rows is known to have been superseded.
func (r *Run) LastLiveMillis() int64 { return max(r.LiveMillis, r.seenLiveMillis.Load()) }

// Release ends the hold of whoever has made the run. It may be called on a nil run.
func (r *Run) Release() {
	if r == nil || r.holders.Add(-1) > 0 {
		return
	}
	if r.IsInMemory() {
		r.index.config.Limits.runBytes.Add(-r.Bytes)
		return
	}
	if m := r.mapped.Load(); m != nil {
		r.unmap(m)
	}
	if !r.keepsFile.Load() {
		r.index.config.Remove(r.path)
	}
}

// view returns a section's bytes, once they have matched their checksum. If there is a buffer, a file's bytes are
// read into that, so that they add nothing to the memory of the process.
func (r *Run) view(i int, buffer *[]byte) ([]byte, error) {
	s := &r.sections[i]
	if r.IsInMemory() {
		return r.data[s.offset:][:s.bytes], nil
	}
	m := r.mapped.Load()
	if m == nil || buffer != nil {
		return r.readSection(s, buffer)
	}
	data := m.data[s.offset:][:s.bytes]
	if !m.isChecked[i].Load() {
		if err := r.check(s, data); err != nil {
			return nil, err
		}
		m.isChecked[i].Store(true)
	}
	return data, nil
}

func (r *Run) check(s *section, data []byte) error {
	if crc32.Checksum(data, castagnoli) == s.checksum {
		return nil
	}
	return r.noteDamage(fmt.Errorf("the section at byte %d has the wrong checksum", s.offset))
}

func (r *Run) noteDamage(cause error) error {
	r.isDamaged.Store(true)
	return fmt.Errorf("%w: %s: %w", ErrDamaged, r.path, cause)
}
