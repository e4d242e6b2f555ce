package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The codecs, as a batch's attributes number them.
const (
	codecGzip = 1 + iota
	codecSnappy
	codecLz4
	codecZstd
)

// minHistoryBytes is how much of its past output a decompressor may always keep.
// No zstd compression level below 20 needs more.
const minHistoryBytes = 8 << 20

var errHistoryTooLong = errors.New("it refers further back than memory_limit leaves room for: raise memory_limit")

// decompressor reads a compressed batch as a stream. It keeps each codec's memory from one batch to the next.
type decompressor struct {
	buffer []byte // for the reader of the stream
	source bytes.Reader
	gzip   gzip.Reader
	snappy snappyReader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

var decompressors = sync.Pool{New: func() any { return &decompressor{buffer: make([]byte, 64<<10)} }}

// open returns the stream, which holds on to at most about historyBytes of what it has given.
func (d *decompressor) open(codec byte, compressed []byte, historyBytes int) (io.Reader, error) {
	d.source.Reset(compressed)
	switch codec {
	case codecGzip:
		return &d.gzip, d.gzip.Reset(&d.source)
	case codecSnappy:
		d.snappy.reset(compressed, historyBytes)
		return &d.snappy, nil
	case codecLz4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(&d.source)
		return d.lz4, nil
	case codecZstd:
		return d.openZstd(compressed, historyBytes)
	default:
		return nil, fmt.Errorf("the batch has codec %d, which is newer than this release knows", codec)
	}
}

func (d *decompressor) release() {
	d.source.Reset(nil)
	d.snappy.reset(nil, 0)
	decompressors.Put(d)
}

// openZstd lowers a window that is too large, since the decoder would allocate
// all of it. High levels declare 128 MiB however small the batch is. Decoding then
// fails only if the data does refer further back.
func (d *decompressor) openZstd(compressed []byte, historyBytes int) (io.Reader, error) {
	var header zstd.Header
	if err := header.Decode(compressed); err != nil {
		return nil, fmt.Errorf("decompress the batch: %w", err)
	}
	windowLog := min(bits.Len(uint(historyBytes))-1, 29) // the decoder takes no more
	if d.zstd == nil {
		var err error
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil, err
		}
	}
	// This holds for any later frames too.
	limit := zstd.WithDecoderMaxWindow(1 << windowLog)

	// A frame has four bytes of magic, one of flags, and one for the window. A single segment
	// lacks the last, and its window is its whole content.
	const flagsAt, singleSegmentBit, minWindowLog = 4, 0x20, 10
	window, restAt := header.WindowSize, flagsAt+2
	if header.SingleSegment {
		window, restAt = header.FrameContentSize, flagsAt+1
	}
	if window <= 1<<windowLog {
		return d.zstd, d.zstd.ResetWithOptions(&d.source, limit)
	}
	flags := compressed[flagsAt] &^ singleSegmentBit
	windowByte := byte(windowLog-minWindowLog) << 3
	start := append(bytes.Clone(compressed[:flagsAt]), flags, windowByte)
	d.source.Reset(compressed[restAt:])
	return narrowedReader{d.zstd}, d.zstd.ResetWithOptions(io.MultiReader(bytes.NewReader(start), &d.source), limit)
}

// narrowedReader is a zstd stream with a smaller window than it asked for.
// That is the likely cause of any error.
type narrowedReader struct{ io.Reader }

func (n narrowedReader) Read(p []byte) (int, error) {
	read, err := n.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w (%w)", errHistoryTooLong, err)
	}
	return read, err
}
