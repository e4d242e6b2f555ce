package serde

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/glue"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/schema"
)

// Binary keys may happen to start as a frame does. A key is therefore decoded only if its schema is found and reads
// all of it, and is otherwise bytes. But a schema that is missing now may be found later, and the key would then be
// another. So the table's first keys decide whether its keys are decoded.

// binaryKeyWidths are the widths of numbers, UUIDs and the usual hashes.
var binaryKeyWidths = []int{intBytes, longBytes, uuidBytes, 20, 32}

const warnMixedKeys = "some keys were decoded through the schema registry, and others of 8 or 16 bytes were not. " +
	"If all are numbers or UUIDs, different keys may be taken for one: set key_format, and run `frazil rebuild`"

// keyEvidence is what the key that was read last says about the table's keys.
type keyEvidence struct {
	// framed is set if it was decoded by a schema that it names. unknown is set if it decides nothing, because the
	// registry lacks that schema.
	framed, unknown bool
	// looksFramed is set if it starts as any frame does.
	looksFramed bool
	// binaryBytes is its length, if it was left as bytes that are not text.
	binaryBytes int
	otherFrames schema.FrameUse
}

// readKeyFrame reports whether the key was decoded by a schema that it names.
func (r *KeyReader) readKeyFrame(ctx context.Context, data []byte) (decoded bool, err error) {
	f := r.framingOf(data)
	if f == apicurioHeaders {
		if decoded, err := r.readOtherKeyFrame(ctx, data, f); decoded || err != nil {
			return decoded, err
		}
		f = inlineFraming(data)
	}
	switch {
	case f == unframed:
		return false, nil
	case f == confluentHeader:
		return r.readConfluentKeyFrame(ctx, data, f)
	case len(data) == r.decoding.Framing.BinaryKeyBytes:
		return false, nil
	case f != shortID:
		return r.readOtherKeyFrame(ctx, data, f)
	case len(data) == longBytes && r.decoding.IntegerKeys:
		return false, nil
	case data[1] != 0 && (len(data) == longBytes || len(data) == uuidBytes): // No id is so high.
		return false, nil
	default:
		return r.readConfluentKeyFrame(ctx, data, f)
	}
}

func (r *KeyReader) readConfluentKeyFrame(ctx context.Context, data []byte, f framing) (decoded bool, err error) {
	framedKeys := r.decoding.FramedKeys
	r.looksFramed = true
	if !r.hasSchemasFor(f) {
		return false, nil
	}
	r.cursor.Guessing = f == shortID && !framedKeys
	err = r.decodeFramedKey(ctx, data, f)
	r.framed = err == nil
	r.unknown = registry.IsUnknown(err)
	_, undecrypted := errors.AsType[decryptionError](err)
	switch {
	case err == nil:
		return true, nil
	case framedKeys && r.unknown && f == shortID && len(data) == longBytes:
		return false, fmt.Errorf("the key: %w; if the keys are numbers, set key_format: long", err)
	case f == confluentHeader || undecrypted || registry.IsOutage(ctx, err) || framedKeys && r.unknown:
		return false, fmt.Errorf("the key: %w", err)
	default:
		return false, nil
	}
}

// readOtherKeyFrame reads a key in any framing but Confluent's. Those are the framings that a table with legacy
// rules does not read.
func (r *KeyReader) readOtherKeyFrame(ctx context.Context, data []byte, f framing) (decoded bool, err error) {
	decoding := r.decoding
	r.looksFramed = true
	use := decoding.Framing.OtherFrames
	certain := f == glueVersion && glue.SurelyFramed(data) || f == apicurioHeaders && !canonical.IsText(data)
	if use == schema.FramesKept || use == schema.FramesUndecided && decoding.HasLegacyRules() && !decoding.FramedKeys {
		r.keepKeyFrame(f, certain || r.valueHasFraming(f))
		return false, nil
	}
	r.cursor.Guessing = !certain && use != schema.FramesDecoded
	err = r.decodeFramedKey(ctx, data, f)
	_, noSchemas := errors.AsType[noSchemasError](err)
	unknown := registry.IsUnknown(err)
	r.framed = err == nil
	r.unknown = unknown && r.record.Value == nil
	switch {
	case err == nil:
		r.otherFrames = schema.FramesDecoded
		return true, nil
	case registry.IsOutage(ctx, err), certain && !noSchemas,
		(unknown || noSchemas) && use == schema.FramesDecoded, unknown && r.valueHasFraming(f):
		return false, fmt.Errorf("the key: %w", err)
	case (unknown || noSchemas) && r.record.Value != nil:
		r.keepKeyFrame(f, certain)
	}
	return false, nil
}

