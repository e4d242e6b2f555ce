package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// batch is a record batch as the broker sent it, or a message from before Kafka
// 0.11. Such a message is one record, or wraps a compressed set of messages.
type batch []byte

// Where a batch has its fields. It starts with an offset, and has its length and
// its version in the same place in every version.
const (
	lengthAt  = 8
	versionAt = 16

	// Version 2.
	leaderEpochAt     = 12
	checksumAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	firstTimestampAt  = 27
	maxTimestampAt    = 35
	producerAt        = 43
	recordCountAt     = 57
	recordsAt         = 61

	// Versions 0 and 1. Only version 1 has a timestamp.
	messageChecksumAt   = 12
	messageAttributesAt = 17
	messageTimestampAt  = 18
)

// The bits of a batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var (
	errDamaged = errors.New("the batch is damaged")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// firstBatch returns the batch that data starts with, or nil if it is cut short.
func firstBatch(data []byte) batch {
	if len(data) <= versionAt {
		return nil
	}
	// A length that is too small is damage, which check reports.
	end := max(lengthAt+4+int(batch(data).int32At(lengthAt)), versionAt+1)
	if end > len(data) {
		return nil
	}
	return data[:end]
}

func (b batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b batch) version() byte { return b[versionAt] }

// hasHeader reports whether the batch has all the fields of version 2.
func (b batch) hasHeader() bool { return b.version() == 2 && len(b) >= recordsAt }

// end returns the position after the batch, even if log compaction has removed its last records.
func (b batch) end() Position {
	if !b.hasHeader() { // a message has the offset of the last record in it
		return Position{Offset: b.int64At(0) + 1, LeaderEpoch: -1}
	}
	return Position{Offset: b.int64At(0) + int64(b.int32At(lastOffsetDeltaAt)) + 1, LeaderEpoch: b.int32At(leaderEpochAt)}
}

// check verifies the batch's version, length and checksum. The methods below need a batch that has passed.
func (b batch) check() error {
	var stored int32
	var computed uint32
	switch {
	case b.version() > 2:
		return fmt.Errorf("the batch has format %d, which is newer than this release knows", b.version())
	case b.hasHeader():
		stored, computed = b.int32At(checksumAt), crc32.Checksum(b[attributesAt:], castagnoli)
	case b.version() < 2 && len(b) >= b.messageKeyAt()+8:
		stored, computed = b.int32At(messageChecksumAt), crc32.ChecksumIEEE(b[versionAt:])
	default:
		return fmt.Errorf("%w: it is shorter than its header", errDamaged)
	}
	if uint32(stored) != computed {
		return fmt.Errorf("%w: its checksum is wrong", errDamaged)
	}
	if b.hasHeader() && (b.int32At(recordCountAt) < 0 || b.int32At(lastOffsetDeltaAt) < 0) {
		return fmt.Errorf("%w: its size is negative", errDamaged)
	}
	return nil
}

func (b batch) attributes() byte {
	if b.hasHeader() {
		return b[attributesAt+1] // the low byte of two
	}
	return b[messageAttributesAt] & (codecBits | appendTimeBit)
}

// appendTime returns the broker's timestamp for all of the batch's records, if the topic has LogAppendTime.
func (b batch) appendTime() (millis int64, ok bool) {
	switch {
	case b.version() == 0 || b.attributes()&appendTimeBit == 0:
		return 0, false
	case b.version() == 1:
		return b.int64At(messageTimestampAt), true
	default:
		return b.int64At(maxTimestampAt), true
	}
}

// hasHoles reports whether a batch of version 2 has fewer records than offsets.
func (b batch) hasHoles() bool {
	return b.hasHeader() && b.int32At(recordCountAt) <= b.int32At(lastOffsetDeltaAt)
}

func (b batch) messageKeyAt() int { return messageTimestampAt + 8*int(b.version()) }

// payload returns the batch's records, still compressed if they are.
func (b batch) payload() ([]byte, error) {
	switch {
	case b.hasHeader():
		return b[recordsAt:], nil
	case b.attributes()&codecBits == 0:
		return b, nil // a set of one message
	}
	valueAt := b.messageKeyAt() + 4 + max(int(b.int32At(b.messageKeyAt())), 0) + 4
	if valueAt > len(b) {
		return nil, fmt.Errorf("%w: its key is longer than it is", errDamaged)
	}
	return b[valueAt:], nil
}
