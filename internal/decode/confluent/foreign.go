package confluent

import (
	"bytes"
	"errors"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
)

const apicurioWayOut = "set the producer's apicurio.registry.as-confluent to true, apicurio.registry.headers.enabled " +
	"to false and apicurio.registry.use-id to contentId"

var (
	errGlue = errors.New("the value is framed for the AWS Glue Schema Registry, which Frazil does not read: " +
		"produce it in Confluent's framing or as plain JSON, or set format: bytes for this table")
	errApicurioHeaders = errors.New("the value's schema id is in Apicurio's headers, which Frazil does not read: " +
		apicurioWayOut)
	errApicurioID = errors.New("the value seems to start with Apicurio's schema id of 8 bytes, " +
		"which Frazil does not read: " + apicurioWayOut)
)

// ForeignFraming explains a value that did not decode, if it is framed for another kind of
// registry. Otherwise it returns nil.
func ForeignFraming(rec *column.Record) error {
	// Glue writes a version, a byte that says whether zlib was used, and a UUID.
	const glueVersion, gluePlain, glueZlib, glueBytes = 3, 0, 5, 18
	const apicurioBytes = 1 + 8
	data := rec.Value
	for _, h := range rec.Headers {
		if strings.HasPrefix(h.Key, "apicurio.value.") {
			return errApicurioHeaders
		}
	}
	switch {
	case len(data) >= glueBytes && data[0] == glueVersion && (data[1] == gluePlain || data[1] == glueZlib):
		return errGlue
	case len(data) >= apicurioBytes && bytes.HasPrefix(data, []byte{magicID, 0, 0, 0, 0}):
		return errApicurioID
	default:
		return nil
	}
}
