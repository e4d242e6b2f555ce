package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/decode/plan"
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
		k.unknown = confluent.IsUnknown(err)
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

var mongoID = []byte("_id")

// unwrapMongoKey turns {"id": Extended JSON in a string} into the document's _id.
func (r *reader) unwrapMongoKey() {
	k, fields := &r.keys, r.change.fields
	if len(fields) != 2 || fields[1].Kind != schema.String {
		return
	}
	text, root := fields[1].Bytes, column.Node{Kind: schema.Struct}
	// The identity keeps its tags, since an ObjectId is not the string of its digits.
	identity, err := json.Append(append(k.picked[:0], root), text, &r.scratch)
	if err != nil {
		return
	}
	id, err := mongo.Append(append(k.mongo[:0], root), text, &r.scratch)
	if err != nil {
		return
	}
	for _, v := range [...]column.Value{identity, id} {
		v[1].Name = mongoID
		v.Close(0)
	}
	k.picked, k.mongo = identity, id
	if !r.setKey(identity, id) {
		r.setKey(fields, fields)
	}
}

// pinKeyFields converts the key's fields. A delete goes without them sooner
// than leave its row in the table.
func (r *reader) pinKeyFields() (err error) {
	c, k := &r.change, &r.keys
	if r.pins == nil || c.fields == nil {
		return nil
	}
	k.pinned, err = r.pins.Apply(k.pinned[:0], c.fields, r.pinContext(k.plan))
	switch {
	case err == nil:
		c.fields = k.pinned
	case c.op == schema.Delete:
		c.fields = nil
	default:
		return fmt.Errorf("the key: %w", err)
	}
	return nil
}

var (
	errNoKeyValue = errors.New("key names it, but the record has no value for it")
	errKeyChanged = errors.New("an update changes a column that key names, which would leave the old row behind: " +
		"name columns that never change, or set the connector's message.key.columns")
)

// keyByColumns makes the columns that the setting key names the change's key.
func (r *reader) keyByColumns() error {
	c := &r.change
	if c.event.Op != debezium.None || c.tombstone && c.choice.Debezium {
		c.relation = r.relateKeys()
		if c.relation.outside || r.options.accumulates() {
			c.old = r.inspectOldRow()
		}
	}
	err := r.replaceKey()
	if c.relation.outside && r.checksChanges() {
		return r.checkPlacement(err)
	}
	return err
}

func (r *reader) replaceKey() error {
	c, k := &r.change, &r.keys
	row := c.row
	if c.op == schema.Delete {
		row = c.event.Before
	}
	k.before = k.before[:0]
	if c.event.Op == debezium.Update && c.hasWholeOldRow() && r.pickColumns(c.event.Before) == nil {
		k.before, _ = appendCanonical(k.before, k.columns, &r.scratch)
	}
	switch err := r.pickColumns(row); {
	case err != nil && c.tombstone && c.choice.Debezium:
		c.key = nil // The event before it has deleted the row.
		return nil
	case err != nil && c.op == schema.Delete:
		return fmt.Errorf("a delete cannot be placed: %w", err)
	case err != nil:
		return err
	}
	others := c.fields
	if !r.setKey(k.columns, k.columns) {
		c.key = nil
		return errRepeatedName
	}
	if len(k.before) > 0 && !bytes.Equal(k.before, c.key) {
		return errKeyChanged
	}
	for i := 1; i < len(others); i += len(others.At(i)) {
		if !slices.Contains(r.options.Key, string(others[i].Name)) {
			k.columns = append(k.columns, others.At(i)...)
		}
	}
	k.columns.Close(0)
	c.fields = k.columns
	return nil
}

// pickColumns puts the columns that key names in r.keys.columns, converted.
// Those that the row lacks come from the record's key.
func (r *reader) pickColumns(row column.Value) (err error) {
	c, k := &r.change, &r.keys
	k.picked = append(k.picked[:0], column.Node{Kind: schema.Struct})
	for _, name := range r.options.Key {
		v := fieldOf(name, row, c.fields)
		if v == nil || c.event.Op != debezium.None && r.placeholder.Is(v) {
			return plan.In([]byte(name), errNoKeyValue)
		}
		k.picked = append(k.picked, v...)
	}
	k.picked.Close(0)
	if r.pins == nil {
		k.columns = append(k.columns[:0], k.picked...)
		return nil
	}
	k.columns, err = r.pins.Apply(k.columns[:0], k.picked, r.pinContext(c.declared.plan))
	return err
}

// fieldOf returns the first value that one of the structs has for the named
// field, or nil. Any of the structs may be nil.
func fieldOf(name string, structs ...column.Value) column.Value {
	for _, s := range structs {
		if s == nil {
			continue
		}
		if v := s.Field(name); v != nil && v[0].Kind != schema.Null {
			return v
		}
	}
	return nil
}
