package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// A sum, a minimum or a maximum over change events is one over the source's rows. An insert adds
// a row. An update, a delete or a second snapshot speaks of a row that is counted already, and
// this file revises its contribution where the result is certain.
//
// Under the record's own key there is one source row, and a minimum or a maximum can only be meant
// as the lowest or highest value that this row has had. So there only sums are revised.

const (
	aggregateWayOut = ". Remove sum, min and max from aggregate, run `frazil rebuild`, and aggregate the table in SQL"

	errUnrevisedUpdate plan.Refusal = "aggregate has counted this row already, and cannot work out what the update does " +
		"to it: a sum needs the whole old row (REPLICA IDENTITY FULL in Postgres) and a new value, and a minimum or " +
		"maximum cannot be taken back" + aggregateWayOut
	errRegrouped plan.Refusal = "this update moves a row to another key, and aggregate cannot take it out of the old " +
		"one" + aggregateWayOut
	errUnrevisedDelete plan.Refusal = "aggregate cannot take a deleted row out of a key that other rows may " +
		"share" + aggregateWayOut
	errReadAgain   plan.Refusal = "a snapshot has read a row that aggregate may have counted already" + aggregateWayOut
	errMaybeUpdate plan.Refusal = "this event has no op (see add.fields of Debezium's flattening transform, or " +
		"CockroachDB's option diff), so it may update a row that aggregate has counted already" + aggregateWayOut
)

// accumulates reports whether any column has a sum, a minimum or a maximum.
func (o *Options) accumulates() bool { return len(o.accumulated) > 0 }

// revisedColumns names those whose aggregate must follow the source's rows.
func (r *reader) revisedColumns() []string {
	if r.change.relation.shared {
		return r.options.accumulated
	}
	return r.options.summed
}

// prepareRevision notes what a change event of a table that accumulates will need.
func (r *reader) prepareRevision() error {
	c := &r.change
	if len(r.revisedColumns()) == 0 || c.leavesKey() {
		return nil
	}
	if len(r.options.Key) == 0 {
		c.old = r.inspectOldRow()
	}
	if c.op == schema.Delete && c.relation.shared && c.key != nil {
		return errUnrevisedDelete
	}
	c.revises = c.op == schema.Upsert || c.event.Before != nil
	return nil
}

// revise turns a change event into what it adds to its key's row, which is previous or nil.
// The change must be masked and pinned.
func (r *run) revise(c *change, previous column.Value, partition int32) error {
	readAgain := r.followSnapshots(c, partition)
	switch {
	case previous == nil:
		return nil // Nothing is counted yet.
	case c.op == schema.Delete:
		return r.checkSoleRow(c, previous)
	case c.event.Op == envelope.Update:
		return r.reviseUpdate(c, previous)
	case c.event.UnknownOp:
		return errMaybeUpdate
	case !c.event.Snapshot:
		return nil
	}
	compared, same := r.compareSource(c, previous)
	if readAgain || !c.relation.shared || same && compared > 0 {
		return errReadAgain
	}
	return nil
}

// followSnapshots reports whether the table's first snapshot was over before the event.
// Partitions are read at their own pace, so that is known for each alone.
func (r *run) followSnapshots(c *change, partition int32) (over bool) {
	seen, bit := c.choice.Events, uint64(1)<<partition // 0 past the 64th
	if c.event.Snapshot && c.event.StartsSnapshot() {
		seen.Snapshots = min(seen.Snapshots+1, 2)
	}
	over = seen.Snapshots > 1 || seen.PastSnapshot&bit != 0
	if !c.event.Snapshot || c.event.EndsSnapshot() {
		seen.PastSnapshot |= bit
	}
	if seen != c.choice.Events {
		r.choice.Edit().Events = seen
	}
	return over
}

// oldValues returns the revised columns of the event's old row, pinned.
func (r *run) oldValues(c *change) (column.Value, error) {
	k := &r.keys
	k.picked = append(k.picked[:0], column.Node{Kind: schema.Struct})
	for _, name := range r.revisedColumns() {
		k.picked = append(k.picked, fieldOf(name, c.event.Before)...)
	}
	k.picked.Close(0)
	if r.pins == nil {
		return k.picked, nil
	}
	return r.pins.Apply(nil, k.picked, r.pinContext(c.declared.plan))
}

// checkSoleRow refuses a delete whose old row shows that other rows were counted under the same
// record key, as under the connector's message.key.columns.
func (r *run) checkSoleRow(c *change, previous column.Value) error {
	old, err := r.oldValues(c)
	if err != nil {
		return nil // Then the row was a reject, or these are fillers.
	}
	for field := range old.Parts() {
		if !debezium.LooksLikeFiller(field) && !r.equalsStored(field, fieldOf(string(field[0].Name), previous)) {
			return errUnrevisedDelete
		}
	}
	return nil
}

func (r *run) reviseUpdate(c *change, previous column.Value) error {
	// The row of a patch is made from the stored one, and so holds no new values to compare.
	hasBefore := c.event.Before != nil && c.event.After != nil
	isWhole := hasBefore && (c.old.values > 0 || c.event.AlwaysHasOldRow() || c.relation.outside && !c.old.keyFilled)
	if isWhole && c.old.keyNull {
		return nil // The row had no key, so this is the first time that it is counted.
	}
	var old column.Value
	if hasBefore {
		values, err := r.oldValues(c)
		if err == nil {
			old = values
		} else if isWhole {
			return errUnrevisedUpdate
		}
	}
	for _, name := range r.revisedColumns() {
		was, is, stored := fieldOf(name, old), fieldOf(name, c.row), fieldOf(name, previous)
		how := r.options.Aggregate[name]
		// A value that looks like a filler is a true one if the key's only row holds it.
		hasOld := isWhole || !c.relation.shared && r.equalsStored(was, stored)
		switch {
		case is != nil && is[0].Kind.Nested(), stored == nil, hasOld && was == nil:
			// The row had added nothing, so folding takes it as an insert, or rejects it.
		case hasOld && r.equalsStored(is, was):
			is[0] = column.Node{Name: is[0].Name}
		case how == aggregateSum && hasOld && is != nil:
			difference, err := column.Difference(is[0], was[0])
			if err != nil {
				return errUnrevisedUpdate
			}
			difference.Name = is[0].Name
			is[0] = difference
		case how != aggregateSum && (reaches(how, is, stored) || hasOld && !reaches(how, was, stored)):
			// Either the new value is the extreme, or the old one was not.
		default:
			return errUnrevisedUpdate
		}
	}
	return nil
}

// reaches reports whether v, which may be nil, is at least as extreme as a stored minimum or maximum.
func reaches(how string, v, stored column.Value) bool {
	if v == nil {
		return false
	}
	order, err := column.CompareIn(v, stored, schema.Null)
	return err == nil && (order == 0 || order > 0 == (how == aggregateMax))
}
