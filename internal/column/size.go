package column

import (
	"errors"
	"unsafe"

	"github.com/frazil-io/frazil/internal/schema"
)

// A cell is one slot in one column, at any depth. It takes room whether or not it has a value.

// MaxCellBytes is the most that a cell takes in a builder, apart from its text.
const MaxCellBytes = 17

// Cells returns how many cells a value of the type takes outside its lists and maps, and how many
// the widest element of those takes. A map's key and its value are an element each.
func Cells(t schema.Type) (cells, widestElement int) {
	cells = 1
	for _, f := range t.Fields {
		inner, widest := Cells(f.Type)
		widestElement = max(widestElement, widest)
		if t.Kind == schema.Struct {
			cells += inner
		} else {
			widestElement = max(widestElement, inner)
		}
	}
	return cells, widestElement
}

// Elements returns at least the number of elements of all the lists and maps within v, which may be nil.
func (v Value) Elements() int {
	elements := 0
	for i := 1; i < len(v); i++ {
		if len(v[i].Name) == 0 {
			elements++
		}
	}
	return elements
}

// Bytes returns the memory that a clone of v takes.
func (v Value) Bytes() int { return len(v)*int(unsafe.Sizeof(Node{})) + v.Size() }

// ErrRowsTooLarge says that the rows which were asked for at once take too much memory as values.
// The caller should ask for fewer. It is never the answer for a single row.
var ErrRowsTooLarge = errors.New("the rows are too large to read at once")

// Bytes returns what the rows so far take once every column has its nulls.
func (b *Builder) Bytes() int {
	bytes := 0
	for _, v := range [...]*vector{b.row, b.partition, b.offset, b.timestamp, b.key, b.headers} {
		bytes += v.bytes(b.rows)
	}
	return bytes
}

// LongestColumn returns the most cells that a column has: the rows, or the elements of their lists.
func (b *Builder) LongestColumn() int { return b.row.longest() }

// bytes returns the size of the vector when it is padded to n values.
func (v *vector) bytes(n int) int {
	if v.staysSparse(n) {
		const runBytes = 13 // its end, its offset, and a part of its gap
		return v.len()*runBytes + len(v.data)
	}
	bytes := n + max(n*v.width, len(v.data))
	if v.offsets != nil {
		bytes += 4 * n
		n = int(v.offsets[len(v.offsets)-1])
	}
	for _, part := range v.parts {
		bytes += part.bytes(n)
	}
	return bytes
}

func (v *vector) longest() int {
	n := v.rows()
	for _, part := range v.parts {
		n = max(n, part.longest())
	}
	return n
}
