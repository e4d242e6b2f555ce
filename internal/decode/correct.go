package decode

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/correction"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/migration"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// Correct works out how the stored rows of a table with the state must change to be under this decoder's settings
// columns, mask, key, order_by and mode. An error names a setting that cannot be applied without the records.
// textFields has the paths of the columns that a record has turned into text.
func (d *Decoder) Correct(from State, textFields []string) (*correction.Plan, error) {
	c := corrector{Decoder: d, from: from, settings: d.settingsToCheck(from), textFields: textFields}
	c.plan = &correction.Plan{
		Schema: from.Schema, Decoding: from.Decoding, Overrides: c.settings.overrides.OrNone(), AllMasks: c.settings.masks,
		BareDebezium: from.Decoding.Debezium && serde.IsBareJSON(from.Decoding.Format),
		MaxColumns:   d.options.MaxColumns,
	}
	for _, step := range []func() error{c.correctMasks, c.correctTypes, c.maskMaps, c.correctMode, c.correctKey} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	// Any setting that still differs is one that needs the records.
	return c.plan, d.Check(State{Schema: c.plan.NewConverter().Schema(), Decoding: c.plan.Decoding})
}

// CorrectionID identifies the settings that Correct applies. It reveals no secret.
func (d *Decoder) CorrectionID() string {
	o := &d.options
	return fmt.Sprintf("%q %q %q %q %s", o.Mode, o.Key, o.OrderBy, o.Columns, d.masks.ID())
}

// corrector compares a decoder's settings with those that a table was stored under.
type corrector struct {
	*Decoder
	from       State
	settings   fieldSettings
	textFields []string
	plan       *correction.Plan
	// storedMasks are those that the rows have been through. It is nil if there are none.
	storedMasks *mask.Set
}

func (c *corrector) describe(format string, args ...any) {
	c.plan.Changes = append(c.plan.Changes, fmt.Sprintf(format, args...))
}

func (c *corrector) correctMasks() error {
	storedID, lineage := c.from.Decoding.Mask, c.from.Schema.Lineage
	written, storedKey := mask.ParseID(storedID)
	if _, key := mask.ParseID(c.masks.ID()); storedID != "" && c.masks != nil && key != storedKey {
		return errors.New("mask_key: it has changed, and a hash cannot be made again under another key")
	}
	earlier := Decoder{shapingSettings: c.shapingSettings, fieldSettings: fieldSettings{options: c.options}}
	earlier.options.Mask = written
	was := bySources(earlier.resolveMasks(lineage))
	is := bySources(c.resolveMasks(lineage))
	if len(is) > 0 { // a hash that found no column has hidden nothing, so a misspelled one can be corrected
		maps.DeleteFunc(was, func(path, action string) bool {
			return is[path] == "" && mask.IsHash(action) && c.reachesNothing(path)
		})
	}
	added, err := mask.Added(was, is)
	if err != nil {
		return fmt.Errorf("mask: %w", err)
	}
	if storedID != "" {
		c.storedMasks = c.masks.Only(was)
	}
	if storedID == c.masks.ID() {
		return nil
	}
	c.plan.Decoding.Mask = c.masks.ID()
	c.describe("mask: it becomes %s. Earlier snapshots are removed at once, from the lake too",
		maskedPaths(c.options.Mask))
	for _, path := range slices.Sorted(maps.Keys(added)) {
		if c.reachesNothing(path) {
			c.describe("mask: %q names no column, and so hides nothing that is stored. Check its spelling", path)
		}
	}
	if at := c.from.Schema.Find(schema.ValueColumn); at >= 0 && c.holdsWholeValues(at) {
		for path, action := range maps.Clone(added) {
			added[schema.JoinPath(schema.ValueColumn, path)] = action
		}
	}
	if storedID == "" {
		if err := c.beginMasking(added); err != nil {
			return err
		}
	}
	c.plan.NewMasks = c.masks.Only(added)
	isReached := func(path string) bool { return masksWithin(c.plan.NewMasks, path) }
	c.plan.MasksText = slices.ContainsFunc(c.textFields, isReached)
	return nil
}

// reachesNothing reports whether a mask's path, in lower case, is sure to name no stored value.
func (c *corrector) reachesNothing(path string) bool {
	mayMeanInnerField := c.explode != "" || c.from.Schema.Find(schema.ValueColumn) >= 0
	return !mayMeanInnerField && !mask.MayReach(c.from.Schema.Type(), path)
}

