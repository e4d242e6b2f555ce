package column

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
)

// vector is one growing column, held in Arrow's own memory layout. Unlike Arrow's builders it can remove a row, and
// it adds its nulls lazily: a struct's field that a record leaves out costs nothing until the next value.
type vector struct {
	typ     schema.Type
	anyText bool    // set if the type is a string that takes every value
	width   int     // bytes per value; 0 if offsets or children hold the values
	valid   []byte  // 0 or 1 per value, so its length is the vector's
	data    []byte  // values, little-endian
	offsets []int32 // where each string or list ends, after a leading 0
	parts   []*vector
	// Records of a topic mostly list their fields in one order, so a struct remembers which part came
	// first, and each part which one came next. bySource serves when that guess is wrong.
	firstPart, nextPart *vector
	// firstKeyPart and nextKeyPart are the same for the fields of a key.
	firstKeyPart, nextKeyPart *vector
	bySource                  map[string]*vector
	// These describe the field whose values the vector holds. See Slot.PlainName.
	source, plainName string
	isKey             bool
	place             int

	// A vector that can be sparse leaves long runs of nulls out. skipped counts them, and gaps says where they are.
	canBeSparse bool
	skipped     int
	gaps        []gap
}

var widths = [schema.Map + 1]int{
	schema.Bool: 1, schema.Int: 4, schema.Long: 8, schema.Float: 4, schema.Double: 8,
	schema.Decimal: 16, schema.Date: 4, schema.Timestamp: 8, schema.Timestamptz: 8,
}

// newVector returns an empty vector with room for about n values.
func newVector(t schema.Type, n int) *vector {
	v := &vector{width: widths[t.Kind], valid: make([]byte, 0, n)}
	if v.width > 0 {
		v.data = make([]byte, 0, n*v.width)
	} else if t.Stored() != schema.Struct {
		v.offsets = make([]int32, 1, n+1)
	}
	v.extend(t, n)
	return v
}

// extend changes the type to t, which the vector must be able to hold. New fields of a struct
// get room for so many values.
func (v *vector) extend(t schema.Type, room int) {
	v.typ = t
	v.anyText = t.Kind == schema.String && !t.OnlyNonFinite
	if t.Kind != schema.Struct {
		room = 0
	} else if len(t.Fields) > 0 {
		v.offsets = nil // A row that had no columns was laid out as a string.
	}
	for i, f := range t.Fields {
		if i < len(v.parts) {
			v.parts[i].extend(f.Type, room)
			v.parts[i].isKey = f.Key
			continue
		}
		part := newVector(f.Type, room)
		part.source, part.isKey, part.place = f.Source, f.Key, i
		part.plainName = plainName(f.Source)
		if v.bySource == nil {
			v.bySource = make(map[string]*vector, len(t.Fields))
		}
		v.parts = append(v.parts, part)
		v.bySource[f.Source] = part
	}
}

// canHold reports whether the values so far are laid out as t lays them out.
func (v *vector) canHold(t schema.Type) bool {
	if t.Stored() != v.typ.Stored() || t.Scale != v.typ.Scale {
		return false
	}
	for i, part := range v.parts {
		if !part.canHold(t.Fields[i].Type) {
			return false
		}
	}
	return true
}

func (v *vector) len() int { return len(v.valid) }

// pad adds nulls until the vector holds n values.
func (v *vector) pad(n int) {
	missing := n - v.len()
	if missing <= 0 {
		return
	}
	v.valid = append(v.valid, make([]byte, missing)...)
	v.data = append(v.data, make([]byte, missing*v.width)...)
	if v.offsets != nil {
		last := v.offsets[len(v.offsets)-1]
		for range missing {
			v.offsets = append(v.offsets, last)
		}
	}
}

// truncate drops all but the first n values, and any part of an unfinished one.
func (v *vector) truncate(n int) {
	if v.skipped > 0 {
		n = v.dropGapsFrom(n)
	}
	v.valid = v.valid[:min(n, v.len())]
	if v.width > 0 {
		v.data = v.data[:v.len()*v.width]
	} else if v.offsets != nil {
		v.offsets = v.offsets[:v.len()+1]
		n = int(v.offsets[v.len()])
		v.data = v.data[:min(n, len(v.data))]
	}
	for _, part := range v.parts {
		part.truncate(n)
	}
}

// add32 and add64 append in place, since storing a slice that a function returns costs a write barrier.

func (v *vector) add32(x uint32) {
	v.data = append(v.data, byte(x), byte(x>>8), byte(x>>16), byte(x>>24))
	v.valid = append(v.valid, 1)
}

func (v *vector) add64(x uint64) {
	v.data = append(v.data,
		byte(x), byte(x>>8), byte(x>>16), byte(x>>24), byte(x>>32), byte(x>>40), byte(x>>48), byte(x>>56))
	v.valid = append(v.valid, 1)
}

func (v *vector) addBytes(b []byte) {
	if need := len(v.data) + len(b); need > cap(v.data) {
		v.reserve(need)
	}
	v.data = append(v.data, b...)
	v.end(len(v.data))
}

