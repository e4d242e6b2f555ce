package decode

import (
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

var errTombstoneOfAnyTable = errors.New("a tombstone cannot be placed, since the topic holds several source " +
	"tables and its key names none of them")

// takeEventKey gives the change the key that identifies its row within its source table, if the
// record's key does not do that as it stands.
func (r *reader) takeEventKey() error {
	c := &r.change
	if c.event.Op == envelope.None && !c.tombstone {
		return nil
	}
	if c.choice.HoldsEvents() {
		r.unwrapRecordKey()
	}
	// MongoDB's own connector has other keys than Debezium's for it.
	if c.event.Mongo && c.event.Debezium || c.tombstone && c.choice.MongoDB && c.choice.Debezium {
		r.unwrapMongoKey()
	}
	if c.tombstone {
		return r.takeTombstoneKey()
	}
	e := &c.event
	if e.Key != nil {
		if learned := r.envelopeReader().Learn(e); learned != c.choice.Envelopes {
			r.choice.Edit().Envelopes = learned
		}
	}
	if (e.Key != nil || e.Identity != nil) && !e.IsRecordKey {
		r.noteDerivedKeys()
	}
	isPlaced := e.Op == envelope.Create || c.choice.Mode != schema.Keyed || len(r.options.Key) > 0
	if e.Unkeyed != nil && !isPlaced {
		return fmt.Errorf("an update or delete cannot be placed, since %w: "+
			"name the columns of the primary key in key, and run `frazil rebuild`", e.Unkeyed)
	}
	return r.setEventKey()
}

// setEventKey replaces the record's key by what the change's event says of its key, if anything.
func (r *reader) setEventKey() error {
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
	c.fields, r.keys.Plan = nil, c.declared.plan
	if !r.setKey(identity, fields) {
		c.key = nil
		return column.ErrRepeatedField
	}
	return nil
}

// unwrapRecordKey takes a lone payload or cells off the key of a record that belongs to change events.
func (r *reader) unwrapRecordKey() {
	c := &r.change
	if c.fields == nil || c.choice.HasFirstRules() {
		return
	}
	wrapped := c.fields
	if fields := r.envelopeReader().Unwrap(); fields != nil && !r.setKey(fields, fields) {
		r.setKey(wrapped, wrapped)
	}
}

// takeTombstoneKey gives a tombstone among change events the key of the row that it deletes.
func (r *reader) takeTombstoneKey() (err error) {
	c := &r.change
	switch {
	case c.choice.HasFirstRules(), r.envelopes.Setting == envelope.Off:
		return nil
	case c.choice.Format == "" && r.envelopeReader().IsEnvelopeKey():
		// It has no row to delete, and the events that follow must not find columns made of its key.
		c.fields = nil
		return nil
	case !c.choice.HoldsEvents():
		return nil
	}
	c.event, err = r.envelopeReader().Tombstone()
	switch {
	case c.choice.Mode != schema.Keyed:
	case err != nil:
		return err
	case c.choice.Sources.Several && !envelope.Of(c.choice.DecodeSettings).UsesDebezium() && len(r.keySource) == 0 &&
		c.key != nil && c.event.Source == nil && c.event.Unkeyed == nil:
		return errTombstoneOfAnyTable
	}
	return r.setEventKey()
}
