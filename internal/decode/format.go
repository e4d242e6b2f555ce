package decode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/apicurio"
	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/connect"
	"github.com/frazil-io/frazil/internal/decode/inflate"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
)

// The formats of structured values, as the setting spells them. The others are scalarFormats.
const (
	formatJSON       = "json"
	formatAvro       = avro.Format
	formatProtobuf   = protobuf.Format
	formatJSONSchema = jsonschema.Format
)

var formats = slices.Concat(
	[]string{formatJSON, connect.Format, formatAvro, formatProtobuf, formatJSONSchema}, scalarFormats)

var (
	errNotWrapper = errors.New("format is connect, but the value is not an object of a Connect schema and a payload")
	errCutMessage = errors.New("delimited is set, but a message's length reaches past the end of the value")
)

// formatSettings are what a decoder reads keys and values by.
type formatSettings struct {
	descriptor  *plan.Plan
	schemaFiles *avro.Files
	wrappers    connect.Plans
	containers  avro.Containers
	// scalarValues is set if format is one of scalarFormats.
	scalarValues bool
	// onlyDetects is set if no setting says how values are read.
	onlyDetects bool
	// prefersApicurio is set if the settings say that ids of 4 bytes are Apicurio's.
	prefersApicurio bool
}

func (d *Decoder) setUpFormats() (err error) {
	o := &d.options
	if err := cmp.Or(o.checkChoices(), o.checkSchemaSources()); err != nil {
		return err
	}
	const schemaCachesPerPool = 128 // A compiled schema takes several times its text.
	d.wrappers.MaxBytes = int(o.Memory.Size() / schemaCachesPerPool)
	d.containers.MaxBytes = d.wrappers.MaxBytes
	d.scalarValues = slices.Contains(scalarFormats, o.Format)
	d.onlyDetects = o.Format == "" && o.DescriptorFile == "" && len(o.SchemaFiles) == 0
	d.prefersApicurio = o.RegistryKind == registryApicurio || o.ApicurioID != ""
	if o.DescriptorFile != "" {
		d.descriptor, err = protobuf.FromDescriptorFile(o.DescriptorFile, o.Message)
		if err != nil {
			return fmt.Errorf("descriptor_file: %w", err)
		}
	}
	if len(o.SchemaFiles) > 0 {
		d.schemaFiles, err = avro.ReadFiles(o.SchemaFiles)
		if err != nil {
			return fmt.Errorf("schema_files: %w", err)
		}
	}
	return nil
}

// checkChoices checks the settings that are one of some words.
func (o *Options) checkChoices() error {
	oneOf := func(setting, value string, choices ...string) error {
		if value == "" || slices.Contains(choices, value) {
			return nil
		}
		return fmt.Errorf("%s: %q is not one of %s", setting, value, strings.Join(choices, ", "))
	}
	return cmp.Or(
		oneOf("format", o.Format, formats...),
		oneOf("key_format", o.KeyFormat, scalarFormats...),
		oneOf("key_window", o.KeyWindow, timeWindow, sessionWindow),
		oneOf("compression", o.Compression, string(inflate.Gzip), string(inflate.Zlib), string(inflate.Zstd)),
		oneOf("registry", o.RegistryKind, registryConfluent, registryApicurio, RegistryGlue),
		oneOf("apicurio_id", o.ApicurioID, apicurio.GlobalID, apicurio.ContentID))
}

func (o *Options) checkSchemaSources() error {
	switch {
	case o.Message != "" && o.DescriptorFile == "":
		return errors.New("message: it names a type in descriptor_file, which is not set")
	case o.Delimited && o.DescriptorFile == "":
		return errors.New("delimited: it is for the Protobuf messages of descriptor_file, which is not set")
	case o.DescriptorFile != "" && o.Format != "" && o.Format != formatProtobuf:
		return fmt.Errorf("descriptor_file: it is for Protobuf, but format is %s", o.Format)
	case len(o.SchemaFiles) > 0 && o.DescriptorFile != "":
		return errors.New("schema_files: they are for Avro, but descriptor_file is set too")
	case len(o.SchemaFiles) > 0 && o.Format != "" && o.Format != formatAvro:
		return fmt.Errorf("schema_files: they are for Avro, but format is %s", o.Format)
	default:
		return nil
	}
}

// formatReader is what a reader knows of the value that it is decoding.
type formatReader struct {
	// value is the record's, after it has been inflated.
	value []byte
	// named is set once the value has named a schema that was found, or has turned out to hold one.
	named bool
}

