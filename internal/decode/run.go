package decode

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/schema"
)

// run builds one batch. A record either becomes its rows and moves the state on,
// or is one reject and changes nothing else.
type run struct {
	*reader
	state State
	// columns is state.Schema.Type(), at hand for each row.
	columns schema.Type
	// previous is nil until a record has asked for a previous row.
	previous *previousRows
	// declarations are those that the schema has nothing more to learn from.
	declarations    map[declaration]bool
	lastDeclaration declaration
	// migration is the last that a previous row took, and migratedBy the record that made the table convert its rows.
	migration  *migration
	migratedBy column.Record

	folder folder
	size   batchSize

	// records is how many the run was given, and taken how many it has consumed.
	records, taken int
	// earlierRows counts the rows of the records before the current one.
	earlierRows int
	// several is set while a record with several changes is read, and outgrown
	// once one of those has changed the schema that its earlier rows were built in.
	several, outgrown bool

	ops      []schema.Op
	builders [schema.Ops]*column.Builder // nil until an op has a row

	upserts       upsertEvents
	truncate      *Truncate
	unavailable   int
	wantsPrevious bool
}

// errEndOfRun leaves a record, which may be sound, to the next run.
var errEndOfRun = errors.New("end of the run")

func (d *call) newRun(from State, records int, previous *previousRows) *run {
	from.Decoding.Mask = d.masks.ID()
	r := &run{
		reader: d.newReader(), state: from, columns: from.Schema.Type(), previous: previous,
		declarations: map[declaration]bool{}, records: records, ops: make([]schema.Op, 0, records),
	}
	r.size.setColumns(r.columns)
	return r
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[plan.Refusal](err)
	return ok
}

func (r *run) consume(ctx context.Context, records []column.Record) error {
	for i := 0; i < len(records) && r.truncate == nil; i++ {
		rec := &records[i]
		r.earlierRows = len(r.ops)
		if r.size.wouldPass(len(rec.Value), r) {
			return nil
		}
		switch err := r.acceptWithin(ctx, rec); {
		case err == nil:
		case errors.Is(err, errEndOfRun):
			return nil
		case registry.IsOutage(ctx, err):
			return errors.Join(ctx.Err(), err)
		case isRefusal(err) && i == 0:
			return &SettingsError{Partition: rec.Partition, Offset: rec.Offset, Reason: err.Error()}
		case isRefusal(err):
			return nil
		case !r.options.PauseOnError:
			r.reject(rec, err)
		case i > 0:
			return nil
		default:
			return &RejectError{Partition: rec.Partition, Offset: rec.Offset, Reason: r.reason(err)}
		}
		if r.truncate == nil {
			r.taken++
		}
	}
	return nil
}

func (r *run) accept(ctx context.Context, rec *column.Record) error {
	c, err := r.first(ctx, rec, &r.state.Decoding, r.state.Schema.Lineage)
	switch {
	case err != nil:
		return r.inRow(err)
	case c == nil:
		r.state.Decoding.Envelopes.Dropped = r.change.choice.Envelopes.Dropped
		return nil
	case r.hasMore():
		return r.acceptSeveral(ctx, c)
	case c.truncate:
		r.acceptTruncate(c)
		return nil
	}
	if err := r.acceptChange(c); err != nil {
		return err
	}
	r.size.add(1, r.scratch.Used())
	return nil
}

// acceptChange adds the change's row to the batch. If it fails, nothing has changed.
func (r *run) acceptChange(c *change) error {
	rec := r.record.Record
	previous, err := r.previousOf(c, rec.Partition)
	if err == nil {
		previous, err = r.migratePrevious(c, previous)
	}
	if err != nil {
		return err
	}
	if c.leavesKey() {
		if moves, err := r.confirmMove(c, previous); !moves || err != nil {
			return err
		}
	}
	unavailable, err := r.complete(c, previous)
	if err != nil {
		return err
	}
	if err := r.parsePatched(c, previous); err != nil {
		return err
	}
	if err := r.addSourceColumns(c); err != nil {
		return err
	}
	carried := previous
	if !c.incomplete {
		carried = nil
	}
	if err := r.applyMasks(carried); err != nil {
		return err
	}
	if err := r.applyPins(); err != nil {
		return err
	}
	r.unquoteNonFinite(c)
	if c.doubt != nil {
		if err := r.settleDoubt(c, previous); err != nil {
			return err
		}
	}
	if c.revises {
		if err := r.revise(c, previous, rec.Partition); err != nil {
			return err
		}
	}
	if c.folds {
		if err := r.fold(c, previous); err != nil {
			return err
		}
	}
	if err := r.checkOrder(c); err != nil {
		return err
	}
	if err := r.fit(c); err != nil {
		return err
	}

	r.builders[c.op].End(r.kept(rec), c.key)
	r.ops = append(r.ops, c.op)
	if c.op == schema.Upsert && c.choice.HoldsEvents() {
		r.upserts.set(r.builders[c.op].Len()-1, c.event.ProcessedNanos, r.mayCollide(c))
	}
	r.unavailable += unavailable
	if c.choice.IsEdited() {
		r.state.Decoding = *c.choice.DecodeSettings
	}
	if r.previous != nil {
		r.previous.note(c, rec.Partition, r.several)
	}
	return nil
}

