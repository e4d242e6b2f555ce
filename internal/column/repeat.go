package column

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
)

// ErrRepeated ends the error for an object that has a name twice.
var ErrRepeated = errors.New("appears twice in one object")

// ErrRepeatedField is that error for when the name is not known, or must not be shown.
var ErrRepeatedField = fmt.Errorf("a field %w", ErrRepeated)

// Repeat is a field of a struct, and the one before it that has the same name. Both are indexes in the struct.
type Repeat struct{ Earlier, Later int }

// RepeatFinder finds the names that a struct repeats, in time that is linear in its fields. The zero value is ready
// to use. It belongs to one goroutine.
type RepeatFinder struct {
	// slots is a hash table of the index of each name's latest field. 0 is a free slot.
	slots []int32
	found []Repeat
}

var nameSeed = maphash.MakeSeed()

// Find lists the repeats among the struct's own fields. The list lasts until the next call.
func (f *RepeatFinder) Find(v Value) []Repeat {
	// The names of a small struct usually differ in length or in their last bytes, and then no hash table is
	// needed.
	var seen, seenTwice uint64
	fields := 0
	for i := 1; i <= int(v[0].Inner); i += 1 + int(v[i].Inner) {
		name := v[i].Name
		summary := uint(len(name))
		if end := len(name); end >= 2 {
			summary += uint(name[end-1]) + 2*uint(name[end-2])
		}
		bit := uint64(1) << (summary % 64)
		seen, seenTwice = seen|bit, seenTwice|seen&bit
		fields++
	}
	if seenTwice == 0 {
		return nil
	}
	size := 2 << bits.Len(uint(fields))
	f.slots = slices.Grow(f.slots[:0], size)[:size]
	f.found = f.found[:0]
	clear(f.slots)
	for i := 1; i <= int(v[0].Inner); i += len(v.At(i)) {
		slot := int(maphash.Bytes(nameSeed, v[i].Name)) & (size - 1)
		for f.slots[slot] != 0 && !bytes.Equal(v[f.slots[slot]].Name, v[i].Name) {
			slot = (slot + 1) & (size - 1)
		}
		if f.slots[slot] != 0 {
			f.found = append(f.found, Repeat{Earlier: int(f.slots[slot]), Later: i})
		}
		f.slots[slot] = int32(i)
	}
	return f.found
}

// CheckFields returns an ErrRepeated for the first name that the struct's own fields repeat, if any.
func (f *RepeatFinder) CheckFields(v Value) error {
	if repeats := f.Find(v); len(repeats) > 0 {
		return fmt.Errorf("field %.200q %w", v[repeats[0].Later].Name, ErrRepeated)
	}
	return nil
}

// Check is CheckFields for every struct in v, which may be several values.
func (f *RepeatFinder) Check(v Value) error {
	for i := range v {
		if v[i].Kind != schema.Struct || v[i].Inner < 2 {
			continue
		}
		if err := f.CheckFields(v.At(i)); err != nil {
			return err
		}
	}
	return nil
}
