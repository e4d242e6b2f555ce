package decode

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// A change event names its source row by the record's key. If the setting key names other
// columns, the event can be applied only if it is known what those held before it. This file
// decides when that is known: from the event's old row, or from the table's previous one.

const (
	keyWayOut = ". Remove key from the table's settings, so that it uses the record's key, and run `frazil rebuild`; " +
		"the setting index finds rows by other columns. To keep key, the topic must have the whole old row in every " +
		"update and delete (REPLICA IDENTITY FULL in Postgres, pre-images in MongoDB)"

	errUnplacedUpdate plan.Refusal = "key names columns outside the record's key, and this update does not say what they " +
		"held before. The table has no row from the same source row under their new values, so an old row could be " +
		"left behind" + keyWayOut
	errUnplacedDelete plan.Refusal = "key names columns outside the record's key, and this delete does not carry their " +
		"values, so its row cannot be found" + keyWayOut
	errUnknownOp plan.Refusal = "key names columns outside the record's key, and this event does not say " +
		"whether it is an insert, or an update that changed them and would leave the old row behind. Remove key from " +
		"the table's settings and run `frazil rebuild`. To keep key, every event needs its op: " +
		"see add.fields of Debezium's flattening transform, or CockroachDB's option diff"
)

// keyRelation is how the columns that key names relate to the key of one record.
type keyRelation struct {
	// outside is set if key names a column that the record's key lacks.
	outside bool
	// shared is set if several source rows may have the same values in those columns.
	shared bool
	// absent is set if the record has no key, and opaque if that has no fields.
	absent, opaque bool
}

// relateKeys must be called while the change still has the record's own key.
func (r *reader) relateKeys() keyRelation {
	c, names := &r.change, r.options.Key
	if c.fields == nil {
		same := r.spellsRecordKey()
		return keyRelation{outside: !same, shared: !same, absent: c.key == nil, opaque: true}
	}
	if len(names) == 1 && names[0] == string(mongoID) && c.event.Flat && fieldOf("id", c.fields) != nil {
		return keyRelation{} // Flattening a MongoDB event leaves its _id in the key as id.
	}
	var relation keyRelation
	for _, name := range names {
		relation.outside = relation.outside || fieldOf(name, c.fields) == nil
	}
	for field := range c.fields.Parts() {
		relation.shared = relation.shared || !slices.Contains(names, string(field[0].Name))
	}
	return relation
}

// spellsRecordKey reports whether key names one column, whose value is the record's bare key.
func (r *reader) spellsRecordKey() bool {
	c, k := &r.change, &r.keys
	v := fieldOf(r.options.Key[0], c.row, c.event.Before)
	if v == nil || c.key == nil || len(r.options.Key) > 1 {
		return false
	}
	k.text = v.AppendText(k.text[:0])
	if bytes.Equal(k.text, c.key) || bytes.Equal(k.text, bytes.Trim(c.key, `"`)) {
		return true
	}
	k.text, _ = canonical.Append(k.text[:0], v, &r.scratch)
	if bytes.Equal(k.text, c.key) {
		return true
	}
	if v[0].Kind != schema.Int && v[0].Kind != schema.Long {
		return false
	}
	// Kafka's serializers write an integer in 4 or 8 bytes.
	var long [8]byte
	binary.BigEndian.PutUint64(long[:], uint64(v[0].Int))
	return bytes.Equal(canonical.AppendOpaque(k.text[:0], long[:]), c.key) ||
		bytes.Equal(canonical.AppendOpaque(k.text[:0], long[4:]), c.key)
}

// oldRow is what an event's old row looks like, apart from the columns of the record's key.
type oldRow struct {
	// keyFilled is set if a column that key names is missing or looks like a filler, and keyMissing
	// if one is missing.
	keyFilled, keyMissing bool
	// keyNull is set if one is null. If the old row is whole, it had no key and so is not in the table.
	keyNull bool
	// Of the other columns, values counts those that do not look like fillers.
	others, values int
}

