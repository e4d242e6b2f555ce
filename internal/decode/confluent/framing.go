package confluent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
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
)

var (
	errFraming = errors.New("not in Confluent's framing: a zero byte and a schema id")
	errHeader  = errors.New("the schema id header holds neither an id nor a GUID")
)

// Framed reports whether data starts as Confluent's framing does. JSON never does.
func Framed(data []byte) bool { return len(data) > idBytes && data[0] == magicID }

// schemaID is a magic byte and then a number or a GUID.
type schemaID [1 + guidBytes]byte

// cutID returns the record's schema id, and what follows it in the header or the data.
func cutID(data, header []byte) (id schemaID, rest []byte, err error) {
	framing, size := header, 1+idBytes
	switch {
	case header == nil && Framed(data):
		framing = data
	case header == nil:
		return id, nil, errFraming
	case len(header) > guidBytes && header[0] == magicGUID:
		size = 1 + guidBytes
	case !Framed(header):
		return id, nil, errHeader
	}
	copy(id[:], framing[:size])
	return id, framing[size:], nil
}

func (id schemaID) number() int { return int(int32(binary.BigEndian.Uint32(id[1:]))) }

func (id schemaID) String() string {
	if id[0] == magicID {
		return strconv.Itoa(id.number())
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[1:5], id[5:7], id[7:9], id[9:11], id[11:])
}
