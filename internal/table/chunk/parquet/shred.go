package parquet

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// strideRows is how many rows of a nested column are taken apart at once.
const strideRows = 1024

// columnWriter takes one column apart, and gives each of its leaves their entries.
// The columns of a file share nothing, so each may have a goroutine of its own.
type columnWriter struct {
	typ    schema.Type
	place  int
	leaves []leafWriter
	// lastBytes is the size of the pages that the last call of encode ended.
	lastBytes int
}

func (c *columnWriter) encode(batches []batch, endsGroup bool) {
	e := encoders.Get().(*encoder)
	before := c.plainBytes()
	for _, b := range batches {
		c.add(e, b.columns[c.place], b.from, b.to)
	}
	for i := 0; endsGroup && i < len(c.leaves); i++ {
		c.leaves[i].endGroup(e)
	}
	c.lastBytes = int(c.plainBytes() - before)
	encoders.Put(e)
}

func (c *columnWriter) plainBytes() (bytes int64) {
	for i := range c.leaves {
		bytes += c.leaves[i].group.plainBytes
	}
	return bytes
}

// add adds the rows of the array from one position up to another.
func (c *columnWriter) add(e *encoder, a arrow.Array, from, to int) {
	sparse, isSparse := a.(*array.RunEndEncoded)
	switch {
	case isSparse:
		c.addSparse(e, sparse, from, to)
	case a.NullN() == a.Len():
		c.addNulls(e, 0, to-from)
	case !c.typ.Stored().Nested():
		c.addFlat(e, a, from, to)
	case hasOnlyEmptyLists(a):
		c.addNulls(e, 1, to-from)
	default:
		places := make([]int32, 0, min(to-from, strideRows))
		for ; from < to; from += strideRows {
			places = places[:0]
			for at := from; at < min(to, from+strideRows); at++ {
				places = append(places, int32(at))
			}
			shred(e, c.typ, a, entries{at: places}, false, c.leaves)
		}
	}
}

// hasOnlyEmptyLists holds for the headers of most topics.
func hasOnlyEmptyLists(a arrow.Array) bool {
	list, ok := a.(*array.List)
	return ok && list.NullN() == 0 && list.ListValues().Len() == 0
}

func (c *columnWriter) addNulls(e *encoder, def int32, rows int) {
	for i := range c.leaves {
		c.leaves[i].addNulls(e, def, rows)
	}
}

func (c *columnWriter) addFlat(e *encoder, a arrow.Array, from, to int) {
	l := &c.leaves[0]
	values := l.valuesOf(a)
	if a.NullN() == 0 {
		l.addValues(e, &values, from, to)
		return
	}
	bitmap, offset := a.NullBitmapBytes(), a.Data().Offset()
	for from < to {
		end := endOfBitRun(bitmap, offset+from, offset+to) - offset
		if a.IsValid(from) {
			l.addValues(e, &values, from, end)
		} else {
			l.addNulls(e, 0, end-from)
		}
		from = end
	}
}

func (c *columnWriter) addSparse(e *encoder, a *array.RunEndEncoded, from, to int) {
	l, ends := &c.leaves[0], column.RunEnds(a)
	values := l.valuesOf(a.Values())
	for run := column.RunAt(ends, from); from < to; run++ {
		end := min(int(ends[run]), to)
		if a.Values().IsValid(run) {
			l.addValues(e, &values, run, run+1)
		} else {
			l.addNulls(e, 0, end-from)
		}
		from = end
	}
}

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

// runLength counts the first entries that are neighbouring values, or that end at the same level.
func runLength(at []int32) int {
	step, n := int32(1), 1
	if at[0] < 0 {
		step = 0
	}
	for n < len(at) && at[n] == at[n-1]+step {
		n++
	}
	return n
}

// shred adds the entries to the leaves of a field, which are the first of leaves, and returns the others.
func shred(enc *encoder, t schema.Type, a arrow.Array, e entries, required bool, leaves []leafWriter) []leafWriter {
	if !required {
		e = e.optional(a)
	}
	switch a := a.(type) {
	case *array.Struct:
		for i, f := range t.Fields {
			leaves = shred(enc, f.Type, a.Field(i), e, false, leaves)
		}
		return leaves
	case *array.Map:
		e = e.repeated(a.List)
		leaves = shred(enc, t.Fields[0].Type, a.Keys(), e, true, leaves)
		return shred(enc, t.Fields[1].Type, a.Items(), e, false, leaves)
	case *array.List:
		return shred(enc, t.Fields[0].Type, a.ListValues(), e.repeated(a), false, leaves)
	default:
		values := leaves[0].valuesOf(a)
		leaves[0].addEntries(enc, &values, e)
		return leaves[1:]
	}
}

// optional descends into a field that may be null.
func (e entries) optional(a arrow.Array) entries {
	if a.NullN() > 0 {
		e.at = slices.Clone(e.at)
		for i, at := range e.at {
			if at >= 0 && a.IsNull(int(at)) {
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
