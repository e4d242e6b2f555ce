package decode

import (
	"context"
	"errors"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

var errExplodeInEvent = errors.New("the path in explode leads into a change event, which is about whole rows: " +
	"remove explode, or set envelope: none to store the events as they are")

const warnNothingToExplode = "explode names a list that some records lack, and each of those is one row as it is: " +
	"if they should have it, check its spelling"

const warnShadowedLate = "an element of the exploded list has a field that the record has too, so the record's " +
	"now has the prefix " + explode.ParentPrefix + ". In earlier rows, the column without the prefix " +
	"may hold the record's value"

// valueReader decodes a record's value, and reshapes it as the settings say: it parses a value that is JSON text,
// and explodes a list into one value for each element.
type valueReader struct {
	*workspace
	decoded serde.ValueReader
	repeats *repeatMerger
	events  *eventReader

	// list holds one spare node, and then the record's values one after another. Most records
	// have one value, which gives one change.
	list column.Value
	// spare takes the next form of list, and then changes places with it.
	spare    column.Value
	exploded explode.Record
}

func (r *valueReader) read(ctx context.Context, rec *column.Record) (err error) {
	r.list, err = r.decoded.Append(ctx, r.list, rec)
	r.record.format = r.decoded.Format
	r.record.tombstone = r.decoded.Tombstone
	r.record.declared.plan = r.decoded.Plan
	if err != nil || r.record.tombstone {
		return err
	}
	return r.reshape()
}

// reshape may replace the values, which have just been decoded.
func (r *valueReader) reshape() error {
	if r.repeats.isEnabled() && serde.IsJSON(r.record.format) {
		r.list = r.repeats.merge(r.list)
	}
	if r.valueOverrides == nil && r.explode == "" {
		return nil
	}
	if r.change.decoding.Shaping != r.storedShaping {
		r.decoding.Edit().Shaping = r.storedShaping
	}
	if r.valueOverrides != nil {
		if err := r.parseValues(); err != nil {
			return err
		}
	}
	if r.explode == "" {
		return nil
	}
	// A schema says at that path what the elements' fields are, but no part of it is the whole row.
	r.record.declared.path = strings.TrimPrefix(string(r.explode), wholeValue)
	r.record.declared.rebuilt = true
	return r.replaceValues(r.appendElements)
}

// parseValues parses the JSON text that is the whole of each value, or that is on the path to its exploded list.
func (r *valueReader) parseValues() error {
	parser := override.JSONParser{Scratch: &r.scratch}
	err := r.replaceValues(func(dst, v column.Value) (column.Value, error) {
		return parser.Append(dst, v, r.valueOverrides)
	})
	if err != nil {
		return err
	}
	if p := r.record.declared.plan; p != nil && p.Type.Kind != schema.Struct {
		r.record.declared.plan = nil // It declares only the text.
	}
	if r.repeats.isEnabled() {
		r.list = r.repeats.merge(r.list)
	}
	return nil
}

// replaceValues replaces each value by what appendShaped makes of it.
func (r *valueReader) replaceValues(appendShaped func(dst, v column.Value) (column.Value, error)) (err error) {
	shaped := r.spare[:0]
	shaped = append(shaped, column.Node{}) // the spare node
	for at := 1; at < len(r.list) && err == nil; at += len(r.list.At(at)) {
		v := r.list.At(at)
		if err = r.scratch.Hold(len(v) * copyBytes); err == nil {
			shaped, err = appendShaped(shaped, v)
		}
	}
	r.list, r.spare = shaped, r.list
	return err
}

// appendElements appends a value for each element of the list in v.
func (r *valueReader) appendElements(dst, v column.Value) (column.Value, error) {
	record := &r.exploded
	found, err := record.Open(v, r.explode)
	switch {
	case err != nil:
		return dst, err
	case !found:
		r.decoding.Warn(warnNothingToExplode)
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

// renameShadowed renames those of the record's own fields that its elements have too, and stores which those are.
func (r *valueReader) renameShadowed(record *explode.Record) error {
	earlier := r.decoding.Shadowed
	all, err := record.RenameShadowed(earlier, &r.scratch)
	if all == earlier {
		return err
	}
	if r.decoding.Format != "" {
		r.decoding.Warn(warnShadowedLate)
	}
	r.decoding.Edit().Shadowed = all
	return err
}

// isInEvent reports whether the list in v is part of a change event. A list of events, which would be read without
// explode too, is not.
func (r *valueReader) isInEvent(v column.Value, record *explode.Record) bool {
	_, err := r.events.read(v)
	hasEvents := err == nil && len(r.events.list) > 0
	r.events.list = r.events.list[:0]
	for first := range record.Elements() {
		return hasEvents && !r.isEnvelope(first)
	}
	return hasEvents
}

// isEnvelope reports whether v is a CDC tool's envelope, valid or not, and so is not a row itself.
func (r *valueReader) isEnvelope(v column.Value) bool {
	if v[0].Kind != schema.Struct {
		return false
	}
	plain, err := r.events.read(v)
	flat := err == nil && len(r.events.list) == 1 && r.events.list[0].Flat
	r.events.list = r.events.list[:0]
	return !plain && !flat
}

// wrap makes the change's value the one field of its row. The row's own node takes the place of the
// one before the value, which is spare or belongs to a value that has been read.
func (r *valueReader) wrap() {
	c := &r.change
	c.row = r.list[c.valueAt-1 : c.valueAt+len(r.list.At(c.valueAt))]
	c.row[0] = column.Node{Kind: schema.Struct}
	c.row[1].Name = valueName
	c.row.Close(0)
	c.declared.wrapped = true
}
