package decode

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
)

var (
	errNotWrapper = errors.New("format is connect, but the value is not an object of a Connect schema and a payload")
	errCutMessage = errors.New("delimited is set, but a message's length reaches past the end of the value")
)

// formatReader is what a reader knows of the value that it is decoding.
type formatReader struct {
	// value is the record's, after it has been inflated.
	value []byte
	// hasSchema is set once the value has named a schema that was found, or has turned out to hold one.
	// An error is then that of its contents, and not of a wrong guess at its format.
	hasSchema bool
}

// decodeValues appends the record's values to the reader's, and notes their format and their plan.
// A null, bare or in Connect's wrapper, is a tombstone.
func (r *reader) decodeValues(ctx context.Context, rec *column.Record) (err error) {
	data := rec.Value
	r.record.format, r.formats.hasSchema = r.options.Format, false
	if data == nil {
		r.record.tombstone = true
		return nil
	}
	if r.options.Compression != "" {
		data, err = r.inflate(data)
		if err != nil {
			return err
		}
	}
	r.formats.value = data
	if r.onlyDetects && len(rec.Headers) == 0 && len(data) > 0 && data[0] == '{' { // as most values are
		r.values, err = r.decodeWrapper(r.values, data)
	} else {
		err = r.decodeValue(ctx, data)
	}
	if r.isSettled(ctx, err) || r.formats.hasSchema {
		return err
	}
	return r.explain(data, err)
}

// isSettled reports whether a reading has ended in a way that no other reading of the value could change.
func (r *reader) isSettled(ctx context.Context, err error) bool {
	return err == nil || r.scratch.Exceeded() || isOutage(ctx, err)
}

// inflate returns the contents of a value that is compressed as the setting says, and any other value as it is.
func (r *reader) inflate(value []byte) ([]byte, error) {
	codec, certain := inflate.Detect(value)
	if string(codec) != r.options.Compression {
		return value, nil
	}
	contents, err := codec.Inflate(value, r.inflationLimit(), &r.scratch)
	switch {
	case err == nil:
		return contents, nil
	case certain || r.scratch.Exceeded() || errors.Is(err, inflate.ErrLimit):
		return nil, fmt.Errorf("the value is compressed, but %w", err)
	default:
		return value, nil
	}
}

func (r *reader) inflationLimit() int { return r.options.MaxRecordBytes - len(r.record.Key) }

// decodeValue reads data by the first of these that says how: the setting format, Confluent's header, the
// table's own schemas, Apicurio's headers, and the first bytes of data.
func (r *reader) decodeValue(ctx context.Context, data []byte) (err error) {
	format, hasOwnSchema := r.options.Format, r.descriptor != nil || r.schemaFiles != nil
	switch f := valuePart.framingOf(r.record.Record, data); {
	case r.scalarValues:
		return r.decodeScalar(data)
	case format == formatJSON, format == connect.Format:
		r.values, err = r.decodeWrapper(r.values, data)
		return err
	case f == confluentHeader && (r.hasSchemasFor(f) || !hasOwnSchema), f == shortID && !hasOwnSchema:
		return r.decodeFramed(ctx, data, f)
	case r.options.Delimited:
		return r.decodeDelimited(data)
	case r.schemaFiles != nil:
		return r.decodeBySchemaFiles(ctx, data)
	case f == apicurioHeaders && r.hasSchemasFor(f) && !hasOwnSchema:
		return r.decodeByApicurioHeaders(ctx, data)
	default:
		return r.decodeByFirstBytes(ctx, data)
	}
}

func (r *reader) decodeByFirstBytes(ctx context.Context, data []byte) (err error) {
	switch f := inlineFraming(data); {
	case f != unframed && (f != singleObject || r.descriptor == nil): // Protobuf may start as a single object does.
		return r.decodeFramed(ctx, data, f)
	case r.descriptor != nil:
		r.values, err = r.decodeBy(r.descriptor, r.values, data)
	case avro.IsContainer(data):
		return r.decodeContainer(data)
	case r.options.Format != "":
		return r.explainNoSchemaID()
	default:
		r.values, err = r.decodeWrapper(r.values, data)
	}
	return err
}

