package decode

import (
	"context"
	"fmt"
	"math"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// A record's size says little about the memory that it takes: two bytes of JSON become a node of
// 72, and no bytes at all of Avro may. So each record is metered while it is read. A call of Decode
// starts with a small allowance for a record. When one needs more, the call draws that from the
// pool that all tables share and reads the record again. One that needs more than the whole pool
// is a reject, which thus depends on the record and the settings, and never on the load.
const (
	freeAllowance = 1 << 20
	// defaultPoolBytes is the pool of the default memory_limit.
	defaultPoolBytes = 512 << 20

	// The prices cover every copy that is held at one time, from the record to its Parquet page,
	// and from that back to a row. A slice that grows is held twice for a moment.
	nodeBytes  = 72
	valueBytes = 2*nodeBytes + cellBytes
	// copyBytes is added to a value's price for each step that copies the row, such as pins.
	copyBytes = 3 * nodeBytes / 2
	// cellBytes is for a place in a column, even a null one, with its Parquet levels.
	cellBytes = 48
	textBytes = 8
	// A key is spelled again, at worst in hexadecimal, and is stored beside its fields.
	keyCopies = 3
	// typeBytes is for a field whose type is being inferred.
	typeBytes = 1 << 10

	// A batch may take this part of the pool's size. One that is decoded ahead of its turn is also
	// kept in proportion to its records, since that is what its caller has budgeted for.
	batchesPerPool  = 16
	aheadExpansion  = 8
	aheadSpareBytes = 512 << 10
	// Working on a record takes at least this many times what its row does in a batch.
	workPerBatchByte = 4
)

// allowance is the memory of one call of Decode.
type allowance struct {
	pool *memory.Pool
	// held is what has been drawn from the pool.
	held int
	// most is the most that a record may take in this call, and batch what all its rows may.
	most, batch int
}

func newAllowance(pool *memory.Pool, records []column.Record, ahead bool) allowance {
	a := allowance{pool: pool, most: int(pool.Size()), batch: int(pool.Size() / batchesPerPool)}
	if ahead {
		raw := 0
		for i := range records {
			raw += len(records[i].Key) + len(records[i].Value)
		}
		a.batch = min(a.batch, aheadExpansion*raw+aheadSpareBytes)
		a.most = min(a.most, max(workPerBatchByte*a.batch, freeAllowance))
	}
	return a
}

// limit returns what a record may take now.
func (a *allowance) limit() int { return min(max(a.held, freeAllowance), a.most) }

// raise waits for a higher limit, which is at least so many bytes unless that is more than most.
// It gives back what it holds first, or two calls could wait for each other.
func (a *allowance) raise(ctx context.Context, bytes int) error {
	next := min(max(4*a.limit(), 2*bytes), a.most)
	a.release()
	if err := a.pool.Take(ctx, int64(next)); err != nil {
		return fmt.Errorf("wait for memory to decode a large record: %w", err)
	}
	a.held = next
	return nil
}

func (a *allowance) release() {
	a.pool.Give(int64(a.held))
	a.held = 0
}

func (d *call) newMeter() plan.Meter {
	copies := 0
	if d.pins != nil {
		copies++
	}
	if d.masks != nil {
		copies++
	}
	if d.options.Folds() {
		copies += 2 // the folded row, and the one that is kept for the key's next record
	}
	return plan.Meter{Limit: d.memory.limit(), ValueBytes: valueBytes + copies*copyBytes, TextBytes: textBytes}
}

// rawCost returns what it takes to store a record's bytes.
func rawCost(rec *column.Record) int {
	bytes := textBytes * (keyCopies*len(rec.Key) + len(rec.Value))
	for i := range rec.Headers {
		bytes += valueBytes + textBytes*(len(rec.Headers[i].Key)+len(rec.Headers[i].Value))
	}
	return bytes
}

// tooLarge returns the reason for a record of so many bytes that needs more than the whole pool.
func (d *Decoder) tooLarge(bytes int) error {
	return fmt.Errorf("the record has %d bytes, and decoding it would take more than the %s that memory_limit "+
		"allows for one record: raise memory_limit and run `frazil rebuild`, or send smaller records",
		bytes, byteSize(int(d.options.Memory.Size())))
}

// acceptWithin is accept, with as much memory as the record needs and may have.
func (r *run) acceptWithin(ctx context.Context, rec *column.Record) error {
	for {
		err := r.acceptMergingRepeats(ctx, rec)
		switch {
		case err == nil || !r.scratch.Exceeded():
			return err
		case int64(r.memory.limit()) == r.options.Memory.Size():
			return r.tooLarge(len(rec.Key) + len(rec.Value))
		case r.memory.limit() == r.memory.most:
			return errEndOfRun // It is left for its turn.
		}
		// The buffers that have grown must not be held while waiting.
		needed := r.scratch.Used()
		r.reader = r.newReader()
		if err := r.memory.raise(ctx, needed); err != nil {
			return err
		}
		r.scratch.Limit = r.memory.limit()
	}
}

// typeWithin returns the type of a struct, as far as a table with so many columns could hold it.
func (r *run) typeWithin(v column.Value, columns int) (column.Measure, error) {
	// This memory is free again before the row is copied, so it is not added to the meter's.
	measure, err := v.Measure(columns, r.scratch.Limit/typeBytes)
	if measure.Cut {
		return measure, r.scratch.Hold(r.scratch.Limit + 1)
	}
	return measure, err
}

// reserveCells makes sure that the change's row can be built in columns whose widest list element
// has so many cells. Each element of a list takes a cell in every column within it, so a long list
// of sparse structs is far larger than its values.
func (r *run) reserveCells(c *change, elementCells int) error {
	if elementCells <= 1 {
		return nil
	}
	cells := (c.row.Elements() + c.fields.Elements()) * elementCells
	if r.size.wouldPass(cells*column.MaxCellBytes, r) {
		return errEndOfRun
	}
	r.size.estimate += cells * column.MaxCellBytes
	if cells*cellBytes <= r.scratch.Limit-r.scratch.Used() {
		return nil
	}
	// Columns that a batch leaves empty cost it nothing, so the record's own fields are what counts.
	own := 0
	for _, v := range [...]column.Value{c.row, c.fields} {
		if v == nil {
			continue
		}
		measure, err := r.typeWithin(v, math.MaxInt)
		if err != nil {
			return err
		}
		own += max(measure.Cells-len(v), 0)
	}
	if own*cellBytes > r.scratch.Limit-r.scratch.Used() {
		return r.scratch.Hold(own * cellBytes)
	}
	return nil
}

// batchSize keeps a run's batch within its limit. Measuring the builders costs a walk of every
// column, so that is done only when a cheap estimate, which is never too low, reaches the limit.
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

// wouldPass reports whether earlier records have rows in the run, and so many
// more bytes would take it past its limit.
func (s *batchSize) wouldPass(bytes int, r *run) bool {
	if s.estimate+bytes <= r.memory.batch || r.earlierRows == 0 {
		return false
	}
	s.estimate = 0
	for _, b := range r.builders {
		if b != nil {
			s.estimate += b.Bytes()
		}
	}
	// Ending a little early spares a measurement for each of the last rows.
	return s.estimate+bytes > r.memory.batch-r.memory.batch/8
}

// keptRawBytes is what a reject keeps of a key or a value that is too large to store.
const keptRawBytes = 64 << 10

// cutReject returns as much of a rejected record and its canonical key as memory_limit lets the
// table store, and a note for the reason if that is not all.
func (d *Decoder) cutReject(rec *column.Record, key []byte) (_ *column.Record, _ []byte, note string) {
	switch {
	case rec.OversizeBytes > 0:
		return rec, key, "; to stay within memory_limit, its raw value and its headers are left out"
	case int64(rawCost(rec)) <= d.options.Memory.Size():
		return rec, key, ""
	}
	cut := *rec
	cut.Key, cut.Value = rec.Key[:min(len(rec.Key), keptRawBytes)], rec.Value[:min(len(rec.Value), keptRawBytes)]
	cut.Headers = nil
	if len(rec.Key) > keptRawBytes {
		key = nil
	}
	return &cut, key, "; to stay within memory_limit, its raw key and value are cut to 64 KiB " +
		"and its headers are left out"
}
