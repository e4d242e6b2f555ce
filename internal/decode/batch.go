package decode

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// batchBuilder holds the rows of a batch so far, and the state that they lead to.
type batchBuilder struct {
	state State
	// columns is state.Schema.Type(), kept at hand for each row.
	columns  schema.Type
	size     batchSize
	maxBytes int

	// records is how many records the batch may get, and consumed how many it has.
	records, consumed int
	// earlierRows counts the rows of the records before the current one.
	earlierRows int
	// inMultiRowRecord is set while a record with several changes is read, and outgrown
	// once one of those has changed the schema that the record's earlier rows were built in.
	inMultiRowRecord, outgrown bool

	ops         []schema.Op
	builders    [schema.Ops]*column.Builder // nil until an op has a row
	upserts     upsertEvents
	unavailable int
}

func newBatchBuilder(from State, records, maxBytes int) batchBuilder {
	b := batchBuilder{state: from, maxBytes: maxBytes, records: records, ops: make([]schema.Op, 0, records)}
	b.setSchema(from.Schema)
	return b
}

// builder returns the builder of an op. Most records are upserts, so their builder gets room for the records that
// are left.
func (b *batchBuilder) builder(op schema.Op) *column.Builder {
	if b.builders[op] == nil {
		room := 0
		if op == schema.Upsert && !b.outgrown { // Rows that will be read again need no room.
			const usualCellBytes = 8
			room = min(b.records-b.consumed, b.maxBytes/(b.size.rowCells*usualCellBytes))
		}
		b.builders[op] = column.NewBuilder(b.state.Schema.For(op), room)
	}
	return b.builders[op]
}

// endRow completes the change's row, whose values are in its builder, and takes the change's decode settings.
func (b *batchBuilder) endRow(c *change, rec *column.Record, mayCollide bool) {
	b.builders[c.op].End(rec, c.key)
	b.ops = append(b.ops, c.op)
	if c.op == schema.Upsert && c.decoding.HoldsEvents() {
		b.upserts.set(b.builders[c.op].Len()-1, c.event.ProcessedNanos, mayCollide)
	}
	if c.decoding.IsEdited() {
		b.state.Decoding = *c.decoding.DecodeSettings
	}
}

func (b *batchBuilder) addReject(rec *column.Record, key []byte, reason string) {
	b.size.add(1, rawCost(rec))
	rejects := b.builder(schema.Reject)
	rejects.Set(column.RejectRow(rec.Key, rec.Value, reason))
	rejects.End(rec, key)
	b.ops = append(b.ops, schema.Reject)
}

// tryEvolve makes next the batch's schema. It reports false if the rows so far cannot be kept in that schema.
func (b *batchBuilder) tryEvolve(next *schema.Schema) bool {
	builders := b.builders[:schema.Reject]
	cannotExtend := func(rows *column.Builder) bool { return rows != nil && !rows.CanExtend(next) }
	if b.consumed == 0 {
		// If this record has rows already, it is read again: see acceptMultiRow.
		clear(builders)
		b.outgrown = len(b.ops) > 0
	} else if b.inMultiRowRecord || !next.Reads(b.state.Schema) || slices.ContainsFunc(builders, cannotExtend) {
		return false
	}
	// The rows so far get nulls in the new columns.
	nulls := 0
	for _, rows := range builders {
		if rows != nil {
			nulls += rows.LongestColumn() * (next.Type().Columns() - b.columns.Columns()) * column.MaxCellBytes
		}
	}
	if b.wouldOverflow(nulls) {
		return false
	}
	b.size.estimate += nulls
	for _, rows := range builders {
		if rows != nil {
			rows.Extend(next)
		}
	}
	b.setSchema(next)
	return true
}

func (b *batchBuilder) setSchema(s *schema.Schema) {
	b.state.Schema, b.columns = s, s.Type()
	b.size.setColumns(b.columns)
}

// wouldOverflow reports whether so many more bytes would take the batch past its limit. That never holds for its first
// record.
func (b *batchBuilder) wouldOverflow(bytes int) bool {
	if b.size.estimate+bytes <= b.maxBytes || b.earlierRows == 0 {
		return false
	}
	b.size.estimate = 0
	for _, rows := range b.builders {
		if rows != nil {
			b.size.estimate += rows.Bytes()
		}
	}
	// Ending a little early saves measuring again for each of the last rows.
	return b.size.estimate+bytes > b.maxBytes-b.maxBytes/8
}

// savepoint is how far a batch had come before a record.
type savepoint struct {
	state       State
	rows        [schema.Reject]int
	unavailable int
}

func (b *batchBuilder) savepoint() savepoint {
	s := savepoint{state: b.state, unavailable: b.unavailable}
	for op, rows := range b.builders[:schema.Reject] {
		if rows != nil {
			s.rows[op] = rows.Len()
		}
	}
	return s
}

// rollBack removes the rows of the current record, and undoes what it did to the state.
func (b *batchBuilder) rollBack(to savepoint) {
	for op, rows := range to.rows {
		if rows == 0 {
			b.builders[op] = nil
		} else {
			b.builders[op].Truncate(rows)
		}
	}
	if b.state.Schema != to.state.Schema {
		b.setSchema(to.state.Schema)
	}
	b.state = to.state
	b.ops = b.ops[:b.earlierRows]
	b.unavailable = to.unavailable
}

func (b *batchBuilder) finish() Result {
	batch := column.Batch{Schema: b.state.Schema, Ops: b.ops}
	for op, rows := range b.builders {
		if rows != nil {
			batch.Rows[op] = rows.Finish()
		} else {
			batch.Rows[op].Schema = b.state.Schema.For(schema.Op(op))
		}
	}
	b.upserts.finish(batch.Rows[schema.Upsert].Len)
	batch.EventNanos = b.upserts.nanos
	return Result{
		Batch: batch, Records: b.consumed, State: b.state, Unavailable: b.unavailable, mayCollide: b.upserts.mayCollide,
	}
}

// batchSize is a cheap estimate of a batch's size, which is never too low. Measuring the builders costs a walk of
// every column, so that is done only when the estimate reaches the limit.
type batchSize struct {
	estimate int
	// rowCells are those that every row has, and elementCells those of the widest list's element.
	rowCells, elementCells int
}

func (s *batchSize) setColumns(columns schema.Type) {
	const systemCells = 5
	s.rowCells, s.elementCells = column.Cells(columns)
	s.rowCells += systemCells
}

// add counts the rows of a record for which the meter counted so many bytes.
func (s *batchSize) add(rows, metered int) {
	s.estimate += rows*s.rowCells*column.MaxCellBytes + metered/workPerBatchByte
}

// upsertEvents is what a result says of the change events that its upserts came from. Both lists are
// nil, or have an entry for each upsert.
type upsertEvents struct {
	nanos      []int64
	mayCollide []bool
}

// set describes upsert i, and forgets any after it, which were rolled back.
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
