package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// A change event says in its source where and when the change was made. This file keeps chosen fields
// of that as columns. keysource.go adds them to keys, and origin.go tells source tables apart.

// sourceField is a field of the source that a setting names.
type sourceField struct {
	name   string
	column []byte
	// flatNames are what the transform that flattens events may call it.
	flatNames [2]string
}

// sourceSettings are what a decoder takes from the source of its change events.
type sourceSettings struct {
	// keySource follows key_source. sourceColumns follows source_columns, without the fields of keySource.
	keySource, sourceColumns []sourceField
	// storedKeySource and storedSourceColumns spell the two settings as a choice stores them.
	storedKeySource, storedSourceColumns string
	// addedColumns names all the columns that the source may give a row.
	addedColumns []string
}

func (d *Decoder) setUpSource() (err error) {
	o := &d.options
	if o.Mode == schema.Append && len(o.KeySource) > 0 {
		return errors.New("key_source: an append table has no key; remove mode, or name the fields in source_columns")
	}
	if d.keySource, d.storedKeySource, err = parseSourceFields(o.KeySource); err != nil {
		return fmt.Errorf("key_source: %w", err)
	}
	if d.sourceColumns, d.storedSourceColumns, err = parseSourceFields(o.SourceColumns); err != nil {
		return fmt.Errorf("source_columns: %w", err)
	}
	d.sourceColumns = slices.DeleteFunc(d.sourceColumns, func(f sourceField) bool {
		return slices.ContainsFunc(d.keySource, func(inKey sourceField) bool { return inKey.name == f.name })
	})
	d.addedColumns = []string{schema.OriginColumn}
	for _, f := range slices.Concat(d.keySource, d.sourceColumns) {
		d.addedColumns = append(d.addedColumns, string(f.column))
	}
	if d.isMasked(schema.OriginColumn) {
		return fmt.Errorf("mask: %s is hashed in every masked table, and truncates need it; remove that entry",
			schema.OriginColumn)
	}
	return nil
}

func parseSourceFields(names []string) (fields []sourceField, stored string, err error) {
	names = slices.Clone(names)
	for i := range names {
		names[i] = strings.TrimPrefix(names[i], "source.")
		name := names[i]
		switch {
		case name == "":
			return nil, "", errors.New("a field's name is empty")
		case slices.Contains(names[:i], name):
			return nil, "", fmt.Errorf("%s is named twice", name)
		}
		fields = append(fields, sourceField{
			name: name, column: []byte(schema.SourceColumn(name)),
			flatNames: [2]string{"__source_" + name, "__" + name},
		})
	}
	if len(names) > 0 {
		stored = fmt.Sprintf("%q", slices.Sorted(slices.Values(names)))
	}
	return fields, stored, nil
}

func (d *Decoder) isMasked(name string) bool {
	if d.masks == nil {
		return false
	}
	covers, within := d.masks.Covers(name)
	return covers || within
}

// checkSource reports a setting about the source that contradicts a table's stored state.
func (d *Decoder) checkSource(s State) error {
	if s.Decoding.Mode == schema.Undecided {
		return nil
	}
	stored := s.Decoding.Sources
	return cmp.Or(
		schema.CheckSetting("key_source", d.storedKeySource, stored.Key),
		schema.CheckSetting("source_columns", d.storedSourceColumns, stored.Columns))
}

// noteSourceSettings stores the settings that the table is built under, with the mode that its record has chosen.
func (r *reader) noteSourceSettings() {
	was := r.choice.DecodeSettings
	if was.Mode != schema.Undecided &&
		(was.Sources.Key != r.storedKeySource || was.Sources.Columns != r.storedSourceColumns) {
		next := &r.choice.Edit().Sources
		next.Key, next.Columns = r.storedKeySource, r.storedSourceColumns
	}
}

// sourceReader holds the buffers that a reader reads the source of events with.
type sourceReader struct {
	// origin is the change's value of schema.OriginColumn. It is empty for a null.
	origin     []byte
	table      sourceTable
	text       []byte
	row, added column.Value
	qualifier  keyQualifier
	finder     oldKeyFinder
	move       keyMove
}

