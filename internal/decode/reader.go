package decode

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// valueColumn holds a value that is not a struct.
const valueColumn = "value"

var valueName = []byte(valueColumn)

// change is what one record asks of its table. It points into the record and
// into its reader, and so lasts until the next record is read.
type change struct {
	op       schema.Op
	truncate bool
	// row is an upsert's struct. It is nil for a patch until that is applied.
	row column.Value
	// key is the canonical key, or nil. fields is the struct of its fields, or nil.
	key    []byte
	fields column.Value

	// tombstone is set if the record's value is null.
	tombstone bool
	format    string
	declared  declaration
	event     debezium.Event
	// incomplete is set if the row is a patch or has placeholders.
	incomplete bool
	// folds is set if the row is to be folded into its key's previous one.
	folds bool
	// relation and old are set for a change event, if key or aggregate depends on them.
	relation keyRelation
	old      oldRow
	// doubt is the refusal of the change, unless its key's previous row shows that it is sound.
	doubt error
	// revises is set if the change may concern a row that an aggregate has counted.
	revises bool
	// choice is the table's once the change is accepted.
	choice *schema.Choice
}

// declaration is where a plan declares the type of a row.
type declaration struct {
	plan *plan.Plan
	// envelope is set if the row is the value's field after, and wrapped if the
	// value is the row's field value.
	envelope, wrapped bool
}

// reader turns records into changes. It belongs to one goroutine, and allocates
// nothing once its buffers have grown.
type reader struct {
	*call
	scratch plan.Scratch
	change  change
	choice  schema.Choice
	keys    keyReader
	masker  *mask.Masker // nil if there are no masks
	bare    column.Record

	value, document, completed, masked, pinned column.Value
}

func (d *call) newReader() *reader {
	r := &reader{call: d, scratch: plan.Scratch{MaxDepth: d.options.MaxDepth, Meter: d.newMeter()}}
	r.masker = d.masks.Masker(&r.scratch)
	return r
}

// read decodes a record under the choice so far. If it fails, the change still
// has the record's key, if that was read.
func (r *reader) read(ctx context.Context, rec *column.Record, choice *schema.Choice) (*change, error) {
	c := &r.change
	*c = change{choice: choice}
	r.scratch.Bytes = r.scratch.Bytes[:0]
	r.scratch.Reset()
	err := r.readChange(ctx, rec)
	if r.scratch.Exceeded() {
		err = plan.ErrTooLarge
	}
	if r.masker != nil && c.key != nil {
		c.key = r.masker.Hash(c.key)
	}
	return c, err
}

func (r *reader) readChange(ctx context.Context, rec *column.Record) error {
	c := &r.change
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
		c.key = nil
		return err
	}
	if rec.OversizeBytes > 0 {
		return r.tooLarge(int(rec.OversizeBytes))
	}
	if err := r.scratch.Hold(rawCost(rec) - keyCost); err != nil {
		return err
	}
	if err := r.readValue(ctx, rec); err != nil {
		return err
	}
	r.choose(rec)
	r.chooseKeyFraming(rec)
	if err := r.place(); err != nil {
		return err
	}
	if r.options.accumulates() && r.checksChanges() && !c.truncate {
		if err := r.prepareRevision(); err != nil {
			return err
		}
	}
	c.incomplete = c.op == schema.Upsert && c.event.Op != debezium.None && (c.row == nil || r.placeholder.In(c.row))
	c.folds = c.op == schema.Upsert && c.key != nil && r.options.Folds()
	return nil
}

func byteSize(n int) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}

func (r *reader) readValue(ctx context.Context, rec *column.Record) (err error) {
	c := &r.change
	// The first node is kept for a struct to put the value in.
	if r.value, err = r.decodeValue(ctx, append(r.value[:0], column.Node{Kind: schema.Struct}), rec); err != nil {
		if isOutage(ctx, err) || r.options.Format == formatText {
			return err
		}
		return cmp.Or(confluent.ForeignFraming(rec), err)
	}
	if c.row = r.value[1:]; len(c.row) == 0 {
		c.op, c.row, c.tombstone = schema.Delete, nil, true
		return nil
	}
	if c.row[0].Kind != schema.Struct {
		r.wrap()
		return nil
	}
	if c.event, err = debezium.Read(c.row); err != nil || c.event.Op == debezium.None {
		return err
	}
	if c.event.UnknownOp && (len(r.options.Key) > 0 || r.options.accumulates()) {
		c.event.SetFlatOp(header(rec, debezium.OpHeader))
	}
	if c.event.Mongo {
		err = r.readDocuments()
	}
	c.row, c.declared.envelope = c.event.After, !c.event.Flat
	if c.event.Op == debezium.Delete || c.event.Op == debezium.Truncate {
		c.op, c.row = schema.Delete, nil
	}
	return err
}

