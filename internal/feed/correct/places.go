package correct

import (
	"encoding/binary"

	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// places finds the rows that `frazil retry` has stored after later records of their keys. The
// ordering rule takes the later arrival within a partition to be the later record, which those are not.
type places struct {
	// latest has an entry for each key in each partition. Its Seq is one more than the highest
	// offset so far. If there was a delete, it is Ordered, and its Order is the highest offset of one.
	latest *keyindex.Map
	// firstRetried is as in table.Progress. afterGaps is the seq from which offsets may have
	// been used again, or zero once that has been passed.
	firstRetried, afterGaps uint64
	buffer                  []byte
}

// lateness says which later records of its key a row was stored after.
type lateness uint8

const (
	inOrder lateness = iota
	afterUpserts
	afterDelete
)

// newPlaces returns places that take no memory if the table has no retried row. The caller must clear them.
func newPlaces(p table.Progress, arena *memory.Arena) *places {
	return &places{
		latest: keyindex.NewMap(true, arena), firstRetried: p.FirstRetriedSeq, afterGaps: p.FirstSeqAfterGaps(),
	}
}

func (p *places) clear() { p.latest.Clear() }

// hash returns what stands for a key within a partition.
func (p *places) hash(key []byte, partition int32) keyindex.Hash {
	if p.firstRetried == 0 {
		return keyindex.Hash{}
	}
	p.buffer = binary.BigEndian.AppendUint32(append(p.buffer[:0], key...), uint32(partition))
	return p.latest.Hash(p.buffer)
}

// add takes the next row that has a key, in the order of their seqs.
func (p *places) add(row claim) lateness {
	if p.firstRetried == 0 {
		return inOrder
	}
	if p.afterGaps != 0 && row.Seq >= p.afterGaps {
		p.afterGaps = 0
		p.clear()
	}
	was, _ := p.latest.Get(row.place)
	nextOffset := uint64(row.offset) + 1
	is := keyindex.Entry{Seq: max(was.Seq, nextOffset), Order: was.Order, Ordered: was.Ordered}
	if row.Deleted {
		is.Order, is.Ordered = max(was.Order, row.offset), true
	}
	p.latest.Put(row.place, is)
	switch {
	case row.Seq < p.firstRetried || nextOffset >= was.Seq:
		return inOrder
	case was.Ordered && was.Order > row.offset:
		return afterDelete
	default:
		return afterUpserts
	}
}
