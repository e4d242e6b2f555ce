// Package decode turns records into batches of rows, as docs/records.md describes.
//
// A record passes through three steps. A reader decodes its key and value, in
// whatever format, to changes: mostly one. A change takes what it lacks from its
// key's previous row, and is converted as the settings say. A run then adds it to
// the batch, widening the schema if it must. docs/architecture.md names the parts.
package decode

import (
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// State is what the records so far have settled. Decoding is a pure function
// of a state and some records, so a caller may decode ahead in parallel from
// the state that it has, and decode again if that turns out to be old.
type State struct {
	Schema   *schema.Schema
	Decoding schema.DecodeSettings
}

// Result is the outcome of a leading run of records.
type Result struct {
	Batch column.Batch
	// Records is how many records gave the batch. Each gave any number of rows, or one reject.
	Records int
	// State follows the run. It equals the state given if nothing changed.
	State State
	// Truncate is a record after the batch that clears the table's older rows.
	Truncate *Truncate
	// Unavailable counts the placeholders that had no previous value to take.
	Unavailable int

	// mayCollide is nil, or says of each upsert whether WarnOfCollisions is to check it.
	mayCollide []bool
}

// Consumed returns how many records the run had, with its truncate.
func (r *Result) Consumed() int {
	if r.Truncate != nil {
		return r.Records + 1
	}
	return r.Records
}

// Previous returns the current row of each canonical key, or nil for a key
// that has none. It reads the columns with the source names, or all if nil.
// If there are several keys it may return column.ErrRowsTooLarge, and is then asked for fewer.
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

// SettingsError is a sound record that the table's settings cannot carry. To store
// it, or to pass over it, would leave a wrong row, so the table must stop before it.
type SettingsError struct {
	Partition int32
	Offset    int64
	// Reason names the setting and the way out. It quotes none of the record.
	Reason string
}

func (e *SettingsError) Error() string {
	return fmt.Sprintf("partition %d, offset %d: %s", e.Partition, e.Offset, e.Reason)
}

// Decode decodes a leading run of records, and the caller comes back for the
// rest. All the rows of a record are in one batch. A run ends:
//
//   - before a record that changes how a column is stored, unless that is its
//     first, so every split of the records walks the same sequence of schemas.
//     So it does before a record with several rows that changes the schema at all;
//   - after a truncate;
//   - before a record that needs its key's previous row, if previous is nil.
//     Otherwise it takes one answer of previous, for a bounded number of keys;
//   - when its batch is as large as Options.Memory allows. If previous is nil the
//     call is taken to be ahead of its turn, and leaves a very large record to that;
//   - before a bad record, with PauseOnError. If that is the first, the error
//     is a *RejectError;
//   - before a record that the settings cannot carry. If that is the first, the
//     error is a *SettingsError.
//
// A run has no records only if previous is nil. Any other error is the registry's or
// that of previous: nothing was consumed, and the call may be made again.
func (d *Decoder) Decode(ctx context.Context, from State, records []column.Record, previous Previous) (Result, error) {
	c := &call{
		stored:  from.Schema,
		Decoder: d,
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
}

func (d *call) decode(ctx context.Context, from State, records []column.Record, previous Previous) (Result, error) {
	r := d.newRun(from, len(records), nil)
	if err := r.consume(ctx, records); err != nil {
		return Result{}, err
	}
	if !r.wantsPrevious || previous == nil {
		return r.finish(), nil
	}

	// The run starts over, since its own rows may be the previous ones.
	done := r.taken
	rows, err := d.lookAhead(ctx, r.state, records[done:])
	if err != nil {
		return Result{}, err
	}
	d.memory.release() // Reading the rows may wait for a lake, and other tables must not.
	if err := d.load(rows, from.Schema, previous); err != nil {
		return Result{}, err
	}
	ahead := rows.records
	r = d.newRun(from, done+ahead, rows)
	if err := r.consume(ctx, records[:done+ahead]); err != nil {
		return Result{}, err
	}
	return r.finish(), nil
}
