package decode

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/apicurio"
	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/glue"
	"github.com/frazil-io/frazil/internal/decode/inflate"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

// The values of the setting registry.
const (
	registryConfluent = "confluent"
	registryApicurio  = "apicurio"
	RegistryGlue      = "glue"
)

// framing is a way in which a key or a value names its schema.
type framing uint8

const (
	unframed framing = iota
	confluentHeader
	apicurioHeaders
	// shortID is a zero and an id of 4 bytes, which both Confluent and Apicurio write. longID has 8.
	shortID
	longID
	glueVersion
	singleObject
)

// recordPart is what differs between a record's key and its value.
type recordPart struct {
	confluentHeader string
	apicurioHeaders *apicurio.Headers
}

var (
	keyPart   = &recordPart{confluent.KeyHeader, apicurio.KeyHeaders}
	valuePart = &recordPart{confluent.ValueHeader, apicurio.ValueHeaders}
)

// framingOf returns the framing that the record's headers give to data, or else the one that data starts with.
func (part *recordPart) framingOf(rec *column.Record, data []byte) framing {
	switch {
	case len(rec.Headers) == 0:
	case header(rec, part.confluentHeader) != nil:
		return confluentHeader
	case part.apicurioHeaders.In(rec):
		return apicurioHeaders
	}
	return inlineFraming(data)
}

// startsAsText is a quick test that rules out every inline framing.
func startsAsText(data []byte) bool { return len(data) > 0 && data[0] >= ' ' && data[0] <= '~' }

func inlineFraming(data []byte) framing {
	switch {
	case confluent.Framed(data) && binary.BigEndian.Uint32(data[1:]) != 0: // No schema has the id 0.
		return shortID
	case apicurio.HasLongID(data):
		return longID
	case glue.Framed(data):
		return glueVersion
	case avro.IsSingleObject(data):
		return singleObject
	default:
		return unframed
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

// String completes "the value is".
func (f framing) String() string {
	switch f {
	case apicurioHeaders:
		return "described by the headers of Apicurio Registry"
	case longID:
		return "framed for Apicurio Registry, with an id of 8 bytes"
	case glueVersion:
		return "framed for the AWS Glue Schema Registry"
	case singleObject:
		return "in Avro's single-object encoding"
	default:
		return "framed for a schema registry"
	}
}

// noSchemasError reports a framing for which the table's settings give no schemas.
type noSchemasError struct{ framing framing }

func (e noSchemasError) Error() string {
	wayOut := "set --schema-registry"
	switch e.framing {
	case glueVersion:
		wayOut = "set registry: glue for this table"
	case singleObject:
		wayOut = "name its schema in schema_files"
	default:
	}
	return fmt.Sprintf("it is %s: %s", e.framing, wayOut)
}

// hasSchemasFor reports whether the settings say where the schemas of a framing are.
func (d *Decoder) hasSchemasFor(f framing) bool {
	switch f {
	case confluentHeader, shortID:
		return d.options.Registry != nil
	case apicurioHeaders, longID:
		return d.options.Apicurio != nil
	case glueVersion:
		return d.options.Glue != nil
	default:
		return d.schemaFiles != nil
	}
}

// framedPlan returns the plan for a key or a value that has the framing, and the bytes that the plan reads.
func (r *reader) framedPlan(
	ctx context.Context, part *recordPart, f framing, rec *column.Record, data []byte,
) (p *plan.Plan, payload []byte, err error) {
	o, cursor := &r.options, r.valueSchemas
	if part == keyPart {
		cursor = r.keySchemas
	}
	if !r.hasSchemasFor(f) {
		return nil, nil, noSchemasError{f}
	}
	switch f {
	case confluentHeader:
		return o.Registry.Plan(ctx, cursor, data, header(rec, part.confluentHeader), rec.TimestampMillis)
	case shortID:
		return r.shortIDPlan(ctx, cursor, data, rec.TimestampMillis)
	case longID:
		return o.Apicurio.Plan(ctx, cursor, apicurio.InlineFrame(data, o.ApicurioID), rec.TimestampMillis)
	case apicurioHeaders:
		frame, err := part.apicurioHeaders.Frame(rec, data)
		if err != nil {
			return nil, nil, err
		}
		return o.Apicurio.Plan(ctx, cursor, frame, rec.TimestampMillis)
	case glueVersion:
		return r.gluePlan(ctx, cursor, data, rec.TimestampMillis)
	default:
		p, payload = r.schemaFiles.SingleObject(data)
		if p == nil {
			return nil, nil, noSchemasError{f}
		}
		return p, payload, nil
	}
}

// shortIDPlan asks by Confluent's API, unless the settings or the server say that it is Apicurio's own.
func (r *reader) shortIDPlan(
	ctx context.Context, cursor *registry.Cursor, data []byte, timestampMillis int64,
) (*plan.Plan, []byte, error) {
	o := &r.options
	if o.Apicurio != nil && (r.prefersApicurio || o.Apicurio.IsOnlyAPI()) {
		return o.Apicurio.Plan(ctx, cursor, apicurio.InlineFrame(data, o.ApicurioID), timestampMillis)
	}
	p, payload, err := o.Registry.Plan(ctx, cursor, data, nil, timestampMillis)
	if err == nil {
		return p, payload, nil
	}
	if _, noRoute := errors.AsType[*confluent.NoRouteError](err); noRoute && o.Apicurio != nil {
		return o.Apicurio.PlanInstead(ctx, cursor, apicurio.InlineFrame(data, o.ApicurioID), timestampMillis, err)
	}
	return nil, nil, err
}

func (r *reader) gluePlan(
	ctx context.Context, cursor *registry.Cursor, data []byte, timestampMillis int64,
) (_ *plan.Plan, _ []byte, err error) {
	id, payload, isZlib := glue.Cut(data)
	if isZlib {
		payload, err = inflate.Zlib.Inflate(payload, r.options.MaxRecordBytes, &r.scratch)
		if err != nil {
			return nil, nil, fmt.Errorf("it is %s, but %w", glueVersion, err)
		}
	}
	return r.options.Glue.Plan(ctx, cursor, id, payload, timestampMillis)
}
