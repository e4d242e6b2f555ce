package decode

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// keyReader holds the buffers that a reader reads keys with.
type keyReader struct {
	keyEvidence
	// plan is the one that decoded the key, if any did.
	plan                                                      *plan.Plan
	canonical, before, text                                   []byte
	decoded, identity, mongo, pinned, picked, columns, masked column.Value
	// read and readIdentity are what takeKey was given for this key, or nil.
	read, readIdentity column.Value
	// These are for key_format and key_window. single holds the identity and the value of a key that is no struct.
	window, whole, wholeIdentity column.Value
	single                       [2]column.Node
}

const (
	emptyObject      = "{}"
	warnPaddedBraces = "binary keys may spell {} with white space, and this table takes all such keys for one: " +
		"run `frazil rebuild` to tell them apart"
)

// KeyWarnings returns those that follow from the keys which a table has stored, and that Warnings
// does not give. hasRow reports whether the table has a live row with a canonical key.
func (d *Decoder) KeyWarnings(s State, hasRow func(key []byte) bool) []string {
	hasKeyColumns := slices.ContainsFunc(s.Schema.Fields, func(f schema.Field) bool { return f.Key })
	if !s.Choice.HasFirstRules() || hasKeyColumns || strings.Contains(s.Choice.Warnings, warnPaddedBraces) {
		return nil
	}
	key := []byte(emptyObject)
	if masker := d.masks.Masker(new(plan.Scratch)); masker != nil {
		key = masker.Hash(key)
	}
	if !hasRow(key) {
		return nil
	}
	return []string{warnPaddedBraces}
}

// readKey gives the change the record's key.
func (r *reader) readKey(ctx context.Context, rec *column.Record) error {
	k := &r.keys
	k.keyEvidence, k.plan, k.read = keyEvidence{}, nil, nil
	switch {
	case rec.Key == nil:
		return nil
	case r.options.KeyFormat != "" || r.options.KeyWindow != "":
		return r.readFormattedKey(ctx, rec)
	default:
		return r.readDetectedKey(ctx, rec, rec.Key)
	}
}

// readDetectedKey reads a key in whatever format it is. Bytes that do not decode are a key
// all the same, so it fails only if a header or the earlier keys say that they must.
func (r *reader) readDetectedKey(ctx context.Context, rec *column.Record, data []byte) error {
	k := &r.keys
	if len(rec.Headers) > 0 || !startsAsText(data) {
		if decoded, err := r.readKeyFrame(ctx, rec, data); decoded || err != nil {
			return err
		}
	}
	if startsAsObject(data) {
		p, payload := r.wrappers.Unwrap(data, &r.scratch.Meter)
		if payload != nil {
			data = payload
		}
		if string(payload) == "null" || r.readJSONKey(p, data) && (payload != nil || !r.isJSONByChance(data)) {
			return nil
		}
		k.read, r.change.fields = nil, nil
	}
	k.canonical = appendOpaque(k.canonical[:0], data)
	if len(k.canonical) > len(data) {
		k.binaryBytes = len(data)
	}
	r.change.key = k.canonical
	if r.change.key == nil {
		r.change.key = []byte{}
	}
	return nil
}

// isJSONByChance reports whether the key that has just been read as JSON is more likely a binary one,
// whose canonical form would be that of other binary keys too. That holds for an empty object that white
// space pads to the width of a number, and for any key of the width that the table's first key had.
func (r *reader) isJSONByChance(data []byte) bool {
	canonical, choice := r.change.key, r.change.choice
	switch {
	case string(canonical) != emptyObject:
		return len(data) == choice.Framing.BinaryKeyBytes && !bytes.Equal(canonical, data)
	case !slices.Contains(binaryKeyWidths, len(data)):
		return false
	case choice.HasFirstRules():
		r.warn(warnPaddedBraces)
		return false
	default:
		return true
	}
}

var errRepeatedName = fmt.Errorf("a field %w", column.ErrRepeated)

// readJSONKey reports whether data is an object, and so a structured key. p is
// the plan of the wrapper that it came in, if any.
func (r *reader) readJSONKey(p *plan.Plan, data []byte) bool {
	var err error
	k := &r.keys
	k.identity, err = json.Append(k.identity[:0], data, &r.scratch)
	if err != nil || k.identity[0].Kind != schema.Struct {
		return false
	}
	if p != nil {
		k.decoded, err = p.Append(k.decoded[:0], data, &r.scratch)
	}
	if p == nil || err != nil || k.decoded[0].Kind != schema.Struct {
		return r.takeKey(k.identity, k.identity)
	}
	// The payload alone is the key, so that it stays one when the wrapper is turned
	// off. Only a decimal's digits mean nothing without their schema.
	k.plan = p
	if slices.ContainsFunc(k.decoded, func(n column.Node) bool { return n.Kind == schema.Decimal }) {
		return r.takeKey(k.decoded, k.decoded)
	}
	return r.takeKey(k.identity, k.decoded)
}

// takeKey is setKey for the record's own key, which a window may yet be added to.
func (r *reader) takeKey(identity, v column.Value) bool {
	if !r.setKey(identity, v) {
		return false
	}
	r.keys.readIdentity, r.keys.read = identity, v
	return true
}

// setKey makes identity the change's key, and the fields of v its columns. It
// reports false if identity names a field twice, and the key must then be set again.
func (r *reader) setKey(identity, v column.Value) bool {
	canonical, ok := appendCanonical(r.keys.canonical[:0], identity, &r.scratch)
	if !ok {
		return false
	}
	if canonical == nil {
		canonical = []byte{}
	}
	r.keys.canonical, r.change.key = canonical, canonical
	if v[0].Kind == schema.Struct {
		r.change.fields = v
	}
	return true
}
