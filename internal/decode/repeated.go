package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/json"
)

// A JSON object may name a field twice. Of values that agree the last is kept, and so it is of any
// others under on_repeated_field: last. Other repeats are left in the value, and whatever would have to
// choose between them fails with column.ErrRepeated.
//
// A builder notices a repeat at no cost. So a run first reads a record without looking for
// any, and reads it again with its repeats merged only if that fails.

const repeatedWayOut = ", with different values: set on_repeated_field: last to keep the last"

// errRepeatedInMasked names no field, since a name may be the key of a map.
var errRepeatedInMasked = errors.New(column.ErrRepeatedField.Error() + repeatedWayOut)

// repeatReader holds what a reader finds and merges repeated fields with.
type repeatReader struct {
	// assumesNone is set during the first reading of a record.
	assumesNone bool
	// disagreed is set once a repeat has been left in.
	disagreed      bool
	finder         column.RepeatFinder
	merger         json.RepeatMerger
	earlier, later []byte
}

// acceptMergingRepeats is accept, with a second reading for a record that turns out to repeat a field.
func (r *run) acceptMergingRepeats(ctx context.Context, rec *column.Record) error {
	m := &r.shaping.repeats
	// No builder sees the fields within a hash, and a table that keeps the last value expects repeats.
	m.assumesNone, m.disagreed = r.masks == nil && !r.options.KeepLastRepeated, false
	err := r.accept(ctx, rec)
	if err == nil {
		return nil
	}
	if m.assumesNone && errors.Is(err, column.ErrRepeated) {
		m.assumesNone = false
		err = r.accept(ctx, rec)
	}
	switch {
	case !m.disagreed || !errors.Is(err, column.ErrRepeated):
		return err
	case r.masks != nil:
		return errRepeatedInMasked
	default:
		return fmt.Errorf("%w%s", err, repeatedWayOut)
	}
}

func (r *reader) mergesRepeats() bool { return !r.shaping.repeats.assumesNone }

// checkEnvelopeRepeats fails if the struct v, whose events have been read, repeats a field that decides
// what they do. A builder sees only their rows.
func (r *reader) checkEnvelopeRepeats(v column.Value) error {
	if r.record.declared.plan != nil {
		return nil // Serializers write each field of a schema once.
	}
	finder, events := &r.shaping.repeats.finder, r.events.list
	usesOldRow := len(r.options.Key) > 0 || r.options.accumulates()
	if len(events) == 1 && (events[0].RowPath == "after" || events[0].Flat) && !usesOldRow {
		return finder.CheckFields(v)
	}
	return finder.Check(v)
}

// mergeRepeats merges the repeated fields of some values in place, and returns what is left of them.
func (r *reader) mergeRepeats(values column.Value) column.Value {
	return r.shaping.repeats.merger.Merge(values, r.dropsRepeat)
}

func (r *reader) dropsRepeat(earlier, later column.Value) bool {
	drops := r.options.KeepLastRepeated || r.agree(earlier, later)
	if !drops {
		r.shaping.repeats.disagreed = true
	}
	return drops
}

// agree compares two values as keys are compared: the order of fields and the spelling of numbers do not count.
func (r *reader) agree(earlier, later column.Value) bool {
	if len(earlier) != len(later) {
		return false
	}
	m := &r.shaping.repeats
	var earlierOK, laterOK bool
	m.earlier, earlierOK = canonical.AppendExact(m.earlier[:0], earlier, &r.scratch)
	m.later, laterOK = canonical.AppendExact(m.later[:0], later, &r.scratch)
	return earlierOK && laterOK && bytes.Equal(m.earlier, m.later)
}
