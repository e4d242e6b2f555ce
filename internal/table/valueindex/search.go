package valueindex

import (
	"bytes"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Range selects the rows whose leading paths equal Equal, and whose next path lies between the bounds if either
// is set. A bound of kind schema.Null is no bound. Nodes are of their path's type. Nulls never match, so
// an empty Range selects every row that has a value at the first path.
type Range struct {
	Equal                    []column.Node
	Lower, Upper             column.Node
	LowerIsOpen, UpperIsOpen bool
}

// Query says what to look for in an index, and in which direction.
type Query struct {
	// Ranges may be in any order, and may overlap.
	Ranges     []Range
	Descending bool
	// NullsMatch lets a null in Equal select the rows that have a null in that column of their key.
	NullsMatch bool
}

// interval is the encoded values from low up to high.
type interval struct{ low, high []byte }

// Search is a query that is ready to run. It belongs to one goroutine.
type Search struct {
	definition *Definition
	// intervals are in order, and do not overlap. They point into encoded.
	intervals []interval
	encoded   []byte
	merger    merger
	from      Position
	// isOneValue is set if the query selects a single value.
	isOneValue bool
}

var searches = sync.Pool{New: func() any { return new(Search) }}

// NewSearch prepares a query. It fails if a node is not of its path's type. The caller must release the search.
func NewSearch(d *Definition, q Query) (*Search, error) { return newSearch(d, q, MaxValueBytes) }

func newSearch(d *Definition, q Query, maxBytes int) (*Search, error) {
	s := searches.Get().(*Search)
	s.definition, s.merger.descending = d, q.Descending
	for i := range q.Ranges {
		r := &q.Ranges[i]
		if err := d.checkRange(r); err != nil {
			s.Release()
			return nil, err
		}
		if q.NullsMatch || !slices.ContainsFunc(r.Equal, func(n column.Node) bool { return n.Kind == schema.Null }) {
			s.addRange(r, maxBytes)
		}
	}
	s.isOneValue = len(q.Ranges) == 1 && len(q.Ranges[0].Equal) == 1 && !isCut(&q.Ranges[0].Equal[0], maxBytes)
	s.joinIntervals()
	return s, nil
}

func (r *Range) hasBounds() bool { return r.Lower.Kind != schema.Null || r.Upper.Kind != schema.Null }

func (d *Definition) checkRange(r *Range) error {
	if len(r.Equal) > len(d.Paths) || len(r.Equal) == len(d.Paths) && r.hasBounds() {
		return fmt.Errorf("it has only %d columns", len(d.Paths))
	}
	for i := range r.Equal {
		if err := d.Paths[i].checkNode(&r.Equal[i]); err != nil {
			return err
		}
	}
	if !r.hasBounds() {
		return nil
	}
	next := &d.Paths[len(r.Equal)]
	if err := next.checkNode(&r.Lower); err != nil {
		return err
	}
	return next.checkNode(&r.Upper)
}

func (p *Path) checkNode(n *column.Node) error {
	isSameKind := encodedKind(n.Kind) == encodedKind(p.Type.Kind) && !n.Kind.Nested()
	if n.Kind == schema.Null || isSameKind && n.Scale == p.Type.Scale {
		return nil
	}
	return fmt.Errorf("%s is of type %s, and the value is not", p.Name, p.Type)
}

func (s *Search) addRange(r *Range, maxBytes int) {
	start := len(s.encoded)
	for i := range r.Equal {
		s.encoded = appendValue(s.encoded, &r.Equal[i], maxBytes)
	}
	prefix := s.encoded[start:]
	switch {
	case r.Lower.Kind != schema.Null:
		s.appendBound(&r.Lower, r.LowerIsOpen, false, maxBytes)
	case r.hasBounds() || len(r.Equal) == 0:
		s.encoded = append(s.encoded, nullTag+1)
	}
	low := s.encoded[start:]

	start = len(s.encoded)
	s.encoded = append(s.encoded, prefix...)
	if r.Upper.Kind != schema.Null {
		s.appendBound(&r.Upper, !r.UpperIsOpen, true, maxBytes)
	} else {
		s.encoded = append(s.encoded, afterAll)
	}
	if high := s.encoded[start:]; bytes.Compare(low, high) < 0 {
		s.intervals = append(s.intervals, interval{low, high})
	}
}

// appendBound appends bytes that sort just before a value, or just after it. If the value is cut, an upper
// bound comes after all the values that start as it does, and a lower bound before them.
func (s *Search) appendBound(n *column.Node, isAfter, isUpper bool, maxBytes int) {
	s.encoded = appendValue(s.encoded, n, maxBytes)
	switch {
	case isCut(n, maxBytes):
		s.encoded = s.encoded[:len(s.encoded)-hashBytes]
		if isUpper {
			s.encoded[len(s.encoded)-1] = cutMark + 1
		}
	case isAfter:
		s.encoded = append(s.encoded, afterAll)
	}
}

func (s *Search) joinIntervals() {
	if len(s.intervals) < 2 {
		return
	}
	slices.SortFunc(s.intervals, func(a, b interval) int { return bytes.Compare(a.low, b.low) })
	joined := s.intervals[:1]
	for _, next := range s.intervals[1:] {
		switch last := &joined[len(joined)-1]; {
		case bytes.Compare(next.low, last.high) > 0:
			joined = append(joined, next)
		case bytes.Compare(next.high, last.high) > 0:
			last.high = next.high
		}
	}
	s.intervals = joined
}

// MayRepeatRows reports whether the search can find one row under several values.
func (s *Search) MayRepeatRows() bool { return !s.isOneValue && s.definition.Paths[0].HasManyValues() }

// Include makes the search read the entries of the runs that have seqs below end.
// Runs must be included in the order of their seqs, and stay held while the search runs.
func (s *Search) Include(runs []*Run, end uint64) {
	for _, r := range runs {
		if r.First < end && len(r.sections) > 0 {
			s.merger.add(r, end)
		}
	}
}

// doubtful is the interval that has only the empty value.
var doubtful = interval{nil, []byte{0}}

// Run gives visit the entries that match, and that come after a position if there is one. In either direction
// the doubtful rows come first, so that a reader who stops early knows of them. It then lets go of the runs.
func (s *Search) Run(after *Position, visit Visitor) (err error) {
	// A disk that fails under a mapped file raises a signal, which must not end the process.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recovered := recover(); recovered != nil {
			err = explainFault(recovered, s.merger.cursors)
		}
		s.merger.reset()
	}()
	path := &s.definition.Paths[0]
	mayHaveDoubtful := len(s.intervals) > 0 && (path.isInJSON() || path.HasManyValues())
	if after == nil || len(after.Value) == 0 {
		if mayHaveDoubtful {
			if wantsMore, err := s.runWithin(doubtful, after, visit); !wantsMore {
				return err
			}
		}
		after = nil
	}
	for i := range s.intervals {
		if s.merger.descending {
			i = len(s.intervals) - 1 - i
		}
		if wantsMore, err := s.runWithin(s.intervals[i], after, visit); !wantsMore {
			return err
		}
	}
	return nil
}

