package parquet

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

const (
	decimalBytes = 16 // in Arrow, little-endian
	lengthBytes  = 4  // before each PLAIN string
)

// arrowValues is the buffers of an array that holds a leaf's values.
type arrowValues struct {
	*leaf
	data    []byte
	offsets []int32 // of strings
	// arrowWidth is the bytes of a value in data, and firstBit is where in it booleans start.
	arrowWidth, firstBit int
}

func (l *leaf) valuesOf(a arrow.Array) arrowValues {
	v, data := arrowValues{leaf: l}, a.Data()
	switch {
	case a.Len() == 0:
	case l.width == 0:
		v.offsets, v.data = arrow.GetOffsets[int32](data, 1), data.Buffers()[2].Bytes()
	case l.physical == format.Boolean:
		v.data, v.firstBit = data.Buffers()[1].Bytes(), data.Offset()
	default:
		v.arrowWidth = a.DataType().(arrow.FixedWidthDataType).Bytes()
		v.data = data.Buffers()[1].Bytes()[data.Offset()*v.arrowWidth:]
	}
	return v
}

// countWithin returns how many values from a position on it takes to reach so many PLAIN bytes, or all up to to.
func (v *arrowValues) countWithin(from, to, bytes int) int {
	if v.width > 0 {
		if (to-from)*v.width <= bytes {
			return to - from
		}
		return (bytes + v.width - 1) / v.width
	}
	reaches := func(n int) bool { return int(v.offsets[from+n]-v.offsets[from])+n*lengthBytes >= bytes }
	if !reaches(to - from) {
		return to - from
	}
	return sort.Search(to-from, reaches)
}

// appendPlain appends the values from one position up to another.
func (v *arrowValues) appendPlain(dst []byte, from, to int) []byte {
	switch {
	case v.width == 0:
		return v.appendStrings(dst, from, to)
	case v.width == v.arrowWidth && v.physical != format.FixedLenByteArray:
		return append(dst, v.data[from*v.width:to*v.width]...)
	case v.physical == format.Boolean:
		for bit := v.firstBit + from; bit < v.firstBit+to; bit++ {
			dst = append(dst, v.data[bit>>3]>>(bit&7)&1)
		}
	case v.physical == format.Float: // The column has become a double since.
		for _, f := range arrow.GetData[float64](v.data)[from:to] {
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
		}
	default: // A decimal, or an int that has become a long, has its value in its low bytes.
		for at := from; at < to; at++ {
			dst = append(dst, v.data[at*v.arrowWidth:][:v.width]...)
			if v.physical == format.FixedLenByteArray {
				slices.Reverse(dst[len(dst)-v.width:])
			}
		}
	}
	return dst
}

func (v *arrowValues) appendStrings(dst []byte, from, to int) []byte {
	// A short string is copied with the bytes after it, since a copy of a fixed size needs no call.
	const short = 16
	text, start, at := v.data, int(v.offsets[from]), len(dst)
	dst = slices.Grow(dst, int(v.offsets[to])-start+(to-from)*lengthBytes+short)
	dst = dst[:cap(dst)]
	for _, offset := range v.offsets[from+1 : to+1] {
		end := int(offset)
		binary.LittleEndian.PutUint32(dst[at:], uint32(end-start))
		at += lengthBytes
		if end-start <= short && start+short <= len(text) {
			word := [short]byte(text[start:])
			*(*[short]byte)(dst[at:]) = word
		} else {
			copy(dst[at:], text[start:end])
		}
		at += end - start
		start = end
	}
	return dst[:at]
}

// cut splits the first PLAIN string from the rest.
func cut(values []byte) (value, rest []byte) {
	end := lengthBytes + binary.LittleEndian.Uint32(values)
	return values[lengthBytes:end], values[end:]
}

// endOfBitRun returns the position of the first bit after from that differs from that one, or else to.
func endOfBitRun(bitmap []byte, from, to int) int {
	same := -(bitmap[from>>3] >> (from & 7) & 1) // every bit is that one
	for at := from; at < to; at = at&^7 + 8 {
		if others := (bitmap[at>>3] ^ same) >> (at & 7); others != 0 {
			return min(at+bits.TrailingZeros8(others), to)
		}
	}
	return to
}

// valueBytes returns the PLAIN size of the values that some places of an array hold, with a byte
// more in each leaf for each element of a list. It is the sum of what it returns for each place.
func valueBytes(t *schema.Type, a arrow.Array, from, to int) (bytes int) {
	if from == to {
		return 0
	}
	switch a := a.(type) {
	case *array.RunEndEncoded:
		ends := column.RunEnds(a)
		return valueBytes(t, a.Values(), column.RunAt(ends, from), column.RunAt(ends, to-1)+1)
	case *array.Struct:
		for i := range t.Fields {
			bytes += valueBytes(&t.Fields[i].Type, a.Field(i), from, to)
		}
		return bytes
	case *array.Map:
		from, to = offsetsAt(a, from, to)
		return (to-from)*t.Columns() +
			valueBytes(&t.Fields[0].Type, a.Keys(), from, to) + valueBytes(&t.Fields[1].Type, a.Items(), from, to)
	case *array.List:
		from, to = offsetsAt(a, from, to)
		return (to-from)*t.Columns() + valueBytes(&t.Fields[0].Type, a.ListValues(), from, to)
	}
	values := to - from
	switch {
	case values == a.Len():
		values -= a.NullN()
	case a.NullN() > 0:
		values = bitutil.CountSetBits(a.NullBitmapBytes(), a.Data().Offset()+from, values)
	}
	if _, width := physicalType(*t); width > 0 {
		return values * width
	}
	start, end := offsetsAt(a, from, to)
	return values*lengthBytes + end - start
}

func offsetsAt(a arrow.Array, from, to int) (start, end int) {
	offsets := arrow.GetOffsets[int32](a.Data(), 1)
	return int(offsets[from]), int(offsets[to])
}
