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
