package decode

import (
	"context"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// A record may hold several changes: a list of rows, lines of JSON, or an update that moves a row to another key.
// Its rows are always in one batch, so that they are committed together with its offset, and if one of them is bad
// the whole record is a reject.

var errTruncateAmongRows = errors.New("a truncate must be the only event of its record")

const warnSharedKey = "a record holds several rows under one key, and the table keeps only the last of them: " +
	"name the rows' key columns in key, or set mode: append, and run `frazil rebuild`"

// acceptMultiRow accepts all the changes of the open record or none. first is the first of them.
//
// Such a record may change the schema only if it is the first of its batch. Its rows so far are then dropped, its
// other changes widen the schema further, and it is read again under the schema that holds them all.
func (p *pass) acceptMultiRow(ctx context.Context, first *change) error {
	p.batch.inMultiRowRecord = true
	defer func() { p.batch.inMultiRowRecord, p.batch.outgrown = false, false }()
	start := p.batch.savepoint()
	if loaded := p.previous.loaded; loaded != nil {
		loaded.savepoint()
	}
	for {
		p.batch.outgrown = false
		err := p.acceptRest(ctx, first)
		if err == nil && !p.batch.outgrown {
			p.batch.size.add(len(p.batch.ops)-p.batch.earlierRows, p.scratch.Used())
			return nil
		}
		wider := p.batch.state.Schema
		p.rollBack(start)
		if err == nil {
			p.batch.setSchema(wider)
			first, err = p.reader.first(ctx, p.record.Record, &p.batch.state.Decoding, wider.Lineage)
			if err != nil {
				p.rollBack(start)
			}
		}
		if err != nil {
			return p.inRow(err)
		}
	}
}

func (p *pass) acceptRest(ctx context.Context, c *change) (err error) {
	for c != nil && err == nil {
		if c.truncate {
			return errTruncateAmongRows
		}
		if p.record.changes == 2 && c.event.Op == envelope.None && c.decoding.Mode == schema.Keyed &&
			len(p.options.Key) == 0 && p.options.mergeSetting() == "" {
			p.decoding.Warn(warnSharedKey)
		}
		if err := p.acceptChange(c); err != nil {
			return err
		}
		// A few bytes may stand for a row, which has a cell in every column.
		if err := p.scratch.Hold(p.batch.size.rowCells * column.MaxCellBytes * 2); err != nil {
			return err
		}
		c, err = p.reader.next(ctx, &p.batch.state.Decoding)
	}
	return err
}

// inRow adds to an error which row of the record it is about, if the record has several.
func (p *pass) inRow(err error) error {
	if p.record.changes == 0 || p.record.changes == 1 && !p.reader.hasMore() {
		return err
	}
	return fmt.Errorf("row %d of the record: %w", p.record.changes, err)
}

// rollBack undoes all that the current record has done since the savepoint.
func (p *pass) rollBack(to savepoint) {
	if p.batch.state.Schema != to.state.Schema {
		p.fitter.forgetDeclarations()
	}
	p.batch.rollBack(to)
	if loaded := p.previous.loaded; loaded != nil {
		loaded.rollBack()
	}
}
