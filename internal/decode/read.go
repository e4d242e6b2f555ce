package decode

import (
	"cmp"
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// reader turns records into changes: first reads a record, and next gives the rest of its changes. It allocates
// nothing once its buffers have grown. Its steps point into it, so it must not be copied.
type reader struct {
	workspace
	keys     keyReader
	values   valueReader
	repeats  repeatMerger
	events   eventReader
	renamer  fieldRenamer
	embedded embeddedJSONParser
	resolver keyResolver
}

func (c *call) newReader() *reader {
	r := new(reader)
	r.reset(c)
	return r
}

// reset drops all the reader's buffers, and connects its steps.
func (r *reader) reset(c *call) {
	*r = reader{}
	w := &r.workspace
	w.call = c
	w.fieldSettings = c.fieldSettings
	w.scratch = plan.Scratch{MaxDepth: c.options.MaxDepth, Meter: c.newMeter()}
	w.masker = c.masks.Masker(&w.scratch)

	keys, values := c.formats.NewReaders(c.cursors, &w.scratch, &w.decoding)
	r.keys = keyReader{workspace: w, KeyReader: keys}
	r.values = valueReader{workspace: w, decoded: values, repeats: &r.repeats, events: &r.events}
	r.repeats.workspace = w
	r.events.workspace = w
	r.renamer = fieldRenamer{workspace: w, keys: &r.keys}
	r.embedded = embeddedJSONParser{workspace: w, repeats: &r.repeats}
	r.resolver.connect(w, &r.keys, &r.values.decoded, &r.events)
}

// first decodes a record under the table's decode settings and lineage so far, and returns its first change, if it
// has one. If it fails, the reader's change still has the record's key, if that was read.
func (r *reader) first(
	ctx context.Context, rec *column.Record, decoding *schema.DecodeSettings, lineage *schema.Lineage,
) (*change, error) {
	r.startChange(decoding, lineage)
	r.record = openRecord{}
	r.record.Record = rec
	r.record.nextValue = 1
	r.values.list = append(r.values.list[:0], column.Node{})
	r.events.list = r.events.list[:0]
	r.scratch.Bytes = r.scratch.Bytes[:0]
	r.scratch.Reset()
	if r.given.current != nil {
		return r.finishChange(true, r.readGivenRow(ctx))
	}
	if err := r.open(ctx, rec); err != nil {
		return r.finishChange(false, err)
	}
	return r.finishChange(r.readChange())
}

// hasMore reports whether the record may have a change after the one that was read last.
func (r *reader) hasMore() bool {
	return r.record.nextValue < len(r.values.list) || r.record.nextEvent < len(r.events.list)
}

// next returns the record's next change, or nil if it has no more.
func (r *reader) next(ctx context.Context, decoding *schema.DecodeSettings) (*change, error) {
	if !r.hasMore() {
		return nil, nil
	}
	r.startChange(decoding, r.change.lineage)
	rec := r.record.Record
	// Each row has its own copy of the record's key and headers.
	err := r.scratch.Hold(rawCost(rec) - textBytes*len(rec.Value))
	if err == nil {
		err = r.keys.read(ctx, rec)
	}
	if err != nil {
		return r.finishChange(false, err)
	}
	return r.finishChange(r.readChange())
}

// startChange clears the change in place, since building a new one elsewhere would cost a large copy.
func (r *reader) startChange(decoding *schema.DecodeSettings, lineage *schema.Lineage) {
	r.change = change{}
	r.decoding.DecodeSettings = decoding
	r.change.decoding = &r.decoding
	r.change.lineage = lineage
}

func (r *reader) finishChange(found bool, err error) (*change, error) {
	c := &r.change
	if r.scratch.Exceeded() {
		err = plan.ErrTooLarge
	}
	if r.masker != nil && c.key != nil {
		c.key = r.masker.Hash(c.key)
	}
	if !found || err != nil {
		return nil, err
	}
	return c, nil
}

// open reads the record's key and decodes its values.
func (r *reader) open(ctx context.Context, rec *column.Record) error {
	size, limit := max(len(rec.Key)+len(rec.Value), int(rec.OversizeBytes)), r.options.MaxRecordBytes
	if size > limit {
		return fmt.Errorf("the record has %d bytes, more than the limit of %s (max_record_bytes)",
			size, byteSize(limit))
	}
	// The key comes first, so that the reject of a value that is too large still has it.
	keyCost := textBytes * keyCopies * len(rec.Key)
	if err := r.scratch.Hold(keyCost); err != nil {
		return err
	}
	if err := r.keys.read(ctx, rec); err != nil || r.scratch.Exceeded() {
		r.change.key = nil
		return cmp.Or(err, plan.ErrTooLarge)
	}
	if rec.OversizeBytes > 0 {
		return r.tooLarge(int(rec.OversizeBytes))
	}
	if err := r.scratch.Hold(rawCost(rec) - keyCost); err != nil {
		return err
	}
	return r.values.read(ctx, rec)
}

func byteSize(n int) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}

