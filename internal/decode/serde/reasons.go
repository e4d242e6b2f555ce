package serde

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/decode/signature"
)

// The decoder that failed on a value is often not the one that the value was meant for.
// This file finds the real cause.

const eightBytes = "8 bytes, and may be a number: if so, set format: long or format: double for this table"

var (
	errFourBytes = errors.New("the value has 4 bytes, and may be a number: " +
		"if so, set format: int or format: float for this table. If it is bare Avro, set schema_files")
	errEightBytes = errors.New("the value has " + eightBytes)
	errUUID       = errors.New("the value is a UUID: set format: uuid for this table")
	errBinary     = errors.New("the value is not text, and names no schema: for this table set schema_files if it is " +
		"Avro, descriptor_file if it is Protobuf, or format: bytes")
	errNoSchemaID = errors.New("the value has no schema id, before it or in a header")
)

// explain returns the reason for a value that did not decode, and for which no schema was found.
func (r *ValueReader) explain(data []byte, cause error) error {
	if description := signature.Describe(data); description != "" {
		return errors.New("the value is " + description)
	}
	f := r.framingOf(data)
	_, noSchemas := errors.AsType[noSchemasError](cause)
	_, badJSON := errors.AsType[*json.Error](cause)
	notJSON := (badJSON || errors.Is(cause, errNotWrapper)) && !isMeantAsJSON(data)
	if f != unframed && !r.hasSchemasFor(f) && (noSchemas || notJSON || errors.Is(cause, errNoSchemaID)) {
		cause, noSchemas = noSchemasError{f}, true
	}
	switch {
	case noSchemas && f == singleObject:
		return fmt.Errorf("the value: %w. Its fingerprint is %016x", cause, avro.Fingerprint(data))
	case noSchemas:
		cause = fmt.Errorf("the value: %w", cause)
	case notJSON:
		return r.explainNotJSON(data, f, cause)
	case r.descriptor != nil && !r.settings.Delimited && f == unframed && isDelimited(data):
		return fmt.Errorf("%w; it seems to have a length before each message: if so, set delimited: true", cause)
	default:
		cause = r.withIDHint(f, cause)
	}
	if f == shortID && len(data) == longBytes && (noSchemas || registry.IsUnknown(cause)) {
		return fmt.Errorf("%w. It also has %s", cause, eightBytes)
	}
	return cause
}

func (r *ValueReader) explainNotJSON(data []byte, f framing, cause error) error {
	switch {
	case f != unframed:
		return fmt.Errorf("format is %s, but the value is %s: remove format", r.settings.Format, f)
	case avro.IsContainer(data):
		return fmt.Errorf("format is %s, but the value is an Avro container file: remove format", r.settings.Format)
	case len(data) == uuidTextBytes && uuid.Validate(string(data)) == nil:
		return errUUID
	case canonical.IsText(data):
		return cause
	case len(data) == intBytes:
		return errFourBytes
	case len(data) == longBytes:
		return errEightBytes
	default:
		return errBinary
	}
}

// Text that opens a JSON value is meant as one. Binary data starts with such a byte by chance, so it
// must go on as an object or a list does.
var opensJSON, goesOnAsJSON = regexp.MustCompile(`^["{[]`), regexp.MustCompile(`^(\{\s*"|\[\s*["{[])`)

func isMeantAsJSON(data []byte) bool {
	value := data[json.Start(data):]
	return canonical.IsText(data) && opensJSON.Match(value) || goesOnAsJSON.Match(value)
}

// isDelimited reports whether data is made of parts that each have their length before them.
func isDelimited(data []byte) bool {
	for len(data) > 0 {
		_, size := protowire.ConsumeBytes(data)
		if size < 0 {
			return false
		}
		data = data[size:]
	}
	return true
}

// withIDHint adds advice to the error of a value whose Apicurio id may have been looked up as the wrong kind of id.
func (r *ValueReader) withIDHint(f framing, cause error) error {
	o := &r.settings
	if o.Apicurio == nil || o.ApicurioID != "" || f != longID && (f != shortID || !o.Apicurio.IsKnown()) {
		return cause
	}
	return fmt.Errorf("%w; if the id is of Apicurio's other kind, "+
		"set apicurio_id to the producer's apicurio.registry.use-id", cause)
}

// explainNoSchemaID returns the reason for a value without a framing, in a table whose format needs a schema.
func (r *ValueReader) explainNoSchemaID() error {
	advice := ""
	switch r.settings.Format {
	case formatAvro:
		advice = ": if it is bare Avro, name its schema in schema_files"
	case formatProtobuf:
		advice = ": if it is a bare message, set descriptor_file and message"
	}
	return fmt.Errorf("format is %s, but %w%s", r.settings.Format, errNoSchemaID, advice)
}
