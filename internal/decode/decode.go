package decode

import (
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// State is what a table's records have decided so far. Decoding is a pure function of a state and some records, so
// a caller may decode ahead in parallel from the state that it has, and decode again if that state turns out to be
// stale.
type State struct {
	Schema   *schema.Schema
	Decoding schema.DecodeSettings
}

// Result is one batch, decoded from the first of the records that Decode was given.
type Result struct {
	Batch column.Batch
	// Records is how many records went into the batch. Each gave any number of rows, or one reject.
	Records int
	// State is the state after those records. It equals the state given if nothing changed.
	State State
	// Truncate is a record after the batch that clears the table's older rows.
	Truncate *Truncate
	// Unavailable counts the placeholders that had no previous value to take.
	Unavailable int

	// mayCollide is nil, or says of each upsert whether WarnOfCollisions is to check it.
	mayCollide []bool
}

// Consumed returns how many records were decoded, including a truncate.
func (r *Result) Consumed() int {
	if r.Truncate != nil {
		return r.Records + 1
	}
	return r.Records
}

// Previous returns the current row of each canonical key, or nil for a key
// that has none. It reads the columns with the source names, or all if nil.
// If there are several keys it may return column.ErrRowsTooLarge, and is then asked for fewer.
// The rows last until the next call.
type Previous func(keys [][]byte, sources []string) ([]column.Value, error)

// RejectError is a record that cannot be decoded, in a table that pauses on those.
type RejectError struct {
	Partition int32
	Offset    int64
	Reason    string
}

func (e *RejectError) Error() string {
	return fmt.Sprintf("partition %d, offset %d: %s", e.Partition, e.Offset, e.Reason)
}

// SettingsError is a valid record that cannot be applied under the table's settings. Storing it or skipping it
// would leave a wrong row, so the table must stop before it.
type SettingsError struct {
	Partition int32
	Offset    int64
	// Reason names the setting and says what to do. It quotes none of the record.
	Reason string
}

func (e *SettingsError) Error() string {
	return fmt.Sprintf("partition %d, offset %d: %s", e.Partition, e.Offset, e.Reason)
}

// Decode decodes as many of the first records as make one batch, and the caller comes back for the
// rest. All the rows of a record are in one batch. A batch ends:
//
//   - before a record that changes how a column is stored, or that has several rows and changes the
//     schema at all, unless that is the first record. So however the records are split into calls,
//     the table goes through the same sequence of schemas;
//   - after a truncate;
//   - before a record that needs its key's previous row, if previous is nil.
//     Otherwise previous is asked for a bounded number of keys;
//   - when it is as large as Options.Memory allows. If previous is nil, the caller is taken to be
//     decoding ahead, and a very large record is left for the call that has previous;
//   - before a bad record, with PauseOnError. If that is the first record, the error is a *RejectError;
//   - before a record that cannot be applied under the settings. If that is the first record, the
//     error is a *SettingsError.
//
// The result can be empty only if previous is nil. Any other error comes from the registry or from
// previous: nothing was consumed, and the call may be made again.
func (d *Decoder) Decode(ctx context.Context, from State, records []column.Record, previous Previous) (Result, error) {
	c := &call{
		Decoder: d,
		stored:  from.Schema,
		cursors: d.formats.NewCursors(),
		memory:  newAllowance(d.options.Memory, records, previous == nil),
	}
	defer c.memory.release()
	return c.decode(ctx, from, records, previous)
}

// call is what the passes of one call of Decode share.
type call struct {
	*Decoder
	// stored is the schema of the rows that the table has before the call.
	stored  *schema.Schema
	cursors serde.Cursors
	memory  allowance
	given   givenRows
}

// decode makes one pass over the records, or two if a record needs its key's previous row.
func (c *call) decode(ctx context.Context, from State, records []column.Record, previous Previous) (Result, error) {
	p := c.newPass(from, len(records), nil)
	if err := p.consume(ctx, records); err != nil {
		return Result{}, err
	}
	if !p.previous.wanted || previous == nil {
		return p.finish(), nil
	}

	done := p.batch.consumed
	if needs := c.guess.next(len(records) - done); needs != nil {
		rows := c.lookAheadAtKeys(ctx, p.batch.state, records[done:], needs)
		rows.skipped = done
		if rows.records > 0 {
			// An error may come from a row that no record needs, so it is left for the full reading to find.
			result, err := c.decodeWith(ctx, from, records, rows, previous)
			if err == nil && result.Consumed() > done {
				return result, nil
			}
		}
	}
	rows, err := c.lookAhead(ctx, p.batch.state, records[done:])
	if err != nil {
		return Result{}, err
	}
	rows.skipped = done
	return c.decodeWith(ctx, from, records, rows, previous)
}

// decodeWith loads the rows, and makes the second pass. That starts from the first record, since a previous row
// may be one of the batch's own.
func (c *call) decodeWith(
	ctx context.Context, from State, records []column.Record, rows *previousRows, previous Previous,
) (Result, error) {
	c.memory.release() // Reading the rows may wait for a lake, and other tables must not wait for it.
	if err := c.loadPrevious(rows, from.Schema, previous); err != nil {
		return Result{}, err
	}
	records = records[:rows.skipped+rows.records]
	p := c.newPass(from, len(records), rows)
	if err := p.consume(ctx, records); err != nil {
		return Result{}, err
	}
	c.guess.learn(&p.previous)
	return p.finish(), nil
}
