//go:build cgo

package duck

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/cell"
)

// vector reads a column of a chunk in place. The layouts are those of duckdb.h.
type vector struct {
	*shape
	data, validity unsafe.Pointer
	children       []vector
}

type (
	hugeInt struct {
		lower uint64
		upper int64
	}
	listEntry struct{ offset, length uint64 }
	interval  struct {
		months, days int32
		micros       int64
	}
)

func vectorOf(handle c.Vector, s *shape) vector {
	v := vector{shape: s, data: c.VectorGetData(handle), validity: c.VectorGetValidity(handle)}
	if s.stored == c.TypeList || s.stored == c.TypeMap {
		handle = c.ListVectorGetChild(handle)
	}
	for i := range s.parts {
		child := handle
		switch s.stored {
		case c.TypeArray:
			child = c.ArrayVectorGetChild(handle)
		case c.TypeStruct, c.TypeMap:
			child = c.StructVectorGetChild(handle, c.IdxT(i))
		default:
		}
		v.children = append(v.children, vectorOf(child, &s.parts[i]))
	}
	return v
}

func at[T any](data unsafe.Pointer, i int) *T { return &unsafe.Slice((*T)(data), i+1)[i] }

func (v *vector) appendCell(dst []byte, i int) []byte {
	if v.validity != nil && *at[uint64](v.validity, i/64)>>(i%64)&1 == 0 {
		return cell.AppendNull(dst)
	}
	dst, start := cell.Begin(dst)
	order := binary.BigEndian
	switch v.Kind {
	case cell.Real:
		dst = order.AppendUint64(dst, math.Float64bits(float64(*at[float32](v.data, i))))
	case cell.Decimal:
		dst = v.appendDecimal(dst, i)
	case cell.Text, cell.JSON, cell.Blob:
		dst = append(dst, v.bytes(i)...)
	case cell.UUID:
		n := at[hugeInt](v.data, i) // its top bit is flipped, so that it sorts as a signed number
		dst = order.AppendUint64(order.AppendUint64(dst, uint64(n.upper)^1<<63), n.lower)
	case cell.Interval:
		n := at[interval](v.data, i)
		dst = order.AppendUint64(dst, uint64(n.micros))
		dst = order.AppendUint32(dst, uint32(n.days))
		dst = order.AppendUint32(dst, uint32(n.months))
	case cell.List, cell.Struct, cell.Map:
		for entry, end := v.entries(i); entry < end && len(dst)-start <= maxRowBytes; entry++ {
			for k := range v.children {
				dst = v.children[k].appendCell(dst, entry)
			}
		}
	default:
		dst = order.AppendUint64(dst, uint64(v.integer(i)))
	}
	return cell.End(dst, start)
}

// entries returns where the children hold the parts of value i.
func (v *vector) entries(i int) (from, to int) {
	switch v.stored {
	case c.TypeStruct:
		return i, i + 1
	case c.TypeArray:
		return i * v.length, (i + 1) * v.length
	default:
		e := at[listEntry](v.data, i)
		return int(e.offset), int(e.offset + e.length)
	}
}

func (v *vector) integer(i int) int64 {
	switch v.stored {
	case c.TypeBoolean, c.TypeUTinyInt:
		return int64(*at[uint8](v.data, i))
	case c.TypeTinyInt:
		return int64(*at[int8](v.data, i))
	case c.TypeSmallInt:
		return int64(*at[int16](v.data, i))
	case c.TypeUSmallInt:
		return int64(*at[uint16](v.data, i))
	case c.TypeInteger, c.TypeDate:
		return int64(*at[int32](v.data, i))
	case c.TypeUInteger:
		return int64(*at[uint32](v.data, i))
	default:
		return *at[int64](v.data, i)
	}
}

func (v *vector) bytes(i int) []byte {
	const inlineBytes = 12
	s := unsafe.Pointer(at[[2]uint64](v.data, i))
	length := *(*uint32)(s)
	text := unsafe.Add(s, 4)
	if length > inlineBytes {
		text = *(*unsafe.Pointer)(unsafe.Add(s, 8))
	}
	return unsafe.Slice((*byte)(text), min(length, maxRowBytes))
}

func (v *vector) appendDecimal(dst []byte, i int) []byte {
	start := len(dst)
	switch v.stored {
	case c.TypeUBigInt:
		dst = strconv.AppendUint(dst, *at[uint64](v.data, i), 10)
	case c.TypeHugeInt:
		n := at[hugeInt](v.data, i)
		digits := big.NewInt(n.upper)
		dst = digits.Lsh(digits, 64).Add(digits, new(big.Int).SetUint64(n.lower)).Append(dst, 10)
	default:
		dst = strconv.AppendInt(dst, v.integer(i), 10)
	}
	if v.Scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	for len(dst)-start <= int(v.Scale) {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-int(v.Scale), '.')
}