// sourceValue returns the change's value of a field of the source, which may be a null, or nil if it has none.
func (c *change) sourceValue(f *sourceField) column.Value {
	if c.event.Source != nil {
		return c.event.Source.Field(f.name)
	}
	if !c.event.Flat {
		return nil
	}
	for _, name := range f.flatNames {
		if v := fieldOf(name, c.event.After, c.event.Before); v != nil {
			return v
		}
	}
	return nil
}

var errMaskedClash = errors.New("the table adds a column of this name, so a mask cannot tell the two apart: " +
	"rename the field at its source")

// renameClashes gives a suffix to each of the event's own fields that is named like a column from the source.
func (r *reader) renameClashes() error {
	c := &r.change
	if !hasUnderscoredName(c.row) {
		return nil
	}
	for i := 1; i < len(c.row); i += 1 + int(c.row[i].Inner) {
		name := c.row[i].Name
		if !slices.Contains(r.addedColumns, string(name)) {
			continue
		}
		if r.isMasked(string(name)) {
			return plan.In(name, errMaskedClash)
		}
		free := string(name)
		for n := 2; c.row.Field(free) != nil; n++ {
			free = fmt.Sprintf("%s_%d", name, n)
		}
		c.row[i].Name = []byte(free)
		c.declared.rebuilt = true // The schema declares it under its old name.
	}
	return nil
}

// hasUnderscoredName spares most rows a closer look: every column from the source starts with an underscore.
func hasUnderscoredName(row column.Value) bool {
	for i := range row {
		if name := row[i].Name; len(name) > 0 && name[0] == '_' {
			return true
		}
	}
	return false
}

// addSourceColumns adds the columns from the source to the change's row, which is complete, and not yet
// masked. A delete gets a row of these alone.
func (r *run) addSourceColumns(c *change) error {
	s := &r.sources
	hasOrigin := namesOrigins(c.choice.DecodeSettings) && c.op == schema.Upsert
	if len(r.sourceColumns) == 0 && !hasOrigin || c.tombstone {
		return nil
	}
	if c.event.Op == envelope.None {
		if len(r.sourceColumns) > 0 {
			r.choice.Warn("source_columns is set, but a record is not a change event, and so has no source")
		}
		return nil
	}
	s.added = append(s.added[:0], column.Node{Kind: schema.Struct})
	for i := range r.sourceColumns {
		f := &r.sourceColumns[i]
		v := c.sourceValue(f)
		if v == nil {
			r.choice.Warn(fmt.Sprintf("source_columns names %q, but a change event has no such field in its source: "+
				"check its spelling", f.name))
			v = column.Value{{}}
		}
		s.added = appendNamed(s.added, f.column, v)
	}
	if hasOrigin {
		s.added = append(s.added, originNode(s.origin))
	}
	s.added.Close(0)
	if err := r.scratch.Hold(len(s.added)*r.scratch.ValueBytes + s.added.Size()*r.scratch.TextBytes); err != nil {
		return err
	}
	if c.op == schema.Delete {
		r.giveDeleteARow(c)
		return nil
	}
	// A row that was completed from the previous one has that one's values in these columns.
	s.row = append(s.row[:0], c.row[0])
	for field := range c.row.Parts() {
		if !c.incomplete || s.added.Field(string(field[0].Name)) == nil {
			s.row = append(s.row, field...)
		}
	}
	s.row = append(s.row, s.added[1:]...)
	s.row.Close(0)
	c.row = s.row
	return nil
}

// giveDeleteARow pins the added columns, since only the row of an upsert is pinned later. A delete
// goes without them sooner than leave its row in the table.
func (r *run) giveDeleteARow(c *change) {
	s := &r.sources
	c.row = s.added
	if r.pins != nil {
		pinned, err := r.pins.Apply(s.row[:0], s.added, r.pinContext(c.declared.plan))
		if s.row, c.row = pinned, pinned; err != nil {
			c.row = nil
		}
	}
	if c.fields == nil {
		c.fields = column.Value{{Kind: schema.Struct}}
	}
}

// appendNamed appends v to a struct, as its field with the name.
func appendNamed(dst column.Value, name []byte, v column.Value) column.Value {
	at := len(dst)
	dst = append(dst, v...)
	dst[at].Name = name
	return dst
}
