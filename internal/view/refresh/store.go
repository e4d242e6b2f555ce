package refresh

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// Target is the view that a refresh writes to.
type Target struct {
	// Stored is its last commit, and Schema has the plan's columns with their ids.
	Stored *table.Lease
	Schema *schema.Schema
	Step   *table.Step
	// OnRows is told how many rows the refresh has worked out so far.
	OnRows func(int64)
}

// resultKind says what the rows that a store is given are. After the view's columns, each has a number.
type resultKind uint8

const (
	everyRow      resultKind = iota // of Plan.FullSQL
	changedRows                     // of Plan.ChangesSQL
	touchedGroups                   // groups that replace the stored ones
)

// These bound a batch.
const (
	batchRows  = 8192
	batchBytes = 1 << 20
)

// store compares the rows of a result with the view's, a batch at a time, and writes only those that differ.
type store struct {
	Target
	ctx    context.Context
	kind   resultKind
	plan   *plan.Plan
	hidden *hiddenGroups
	// key has the places of the key's columns. keys encodes them, and seed is for a view that has none.
	key  []int
	keys *keyEncoder
	seed uint64

	// batch has the rows without their numbers. A null is noNumber.
	batch     rowList
	numbers   []int64
	batchKeys keyList
	// placeOfHash is writeCopies'.
	placeOfHash map[rowHash]int
	doneRows    int64

	// seen has the stored rows whose keys the result has, and doomed those that it takes away.
	seen, doomed seqSet

	reader  cell.Reader
	value   column.Value
	builder *column.Builder // nil between batches of upserts
	origin  column.Record
	// builtBytes is about the size of the builder's rows.
	builtBytes int
}

const noNumber = -1 << 63

func (r *Refresher) newStore(ctx context.Context, target Target, kind resultKind) *store {
	s := &store{
		Target: target, ctx: ctx, kind: kind, plan: r.Plan, hidden: &r.hidden, seed: xxh3.HashString(target.Stored.UUID()),
		reader: cell.NewReader(schema.Field{Type: target.Schema.Type()}),
		origin: column.Record{TimestampMillis: time.Now().UnixMilli()},
	}
	for place, f := range r.Plan.Columns {
		if f.Key {
			s.key = append(s.key, place)
		}
	}
	if g := r.Plan.Grouped; g != nil {
		s.key = g.Key
	}
	s.keys = newKeyEncoder(target.Schema.Fields, s.key)
	return s
}

// add takes a row of the result.
func (s *store) add(row cell.Cell) error {
	rest := row
	for range s.Schema.Fields {
		_, rest = rest.Cut()
	}
	number := int64(noNumber)
	if last, _ := rest.Cut(); last != nil {
		number = last.Int()
	}
	s.batch.add(row[:len(row)-len(rest)])
	s.numbers = append(s.numbers, number)
	if s.batch.count < batchRows && len(s.batch.cells) < batchBytes {
		return nil
	}
	return s.flush()
}

func (s *store) flush() error {
	if s.batch.count == 0 {
		return nil
	}
	rows, write := s.batch.split(), s.writeCopies
	if s.plan.IsKeyed {
		write = s.writeKeyed
	}
	if err := write(rows); err != nil {
		return err
	}
	s.doneRows += int64(len(rows))
	s.OnRows(s.doneRows)
	s.batch, s.numbers = rowList{cells: s.batch.cells[:0]}, s.numbers[:0]
	return s.sendUpserts()
}

var errNoKeyIndex = errors.New("the view's key index cannot be read")

// findStored returns the seq of the row with each key in the view's last commit, or zero.
func (s *store) findStored(keys *keyList) ([]uint64, error) {
	seqs := make([]uint64, len(keys.ends))
	reader, err := s.Stored.Table()
	if err != nil || countRows(s.Stored, table.Live) == 0 {
		return seqs, err
	}
	finder, ok := reader.Finder()
	if !ok {
		return nil, errNoKeyIndex
	}
	defer finder.Close()
	finder.FindEach(seqs, keys.at)
	return seqs, finder.Err()
}

// fetchStored calls do with some columns of the row of each seq that is not zero, and with its place among the seqs.
func (s *store) fetchStored(seqs []uint64, columns []schema.Field, do func(at int, row cell.Cell)) error {
	var (
		wanted []uint64
		places []int
	)
	for at, seq := range seqs {
		if seq != 0 {
			wanted, places = append(wanted, seq), append(places, at)
		}
	}
	return tableReader{lease: s.Stored, columns: columns}.fetch(s.ctx, wanted, func(i int, row cell.Cell) error {
		do(places[i], row)
		return nil
	})
}

