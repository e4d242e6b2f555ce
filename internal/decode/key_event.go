package decode

import (
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/schema"
)

var errTombstoneOfAnyTable = errors.New("a tombstone cannot be placed, since the topic holds several source " +
	"tables and its key names none of them")

var mongoID = []byte("_id")

// eventKeyReader takes a change's key from its change event, or unwraps the key that a CDC tool gave the record.
type eventKeyReader struct {
	*workspace
	keys   *keyReader
	events *eventReader
	// mongoIdentity and mongoFields hold a MongoDB key, with and without the tags of Extended JSON.
	mongoIdentity, mongoFields column.Value
}

// take gives the change the key that identifies its row within its source table, if the
// record's key does not do that as it stands.
func (r *eventKeyReader) take() error {
	c := &r.change
	if c.event.Op == envelope.None && !c.tombstone {
		return nil
	}
	if c.decoding.HoldsEvents() {
		r.unwrapRecordKey()
	}
	// MongoDB's own connector writes its keys differently from Debezium's MongoDB connector.
	if c.event.Mongo && c.event.Debezium || c.tombstone && c.decoding.MongoDB && c.decoding.Debezium {
		r.unwrapMongoKey()
	}
	if c.tombstone {
		return r.takeTombstoneKey()
	}
	e := &c.event
	if e.Key != nil {
		if learned := r.events.envelopeReader().Learn(e); learned != c.decoding.Envelopes {
			r.decoding.Edit().Envelopes = learned
		}
	}
	if (e.Key != nil || e.Identity != nil) && !e.IsRecordKey {
		r.recordDerivedKeys()
	}
	needsNoEventKey := e.Op == envelope.Create || c.decoding.Mode != schema.Keyed || len(r.options.Key) > 0
	if e.Unkeyed != nil && !needsNoEventKey {
		return fmt.Errorf("an update or delete cannot be placed, since %w: "+
			"name the columns of the primary key in key, and run `frazil rebuild`", e.Unkeyed)
	}
	return r.setEventKey()
}

// setEventKey replaces the record's key by what the change's event says of its key, if anything.
func (r *eventKeyReader) setEventKey() error {
	c, e := &r.change, &r.change.event
	identity, fields := e.Identity, e.Key
	switch {
	case e.Unkeyed != nil:
		c.key, c.fields = nil, nil
		return nil
	case identity == nil && fields == nil:
		return nil
	case identity == nil:
		identity = fields
	case fields == nil:
		fields = identity
	}
	c.fields = nil
	r.keys.Plan = c.declared.plan
	if !r.keys.set(identity, fields) {
		c.key = nil
		return column.ErrRepeatedField
	}
	return nil
}

// unwrapRecordKey takes the wrapping off the record's key: a lone payload field, or a cell around each column.
func (r *eventKeyReader) unwrapRecordKey() {
	c := &r.change
	if c.fields == nil || c.decoding.HasLegacyRules() {
		return
	}
	wrapped := c.fields
	if fields := r.events.envelopeReader().Unwrap(); fields != nil && !r.keys.set(fields, fields) {
		r.keys.set(wrapped, wrapped)
	}
}

// unwrapMongoKey turns {"id": Extended JSON in a string} into the document's _id.
func (r *eventKeyReader) unwrapMongoKey() {
	fields := r.change.fields
	if len(fields) != 2 || fields[1].Kind != schema.String {
		return
	}
	text, root := fields[1].Bytes, column.Node{Kind: schema.Struct}
	// The identity keeps its tags, since an ObjectId is not the string of its digits.
	identity, err := json.Append(append(r.mongoIdentity[:0], root), text, &r.scratch)
	if err != nil {
		return
	}
	id, err := mongo.Append(append(r.mongoFields[:0], root), text, &r.scratch)
	if err != nil {
		return
	}
	for _, v := range [...]column.Value{identity, id} {
		v[1].Name = mongoID
		v.Close(0)
	}
	r.mongoIdentity, r.mongoFields = identity, id
	if !r.keys.set(identity, id) {
		r.keys.set(fields, fields)
	}
}

// takeTombstoneKey gives a tombstone among change events the key of the row that it deletes.
func (r *eventKeyReader) takeTombstoneKey() (err error) {
	c := &r.change
	switch {
	case c.decoding.HasLegacyRules(), r.envelopes.Setting == envelope.Off:
		return nil
	case c.decoding.Format == "" && r.events.envelopeReader().IsEnvelopeKey():
		// It has no row to delete, and the events that follow must not find columns made of its key.
		c.fields = nil
		return nil
	case !c.decoding.HoldsEvents():
		return nil
	}
	c.event, err = r.events.envelopeReader().Tombstone()
	switch {
	case c.decoding.Mode != schema.Keyed:
	case err != nil:
		return err
	case c.decoding.Sources.Several && !envelope.Of(c.decoding.DecodeSettings).UsesDebezium() && len(r.keySource) == 0 &&
		c.key != nil && c.event.Source == nil && c.event.Unkeyed == nil:
		return errTombstoneOfAnyTable
	}
	return r.setEventKey()
}
