package decode

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/decode/migration"
	"github.com/frazil-io/frazil/internal/decode/rename"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// setUpRenames parses the setting rename. Its paths are those of a row, as are those of columns.
func (d *Decoder) setUpRenames() (err error) {
	byRowPath := map[string]string{}
	for from, to := range d.options.Rename {
		if inner, ok := d.explode.InElement(from); ok {
			from = inner
			to, _ = d.explode.InElement(to)
		}
		byRowPath[from] = to
	}
	isReserved := func(name string) bool {
		isName := func(added string) bool { return strings.EqualFold(added, name) }
		return schema.IsReserved(name) || isName(lineage.TypeColumn) || slices.ContainsFunc(d.addedColumns, isName)
	}
	if d.renames, err = rename.Parse(byRowPath, isReserved); err == nil && d.renames != nil {
		err = d.checkRenames()
	}
	if err != nil {
		return fmt.Errorf("rename: %w", err)
	}
	d.ties = d.renames.Matcher(nil)
	return nil
}

// checkRenames refuses the entries for fields that a row gets only after its fields have been renamed.
func (d *Decoder) checkRenames() error {
	o := &d.options
	if d.wholeValueOverridden {
		return errors.New(`columns gives the whole value a type, under ".", so it has no fields to rename`)
	}
	for _, path := range slices.Sorted(maps.Keys(o.Columns)) {
		if _, within := d.renames.Find(path); within {
			return fmt.Errorf("columns gives %q a type, so the fields within it cannot be renamed", path)
		}
	}
	for _, name := range d.addedColumns {
		if renames, _ := d.renames.Find(name); renames {
			return fmt.Errorf("%q: the table adds this column itself, so it cannot be renamed", name)
		}
	}
	if renames, _ := d.renames.Find(serde.KeyColumn); renames && d.masks != nil && o.KeyFormat+o.KeyWindow != "" {
		return fmt.Errorf("%q: a masked table hashes this column as it does its keys, so it cannot be renamed",
			serde.KeyColumn)
	}
	// The settings must agree even if every field that rename names turns out to exist.
	return d.resolveSettings(d.renames.Learn(nil, d.renames.Sample())).err
}

// RenameError says why a table cannot take the setting rename. It quotes no value of a row.
type RenameError struct{ Reason string }

func (e *RenameError) Error() string { return "rename: " + e.Reason }

// Rename returns a batch without rows that brings a table in line with the setting rename. Its schema is the
// state's own if there is nothing to do. If it joins columns, or brings stored values under a mask or a type
// override, its schema does not read the state's, and the table is rewritten.
//
// A table that has columns must take this batch before any other. Every error is a *RenameError, and so is any from
// the batch's Convert.
func (d *Decoder) Rename(s State) (column.Batch, error) {
	next, convert, err := d.renamedSchema(s)
	if doubled, ok := errors.AsType[*rename.DoubledKeysError](err); ok {
		err = fmt.Errorf("%w. A rebuild with this entry gives one row for each key", doubled)
	}
	if err != nil {
		return column.Batch{}, &RenameError{err.Error()}
	}
	batch := column.Batch{Schema: next, Convert: convert}
	for op := range batch.Rows {
		batch.Rows[op].Schema = next.For(schema.Op(op))
	}
	return batch, nil
}

func (d *Decoder) renamedSchema(s State) (*schema.Schema, column.Conversion, error) {
	from := s.Schema
	if d.renames != nil && s.Decoding.HasLegacyRules() {
		return nil, nil, errors.New("an earlier version of Frazil built the table, under rules that follow no renames")
	}
	was := d.settingsOf(from.Lineage)
	outcome, err := d.renames.Apply(rename.Table{
		Schema: from, Paths: d.lineageSettings(from.Lineage).Paths,
		IsInKey:   func(f schema.Field) bool { return isInKey(&s.Decoding, from, f) },
		IsDropped: func(name string) bool { return was.masks != nil && was.masks.Drops(name) },
	})
	if err != nil || outcome.Lineage == from.Lineage {
		return from, nil, err
	}
	is := d.resolveSettings(outcome.Lineage)
	if is.err != nil {
		return nil, nil, is.err
	}
	m := migration.Rename{
		From: from, Outcome: outcome, Ties: is.ties, Was: was.paths, Is: is.paths, Masks: d.masks,
		OrderBy: is.options.OrderBy, RejectsConflicts: d.options.RejectConflicts,
		// A row that was merged from several records has the old name's last value beside the new name's.
		KeepsLast: d.options.KeepLastRepeated || d.options.Merge == MergePartial,
	}
	next, convert, err := m.Plan()
	if err != nil || convert == nil {
		return next, nil, err
	}
	return next, func(row column.Value) (column.Value, error) {
		row, err := convert(row)
		if err != nil {
			return nil, &RenameError{err.Error()}
		}
		return row, nil
	}, nil
}

// isInKey reports whether the canonical keys of a table have the name of a column.
func isInKey(decoding *schema.DecodeSettings, s *schema.Schema, f schema.Field) bool {
	if decoding.Mode == schema.Append || decoding.Key == "" {
		return decoding.Mode != schema.Append && f.Key
	}
	names := []string{f.Source}
	if s.Lineage != nil {
		for name, source := range s.Lineage.Row.LaterNames {
			if source == f.Source {
				names = append(names, name)
			}
		}
	}
	isListed := func(name string) bool { return strings.Contains(decoding.Key, strconv.Quote(name)) }
	return slices.ContainsFunc(names, isListed)
}
