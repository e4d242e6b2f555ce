package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// A new lineage may bear on the rows that a table has already. A union may have grown round their
// values, or a rename may show that a mask or a pin, which names the field as it is called now, is
// about a column that was stored without it. This file works out what becomes of those rows.

// migration takes rows from a schema to a later lineage.
type migration struct {
	from   *schema.Schema
	to     *schema.Lineage
	growth *column.Translation
	// masks and pins are those that have newly reached a stored field, by path.
	masks, pins map[string]string
}

func (d *Decoder) newMigration(from *schema.Schema, to *schema.Lineage) *migration {
	m := &migration{from: from, to: to, growth: column.Growth(from.Lineage, to)}
	if from.Lineage == to || d.masks == nil && d.pins == nil {
		return m
	}
	was, is, columns := d.settingsOf(from.Lineage), d.settingsOf(to), m.growth.Type(from.Type())
	m.masks = newlyReached(was.maskPaths, is.maskPaths, columns)
	if holdsOnlyAList(columns) {
		// There a mask's path also holds within the one column.
		for path, action := range newlyReached(was.maskPaths, is.maskPaths, columns.Fields[0].Type) {
			m.masks[valueColumn+"."+path] = action
		}
	}
	m.pins = newlyReached(was.pinPaths, is.pinPaths, columns)
	return m
}

// holdsOnlyAList reports whether the columns, apart from the key's, are those of values that are lists or maps.
func holdsOnlyAList(columns schema.Type) bool {
	fields := columns.Fields
	return len(fields) > 0 && fields[0].Source == valueColumn && fields[0].Type.Kind > schema.Struct &&
		!slices.ContainsFunc(fields[1:], func(f schema.Field) bool { return !f.Key })
}

// newlyReached returns the entries of is that was lacks, if the columns have their fields.
func newlyReached(was, is map[lineage.Path]string, columns schema.Type) map[string]string {
	before, reached := map[string]string{}, map[string]string{}
	for path, setting := range was {
		before[path.First] = setting
	}
	for path, setting := range is {
		if before[path.First] != setting && hasPath(columns, path.Sources) {
			reached[path.Sources] = setting
		}
	}
	return reached
}

// hasPath reports whether a dotted path, in any letter case, leads to a field within t.
func hasPath(t schema.Type, path string) bool {
	if t.Kind == schema.List || t.Kind == schema.Map {
		_, belowKey, _ := strings.Cut(path, ".")
		element := t.Fields[len(t.Fields)-1].Type
		return hasPath(element, path) || t.Kind == schema.Map && hasPath(element, belowKey)
	}
	return slices.ContainsFunc(t.Fields, func(f schema.Field) bool {
		rest, within := strings.CutPrefix(strings.ToLower(path), strings.ToLower(f.Source)+".")
		return strings.EqualFold(f.Source, path) || within && hasPath(f.Type, rest)
	})
}

// rewritten returns the sources of the columns whose stored values change.
func (m *migration) rewritten() (sources []string) {
	columns := m.growth.Type(m.from.Type())
	paths := slices.AppendSeq(slices.Collect(maps.Keys(m.masks)), maps.Keys(m.pins))
	for i, f := range columns.Fields {
		isReached := slices.ContainsFunc(paths, func(path string) bool { return hasPath(schema.StructOf(f), path) })
		if isReached || m.growth.Within(f.Source) != nil && !f.Type.Equal(m.from.Fields[i].Type) {
			sources = append(sources, f.Source)
		}
	}
	return sources
}

// parsedPins returns the migration's pins, or nil if it has none.
func (m *migration) parsedPins() *pin.Set {
	pins, _ := pin.Parse(m.pins) // They are among those that the decoder has parsed.
	return pins
}

// columns returns the types of the stored columns once they have migrated. One that a mask drops stays, as nulls.
func (m *migration) columns(masks *mask.Set) schema.Type {
	t := m.growth.Type(m.from.Type())
	if len(m.masks) > 0 {
		hashes := maps.Clone(m.masks)
		maps.DeleteFunc(hashes, func(_, action string) bool { return mask.IsDrop(action) })
		t = masks.Only(hashes).Overlay(t)
	}
	if pins := m.parsedPins(); pins != nil {
		t = withPins(t, pins.Overlay(t))
	}
	return t
}

// withPins returns pinned, which is an overlay of stored, with the pins that stored had before.
func withPins(stored, pinned schema.Type) schema.Type {
	if !pinned.Extends(stored) {
		return pinned
	}
	pinned.Fields = slices.Clone(pinned.Fields)
	for i, was := range stored.Fields {
		f := &pinned.Fields[i]
		if f.Pin == "" {
			f.Pin = was.Pin
		}
		f.Type = withPins(was.Type, f.Type)
	}
	return pinned
}

