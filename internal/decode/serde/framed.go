package serde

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
	"github.com/frazil-io/frazil/internal/schema"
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
	// subject returns the subject that a topic's schemas have by default.
	subject func(topic string) string
}

var (
	keyPart   = &recordPart{confluent.KeyHeader, apicurio.KeyHeaders, confluent.KeySubject}
	valuePart = &recordPart{confluent.ValueHeader, apicurio.ValueHeaders, confluent.ValueSubject}
)

// Cursors remember the schemas that the last key and the last value named. They belong to one goroutine.
type Cursors struct{ key, value *registry.Cursor }

// NewCursors returns the cursors for some records that have been fetched already.
func (t *Formats) NewCursors() Cursors {
	return Cursors{registry.NewCursor(keyPart.subject(t.topic)), registry.NewCursor(valuePart.subject(t.topic))}
}

// partReader finds the schemas of a table's keys, or else those of its values.
type partReader struct {
	*Formats
	part     *recordPart
	cursor   *registry.Cursor
	scratch  *plan.Scratch
	decoding *schema.Draft
	// record is the one that is being read.
	record *column.Record
}

// NewReaders returns the readers of keys and of values for one goroutine. They meter their memory in scratch, and
// store in decoding what a record decides about its table.
func (t *Formats) NewReaders(cursors Cursors, scratch *plan.Scratch, decoding *schema.Draft) (KeyReader, ValueReader) {
	key := partReader{Formats: t, part: keyPart, cursor: cursors.key, scratch: scratch, decoding: decoding}
	value := key
	value.part, value.cursor = valuePart, cursors.value
	return KeyReader{partReader: key}, ValueReader{partReader: value}
}

func (r *partReader) framingOf(data []byte) framing { return r.part.framingOf(r.record, data) }

// framingOf returns the framing that the record's headers give to data, or else the one that data starts with.
func (part *recordPart) framingOf(rec *column.Record, data []byte) framing {
	switch {
	case len(rec.Headers) == 0:
	case rec.Header(part.confluentHeader) != nil:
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
	advice := "set --schema-registry"
	switch e.framing {
	case glueVersion:
		advice = "set registry: glue for this table"
	case singleObject:
		advice = "name its schema in schema_files"
	default:
	}
	return fmt.Sprintf("it is %s: %s", e.framing, advice)
}

// hasSchemasFor reports whether the settings say where the schemas of a framing are.
func (t *Formats) hasSchemasFor(f framing) bool {
	switch f {
	case confluentHeader, shortID:
		return t.settings.Registry != nil
	case apicurioHeaders, longID:
		return t.settings.Apicurio != nil
	case glueVersion:
		return t.settings.Glue != nil
	default:
		return t.schemaFiles != nil
	}
}

// framedPlan returns the plan for a key or a value that has the framing, and the bytes that the plan reads.
func (r *partReader) framedPlan(ctx context.Context, f framing, data []byte) (p *plan.Plan, payload []byte, err error) {
	o, rec, part := &r.settings, r.record, r.part
	if !r.hasSchemasFor(f) {
		return nil, nil, noSchemasError{f}
	}
	switch f {
	case confluentHeader:
		return o.Registry.Plan(ctx, r.cursor, data, rec.Header(part.confluentHeader), rec.TimestampMillis)
	case shortID:
		return r.shortIDPlan(ctx, data)
	case longID:
		return o.Apicurio.Plan(ctx, r.cursor, apicurio.InlineFrame(data, o.ApicurioID), rec.TimestampMillis)
	case apicurioHeaders:
		frame, err := part.apicurioHeaders.Frame(rec, data)
		if err != nil {
			return nil, nil, err
		}
		return o.Apicurio.Plan(ctx, r.cursor, frame, rec.TimestampMillis)
	case glueVersion:
		return r.gluePlan(ctx, data)
	default:
		p, payload = r.schemaFiles.SingleObject(data)
		if p == nil {
			return nil, nil, noSchemasError{f}
		}
		return p, payload, nil
	}
}

// shortIDPlan asks by Confluent's API, unless the settings or the server say that it is Apicurio's own.
func (r *partReader) shortIDPlan(ctx context.Context, data []byte) (*plan.Plan, []byte, error) {
	o := &r.settings
	if o.Apicurio != nil && (r.prefersApicurio || o.Apicurio.IsOnlyAPI()) {
		return o.Apicurio.Plan(ctx, r.cursor, apicurio.InlineFrame(data, o.ApicurioID), r.record.TimestampMillis)
	}
	p, payload, err := o.Registry.Plan(ctx, r.cursor, data, nil, r.record.TimestampMillis)
	if err == nil {
		return p, payload, nil
	}
	if _, noRoute := errors.AsType[*confluent.NoRouteError](err); noRoute && o.Apicurio != nil {
		frame := apicurio.InlineFrame(data, o.ApicurioID)
		return o.Apicurio.PlanInstead(ctx, r.cursor, frame, r.record.TimestampMillis, err)
	}
	return nil, nil, err
}

func (r *partReader) gluePlan(ctx context.Context, data []byte) (_ *plan.Plan, _ []byte, err error) {
	id, payload, isZlib := glue.Cut(data)
	if isZlib {
		payload, err = inflate.Zlib.Inflate(payload, r.maxRecordBytes, r.scratch)
		if err != nil {
			return nil, nil, fmt.Errorf("it is %s, but %w", glueVersion, err)
		}
	}
	return r.settings.Glue.Plan(ctx, r.cursor, id, payload, r.record.TimestampMillis)
}
