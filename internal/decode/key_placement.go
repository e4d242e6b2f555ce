package decode

import (
	"bytes"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

const (
	keyAdvice = ". Remove key from the table's settings, so that it uses the record's key, and run " +
		"`frazil rebuild`; the setting index finds rows by other columns. To keep key, the topic must have the " +
		"whole old row in every update and delete (REPLICA IDENTITY FULL in Postgres, pre-images in MongoDB)"

	errUnplacedUpdate plan.Refusal = "key names columns outside the record's key, and this update does not say " +
		"what they held before. The table has no row from the same source row under their new values, " +
		"so an old row could be left behind" + keyAdvice
	errUnplacedDelete plan.Refusal = "key names columns outside the record's key, and this delete does not carry " +
		"their values, so its row cannot be found" + keyAdvice
	errUnknownOp plan.Refusal = "key names columns outside the record's key, and this event does not say " +
		"whether it is an insert, or an update that changed them and would leave the old row behind. " +
		"Remove key from the table's settings and run `frazil rebuild`. To keep key, every event needs its op: " +
		"see add.fields of Debezium's flattening transform, or CockroachDB's option diff"
)

// placementChecker decides whether a change event can be applied when the setting key names columns outside the
// record's key. An event names its source row by the record's key, so it can be applied only if it is known what
// those other columns held before it: from the event's old row, or from the table's previous row.
type placementChecker struct {
	*workspace
	// oldKey is the canonical key that an update's old row gives, or empty.
	oldKey []byte
}

// check returns nil, a reject that leaves the table right, or a refusal. If only the previous row can tell, it sets
// the change's pendingRefusal. keyErr is why the columns gave no key, if they did not.
func (p placementChecker) check(keyErr error) error {
	c := &p.change
	if c.event.AlwaysHasOldRow() {
		p.learnOldRows(schema.WholeOldRows)
	}
	switch {
	case c.tombstone:
		return p.checkTombstone()
	case c.event.Op == envelope.Delete:
		return p.checkDelete(keyErr)
	case c.event.Op == envelope.Update:
		return p.checkUpdate(keyErr)
	case keyErr == nil && c.event.UnknownOp && !c.relation.absent:
		c.pendingRefusal = errUnknownOp
	}
	return keyErr
}

// checkTombstone accepts a tombstone that only repeats a delete event. Log compaction removes that event and every
// earlier one of its key, so a compacted topic has lone tombstones too.
func (p placementChecker) checkTombstone() error {
	c := &p.change
	seen := c.decoding.Events
	if c.relation.absent || c.relation.opaque && seen.OldRows != schema.PartialOldRows || seen.Deletes ||
		seen.OldRows == schema.WholeOldRows || seen.OldRows == schema.UnknownOldRows && p.options.Compacted {
		return nil
	}
	return errUnplacedDelete
}

func (p placementChecker) checkDelete(keyErr error) error {
	c := &p.change
	seen := c.decoding.Events.OldRows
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
		c.pendingRefusal = errUnplacedDelete
	}
	p.decoding.Edit().Events.Deletes = true
	if !c.old.keyFilled {
		p.learnOldRows(schema.WholeOldRows)
	}
	return nil
}

func (p placementChecker) checkUpdate(keyErr error) error {
	c := &p.change
	if !c.hasWholeOldRow() {
		if keyErr != nil {
			return errUnplacedUpdate
		}
		c.pendingRefusal = errUnplacedUpdate
		if !c.event.Flat {
			p.learnOldRows(schema.PartialOldRows)
		}
		return nil
	}
	keepsKey := keyErr == nil && len(p.oldKey) > 0 && bytes.Equal(p.oldKey, c.key)
	if p.options.accumulates() && !keepsKey && !c.old.keyNull {
		return errRegrouped
	}
	p.learnOldRows(schema.WholeOldRows)
	return keyErr
}

func (p placementChecker) learnOldRows(kind schema.OldRows) {
	if p.change.decoding.Events.OldRows != kind {
		p.decoding.Edit().Events.OldRows = kind
	}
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

// inspectOldRow describes the old row of the change, which must still have the record's own key.
func inspectOldRow(w *workspace) oldRow {
	c := &w.change
	if c.event.Before == nil {
		return oldRow{keyFilled: true}
	}
	isFiller := func(v column.Value) bool { return v == nil || debezium.LooksLikeFiller(v) || w.placeholder.Is(v) }
	var old oldRow
	for _, name := range w.options.Key {
		if fieldOf(name, c.fields) != nil {
			continue
		}
		v := c.event.Before.Field(name)
		old.keyFilled = old.keyFilled || isFiller(v)
		old.keyMissing = old.keyMissing || v == nil
		old.keyNull = old.keyNull || v == nil && c.event.Mongo || v != nil && v[0].Kind == schema.Null
	}
	for field := range c.event.Before.Parts() {
		name := field[0].Name
		addedByTransform := c.event.Flat && bytes.HasPrefix(name, []byte("__"))
		if addedByTransform || fieldOf(string(name), c.fields) != nil || slices.Contains(w.options.Key, string(name)) {
			continue
		}
		old.others++
		if !isFiller(field) {
			old.values++
		}
	}
	return old
}
