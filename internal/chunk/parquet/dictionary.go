package parquet

import (
	"bytes"
	"encoding/binary"
)

const (
	maxDictionaryBytes = 256 << 10
	// maxEntryBytes bounds the mean of a page's values, since a reader sizes its
	// batches by the stored bytes.
	maxEntryBytes = 256
	// A page must repeat each value that it adds about this often.
	minRepeats = 4
)

// dictionary is the distinct strings of one leaf in one row group.
type dictionary struct {
	values  []byte // PLAIN
	places  map[string]int32
	indexes []int32 // of the last page
	// closed is set once a page was not worth it. The later ones are PLAIN too.
	closed bool
}

func appendString(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// encode finds the indexes of a page's values, and reports whether that pays.
// It returns those that it added.
func (d *dictionary) encode(p *page) (added []byte, ok bool) {
	if d.closed = d.closed || len(p.values) > p.count*maxEntryBytes; d.closed || p.count == 0 {
		return nil, false
	}
	if d.places == nil {
		d.places = map[string]int32{}
	}
	before, allowed := len(d.values), len(d.places)+p.count/minRepeats
	var (
		value, previous []byte
		place           int32
	)
	d.indexes = d.indexes[:0]
	for rest := p.values; len(rest) > 0; previous = value {
		if value, rest = cut(rest); previous == nil || !bytes.Equal(value, previous) {
			if place, ok = d.places[string(value)]; !ok {
				place = int32(len(d.places))
				if int(place) == allowed || len(d.values) > maxDictionaryBytes {
					d.values, d.closed = d.values[:before], true
					return nil, false
				}
				d.places[string(value)], d.values = place, appendString(d.values, value)
			}
		}
		d.indexes = append(d.indexes, place)
	}
	return d.values[before:], true
}

func (d *dictionary) appendIndexes(dst []byte) []byte {
	width := bitWidth(int32(len(d.places) - 1))
	return appendRuns(append(dst, byte(width)), d.indexes, width)
}

func (d *dictionary) len() (n int) {
	for rest := d.values; len(rest) > 0; n++ {
		_, rest = cut(rest)
	}
	return n
}