func (r *KeyReader) valueHasFraming(f framing) bool {
	return f != apicurioHeaders && valuePart.framingOf(r.record, r.record.Value) == f
}

// keepKeyFrame decides that such keys are not decoded, and warns of that if they are certainly framed.
func (r *KeyReader) keepKeyFrame(f framing, certain bool) {
	r.otherFrames = schema.FramesKept
	if certain {
		r.decoding.Warn(fmt.Sprintf(warnKeptFrames, f))
	}
}

const warnKeptFrames = "the keys are %s, but are compared as bytes, so a new version of their schema would " +
	"make new rows: give the table that registry or those schemas, and run `frazil rebuild`"

var errLenientKey = errors.New("the keys' Avro schema has a fault, such as an invalid logical type, for which this " +
	"table's keys are compared as bytes: run `frazil rebuild` to have them decoded")

func (r *KeyReader) decodeFramedKey(ctx context.Context, data []byte, f framing) error {
	p, payload, err := r.framedPlan(ctx, f, data)
	if err != nil {
		return err
	}
	if f == shortID && r.decoding.HasLegacyRules() && r.cursor.Schema().Lenient {
		r.decoding.Warn(errLenientKey.Error())
		return errLenientKey
	}
	r.Decoded, err = r.appendFramed(ctx, f, p, r.Decoded[:0], payload)
	if err != nil {
		return err
	}
	if r.Decoded[0].Kind != schema.Null && !r.takeKey(r.Decoded, r.Decoded) {
		return column.ErrRepeatedField
	}
	r.Plan = p
	return nil
}

// IsLong reports whether the key that was read last is 8 bytes that are not text.
func (r *KeyReader) IsLong() bool {
	return len(r.record.Key) == longBytes && canonical.IsHex(r.Canonical)
}

// UpdateDecodeSettings stores what the key that was read last decides about the table's keys, if it is among the
// first.
func (r *KeyReader) UpdateDecodeSettings() {
	o, was := &r.settings, r.decoding.DecodeSettings
	if !was.Framing.HasKeys {
		r.recordKeySettings()
	}
	if r.record.Key == nil {
		return
	}
	if r.otherFrames != schema.FramesUndecided && was.Framing.OtherFrames == schema.FramesUndecided {
		r.decoding.Edit().Framing.OtherFrames = r.otherFrames
	}
	switch {
	case was.FramedKeys && (r.binaryBytes == longBytes || r.binaryBytes == uuidBytes):
		r.decoding.Warn(warnMixedKeys)
	case o.Registry != nil && !was.FramedKeys && !was.PlainKeys && !r.unknown:
		next := r.decoding.Edit()
		next.FramedKeys, next.PlainKeys = r.framed, !r.framed
	}
}

// recordKeySettings is called for the records up to the first that has a key. It stores the settings that keys are
// read under, and whether that key is binary. A table with legacy rules has no such settings.
func (r *KeyReader) recordKeySettings() {
	o, was := &r.settings, r.decoding.DecodeSettings
	if was.HasLegacyRules() {
		return
	}
	r.warnOfWindow()
	next := schema.Framing{
		KeyFormat: o.KeyFormat, KeyWindow: o.KeyWindow, ApicurioID: o.ApicurioID, HasKeys: r.record.Key != nil,
	}
	// Large longs often start as a frame does. For other keys that is a sign that they are framed.
	if slices.Contains(binaryKeyWidths, r.binaryBytes) && (!r.looksFramed || r.binaryBytes == longBytes) {
		next.BinaryKeyBytes = r.binaryBytes
	}
	if next != was.Framing {
		r.decoding.Edit().Framing = next
	}
}
