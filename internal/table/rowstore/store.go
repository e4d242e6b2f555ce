// Package rowstore finds a table's rows by seq, in microseconds. A Parquet chunk cannot: one row costs it a page
// of every column.
//
// A Store holds copies of rows, so it may lack any of them, and its user then reads the chunk. The newest rows are
// in memory. The others are in segments: files that each cover a range of seqs, and hold the rows of that range
// which were live when the file was written. Nothing here refers to a chunk, so compaction invalidates nothing.
//
// A seq's row changes only when its table is rewritten or rebuilt. That starts a new generation, and empties the
// store. The package knows nothing of snapshots: its owner says which segments to write, and which to remove.
package rowstore

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/system/disk"
)

const (
	// Suffix ends the name of every segment's file.
	Suffix = ".rows"
	// MaxRowBytes is the largest row that a store holds. A larger one fills Parquet pages by itself, and so is
	// as quick to read from its chunk.
	MaxRowBytes = 256 << 10
)

// Config says where a store's files are.
type Config struct {
	FS  disk.FS
	Dir string
	// TableUUID tells the table's files from those of an earlier table in the same directory.
	TableUUID string
	Limits    *Limits
	// Remove removes a file, now or later.
	Remove func(path string)
	// OnDamage is called after a reader has removed a damaged segment.
	OnDamage func()
}

// Store is the row store of one table. It is safe for concurrent use.
type Store struct {
	config Config

	// These are guarded by the lock of config.Limits.
	generation uint64
	closed     bool
	batches    []batch    // in seq order
	segments   []*Segment // in seq order, and with no overlap. The slice is replaced, and never changed.
	nextNumber uint64     // of the next file
}

// New returns an empty store.
func New(config Config) *Store { return &Store{config: config} }

func (s *Store) path(number uint64) string {
	return filepath.Join(s.config.Dir, fmt.Sprintf("%016x%s", number, Suffix))
}

// Load takes over the files that an earlier process left. It removes each that cannot be read, is not of the
// generation, or has seqs from nextSeq on, which the table has yet to give out.
func (s *Store) Load(generation, nextSeq uint64) error {
	names, err := s.config.FS.List(s.config.Dir)
	if err != nil {
		return err
	}
	s.SetGeneration(generation)
	for _, name := range names { // oldest first, so that a file replaces those that a crash kept it from removing
		digits, isSegment := strings.CutSuffix(name, Suffix)
		number, err := strconv.ParseUint(digits, 16, 64)
		if !isSegment || err != nil {
			continue
		}
		s.nextNumber = number + 1
		path := filepath.Join(s.config.Dir, name)
		segment, err := readSegment(s.config.FS, path, s.config.TableUUID)
		if err != nil || segment.Last >= nextSeq || !s.add(segment) {
			s.config.Remove(path)
		}
	}
	return nil
}

// SetGeneration empties the store, unless it is of that generation already.
func (s *Store) SetGeneration(generation uint64) {
	limits := s.config.Limits
	limits.mu.Lock()
	var removed []*Segment
	if s.generation != generation {
		s.generation = generation
		removed = s.emptyLocked()
	}
	limits.mu.Unlock()
	s.removeFiles(removed)
}

// Clear empties the store.
func (s *Store) Clear() {
	s.config.Limits.mu.Lock()
	removed := s.emptyLocked()
	s.config.Limits.mu.Unlock()
	s.removeFiles(removed)
}

// Close gives up the store's memory, and its directory. The files stay for the next Load.
func (s *Store) Close() {
	s.config.Limits.mu.Lock()
	s.closed = true
	segments := s.emptyLocked()
	s.config.Limits.mu.Unlock()
	for _, segment := range segments {
		s.config.Limits.files.retire(segment)
	}
}

func (s *Store) emptyLocked() []*Segment {
	s.dropBatchesLocked(0, len(s.batches))
	return s.takeSegmentsLocked(func(*Segment) bool { return true })
}

// Segments returns the segments in seq order. The caller must not change the slice.
func (s *Store) Segments() []*Segment {
	s.config.Limits.mu.RLock()
	defer s.config.Limits.mu.RUnlock()
	return s.segments
}

// add puts a segment in place of those that it overlaps. It reports false if the store cannot take it.
func (s *Store) add(segment *Segment) bool {
	limits := s.config.Limits
	limits.mu.Lock()
	removed := s.takeSegmentsLocked(func(old *Segment) bool {
		return old.First <= segment.Last && segment.First <= old.Last
	})
	added := !s.closed && segment.Generation == s.generation && limits.takeForIndexLocked(segment.indexBytes())
	if added {
		s.segments = append(s.segments, segment)
		slices.SortFunc(s.segments, func(a, b *Segment) int { return cmp.Compare(a.First, b.First) })
	}
	limits.mu.Unlock()
	s.removeFiles(removed)
	return added
}

// Remove removes a segment and its file, if the store still has it.
func (s *Store) Remove(segment *Segment) {
	s.config.Limits.mu.Lock()
	removed := s.takeSegmentsLocked(func(other *Segment) bool { return other == segment })
	s.config.Limits.mu.Unlock()
	s.removeFiles(removed)
}

// takeSegmentsLocked takes the segments that match out of the store, and leaves the others in a new slice.
func (s *Store) takeSegmentsLocked(matches func(*Segment) bool) (taken []*Segment) {
	var kept []*Segment
	for _, segment := range s.segments {
		if matches(segment) {
			taken = append(taken, segment)
			s.config.Limits.indexBytes -= segment.indexBytes()
		} else {
			kept = append(kept, segment)
		}
	}
	s.segments = kept
	return taken
}

func (s *Store) removeFiles(segments []*Segment) {
	for _, segment := range segments {
		s.config.Limits.files.retire(segment)
		s.config.Remove(segment.path)
	}
}

// locate returns the seq's row if memory covers it, and otherwise the segment that does. If neither
// does, covered is false.
func (s *Store) locate(generation, seq uint64) (row []byte, segment *Segment, covered bool) {
	s.config.Limits.mu.RLock()
	defer s.config.Limits.mu.RUnlock()
	if generation != s.generation {
		return nil, nil, false
	}
	if len(s.batches) > 0 && seq >= s.batches[0].first {
		b := &s.batches[s.batchesUpToLocked(seq)-1]
		if row, ok := b.row(seq); ok {
			return row, nil, true
		}
	}
	i := sort.Search(len(s.segments), func(i int) bool { return s.segments[i].Last >= seq })
	if i == len(s.segments) || s.segments[i].First > seq {
		return nil, nil, false
	}
	return nil, s.segments[i], true
}
