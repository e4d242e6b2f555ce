package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// input reads fields from a batch's records, which it decompresses a little at
// a time. After an error every read gives zero, so callers check err at the end.
type input struct {
	unread []byte
	more   io.Reader // what follows unread, or nil
	buffer []byte    // holds unread while there is more
	taken  int       // bytes, from the start
	err    error
}

func (in *input) fail(err error) {
	if in.err == nil {
		in.err = err
	}
	in.unread, in.more = nil, nil
}

func (in *input) failDamaged(what string) { in.fail(fmt.Errorf("%w: %s", errDamaged, what)) }

// fill makes n bytes available, or all that are left.
func (in *input) fill(n int) {
	for len(in.unread) < n && in.more != nil {
		kept := copy(in.buffer, in.unread)
		read, err := in.more.Read(in.buffer[kept:])
		in.unread = in.buffer[:kept+read]
		if errors.Is(err, io.EOF) {
			in.more = nil
		} else if err != nil {
			in.fail(fmt.Errorf("decompress the batch: %w", err))
		}
	}
}

func (in *input) atEnd() bool {
	in.fill(1)
	return len(in.unread) == 0
}

func (in *input) advance(n int) {
	in.unread = in.unread[n:]
	in.taken += n
}

func (in *input) varint() int64 {
	if len(in.unread) < binary.MaxVarintLen64 {
		in.fill(binary.MaxVarintLen64)
	}
	value, n := binary.Varint(in.unread)
	if n <= 0 {
		in.failDamaged("it ends inside a record")
		return 0
	}
	in.advance(n)
	return value
}

// fixed reads a signed big-endian number of so many bytes.
func (in *input) fixed(bytes int) int64 {
	var number [8]byte
	in.read(number[:bytes])
	return int64(binary.BigEndian.Uint64(number[:])) >> (64 - 8*bytes)
}

func (in *input) read(into []byte) {
	for len(into) > 0 {
		if in.atEnd() {
			in.failDamaged("it ends inside a record")
			return
		}
		n := copy(into, in.unread)
		in.advance(n)
		into = into[n:]
	}
}

func (in *input) skip(bytes int) {
	for bytes > 0 {
		if in.atEnd() {
			in.failDamaged("it ends inside a record")
			return
		}
		n := min(bytes, len(in.unread))
		in.advance(n)
		bytes -= n
	}
}
