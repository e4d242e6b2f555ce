package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/glue"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/schema"
)

// Binary keys may happen to start as a frame does. A key is therefore decoded only if its schema is
// found and reads all of it, and is otherwise bytes. But a schema that is missing now may be found
// later, and the key would then be another. So the table's first keys settle which way it goes.

// binaryKeyWidths are those of numbers, UUIDs and the usual hashes.
var binaryKeyWidths = []int{intBytes, longBytes, uuidBytes, 20, 32}

const warnMixedKeys = "some keys were decoded through the schema registry, and others of 8 or 16 bytes were not. " +
	"If all are numbers or UUIDs, different keys may be taken for one: set key_format, and run `frazil rebuild`"

// keyEvidence is what the key that was read last says about the table's keys.
type keyEvidence struct {
	// framed is set if it was decoded by a schema that it names. unknown is set if it settles
	// nothing, because the registry lacks that schema.
	framed, unknown bool
	// looksFramed is set if it starts as any frame does.
	looksFramed bool
	// binaryBytes is its length, if it was left as bytes that are not text.
	binaryBytes int
	otherFrames schema.FrameUse
}

// readKeyFrame reports whether the key was decoded by a schema that it names.
func (r *reader) readKeyFrame(ctx context.Context, rec *column.Record, data []byte) (decoded bool, err error) {
	f := keyPart.framingOf(rec, data)
	if f == apicurioHeaders {
		if decoded, err := r.readOtherKeyFrame(ctx, rec, data, f); decoded || err != nil {
			return decoded, err
		}
		f = inlineFraming(data)
	}
	switch {
	case f == unframed:
		return false, nil
	case f == confluentHeader:
		return r.readConfluentKeyFrame(ctx, rec, data, f)
	case len(data) == r.change.choice.Framing.BinaryKeyBytes:
		return false, nil
	case f != shortID:
		return r.readOtherKeyFrame(ctx, rec, data, f)
	case len(data) == longBytes && r.change.choice.IntegerKeys:
		return false, nil
	case data[1] != 0 && (len(data) == longBytes || len(data) == uuidBytes): // No id is so high.
		return false, nil
	default:
		return r.readConfluentKeyFrame(ctx, rec, data, f)
	}
}

func (r *reader) readConfluentKeyFrame(
	ctx context.Context, rec *column.Record, data []byte, f framing,
) (decoded bool, err error) {
	k, framedKeys := &r.keys, r.change.choice.FramedKeys
	k.looksFramed = true
	if !r.hasSchemasFor(f) {
		return false, nil
	}
	r.keySchemas.Guessing = f == shortID && !framedKeys
	err = r.decodeFramedKey(ctx, rec, data, f)
	k.framed, k.unknown = err == nil, registry.IsUnknown(err)
	_, undecrypted := errors.AsType[undecryptedError](err)
	switch {
	case err == nil:
		return true, nil
	case framedKeys && k.unknown && f == shortID && len(data) == longBytes:
		return false, fmt.Errorf("the key: %w; if the keys are numbers, set key_format: long", err)
	case f == confluentHeader || undecrypted || isOutage(ctx, err) || framedKeys && k.unknown:
		return false, fmt.Errorf("the key: %w", err)
	default:
		return false, nil
	}
}

// readOtherKeyFrame is for the framings that a table of the first rules does not read.
func (r *reader) readOtherKeyFrame(
	ctx context.Context, rec *column.Record, data []byte, f framing,
) (decoded bool, err error) {
	k, choice := &r.keys, r.change.choice
	k.looksFramed = true
	use := choice.Framing.OtherFrames
	certain := f == glueVersion && glue.SurelyFramed(data) || f == apicurioHeaders && !isText(data)
	if use == schema.FramesKept || use == schema.FramesUndecided && choice.HasFirstRules() && !choice.FramedKeys {
		r.keepKeyFrame(f, certain || r.valueHasFraming(rec, f))
		return false, nil
	}
	r.keySchemas.Guessing = !certain && use != schema.FramesDecoded
	err = r.decodeFramedKey(ctx, rec, data, f)
	_, noSchemas := errors.AsType[noSchemasError](err)
	unknown := registry.IsUnknown(err)
	k.framed, k.unknown = err == nil, unknown && rec.Value == nil
	switch {
	case err == nil:
		k.otherFrames = schema.FramesDecoded
		return true, nil
	case isOutage(ctx, err), certain && !noSchemas,
		(unknown || noSchemas) && use == schema.FramesDecoded, unknown && r.valueHasFraming(rec, f):
		return false, fmt.Errorf("the key: %w", err)
	case (unknown || noSchemas) && rec.Value != nil:
		r.keepKeyFrame(f, certain)
	}
	return false, nil
}

