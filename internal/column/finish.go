package column

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// finish returns the first n values as Arrow data of type t, without a copy.
func (v *vector) finish(t arrow.DataType, n int, zeros *Zeros) arrow.ArrayData {
	if v.len() == 0 {
		return zeros.Nulls(t, n)
	}
	v.pad(n)
	buffers, nulls := []*memory.Buffer{nil}, bytes.Count(v.valid, []byte{0})
	if nulls > 0 {
		buffers[0] = packBits(v.valid)
	}
	if v.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(v.offsets)))
	}
	var children []arrow.ArrayData
	switch t := t.(type) {
	case *arrow.BooleanType:
		buffers = append(buffers, packBits(v.data))
	case *arrow.StructType:
		children = v.finishParts(t, n, zeros)
	case *arrow.ListType:
		children = []arrow.ArrayData{v.parts[0].finish(t.Elem(), int(v.offsets[n]), zeros)}
	case *arrow.MapType:
		entries := int(v.offsets[n])
		pairs := v.finishParts(t.Elem().(*arrow.StructType), entries, zeros)
		children = []arrow.ArrayData{array.NewData(t.Elem(), entries, []*memory.Buffer{nil}, pairs, 0, 0)}
	default:
		buffers = append(buffers, memory.NewBufferBytes(v.data))
	}
	return array.NewData(t, n, buffers, children, nulls, 0)
}

func (v *vector) finishParts(t *arrow.StructType, n int, zeros *Zeros) []arrow.ArrayData {
	parts := make([]arrow.ArrayData, len(v.parts))
	for i, part := range v.parts {
		parts[i] = part.finish(t.Field(i).Type, n, zeros)
	}
	return parts
}

func (v *vector) array(n int) arrow.Array { return v.sharedArray(n, new(Zeros)) }

func (v *vector) sharedArray(n int, zeros *Zeros) arrow.Array {
	return array.MakeFromData(v.finish(v.typ.Arrow(), n, zeros))
}

// int32Buffers returns the buffers of an array of the numbers, which has no nulls.
func int32Buffers(numbers []int32) []*memory.Buffer {
	return []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(numbers))}
}

// packBits turns bytes of 0 or 1 into a bitmap.
func packBits(flags []byte) *memory.Buffer {
	bits := make([]byte, (len(flags)+7)/8)
	for i, flag := range flags {
		bits[i/8] |= flag << (i % 8)
	}
	return memory.NewBufferBytes(bits)
}

// Zeros makes columns that hold only nulls, and share their memory. A long list of structs then costs next to
// nothing for the fields that it never has. The zero value is ready to use.
type Zeros struct {
	bytes  []byte
	sparse map[arrow.DataType]arrow.Array
}

func (z *Zeros) buffer(size int) *memory.Buffer {
	if size > len(z.bytes) {
		z.bytes = make([]byte, size)
	}
	return memory.NewBufferBytes(z.bytes[:size:size])
}

// Nulls returns a column of n nulls.
func (z *Zeros) Nulls(t arrow.DataType, n int) arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	if n > 0 {
		buffers[0] = z.buffer((n + 7) / 8)
	}
	var children []arrow.ArrayData
	switch t := t.(type) {
	case *arrow.StructType:
		for _, f := range t.Fields() {
			children = append(children, z.Nulls(f.Type, n))
		}
	case arrow.ListLikeType:
		buffers = append(buffers, z.buffer(4*(n+1)))
		children = []arrow.ArrayData{z.Nulls(t.Elem(), 0)}
	case arrow.FixedWidthDataType:
		buffers = append(buffers, z.buffer((n*t.BitWidth()+7)/8))
	default:
		buffers = append(buffers, z.buffer(4*(n+1)), z.buffer(0))
	}
	return array.NewData(t, n, buffers, children, n, 0)
}
