package valueindex

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

// Sorter makes one run from rows, which must come in seq order.
type Sorter struct {
	index     *Index
	extractor extractor
	turns     tasks.Turns
	toFile    bool

	maxEntries, maxValueBytes int
	entries                   []sortEntry
	values                    []byte
	rows                      int64
	lastSeq                   uint64
}

// sortEntry is an entry whose value is in the sorter's values.
type sortEntry struct {
	head, seq  uint64
	start, end uint32
}

const (
	sortEntryBytes = 24
	headBytes      = 8
)

// NewSorter waits for the memory to sort up to so many rows, or as many of them as the limits allow.
// A run for a file gets more memory than one that stays in memory. The caller must close the sorter.
func (x *Index) NewSorter(ctx context.Context, d *Definition, rows int64, toFile bool) (*Sorter, error) {
	turns, memoryBytes := x.config.Limits.sortingFor(toFile)
	if !turns.Take(ctx) {
		return nil, context.Cause(ctx)
	}
	s := &Sorter{
		index: x, extractor: extractor{Definition: d, maxBytes: MaxValueBytes}, turns: turns, toFile: toFile,
		maxEntries: memoryBytes/2/sortEntryBytes + 1, maxValueBytes: memoryBytes/3 + 1, // that slice grows by steps
	}
	s.entries = make([]sortEntry, 0, min(rows, s.MaxRows()))
	s.values = make([]byte, 0, cap(s.entries)*headBytes)
	return s, nil
}

// MaxRows returns the most rows that the sorter takes.
func (s *Sorter) MaxRows() int64 { return int64(s.maxEntries) }

// IsFull reports whether the sorter takes no more rows.
func (s *Sorter) IsFull() bool {
	return max(int(s.rows), len(s.entries)) >= s.maxEntries || len(s.values) >= s.maxValueBytes
}

// Add takes the first of the rows, until the sorter is full.
func (s *Sorter) Add(rows column.Rows) {
	s.extractor.startBatch(rows)
	for i, seq := range rows.Seqs() {
		if s.IsFull() {
			return
		}
		for _, value := range s.extractor.entries(i) {
			start := len(s.values)
			s.values = append(s.values, value...)
			s.entries = append(s.entries, sortEntry{seq: uint64(seq), start: uint32(start), end: uint32(len(s.values))})
		}
		s.rows++
		s.lastSeq = uint64(seq)
	}
}

// Finish returns the run, which the caller must release. It counts the rows, and if the sorter is
// full it ends the run after the last of them.
func (s *Sorter) Finish(contents Contents) (*Run, error) {
	contents.Rows = s.rows
	if s.IsFull() {
		contents.End = s.lastSeq + 1
	}
	s.sort()
	fill := func(w *runWriter) error {
		for i := range s.entries {
			w.add(s.value(&s.entries[i]), s.entries[i].seq)
		}
		return nil
	}
	if s.toFile {
		return s.index.writeFile(contents, fill)
	}
	return s.index.writeInMemory(contents, fill)
}

func (s *Sorter) value(e *sortEntry) []byte { return s.values[e.start:e.end] }

func (s *Sorter) sort() {
	shared := s.sharedBytes()
	for i := range s.entries {
		s.entries[i].head = headOf(s.value(&s.entries[i])[shared:])
	}
	slices.SortFunc(s.entries, func(a, b sortEntry) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		if length := a.end - a.start; length != b.end-b.start || length > uint32(shared+headBytes) {
			if order := bytes.Compare(s.value(&a), s.value(&b)); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.seq, b.seq)
	})
}

// sharedBytes returns the length of the start that all the values share.
func (s *Sorter) sharedBytes() int {
	if len(s.entries) == 0 {
		return 0
	}
	shared := s.value(&s.entries[0])
	for i := range s.entries {
		for !bytes.HasPrefix(s.value(&s.entries[i]), shared) {
			shared = shared[:len(shared)-1]
		}
	}
	return len(shared)
}

// Close gives back the sorter's memory.
func (s *Sorter) Close() { s.turns.Release() }