func (r *reader) valueHasFraming(rec *column.Record, f framing) bool {
	return f != apicurioHeaders && valuePart.framingOf(rec, rec.Value) == f
}

// keepKeyFrame settles that such keys are not decoded, and warns of that if they are certainly framed.
func (r *reader) keepKeyFrame(f framing, certain bool) {
	r.keys.otherFrames = schema.FramesKept
	if certain {
		r.warn(fmt.Sprintf(warnKeptFrames, f))
	}
}

const warnKeptFrames = "the keys are %s, but are compared as bytes, so a new version of their schema would " +
	"make new rows: give the table that registry or those schemas, and run `frazil rebuild`"

var errLenientKey = errors.New("the keys' Avro schema has a fault, such as an invalid logical type, for which this " +
	"table's keys are compared as bytes: run `frazil rebuild` to have them decoded")

func (r *reader) decodeFramedKey(ctx context.Context, rec *column.Record, data []byte, f framing) error {
	k := &r.keys
	p, payload, err := r.framedPlan(ctx, keyPart, f, rec, data)
	if err != nil {
		return err
	}
	if f == shortID && r.change.choice.HasFirstRules() && r.keySchemas.Schema().Lenient {
		r.warn(errLenientKey.Error())
		return errLenientKey
	}
	k.decoded, err = r.appendFramed(ctx, keyPart, f, p, k.decoded[:0], payload)
	if err != nil {
		return err
	}
	if k.decoded[0].Kind != schema.Null && !r.takeKey(k.decoded, k.decoded) {
		return errRepeatedName
	}
	k.plan = p
	return nil
}

// chooseKeyFraming stores what the first keys settle.
func (r *reader) chooseKeyFraming(rec *column.Record) {
	o, k, was := &r.options, &r.keys, r.change.choice
	if !was.Framing.HasKeys {
		r.chooseBeforeKeys(rec)
	}
	if rec.Key == nil {
		return
	}
	if k.otherFrames != schema.FramesUndecided && was.Framing.OtherFrames == schema.FramesUndecided {
		r.nextChoice().Framing.OtherFrames = k.otherFrames
	}
	switch {
	case was.FramedKeys && (k.binaryBytes == longBytes || k.binaryBytes == uuidBytes):
		r.warn(warnMixedKeys)
	case o.Registry != nil && !was.FramedKeys && !was.PlainKeys && !k.unknown:
		next := r.nextChoice()
		next.FramedKeys, next.PlainKeys = k.framed, !k.framed
	}
}

// chooseBeforeKeys is for the records up to the first that has a key. It stores the settings that keys
// are read under, and whether that key is binary. A table of the first rules has no such settings.
func (r *reader) chooseBeforeKeys(rec *column.Record) {
	o, k, was := &r.options, &r.keys, r.change.choice
	if was.HasFirstRules() {
		return
	}
	next := schema.Framing{
		KeyFormat: o.KeyFormat, KeyWindow: o.KeyWindow, ApicurioID: o.ApicurioID, HasKeys: rec.Key != nil,
	}
	// Large longs often start as a frame does. For other keys that is a sign that they are framed.
	if slices.Contains(binaryKeyWidths, k.binaryBytes) && (!k.looksFramed || k.binaryBytes == longBytes) {
		next.BinaryKeyBytes = k.binaryBytes
	}
	if next != was.Framing {
		r.nextChoice().Framing = next
	}
}
