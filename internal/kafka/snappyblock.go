package kafka

import (
	"encoding/binary"

	"github.com/klauspost/compress/s2"
)

const (
	// nearBytes is how much of its latest output a large block always keeps.
	nearBytes = 64 << 10
	// pageBytes is the unit in which it keeps older output.
	pageBytes = 256
	// maxRepeatDepth bounds the steps from a repeated page back to bytes that are kept.
	maxRepeatDepth = 16
)

// largeBlock decodes one snappy block a little at a time, which no library does.
//
// A block is a list of literals and of copies from earlier output. Most encoders
// copy from the last 64 KiB, but Go's copy from anywhere. So a first pass finds the
// pages that far copies need, and only those are kept, each until its last use.
// A page that merely repeats earlier output is not kept either, but looked up there.
type largeBlock struct {
	elements []byte // not yet decoded
	literal  int    // how many of those bytes are the rest of a literal

	near      []byte // the latest output
	nearStart int    // its position in all of the output, at the start of a page

	pages    []page
	kept     map[int]*[pageBytes]byte // by page
	unneeded []int                    // kept pages that are no longer needed
	maxKept  int
}

// page is what the first pass found out about a page of the output.
type page struct {
	// lastUse is the position of the last far copy that reads it, or 0.
	lastUse uint32
	// If depth is not 0, the page has the same bytes as the output at origin.
	origin uint32
	depth  uint8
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
		elements: block[sizeBytes:], pages: make([]page, size/pageBytes+1),
		kept: map[int]*[pageBytes]byte{}, maxKept: historyBytes / pageBytes,
	}
	// A long match is written as many copies with one distance.
	var position, matchStart, matchDistance int
	markUsed := func(source, _ int) { b.pages[source/pageBytes].lastUse = uint32(position) }
	for data := b.elements; len(data) > 0; {
		e, rest, ok := firstElement(data)
		switch {
		case !ok || e.distance > position || position+e.length > int(size):
			return nil, s2.ErrCorrupt
		case e.distance == 0:
			rest = rest[e.length:]
		case e.distance > nearBytes:
			b.locate(position-e.distance, e.length, markUsed)
		}
		if e.distance != matchDistance {
			matchStart, matchDistance = position, e.distance
		}
		pageStart := position / pageBytes * pageBytes
		position += e.length
		data = rest
		if matchDistance > 0 && matchStart <= pageStart && position >= pageStart+pageBytes {
			// A match that is longer than its distance repeats its own beginning.
			b.recordRepeat(pageStart, matchStart-matchDistance+(pageStart-matchStart)%matchDistance)
		}
	}
	if position != int(size) {
		return nil, s2.ErrCorrupt
	}
	return b, nil
}

// recordRepeat records that the page at the position has the same bytes as the output at origin.
func (b *largeBlock) recordRepeat(position, origin int) {
	depth := 1 + max(b.pages[origin/pageBytes].depth, b.pages[(origin+pageBytes-1)/pageBytes].depth)
	if origin+pageBytes <= position && depth <= maxRepeatDepth {
		b.pages[position/pageBytes] = page{origin: uint32(origin), depth: depth}
	}
}

// locate calls visit with the places that hold a range of old output, in order. Each is within one page.
func (b *largeBlock) locate(source, length int, visit func(source, length int)) {
	for length > 0 {
		p := b.pages[source/pageBytes]
		n := min(length, pageBytes-source%pageBytes)
		if p.depth > 0 {
			b.locate(int(p.origin)+source%pageBytes, n, visit)
		} else {
			visit(source, n)
		}
		source, length = source+n, length-n
	}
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
			b.near = append(b.near, b.elements[:n]...)
			b.elements = b.elements[n:]
			b.literal -= n
			continue
		}
		var e element
		e, b.elements, _ = firstElement(b.elements)
		switch {
		case e.distance == 0:
			b.literal = e.length
		case e.distance <= nearBytes:
			b.copyNear(e)
		default:
			b.copyFar(e)
		}
	}
	return b.near[start:], nil
}

func (b *largeBlock) copyNear(e element) {
	source := len(b.near) - e.distance
	end := len(b.near) + e.length
	for len(b.near) < end { // more than once if the copy overlaps its own output
		b.near = append(b.near, b.near[source:min(len(b.near), source+end-len(b.near))]...)
	}
}

func (b *largeBlock) copyFar(e element) {
	position := b.nearStart + len(b.near)
	b.locate(position-e.distance, e.length, func(source, length int) {
		if source >= b.nearStart {
			b.near = append(b.near, b.near[source-b.nearStart:][:length]...)
			return
		}
		number := source / pageBytes
		b.near = append(b.near, b.kept[number][source%pageBytes:][:length]...)
		if int(b.pages[number].lastUse) == position {
			b.unneeded = append(b.unneeded, number)
		}
	})
}

// slide drops all but the latest output, and keeps the pages that will be copied from.
func (b *largeBlock) slide() error {
	for _, number := range b.unneeded {
		delete(b.kept, number)
	}
	b.unneeded = b.unneeded[:0]
	position := b.nearStart + len(b.near)
	dropped := max(len(b.near)-nearBytes, 0) / pageBytes * pageBytes
	for at := 0; at < dropped; at += pageBytes {
		number := (b.nearStart + at) / pageBytes
		if int(b.pages[number].lastUse) >= position {
			b.kept[number] = new([pageBytes]byte(b.near[at:]))
		}
	}
	b.near = b.near[:copy(b.near, b.near[dropped:])]
	b.nearStart += dropped
	if len(b.kept) > b.maxKept {
		return errHistoryTooLong
	}
	return nil
}
