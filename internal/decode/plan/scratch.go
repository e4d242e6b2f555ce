package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
)

// Scratch is the memory that one goroutine reuses from record to record.
type Scratch struct {
	// Meter counts what the record takes, over all the steps of its decoding.
	Meter
	// Bytes takes the strings that a record does not hold as they are. Append
	// to it and keep the new part: growth leaves the earlier parts intact.
	Bytes []byte
	// Nodes is free for a plan that reads a record in two steps.
	Nodes column.Value
	// Stack holds a plan's notes on the values that it is in the middle of.
	Stack []int
	// MaxDepth is the limit on nesting. Zero means DefaultMaxDepth.
	MaxDepth int
	// LenientJSON lets JSON hold a bare NaN or infinity, and half a surrogate pair. It is never set
	// for a key, whose canonical form must not change.
	LenientJSON bool
	// RepairedText is set once half a surrogate pair has been read as U+FFFD.
	RepairedText bool

	allowance int
}

// DefaultMaxDepth applies when the scratch sets no limit on nesting.
const DefaultMaxDepth = 64

// ErrTooManyValues reports a record that stands for far more values than it has bytes.
var ErrTooManyValues = errors.New("more values than the limit for a record of this size")

// Begin starts a record of size bytes.
//
// Some values take no bytes: Avro's nulls, Protobuf's defaults. A few bytes
// could thus claim billions, so a record has an allowance that follows its size.
func (s *Scratch) Begin(size int) {
	s.Stack = s.Stack[:0]
	s.allowance = min(1<<15+64*size, 1<<22+size)
}

// Spend takes from the record's allowance. A plan calls it before it makes the values.
func (s *Scratch) Spend(values int) error {
	if values > s.allowance {
		return ErrTooManyValues
	}
	s.allowance -= values
	return s.HoldValues(values)
}

// Enter checks the depth of a struct, a list or a map. The outermost is at 1.
func (s *Scratch) Enter(depth int) error {
	limit := s.MaxDepth
	if limit <= 0 {
		limit = DefaultMaxDepth
	}
	if depth > limit {
		return fmt.Errorf("nested deeper than the limit of %d levels (max_depth)", limit)
	}
	return nil
}

// Keep takes the result of appending to Bytes, and returns the new part, which it meters.
func (s *Scratch) Keep(grown []byte) []byte {
	start := len(s.Bytes)
	s.Bytes = grown
	s.used += (len(grown) - start) * s.TextBytes
	return grown[start:len(grown):len(grown)]
}

// Push puts n zeros on Stack, and returns the index of the first.
func (s *Scratch) Push(n int) int {
	base := len(s.Stack)
	s.Stack = slices.Grow(s.Stack, n)[:base+n]
	clear(s.Stack[base:])
	return base
}
