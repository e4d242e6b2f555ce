package icebergfeed

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed/icebergfeed/source"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/schema"
)

// trial decodes the first imported rows and the first records in memory, to find out whether they make one table.
type trial struct {
	*Feed
	state    kafkafeed.TopicState
	snapshot *source.Snapshot
	maker    *rowMaker
	rows     []column.Value
	sample
	// alone is what the records give without the imported rows, and without masks.
	alone outcome
}

// try returns how the imported rows get their keys, or a fault if they do not fit the topic or the settings.
func (f *Feed) try(
	ctx context.Context, topic kafkafeed.TopicState, offsets []int64, snapshot *source.Snapshot,
) (_ keyPlan, err error) {
	t := &trial{Feed: f, state: topic, snapshot: snapshot, maker: newRowMaker(snapshot.Columns, keyPlan{})}
	if t.rows, err = snapshot.FirstRows(ctx); err != nil {
		return keyPlan{}, f.sourceFault(err)
	}
	if t.sample, err = f.sampleTopic(ctx, topic, offsets); err != nil {
		return keyPlan{}, err
	}
	for _, step := range []func(context.Context) error{t.decideMode, t.decideKeys, t.decodeTogether, t.compareKeys} {
		if err := step(ctx); err != nil {
			return keyPlan{}, err
		}
	}
	return t.maker.keys, nil
}

// newDecoder returns a decoder that stops at nothing, so that the trial sees all that happens.
func (t *trial) newDecoder(isMasked bool) (*decode.Decoder, error) {
	options := t.settings.Decode
	options.Replay, options.PauseOnError, options.RejectConflicts = true, false, false
	if !isMasked {
		options.Mask = nil
	}
	return t.state.NewDecoder(options)
}

// decideMode finds out whether the table is keyed, which its first record would otherwise decide.
func (t *trial) decideMode(ctx context.Context) error {
	decoder, err := t.newDecoder(false)
	if err != nil {
		return err
	}
	if t.alone, err = tryRecords(ctx, decoder, decode.State{Schema: schema.New()}, t.records); err != nil {
		return err
	}
	options, decoding := &t.settings.Decode, t.alone.state.Decoding
	isKeyed := decoder.Keyed(decoding)
	t.maker.keys.IsKeyed = isKeyed
	switch isGuess := !isKeyed && options.Mode == schema.Undecided; {
	case isGuess && decoding.Mode == schema.Undecided:
		return t.faultf("%s, so nothing shows whether the table is keyed. Set key, or mode: append", t.whyNoRows(ctx))
	case isGuess && t.state.Cleanup.Denied != nil:
		return t.faultf("cannot tell whether topic %s is compacted: %v, or set the table's mode",
			t.topic, t.state.Cleanup.Denied)
	case isGuess && len(t.tombstones) > 0:
		return t.faultf("topic %s has tombstones, but the table would keep every row and ignore them (%s). "+
			"Set mode: keyed, or mode: append if that is meant", t.topic, decoding.Why)
	case !isKeyed && t.settings.StartFrom.Position.IsZero():
		return t.faultf("the table keeps every row (%s), so it would have twice any record that the imported rows "+
			"have too. Say where to go on in start_from.offsets or start_from.timestamp, or set key",
			cmp.Or(decoding.Why, "mode is set"))
	case !options.MayReadTwice() && t.settings.StartFrom.Position.IsZero():
		return t.faultf("under the table's merge rule a record must not be read twice. " +
			"Say where to go on in start_from.offsets or start_from.timestamp")
	default:
		return nil
	}
}

// whyNoRows says why the topic's first records gave no row. Only a decoder with
// the table's masks keeps personal data out of a reject's reason.
func (t *trial) whyNoRows(ctx context.Context) string {
	if decoder, err := t.newDecoder(true); err == nil {
		o, err := tryRecords(ctx, decoder, decode.State{Schema: schema.New()}, t.records)
		if err == nil && len(o.reasons) > 0 {
			return "the first records of topic " + t.topic + " are rejects (" + o.reasons[0] + ")"
		}
	}
	return "topic " + t.topic + " has no record with a row yet"
}

// makeRows returns the first imported rows for the decoder.
func (t *trial) makeRows() ([]decode.Row, error) {
	copies := make([]column.Value, len(t.rows))
	for i, row := range t.rows {
		copies[i] = slices.Clone(row)
	}
	rows, err := t.maker.make(copies, nil)
	if err != nil {
		return nil, t.faultf("%v", err)
	}
	return rows, nil
}

