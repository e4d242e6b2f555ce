package parquet

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/column"
)

// depth is the levels at a field. An entry of the field's leaves has a place in its array if the entry's
// definition level is at least slot, and its repetition level is at most rep. Below def, that place is null.
type depth struct{ slot, def, rep int32 }

// assembler makes the arrays of some rows. It decodes one leaf at a time, since each leaf of a
// long list has an entry for every element, though most of the leaves may have no values.
type assembler struct {
	spans []Span
	// starts has the position of each span among the rows, once a sparse column has needed that.
	starts []int64
	// leaves are those of the column that are still to be used. taken is set once the first is decoded.
	leaves []leafReader
	taken  bool
	zeros  column.Zeros
}

// assemble makes the array of the field that the next leaves belong to. It must have the given length.
func (a *assembler) assemble(f arrow.Field, d depth, length int) (arrow.ArrayData, error) {
	if f.Nullable {
		d.def++
	}
	first := &a.leaves[0]
	if !a.taken {
		if err := first.take(a.spans); err != nil {
			return nil, err
		}
		a.taken = true
	}
	valid := d.validity(&first.taken)
	if len(valid) != length {
		return nil, errCounts
	}
	buffers := []*memory.Buffer{nil}
	nulls := bytes.Count(valid, []byte{0})
	if nulls == len(valid) {
		a.skip(f.Type)
		return a.zeros.Nulls(f.Type, nulls), nil
	}
	if nulls > 0 {
		buffers[0] = memory.NewBufferBytes(appendBits(nil, valid))
	}
	var parts []arrow.Field
	switch t := f.Type.(type) {
	case *arrow.StructType:
		parts = t.Fields()
	case arrow.ListLikeType:
		offsets := d.offsets(&first.taken, len(valid))
		buffers = append(buffers, offsetBuffer(offsets))
		length = int(offsets[len(valid)])
		parts = []arrow.Field{t.ElemField()}
		d = depth{d.def + 1, d.def + 1, d.rep + 1}
	default:
		buffers = append(buffers, first.toArrow(f.Type, valid)...)
		a.skip(f.Type)
	}
	children := make([]arrow.ArrayData, len(parts))
	for i, part := range parts {
		var err error
		if children[i], err = a.assemble(part, d, length); err != nil {
			return nil, err
		}
	}
	return array.NewData(f.Type, len(valid), buffers, children, nulls, 0), nil
}

// skip moves past the leaves of a field of the type.
func (a *assembler) skip(t arrow.DataType) {
	if nested, ok := t.(arrow.NestedType); ok {
		for _, part := range nested.Fields() {
			a.skip(part.Type)
		}
		return
	}
	a.leaves[0].release()
	a.leaves = a.leaves[1:]
	a.taken = false
}

func offsetBuffer(offsets []int32) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(offsets))
}

// validity returns 1 for each place that is not null, and 0 for the others.
func (d depth) validity(p *page) []byte {
	if len(p.reps) == 0 && p.count == len(p.defs)+p.unlisted {
		return bytes.Repeat([]byte{1}, p.count)
	}
	valid := make([]byte, 0, len(p.defs))
	for i, def := range p.defs {
		switch {
		case def < d.slot || len(p.reps) > 0 && p.reps[i] > d.rep:
		case def >= d.def:
			valid = append(valid, 1)
		default:
			valid = append(valid, 0)
		}
	}
	return valid
}

// offsets returns where each of n lists starts among their elements, and where the last ends.
func (d depth) offsets(p *page, n int) []int32 {
	offsets := make([]int32, 0, n+1)
	var elements int32
	for i, def := range p.defs {
		if def >= d.slot && p.reps[i] <= d.rep {
			offsets = append(offsets, elements)
		}
		if def > d.def && p.reps[i] <= d.rep+1 {
			elements++
		}
	}
	return append(offsets, elements)
}

// toArrow returns the taken values in Arrow's layout, which has room for the nulls.
func (r *leafReader) toArrow(t arrow.DataType, valid []byte) []*memory.Buffer {
	values := r.taken.values
	if r.width == 0 {
		offsets := make([]int32, len(valid)+1)
		next := 0
		for i, present := range valid {
			offsets[i+1] = offsets[i]
			if present == 1 {
				offsets[i+1] = r.ends[next]
				next++
			}
		}
		return []*memory.Buffer{offsetBuffer(offsets), memory.NewBufferBytes(bytes.Clone(values))}
	}
	width := r.width
	if t.ID() == arrow.DECIMAL128 {
		values = r.widen(values)
		width = decimalBytes
	}
	out := make([]byte, len(valid)*width)
	if len(values) == len(out) {
		copy(out, values)
	} else {
		for i, present := range valid {
			if present == 1 {
				values = values[copy(out[i*width:], values[:width]):]
			}
		}
	}
	if r.physical == format.Boolean {
		out = appendBits(nil, out)
	}
	return []*memory.Buffer{memory.NewBufferBytes(out)}
}

// widen returns decimals as Arrow holds them.
func (l *leaf) widen(values []byte) []byte {
	out := make([]byte, 0, len(values)/l.width*decimalBytes)
	for value := range slices.Chunk(values, l.width) {
		out = append(out, value...)
		if l.physical == format.FixedLenByteArray {
			slices.Reverse(out[len(out)-l.width:])
		}
		sign := byte(int8(out[len(out)-1]) >> 7)
		for range decimalBytes - l.width {
			out = append(out, sign)
		}
	}
	return out
}