// decodeValues appends the record's values to the reader's, and notes their format and their plan.
// A null, bare or in Connect's wrapper, is a tombstone.
func (r *reader) decodeValues(ctx context.Context, rec *column.Record) (err error) {
	data := rec.Value
	r.record.format, r.formats.named = r.options.Format, false
	if data == nil {
		r.record.tombstone = true
		return nil
	}
	if r.options.Compression != "" {
		data, err = r.inflateValue(rec)
		if err != nil {
			return err
		}
	}
	r.formats.value = data
	if r.onlyDetects && len(rec.Headers) == 0 && len(data) > 0 && data[0] == '{' { // as most values are
		r.values, err = r.decodeWrapper(r.values, data)
	} else {
		r.values, err = r.decodeValue(ctx, r.values, rec, data)
	}
	if err == nil || r.formats.named || r.scratch.Exceeded() || isOutage(ctx, err) {
		return err
	}
	return r.explain(rec, data, err)
}

// inflateValue returns the record's value, inflated if it is compressed as the setting says.
func (r *reader) inflateValue(rec *column.Record) ([]byte, error) {
	codec, certain := inflate.Detect(rec.Value)
	if string(codec) != r.options.Compression {
		return rec.Value, nil
	}
	data, err := codec.Inflate(rec.Value, r.inflationLimit(rec), &r.scratch)
	switch {
	case err == nil:
		return data, nil
	case certain || r.scratch.Exceeded() || errors.Is(err, inflate.ErrLimit):
		return nil, fmt.Errorf("the value is compressed, but %w", err)
	default:
		return rec.Value, nil
	}
}

func (r *reader) inflationLimit(rec *column.Record) int {
	return r.options.MaxRecordBytes - len(rec.Key)
}

// decodeValue appends the values in data to dst.
func (r *reader) decodeValue(
	ctx context.Context, dst column.Value, rec *column.Record, data []byte,
) (column.Value, error) {
	switch format := r.options.Format; {
	case r.scalarValues:
		return r.decodeScalar(dst, data)
	case format == formatJSON:
		return r.decodeJSON(dst, data)
	case format == connect.Format:
		return r.decodeWrapper(dst, data)
	}
	switch f := valuePart.framingOf(rec, data); {
	case f == shortID && r.onlyDetects,
		f == confluentHeader && (r.hasSchemasFor(f) || r.descriptor == nil && r.schemaFiles == nil):
		return r.decodeFramed(ctx, dst, rec, data, f)
	case f == apicurioHeaders && r.descriptor == nil && r.schemaFiles == nil:
		return r.decodeByApicurioHeaders(ctx, dst, rec, data)
	default:
		return r.decodeWithoutHeaders(ctx, dst, rec, data)
	}
}

func (r *reader) decodeScalar(dst column.Value, data []byte) (column.Value, error) {
	node, err := r.readScalar(r.options.Format, data)
	switch {
	case errors.Is(err, errNotText):
		return dst, fmt.Errorf("the value %w: set format: bytes for this table", err)
	case err != nil:
		return dst, fmt.Errorf("format is %s, but the value %w", r.options.Format, err)
	default:
		return append(dst, node), nil
	}
}

// decodeByApicurioHeaders allows for headers that say nothing of the value, as when a stream processor has
// copied them from its input. A table of the first rules goes on reading what it could without them.
func (r *reader) decodeByApicurioHeaders(
	ctx context.Context, dst column.Value, rec *column.Record, data []byte,
) (column.Value, error) {
	isJSON, firstRules := startsAsObject(data), r.change.choice.HasFirstRules()
	if isJSON && firstRules || !r.hasSchemasFor(apicurioHeaders) {
		return r.decodeWithoutHeaders(ctx, dst, rec, data)
	}
	out, err := r.decodeFramed(ctx, dst, rec, data, apicurioHeaders)
	if err == nil || isOutage(ctx, err) || r.scratch.Exceeded() || r.isJSONByHeaders(rec) {
		return out, err
	}
	// Bare Avro often starts as a frame does, so one is looked for only if the headers' schema does not fit.
	if !isJSON && !firstRules && (!r.formats.named || inlineFraming(data) == unframed) {
		return out, err
	}
	r.record.format, r.record.declared.plan, r.valueSchemas.Guessing = r.options.Format, nil, true
	out, plainErr := r.decodeWithoutHeaders(ctx, dst, rec, data)
	if plainErr == nil || isOutage(ctx, plainErr) {
		return out, plainErr
	}
	return dst, err
}