// readChange completes the change, which has the record's key, from the record's next event or plain value.
func (r *reader) readChange() (found bool, err error) {
	c := &r.change
	r.record.changes++
	c.declared = r.record.declared
	if r.record.tombstone {
		c.op, c.tombstone = schema.Delete, true
	} else if found, err := r.readRow(); !found || err != nil {
		return false, err
	}
	if err := r.renamer.rename(c); err != nil {
		return false, err
	}
	if err := r.embedded.parseFields(); err != nil {
		return false, err
	}
	r.updateDecodeSettings()
	r.keys.UpdateDecodeSettings()
	if err := r.resolver.resolve(); err != nil {
		return false, err
	}
	if r.resolver.hasRepairedKey() {
		return false, errRepairedKey
	}
	if r.options.accumulates() && r.checksChanges() && !c.truncate {
		if err := prepareRevision(&r.workspace); err != nil {
			return false, err
		}
	}
	c.incomplete = c.op == schema.Upsert && c.event.Op != envelope.None &&
		(c.row == nil || c.event.Partial || r.placeholder.In(c.row))
	c.merges = c.op == schema.Upsert && c.key != nil && r.options.MergesRows()
	return true, nil
}

// readRow gives the change the next row of the record. It skips values that hold no event.
func (r *reader) readRow() (found bool, err error) {
	c, at := &r.change, &r.record
	for at.nextEvent == len(r.events.list) {
		if at.nextValue == len(r.values.list) {
			return false, nil
		}
		c.row, c.valueAt = r.values.list.At(at.nextValue), at.nextValue
		at.nextValue += len(c.row)
		at.nextEvent = 0
		plain, err := r.events.read(c.row)
		if plain {
			r.takePlainValue()
		}
		if plain || err != nil {
			return true, err
		}
		if err := r.repeats.checkEnvelope(c.row, r.events.list); err != nil {
			return false, err
		}
	}
	c.event = r.events.list[at.nextEvent]
	at.nextEvent++
	return true, r.events.takeEvent()
}

// takePlainValue completes a change whose row is a value that holds no change events.
func (r *reader) takePlainValue() {
	c := &r.change
	switch {
	case r.events.outcome == envelope.Tombstone:
		c.op, c.row, c.tombstone = schema.Delete, nil, true
	case c.row[0].Kind != schema.Struct:
		r.values.wrap()
	}
}

// updateDecodeSettings records in the change what its record decides about the table: its envelope, format and
// mode.
func (r *reader) updateDecodeSettings() {
	c := &r.change
	isEvent := c.event.Op != envelope.None
	if c.decoding.Format != "" && (!isEvent || knowsEnvelope(c.decoding.DecodeSettings, &c.event)) {
		return
	}
	next := r.decoding.Edit()
	if isEvent {
		next.Debezium = next.Debezium || c.event.Debezium
		next.MongoDB = next.MongoDB || c.event.Mongo
		if next.Envelope == "" && c.event.Envelope != envelope.Debezium {
			next.Envelope = string(c.event.Envelope)
		}
	}
	if next.Format == "" && !c.tombstone {
		next.Rules = schema.CurrentRules
		next.Envelopes.Setting = string(r.envelopes.Setting)
		next.Format = r.record.format
		next.IntegerKeys = r.keys.IsLong()
	}
	if next.Mode == schema.Undecided {
		r.decideMode(next)
	}
}

// decideMode gives a table the mode that the change calls for, with the settings that resolve its keys.
func (r *reader) decideMode(next *schema.DecodeSettings) {
	c := &r.change
	next.Mode, next.Why = r.mode(c)
	hasKeyedRows := c.isGiven && (c.key != nil || r.given.current.NeedsKey)
	if hasKeyedRows && r.options.Mode == schema.Undecided && next.Mode == schema.Append {
		next.Mode, next.Why = schema.Keyed, "its first rows had keys"
	}
	if next.Mode == schema.Keyed {
		next.Key, next.OrderBy, next.Merge = r.options.keySetting(), r.options.OrderBy, r.options.mergeSetting()
	}
}

// knowsEnvelope reports whether the decode settings already record all that the event shows of its envelope.
func knowsEnvelope(decoding *schema.DecodeSettings, e *envelope.Event) bool {
	return (decoding.Envelope != "" || e.Envelope == envelope.Debezium) &&
		(decoding.Debezium || !e.Debezium) && (decoding.MongoDB || !e.Mongo)
}