// grow makes room for n values in all.
func (v *vector) grow(n int) {
	more := max(n-v.len(), 0)
	v.valid = slices.Grow(v.valid, more)
	v.data = slices.Grow(v.data, more*v.width)
	if v.offsets != nil {
		v.offsets = slices.Grow(v.offsets, more)
	}
	if v.typ.Kind == schema.Struct {
		for _, part := range v.parts {
			part.grow(n)
		}
	}
}

// reserve makes room for need bytes of strings, and for the values still expected if they are like those so far.
// The guess is capped, since a few values say little.
func (v *vector) reserve(need int) {
	const maxGrowth, maxGuessBytes = 16, 4 << 20
	expected := need / (v.len() + 1) * cap(v.valid)
	// It doubles the old size and not the needed one, so that one huge string gets no more room than it takes.
	room := max(need, 2*len(v.data), min(expected+expected/8, maxGrowth*need, maxGuessBytes))
	v.data = append(make([]byte, 0, room), v.data...)
}

// end finishes a string, a list or a map whose contents end at offset.
func (v *vector) end(offset int) {
	v.offsets = append(v.offsets, int32(offset))
	v.valid = append(v.valid, 1)
}

// add appends x and reports whether it fits the type. If it does not, the
// caller must truncate.
func (v *vector) add(x Value) bool {
	n, kind := &x[0], v.typ.Kind
	switch {
	case n.Kind == schema.Null:
		v.pad(v.len() + 1)
	case v.anyText && n.Kind == kind:
		v.addBytes(n.Bytes)
	case v.anyText && x.repeatsName():
		return false
	case v.anyText:
		v.data = x.AppendText(v.data)
		v.end(len(v.data))
	case kind.Nested():
		return v.addNested(x)
	case n.fits(&v.typ):
		v.addLeaf(n)
	default:
		return false
	}
	return true
}

// addLeaf appends n, whose type widens to the vector's.
func (v *vector) addLeaf(n *Node) {
	switch kind := v.typ.Kind; {
	case kind == schema.Bool:
		v.data, v.valid = append(v.data, byte(n.Int)), append(v.valid, 1)
	case kind == schema.Binary, kind == schema.String:
		v.addBytes(n.Bytes)
	case n.Kind == schema.String:
		number := n.AsNonFinite()
		v.addLeaf(&number)
	case kind == schema.Float:
		v.add32(math.Float32bits(float32(n.Float())))
	case kind == schema.Decimal:
		digits := n.rescaled(v.typ.Scale)
		v.data = binary.LittleEndian.AppendUint64(v.data, digits.LowBits())
		v.add64(uint64(digits.HighBits()))
	case kind == schema.Double:
		v.add64(math.Float64bits(n.number()))
	case kind == schema.Timestamp && n.Kind == schema.Date:
		v.add64(uint64(n.Int * microsPerDay))
	case v.width == 4:
		v.add32(uint32(n.Int))
	default:
		v.add64(uint64(n.Int))
	}
}

func (v *vector) addNested(x Value) bool {
	kind, seen := v.typ.Kind, x[0].Kind
	switch {
	case kind == schema.Struct && seen == schema.Struct:
		if !v.setFields(x, false) {
			return false
		}
		if len(v.parts) == 0 {
			v.addBytes([]byte("{}"))
		} else {
			v.valid = append(v.valid, 1)
		}
		return true
	case kind == schema.Map && seen == schema.Struct && v.parts[0].anyText:
		if x.repeatsName() { // Only a topic of mixed formats comes here.
			return false
		}
		for field := range x.Parts() {
			v.parts[0].addBytes(field[0].Name)
			if !v.parts[1].add(field) {
				return false
			}
		}
	case kind == seen:
		n := 0
		for part := range x.Parts() {
			if !v.parts[n].add(part) {
				return false
			}
			n = (n + 1) % len(v.parts)
		}
	default:
		return false
	}
	v.end(v.parts[0].len())
	return true
}

// repeatsName reports whether a struct within v names a field twice.
func (v Value) repeatsName() bool { return len(v) > 2 && new(RepeatFinder).Check(v) != nil }

// setFields writes the fields of x into the struct's next value. A field that is set already is skipped if fill is
// true, and otherwise does not fit.
func (v *vector) setFields(x Value, fill bool) bool {
	row, guess := v.len(), &v.firstPart
	if fill {
		guess = &v.firstKeyPart
	}
	x = x.At(0)
	for i := 1; i < len(x); i += 1 + int(x[i].Inner) {
		n, part := &x[i], *guess
		if part == nil || part.source != string(n.Name) {
			part = v.bySource[string(n.Name)]
			if part == nil && n.Kind == schema.Null && n.Int != Declared {
				continue
			}
			if part == nil {
				return false
			}
			*guess = part
		}
		if fill && !part.isKey {
			return false
		}
		guess = &part.nextPart
		if fill {
			guess = &part.nextKeyPart
		}
		if part.rows() > row {
			if fill {
				continue
			}
			return false
		}
		if part.rows() < row {
			part.skipTo(row)
		}
		// Most values are of exactly their column's type.
		switch {
		case n.Kind == schema.String && part.anyText:
			part.addBytes(n.Bytes)
		case n.Kind == part.typ.Kind && part.width == 8 && !n.isWide() && !n.isJSONNonFinite():
			part.add64(uint64(n.Int))
		case !part.add(x.At(i)):
			return false
		}
	}
	return true
}
