package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/decode/migration"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// migrator works out what a change with a new lineage does to the rows that the table already has.
type migrator struct {
	*workspace
	batch    *batchBuilder
	previous *previousRows // nil if none have been read
	// last is the migration that a previous row went through most recently.
	last *migration.Migration
	// cause is the record that made the table convert its stored rows.
	cause column.Record
}

func (r *migrator) newMigration(from *schema.Schema, to *schema.Lineage) *migration.Migration {
	m := migration.New(from, to)
	written := &r.Decoder.fieldSettings
	if from.Lineage != to && (written.masks != nil || written.overrides != nil) {
		m.AddNewlyCovered(r.settingsOf(from.Lineage).paths, r.settingsOf(to).paths)
	}
	return m
}

// migrate returns the table's columns under the change's lineage, which is a new one, and the
// sources of those that must be rewritten. It adds to that lineage what the user should know.
func (r *migrator) migrate(c *change) (columns schema.Type, rewritten []string, err error) {
	from, next := r.batch.state.Schema, *c.lineage
	m := r.newMigration(from, c.lineage)
	for path := range m.Overrides {
		if top, _, _ := strings.Cut(path, "."); slices.Contains(r.options.Key, top) {
			return columns, nil, plan.Refusal(fmt.Sprintf("it renames the key's column %.200q to a name in columns, "+
				"which would change the stored keys", top) + migration.Advice)
		}
	}
	warn := func(setting, source, effect string) {
		if from.Find(source) >= 0 {
			next.Warnings = lineage.WithWarning(next.Warnings, lateSettingWarning(setting, source, effect))
		}
	}
	was := &r.settingsOf(from.Lineage).options
	if r.options.OrderBy != was.OrderBy && c.decoding.Mode == schema.Keyed {
		warn("order_by", r.options.OrderBy, "won their keys by their offsets")
	}
	for _, source := range slices.Sorted(maps.Keys(r.options.Aggregate)) {
		if was.Aggregate[source] == "" {
			warn("aggregate", source, "were not aggregated")
		}
	}
	if len(m.Masks) > 0 {
		next.Purges++
		path := slices.Min(slices.Collect(maps.Keys(m.Masks)))
		next.Warnings = lineage.WithWarning(next.Warnings, migration.MaskedLateWarning(path))
	}
	if next.Purges != m.To.Purges || len(next.Warnings) != len(m.To.Warnings) {
		c.lineage = &next
	}
	if len(m.Masks)+len(m.Overrides) > 0 && r.batch.earlierRows == 0 {
		r.cause = column.Record{Partition: r.record.Partition, Offset: r.record.Offset}
	}
	return m.Columns(r.masks), m.Rewritten(), nil
}

func lateSettingWarning(setting, source, effect string) string {
	return fmt.Sprintf("%s names a field by its new name. The records from before the rename call it %.200q, and %s: "+
		"give the setting that name, and run `frazil rebuild`", setting, source, effect)
}

// migratePrevious converts the previous row of the change's key, which is not nil, to the change's lineage.
func (r *migrator) migratePrevious(c *change, previous column.Value) (column.Value, error) {
	from, to := r.stored, c.lineage
	if from.Lineage == to {
		return previous, nil
	}
	if r.previous.rows[string(c.key)].written {
		from = r.batch.state.Schema
	}
	m := r.last
	if m == nil || m.From != from || m.To != to {
		m = r.newMigration(from, to)
		r.last = m
	}
	if m.Growth != nil {
		previous = m.Growth.Append(nil, previous)
	}
	if convert := m.Conversion(r.masks); convert != nil {
		return convert(previous)
	}
	return previous, nil
}

// storedConversion returns the Convert of the batch. Only its first row can have called for one.
func (r *migrator) storedConversion() column.Conversion {
	convert := r.newMigration(r.stored, r.batch.state.Schema.Lineage).Conversion(r.Decoder.masks)
	if convert == nil {
		return nil
	}
	cause := r.cause
	return func(row column.Value) (column.Value, error) {
		row, err := convert(row)
		if err != nil {
			return nil, &SettingsError{Partition: cause.Partition, Offset: cause.Offset, Reason: err.Error()}
		}
		return row, nil
	}
}
