package indexed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

const (
	// FreeBytes is how much of its rows a query may hold without taking any of the room.
	FreeBytes = 128 << 10
	// maxBytes bounds the rows of one query.
	maxBytes = 16 << 20
	// entryBytes and keyBytes are about the memory of an entry, and of each of its keys.
	entryBytes, keyBytes = 48, 80
)

const (
	errTooLarge RefusalError = "the rows that an index selects take more than 16 MiB"
	errNoRoom   RefusalError = "there is no room in memory_limit for the rows that an index selects"
	errJSON     RefusalError = "only DuckDB can test the JSON of these rows"
)

// Result is rows that were read by an index. The caller must release it.
type Result struct {
	Rows  cell.Cell
	Count int
	// Selected counts the rows that the index gave, and By names that index.
	Selected int
	By       string

	room  *memory.Budget
	taken int
}

// Release gives back the room that the rows took. It may be called more than once.
func (r *Result) Release() {
	r.room.Give(r.taken)
	r.taken = 0
}

// sortKey is a part of an ORDER BY.
type sortKey struct {
	filter.Path
	descending, nullsFirst bool
}

// compare takes values whose kind is Null for a null.
func (k *sortKey) compare(a, b *column.Node) int {
	isNullA, isNullB := a.Kind == schema.Null, b.Kind == schema.Null
	switch {
	case isNullA && isNullB:
		return 0
	case isNullA != isNullB && isNullA == k.nullsFirst:
		return -1
	case isNullA != isNullB:
		return 1
	case k.descending:
		return b.Compare(a)
	default:
		return a.Compare(b)
	}
}

// projection says what to make of each row. It is immutable.
type projection struct {
	layout  []schema.Field
	decoder *column.RowDecoder
	outputs []filter.Path
	order   []sortKey
}

// entry is a row that has passed its tests.
type entry struct {
	// at is the place of its seq, start and end are where its cell is, and keys is where its sort keys start.
	at, start, end, keys int
}

// rowSet collects the rows of one query, in memory that the next uses again.
type rowSet struct {
	*projection
	table Table
	// taken is what it has of the table's room.
	taken int

	row     column.Row
	cells   []byte
	keys    []column.Node
	entries []entry
}

var rowSets = sync.Pool{New: func() any { return new(rowSet) }}

func (p *projection) newRowSet(t Table) *rowSet {
	s := rowSets.Get().(*rowSet)
	s.projection, s.table = p, t
	return s
}

func (s *rowSet) release() {
	s.table.Room.Give(s.taken)
	if cap(s.cells)+entryBytes*cap(s.entries)+keyBytes*cap(s.keys) <= 2*FreeBytes {
		s.row.Forget()
		clear(s.keys)
		*s = rowSet{row: s.row, cells: s.cells[:0], keys: s.keys[:0], entries: s.entries[:0]}
		rowSets.Put(s)
	}
}

// read replaces the set's rows by those of the seqs that pass the tests, in the order of the seqs.
func (s *rowSet) read(ctx context.Context, seqs []uint64, tests []filter.Test) error {
	s.cells, s.keys, s.entries = s.cells[:0], s.keys[:0], s.entries[:0]
	s.row.Reset()
	for i := range tests {
		if !tests[i].ReadsRows() {
			return errJSON
		}
		s.row.Pick(tests[i].Column)
	}
	for i := range s.outputs {
		s.row.Pick(s.outputs[i].Column)
	}
	for i := range s.order {
		s.row.Pick(s.order[i].Column)
	}
	err := s.fetch(ctx, seqs, func(at int) error {
		for i := range tests {
			if !tests[i].Passes(&s.row) {
				return nil
			}
		}
		return s.add(at)
	})
	if errors.Is(err, memory.ErrExhausted) {
		return errNoRoom
	}
	slices.SortFunc(s.entries, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
	return err
}

// add adds the row that has just been decoded.
func (s *rowSet) add(at int) error {
	e := entry{at: at, start: len(s.cells), keys: len(s.keys)}
	cells, start := cell.Begin(s.cells)
	for i := range s.outputs {
		cells = cell.AppendValue(cells, s.outputs[i].In(&s.row), &s.outputs[i].Type)
	}
	s.cells = cell.End(cells, start)
	e.end = len(s.cells)
	for i := range s.order {
		var key column.Node
		if value := s.order[i].In(&s.row); value != nil {
			key = value[0]
			// The key's text stays where it was first appended, even if the cells move later.
			s.cells = append(s.cells, key.Bytes...)
			key.Bytes = s.cells[len(s.cells)-len(key.Bytes):]
		}
		s.keys = append(s.keys, key)
	}
	s.entries = append(s.entries, e)
	return s.takeRoom()
}

// takeRoom takes room for the rows so far, and for their copy in the result.
func (s *rowSet) takeRoom() error {
	needed := 2*len(s.cells) + entryBytes*len(s.entries) + keyBytes*len(s.keys) - FreeBytes
	if needed <= s.taken {
		return nil
	}
	if len(s.cells) > maxBytes {
		return errTooLarge
	}
	more := max(needed-s.taken, FreeBytes)
	if !s.table.Room.Take(more) {
		return errNoRoom
	}
	s.taken += more
	return nil
}

// compareKey compares two rows by one of the sort keys.
func (s *rowSet) compareKey(key int, a, b entry) int {
	return s.order[key].compare(&s.keys[a.keys+key], &s.keys[b.keys+key])
}

func (s *rowSet) sort() {
	if len(s.order) == 0 {
		return
	}
	slices.SortFunc(s.entries, func(a, b entry) int {
		for key := range s.order {
			if order := s.compareKey(key, a, b); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.at, b.at)
	})
}

// result returns a copy of the rows in the window, which takes over the set's room.
func (s *rowSet) result(w window, from selection) Result {
	entries := s.entries[min(w.offset, len(s.entries)):min(w.end, len(s.entries))]
	size := 0
	for _, e := range entries {
		size += e.end - e.start
	}
	r := Result{Rows: make(cell.Cell, 0, size), Selected: len(from.Seqs), By: from.describe(), room: s.table.Room}
	r.Count = len(entries)
	for _, e := range entries {
		r.Rows = append(r.Rows, s.cells[e.start:e.end]...)
	}
	r.taken = min(s.taken, size)
	s.taken -= r.taken
	return r
}