// builder returns the builder of an op, with room for the records that are left
// if they are likely to be its.
func (r *run) builder(op schema.Op) *column.Builder {
	if r.builders[op] == nil {
		room := 0
		if op == schema.Upsert && !r.outgrown { // Rows that will be read again are not worth any.
			const usualCellBytes = 8
			room = min(r.records-r.taken, r.memory.batch/(r.size.rowCells*usualCellBytes))
		}
		r.builders[op] = column.NewBuilder(r.state.Schema.For(op), room)
	}
	return r.builders[op]
}

// moveTo makes next the run's schema, unless the rows so far stand in the way.
func (r *run) moveTo(next *schema.Schema) bool {
	builders := r.builders[:schema.Reject]
	if r.taken == 0 {
		// If this record has rows already, it is read again: see acceptSeveral.
		clear(builders)
		r.outgrown = len(r.ops) > 0
	} else if r.several || !next.Reads(r.state.Schema) ||
		slices.ContainsFunc(builders, func(b *column.Builder) bool { return b != nil && !b.CanExtend(next) }) {
		return false
	}
	// The rows so far get nulls in the new columns.
	nulls := 0
	for _, b := range builders {
		if b != nil {
			nulls += b.LongestColumn() * (next.Type().Columns() - r.columns.Columns()) * column.MaxCellBytes
		}
	}
	if r.size.wouldPass(nulls, r) {
		return false
	}
	r.size.estimate += nulls
	for _, b := range builders {
		if b != nil {
			b.Extend(next)
		}
	}
	r.setSchema(next)
	return true
}

func (r *run) setSchema(s *schema.Schema) {
	r.state.Schema, r.columns = s, s.Type()
	r.size.setColumns(r.columns)
}

// reason words a reject. In a masked table it names no inner field.
func (r *run) reason(cause error) string {
	if r.masker == nil {
		return cause.Error()
	}
	if e, ok := errors.AsType[*json.Error](cause); ok {
		return (&json.Error{Offset: e.Offset, Cause: e.Cause, TooDeep: e.TooDeep}).Error()
	}
	if errors.Is(cause, column.ErrRepeated) {
		return column.ErrRepeatedField.Error()
	}
	return plan.Outermost(cause)
}

func (r *run) reject(rec *column.Record, cause error) {
	rec, key, note := r.cutReject(r.kept(rec), r.change.key)
	r.size.add(1, rawCost(rec))
	r.size.estimate += len(note) + len(key) + len(cause.Error())
	row := column.Value{{Kind: schema.Struct, Inner: 3}}
	for i, b := range [...][]byte{rec.Key, rec.Value, []byte(strings.ToValidUTF8(r.reason(cause)+note, "\ufffd"))} {
		f := schema.Rejects.Fields[i]
		n := column.Node{Name: []byte(f.Source), Bytes: b}
		if b != nil {
			n.Kind = f.Type.Kind
		}
		row = append(row, n)
	}
	b := r.builder(schema.Reject)
	b.Set(row)
	b.End(rec, key)
	r.ops = append(r.ops, schema.Reject)
}

func (r *run) finish() Result {
	batch := column.Batch{Schema: r.state.Schema, Ops: r.ops, Convert: r.storedConversion()}
	for op, b := range r.builders {
		if b != nil {
			batch.Rows[op] = b.Finish()
		} else {
			batch.Rows[op].Schema = r.state.Schema.For(schema.Op(op))
		}
	}
	r.upserts.finish(batch.Rows[schema.Upsert].Len)
	batch.EventNanos = r.upserts.nanos
	return Result{
		Batch: batch, Records: r.taken, State: r.state, Truncate: r.truncate, Unavailable: r.unavailable,
		mayCollide: r.upserts.mayCollide,
	}
}

// upsertEvents is what a result says of the change events that its upserts came from. Both lists are
// nil, or have an entry for each upsert.
type upsertEvents struct {
	nanos      []int64
	mayCollide []bool
}

// set describes upsert i, and forgets any after it, which were taken back.
func (u *upsertEvents) set(i int, nanos int64, mayCollide bool) {
	if len(u.nanos) != i {
		u.nanos, u.mayCollide = resized(u.nanos, i), resized(u.mayCollide, i)
	}
	u.nanos, u.mayCollide = append(u.nanos, nanos), append(u.mayCollide, mayCollide)
}

// finish fits the lists to the number of upserts, if any came from an event.
func (u *upsertEvents) finish(upserts int) {
	if u.nanos != nil {
		u.nanos, u.mayCollide = resized(u.nanos, upserts), resized(u.mayCollide, upserts)
	}
}

func resized[T any](list []T, n int) []T {
	return append(list, make([]T, max(n-len(list), 0))...)[:n]
}
