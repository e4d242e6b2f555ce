package confluent

import (
	"encoding/binary"
	"errors"

	"github.com/frazil-io/frazil/internal/decode/registry"
)

// The headers that may hold a record's framing, in place of its first bytes.
const (
	KeyHeader   = "__key_schema_id"
	ValueHeader = "__value_schema_id"
)

// Framing starts with a magic byte, which says what kind of id follows.
const (
	magicID   = 0
	magicGUID = 1
	idBytes   = 4
	guidBytes = 16

	idKind = "schema"
)

var (
	errFraming = errors.New("not in Confluent's framing: a zero byte and a schema id")
	errHeader  = errors.New("the schema id header holds neither an id nor a GUID")
)

// Framed reports whether data starts as Confluent's framing does. JSON never does.
func Framed(data []byte) bool { return len(data) > idBytes && data[0] == magicID }

// cutID returns the record's schema id, and what follows it in the header or the data.
func cutID(data, header []byte) (id registry.ID, rest []byte, err error) {
	id.Kind = idKind
	switch {
	case header == nil && !Framed(data):
		return id, nil, errFraming
	case header == nil:
		rest = data
	case len(header) > guidBytes && header[0] == magicGUID:
		id.UUID, id.IsUUID = [guidBytes]byte(header[1:]), true
		return id, header[1+guidBytes:], nil
	case Framed(header):
		rest = header
	default:
		return id, nil, errHeader
	}
	id.Number = numberIn(rest)
	return id, rest[1+idBytes:], nil
}

func numberIn(framed []byte) int64 { return int64(int32(binary.BigEndian.Uint32(framed[1:]))) }
