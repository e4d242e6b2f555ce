package parquet

import (
	"bytes"
	"encoding/binary"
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

// dictionary is the distinct values of one leaf in one row group.
type dictionary struct {
	values  []byte // PLAIN
	entries int
	places  map[string]int32 // each string's index
	slots   []uint16         // a hash table of numbers: see slotOf
	indexes []int32          // of the last page
	// closed is set once a page has not been worth a dictionary. That page and all later ones are PLAIN.
	closed bool
}

func appendString(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// encode finds the indexes of a page's values, and reports whether that pays.
// It returns the values that it added to the dictionary.
func (d *dictionary) encode(l *leaf, p *page) (added []byte, ok bool) {
	if d.closed || p.count == 0 {
		return nil, false
	}
	before := len(d.values)
	d.indexes = slices.Grow(d.indexes[:0], p.count)
	switch l.physical {
	case format.ByteArray:
		ok = len(p.values) <= p.count*maxEntryBytes && d.encodeStrings(p)
	case format.Int32, format.Float:
		ok = encodeNumbers[uint32](d, p)
	case format.Int64, format.Double:
		ok = encodeNumbers[uint64](d, p)
	default:
	}
	if !ok {
		*d = dictionary{values: d.values[:before], entries: d.entries, closed: true}
	}
	return d.values[before:], ok
}

func (d *dictionary) encodeStrings(p *page) (ok bool) {
	if d.places == nil {
		d.places = map[string]int32{}
	}
	allowed := d.entries + p.count/minRepeats
	var (
		value, previous []byte
		place           int32
	)
	for rest := p.values; len(rest) > 0; previous = value {
		value, rest = cut(rest)
		if previous == nil || !bytes.Equal(value, previous) {
			if place, ok = d.places[string(value)]; !ok {
				place = int32(len(d.places))
				if int(place) == allowed || len(d.values) > maxDictionaryBytes {
					return false
				}
				d.places[string(value)] = place
				d.values = appendString(d.values, value)
			}
		}
		d.indexes = append(d.indexes, place)
	}
	d.entries = len(d.places)
	return true
}

func (d *dictionary) appendIndexes(dst []byte) []byte {
	width := bitWidth(int32(d.entries - 1))
	return appendRuns(append(dst, byte(width)), d.indexes, width)
}