// decodeInTurn decodes the rows, and then the records into the table that those have made.
func (t *trial) decodeInTurn(
	ctx context.Context, rows []decode.Row, isMasked bool,
) (ofRows, ofRecords outcome, err error) {
	decoder, err := t.newDecoder(isMasked)
	if err == nil {
		ofRows, err = tryRows(ctx, decoder, rows)
	}
	if err == nil {
		ofRecords, err = tryRecords(ctx, decoder, ofRows.state, t.records)
	}
	return ofRows, ofRecords, err
}

// decodeTogether checks that the table would take both the rows and the records, and keep its columns' types.
func (t *trial) decodeTogether(ctx context.Context) error {
	rows, err := t.makeRows()
	if err != nil {
		return err
	}
	imported, both, err := t.decodeInTurn(ctx, slices.DeleteFunc(rows, t.hasNullKey), true)
	if err != nil {
		return err
	}
	if imported.upserts == 0 && len(imported.reasons) > 0 {
		return t.faultf("its first rows would all be rejects (%s). Its columns are %.500s. Correct the table's settings",
			strings.TrimPrefix(imported.reasons[0], column.RowReason), t.maker.columns)
	}
	for _, reason := range both.reasons {
		if _, mismatch, found := strings.Cut(reason, decode.KeyMismatch); found {
			return t.faultf("%s%s", decode.KeyMismatch, mismatch)
		}
	}
	if both.upserts == 0 && len(both.reasons) > 0 && !both.state.Decoding.HoldsEvents() {
		return t.faultf("the first records of topic %s would all be rejects (%s). Correct the table's settings",
			t.topic, both.reasons[0])
	}
	if err := t.checkTombstones(ctx, both.state); err != nil {
		return err
	}
	return t.checkTypes(imported.state.Schema.Type(), both.state.Schema.Type())
}

// checkTombstones refuses a key that no tombstone has, since no row would ever be deleted.
// Change events need no tombstones, because they carry their own deletes.
func (t *trial) checkTombstones(ctx context.Context, state decode.State) error {
	if len(t.tombstones) == 0 || !t.maker.keys.IsKeyed || state.Decoding.HoldsEvents() {
		return nil
	}
	decoder, err := t.newDecoder(true)
	if err != nil {
		return err
	}
	o, err := tryRecords(ctx, decoder, state, t.tombstones)
	if err != nil || len(o.reasons) < len(t.tombstones) {
		return err
	}
	return t.faultf("the first tombstones of topic %s would all be rejects (%s), and delete nothing. "+
		"To key the table by its records' own keys, set mode: keyed in place of key", t.topic, o.reasons[0])
}

// hasNullKey reports whether a row has a null in a column of the key. That says nothing about the settings.
func (t *trial) hasNullKey(row decode.Row) bool {
	isNull := func(name string) bool {
		isIt := func(f schema.Field) bool { return f.Source == name }
		return row.Value.Field(name) == nil && slices.ContainsFunc(t.maker.columns.Fields, isIt)
	}
	return t.maker.keys.Form != nil && row.Key == nil || slices.ContainsFunc(t.settings.Decode.Key, isNull)
}

// checkTypes refuses records that would turn an imported column into text.
func (t *trial) checkTypes(imported, both schema.Type) error {
	for _, c := range schema.FindConflicts(imported, both) {
		if c.Want.Kind != schema.String {
			continue
		}
		seen := kindAt(t.alone.state.Schema.Type(), c.Path)
		return t.faultf("column %.200q is of type %.200s there, but the records have values of type %s that do not "+
			"convert to that by themselves, so it would turn into text. Say how to read both, as in "+
			"columns: {%.200[1]q: %[4]s}", c.Path, c.Have, seen, decode.SuggestType(c.Have, seen))
	}
	return nil
}

// kindAt returns the kind of the values at a dotted path, which passes through lists and maps.
func kindAt(t schema.Type, path string) schema.Kind {
	if t.Kind == schema.List || t.Kind == schema.Map {
		return kindAt(t.Fields[len(t.Fields)-1].Type, path)
	}
	for _, f := range t.Fields {
		if inner, isWithin := strings.CutPrefix(path, f.Source+"."); isWithin {
			return kindAt(f.Type, inner)
		} else if f.Source == path {
			return kindAt(f.Type, "")
		}
	}
	return t.Kind
}