// writeKeyed writes a batch for a view that has one row for each key.
func (s *store) writeKeyed(rows []cell.Cell) error {
	s.batchKeys.reset()
	for _, row := range rows {
		s.batchKeys.bytes = s.keys.append(s.batchKeys.bytes, row, s.key)
		s.batchKeys.end()
	}
	seqs, err := s.findStored(&s.batchKeys)
	if err != nil {
		return err
	}
	isWritten := make([]bool, len(rows))
	for i, number := range s.numbers {
		if s.plan.Grouped != nil {
			s.noteStanding(i, rows[i])
		}
		isWritten[i] = number == 1 // which is also plan.Shown
		switch {
		case s.kind == changedRows && number != 1 && (number != -1 || seqs[i] == 0):
			return ErrOutOfStep
		case isWritten[i]:
			s.seen.add(seqs[i])
		default:
			s.doomed.add(seqs[i])
			seqs[i] = 0
		}
	}
	err = s.fetchStored(seqs, s.Schema.Fields, func(at int, stored cell.Cell) { isWritten[at] = !bytes.Equal(stored, rows[at]) })
	for i := 0; i < len(rows) && err == nil; i++ {
		if isWritten[i] {
			err = s.upsert(s.batchKeys.at(i), rows[i])
		}
	}
	return err
}

// noteStanding keeps the totals of a group of the batch if it is hidden, and else forgets them.
func (s *store) noteStanding(i int, row cell.Cell) {
	if s.hidden.totals == nil {
		return
	}
	var totals cell.Cell
	if s.numbers[i] == plan.Hidden {
		for _, place := range s.plan.Grouped.Totals.Places {
			totals = cell.Append(totals, row.Part(place))
		}
	}
	s.hidden.set(s.batchKeys.at(i), totals)
}

// withStoredTotals returns the rows of Totals.ChangeSQL, each followed by the totals that its group has had.
func (s *store) withStoredTotals(gains []cell.Cell) (both rowList, _ error) {
	if s.plan.Grouped.HasHaving && s.hidden.totals == nil { // they have overflowed during this refresh
		return both, ErrOutOfStep
	}
	var (
		keys    keyList
		columns []schema.Field
		nulls   cell.Cell
		leading []int
	)
	for i := range s.key {
		leading = append(leading, i)
	}
	for _, place := range s.plan.Grouped.Totals.Places {
		columns, nulls = append(columns, s.Schema.Fields[place]), cell.AppendNull(nulls)
	}
	for _, gain := range gains {
		keys.bytes = s.keys.append(keys.bytes, gain, leading)
		keys.end()
	}
	seqs, err := s.findStored(&keys)
	if err != nil {
		return both, err
	}
	var joined cell.Cell
	add := func(at int, totals cell.Cell) {
		joined = append(append(joined[:0], gains[at]...), totals...)
		both.add(joined)
	}
	for at, seq := range seqs {
		if hidden := s.hidden.totals[string(keys.at(at))]; seq == 0 && hidden != nil {
			add(at, hidden)
		} else if seq == 0 {
			add(at, nulls)
		}
	}
	err = s.fetchStored(seqs, columns, add)
	return both, err
}

var errDoesNotFit = errors.New("a row of the query does not fit the view's columns")

func (s *store) upsert(key []byte, row cell.Cell) error {
	if s.builder == nil {
		s.builder = column.NewBuilder(s.Schema, s.batch.count)
	}
	s.value = s.reader.Append(s.value[:0], row)
	if !s.builder.Set(s.value) {
		return errDoesNotFit
	}
	s.builder.End(&s.origin, key)
	s.builtBytes += len(key) + len(row)
	if s.builtBytes < 2*batchBytes {
		return nil
	}
	return s.sendUpserts()
}

func (s *store) sendUpserts() error {
	if s.builder == nil {
		return nil
	}
	rows := s.builder.Finish()
	s.builder, s.builtBytes = nil, 0
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return s.Step.Upsert(rows)
}

// finish writes the last batch, and deletes the rows that have gone.
func (s *store) finish() error {
	if err := s.flush(); err != nil {
		return err
	}
	seen, doomed := s.seen.finish(), s.doomed.finish()
	hasRepeatedKey := s.Step.HasRepeatedKey() || s.seen.hasRepeat
	switch {
	case s.kind == everyRow && hasRepeatedKey:
		return ErrRepeatedKey
	case s.kind == everyRow:
		doomed = s.Stored.Snapshot.Lists[table.Live].Alive()
	case hasRepeatedKey, s.doomed.hasRepeat, s.kind == changedRows && !seen.AndNot(doomed).IsZero():
		return ErrOutOfStep
	}
	return s.Step.Delete(s.ctx, doomed.AndNot(seen), s.origin.TimestampMillis)
}
