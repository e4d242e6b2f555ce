package serde

import (
	"bytes"
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// KeyReader reads the keys of records. Its exported fields describe the one that was read last.
type KeyReader struct {
	partReader
	// Canonical is nil for a null key. Fields is the struct of the key's columns, or nil if it has none.
	Canonical []byte
	Fields    column.Value
	// Plan is the one that decoded the key, if any did, and Decoded is then the value that it gave.
	Plan    *plan.Plan
	Decoded column.Value
	// HasKeyColumn is set if the first of Fields is KeyColumn, and holds all of the key but its window.
	HasKeyColumn bool

	keyEvidence
	encoder  canonical.Encoder
	identity column.Value
	// read and readIdentity are what takeKey was given for this key, or nil.
	read, readIdentity column.Value
	// These are for key_format and key_window. single holds the identity and the value of a key that is not a
	// struct.
	window, whole, wholeIdentity column.Value
	single                       [2]column.Node
}

// EmptyObject is the canonical key that a table with legacy rules gives to some binary keys, and WarnPaddedBraces
// warns of that.
const (
	EmptyObject      = "{}"
	WarnPaddedBraces = "binary keys may spell {} with white space, and this table takes all such keys for one: " +
		"run `frazil rebuild` to tell them apart"
)

// Read reads the record's key.
func (r *KeyReader) Read(ctx context.Context, rec *column.Record) error {
	r.record = rec
	r.Canonical, r.Fields, r.Plan, r.read = nil, nil, nil, nil
	r.HasKeyColumn = false
	r.keyEvidence = keyEvidence{}
	switch {
	case r.record.Key == nil:
		return nil
	case r.settings.KeyFormat != "" || r.settings.KeyWindow != "":
		return r.readFormattedKey(ctx)
	default:
		return r.readDetectedKey(ctx, r.record.Key)
	}
}

// readDetectedKey reads a key in whatever format it is. Bytes that do not decode are still a key, so it fails only
// if a header or the earlier keys say that the key must decode.
func (r *KeyReader) readDetectedKey(ctx context.Context, data []byte) error {
	if len(r.record.Headers) > 0 || !startsAsText(data) {
		if decoded, err := r.readKeyFrame(ctx, data); decoded || err != nil {
			return err
		}
	}
	if r.readCanonicalKey(data) {
		return nil
	}
	if startsAsObject(data) {
		p, payload := r.wrappers.Unwrap(data, &r.scratch.Meter)
		if payload != nil {
			data = payload
		}
		if string(payload) == "null" || r.readJSONKey(p, data) && (payload != nil || !r.isJSONByChance(data)) {
			return nil
		}
		r.read, r.Fields = nil, nil
	}
	r.Canonical = r.encoder.EncodeOpaque(data)
	if len(r.Canonical) > len(data) {
		r.binaryBytes = len(data)
	}
	return nil
}

// readCanonicalKey reports whether data is an object of one member that is in its canonical form already.
func (r *KeyReader) readCanonicalKey(data []byte) bool {
	v, ok := json.AppendOneMember(r.identity[:0], data)
	if !ok || bytes.HasPrefix(v[1].Name, []byte("$")) || r.scratch.HoldValues(len(v)) != nil {
		return false
	}
	r.Canonical = r.encoder.Copy(data)
	r.identity, r.readIdentity, r.read, r.Fields = v, v, v, v
	return true
}

// isJSONByChance reports whether the key that has just been read as JSON is more likely a binary one, whose
// canonical form as JSON would be shared with other binary keys. That holds for an empty object that white space
// pads to the width of a number, and for any key of the width that the table's first key had.
func (r *KeyReader) isJSONByChance(data []byte) bool {
	key, decoding := r.Canonical, r.decoding
	switch {
	case string(key) != EmptyObject:
		return len(data) == decoding.Framing.BinaryKeyBytes && !bytes.Equal(key, data)
	case !slices.Contains(binaryKeyWidths, len(data)):
		return false
	case decoding.HasLegacyRules():
		r.decoding.Warn(WarnPaddedBraces)
		return false
	default:
		return true
	}
}

// readJSONKey reports whether data is an object, and so a structured key. p is
// the plan of the wrapper that it came in, if any.
func (r *KeyReader) readJSONKey(p *plan.Plan, data []byte) bool {
	var err error
	r.identity, err = json.Append(r.identity[:0], data, r.scratch)
	if err != nil || r.identity[0].Kind != schema.Struct {
		return false
	}
	if p != nil {
		r.Decoded, err = p.Append(r.Decoded[:0], data, r.scratch)
	}
	if p == nil || err != nil || r.Decoded[0].Kind != schema.Struct {
		return r.takeKey(r.identity, r.identity)
	}
	// The payload alone is the key, so that it stays one when the wrapper is turned
	// off. Only a decimal's digits mean nothing without their schema.
	r.Plan = p
	if slices.ContainsFunc(r.Decoded, func(n column.Node) bool { return n.Kind == schema.Decimal }) {
		return r.takeKey(r.Decoded, r.Decoded)
	}
	return r.takeKey(r.identity, r.Decoded)
}

// takeKey is setKey for the record's own key, which a window may yet be added to.
func (r *KeyReader) takeKey(identity, v column.Value) bool {
	if !r.setKey(identity, v) {
		return false
	}
	r.readIdentity, r.read = identity, v
	return true
}

// setKey makes identity the canonical key, and the fields of v its columns. It
// reports false if identity names a field twice, and the key must then be set again.
func (r *KeyReader) setKey(identity, v column.Value) bool {
	key, ok := r.encoder.Encode(identity, r.scratch)
	if !ok {
		return false
	}
	r.Canonical = key
	if v[0].Kind == schema.Struct {
		r.Fields = v
	}
	return true
}
