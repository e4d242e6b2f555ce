package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/schema"
)

// Summary describes the values of one leaf.
type Summary struct {
	Field schema.Field
	// Repeated is set within a list or a map. Such a leaf has no bounds.
	Repeated bool
	Nulls    int64
	// Min and Max are PLAIN values, and nil if there are none or one is NaN.
	// Engines rank NaN highest, but skip by bounds that leave it out.
	// Of a string that is longer than 256 bytes they have only the start.
	Min, Max []byte

	nans int64
}

const (
	// maxBoundBytes is the longest bound that a file's statistics have.
	maxBoundBytes = 256
	// keptBoundBytes is what a summary keeps of a string, which is enough to tell that it is too long.
	keptBoundBytes = maxBoundBytes + 1
)

// observe widens the summary to cover some PLAIN values of the leaf.
func (s *Summary) observe(l *leaf, values []byte) {
	if len(values) == 0 || l.maxRep > 0 {
		return
	}
	switch l.physical {
	case format.Int32:
		observeNumbers[int32](s, values)
	case format.Int64:
		observeNumbers[int64](s, values)
	case format.Float:
		observeNumbers[float32](s, values)
	case format.Double:
		observeNumbers[float64](s, values)
	case format.Boolean:
		s.observeBooleans(values)
	case format.FixedLenByteArray:
		signed := func(a, b []byte) int { return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b)) }
		all := slices.Collect(slices.Chunk(slices.Concat(values, s.Min, s.Max), l.width))
		s.Min, s.Max = bytes.Clone(slices.MinFunc(all, signed)), bytes.Clone(slices.MaxFunc(all, signed))
	default:
		s.observeStrings(values)
	}
}

// observeNumbers ranks -0 below +0, as Iceberg and Go's min and max do.
func observeNumbers[T int32 | int64 | float32 | float64](s *Summary, values []byte) {
	numbers := arrow.GetData[T](values)
	low, high := slices.Min(numbers), slices.Max(numbers)
	if s.Min != nil {
		low, high = min(low, arrow.GetData[T](s.Min)[0]), max(high, arrow.GetData[T](s.Max)[0])
	}
	both := []T{low, high}
	s.Min, s.Max = arrow.GetBytes(both[:1:1]), arrow.GetBytes(both[1:])
	if s.nans > 0 || math.IsNaN(float64(low)) {
		s.Min, s.Max = nil, nil
	}
}

func (s *Summary) observeBooleans(values []byte) {
	both := []byte{1, 0}
	if bytes.IndexByte(values, 0) >= 0 || bytes.IndexByte(s.Min, 0) >= 0 {
		both[0] = 0
	}
	if bytes.IndexByte(values, 1) >= 0 || bytes.IndexByte(s.Max, 1) >= 0 {
		both[1] = 1
	}
	s.Min, s.Max = both[:1:1], both[1:]
}

func (s *Summary) observeStrings(values []byte) {
	low, high := s.Min, s.Max
	if low == nil {
		low, _ = cut(values)
		high = low
	}
	lowStart, highStart := startOf(low), startOf(high)
	for len(values) > 0 {
		var value []byte
		value, values = cut(values)
		start := startOf(value)
		if !start.isBelow(highStart) && bytes.Compare(value, high) > 0 {
			high, highStart = value, start
		}
		if !lowStart.isBelow(start) && bytes.Compare(value, low) < 0 {
			low, lowStart = value, start
		}
	}
	low, high = low[:min(len(low), keptBoundBytes)], high[:min(len(high), keptBoundBytes)]
	both := append(append(make([]byte, 0, len(low)+len(high)), low...), high...)
	s.Min, s.Max = both[:len(low):len(low)], both[len(low):]
}

// stringStart is the first 16 bytes of a string as a number, which orders most strings without a call.
type stringStart struct{ high, low uint64 }

func startOf(value []byte) stringStart {
	const size = 16
	n := uint(len(value))
	if cap(value) < size {
		var padded [size]byte
		copy(padded[:], value)
		return stringStart{binary.BigEndian.Uint64(padded[:]), binary.BigEndian.Uint64(padded[8:])}
	}
	value = value[:size] // The masks clear what lies past its end.
	return stringStart{
		binary.BigEndian.Uint64(value) &^ (math.MaxUint64 >> (8 * n)),
		binary.BigEndian.Uint64(value[8:]) &^ (math.MaxUint64 >> (8 * (max(n, 8) - 8))),
	}
}

func (a stringStart) isBelow(b stringStart) bool {
	_, borrow := bits.Sub64(a.low, b.low, 0)
	_, borrow = bits.Sub64(a.high, b.high, borrow)
	return borrow == 1
}

// join widens the summary to cover another row group.
func (s *Summary) join(l *leaf, group Summary) {
	s.Nulls += group.Nulls
	s.nans += group.nans
	switch {
	case s.nans > 0:
		s.Min, s.Max = nil, nil
	case s.Min == nil:
		s.Min, s.Max = group.Min, group.Max
	case group.Min != nil && l.width == 0:
		s.observe(l, appendString(appendString(nil, group.Min), group.Max))
	default:
		s.observe(l, slices.Concat(group.Min, group.Max))
	}
}

// fileBounds returns the bounds for a file's statistics: both, or neither. Some readers take a missing
// one for an empty string, and skip rows that match.
func (s *Summary) fileBounds(l *leaf) (lower, upper []byte) {
	switch {
	case len(s.Min) == 0 || max(len(s.Min), len(s.Max)) > maxBoundBytes:
		return nil, nil
	case l.physical == format.Float:
		return outerZeros[float32](s.Min, s.Max)
	case l.physical == format.Double:
		return outerZeros[float64](s.Min, s.Max)
	default:
		return s.Min, s.Max
	}
}

// outerZeros encodes a lower bound of zero as -0 and an upper one as +0, as Parquet asks.
func outerZeros[T float32 | float64](low, high []byte) (lower, upper []byte) {
	if arrow.GetData[T](low)[0] == 0 {
		low = arrow.GetBytes([]T{T(math.Copysign(0, -1))})
	}
	if arrow.GetData[T](high)[0] == 0 {
		high = arrow.GetBytes([]T{0})
	}
	return low, high
}

// countNaNs counts the NaNs among some PLAIN values of the leaf.
func (l *leaf) countNaNs(values []byte) int64 {
	switch l.physical {
	case format.Float:
		return countNaNs(arrow.GetData[float32](values))
	case format.Double:
		return countNaNs(arrow.GetData[float64](values))
	default:
		return 0
	}
}

func countNaNs[T float32 | float64](numbers []T) (nans int64) {
	for _, n := range numbers {
		if math.IsNaN(float64(n)) {
			nans++
		}
	}
	return nans
}