// conversion returns what applies the migration's masks and pins to a stored row, or nil if it has none.
func (m *migration) conversion(masks *mask.Set) column.Conversion {
	if len(m.masks) == 0 && len(m.pins) == 0 {
		return nil
	}
	var (
		scratch                = &plan.Scratch{LenientJSON: true}
		masker                 = masks.Only(m.masks).Masker(scratch)
		pins                   = m.parsedPins()
		parsed, masked, pinned column.Value
	)
	return func(row column.Value) (_ column.Value, err error) {
		scratch.Bytes = scratch.Bytes[:0]
		if pins.ParsesJSON() {
			parsed, err = pin.JSONParser{Scratch: scratch}.Append(parsed[:0], row, pins)
			row = parsed
		}
		if masker != nil && err == nil {
			masked, err = masker.Apply(masked[:0], row, nil)
			row = masked
		}
		if pins != nil && err == nil {
			pinned, err = pins.Apply(pinned[:0], row, pin.Context{Scratch: scratch})
			row = pinned
		}
		if err != nil {
			return nil, plan.Refusal("it renames a field to a name in mask or columns, and a row that was stored " +
				"under the old name cannot be converted: " + plan.Outermost(err) + lateWayOut)
		}
		return row, nil
	}
}

const (
	lateWayOut     = ". Give the setting the field's old name, and run `frazil rebuild`"
	warnMaskedLate = "a rename has brought field %.200q under a mask. " +
		"Its rows were stored in the clear until then, and have now been masked"
)

// migrate returns the table's columns under the change's lineage, which is a new one, and the
// sources of those that must be rewritten. It adds to that lineage what the user should know.
func (r *run) migrate(c *change) (columns schema.Type, rewritten []string, err error) {
	from, next := r.state.Schema, *c.lineage
	m := r.newMigration(from, c.lineage)
	for path := range m.pins {
		if top, _, _ := strings.Cut(path, "."); slices.Contains(r.options.Key, top) {
			return columns, nil, plan.Refusal(fmt.Sprintf("it renames the key's column %.200q to a name in columns, "+
				"which would respell the stored keys", top) + lateWayOut)
		}
	}
	warn := func(setting, source, effect string) {
		if from.Find(source) >= 0 {
			next.Warnings = lineage.WithWarning(next.Warnings, lateSettingWarning(setting, source, effect))
		}
	}
	was := &r.settingsOf(from.Lineage).options
	if r.options.OrderBy != was.OrderBy && c.choice.Mode == schema.Keyed {
		warn("order_by", r.options.OrderBy, "won their keys by their offsets")
	}
	for _, source := range slices.Sorted(maps.Keys(r.options.Aggregate)) {
		if was.Aggregate[source] == "" {
			warn("aggregate", source, "were not aggregated")
		}
	}
	if len(m.masks) > 0 {
		next.Purges++
		path := slices.Min(slices.Collect(maps.Keys(m.masks)))
		next.Warnings = lineage.WithWarning(next.Warnings, fmt.Sprintf(warnMaskedLate, path))
	}
	if next.Purges != m.to.Purges || len(next.Warnings) != len(m.to.Warnings) {
		c.lineage = &next
	}
	if len(m.masks)+len(m.pins) > 0 && r.earlierRows == 0 {
		r.migratedBy = column.Record{Partition: r.record.Partition, Offset: r.record.Offset}
	}
	return m.columns(r.masks), m.rewritten(), nil
}

// migratePrevious returns the previous row of the change's key as the change's lineage has it.
func (r *run) migratePrevious(c *change, previous column.Value) (column.Value, error) {
	from, to := r.stored, c.lineage
	if previous == nil || from.Lineage == to {
		return previous, nil
	}
	if r.previous.rows[string(c.key)].written {
		from = r.state.Schema
	}
	m := r.migration
	if m == nil || m.from != from || m.to != to {
		m = r.newMigration(from, to)
		r.migration = m
	}
	if m.growth != nil {
		previous = m.growth.Append(nil, previous)
	}
	if convert := m.conversion(r.masks); convert != nil {
		return convert(previous)
	}
	return previous, nil
}

// storedConversion returns the Convert of the run's batch. Only its first row can have called for one.
func (r *run) storedConversion() column.Conversion {
	convert := r.newMigration(r.stored, r.state.Schema.Lineage).conversion(r.Decoder.masks)
	if convert == nil {
		return nil
	}
	culprit := r.migratedBy
	return func(row column.Value) (column.Value, error) {
		row, err := convert(row)
		if err != nil {
			return nil, &SettingsError{Partition: culprit.Partition, Offset: culprit.Offset, Reason: err.Error()}
		}
		return row, nil
	}
}