func (o oldRow) onlyFillers() bool { return o.others > 0 && o.values == 0 }

// inspectOldRow must be called while the change still has the record's own key.
func (r *reader) inspectOldRow() oldRow {
	c := &r.change
	if c.event.Before == nil {
		return oldRow{keyFilled: true}
	}
	isFiller := func(v column.Value) bool { return v == nil || debezium.LooksLikeFiller(v) || r.placeholder.Is(v) }
	var old oldRow
	for _, name := range r.options.Key {
		if fieldOf(name, c.fields) != nil {
			continue
		}
		v := c.event.Before.Field(name)
		old.keyFilled, old.keyMissing = old.keyFilled || isFiller(v), old.keyMissing || v == nil
		old.keyNull = old.keyNull || v == nil && c.event.Mongo || v != nil && v[0].Kind == schema.Null
	}
	for field := range c.event.Before.Parts() {
		name := field[0].Name
		addedByTransform := c.event.Flat && bytes.HasPrefix(name, []byte("__"))
		if addedByTransform || fieldOf(string(name), c.fields) != nil || slices.Contains(r.options.Key, string(name)) {
			continue
		}
		old.others++
		if !isFiller(field) {
			old.values++
		}
	}
	return old
}

// checksChanges reports whether the change is part of a stream of change events that is to be
// checked against the table's settings.
func (r *reader) checksChanges() bool {
	c := &r.change
	return !r.options.Replay && (c.event.Op != envelope.None || c.tombstone && c.choice.HoldsEvents())
}

// checkPlacement decides on a change event whose record key lacks a column that key names.
// keyErr is why those columns gave no key, if they did not. The result is nil, a reject that
// leaves the table right, or a refusal. If only the previous row can tell, it sets c.doubt.
func (r *reader) checkPlacement(keyErr error) error {
	c := &r.change
	if c.event.AlwaysHasOldRow() {
		r.learnOldRows(schema.WholeOldRows)
	}
	switch {
	case c.tombstone:
		return r.checkTombstone()
	case c.event.Op == envelope.Delete:
		return r.checkDelete(keyErr)
	case c.event.Op == envelope.Update:
		return r.checkUpdate(keyErr)
	case keyErr == nil && c.event.UnknownOp && !c.relation.absent:
		c.doubt = errUnknownOp
	}
	return keyErr
}

// checkTombstone passes a tombstone that only repeats a delete event. Compaction removes that
// event and every earlier one of its key, so a compacted topic has lone tombstones too.
func (r *reader) checkTombstone() error {
	c := &r.change
	seen := c.choice.Events
	if c.relation.absent || c.relation.opaque && seen.OldRows != schema.PartialOldRows || seen.Deletes ||
		seen.OldRows == schema.WholeOldRows || seen.OldRows == schema.UnknownOldRows && r.options.Compacted {
		return nil
	}
	return errUnplacedDelete
}

func (r *reader) checkDelete(keyErr error) error {
	c := &r.change
	seen := c.choice.Events.OldRows
	// A source table without a primary key sends a delete only with what identifies its row,
	// and MongoDB sends the whole document or none.
	surelyWhole := c.event.Before != nil && (c.relation.absent || c.event.AlwaysHasOldRow() || c.event.Mongo)
	if keyErr != nil {
		if surelyWhole || c.event.Before != nil && seen == schema.WholeOldRows && !c.old.onlyFillers() {
			return keyErr // The row had no key, and so is not in the table.
		}
		return errUnplacedDelete
	}
	seemsWhole := seen == schema.WholeOldRows || seen == schema.UnknownOldRows && !c.old.onlyFillers()
	if !surelyWhole && (c.old.keyFilled || !seemsWhole) {
		c.doubt = errUnplacedDelete
	}
	r.choice.Edit().Events.Deletes = true
	if !c.old.keyFilled {
		r.learnOldRows(schema.WholeOldRows)
	}
	return nil
}

