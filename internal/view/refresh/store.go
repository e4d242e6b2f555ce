package refresh

import (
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
	// placeOfHash is reused by each call of countCopies.
	placeOfHash map[rowHash]int
	doneRows    int64

	// seen has the stored rows whose keys the result has, and toDelete those that it takes away.
	seen, toDelete seqSet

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
	seen, toDelete := s.seen.finish(), s.toDelete.finish()
	hasRepeatedKey := s.Step.HasRepeatedKey() || s.seen.hasRepeat
	switch {
	case s.kind == everyRow && hasRepeatedKey:
		return ErrRepeatedKey
	case s.kind == everyRow:
		toDelete = s.Stored.Snapshot.Lists[table.Live].Alive()
	case hasRepeatedKey, s.toDelete.hasRepeat, s.kind == changedRows && !seen.AndNot(toDelete).IsZero():
		return ErrOutOfStep
	}
	return s.Step.Delete(s.ctx, toDelete.AndNot(seen), s.origin.TimestampMillis)
}
