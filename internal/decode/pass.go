package decode

import (
	"context"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/merge"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

// pass goes once over some records, and builds one batch of them. A record either adds all its rows and advances
// the state, or is one reject and changes nothing else.
type pass struct {
	*workspace
	reader   *reader
	previous previousLookup
	preparer rowPreparer
	merger   merge.Merger
	migrator migrator
	fitter   schemaFitter
	batch    batchBuilder
	// direct is nil if every record must go through all the steps.
	direct *directReader

	truncate *Truncate
	// bare is the current record without its key, value and headers, for a masked table.
	bare column.Record
}

// errEndOfBatch ends the batch before a record, which may be valid, and leaves that to the next call of Decode.
var errEndOfBatch = errors.New("end of the batch")

// newPass returns a pass over so many records. previous is nil if no previous rows have been read.
func (c *call) newPass(from State, records int, previous *previousRows) *pass {
	from.Decoding.Mask = c.masks.ID()
	r := c.newReader()
	w := &r.workspace
	p := &pass{workspace: w, reader: r, batch: newBatchBuilder(from, records, c.memory.batch)}
	p.previous = previousLookup{workspace: w, batch: &p.batch, loaded: previous}
	p.preparer.reset(r, &p.previous)
	p.migrator = migrator{workspace: w, batch: &p.batch, previous: previous}
	p.fitter = schemaFitter{
		workspace: w, batch: &p.batch, keys: &r.keys, migrator: &p.migrator, declarations: map[declaration]bool{},
	}
	if c.readsDirectly && previous == nil {
		p.direct = newDirectReader(r, &p.batch)
	}
	return p
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[plan.Refusal](err)
	return ok
}

// consume accepts or rejects each record, until the batch must end.
func (p *pass) consume(ctx context.Context, records []column.Record) error {
	for i := 0; i < len(records) && p.truncate == nil; i++ {
		rec := &records[i]
		p.given.moveTo(i)
		p.batch.earlierRows = len(p.batch.ops)
		if p.batch.wouldOverflow(len(rec.Value)) {
			return nil
		}
		// A table with imported rows has columns before its first record has shown the format.
		if p.direct != nil && p.batch.state.Decoding.Format != "" && p.direct.accept(ctx, rec) {
			p.batch.consumed++
			continue
		}
		switch err := p.acceptWithEnoughMemory(ctx, rec); {
		case err == nil:
		case errors.Is(err, errEndOfBatch):
			return nil
		case registry.IsOutage(ctx, err):
			return errors.Join(ctx.Err(), err)
		case isRefusal(err) && i == 0:
			return &SettingsError{Partition: rec.Partition, Offset: rec.Offset, Reason: err.Error()}
		case isRefusal(err):
			return nil
		case !p.options.PauseOnError:
			p.reject(rec, err)
		case i > 0:
			return nil
		default:
			return &RejectError{Partition: rec.Partition, Offset: rec.Offset, Reason: p.reason(err)}
		}
		if p.truncate == nil {
			p.batch.consumed++
		}
	}
	return nil
}

// acceptWithEnoughMemory is accept, with as much memory as the record needs and may have.
func (p *pass) acceptWithEnoughMemory(ctx context.Context, rec *column.Record) error {
	for {
		err := p.acceptMergingRepeats(ctx, rec)
		switch {
		case err == nil || !p.scratch.Exceeded():
			return err
		case int64(p.memory.limit()) == p.options.Memory.Size():
			return p.tooLarge(len(rec.Key) + len(rec.Value))
		case p.memory.limit() == p.memory.most:
			return errEndOfBatch // This call is decoding ahead, and a later one may take more memory.
		}
		// The buffers that have grown must not be held while waiting.
		needed := p.scratch.Used()
		p.reader.reset(p.call)
		p.preparer.reset(p.reader, &p.previous)
		if err := p.memory.raise(ctx, needed); err != nil {
			return err
		}
		p.scratch.Limit = p.memory.limit()
	}
}

// acceptMergingRepeats is accept, with a second reading for a record that turns out to repeat a field.
func (p *pass) acceptMergingRepeats(ctx context.Context, rec *column.Record) error {
	m := &p.reader.repeats
	// No builder sees the fields within a hash, and a table that keeps the last value expects repeats.
	m.assumesNone = p.masks == nil && !p.options.KeepLastRepeated
	m.disagreed = false
	err := p.accept(ctx, rec)
	if err == nil {
		return nil
	}
	if m.assumesNone && errors.Is(err, column.ErrRepeated) {
		m.assumesNone = false
		err = p.accept(ctx, rec)
	}
	switch {
	case !m.disagreed || !errors.Is(err, column.ErrRepeated):
		return err
	case p.masks != nil:
		return errRepeatedInMasked
	default:
		return fmt.Errorf("%w%s", err, repeatedAdvice)
	}
}

// accept adds the rows of a record to the batch.
func (p *pass) accept(ctx context.Context, rec *column.Record) error {
	c, err := p.reader.first(ctx, rec, &p.batch.state.Decoding, p.batch.state.Schema.Lineage)
	switch {
	case err != nil:
		return p.inRow(err)
	case c == nil:
		p.batch.state.Decoding.Envelopes.Dropped = p.change.decoding.Envelopes.Dropped
		return nil
	case p.reader.hasMore():
		return p.acceptMultiRow(ctx, c)
	case c.truncate:
		p.acceptTruncate(c)
		return nil
	}
	if err := p.acceptChange(c); err != nil {
		return err
	}
	p.batch.size.add(1, p.scratch.Used())
	return nil
}

// acceptChange adds the change's row to the batch. If it fails, nothing has changed.
func (p *pass) acceptChange(c *change) error {
	rec := p.record.Record
	previous, err := p.previous.previousOf(c, rec.Partition)
	if err == nil && previous != nil {
		previous, err = p.migrator.migratePrevious(c, previous)
	}
	if err != nil {
		return err
	}
	if c.leavesKey() {
		if moves, err := p.preparer.moves.confirm(c, previous); !moves || err != nil {
			return err
		}
	}
	unavailable, err := p.preparer.prepare(c, previous, &p.batch.columns)
	if err != nil {
		return err
	}
	if c.merges {
		if c.row, err = p.merger.Merge(p.batch.state.Schema, p.options.mergeRules, c.row, previous); err != nil {
			return err
		}
	}
	if p.options.OrderBy != "" {
		if err := p.fitter.checkOrder(c); err != nil {
			return err
		}
	}
	if err := p.fitter.fit(c); err != nil {
		return err
	}

	checkCollision := c.decoding.Sources.Several && mayCollide(p.workspace, c)
	p.batch.endRow(c, p.storable(rec), checkCollision)
	p.batch.unavailable += unavailable
	if loaded := p.previous.loaded; loaded != nil {
		loaded.update(c, p.batch.consumed, rec.Partition, p.batch.inMultiRowRecord)
	}
	return nil
}

// acceptTruncate ends the batch with the change, which is a truncate. If nothing tells which rows that applies to,
// it clears none.
func (p *pass) acceptTruncate(c *change) {
	scoper := truncateScoper{originTracker: &p.reader.resolver.origins, schema: p.batch.state.Schema}
	if scope, ok := scoper.scopeOf(c); ok {
		pending := *c.decoding.DecodeSettings
		pending.Envelopes.Dropped = p.batch.state.Decoding.Envelopes.Dropped
		p.truncate = &Truncate{
			Record: p.record.Record, Scope: scope, EventNanos: c.event.ProcessedNanos, Pending: pending,
		}
	}
	p.batch.state.Decoding = *c.decoding.DecodeSettings
}

// storable returns what the table may store of a record beside its row.
func (p *pass) storable(rec *column.Record) *column.Record {
	if p.masker == nil {
		return rec
	}
	p.bare = column.Record{Partition: rec.Partition, Offset: rec.Offset, TimestampMillis: rec.TimestampMillis}
	return &p.bare
}

func (p *pass) reject(rec *column.Record, cause error) {
	if p.given.current != nil && p.masker == nil {
		rec = p.given.rejected(rec)
	}
	rec, key, note := trimReject(p.storable(rec), p.change.key, p.options.Memory.Size())
	p.batch.size.estimate += len(note) + len(key) + len(cause.Error())
	p.batch.addReject(rec, key, p.reason(cause)+note)
}

// reason returns the reason to give for a reject.
func (p *pass) reason(cause error) string {
	if p.given.current != nil {
		return column.RowReason + p.describe(cause)
	}
	return p.describe(cause)
}

// describe returns the text of an error. In a masked table it names no inner field.
func (p *pass) describe(cause error) string {
	if p.masker == nil {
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

func (p *pass) finish() Result {
	result := p.batch.finish()
	result.Batch.Convert = p.migrator.storedConversion()
	result.Truncate = p.truncate
	return result
}
