package kafka

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/pierrec/lz4/v4"

	"github.com/frazil-io/frazil/internal/column"
)

// Most batches fit in a run. Such a batch is decompressed straight into the run's memory, and its records point into
// that. Nothing here reports an error: a batch that is too large, damaged or unusual is left to a batchReader.

// readWhole adds the records of a checked batch to the run, and reports whether it could. If not, nothing has changed.
func (p *piece) readWhole(run *Run, b batch, maxRecordBytes int) bool {
	if !b.hasHeader() {
		return false
	}
	count := int(b.int32At(recordCountAt))
	room := maxRunBytes - run.bytes - count*recordBytes
	if room <= 0 {
		return false
	}
	start := len(run.buffer)
	plain, ok := decompressInto(run.buffer[start:start+room:start+room], b, maxRecordBytes)
	if !ok {
		return false
	}

	in := recordSplitter{data: plain, headerRoom: room - len(plain), maxRecordBytes: maxRecordBytes}
	records, from, compacted := run.Records, p.from, false
	baseOffset, baseMillis, end := b.int64At(0), b.int64At(firstTimestampAt), b.end().Offset
	appendMillis, hasAppendTime := b.appendTime()
	for range count {
		records = append(records, column.Record{})
		r := &records[len(records)-1]
		if !in.next(r) || baseOffset+r.Offset >= end {
			return false
		}
		r.Partition = p.partition
		r.Offset += baseOffset
		r.TimestampMillis += baseMillis
		if hasAppendTime {
			r.TimestampMillis = appendMillis
		}
		if r.Offset < from {
			records = records[:len(records)-1]
			continue
		}
		compacted = compacted || r.Offset > from
		from = r.Offset + 1
	}
	if in.left() > 0 {
		return false
	}
	run.bytes = maxRunBytes - in.headerRoom
	run.buffer = run.buffer[:start+len(plain)]
	run.Records = records
	run.Compacted = run.Compacted || compacted
	run.noteExpansion(len(b), len(plain))
	p.from = from
	return true
}

// recordSplitter splits the records of a batch of version 2 that is all in memory.
type recordSplitter struct {
	data []byte
	at   int
	// headerRoom is how much memory the records' lists of headers may still take.
	headerRoom, maxRecordBytes int
	failed                     bool
}

func (s *recordSplitter) left() int { return len(s.data) - s.at }

func (s *recordSplitter) varint() int64 {
	var zigzag uint64
	switch rest := s.data[s.at:]; {
	case len(rest) > 0 && rest[0] < 0x80:
		zigzag = uint64(rest[0])
		s.at++
	case len(rest) > 1 && rest[1] < 0x80:
		zigzag = uint64(rest[0]&0x7f) | uint64(rest[1])<<7
		s.at += 2
	default:
		var n int
		zigzag, n = binary.Uvarint(rest)
		s.at += max(n, 0)
		s.failed = s.failed || n <= 0
	}
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// field reads a length and so many bytes. It returns nil for a null.
func (s *recordSplitter) field() []byte {
	n := s.varint()
	if n < 0 || n > int64(s.left()) {
		s.failed = s.failed || n != -1
		return nil
	}
	start := s.at
	s.at += int(n)
	return s.data[start:s.at:s.at]
}

// next reads a record, whose offset and timestamp are relative to the batch's.
func (s *recordSplitter) next(r *column.Record) bool {
	size := s.varint()
	if size <= 0 || size > int64(s.left()) {
		return false
	}
	end := s.at + int(size)
	s.at++ // attributes, of which there are none
	r.TimestampMillis = s.varint()
	r.Offset = s.varint()
	r.Key = s.field()
	r.Value = s.field()
	headers := s.varint()
	if headers < 0 || headers > size {
		return false
	}
	s.headerRoom -= int(headers) * headerBytes
	if s.headerRoom < 0 || int(size)+int(headers)*headerBytes > s.maxRecordBytes {
		return false
	}
	if headers > 0 {
		r.Headers = make([]column.Header, headers)
		for i := range r.Headers {
			r.Headers[i] = column.Header{Key: string(s.field()), Value: s.field()}
		}
	}
	return !s.failed && s.at == end
}

// decompressInto returns the batch's records in the memory of dst, if they fit.
func decompressInto(dst []byte, b batch, maxRecordBytes int) (plain []byte, ok bool) {
	payload, codec := b[recordsAt:], b.attributes()&codecBits
	switch {
	case len(payload) > len(dst):
		return nil, false
	case codec == 0 || len(payload) == 0:
		return dst[:copy(dst, payload)], true
	case codec == codecLz4:
		return decodeLz4Frame(dst, payload)
	}
	d := decompressors.Get().(*decompressor)
	defer d.release()
	stream, err := d.open(codec, payload, max(maxRecordBytes, minHistoryBytes))
	filled := 0
	for err == nil && filled < len(dst) {
		var n int
		n, err = stream.Read(dst[filled:])
		filled += n
	}
	return dst[:filled], errors.Is(err, io.EOF)
}

// decodeLz4Frame decodes a frame of independent blocks. The library's reader would take two copies and check the
// frame's own checksums, which together cost more than decoding does. The batch's checksum covers the same bytes.
func decodeLz4Frame(dst, frame []byte) (plain []byte, ok bool) {
	const (
		magic, frameHeaderBytes, checksumBytes, sizeBytes = 0x184d2204, 7, 4, 8
		// These are the bits of the frame's flags, and the bit of a block's length that says it is not compressed.
		versionAndIndependent, hasSize, hasChecksum = 0x60, 0x08, 0x04
		isStored                                    = 1 << 31
	)
	if len(frame) < frameHeaderBytes+sizeBytes || binary.LittleEndian.Uint32(frame) != magic {
		return nil, false
	}
	flags, rest := frame[4], frame[frameHeaderBytes:]
	if flags&^(hasSize|hasChecksum) != versionAndIndependent { // Block checksums and dictionaries are rare.
		return nil, false
	}
	if flags&hasSize != 0 {
		rest = rest[sizeBytes:]
	}
	filled := 0
	for len(rest) >= 4 {
		length := binary.LittleEndian.Uint32(rest)
		size := int(length &^ isStored)
		rest = rest[4:]
		switch {
		case length == 0 && flags&hasChecksum != 0:
			return dst[:filled], len(rest) == checksumBytes
		case length == 0:
			return dst[:filled], len(rest) == 0
		case size > len(rest) || size > len(dst)-filled:
			return nil, false
		case length&isStored != 0:
			filled += copy(dst[filled:], rest[:size])
		default:
			n, err := lz4.UncompressBlock(rest[:size], dst[filled:])
			if err != nil {
				return nil, false
			}
			filled += n
		}
		rest = rest[size:]
	}
	return nil, false
}
