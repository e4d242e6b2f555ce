package kafka

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/s2"
)

// Java's producer frames snappy: these bytes, two versions, and then small blocks
// that each follow their length. Other producers send a whole batch as one block.
var xerialMagic = []byte("\x82SNAPPY\x00")

const xerialHeaderBytes = 16

// maxWholeBlockBytes is the largest block that the library decodes, which it does all at once.
const maxWholeBlockBytes = 2 << 20

// snappyReader reads a batch that is compressed with snappy, framed or not.
type snappyReader struct {
	compressed   []byte // the blocks that are not yet started
	framed       bool
	historyBytes int

	unread  []byte
	decoded []byte      // holds a small block
	large   *largeBlock // the current block, if it is not small
}

func (r *snappyReader) reset(compressed []byte, historyBytes int) {
	*r = snappyReader{compressed: compressed, historyBytes: historyBytes, decoded: r.decoded}
	if len(compressed) >= xerialHeaderBytes && bytes.HasPrefix(compressed, xerialMagic) {
		r.compressed, r.framed = compressed[xerialHeaderBytes:], true
	}
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		var err error
		switch {
		case r.large != nil && len(r.large.elements) > 0:
			r.unread, err = r.large.next()
		case len(r.compressed) == 0:
			err = io.EOF
		default:
			err = r.startBlock()
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *snappyReader) startBlock() error {
	block := r.compressed
	r.compressed = nil
	if r.framed {
		if len(block) < 4 || int(binary.BigEndian.Uint32(block)) > len(block)-4 {
			return s2.ErrCorrupt
		}
		end := 4 + int(binary.BigEndian.Uint32(block))
		block, r.compressed = block[4:end], block[end:]
	}
	size, err := s2.DecodedLen(block)
	if err != nil {
		return err
	}
	if size > maxWholeBlockBytes {
		r.large, err = openLargeBlock(block, r.historyBytes)
		return err
	}
	r.decoded, err = s2.Decode(r.decoded[:cap(r.decoded)], block)
	r.unread = r.decoded
	return err
}

const (
	// nearBytes is how much of its latest output a large block always keeps.
	nearBytes = 64 << 10
	// pageBytes is the unit in which it keeps older output. It divides nearBytes.
	pageBytes = 256
)

// largeBlock decodes one snappy block a little at a time, which no library does.
//
// A block is a list of literals and of copies from earlier output. Most encoders
// copy from the last 64 KiB, but Go's copy from anywhere. So a first pass finds the
// pages that far copies need, and only those are kept, each until its last use.
type largeBlock struct {
	elements []byte // not yet decoded
	literal  int    // how many of those bytes are the rest of a literal

	near      []byte // the latest output
	nearStart int    // its position in all of the output, at the start of a page

	lastUse  []uint32 // by page: the position of the last far copy from it, or 0
	pages    map[int]*[pageBytes]byte
	maxPages int
}

// element is a copy of length bytes from distance back, or a literal if the distance is 0.
type element struct{ length, distance int }

// firstElement returns the element that data starts with, and what follows its tag. A literal's bytes come next.
func firstElement(data []byte) (e element, rest []byte, ok bool) {
	const literal, shortCopy, longLiteral = 0, 1, 60
	kind, upper := data[0]&3, int(data[0]>>2)
	extraBytes := [4]int{max(upper-longLiteral+1, 0), 1, 2, 4}[kind]
	if len(data) <= extraBytes {
		return e, nil, false
	}
	var number [4]byte
	copy(number[:], data[1:1+extraBytes])
	extra, rest := int(binary.LittleEndian.Uint32(number[:])), data[1+extraBytes:]
	switch {
	case kind == literal && upper < longLiteral:
		e = element{length: upper + 1}
	case kind == literal:
		e = element{length: extra + 1}
	case kind == shortCopy:
		e = element{length: upper&7 + 4, distance: upper>>3<<8 | extra}
	default:
		e = element{length: upper + 1, distance: extra}
	}
	if kind == literal {
		return e, rest, e.length <= len(rest)
	}
	return e, rest, e.distance > 0
}

// openLargeBlock checks the whole block, so that decoding need not.
func openLargeBlock(block []byte, historyBytes int) (*largeBlock, error) {
	const maxExpansion = 22 // three bytes copy at most 64
	size, sizeBytes := binary.Uvarint(block)
	if size > uint64(len(block))*maxExpansion {
		return nil, s2.ErrCorrupt
	}
	b := &largeBlock{
		elements: block[sizeBytes:], lastUse: make([]uint32, size/pageBytes+1),
		pages: map[int]*[pageBytes]byte{}, maxPages: historyBytes / pageBytes,
	}
	position := 0
	for data := b.elements; len(data) > 0; {
		e, rest, ok := firstElement(data)
		switch {
		case !ok || e.distance > position || position+e.length > int(size):
			return nil, s2.ErrCorrupt
		case e.distance == 0:
			rest = rest[e.length:]
		case e.distance > nearBytes: // a copy is shorter than a page
			source := position - e.distance
			b.lastUse[source/pageBytes] = uint32(position)
			b.lastUse[(source+e.length-1)/pageBytes] = uint32(position)
		}
		position, data = position+e.length, rest
	}
	if position != int(size) {
		return nil, s2.ErrCorrupt
	}
	return b, nil
}

// next returns some more output, which is valid until the next call.
func (b *largeBlock) next() ([]byte, error) {
	const stepBytes = 4 * nearBytes
	if err := b.slide(); err != nil {
		return nil, err
	}
	start := len(b.near)
	for len(b.elements) > 0 && len(b.near)-start < stepBytes {
		if b.literal > 0 {
			n := min(b.literal, stepBytes)
			b.near, b.elements, b.literal = append(b.near, b.elements[:n]...), b.elements[n:], b.literal-n
			continue
		}
		var e element
		e, b.elements, _ = firstElement(b.elements)
		if e.distance == 0 {
			b.literal = e.length
		} else {
			b.copy(e)
		}
	}
	return b.near[start:], nil
}

func (b *largeBlock) copy(e element) {
	position := b.nearStart + len(b.near)
	for source, end := position-e.distance, position-e.distance+e.length; source < end; {
		var from []byte
		if source >= b.nearStart {
			from = b.near[source-b.nearStart:] // shorter than the copy if that overlaps its own output
		} else {
			page := source / pageBytes
			from = b.pages[page][source%pageBytes:]
			if int(b.lastUse[page]) == position {
				delete(b.pages, page)
			}
		}
		n := min(len(from), end-source)
		b.near, source = append(b.near, from[:n]...), source+n
	}
}

// slide drops all but the latest output, and sets aside the pages that will be copied from.
func (b *largeBlock) slide() error {
	position := b.nearStart + len(b.near)
	dropped := max(len(b.near)-nearBytes, 0) / pageBytes * pageBytes
	for at := 0; at < dropped; at += pageBytes {
		page := (b.nearStart + at) / pageBytes
		if int(b.lastUse[page]) >= position {
			b.pages[page] = new([pageBytes]byte(b.near[at:]))
		}
	}
	b.near, b.nearStart = b.near[:copy(b.near, b.near[dropped:])], b.nearStart+dropped
	if len(b.pages) > b.maxPages {
		return errHistory
	}
	return nil
}
