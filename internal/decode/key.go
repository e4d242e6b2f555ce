package decode

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/schema"
)

// keyReader holds the buffers that a reader reads keys with.
type keyReader struct {
	// plan is the one that decoded the key, if any did.
	plan *plan.Plan
	// framed is set if that plan came from the registry, and unknown if that lacks the key's schema.
	framed, unknown                                           bool
	canonical, before, text                                   []byte
	decoded, identity, mongo, pinned, picked, columns, masked column.Value
}

const longBytes, uuidBytes = 8, 16

// readKey gives the change the record's key. Bytes that do not decode are a key
// all the same, so it fails only if a header or the earlier keys say that they must.
func (r *reader) readKey(ctx context.Context, rec *column.Record) error {
	k, data := &r.keys, rec.Key
	k.plan, k.framed, k.unknown = nil, false, false
	if data == nil {
		return nil
	}
	if id := header(rec, confluent.KeyHeader); r.options.Registry != nil && (id != nil || r.mayBeFramed(data)) {
		r.keySchemas.Guessing = id == nil && !r.change.choice.FramedKeys
		err := r.readFramedKey(ctx, rec, id)
		k.unknown = registry.IsUnknown(err)
		switch {
		case err == nil:
			return nil
		case id != nil || isOutage(ctx, err) || r.change.choice.FramedKeys && k.unknown:
			return fmt.Errorf("the key: %w", err)
		}
	}
	if start := json.Start(data); start < len(data) && data[start] == '{' {
		p, payload := r.wrappers.Unwrap(data, &r.scratch.Meter)
		if payload != nil {
			data = payload
		}
		if string(payload) == "null" || r.readJSONKey(p, data) {
			return nil
		}
	}
	k.canonical = appendOpaque(k.canonical[:0], data)
	r.change.key = k.canonical
	if r.change.key == nil {
		r.change.key = []byte{}
	}
	return nil
}

// chooseKeyFraming lets the first key that can tell settle whether the table's keys are framed.
func (r *reader) chooseKeyFraming(rec *column.Record) {
	was := r.change.choice
	if r.options.Registry == nil || was.FramedKeys || was.PlainKeys || rec.Key == nil || r.keys.unknown {
		return
	}
	next := r.nextChoice()
	next.FramedKeys, next.PlainKeys = r.keys.framed, !r.keys.framed
}

// mayBeFramed tells Confluent's framing from the binary integers and UUIDs that
// start with a zero, as far as that can be done without asking the registry.
func (r *reader) mayBeFramed(data []byte) bool {
	switch {
	case !confluent.Framed(data), bytes.HasPrefix(data, []byte{0, 0, 0, 0, 0}): // No schema has the id 0.
		return false
	case len(data) == longBytes && r.change.choice.IntegerKeys:
		return false
	default:
		return data[1] == 0 || len(data) != longBytes && len(data) != uuidBytes
	}
}

func (r *reader) readFramedKey(ctx context.Context, rec *column.Record, id []byte) error {
	k := &r.keys
	p, payload, err := r.options.Registry.Plan(ctx, r.keySchemas, rec.Key, id, rec.TimestampMillis)
	if err != nil {
		return err
	}
	if k.decoded, err = p.Append(k.decoded[:0], payload, &r.scratch); err != nil {
		return err
	}
	if k.decoded[0].Kind != schema.Null && !r.setKey(k.decoded, k.decoded) {
		return errRepeatedName
	}
	k.plan, k.framed = p, true
	return nil
}

var errRepeatedName = fmt.Errorf("a field %w", column.ErrRepeated)

// readJSONKey reports whether data is an object, and so a structured key. p is
// the plan of the wrapper that it came in, if any.
func (r *reader) readJSONKey(p *plan.Plan, data []byte) bool {
	var err error
	k := &r.keys
	if k.identity, err = json.Append(k.identity[:0], data, &r.scratch); err != nil || k.identity[0].Kind != schema.Struct {
		return false
	}
	if p != nil {
		k.decoded, err = p.Append(k.decoded[:0], data, &r.scratch)
	}
	if p == nil || err != nil || k.decoded[0].Kind != schema.Struct {
		return r.setKey(k.identity, k.identity)
	}
	// The payload alone is the key, so that it stays one when the wrapper is turned
	// off. Only a decimal's digits mean nothing without their schema.
	k.plan = p
	if slices.ContainsFunc(k.decoded, func(n column.Node) bool { return n.Kind == schema.Decimal }) {
		return r.setKey(k.decoded, k.decoded)
	}
	return r.setKey(k.identity, k.decoded)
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
