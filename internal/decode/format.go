package decode

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/connect"
	"github.com/frazil-io/frazil/internal/decode/json"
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

// decodeValue appends the record's value to dst, and notes its format in the
// change. It appends nothing for a null, bare or in Connect's wrapper.
func (r *reader) decodeValue(ctx context.Context, dst column.Value, rec *column.Record) (column.Value, error) {
	data, c := rec.Value, &r.change
	c.format = r.options.Format
	switch {
	case data == nil:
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

func (r *reader) decodeJSON(dst column.Value, data []byte) (column.Value, error) {
	r.change.format = formatJSON
	dst, err := json.Append(dst, data, &r.scratch)
	if err == nil {
		return dst, nil
	}
	if e, ok := errors.AsType[*json.Error](err); ok && !e.TooDeep {
		err = fmt.Errorf("%w; if the values are not JSON, set format: text or format: bytes for this table", err)
	}
	return dst, err
}

// decodeWrapper decodes Connect JSON, or else plain JSON if the format allows.
func (r *reader) decodeWrapper(dst column.Value, data []byte) (column.Value, error) {
	p, payload := r.wrappers.Unwrap(data, &r.scratch.Meter)
	switch {
	case payload == nil && r.change.format == connect.Format:
		return dst, errNotWrapper
	case payload == nil:
		return r.decodeJSON(dst, data)
	case string(payload) == "null":
		return dst, nil
	case p == nil:
		return r.decodeJSON(dst, payload)
	default:
		return r.decodeBy(p, dst, payload)
	}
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
	if want := r.change.format; want != "" && want != p.Format {
		return dst, fmt.Errorf("format is %s, but the value's schema is %s", want, p.Format)
	}
	return r.decodeBy(p, dst, payload)
}

func (r *reader) decodeBy(p *plan.Plan, dst column.Value, data []byte) (column.Value, error) {
	r.change.format, r.change.declared.plan = p.Format, p
	return p.Append(dst, data, &r.scratch)
}
