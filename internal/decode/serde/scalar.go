package serde

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// The formats of keys and values that are single values, as Kafka's own serializers write them.
// A number is big-endian, and a UUID is its text.
const (
	formatText   = "text"
	formatBytes  = "bytes"
	formatShort  = "short"
	formatInt    = "int"
	formatLong   = "long"
	formatFloat  = "float"
	formatDouble = "double"
	formatUUID   = "uuid"
)

var scalarFormats = []string{
	formatText, formatBytes, formatShort, formatInt, formatLong, formatFloat, formatDouble, formatUUID,
}

const shortBytes, intBytes, longBytes, uuidBytes, uuidTextBytes = 2, 4, 8, 16, 36

// These errors follow "the key" or "the value".
var (
	errNotText = errors.New("is not UTF-8")
	errNotUUID = errors.New("is neither a UUID's 36 characters nor its 16 bytes")
)

// readScalar decodes data in one of scalarFormats.
func readScalar(format string, data []byte, scratch *plan.Scratch) (column.Node, error) {
	switch format {
	case formatBytes:
		return column.Node{Kind: schema.Binary, Bytes: data}, nil
	case formatText:
		if !utf8.Valid(data) {
			return column.Node{}, errNotText
		}
		return column.Text(data), nil
	case formatUUID:
		return readUUID(data, scratch)
	default:
		return readNumber(format, data)
	}
}

func readNumber(format string, data []byte) (column.Node, error) {
	width := longBytes
	switch format {
	case formatShort:
		width = shortBytes
	case formatInt, formatFloat:
		width = intBytes
	}
	if len(data) != width {
		return column.Node{}, fmt.Errorf("has %d bytes, and not %d", len(data), width)
	}
	switch format {
	case formatShort:
		return column.Node{Kind: schema.Int, Int: int64(int16(binary.BigEndian.Uint16(data)))}, nil
	case formatInt:
		return column.Node{Kind: schema.Int, Int: int64(int32(binary.BigEndian.Uint32(data)))}, nil
	case formatFloat:
		return column.Fraction(schema.Float, float64(math.Float32frombits(binary.BigEndian.Uint32(data)))), nil
	case formatDouble:
		return column.Fraction(schema.Double, math.Float64frombits(binary.BigEndian.Uint64(data))), nil
	default:
		return column.Node{Kind: schema.Long, Int: int64(binary.BigEndian.Uint64(data))}, nil
	}
}

// readUUID returns a UUID as text in lower case. Serializers other than Kafka's own write its 16 bytes.
func readUUID(data []byte, scratch *plan.Scratch) (column.Node, error) {
	var (
		id  uuid.UUID
		err = errNotUUID
	)
	switch len(data) {
	case uuidBytes:
		id, err = uuid.UUID(data), nil
	case uuidTextBytes:
		id, err = uuid.ParseBytes(data)
	}
	if err != nil {
		return column.Node{}, errNotUUID
	}
	return column.Text(scratch.Keep(append(scratch.Bytes, id.String()...))), nil
}
