package parquet

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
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
		s.Min, s.Max = []byte{slices.Min(slices.Concat(values, s.Min))}, []byte{slices.Max(slices.Concat(values, s.Max))}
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
	s.Min, s.Max = arrow.GetBytes([]T{low}), arrow.GetBytes([]T{high})
	if s.nans > 0 || math.IsNaN(float64(low)) {
		s.Min, s.Max = nil, nil
	}
}

func (s *Summary) observeStrings(values []byte) {
	low, high := s.Min, s.Max
	for len(values) > 0 {
		var value []byte
		value, values = cut(values)
		switch {
		case low == nil:
			low, high = value, value
		case bytes.Compare(value, high) > 0:
			high = value
		case bytes.Compare(value, low) < 0:
			low = value
		}
	}
	s.Min, s.Max = bytes.Clone(low[:min(len(low), keptBoundBytes)]), bytes.Clone(high[:min(len(high), keptBoundBytes)])
}

// join widens the summary to cover another row group.
func (s *Summary) join(l *leaf, group Summary) {
	s.Nulls += group.Nulls
	s.nans += group.nans
	switch {
	case s.nans > 0:
		s.Min, s.Max = nil, nil
	case group.Min != nil && l.width == 0:
		s.observe(l, appendString(appendString(nil, group.Min), group.Max))
	default:
		s.observe(l, slices.Concat(group.Min, group.Max))
	}
}

// statistics has both bounds or neither. Some readers take a missing one for an
// empty string, and skip rows that match.
func (s *Summary) statistics(l *leaf) statistics {
	stats := statistics{NullCount: s.Nulls, NaNCount: l.nanCount(s.nans)}
	if len(s.Min) == 0 || max(len(s.Min), len(s.Max)) > maxBoundBytes {
		return stats
	}
	switch l.physical {
	case format.Float:
		stats.MinValue, stats.MaxValue = outerZeros[float32](s.Min, s.Max)
	case format.Double:
		stats.MinValue, stats.MaxValue = outerZeros[float64](s.Min, s.Max)
	default:
		stats.MinValue, stats.MaxValue = s.Min, s.Max
	}
	return stats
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

// nanCount returns the count as statistics hold it: always for a float or a double, and else never.
func (l *leaf) nanCount(nans int64) thrift.Null[int64] {
	if l.physical != format.Float && l.physical != format.Double {
		return thrift.Null[int64]{}
	}
	return thrift.New(nans)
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
