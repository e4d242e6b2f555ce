package valueindex

import (
	"bytes"
	"encoding/binary"
	"runtime"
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
	r.isNewValue = r.rest[0] != sameValue
	if !r.isNewValue {
		r.rest = r.rest[1:]
		r.Seq += r.uvarint()
		return
	}
	header := r.uvarint()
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

// firstOfBlock returns the entry with which a block starts. Its value points into the block.
func firstOfBlock(block []byte) Position {
	r := blockReader{rest: block[1:]}
	length := r.uvarint()
	value := r.rest[:length]
	r.rest = r.rest[length:]
	return Position{value, r.uvarint()}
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

	section           int
	blocks, directory []byte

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
	end := len(data) - int(c.run.sections[section].blocks)*directoryBytes
	c.section, c.blocks, c.directory = section, data[:end], data[end:]
	c.rest = c.blocks
	return true
}

func (c *cursor) blockStart(block int) int {
	if block*directoryBytes == len(c.directory) {
		return len(c.blocks)
	}
	return int(binary.LittleEndian.Uint16(c.directory[block*directoryBytes:]))
}

// sectionsBefore counts the sections that start before the target.
func (c *cursor) sectionsBefore(target *Position) int {
	r := c.run
	if len(r.sections) == 0 {
		return 0
	}
	rest, order := cutShared(target.Value, r.sections[0].first.Value[:r.sharedBytes])
	if order != 0 {
		return max(order, 0) * len(r.sections)
	}
	head := headOf(rest)
	return sort.Search(len(r.heads), func(i int) bool {
		if r.heads[i] != head {
			return r.heads[i] > head
		}
		return !target.follows(r.sections[i].first.Value, r.sections[i].first.Seq)
	})
}

// cutShared returns the rest of a value that starts with the shared bytes. For any
// other, order is -1 if it comes before all that start with them, and 1 if it comes after.
func cutShared(value, shared []byte) (rest []byte, order int) {
	n := min(len(value), len(shared))
	return value[n:], bytes.Compare(value[:n], shared)
}

// lastBlockBefore returns the last block of the section that starts before the target, or else its first.
func (c *cursor) lastBlockBefore(target *Position) int {
	s := &c.run.sections[c.section]
	rest, order := cutShared(target.Value, s.first.Value[:s.sharedBytes])
	if order != 0 {
		return max(order, 0) * int(s.blocks-1)
	}
	warm(c.directory)
	head := uint32(headOf(rest) >> 32)
	return sort.Search(int(s.blocks-1), func(before int) bool {
		block := before + 1
		if blockHead := binary.LittleEndian.Uint32(c.directory[block*directoryBytes+2:]); blockHead != head {
			return blockHead > head
		}
		first := firstOfBlock(c.blocks[c.blockStart(block):])
		return !target.follows(first.Value, first.Seq)
	})
}

// warm pulls bytes into the processor's cache all at once, where a search would wait for each line in turn.
func warm(data []byte) {
	const lineBytes = 64
	var sum byte
	for at := 0; at < len(data); at += lineBytes {
		sum += data[at]
	}
	runtime.KeepAlive(sum) // or the compiler would leave the loads out
}

// seek moves to the first entry that is not before the target.
func (c *cursor) seek(target *Position) bool {
	if !c.open(max(c.sectionsBefore(target)-1, 0)) {
		return false
	}
	block := c.lastBlockBefore(target)
	c.rest = c.blocks[c.blockStart(block):]
	warm(c.blocks[c.blockStart(block):c.blockStart(block+1)])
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
			c.block = len(c.directory) / directoryBytes
		}
		c.decodeBlock(c.block - 1)
	}
	entry := c.earlier[len(c.earlier)-1]
	c.earlier = c.earlier[:len(c.earlier)-1]
	c.isNewValue = startsAnew || !bytes.Equal(entry.Value, c.Value)
	c.Value, c.Seq = append(c.Value[:0], entry.Value...), entry.Seq
	return true
}
