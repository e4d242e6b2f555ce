package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/merge"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

const (
	aggregateAdvice = ". Remove sum, min and max from aggregate, run `frazil rebuild`, and aggregate the table in SQL"

	errUnrevisedUpdate plan.Refusal = "aggregate has counted this row already, and cannot work out what the " +
		"update does to it: a sum needs the whole old row (REPLICA IDENTITY FULL in Postgres) and a new value, " +
		"and a minimum or maximum cannot be taken back" + aggregateAdvice
	errRegrouped plan.Refusal = "this update moves a row to another key, and aggregate cannot take it out of " +
		"the old one" + aggregateAdvice
	errUnrevisedDelete plan.Refusal = "aggregate cannot take a deleted row out of a key that other rows may " +
		"share" + aggregateAdvice
	errReadAgain plan.Refusal = "a snapshot has read a row that aggregate may have counted already" +
		aggregateAdvice
	errMaybeUpdate plan.Refusal = "this event has no op (see add.fields of Debezium's flattening transform, or " +
		"CockroachDB's option diff), so it may update a row that aggregate has counted already" + aggregateAdvice
)

// aggregateReviser keeps a sum, a minimum or a maximum over change events equal to one over the source's rows. An
// insert adds a row. An update, a delete or a second snapshot is about a row that is counted already, so its
// contribution is revised where the result is certain, and the change is refused otherwise.
//
// Under the record's own key there is one source row, and a minimum or a maximum can only be meant as the lowest or
// highest value that this row has had. So there only sums are revised.
type aggregateReviser struct {
	rowComparer
	picked column.Value
}

// revisedColumns names the columns whose aggregate must follow the source's rows.
func revisedColumns(w *workspace) []string {
	if w.change.relation.shared {
		return w.options.accumulated
	}
	return w.options.summed
}

// prepareRevision marks a change event that is to be revised, so that its key's previous row is read.
func prepareRevision(w *workspace) error {
	c := &w.change
	if len(revisedColumns(w)) == 0 || c.leavesKey() {
		return nil
	}
	if len(w.options.Key) == 0 {
		c.old = inspectOldRow(w)
	}
	if c.op == schema.Delete && c.relation.shared && c.key != nil {
		return errUnrevisedDelete
	}
	c.revises = c.op == schema.Upsert || c.event.Before != nil
	return nil
}

// revise turns a change event into what it adds to its key's row, which is previous or nil. The change must be
// masked and converted.
func (r *aggregateReviser) revise(c *change, previous column.Value, partition int32) error {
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
func (r *aggregateReviser) followSnapshots(c *change, partition int32) (over bool) {
	seen, bit := c.decoding.Events, uint64(1)<<partition // 0 past the 64th
	if c.event.Snapshot && c.event.StartsSnapshot() {
		seen.Snapshots = min(seen.Snapshots+1, 2)
	}
	over = seen.Snapshots > 1 || seen.PastSnapshot&bit != 0
	if !c.event.Snapshot || c.event.EndsSnapshot() {
		seen.PastSnapshot |= bit
	}
	if seen != c.decoding.Events {
		r.decoding.Edit().Events = seen
	}
	return over
}

// oldValues returns the revised columns of the event's old row, with type overrides applied.
func (r *aggregateReviser) oldValues(c *change) (column.Value, error) {
	r.picked = append(r.picked[:0], column.Node{Kind: schema.Struct})
	for _, name := range revisedColumns(r.workspace) {
		r.picked = append(r.picked, fieldOf(name, c.event.Before)...)
	}
	r.picked.Close(0)
	if r.overrides == nil {
		return r.picked, nil
	}
	return r.overrides.Apply(nil, r.picked, r.overrideContext(c.declared.plan))
}

// checkSoleRow refuses a delete whose old row shows that other rows were counted under the same
// record key, as under the connector's message.key.columns.
func (r *aggregateReviser) checkSoleRow(c *change, previous column.Value) error {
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

func (r *aggregateReviser) reviseUpdate(c *change, previous column.Value) error {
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
	for _, name := range revisedColumns(r.workspace) {
		was, is, stored := fieldOf(name, old), fieldOf(name, c.row), fieldOf(name, previous)
		how := r.options.Aggregate[name]
		// A value that looks like a filler is a true one if the key's only row holds it.
		hasOld := isWhole || !c.relation.shared && r.equalsStored(was, stored)
		switch {
		case is != nil && is[0].Kind.Nested(), stored == nil, hasOld && was == nil:
			// The row had added nothing, so merging takes it as an insert, or rejects it.
		case hasOld && r.equalsStored(is, was):
			is[0] = column.Node{Name: is[0].Name}
		case how == merge.Sum && hasOld && is != nil:
			difference, err := column.Difference(is[0], was[0])
			if err != nil {
				return errUnrevisedUpdate
			}
			difference.Name = is[0].Name
			is[0] = difference
		case how != merge.Sum && (merge.Reaches(how, is, stored) || hasOld && !merge.Reaches(how, was, stored)):
			// Either the new value is the extreme, or the old one was not.
		default:
			return errUnrevisedUpdate
		}
	}
	return nil
}