func (s *Search) runWithin(in interval, after *Position, visit Visitor) (wantsMore bool, err error) {
	if after != nil && s.hasPassed(in, after.Value) {
		return true, nil
	}
	if s.merger.descending {
		s.from = Position{Value: in.high}
		if after != nil && s.from.follows(after.Value, after.Seq) {
			s.from = *after
		}
		return s.merger.visit(&s.from, in.low, visit)
	}
	s.from = Position{Value: in.low}
	if after != nil && !s.from.follows(after.Value, after.Seq) {
		s.from = Position{after.Value, min(after.Seq, math.MaxInt64) + 1}
	}
	return s.merger.visit(&s.from, in.high, visit)
}

// hasPassed reports whether the search comes to the encoded value only after the whole of an interval.
func (s *Search) hasPassed(in interval, value []byte) bool {
	if s.merger.descending {
		return bytes.Compare(value, in.low) < 0
	}
	return bytes.Compare(value, in.high) >= 0
}

// matches reports whether the search selects the encoded value.
func (s *Search) matches(value []byte) bool {
	i, _ := slices.BinarySearchFunc(s.intervals, value, func(in interval, value []byte) int {
		if bytes.Compare(in.high, value) <= 0 {
			return -1
		}
		return 1
	})
	return i < len(s.intervals) && bytes.Compare(s.intervals[i].low, value) <= 0
}

// Release ends the search.
func (s *Search) Release() {
	const maxPooledBytes = 16 << 10
	s.merger.reset()
	s.definition, s.from, s.intervals, s.encoded = nil, Position{}, s.intervals[:0], s.encoded[:0]
	if cap(s.encoded) <= maxPooledBytes {
		searches.Put(s)
	}
}
