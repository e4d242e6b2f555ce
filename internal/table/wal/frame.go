package wal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// This file is the stored format of a segment: see docs/format.md.

const suffix = ".wal"

// A frame is what one group wrote. Its header has the length of its records, their checksum,
// and a checksum of those two and of the frame's offset in the segment.
const headerBytes = 12

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// errDamaged means that a frame which had been synced is not as it was written.
var errDamaged = errors.New("damaged")

// record is one append. The file's name is relative to the data directory.
type record struct {
	name     string
	offset   int64
	contents []byte
}

// fixedBytes is what a record takes beside its name and its contents.
const fixedBytes = 2 + 8 + 4

func (r record) end() int64 { return r.offset + int64(len(r.contents)) }

func (r record) appendTo(frame []byte) []byte {
	frame = binary.LittleEndian.AppendUint16(frame, uint16(len(r.name)))
	frame = binary.LittleEndian.AppendUint64(frame, uint64(r.offset))
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(r.contents)))
	return append(append(frame, r.name...), r.contents...)
}

// parseRecords reads the records of a frame that has matched its checksum.
func parseRecords(body []byte) (records []record) {
	for len(body) > 0 {
		nameEnd := fixedBytes + int(binary.LittleEndian.Uint16(body))
		end := nameEnd + int(binary.LittleEndian.Uint32(body[10:]))
		offset := int64(binary.LittleEndian.Uint64(body[2:]))
		records = append(records, record{string(body[fixedBytes:nameEnd]), offset, body[nameEnd:end]})
		body = body[end:]
	}
	return records
}

// newFrame returns a frame whose header is still to be filled in.
func newFrame(records []record) []byte {
	size := headerBytes
	for _, r := range records {
		size += fixedBytes + len(r.name) + len(r.contents)
	}
	frame := make([]byte, headerBytes, size)
	for _, r := range records {
		frame = r.appendTo(frame)
	}
	return frame
}

// finishFrame fills in the header of a frame that will be written at the offset.
func finishFrame(frame []byte, offset int64) {
	body := frame[headerBytes:]
	binary.LittleEndian.PutUint32(frame, uint32(len(body)))
	binary.LittleEndian.PutUint32(frame[4:], crc32.Checksum(body, castagnoli))
	binary.LittleEndian.PutUint32(frame[8:], headerChecksum(frame, offset))
}

func headerChecksum(frame []byte, offset int64) uint32 {
	return crc32.Update(uint32(offset)+1, castagnoli, frame[:8]) // the 1 keeps zeros from being a frame
}

// frameAt returns the body of the frame at an offset of a segment, if there is a whole and intact one.
func frameAt(segment []byte, offset int) (body []byte, ok bool) {
	frame := segment[offset:]
	if len(frame) < headerBytes || binary.LittleEndian.Uint32(frame[8:]) != headerChecksum(frame, int64(offset)) {
		return nil, false
	}
	end := headerBytes + int64(binary.LittleEndian.Uint32(frame))
	if end == headerBytes || end > int64(len(frame)) {
		return nil, false
	}
	body = frame[headerBytes:end]
	return body, binary.LittleEndian.Uint32(frame[4:]) == crc32.Checksum(body, castagnoli)
}

// parseSegment returns a segment's records. A crash can tear the last frame, whose appends
// had not returned. A frame that another follows had been synced, so it must be intact.
func parseSegment(segment []byte) (records []record, err error) {
	offset := 0
	for {
		body, ok := frameAt(segment, offset)
		if !ok {
			break
		}
		records = append(records, parseRecords(body)...)
		offset += headerBytes + len(body)
	}
	for later := offset + 1; later < len(segment); later++ {
		if _, ok := frameAt(segment, later); ok {
			return nil, errDamaged
		}
	}
	return records, nil
}