// wrap makes the value the one field of the row.
func (r *reader) wrap() {
	r.value[1].Name = valueName
	r.value.Close(0)
	r.change.row, r.change.declared.wrapped = r.value, true
}

// readDocuments replaces the text in a MongoDB event by the documents that it spells.
func (r *reader) readDocuments() (err error) {
	r.document = r.document[:0]
	for _, row := range [...]*column.Value{&r.change.event.After, &r.change.event.Before} {
		if *row == nil || (*row)[0].Kind != schema.String {
			continue
		}
		text, start := &(*row)[0], len(r.document)
		if r.document, err = mongo.AppendDocument(r.document, text.Bytes, &r.scratch); err != nil {
			return plan.In(text.Name, err)
		}
		*row = r.document[start:]
	}
	return nil
}

// choose notes in the change what its record settles about the table.
func (r *reader) choose(rec *column.Record) {
	c := &r.change
	isEvent := c.event.Op != debezium.None
	if was := c.choice; was.Format != "" && (was.Debezium || !isEvent) && (was.MongoDB || !c.event.Mongo) {
		return
	}
	next := r.nextChoice()
	next.Debezium, next.MongoDB = next.Debezium || isEvent, next.MongoDB || c.event.Mongo
	if next.Format == "" && !c.tombstone {
		next.Format, next.IntegerKeys = c.format, len(rec.Key) == longBytes && isHexForm(c.key)
	}
	if next.Mode == schema.Undecided {
		if next.Mode, next.Why = r.mode(c); next.Mode == schema.Keyed {
			next.Key, next.OrderBy, next.Merge = r.options.keySetting(), r.options.OrderBy, r.options.mergeSetting()
		}
	}
}

// nextChoice returns the choice that the table will have if it accepts the change, to be altered.
func (r *reader) nextChoice() *schema.Choice {
	r.choice = *r.change.choice
	r.change.choice = &r.choice
	return &r.choice
}

func (d *Decoder) mode(first *change) (mode schema.Mode, why string) {
	switch o := &d.options; {
	case o.Mode != schema.Undecided:
		return o.Mode, "mode is set"
	case len(o.Key) > 0:
		return schema.Keyed, "key is set"
	case o.mergeSetting() != "":
		return schema.Keyed, "a merge rule is set"
	case o.Compacted:
		return schema.Keyed, "the topic is compacted"
	case first.event.Op != debezium.None:
		return schema.Keyed, "the topic holds Debezium events"
	case first.tombstone:
		return schema.Undecided, ""
	default:
		return schema.Append, "the topic is not compacted, holds no Debezium events, and key is not set"
	}
}

var (
	errNullKey = errors.New("the key is null, but the table is keyed: " +
		"name the value's key columns in key, or set mode: append")
	errNoPrimaryKey = errors.New("an update or delete with a null key cannot be placed, since the source table has no primary key: " +
		"give it one, or name its unique columns in key")
)

// place settles which row of the table the change is to.
func (r *reader) place() error {
	c := &r.change
	keyed := c.choice.Mode == schema.Keyed
	if c.event.Op == debezium.Truncate {
		c.truncate, c.key, c.fields = keyed, nil, nil // an append table only logs it
		return nil
	}
	if c.event.Mongo || c.tombstone && c.choice.MongoDB {
		r.unwrapMongoKey()
	}
	if err := r.pinKeyFields(); err != nil {
		return err
	}
	switch {
	case len(r.options.Key) > 0:
		return r.keyByColumns()
	case c.key != nil || !keyed:
		return nil
	case c.event.Op == debezium.Update, c.event.Op == debezium.Delete:
		return errNoPrimaryKey
	case !c.choice.Debezium:
		return errNullKey
	default:
		return nil
	}
}

// applyPins converts the row of an upsert, which must be complete.
func (r *reader) applyPins() (err error) {
	c := &r.change
	if r.pins == nil || c.op != schema.Upsert {
		return nil
	}
	if r.wholePinned && !c.declared.wrapped && c.event.Op == debezium.None {
		r.wrap()
	}
	r.pinned, err = r.pins.Apply(r.pinned[:0], c.row, r.pinContext(c.declared.plan))
	c.row = r.pinned
	return err
}

// pinContext returns the context for values that p decoded, or JSON if it is nil.
func (r *reader) pinContext(p *plan.Plan) pin.Context {
	return pin.Context{Scratch: &r.scratch, BareDebezium: p == nil && r.change.choice.Debezium}
}
