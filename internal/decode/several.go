package decode

import (
	"context"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// A record may hold several changes: a list of rows, lines of JSON, or an update that moves a row to
// another key. Its rows are always in one batch, so that they are committed together with its offset,
// and if one of them is bad the whole record is a reject.

var errTruncateAmongRows = errors.New("a truncate must be the only event of its record")

const warnSharedKey = "a record holds several rows under one key, and the table keeps only the last of them: " +
	"name the rows' key columns in key, or set mode: append, and run `frazil rebuild`"

// acceptSeveral accepts all the changes of the open record or none. first is the first of them.
//
// Only the first record of a run may change the schema. Its rows so far are then dropped, its other
// changes widen the schema further, and it is read again under the schema that holds them all.
func (r *run) acceptSeveral(ctx context.Context, first *change) error {
	r.several = true
	defer func() { r.several, r.outgrown = false, false }()
	start := r.mark()
	for {
		r.outgrown = false
		err := r.acceptRest(ctx, first)
		if err == nil && !r.outgrown {
			r.size.add(len(r.ops)-r.earlierRows, r.scratch.Used())
			return nil
		}
		wider := r.state.Schema
		r.takeBack(start)
		if err == nil {
			r.setSchema(wider)
			if first, err = r.first(ctx, r.record.Record, &r.state.Decoding, wider.Lineage); err != nil {
				r.takeBack(start)
			}
		}
		if err != nil {
			return r.inRow(err)
		}
	}
}

func (r *run) acceptRest(ctx context.Context, c *change) (err error) {
	for c != nil && err == nil {
		if c.truncate {
			return errTruncateAmongRows
		}
		if r.record.changes == 2 && c.event.Op == envelope.None && c.choice.Mode == schema.Keyed &&
			len(r.options.Key) == 0 && r.options.mergeSetting() == "" {
			r.choice.Warn(warnSharedKey)
		}
		if err := r.acceptChange(c); err != nil {
			return err
		}
		// A few bytes may stand for a row, which has a cell in every column.
		if err := r.scratch.Hold(r.size.rowCells * column.MaxCellBytes * 2); err != nil {
			return err
		}
		c, err = r.next(ctx, &r.state.Decoding)
	}
	return err
}

// inRow says which row of a record with several an error is about.
func (r *run) inRow(err error) error {
	if r.record.changes == 0 || r.record.changes == 1 && !r.hasMore() {
		return err
	}
	return fmt.Errorf("row %d of the record: %w", r.record.changes, err)
}

// mark is how far a run had come before a record.
type mark struct {
	state       State
	rows        [schema.Reject]int
	unavailable int
}

func (r *run) mark() mark {
	m := mark{state: r.state, unavailable: r.unavailable}
	for op, b := range r.builders[:schema.Reject] {
		if b != nil {
			m.rows[op] = b.Len()
		}
	}
	if r.previous != nil {
		r.previous.mark()
	}
	return m
}

// takeBack undoes all that the current record has done since the mark.
func (r *run) takeBack(m mark) {
	for op, rows := range m.rows {
		if rows == 0 {
			r.builders[op] = nil
		} else {
			r.builders[op].Truncate(rows)
		}
	}
	if r.state.Schema != m.state.Schema {
		r.setSchema(m.state.Schema)
		r.forgetDeclarations()
	}
	r.state, r.ops, r.unavailable = m.state, r.ops[:r.earlierRows], m.unavailable
	if r.previous != nil {
		r.previous.takeBack()
	}
}
