package decode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/decode/signature"
)

// The decoder that failed on a value is often not the one that the value was meant for.
// This file finds the real cause.

const eightBytes = "8 bytes, and may be a number: if so, set format: long or format: double for this table"

var (
	errFourBytes = errors.New("the value has 4 bytes, and may be a number: " +
		"if so, set format: int or format: float for this table")
	errEightBytes = errors.New("the value has " + eightBytes)
	errBinary     = errors.New("the value is not text, and names no schema: for this table set schema_files if it is " +
		"Avro, descriptor_file if it is Protobuf, or format: bytes")
)

// explain returns the reason for a value that named no schema which was found, and did not decode.
func (r *reader) explain(rec *column.Record, data []byte, cause error) error {
	if description := signature.Describe(data); description != "" {
		return errors.New("the value is " + description)
	}
	f := valuePart.framingOf(rec, data)
	_, notJSON := errors.AsType[*json.Error](cause)
	notJSON = (notJSON || errors.Is(cause, errNotWrapper)) && !isMeantAsJSON(data)
	_, noSchemas := errors.AsType[noSchemasError](cause)
	switch {
	case noSchemas || notJSON && f != unframed && !r.hasSchemasFor(f):
		cause = fmt.Errorf("the value: %w", noSchemasError{f})
	case !notJSON:
		cause = r.withIDHint(f, cause)
	case f != unframed:
		return fmt.Errorf("format is %s, but the value is %s: remove format", r.options.Format, f)
	case avro.IsContainer(data):
		return fmt.Errorf("format is %s, but the value is an Avro container file: remove format", r.options.Format)
	case isText(data):
		return cause
	case len(data) == intBytes:
		return errFourBytes
	case len(data) == longBytes:
		return errEightBytes
	default:
		return errBinary
	}
	if f == shortID && len(data) == longBytes && (noSchemas || registry.IsUnknown(cause)) {
		return fmt.Errorf("%w. It also has %s", cause, eightBytes)
	}
	return cause
}

// isMeantAsJSON reports whether data starts as JSON does, and is not a number that happens to.
func isMeantAsJSON(data []byte) bool {
	start := json.Start(data)
	return bytes.ContainsAny(data[start:min(start+1, len(data))], `{["`) &&
		(isText(data) || len(data) != intBytes && len(data) != longBytes)
}

// withIDHint adds to the error of a value that may have been read by the wrong kind of Apicurio's ids.
func (r *reader) withIDHint(f framing, cause error) error {
	o := &r.options
	if o.Apicurio == nil || o.ApicurioID != "" || f != longID && (f != shortID || !o.Apicurio.IsKnown()) {
		return cause
	}
	return fmt.Errorf("%w; if the id is of Apicurio's other kind, "+
		"set apicurio_id to the producer's apicurio.registry.use-id", cause)
}

// errNoSchemaID is for a value without a framing, in a table whose format needs a schema.
func (r *reader) errNoSchemaID() error {
	wayOut := ""
	switch r.options.Format {
	case formatAvro:
		wayOut = ": if it is bare Avro, name its schema in schema_files"
	case formatProtobuf:
		wayOut = ": if it is a bare message, set descriptor_file and message"
	}
	return fmt.Errorf("format is %s, but the value has no schema id, before it or in a header%s", r.options.Format,
		wayOut)
}