// decodeBySchemaFiles tries the bare value before any framing but a known fingerprint, since bare Avro
// may start with any bytes.
func (r *reader) decodeBySchemaFiles(ctx context.Context, data []byte) (err error) {
	p, _ := r.schemaFiles.SingleObject(data)
	if p != nil {
		return r.decodeFramed(ctx, data, singleObject)
	}
	r.values, p, err = r.schemaFiles.AppendBare(r.values, data, &r.scratch)
	if err == nil {
		r.record.format, r.record.declared.plan = p.Format, p
	}
	if r.isSettled(ctx, err) || inlineFraming(data) == unframed && !avro.IsContainer(data) && !startsAsObject(data) {
		return err
	}
	return r.retryByFirstBytes(ctx, data, err)
}

// decodeByApicurioHeaders allows for headers that say nothing of the value, as when a stream processor has
// copied them from its input. A table of the first rules goes on reading what it could without them.
func (r *reader) decodeByApicurioHeaders(ctx context.Context, data []byte) error {
	isObject, firstRules := startsAsObject(data), r.change.choice.HasFirstRules()
	if isObject && firstRules {
		return r.decodeByFirstBytes(ctx, data)
	}
	err := r.decodeFramed(ctx, data, apicurioHeaders)
	switch {
	case r.isSettled(ctx, err):
		return err
	case r.record.format == formatJSONSchema, apicurio.ValueHeaders.SayJSON(r.record.Record):
		return err // As plain JSON it would give other columns.
	case isObject, firstRules:
		return r.retryByFirstBytes(ctx, data, err)
	case r.formats.hasSchema && inlineFraming(data) != unframed:
		// Bare Avro often starts as a frame does, so this is not tried if the headers' schema is merely missing.
		return r.retryByFirstBytes(ctx, data, err)
	default:
		return err
	}
}

// retryByFirstBytes reads a value again after the likelier reading has failed with firstErr. If it
// fails too, it returns firstErr, unless the first bytes are too specific to be chance.
func (r *reader) retryByFirstBytes(ctx context.Context, data []byte, firstErr error) error {
	hadSchema, f := r.formats.hasSchema, inlineFraming(data)
	r.values, r.record.format, r.record.declared.plan = r.values[:1], r.options.Format, nil
	r.valueSchemas.Guessing = true
	err := r.decodeByFirstBytes(ctx, data)
	r.valueSchemas.Guessing = false
	if r.isSettled(ctx, err) || r.formats.hasSchema && !hadSchema || f == glueVersion || f == singleObject {
		return err
	}
	return firstErr
}

func startsAsObject(data []byte) bool {
	start := json.Start(data)
	return start < len(data) && data[start] == '{'
}

func (r *reader) decodeScalar(data []byte) error {
	node, err := readScalar(r.options.Format, data, &r.scratch)
	switch {
	case errors.Is(err, errNotText):
		return fmt.Errorf("the value %w: set format: bytes for this table", err)
	case err != nil:
		return fmt.Errorf("format is %s, but the value %w", r.options.Format, err)
	default:
		r.values = append(r.values, node)
		return nil
	}
}

func (r *reader) decodeFramed(ctx context.Context, data []byte, f framing) error {
	p, payload, err := r.framedPlan(ctx, valuePart, f, r.record.Record, data)
	if err != nil {
		return err
	}
	r.formats.hasSchema = true
	if want := r.options.Format; want != "" && want != p.Format {
		return fmt.Errorf("format is %s, but the value's schema is %s", want, p.Format)
	}
	r.record.format, r.record.declared.plan = p.Format, p
	r.values, err = r.appendFramed(ctx, valuePart, f, p, r.values, payload)
	if err != nil {
		return r.withIDHint(f, err)
	}
	return nil
}

func (r *reader) decodeBy(p *plan.Plan, dst column.Value, data []byte) (column.Value, error) {
	r.record.format, r.record.declared.plan = p.Format, p
	return p.Append(dst, data, &r.scratch)
}

// decodeDelimited reads Protobuf messages that each have their length before them.
func (r *reader) decodeDelimited(data []byte) (err error) {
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

func (r *reader) decodeContainer(data []byte) (err error) {
	r.formats.hasSchema = true
	if want := r.options.Format; want != "" && want != formatAvro {
		return fmt.Errorf("format is %s, but the value is an Avro container file", want)
	}
	r.record.format = formatAvro
	r.values, r.record.declared.plan, err = r.containers.Append(r.values, data, r.inflationLimit(), &r.scratch)
	return err
}
