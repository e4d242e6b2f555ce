// Package inflate decompresses the bytes of a record, within a limit and under the record's meter.
package inflate

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/frazil-io/frazil/internal/decode/plan"
)

// Codec is a kind of compression.
type Codec string

// The codecs. Deflate has no header, and Snappy is one block with a CRC-32 after it, as in Avro's files.
const (
	Gzip    Codec = "gzip"
	Zlib    Codec = "zlib"
	Zstd    Codec = "zstd"
	Deflate Codec = "deflate"
	Snappy  Codec = "snappy"
	Bzip2   Codec = "bzip2"
)

// ErrLimit reports data that inflates past the limit.
var ErrLimit = errors.New("it inflates to more than max_record_bytes")

// Detect returns the codec whose header data starts with, if that is gzip, zlib or zstd, and otherwise "".
// zlib's header is only two bytes, so certain is set for it only if they are those that libraries write.
func Detect(data []byte) (c Codec, certain bool) {
	const zlibDeflate, zlibDictionary, zlibUsualWindow, zlibCheck, shortest = 8, 0x20, 0x78, 31, 4
	switch {
	case len(data) < shortest:
		return "", false
	case bytes.HasPrefix(data, []byte("\x1f\x8b\x08")):
		return Gzip, true
	case bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")):
		return Zstd, true
	case data[0]&0x8f == zlibDeflate && data[1]&zlibDictionary == 0 && binary.BigEndian.Uint16(data)%zlibCheck == 0:
		return Zlib, data[0] == zlibUsualWindow && data[1] != '^' // "x^" may well start a text.
	default:
		return "", false
	}
}

// Inflate returns the contents of data, which it keeps in the scratch. They may be up to limit bytes.
// If the meter has no room for them, Inflate does not take the memory, and returns plan.ErrTooLarge.
func (c Codec) Inflate(data []byte, limit int, scratch *plan.Scratch) ([]byte, error) {
	out := output{bytes: scratch.Bytes, start: len(scratch.Bytes), room: limit, limit: limit}
	if scratch.TextBytes > 0 {
		out.room = min(limit, max(scratch.Limit-scratch.Used(), 0)/scratch.TextBytes)
	}
	var err error
	switch c {
	case Zstd:
		err = out.readZstd(data)
	case Snappy:
		err = out.readSnappy(data)
	default:
		err = out.readStream(c, data)
	}
	switch {
	case out.size > limit:
		return nil, ErrLimit
	case err != nil: // The libraries' errors may quote the data.
		return nil, fmt.Errorf("its %s data is damaged or cut short", c)
	case out.size > out.room:
		return nil, scratch.HoldText(out.size)
	default:
		return scratch.Keep(out.bytes), nil
	}
}

// output is the result of one call of Inflate.
type output struct {
	// bytes has the contents from start on, if they fit the room.
	bytes []byte
	start int
	// size is the size of the contents, or a lower bound of it that is more than the room.
	size, room, limit int
}

const leastGrowth = 4 << 10

var errDamaged = errors.New("damaged")

// streams are the decompressors that one call works with. Each is made at its first use.
type streams struct {
	source        bytes.Reader
	gzip          gzip.Reader
	zlib, deflate io.ReadCloser
}

var idleStreams = sync.Pool{New: func() any { return new(streams) }}

func (s *streams) open(c Codec) (_ io.Reader, err error) {
	switch {
	case c == Gzip:
		return &s.gzip, s.gzip.Reset(&s.source)
	case c == Bzip2:
		return bzip2.NewReader(&s.source), nil
	case c == Zlib && s.zlib == nil:
		s.zlib, err = zlib.NewReader(&s.source)
		return s.zlib, err
	case c == Zlib:
		return s.zlib, s.zlib.(zlib.Resetter).Reset(&s.source, nil)
	case s.deflate == nil:
		s.deflate = flate.NewReader(&s.source)
		return s.deflate, nil
	default:
		return s.deflate, s.deflate.(flate.Resetter).Reset(&s.source, nil)
	}
}

func (o *output) readStream(c Codec, data []byte) error {
	s := idleStreams.Get().(*streams)
	defer func() {
		s.source.Reset(nil)
		idleStreams.Put(s)
	}()
	s.source.Reset(data)
	stream, err := s.open(c)
	if err != nil {
		return err
	}
	for err == nil && o.size <= o.room {
		o.bytes = slices.Grow(o.bytes, leastGrowth)
		var n int
		n, err = stream.Read(o.bytes[len(o.bytes):min(cap(o.bytes), o.start+o.room+1)])
		o.bytes, o.size = o.bytes[:len(o.bytes)+n], o.size+n
	}
	if err == nil { // The rest is only counted, so that a bomb takes no memory.
		var n int64
		n, err = io.CopyN(io.Discard, stream, int64(o.limit+1-o.size))
		o.size += int(n)
	}
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case s.source.Len() > 0 && c != Deflate: // Avro's Python writers leave a part of zlib's checksum after a block.
		return errDamaged
	default:
		return nil
	}
}

// zstdDecoder writes only within the capacity of its output, which is also its window.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

func (o *output) readZstd(data []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	// The decoder reports a block that finds no room as damaged, so it gets room for one more than the guess.
	const growth, blockBytes = 4, 128 << 10
	guess := min(growth*len(data)+leastGrowth, o.room)
	var header zstd.Header
	if header.Decode(data) == nil && header.HasFCS {
		o.size = int(min(header.FrameContentSize, uint64(o.limit)+1))
		guess = o.size
	}
	for ; o.size <= o.room; guess = min(growth*guess+leastGrowth, o.room) {
		o.bytes = slices.Grow(o.bytes, guess+blockBytes)
		contents, err := decoder.DecodeAll(data, o.bytes[o.start:o.start:o.start+guess+blockBytes])
		if err == nil || len(contents) <= guess && !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			o.bytes, o.size = append(o.bytes, contents...), len(contents)
			return err
		}
		o.size = guess + 1
	}
	return nil
}

func (o *output) readSnappy(data []byte) (err error) {
	if len(data) < crc32.Size {
		return errDamaged
	}
	block, sum := data[:len(data)-crc32.Size], binary.BigEndian.Uint32(data[len(data)-crc32.Size:])
	o.size, err = snappy.DecodedLen(block)
	if err != nil || o.size > o.room {
		return err
	}
	o.bytes = slices.Grow(o.bytes, o.size)[:o.start+o.size]
	contents, err := snappy.Decode(o.bytes[o.start:], block)
	if err == nil && crc32.ChecksumIEEE(contents) != sum {
		return errDamaged
	}
	return err
}
