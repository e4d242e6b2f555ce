package json

import (
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// exactPowers are the powers of ten that a fraction of 15 digits may need. A
// double holds both exactly, so one division rounds as a full parse would.
var exactPowers = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// digits skips consecutive digits and adds them to sum, which may wrap.
func digits(data []byte, i int, sum uint64) (int, uint64) {
	for ; uint(i) < uint(len(data)) && data[i]-'0' <= 9; i++ {
		sum = sum*10 + uint64(data[i]-'0')
	}
	return i, sum
}

func (s *scanner) number(start int, n *column.Node) int {
	first := start
	if s.peek(start) == '-' {
		first++
	}
	point, sum := digits(s.data, first, 0)
	if point == first {
		return s.nonFinite(start, first, n)
	}
	if s.data[first] == '0' && point > first+1 {
		return s.fail(first, "a number with a leading zero")
	}
	if c := s.peek(point); c != '.' && c|0x20 != 'e' {
		n.Bytes = s.data[start:point:point]
		integer(n, s.data[first:point], sum, first > start)
		return point
	}

	end, places := point, 0
	if s.data[point] == '.' {
		end, sum = digits(s.data, point+1, sum)
		if places = end - point - 1; places == 0 {
			return s.fail(end, "expected a digit")
		}
	}
	short := point-first+places < len(exactPowers)
	if s.peek(end)|0x20 == 'e' {
		short = false
		if end = s.exponent(end + 1); end < 0 {
			return failed
		}
	}
	n.Kind, n.Bytes = schema.Double, s.data[start:end:end]
	var f float64
	if short {
		f = float64(sum) / exactPowers[places]
		if first > start {
			f = -f
		}
	} else if f, _ = strconv.ParseFloat(string(n.Bytes), 64); math.IsInf(f, 0) {
		return s.fail(start, "a number too large for a double")
	}
	n.Int = int64(math.Float64bits(f))
	return end
}

// nonFinite reads a number that has no digit at first, which is after any sign.
func (s *scanner) nonFinite(start, first int, n *column.Node) int {
	end := first
	for s.peek(end)|0x20 >= 'a' && s.peek(end)|0x20 <= 'z' {
		end++
	}
	f, ok := column.ParseNonFinite(s.data[start:end])
	if !ok || !s.scratch.LenientJSON {
		return s.fail(first, "expected a value")
	}
	name := n.Name
	*n = column.JSONNonFinite(f)
	n.Name = name
	return end
}

func (s *scanner) exponent(i int) int {
	if c := s.peek(i); c == '+' || c == '-' {
		i++
	}
	end, _ := digits(s.data, i, 0)
	if end == i {
		return s.fail(i, "expected a digit")
	}
	return end
}

// integer gives n the narrowest kind that holds the digits. sum is their value
// if there are no more than 19.
func integer(n *column.Node, digits []byte, sum uint64, negative bool) {
	const longDigits = 19
	switch {
	case len(digits) <= longDigits && negative && sum <= 1<<63:
		n.Kind, n.Int = schema.Long, -int64(sum)
	case len(digits) <= longDigits && sum <= math.MaxInt64:
		n.Kind, n.Int = schema.Long, int64(sum)
	case len(digits) <= schema.MaxPrecision:
		var big decimal128.Num
		for _, d := range digits {
			big = big.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(uint64(d - '0')))
		}
		if negative {
			big = big.Negate()
		}
		n.Kind, n.Precision = schema.Decimal, schema.MaxPrecision
		n.Int, n.High = int64(big.LowBits()), big.HighBits()
	default:
		n.Kind, n.Int = schema.String, column.Numeral
	}
}