func (r *reader) checkUpdate(keyErr error) error {
	c := &r.change
	if !c.hasWholeOldRow() {
		if keyErr != nil {
			return errUnplacedUpdate
		}
		c.doubt = errUnplacedUpdate
		if !c.event.Flat {
			r.learnOldRows(schema.PartialOldRows)
		}
		return nil
	}
	keepsKey := keyErr == nil && len(r.keys.before) > 0 && bytes.Equal(r.keys.before, c.key)
	if r.options.accumulates() && !keepsKey && !c.old.keyNull {
		return errRegrouped
	}
	r.learnOldRows(schema.WholeOldRows)
	return keyErr
}

// hasWholeOldRow reports whether an update's old row can be believed. Postgres sends either
// the whole of it or none, unless the columns of its replica identity are large.
func (c *change) hasWholeOldRow() bool {
	if c.event.OldRow == envelope.OldRowSome {
		return c.event.Before != nil && (!c.old.keyMissing || c.relation.absent)
	}
	return c.event.Before != nil &&
		(!c.old.keyFilled || c.old.values > 0 || c.relation.absent || c.event.AlwaysHasOldRow())
}

func (r *reader) learnOldRows(kind schema.OldRows) {
	if r.change.choice.Events.OldRows != kind {
		r.choice.Edit().Events.OldRows = kind
	}
}

// settleDoubt accepts a change if its key's previous row came from the same source row: then the
// columns that key names have not changed. The change must be masked and pinned, as that row was.
func (r *run) settleDoubt(c *change, previous column.Value) error {
	if previous == nil {
		return c.doubt
	}
	compared, same := r.compareSource(c, previous)
	switch {
	case c.op != schema.Delete && same:
		return nil
	case c.op != schema.Delete:
		return c.doubt
	case same && compared > 0:
		return nil
	case !c.old.keyFilled && (compared == 0 || r.recordKeyIsFiller(c)):
		return nil // Under REPLICA IDENTITY USING INDEX it is the primary key that is made up.
	default:
		return c.doubt
	}
}

// compareSource compares the fields of the record's key that key does not name with the same
// columns of a stored row. It returns how many there are, and whether all are equal.
func (r *run) compareSource(c *change, previous column.Value) (compared int, same bool) {
	if c.fields == nil {
		return 0, true
	}
	for field := range c.fields.Parts() {
		name := string(field[0].Name)
		if field[0].Kind == schema.Null || !r.isOnlyInRecordKey(name) {
			continue
		}
		compared++
		if !r.equalsStored(fieldOf(name, c.row, c.fields), fieldOf(name, previous)) {
			return compared, false
		}
	}
	return compared, true
}

// isOnlyInRecordKey reports whether one of a change's key fields is there through no setting.
func (r *run) isOnlyInRecordKey(name string) bool {
	return !slices.Contains(r.options.Key, name) && !slices.Contains(r.addedColumns, name)
}

func (r *run) recordKeyIsFiller(c *change) bool {
	for field := range c.fields.Parts() {
		if r.isOnlyInRecordKey(string(field[0].Name)) && !debezium.LooksLikeFiller(field) {
			return false
		}
	}
	return true
}

// equalsStored reports whether a column would hold v as it holds stored. Either may be nil.
func (r *run) equalsStored(v, stored column.Value) bool {
	if v == nil || stored == nil {
		return v == nil && stored == nil
	}
	if order, err := column.CompareIn(v, stored, schema.Null); err == nil && order == 0 && !v[0].Kind.Nested() {
		return true
	}
	if v[0].Kind != stored[0].Kind && !stored[0].Kind.Nested() {
		// A key without a schema spells a date as a number, though its value has a schema.
		storedType, _ := stored.Type() // A leaf always has a type.
		if converted, ok := pin.Convert(v, storedType, r.pinContext(r.keys.Plan)); ok {
			v = column.Value{converted}
		}
	}
	return bytes.Equal(v.AppendText(nil), stored.AppendText(nil))
}
