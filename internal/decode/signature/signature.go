// Package signature recognizes the formats that Frazil does not read, or reads only with a setting,
// so that a reject can name its real cause.
package signature

import (
	"bytes"
	"encoding/binary"
	"regexp"

	"github.com/frazil-io/frazil/internal/decode/inflate"
)

const (
	otherSerializer = ", which Frazil does not read: produce JSON, Avro or Protobuf, or set format: bytes"
	otherCodec      = ", which Frazil does not read: let Kafka compress the records, or use gzip, zlib or zstd"
	otherEncoding   = ": have the producer write UTF-8, or set format: bytes for this table"
)

// magics are the prefixes that only one format has. A longer one comes before its own prefixes.
var magics = []struct{ prefix, description string }{
	{"\xff\x06\x00\x00sNaPpY", "compressed with Snappy" + otherCodec},
	{"\x82SNAPPY\x00", "compressed with Snappy" + otherCodec},
	{"\x04\x22\x4d\x18", "compressed with LZ4" + otherCodec},
	{"LZ4Block", "compressed with LZ4" + otherCodec},
	{"\xfd7zXZ\x00", "compressed with xz" + otherCodec},
	{"PK\x03\x04", "a ZIP archive" + otherCodec},
	{"H4sI", "gzip in base64: have the producer send the bytes, and set compression: gzip for this table"},
	{"\xac\xed\x00\x05", "in Java's object serialization" + otherSerializer},
	{"\xd9\xd9\xf7", "CBOR" + otherSerializer},
	{":)\n", "in Jackson's Smile format" + otherSerializer},
	{"\xe0\x01\x00\xea", "binary Ion" + otherSerializer},
	{"PAR1\x15", "a Parquet file" + otherSerializer},
	{"ARROW1\x00", "an Arrow file" + otherSerializer},
	{"<?xml", "XML, which Frazil does not parse: set format: text for this table"},
	{"\xff\xfe\x00\x00", "text in UTF-32" + otherEncoding},
	{"\x00\x00\xfe\xff", "text in UTF-32" + otherEncoding},
}

// Describe completes "the value is" with the format of data and advice on what to do. It returns "" for any other.
func Describe(data []byte) string {
	if codec, certain := inflate.Detect(data); certain {
		return "compressed with " + string(codec) + ": set compression: " + string(codec) + " for this table"
	}
	for _, magic := range magics {
		if bytes.HasPrefix(data, []byte(magic.prefix)) {
			return magic.description
		}
	}
	switch {
	case isBzip2(data):
		return "compressed with bzip2" + otherCodec
	case isUTF16(data):
		return "text in UTF-16" + otherEncoding
	case isPickle(data):
		return "a Python pickle" + otherSerializer
	case isBSON(data):
		return "BSON" + otherSerializer
	case isMessagePack(data):
		return "most likely MessagePack" + otherSerializer
	case isCBOR(data):
		return "most likely CBOR" + otherSerializer
	default:
		return ""
	}
}

func isBzip2(data []byte) bool {
	const blockMagicAt = 4 // after a digit for the size of blocks
	return len(data) > blockMagicAt && bytes.HasPrefix(data, []byte("BZh")) &&
		bytes.HasPrefix(data[blockMagicAt:], []byte("1AY&SY"))
}

// isUTF16 reports whether data starts with two printable ASCII characters in UTF-16. Without a
// byte-order mark, the first must open JSON.
func isUTF16(data []byte) bool {
	const unitBytes = 2
	if len(data)%unitBytes != 0 || len(data) < 2*unitBytes {
		return false
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		first, second := order.Uint16(data), order.Uint16(data[unitBytes:])
		if (first == '\ufeff' || first == '{' || first == '[') && second >= '\t' && second <= '~' {
			return true
		}
	}
	return false
}

func isPickle(data []byte) bool {
	const protocol, lowest, highest, stop = 0x80, 2, 5, '.'
	return len(data) > 3 && data[0] == protocol && data[1] >= lowest && data[1] <= highest && data[len(data)-1] == stop
}

// isBSON looks for a document's length, the type of its first member, and the zero that ends it.
func isBSON(data []byte) bool {
	const lengthBytes, shortest, highestType = 4, 9, 0x13
	return len(data) >= shortest && int(binary.LittleEndian.Uint32(data)) == len(data) &&
		data[lengthBytes] > 0 && data[lengthBytes] <= highestType && data[len(data)-1] == 0
}

// MessagePack and CBOR have no magic, so they are told by a map whose first key is the name of a field.
// In both, the first byte of a small map or a short text is a base plus its length.

func isMessagePack(data []byte) bool {
	const smallMap, largerMap, shortText = 0x80, 0xde, 0xa0
	return len(data) > 3 && (data[0]&0xf0 == smallMap && startsWithName(data[1:], shortText) ||
		data[0] == largerMap && startsWithName(data[3:], shortText))
}

func isCBOR(data []byte) bool {
	const anyMap, shortText = 0xa0, 0x60
	return len(data) > 3 && data[0]&0xe0 == anyMap && startsWithName(data[1:], shortText)
}

var fieldName = regexp.MustCompile(`^\w{1,23}$`)

func startsWithName(data []byte, shortText byte) bool {
	end := 1 + int(data[0]-shortText)
	return end < len(data) && fieldName.Match(data[1:end])
}