// isJSONByHeaders reports whether the value was meant to be JSON of a schema, which plain JSON would misread.
func (r *reader) isJSONByHeaders(rec *column.Record) bool {
	return r.record.format == formatJSONSchema || apicurio.ValueHeaders.SayJSON(rec)
}

func startsAsObject(data []byte) bool {
	start := json.Start(data)
	return start < len(data) && data[start] == '{'
}

func (r *reader) decodeWithoutHeaders(
	ctx context.Context, dst column.Value, rec *column.Record, data []byte,
) (column.Value, error) {
	switch f := inlineFraming(data); {
	case r.options.Delimited:
		return r.decodeDelimited(dst, data)
	case r.schemaFiles != nil:
		return r.decodeBySchemaFiles(ctx, dst, rec, data)
	case f != unframed && (f != singleObject || r.descriptor == nil):
		return r.decodeFramed(ctx, dst, rec, data, f)
	case r.descriptor != nil:
		return r.decodeBy(r.descriptor, dst, data)
	case avro.IsContainer(data):
		return r.decodeContainer(dst, rec, data)
	case r.options.Format != "":
		return dst, r.errNoSchemaID()
	default:
		return r.decodeWrapper(dst, data)
	}
}

func (r *reader) decodeFramed(
	ctx context.Context, dst column.Value, rec *column.Record, data []byte, f framing,
) (column.Value, error) {
	p, payload, err := r.framedPlan(ctx, valuePart, f, rec, data)
	if err != nil {
		return dst, err
	}
	r.formats.named = true
	if want := r.options.Format; want != "" && want != p.Format {
		return dst, fmt.Errorf("format is %s, but the value's schema is %s", want, p.Format)
	}
	r.record.format, r.record.declared.plan = p.Format, p
	dst, err = r.appendFramed(ctx, valuePart, f, p, dst, payload)
	if err != nil {
		return dst, r.withIDHint(f, err)
	}
	return dst, nil
}

func (r *reader) decodeBy(p *plan.Plan, dst column.Value, data []byte) (column.Value, error) {
	r.record.format, r.record.declared.plan = p.Format, p
	return p.Append(dst, data, &r.scratch)
}

// decodeDelimited appends Protobuf messages that each have their length before them.
func (r *reader) decodeDelimited(dst column.Value, data []byte) (_ column.Value, err error) {
	for len(data) > 0 && err == nil {
		message, size := protowire.ConsumeBytes(data)
		if size < 0 {
			return dst, errCutMessage
		}
		err = r.scratch.HoldValues(1)
		if err == nil {
			dst, err = r.decodeBy(r.descriptor, dst, message)
		}
		data = data[size:]
	}
	return dst, err
}

// decodeBySchemaFiles tries the bare value before any framing but a known fingerprint, since bare Avro
// may start with any bytes.
func (r *reader) decodeBySchemaFiles(
	ctx context.Context, dst column.Value, rec *column.Record, data []byte,
) (column.Value, error) {
	if p, _ := r.schemaFiles.SingleObject(data); p != nil {
		return r.decodeFramed(ctx, dst, rec, data, singleObject)
	}
	out, p, err := r.schemaFiles.AppendBare(dst, data, &r.scratch)
	switch f := inlineFraming(data); {
	case err == nil:
		r.record.format, r.record.declared.plan = p.Format, p
		return out, nil
	case r.scratch.Exceeded():
		return dst, err
	case f == singleObject:
		return dst, fmt.Errorf("the value is %s, but no file of schema_files has the fingerprint %016x: add its schema",
			f, avro.Fingerprint(data))
	case f == glueVersion, f != unframed && r.hasSchemasFor(f):
		r.valueSchemas.Guessing = true
		out, framedErr := r.decodeFramed(ctx, dst, rec, data, f)
		if framedErr == nil || r.formats.named || f == glueVersion || isOutage(ctx, framedErr) {
			return out, framedErr
		}
		return dst, err
	case avro.IsContainer(data):
		return r.decodeContainer(dst, rec, data)
	case r.options.Format == "" && startsAsObject(data):
		return r.decodeWrapper(dst, data)
	default:
		return dst, err
	}
}

func (r *reader) decodeContainer(dst column.Value, rec *column.Record, data []byte) (_ column.Value, err error) {
	r.formats.named = true
	if want := r.options.Format; want != "" && want != formatAvro {
		return dst, fmt.Errorf("format is %s, but the value is an Avro container file", want)
	}
	r.record.format = formatAvro
	dst, r.record.declared.plan, err = r.containers.Append(dst, data, r.inflationLimit(rec), &r.scratch)
	return dst, err
}
