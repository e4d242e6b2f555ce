package serde

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/apicurio"
	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/connect"
	"github.com/frazil-io/frazil/internal/decode/inflate"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

var (
	errNotWrapper = errors.New("format is connect, but the value is not an object of a Connect schema and a payload")
	errCutMessage = errors.New("delimited is set, but a message's length reaches past the end of the value")
)

// ValueReader reads the values of records. Its exported fields describe the one that was read last.
type ValueReader struct {
	partReader
	// Format is a value of the setting format, and Plan is the plan that decoded the values, if one did.
	Format string
	Plan   *plan.Plan
	// Tombstone is set for a null, bare or in Connect's wrapper.
	Tombstone bool

	// values are those decoded so far, and data is the record's value after it has been inflated.
	values column.Value
	data   []byte
	// start is the length of values before the record's.
	start int
	// hasSchema is set once the value has named a schema that was found, or has turned out to hold one. An error is
	// then about its contents, and does not come from a wrong guess at its format.
	hasSchema bool
}

// Append appends the record's values to dst. Most records have one, but a list of them may be empty.
func (r *ValueReader) Append(ctx context.Context, dst column.Value, rec *column.Record) (column.Value, error) {
	r.record = rec
	r.values, r.start = dst, len(dst)
	r.Format, r.Plan = r.settings.Format, nil
	r.Tombstone, r.hasSchema = false, false
	r.scratch.LenientJSON, r.scratch.RepairedText = true, false
	err := r.decodeValues(ctx, rec.Value)
	r.scratch.LenientJSON = false
	return r.values, err
}

// HasBareObject reports whether Append would read the record's value as the JSON object that it starts as,
// provided that the object is not Connect's wrapper. It reports false unless the table began with such a value.
func (r *ValueReader) HasBareObject(rec *column.Record) bool {
	if len(rec.Value) == 0 || rec.Value[0] != '{' || r.settings.Compression != "" || r.decoding.Format != formatJSON {
		return false
	}
	return r.settings.Format == formatJSON ||
		r.onlyDetects && (len(rec.Headers) == 0 || valuePart.framingOf(rec, rec.Value) == unframed)
}

// ConnectPayload returns the JSON within the last value's wrapper, or nil if it was not Connect JSON.
func (r *ValueReader) ConnectPayload() []byte {
	if r.Format != connect.Format {
		return nil
	}
	_, payload := r.wrappers.Unwrap(r.data, &r.scratch.Meter)
	return payload
}

func (r *ValueReader) decodeValues(ctx context.Context, data []byte) (err error) {
	if data == nil {
		r.Tombstone = true
		return nil
	}
	if r.settings.Compression != "" {
		data, err = r.inflate(data)
		if err != nil {
			return err
		}
	}
	r.data = data
	if r.onlyDetects && len(r.record.Headers) == 0 && len(data) > 0 && data[0] == '{' { // as most values are
		r.values, err = r.decodeWrapper(r.values, data)
	} else {
		err = r.decodeValue(ctx, data)
	}
	if r.isFinal(ctx, err) || r.hasSchema {
		return err
	}
	return r.explain(data, err)
}

// isFinal reports whether an attempt to read the value has ended in a way that trying another format could not
// change.
func (r *ValueReader) isFinal(ctx context.Context, err error) bool {
	return err == nil || r.scratch.Exceeded() || registry.IsOutage(ctx, err)
}

// inflate returns the contents of a value that is compressed as the setting says, and any other value as it is.
func (r *ValueReader) inflate(value []byte) ([]byte, error) {
	codec, certain := inflate.Detect(value)
	if string(codec) != r.settings.Compression {
		return value, nil
	}
	contents, err := codec.Inflate(value, r.inflationLimit(), r.scratch)
	switch {
	case err == nil:
		return contents, nil
	case certain || r.scratch.Exceeded() || errors.Is(err, inflate.ErrLimit):
		return nil, fmt.Errorf("the value is compressed, but %w", err)
	default:
		return value, nil
	}
}

func (r *ValueReader) inflationLimit() int { return r.maxRecordBytes - len(r.record.Key) }

// decodeValue reads data by the first of these that says how: the setting format, Confluent's header, the
// table's own schemas, Apicurio's headers, and the first bytes of data.
func (r *ValueReader) decodeValue(ctx context.Context, data []byte) (err error) {
	format := r.settings.Format
	hasOwnSchema := r.descriptor != nil || r.schemaFiles != nil
	switch f := r.framingOf(data); {
	case r.scalarValues:
		return r.decodeScalar(data)
	case format == formatJSON, format == connect.Format:
		r.values, err = r.decodeWrapper(r.values, data)
		return err
	case f == confluentHeader && (r.hasSchemasFor(f) || !hasOwnSchema), f == shortID && !hasOwnSchema:
		return r.decodeFramed(ctx, data, f)
	case r.settings.Delimited:
		return r.decodeDelimited(data)
	case r.schemaFiles != nil:
		return r.decodeBySchemaFiles(ctx, data)
	case f == apicurioHeaders && r.hasSchemasFor(f) && !hasOwnSchema:
		return r.decodeByApicurioHeaders(ctx, data)
	default:
		return r.decodeByFirstBytes(ctx, data)
	}
}

