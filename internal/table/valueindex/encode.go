package valueindex

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// A value is encoded so that the bytes sort as the values do, and so that no encoding is the start of another. The
// value of an index with several paths is their encodings, one after another. The first byte of each is below afterAll.
//
//	null            nullTag
//	integer         a byte with the sign and the length, and then that many bytes, big-endian
//	float           the integer that sorts as it does
//	decimal         its high half as an integer, and then its low half
//	text, binary    textTag, the bytes with 0xff after each zero, a zero, and then wholeMark
//
// Text of more than MaxValueBytes is cut there, and ends with cutMark and a hash of the whole. So it is in order
// among the values that start otherwise, and a search for one value still finds few others.
//
// The empty value marks a doubtful row: one whose values are not in the index, and which every search therefore finds.
const (
	nullTag  = 0x00
	textTag  = 0x01
	zeroTag  = 0x80
	afterAll = 0xff

	wholeMark = 0x01
	cutMark   = 0x02

	// MaxValueBytes is how much of a text or a binary value an index holds.
	MaxValueBytes = 256
	// MaxValuesPerRow is the most values that an index holds for one row. A row with more is doubtful.
	MaxValuesPerRow = 4096

	hashBytes = 8
)

// IsCertain reports whether a row that a search has found under the encoded value is sure to match, and to be in order.
func IsCertain(value []byte) bool { return len(value) > 0 && len(value) <= MaxValueBytes+3 }

// encodedKind returns one kind for all those whose values are encoded alike.
func encodedKind(k schema.Kind) schema.Kind {
	switch {
	case k == schema.Int:
		return schema.Long
	case k == schema.Float:
		return schema.Double
	case k.Nested():
		return schema.String
	default:
		return k
	}
}

// appendValue appends the encoding of a node that is not nested. Text of more than maxBytes is cut.
func appendValue(dst []byte, n *column.Node, maxBytes int) []byte {
	switch n.Kind {
	case schema.Null:
		return append(dst, nullTag)
	case schema.String, schema.Binary:
		return appendText(dst, n.Bytes, maxBytes)
	case schema.Float, schema.Double:
		return appendInteger(dst, floatOrder(n.Float()))
	case schema.Decimal:
		return binary.BigEndian.AppendUint64(appendInteger(dst, n.High), uint64(n.Int))
	default:
		return appendInteger(dst, n.Int)
	}
}

func isCut(n *column.Node, maxBytes int) bool {
	return (n.Kind == schema.String || n.Kind == schema.Binary) && len(n.Bytes) > maxBytes
}

func appendInteger(dst []byte, n int64) []byte {
	length := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	tag := zeroTag + length
	if n < 0 {
		tag = zeroTag - 1 - length
	}
	dst = binary.BigEndian.AppendUint64(append(dst, byte(tag)), uint64(n)<<(64-8*length))
	return dst[:len(dst)-8+length]
}

// floatOrder returns a number that sorts as DuckDB's floats do: the two zeros are equal, and NaN is the greatest.
func floatOrder(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	raw := int64(math.Float64bits(f))
	if raw < 0 {
		return math.MinInt64 - raw
	}
	return raw
}

func appendText(dst, text []byte, maxBytes int) []byte {
	dst = append(dst, textTag)
	rest := text[:min(len(text), maxBytes)]
	for more := true; more; {
		var piece []byte
		piece, rest, more = bytes.Cut(rest, []byte{0})
		dst = append(append(dst, piece...), 0)
		if more {
			dst = append(dst, afterAll)
		}
	}
	if len(text) <= maxBytes {
		return append(dst, wholeMark)
	}
	return binary.BigEndian.AppendUint64(append(dst, cutMark), xxh3.Hash(text))
}
