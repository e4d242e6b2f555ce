package valueindex

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// blockReader decodes entries one after another, from the start of any block.
type blockReader struct {
	Position
	// isNewValue is set unless the entry is known to have the value of the one before.
	isNewValue bool
	rest       []byte
}

func (r *blockReader) next() {
	header := r.uvarint()
	r.isNewValue = header != sameValue
	if header == sameValue {
		r.Seq += r.uvarint()
		return
	}
	length := r.uvarint()
	r.Value = append(r.Value[:max(header, sharesBytes)-sharesBytes], r.rest[:length]...)
	r.rest = r.rest[length:]
	n := r.uvarint()
	if header == startsBlock {
		r.Seq = n
	} else {
		r.Seq += n>>1 ^ -(n & 1)
	}
}

// uvarint is binary.Uvarint for bytes that have been checked.
func (r *blockReader) uvarint() (n uint64) {
	for i, b := range r.rest {
		n |= uint64(b&0x7f) << (7 * i & 63)
		if b < 0x80 {
			r.rest = r.rest[i+1:]
			break
		}
	}
	return n
}

// cursor is at one entry of a run, and moves through it in one direction.
type cursor struct {
	blockReader
	run *Run
	// rank orders the runs among entries with one value. Entries with a seq from end on are to be ignored.
	rank int
	end  uint64
	// buffer, if set, is what Run.view reads into.
	buffer *[]byte
	err    error

	section         int
	blocks, offsets []byte

	// Moving backward decodes a whole block. earlier has its entries that are still to come, whose values are in values.
	block   int
	earlier []Position
	values  []byte
}

// open moves to the start of a section. Like every move, it reports false at the end of the run, or after an error.
func (c *cursor) open(section int) bool {
	if section < 0 || section == len(c.run.sections) {
		return false
	}
	data, err := c.run.view(section, c.buffer)
	if err != nil {
		c.err = err
		return false
	}
	end := len(data) - int(c.run.sections[section].blocks)*offsetBytes
	c.section, c.blocks, c.offsets = section, data[:end], data[end:]
	c.rest = c.blocks
	return true
}

func (c *cursor) blockStart(block int) int {
	if block*offsetBytes == len(c.offsets) {
		return len(c.blocks)
	}
	return int(binary.LittleEndian.Uint16(c.offsets[block*offsetBytes:]))
}

// sectionsBefore counts the sections that start before the target.
func (c *cursor) sectionsBefore(target *Position) int {
	sections := c.run.sections
	return sort.Search(len(sections), func(i int) bool {
		return !target.follows(sections[i].first.Value, sections[i].first.Seq)
	})
}

// lastBlockBefore returns the last block of the section that starts before the target, or else its first.
func (c *cursor) lastBlockBefore(target *Position) int {
	return sort.Search(len(c.offsets)/offsetBytes-1, func(i int) bool {
		r := blockReader{rest: c.blocks[c.blockStart(i+1)+1:]}
		length := r.uvarint()
		if order := bytes.Compare(r.rest[:length], target.Value); order != 0 {
			return order > 0
		}
		r.rest = r.rest[length:]
		return r.uvarint() >= target.Seq
	})
}

// seek moves to the first entry that is not before the target.
func (c *cursor) seek(target *Position) bool {
	if !c.open(max(c.sectionsBefore(target)-1, 0)) {
		return false
	}
	c.rest = c.blocks[c.blockStart(c.lastBlockBefore(target)):]
	order := 0
	for c.forward() {
		if c.isNewValue {
			order = bytes.Compare(c.Value, target.Value)
		}
		if order > 0 || order == 0 && c.Seq >= target.Seq {
			return true
		}
	}
	return false
}

func (c *cursor) forward() bool {
	if len(c.rest) == 0 && !c.open(c.section+1) {
		return false
	}
	c.next()
	return true
}

// seekBefore moves to the last entry that is before the target.
func (c *cursor) seekBefore(target *Position) bool {
	if !c.open(c.sectionsBefore(target) - 1) {
		return false
	}
	c.decodeBlock(c.lastBlockBefore(target))
	for c.backward() {
		if target.follows(c.Value, c.Seq) {
			return true
		}
	}
	return false
}

func (c *cursor) decodeBlock(block int) {
	c.block, c.earlier, c.values = block, c.earlier[:0], c.values[:0]
	c.rest = c.blocks[c.blockStart(block):c.blockStart(block+1)]
	start := 0
	for len(c.rest) > 0 {
		c.next()
		if c.isNewValue {
			start = len(c.values)
			c.values = append(c.values, c.Value...)
		}
		c.earlier = append(c.earlier, Position{c.values[start:], c.Seq})
	}
}

func (c *cursor) backward() bool {
	startsAnew := len(c.earlier) == 0
	if startsAnew {
		if c.block == 0 {
			if !c.open(c.section - 1) {
				return false
			}
			c.block = len(c.offsets) / offsetBytes
		}
		c.decodeBlock(c.block - 1)
	}
	entry := c.earlier[len(c.earlier)-1]
	c.earlier = c.earlier[:len(c.earlier)-1]
	c.isNewValue = startsAnew || !bytes.Equal(entry.Value, c.Value)
	c.Value, c.Seq = append(c.Value[:0], entry.Value...), entry.Seq
	return true
}
