package decode

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

var errExplodeInEvent = errors.New("the path in explode leads into a change event, which is about whole rows: " +
	"remove explode, or set envelope: none to store the events as they are")

const warnNothingToExplode = "explode names a list that some records lack, and each of those is one row as it is: " +
	"if they should have it, check its spelling"

const warnShadowedLate = "an element of the exploded list has a field that the record has too, so the record's now has " +
	"the prefix " + explode.ParentPrefix + ". In earlier rows, the column without the prefix may hold the record's value"

// shapingSettings say how a decoder turns the values of a record into rows.
type shapingSettings struct {
	explode explode.Path
	// valuePins parse the JSON that a value holds as text, before it gives rows. They are nil if none do.
	valuePins *pin.Set
	// storedShaping is what a table stores of those two.
	storedShaping schema.Shaping
}

func (d *Decoder) setUpShaping() error {
	d.storedShaping.Explode = string(d.explode)
	if err := d.masks.FollowExplode(d.explode); err != nil {
		return fmt.Errorf("mask: %w", err)
	}
	return nil
}

// checkShaping reports a setting about the shape of rows that contradicts a table's stored state.
func (d *Decoder) checkShaping(s State) error {
	switch now, stored := d.storedShaping, s.Decoding.Shaping; {
	case s.Decoding.Format == "":
		return nil
	case now.Explode != stored.Explode:
		return schema.CheckSetting("explode", now.Explode, stored.Explode)
	case now.Parsed != stored.Parsed:
		return fmt.Errorf("columns: it has %s for the text that holds the rows, but had %s when the table was built",
			cmp.Or(now.Parsed, "nothing"), cmp.Or(stored.Parsed, "nothing"))
	default:
		return nil
	}
}

// shapingReader holds the buffers that a reader shapes values with.
type shapingReader struct {
	repeats repeatReader
	record  explode.Record
	// spare takes the next form of the reader's values, and then changes places with them.
	spare column.Value
	// row and before are the change's, with their JSON parsed.
	row, before column.Value
}

// shapeValues may replace the reader's values, which have just been decoded.
func (r *reader) shapeValues() error {
	if r.mergesRepeats() && serde.IsJSON(r.record.format) {
		r.values = r.mergeRepeats(r.values)
	}
	if r.valuePins == nil && r.explode == "" {
		return nil
	}
	if r.change.choice.Shaping != r.storedShaping {
		r.choice.Edit().Shaping = r.storedShaping
	}
	if r.valuePins != nil {
		if err := r.parseValues(); err != nil {
			return err
		}
	}
	if r.explode == "" {
		return nil
	}
	// A schema says at that path what the elements' fields are, but no part of it is the whole row.
	r.record.declared.path, r.record.declared.rebuilt = strings.TrimPrefix(string(r.explode), wholeValue), true
	return r.replaceValues(r.appendElements)
}

// replaceValues puts what appendShaped makes of each of the reader's values in its place.
func (r *reader) replaceValues(appendShaped func(dst, v column.Value) (column.Value, error)) (err error) {
	shaped := r.shaping.spare[:0]
	shaped = append(shaped, column.Node{}) // as in the reader's values
	for at := 1; at < len(r.values) && err == nil; at += len(r.values.At(at)) {
		v := r.values.At(at)
		if err = r.scratch.Hold(len(v) * copyBytes); err == nil {
			shaped, err = appendShaped(shaped, v)
		}
	}
	r.values, r.shaping.spare = shaped, r.values
	return err
}

// appendElements appends a value for each element of the list in v.
func (r *reader) appendElements(dst, v column.Value) (column.Value, error) {
	record := &r.shaping.record
	found, err := record.Open(v, r.explode)
	switch {
	case err != nil:
		return dst, err
	case !found:
		r.choice.Warn(warnNothingToExplode)
		return append(dst, v...), nil
	case r.explode == explode.Whole:
		for element := range record.Elements() {
			dst = append(dst, element...)
		}
		return dst, nil
	case r.isInEvent(v, record):
		return dst, errExplodeInEvent
	}
	if err := r.renameShadowed(record); err != nil {
		return dst, err
	}
	for element := range record.Elements() {
		if r.isEnvelope(element) {
			dst = append(dst, element...) // Its row is within it, and other fields would only disguise it.
		} else if dst, err = record.AppendRow(dst, element, &r.scratch); err != nil {
			return dst, err
		}
	}
	return dst, nil
}

// renameShadowed keeps the record's own fields apart from its elements', and stores which those are.
func (r *reader) renameShadowed(record *explode.Record) error {
	earlier := r.choice.Shadowed
	all, err := record.RenameShadowed(earlier, &r.scratch)
	if all == earlier {
		return err
	}
	if r.choice.Format != "" {
		r.choice.Warn(warnShadowedLate)
	}
	r.choice.Edit().Shadowed = all
	return err
}

// isInEvent reports whether the list that v has is a part of a change event. A batch of events, which
// would be read without explode too, is none.
func (r *reader) isInEvent(v column.Value, record *explode.Record) bool {
	_, err := r.readEvents(v)
	hasEvents := err == nil && len(r.events.list) > 0
	r.events.list = r.events.list[:0]
	for first := range record.Elements() {
		return hasEvents && !r.isEnvelope(first)
	}
	return hasEvents
}

// isEnvelope reports whether v is a CDC tool's wrapping, sound or not, and so is no row itself.
func (r *reader) isEnvelope(v column.Value) bool {
	if v[0].Kind != schema.Struct {
		return false
	}
	plain, err := r.readEvents(v)
	flat := err == nil && len(r.events.list) == 1 && r.events.list[0].Flat
	r.events.list = r.events.list[:0]
	return !plain && !flat
}
