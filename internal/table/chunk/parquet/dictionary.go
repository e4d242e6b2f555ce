package parquet

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

const (
	maxDictionaryBytes = 256 << 10
	// maxEntryBytes bounds the mean size of a page's values, since a reader sizes its
	// batches by the stored bytes.
	maxEntryBytes = 256
	// A page must repeat each value that it adds about this often.
	minRepeats = 4
)

// dictionary is the distinct values of one leaf in one row group, in the order in which they came.
type dictionary struct {
	values  []byte // PLAIN
	entries int
	// slots is a hash table of the values' indexes, counted from 1. A map would cost more than compression saves.
	slots []uint16
	// starts says where in values each string starts, and where the last one ends.
	starts []int32
	// closed is set once a page has not been worth a dictionary. That page and all later ones are PLAIN.
	closed bool
}

func appendString(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// encode puts the indexes of a page's values in the encoder, and reports whether that pays.
// It returns the values that it added to the dictionary.
func (d *dictionary) encode(l *leaf, p *openPage, e *encoder) (added []byte, ok bool) {
	if d.closed || p.count == 0 {
		return nil, false
	}
	before := len(d.values)
	e.indexes = slices.Grow(e.indexes[:0], p.count)[:p.count]
	switch allowed := d.entries + p.count/minRepeats; {
	case allowed == 0:
	case l.physical == format.ByteArray:
		ok = len(p.values) <= p.count*maxEntryBytes && d.encodeStrings(p.values, e.indexes, allowed)
	case l.physical == format.Int32, l.physical == format.Float:
		ok = encodeNumbers[uint32](d, p.values, e.indexes, allowed)
	case l.physical == format.Int64, l.physical == format.Double:
		ok = encodeNumbers[uint64](d, p.values, e.indexes, allowed)
	}
	if !ok {
		*d = dictionary{values: d.values[:before], entries: d.entries, closed: true}
	}
	return d.values[before:], ok
}

// stringSeed only decides where in a hash table a string goes, which the file does not show.
var stringSeed = maphash.MakeSeed()

// encodeStrings fails if the dictionary would have more than allowed entries. Each entry takes at least its
// length and a byte, so maxDictionaryBytes keeps the indexes within 16 bits.
func (d *dictionary) encodeStrings(values []byte, indexes []int32, allowed int) (ok bool) {
	if d.starts == nil {
		d.starts = []int32{0}
	}
	known := d.entries
	if size := 2 << bits.Len(uint(allowed)); size > len(d.slots) {
		d.slots = make([]uint16, size)
		for place := range known {
			*d.slotOfString(d.stringAt(place)) = uint16(place + 1)
		}
	}
	var value, previous []byte
	var place int32
	for i := range indexes {
		value, values = cut(values)
		if i == 0 || string(value) != string(previous) {
			slot := d.slotOfString(value)
			if *slot == 0 {
				if known == allowed || len(d.values) > maxDictionaryBytes {
					return false
				}
				known++
				*slot = uint16(known)
				d.values = appendString(d.values, value)
				d.starts = append(d.starts, int32(len(d.values)))
			}
			place, previous = int32(*slot-1), value
		}
		indexes[i] = place
	}
	d.entries = known
	return true
}

func (d *dictionary) stringAt(place int) []byte {
	return d.values[d.starts[place]+lengthBytes : d.starts[place+1]]
}

// slotOfString returns the slot that holds the value's index, or the empty slot in which that belongs.
func (d *dictionary) slotOfString(value []byte) *uint16 {
	for i := maphash.Bytes(stringSeed, value); ; i++ {
		slot := &d.slots[i&uint64(len(d.slots)-1)]
		if *slot == 0 || string(d.stringAt(int(*slot-1))) == string(value) {
			return slot
		}
	}
}
