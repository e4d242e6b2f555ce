package apicurio

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

// Apicurio numbers each version of an artifact with a global id, and each distinct text with a
// content id. The two series are unrelated. These are their names in the serializers' setting use-id.
const (
	GlobalID  = "globalId"
	ContentID = "contentId"
)

const shortIDBytes, longIDBytes = 4, 8

// Headers names the headers that describe a record's key, or its value.
type Headers struct{ globalID, contentID, artifactID, encoding, message string }

// The headers of keys and of values.
var (
	KeyHeaders   = headersOf("apicurio.key.", "apicurio.protobuf.type.key")
	ValueHeaders = headersOf("apicurio.value.", "apicurio.protobuf.type")
)

func headersOf(prefix, message string) *Headers {
	return &Headers{prefix + GlobalID, prefix + ContentID, prefix + "artifactId", prefix + "encoding", message}
}

var (
	errHeader   = errors.New("the schema id in Apicurio's header is not 8 bytes")
	errArtifact = errors.New("the headers name Apicurio's artifact, but not its id: " +
		"set the producer's apicurio.registry.use-id")
)

// In reports whether the record has a header that names the schema.
func (h *Headers) In(rec *column.Record) bool {
	for i := range rec.Headers {
		if name := rec.Headers[i].Key; name == h.globalID || name == h.contentID || name == h.artifactID {
			return true
		}
	}
	return false
}

// SayJSON reports whether the record's headers say that it is in Avro's JSON encoding.
func (h *Headers) SayJSON(rec *column.Record) bool {
	f, _ := h.Frame(rec, nil) // The encoding is read even if the id is not.
	return f.isJSON()
}

// Frame is what a record says of its key or its value.
type Frame struct {
	id      registry.ID
	payload []byte
	// encoding and message are the headers for Avro's encoding and for Protobuf's message, or nil.
	encoding, message []byte
}

// Frame returns the frame of data, whose schema the record's headers name. Of several, the last one counts.
func (h *Headers) Frame(rec *column.Record, data []byte) (f Frame, err error) {
	var id []byte
	for _, header := range rec.Headers {
		switch header.Key {
		case h.globalID:
			f.id.Kind, id = GlobalID, header.Value
		case h.contentID:
			f.id.Kind, id = ContentID, header.Value
		case h.encoding:
			f.encoding = header.Value
		case h.message:
			f.message = header.Value
		}
	}
	switch {
	case f.id.Kind == "":
		return f, errArtifact
	case len(id) != longIDBytes:
		return f, errHeader
	}
	f.id.Number, f.payload = int64(binary.BigEndian.Uint64(id)), data
	return f, nil
}

// HasLongID reports whether data starts with a zero and an id of 8 bytes. Ids count up from 1, so the
// upper half is zero. Read as an id of 4 bytes, that is one which no schema has.
func HasLongID(data []byte) bool {
	const lowerHalf = 1 + shortIDBytes
	return len(data) > longIDBytes && bytes.HasPrefix(data, []byte{0, 0, 0, 0, 0}) &&
		binary.BigEndian.Uint32(data[lowerHalf:]) != 0
}

// InlineFrame returns the frame of data that starts with a zero and an id of 4 or 8 bytes. The bytes do not
// say what kind of id that is. If kind is "", it is the default of the release that writes such ids by default.
func InlineFrame(data []byte, kind string) Frame {
	end, usual := 1+shortIDBytes, ContentID
	if HasLongID(data) {
		end, usual = 1+longIDBytes, GlobalID
	}
	if kind == "" {
		kind = usual
	}
	number := int64(int32(binary.BigEndian.Uint32(data[end-shortIDBytes:])))
	return Frame{id: registry.ID{Kind: kind, Number: number}, payload: data[end:]}
}
