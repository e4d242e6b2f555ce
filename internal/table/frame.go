package table

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Journals and history files are sequences of frames: see docs/format.md. A frame is packed JSON, after a
// prefix that has its length and any attachment. To zstd the prefix is a skippable frame, so `zstd -dc` shows the JSON.
const (
	skippableMagic = 0x184D2A50
	// framePrefixBytes is where the attachment begins.
	framePrefixBytes = 12
)

func appendFrame(dst, packed, attachment []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, skippableMagic)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(4+len(attachment)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(packed)))
	return append(append(dst, attachment...), packed...)
}

// frameReader reads the frames of a file in order.
type frameReader struct {
	from *bufio.Reader
	// offset is where the next frame begins.
	offset int64
}

var errCutShort = fmt.Errorf("%w: it is cut short", chunk.ErrDamaged)

// isAtEnd reports whether there is no further frame.
func (r *frameReader) isAtEnd() (bool, error) {
	_, err := r.from.Peek(1)
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

// next returns the next frame's packed JSON. It skips the frame's attachment.
func (r *frameReader) next() (packed []byte, err error) {
	var prefix [framePrefixBytes]byte
	if _, err := io.ReadFull(r.from, prefix[:]); err != nil {
		return nil, explainEnd(err)
	}
	attachedBytes := int64(binary.LittleEndian.Uint32(prefix[4:])) - 4
	packedBytes := int64(binary.LittleEndian.Uint32(prefix[8:]))
	if binary.LittleEndian.Uint32(prefix[:]) != skippableMagic || attachedBytes < 0 {
		return nil, fmt.Errorf("%w: no frame begins at offset %d", chunk.ErrDamaged, r.offset)
	}
	if _, err := r.from.Discard(int(attachedBytes)); err != nil {
		return nil, explainEnd(err)
	}
	var contents bytes.Buffer // it grows as it is filled, since a damaged length may be huge
	if _, err := io.CopyN(&contents, r.from, packedBytes); err != nil {
		return nil, explainEnd(err)
	}
	r.offset += framePrefixBytes + attachedBytes + packedBytes
	return contents.Bytes(), nil
}

func explainEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}