func (r *ValueReader) decodeByFirstBytes(ctx context.Context, data []byte) (err error) {
	switch f := inlineFraming(data); {
	case f != unframed && (f != singleObject || r.descriptor == nil): // Protobuf may start as a single object does.
		return r.decodeFramed(ctx, data, f)
	case r.descriptor != nil:
		r.values, err = r.decodeBy(r.descriptor, r.values, data)
	case avro.IsContainer(data):
		return r.decodeContainer(data)
	case r.settings.Format != "":
		return r.explainNoSchemaID()
	default:
		r.values, err = r.decodeWrapper(r.values, data)
	}
	return err
}

// decodeBySchemaFiles tries the bare value before any framing but a known fingerprint, since bare Avro
// may start with any bytes.
func (r *ValueReader) decodeBySchemaFiles(ctx context.Context, data []byte) (err error) {
	p, _ := r.schemaFiles.SingleObject(data)
	if p != nil {
		return r.decodeFramed(ctx, data, singleObject)
	}
	r.values, p, err = r.schemaFiles.AppendBare(r.values, data, r.scratch)
	if err == nil {
		r.Format, r.Plan = p.Format, p
	}
	if r.isFinal(ctx, err) || inlineFraming(data) == unframed && !avro.IsContainer(data) && !startsAsObject(data) {
		return err
	}
	return r.retryByFirstBytes(ctx, data, err)
}

// decodeByApicurioHeaders allows for headers that say nothing of the value, as when a stream processor has copied
// them from its input. A table with legacy rules goes on reading what it could without them.
func (r *ValueReader) decodeByApicurioHeaders(ctx context.Context, data []byte) error {
	isObject, legacyRules := startsAsObject(data), r.decoding.HasLegacyRules()
	if isObject && legacyRules {
		return r.decodeByFirstBytes(ctx, data)
	}
	err := r.decodeFramed(ctx, data, apicurioHeaders)
	switch {
	case r.isFinal(ctx, err):
		return err
	case r.Format == formatJSONSchema, apicurio.ValueHeaders.SayJSON(r.record):
		return err // As plain JSON it would give other columns.
	case isObject, legacyRules:
		return r.retryByFirstBytes(ctx, data, err)
	case r.hasSchema && inlineFraming(data) != unframed:
		// Bare Avro often starts as a frame does, so this is not tried if the headers' schema is merely missing.
		return r.retryByFirstBytes(ctx, data, err)
	default:
		return err
	}
}

// retryByFirstBytes reads a value again after the likelier way has failed with firstErr. If it fails too, it
// returns firstErr, unless the first bytes are too specific to be chance.
func (r *ValueReader) retryByFirstBytes(ctx context.Context, data []byte, firstErr error) error {
	hadSchema, f := r.hasSchema, inlineFraming(data)
	r.values = r.values[:r.start]
	r.Format, r.Plan = r.settings.Format, nil
	r.cursor.Guessing = true
	err := r.decodeByFirstBytes(ctx, data)
	r.cursor.Guessing = false
	if r.isFinal(ctx, err) || r.hasSchema && !hadSchema || f == glueVersion || f == singleObject {
		return err
	}
	return firstErr
}

func startsAsObject(data []byte) bool {
	start := json.Start(data)
	return start < len(data) && data[start] == '{'
}

func (r *ValueReader) decodeScalar(data []byte) error {
	node, err := readScalar(r.settings.Format, data, r.scratch)
	switch {
	case errors.Is(err, errNotText):
		return fmt.Errorf("the value %w: set format: bytes for this table", err)
	case err != nil:
		return fmt.Errorf("format is %s, but the value %w", r.settings.Format, err)
	default:
		r.values = append(r.values, node)
		return nil
	}
}

func (r *ValueReader) decodeFramed(ctx context.Context, data []byte, f framing) error {
	p, payload, err := r.framedPlan(ctx, f, data)
	if err != nil {
		return err
	}
	r.hasSchema = true
	if want := r.settings.Format; want != "" && want != p.Format {
		return fmt.Errorf("format is %s, but the value's schema is %s", want, p.Format)
	}
	r.Format, r.Plan = p.Format, p
	r.values, err = r.appendFramed(ctx, f, p, r.values, payload)
	if err != nil {
		return r.withIDHint(f, err)
	}
	return nil
}

func (r *ValueReader) decodeBy(p *plan.Plan, dst column.Value, data []byte) (column.Value, error) {
	r.Format, r.Plan = p.Format, p
	return p.Append(dst, data, r.scratch)
}

// decodeDelimited reads Protobuf messages that each have their length before them.
func (r *ValueReader) decodeDelimited(data []byte) (err error) {
	for len(data) > 0 && err == nil {
		message, size := protowire.ConsumeBytes(data)
		if size < 0 {
			return errCutMessage
		}
		err = r.scratch.HoldValues(1)
		if err == nil {
			r.values, err = r.decodeBy(r.descriptor, r.values, message)
		}
		data = data[size:]
	}
	return err
}

func (r *ValueReader) decodeContainer(data []byte) (err error) {
	r.hasSchema = true
	if want := r.settings.Format; want != "" && want != formatAvro {
		return fmt.Errorf("format is %s, but the value is an Avro container file", want)
	}
	r.Format = formatAvro
	r.values, r.Plan, err = r.containers.Append(r.values, data, r.inflationLimit(), r.scratch)
	return err
}
