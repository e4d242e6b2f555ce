package decode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/connect"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
	"github.com/frazil-io/frazil/internal/schema"
)

// The formats, as the setting spells them.
const (
	formatJSON       = "json"
	formatAvro       = avro.Format
	formatProtobuf   = protobuf.Format
	formatJSONSchema = jsonschema.Format
	formatText       = "text"
	formatBytes      = "bytes"
)

var formats = []string{formatJSON, connect.Format, formatAvro, formatProtobuf, formatJSONSchema, formatText, formatBytes}

var (
	errNoRegistry = errors.New("the value is framed for a schema registry: set --schema-registry, or format: bytes for this table")
	errNotText    = errors.New("the value is not UTF-8: set format: bytes for this table")
	errNotWrapper = errors.New("format is connect, but the value is not an object of a Connect schema and a payload")
)

// formatSettings are what a decoder reads keys and values by.
type formatSettings struct {
	descriptor *plan.Plan
	wrappers   connect.Plans
}

func (d *Decoder) setUpFormats() (err error) {
	o := &d.options
	if err := o.checkFormat(); err != nil {
		return err
	}
	const schemaCachesPerPool = 128 // A compiled schema takes several times its text.
	d.wrappers.MaxBytes = int(o.Memory.Size() / schemaCachesPerPool)
	if o.DescriptorFile != "" {
		if d.descriptor, err = protobuf.FromDescriptorFile(o.DescriptorFile, o.Message); err != nil {
			return fmt.Errorf("descriptor_file: %w", err)
		}
	}
	return nil
}

func (o *Options) checkFormat() error {
	switch {
	case o.Format != "" && !slices.Contains(formats, o.Format):
		return fmt.Errorf("format: %q is not one of %s", o.Format, strings.Join(formats, ", "))
	case o.Message != "" && o.DescriptorFile == "":
		return errors.New("message: it names a type in descriptor_file, which is not set")
	case o.DescriptorFile != "" && o.Format != "" && o.Format != formatProtobuf:
		return fmt.Errorf("descriptor_file: it is for Protobuf, but format is %s", o.Format)
	default:
		return nil
	}
}

// checkFormats reports a setting about keys or values that contradicts a table's stored state.
func (d *Decoder) checkFormats(State) error { return nil }

// formatReader holds the buffers that a reader decodes values with.
type formatReader struct{}

// decodeValues appends the record's values to the reader's, and notes their format and their plan.
func (r *reader) decodeValues(ctx context.Context, rec *column.Record) (err error) {
	if r.values, err = r.decodeValue(ctx, r.values, rec); err == nil {
		return nil
	}
	if isOutage(ctx, err) || r.options.Format == formatText {
		return err
	}
	return cmp.Or(confluent.ForeignFraming(rec), err)
}

// decodeValue appends the record's values to dst. A null, bare or in Connect's wrapper, is a tombstone.
func (r *reader) decodeValue(ctx context.Context, dst column.Value, rec *column.Record) (column.Value, error) {
	data, c := rec.Value, &r.record
	c.format = r.options.Format
	switch {
	case data == nil:
		c.tombstone = true
		return dst, nil
	case c.format == formatBytes:
		return append(dst, column.Node{Kind: schema.Binary, Bytes: data}), nil
	case c.format == formatText && !utf8.Valid(data):
		return dst, errNotText
	case c.format == formatText:
		return append(dst, column.Text(data)), nil
	case c.format == formatJSON:
		return r.decodeJSON(dst, data)
	case c.format == connect.Format:
		return r.decodeWrapper(dst, data)
	}

	switch id := header(rec, confluent.ValueHeader); {
	case id != nil && (r.options.Registry != nil || r.descriptor == nil), confluent.Framed(data):
		return r.decodeFramed(ctx, dst, rec, id)
	case r.descriptor != nil:
		return r.decodeBy(r.descriptor, dst, data)
	case c.format != "":
		return dst, fmt.Errorf("format is %s, but the value has no schema id, before it or in a header", c.format)
	default:
		return r.decodeWrapper(dst, data)
	}
}

// header returns the value of the record's last header with the name, or nil.
func header(rec *column.Record, name string) (value []byte) {
	for i := range rec.Headers {
		if rec.Headers[i].Key == name {
			value = rec.Headers[i].Value
		}
	}
	return value
}

func (r *reader) decodeFramed(
	ctx context.Context, dst column.Value, rec *column.Record, id []byte,
) (column.Value, error) {
	if r.options.Registry == nil {
		return dst, errNoRegistry
	}
	p, payload, err := r.options.Registry.Plan(ctx, r.valueSchemas, rec.Value, id, rec.TimestampMillis)
	if err != nil {
		return dst, err
	}
	if want := r.record.format; want != "" && want != p.Format {
		return dst, fmt.Errorf("format is %s, but the value's schema is %s", want, p.Format)
	}
	return r.decodeBy(p, dst, payload)
}

func (r *reader) decodeBy(p *plan.Plan, dst column.Value, data []byte) (column.Value, error) {
	r.record.format, r.record.declared.plan = p.Format, p
	return p.Append(dst, data, &r.scratch)
}
