package decode

import (
	"cmp"
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// reader turns records into changes: first reads a record, and next gives the rest of its changes. It
// belongs to one goroutine, and allocates nothing once its buffers have grown.
type reader struct {
	*call
	fieldSettings
	evolution evolutionReader
	scratch   plan.Scratch
	record    openRecord
	change    change
	choice    schema.Draft
	keys      keyReader
	decoded   serde.ValueReader
	shaping   shapingReader
	events    eventReader
	sources   sourceReader
	masker    *mask.Masker // nil if there are no masks
	bare      column.Record

	// values holds one spare node, and then the record's values one after another. Most records
	// have one value, which gives one change.
	values                    column.Value
	completed, masked, pinned column.Value
}

// openRecord is what the changes of one record share, and how far they have been read.
type openRecord struct {
	*column.Record
	format string
	// declared has the plan that decoded the values, if one did.
	declared declaration
	// tombstone is set if the record's value is null.
	tombstone bool
	// nextValue is an index in the reader's values, and nextEvent in the events of the value before that.
	nextValue, nextEvent int
	// changes counts those that next has begun to read.
	changes int
	// rereadsEvent is set between the two changes of an update that moves its row to another key.
	rereadsEvent bool
}

func (d *call) newReader() *reader {
	r := &reader{call: d, scratch: plan.Scratch{MaxDepth: d.options.MaxDepth, Meter: d.newMeter()}}
	r.fieldSettings, r.masker = d.fieldSettings, d.masks.Masker(&r.scratch)
	r.keys.KeyReader, r.decoded = d.formats.NewReaders(d.cursors, &r.scratch, &r.choice)
	r.sources.finder.respeller = respeller{change: &r.change, scratch: &r.scratch}
	return r
}

// first decodes a record under the choice and the lineage so far, and returns its first change, if it has one.
// If it fails, the reader's change still has the record's key, if that was read.
func (r *reader) first(
	ctx context.Context, rec *column.Record, choice *schema.DecodeSettings, lineage *schema.Lineage,
) (*change, error) {
	r.startChange(choice, lineage)
	r.record = openRecord{}
	r.record.Record, r.record.nextValue = rec, 1
	r.values, r.events.list = append(r.values[:0], column.Node{}), r.events.list[:0]
	r.scratch.Bytes = r.scratch.Bytes[:0]
	r.scratch.Reset()
	if err := r.open(ctx, rec); err != nil {
		return r.finishChange(false, err)
	}
	return r.finishChange(r.readChange())
}

// hasMore reports whether the record may have a change after the one that was read last.
func (r *reader) hasMore() bool {
	return r.record.nextValue < len(r.values) || r.record.nextEvent < len(r.events.list)
}

// next returns the record's next change, or nil if it has no more.
func (r *reader) next(ctx context.Context, choice *schema.DecodeSettings) (*change, error) {
	if !r.hasMore() {
		return nil, nil
	}
	r.startChange(choice, r.change.lineage)
	rec := r.record.Record
	// Each row has its own copy of the record's key and headers.
	err := r.scratch.Hold(rawCost(rec) - textBytes*len(rec.Value))
	if err == nil {
		err = r.readKey(ctx, rec)
	}
	if err != nil {
		return r.finishChange(false, err)
	}
	return r.finishChange(r.readChange())
}

// startChange clears the change in place, since building one aside would cost a large copy.
func (r *reader) startChange(choice *schema.DecodeSettings, lineage *schema.Lineage) {
	r.change = change{}
	r.choice.DecodeSettings, r.change.choice, r.change.lineage = choice, &r.choice, lineage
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
		return fmt.Errorf("the record has %d bytes, more than the limit of %s (max_record_bytes)", size, byteSize(limit))
	}
	// The key comes first, so that the reject of a value that is too large still has it.
	keyCost := textBytes * keyCopies * len(rec.Key)
	if err := r.scratch.Hold(keyCost); err != nil {
		return err
	}
	if err := r.readKey(ctx, rec); err != nil || r.scratch.Exceeded() {
		r.change.key = nil
		return cmp.Or(err, plan.ErrTooLarge)
	}
	if rec.OversizeBytes > 0 {
		return r.tooLarge(int(rec.OversizeBytes))
	}
	if err := r.scratch.Hold(rawCost(rec) - keyCost); err != nil {
		return err
	}
	values, err := r.decoded.Append(ctx, r.values, rec)
	r.values, r.record.format, r.record.tombstone = values, r.decoded.Format, r.decoded.Tombstone
	r.record.declared.plan = r.decoded.Plan
	if err != nil || r.record.tombstone {
		return err
	}
	return r.shapeValues()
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
	if err := r.followSchema(c); err != nil {
		return false, err
	}
	if err := r.parseFields(); err != nil {
		return false, err
	}
	r.choose()
	r.keys.Choose()
	if err := r.place(); err != nil {
		return false, err
	}
	if r.hasRepairedKey() {
		return false, errRepairedKey
	}
	if r.options.accumulates() && r.checksChanges() && !c.truncate {
		if err := r.prepareRevision(); err != nil {
			return false, err
		}
	}
	c.incomplete = c.op == schema.Upsert && c.event.Op != envelope.None &&
		(c.row == nil || c.event.Partial || r.placeholder.In(c.row))
	c.folds = c.op == schema.Upsert && c.key != nil && r.options.Folds()
	return true, nil
}

// readRow gives the change the next row of the record. It passes over values that hold no event.
func (r *reader) readRow() (found bool, err error) {
	c, at := &r.change, &r.record
	for at.nextEvent == len(r.events.list) {
		if at.nextValue == len(r.values) {
			return false, nil
		}
		c.row, c.valueAt = r.values.At(at.nextValue), at.nextValue
		at.nextValue += len(c.row)
		at.nextEvent = 0
		plain, err := r.readEvents(c.row)
		if plain {
			r.takePlainValue()
		}
		if plain || err != nil {
			return true, err
		}
		if err := r.checkEnvelopeRepeats(c.row); err != nil {
			return false, err
		}
	}
	c.event = r.events.list[at.nextEvent]
	at.nextEvent++
	return true, r.takeEvent()
}

// wrap makes the change's value the one field of its row. The row's own node takes the place of the
// one before the value, which is spare or belongs to a value that has been read.
func (r *reader) wrap() {
	c := &r.change
	c.row = r.values[c.valueAt-1 : c.valueAt+len(r.values.At(c.valueAt))]
	c.row[0], c.row[1].Name = column.Node{Kind: schema.Struct}, valueName
	c.row.Close(0)
	c.declared.wrapped = true
}
