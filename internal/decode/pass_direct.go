package decode

import (
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/rename"
	"github.com/frazil-io/frazil/internal/schema"
)

// directReader adds a record straight to the batch if its value is a plain JSON object that fits the schema, and
// nothing but type overrides applies to its row. That is the usual record of the usual topic, and most of its cost
// would be the steps that turn out not to apply. The row is exactly the one that those steps would give.
type directReader struct {
	reader *reader
	batch  *batchBuilder
	rows   json.RowReader
	// schemaAllows says whether checkedSchema, the last one that was looked at, allows a direct read.
	checkedSchema *schema.Schema
	schemaAllows  bool
	// ties is for the setting rename under that schema, or nil. A value that uses another name than its column's
	// source does not fit the schema, so only keys need a look.
	ties *rename.Matcher
	// overrides is nil if the table has none. convertedKey holds the key's fields once they have been applied.
	overrides    *override.Set
	convertedKey column.Value
}

func newDirectReader(r *reader, batch *batchBuilder) *directReader {
	overrides := r.Decoder.overrides
	// Even a null creates the column of a field that has a type override.
	mayIgnore := func(name []byte) bool { return !envelope.IsMarker(string(name)) && !overrides.Names(string(name)) }
	return &directReader{reader: r, batch: batch, rows: json.RowReader{MayIgnore: mayIgnore}, overrides: overrides}
}

// leavesRowsAlone reports whether no setting changes, checks or rekeys the row of a plain record, apart from type
// overrides that convert each field by itself.
func (d *Decoder) leavesRowsAlone() bool {
	o, setting := &d.options, d.envelopes.Setting
	reshapes := d.overrides.ParsesJSON() || d.wholeValueOverridden || d.valueOverrides != nil || d.explode != ""
	changes := d.masks != nil || reshapes ||
		len(d.sourceColumns) > 0 || o.MergesRows() || o.accumulates() || o.KeepLastRepeated
	rekeys := len(o.Key) > 0 || len(d.keySource) > 0
	checks := o.OrderBy != "" || o.RejectConflicts
	return !changes && !rekeys && !checks && (setting == "" || setting == envelope.Off)
}

// tableAllows reports whether the table's earlier records allow a direct read: they have decided its mode, and none
// was a change event or had a schema. No column may suggest an envelope, or be a list whose cells must be counted.
func (d *directReader) tableAllows() bool {
	s, decoding := d.batch.state.Schema, &d.batch.state.Decoding
	if s != d.checkedSchema {
		isMarker := func(f schema.Field) bool { return envelope.IsMarker(f.Source) }
		hasSimpleLists := d.batch.size.elementCells <= 1
		d.checkedSchema = s
		d.schemaAllows = !s.Lineage.HasSchemas() && hasSimpleLists && !slices.ContainsFunc(s.Fields, isMarker)
		d.ties = d.reader.Decoder.ties
		if d.schemaAllows && s.Lineage != nil {
			d.ties = d.reader.settingsOf(s.Lineage).ties
		}
		if d.overrides != nil {
			// Once fields have other names, the path of an override may not be that of its column.
			d.schemaAllows = d.schemaAllows && s.Lineage == nil && d.ties == nil
			d.setConversions(s)
		}
	}
	return d.schemaAllows && decoding.Mode != schema.Undecided &&
		!decoding.HoldsEvents() && !decoding.DerivedKeys && !namesOrigins(decoding)
}

func (d *directReader) setConversions(s *schema.Schema) {
	d.rows.Conversions = d.rows.Conversions[:0]
	for _, f := range s.Fields {
		d.rows.Conversions = append(d.rows.Conversions, d.overrides.ForField(f.Source, d.overrideContext()))
	}
}

// overrideContext is that of any record that is read directly, since none is a change event.
func (d *directReader) overrideContext() override.Context {
	return override.Context{Scratch: &d.reader.scratch}
}

// accept reports whether it has added the record's row. If not, nothing has changed.
func (d *directReader) accept(ctx context.Context, rec *column.Record) bool {
	r, b := d.reader, d.batch
	isWhole := rec.OversizeBytes == 0 && len(rec.Key)+len(rec.Value) <= r.options.MaxRecordBytes
	r.decoding.DecodeSettings = &b.state.Decoding
	if !isWhole || !d.tableAllows() || !r.values.decoded.HasBareObject(rec) {
		return false
	}
	r.scratch.Bytes = r.scratch.Bytes[:0]
	r.scratch.Reset()
	key := &r.keys.KeyReader
	if r.scratch.Hold(rawCost(rec)) != nil || key.Read(ctx, rec) != nil || key.Plan != nil {
		return false
	}
	key.UpdateDecodeSettings()
	lacksKey := key.Canonical == nil && b.state.Decoding.Mode == schema.Keyed
	if r.decoding.IsEdited() || lacksKey || d.ties != nil && d.ties.Inspect(key.Fields) != rename.Fits {
		return false
	}
	keyFields := key.Fields
	if keyFields != nil && d.overrides != nil {
		var err error
		if d.convertedKey, err = d.overrides.Apply(d.convertedKey[:0], keyFields, d.overrideContext()); err != nil {
			return false
		}
		keyFields = d.convertedKey
	}

	rows := b.builder(schema.Upsert)
	r.scratch.LenientJSON = true
	fits := d.rows.Set(rows, rec.Value, &r.scratch)
	r.scratch.LenientJSON = false
	if !fits || keyFields != nil && !rows.Fill(keyFields) {
		return false
	}
	rows.End(rec, key.Canonical)
	b.ops = append(b.ops, schema.Upsert)
	b.size.add(1, r.scratch.Used())
	return true
}
