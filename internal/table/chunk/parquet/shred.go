package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/schema"
)

// entries is what some rows hold of a field, on the way down to its leaves.
type entries struct {
	// at is each entry's place in the field's array. Where a null or an empty list
	// has ended the path, it is the bitwise complement of the definition level.
	at []int32
	// reps is nil outside any list or map.
	reps []int32
	// def and rep are the levels that the path has reached.
	def, rep int32
}

// shred adds the entries to the leaves of a column, which are the first of
// leaves, and returns the others.
func (w *Writer) shred(t schema.Type, column arrow.Array, e entries, required bool, leaves []leafWriter) []leafWriter {
	if !required {
		e = e.optional(column)
	}
	switch column := column.(type) {
	case *array.Struct:
		for i, f := range t.Fields {
			leaves = w.shred(f.Type, column.Field(i), e, false, leaves)
		}
		return leaves
	case *array.Map:
		e = e.repeated(column.List)
		leaves = w.shred(t.Fields[0].Type, column.Keys(), e, true, leaves)
		return w.shred(t.Fields[1].Type, column.Items(), e, false, leaves)
	case *array.List:
		return w.shred(t.Fields[0].Type, column.ListValues(), e.repeated(column), false, leaves)
	default:
		w.add(&leaves[0], column, e)
		return leaves[1:]
	}
}

// optional descends into a field that may be null.
func (e entries) optional(column arrow.Array) entries {
	if column.NullN() > 0 {
		e.at = slices.Clone(e.at)
		for i, at := range e.at {
			if at >= 0 && column.IsNull(int(at)) {
				e.at[i] = ^e.def
			}
		}
	}
	e.def++
	return e
}

// repeated descends into a list's elements.
func (e entries) repeated(list *array.List) entries {
	inner := entries{make([]int32, 0, len(e.at)), make([]int32, 0, len(e.at)), e.def + 1, e.rep + 1}
	offsets := list.Offsets()[list.Data().Offset():]
	for i, at := range e.at {
		var rep int32
		if e.reps != nil {
			rep = e.reps[i]
		}
		if at >= 0 && offsets[at] == offsets[at+1] {
			at = ^e.def
		}
		if at < 0 {
			inner.at = append(inner.at, at)
			inner.reps = append(inner.reps, rep)
			continue
		}
		for element := offsets[at]; element < offsets[at+1]; element++ {
			inner.at = append(inner.at, element)
			inner.reps = append(inner.reps, rep)
			rep = inner.rep
		}
	}
	return inner
}

// page is the entries of one leaf that wait to be encoded. Its values are PLAIN.
type page struct {
	defs, reps []int32
	values     []byte
	count      int     // of values
	present    []int32 // scratch
}

func (p *page) bytes() int { return len(p.values) + len(p.defs) }

func (p *page) reset(l *leaf) {
	if l.isHuge(len(p.defs), len(p.values)) {
		*p = page{}
	}
	p.defs, p.reps, p.values = p.defs[:0], p.reps[:0], p.values[:0]
	p.count = 0
}

func (p *page) add(l *leaf, column arrow.Array, e entries) {
	start := len(p.defs)
	p.defs = slices.Grow(p.defs, len(e.at))[:start+len(e.at)]
	p.reps = append(p.reps, e.reps...)
	fill(p.defs[start:], l.maxDef)
	present := e.at
	if slices.Min(e.at) < 0 {
		present = p.present[:0]
		for i, at := range e.at {
			if at < 0 {
				p.defs[start+i] = ^at
			} else {
				present = append(present, at)
			}
		}
		p.present = present
	}
	p.count += len(present)
	if len(present) > 0 {
		p.values = l.appendValues(p.values, column, present)
	}
}

const decimalBytes = 16 // in Arrow, little-endian

// appendValues appends the values at the places, which are in rising order.
func (l *leaf) appendValues(dst []byte, column arrow.Array, places []int32) []byte {
	data := column.Data()
	switch column := column.(type) {
	case *array.Boolean:
		for _, at := range places {
			var flag byte
			if column.Value(int(at)) {
				flag = 1
			}
			dst = append(dst, flag)
		}
	case *array.String, *array.Binary:
		offsets, text := arrow.GetOffsets[int32](data, 1), data.Buffers()[2].Bytes()
		for _, at := range places {
			dst = appendString(dst, text[offsets[at]:offsets[at+1]])
		}
	case *array.Decimal128:
		values := data.Buffers()[1].Bytes()[data.Offset()*decimalBytes:]
		for _, at := range places {
			dst = append(dst, values[int(at)*decimalBytes:][:l.width]...)
			if l.physical == format.FixedLenByteArray {
				slices.Reverse(dst[len(dst)-l.width:])
			}
		}
	default:
		values := data.Buffers()[1].Bytes()[data.Offset()*l.width:]
		if first := int(places[0]); int(places[len(places)-1]) == first+len(places)-1 {
			return append(dst, values[first*l.width:][:len(places)*l.width]...)
		}
		for _, at := range places {
			dst = append(dst, values[int(at)*l.width:][:l.width]...)
		}
	}
	return dst
}

// cut splits the first PLAIN string from the rest.
func cut(values []byte) (value, rest []byte) {
	end := 4 + binary.LittleEndian.Uint32(values)
	return values[4:end], values[end:]
}