// maskMaps is for the objects that the setting columns stores as maps. There a mask's path
// also means a field in any of the values, which in a struct it does not.
func (c *corrector) maskMaps() error {
	types := c.settings.options.Columns
	isNested := func(f schema.Field) bool { return f.Type.Kind.Nested() }
	for _, path := range slices.Sorted(maps.Keys(types)) {
		if !strings.HasPrefix(override.Normalize(types[path]), "map") {
			continue
		}
		stored := migration.FieldAt(c.from.Schema.Type(), path)
		if stored == nil || stored.Type.Kind != schema.Struct || !slices.ContainsFunc(stored.Type.Fields, isNested) {
			continue
		}
		if masksWithin(c.storedMasks, path) {
			return fmt.Errorf("columns: %q was masked as a struct, and as a map its masks would cover other fields", path)
		}
		if masksWithin(c.plan.NewMasks, path) {
			c.plan.NewMasks.StoreAsMap(path)
		}
	}
	return nil
}

func masksWithin(masks *mask.Set, path string) (within bool) {
	if masks != nil {
		_, within = masks.Covers(path)
	}
	return within
}

func maskedPaths(actions map[string]string) string {
	var entries []string
	for _, path := range slices.Sorted(maps.Keys(actions)) {
		entries = append(entries, path+": "+actions[path])
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// holdsWholeValues reports whether the column at a position holds lists or maps that were whole values, or the
// elements of an exploded list. A mask's path then applies within it too.
func (c *corrector) holdsWholeValues(at int) bool {
	fields := c.from.Schema.Fields
	isOther := func(f schema.Field) bool { return !f.Key && f.ID != fields[at].ID }
	return fields[at].Type.Kind > schema.Struct && (c.explode != "" || !slices.ContainsFunc(fields, isOther))
}

// beginMasking adds all that a masked table hides beside the fields that its masks name.
func (c *corrector) beginMasking(added map[string]string) error {
	c.plan.BeginsMasking = true
	c.describe("mask: every key is hashed, and the headers and the contents of the rejects are removed")
	isFormatted := c.options.KeyFormat != "" || c.options.KeyWindow != ""
	for _, f := range c.from.Schema.Fields {
		if f.Source == schema.OriginColumn && f.Key {
			return errors.New("mask: the keys hold the names of source tables, which a masked table hashes first")
		}
		showsKey := f.Key && (f.Source == string(recordKeyColumn) || f.Source == serde.KeyColumn && isFormatted)
		if showsKey || f.Source == schema.OriginColumn {
			added[f.Source] = mask.Stricter(added[f.Source], "")
		}
	}
	c.plan.HashSourceTables()
	return nil
}

func (c *corrector) correctTypes() error {
	for _, f := range c.from.Schema.Fields {
		if c.plan.Overrides.Check(schema.StructOf(f)) == nil {
			continue
		}
		if err := c.plan.Overrides.CheckRereading(schema.StructOf(f)); err != nil {
			return fmt.Errorf("columns: %w", err)
		}
		c.plan.Retyped = append(c.plan.Retyped, f.Source)
	}
	return nil
}

func (c *corrector) correctMode() error {
	o, was, next := &c.settings.options, &c.from.Decoding, &c.plan.Decoding
	if was.Mode == schema.Undecided {
		return nil
	}
	if o.Mode != schema.Undecided || len(o.Key) > 0 {
		mode, why := c.mode(&change{})
		if mode != was.Mode || o.keySetting() != was.Key {
			next.Mode, next.Why = mode, why
		}
	}
	next.Key, next.OrderBy, next.FormerKey = "", "", cmp.Or(was.Key, was.FormerKey)
	if next.Mode == schema.Keyed {
		next.Key, next.OrderBy, next.FormerKey = o.keySetting(), o.OrderBy, ""
	}
	switch {
	case next.Mode == schema.Append && was.Mode == schema.Keyed:
		c.plan.Resolution = correction.KeepAll
		c.describe("mode: it becomes append, so every row that the log still has becomes live")
	case next.Mode != was.Mode:
		c.plan.Resolution = correction.FirstKeys
		c.describe("mode: it becomes keyed, so only the latest row of each key stays live")
	case next.OrderBy != was.OrderBy:
		c.plan.Resolution = correction.Reorder
		c.describe("order_by: it becomes %s, and chooses among the rows of each live key that the log still has",
			cmp.Or(next.OrderBy, "unset"))
	}
	isRetyped := slices.Contains(c.plan.Retyped, c.from.Schema.SourceOf(next.OrderBy))
	if next.OrderBy != "" && (isRetyped || c.plan.Resolution != correction.Unchanged) {
		c.plan.OrderBy = c.from.Schema.SourceOf(next.OrderBy)
		c.plan.Resolution = cmp.Or(c.plan.Resolution, correction.Reorder)
	}
	return nil
}

func (c *corrector) correctKey() error {
	was, next := &c.from.Decoding, &c.plan.Decoding
	var columns []string
	for _, name := range c.settings.options.Key {
		columns = append(columns, c.from.Schema.SourceOf(name))
	}
	inKey := slices.Clone(columns)
	for _, f := range c.keySource {
		inKey = append(inKey, string(f.column))
	}
	retyped := slices.IndexFunc(inKey, func(name string) bool { return slices.Contains(c.plan.Retyped, name) })
	hadKeySetting := was.Key != "" || was.FormerKey != ""
	switch {
	case next.Mode != schema.Keyed, next.Key == was.Key && was.FormerKey == "" && retyped < 0:
		return nil
	case next.Key == "" && !hadKeySetting:
		return fmt.Errorf("columns: %s is a part of each key, and the records' own keys were not stored", inKey[retyped])
	case next.Key == "":
		return errors.New("key: it is no longer set, and the records' own keys were not stored")
	case was.Merge != "" && c.options.MergesRows():
		return errors.New("key: each row was merged from the records of its old key, which cannot be taken apart")
	}
	for _, f := range c.from.Schema.Fields {
		if f.Key && slices.Contains(c.addedColumns, f.Source) && !slices.Contains(columns, f.Source) {
			c.plan.SourceKey = append(c.plan.SourceKey, f.Source)
		}
	}
	for _, name := range slices.Concat(columns, c.plan.SourceKey) {
		if err := c.checkKeyColumn(name); err != nil {
			return fmt.Errorf("key: %w", err)
		}
	}
	c.plan.Key, c.plan.HadKeySetting = columns, hadKeySetting
	c.plan.Resolution = correction.NewKeys
	if was.Mode == schema.Append {
		c.plan.Resolution = correction.FirstKeys
	}
	c.describe("key: each row gets its key from %s", strings.Join(c.options.Key, ", "))
	return nil
}

// checkKeyColumn refuses a column whose stored values would not give the keys that their records do.
func (c *corrector) checkKeyColumn(source string) error {
	at := c.from.Schema.Find(source)
	if at < 0 {
		if strings.Contains(source, ".") {
			return fmt.Errorf("the table has no column %q, and a key is made of top-level columns", source)
		}
		_, err := c.from.Schema.FindColumns([]string{source})
		return cmp.Or(err, fmt.Errorf("the table has no column %q, and letter case counts", source))
	}
	f := c.from.Schema.Fields[at]
	if stored := (fieldSettings{masks: c.storedMasks}); stored.isMasked(source) {
		return fmt.Errorf("%s is stored masked, and a key is made of the values in the clear", source)
	}
	isInexact := f.Type.Kind == schema.Float || f.Type.Kind == schema.Double || slices.Contains(c.textFields, source)
	switch isSet := c.settings.options.Columns[source] != ""; {
	case f.Type.Kind.Nested():
		return fmt.Errorf("%s is stored as a %s, which does not show which fields its records had", source, f.Type.Kind)
	case slices.Contains(c.plan.Retyped, source) && c.plan.Overrides.NeedsSpelling(f):
		return fmt.Errorf("%s is stored as %s, and its new type depends on how its records write it", source, f.Type)
	case f.Pin != "" && !isSet:
		return fmt.Errorf("the stored keys were made under the type of %s in columns, which is no longer set", source)
	case isInexact && !isSet:
		return fmt.Errorf("%s is stored as %s, which may not be how its records write it: set its type in columns",
			source, f.Type)
	}
	return nil
}
