package parquet

import (
	"bytes"
	"cmp"
	"math"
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
	Min, Max []byte

	nan bool
}

// observe widens the summary to some PLAIN values of the leaf.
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
	if s.nan = s.nan || math.IsNaN(float64(low)); s.nan {
		s.Min, s.Max = nil, nil
	}
}

func (s *Summary) observeStrings(values []byte) {
	low, high := s.Min, s.Max
	for len(values) > 0 {
		var value []byte
		switch value, values = cut(values); {
		case low == nil:
			low, high = value, value
		case bytes.Compare(value, high) > 0:
			high = value
		case bytes.Compare(value, low) < 0:
			low = value
		}
	}
	s.Min, s.Max = bytes.Clone(low), bytes.Clone(high)
}

// join widens the summary to that of another row group.
func (s *Summary) join(l *leaf, group Summary) {
	s.Nulls, s.nan = s.Nulls+group.Nulls, s.nan || group.nan
	switch {
	case s.nan:
		s.Min, s.Max = nil, nil
	case group.Min != nil && l.width == 0:
		s.observe(l, appendString(appendString(nil, group.Min), group.Max))
	default:
		s.observe(l, slices.Concat(group.Min, group.Max))
	}
}

// statistics has both bounds or neither. Some readers take a missing one for an
// empty string, and skip rows that match.
func (s *Summary) statistics() format.Statistics {
	const maxBoundBytes = 256
	if len(s.Min) == 0 || max(len(s.Min), len(s.Max)) > maxBoundBytes {
		return format.Statistics{NullCount: s.Nulls}
	}
	return format.Statistics{NullCount: s.Nulls, MinValue: s.Min, MaxValue: s.Max}
}
