// Package migration works out what a new lineage does to the rows that a table already has. A field may have become
// one branch of a union. Or a rename may show that a mask or a type override, which names the field as it is called
// now, applies to a column that was stored without it.
package migration

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Advice ends the message for a rename that the table cannot follow.
const Advice = ". Give the setting the field's old name, and run `frazil rebuild`"

// MaskedLateWarning says that the field at the path was stored in the clear before a rename.
func MaskedLateWarning(path string) string {
	return fmt.Sprintf("a rename has brought field %.200q under a mask. "+
		"Its rows were stored in the clear until then, and have now been masked", path)
}

// Paths has the action of each mask and the type of each override, by the path that it means under one lineage.
type Paths struct {
	Masks, Overrides map[lineage.Path]string
}

// Migration takes rows from a schema to a later lineage.
type Migration struct {
	From *schema.Schema
	To   *schema.Lineage
	// Growth moves values into the unions that they have become part of. It is nil if there are none.
	Growth *column.Translation
	// Masks and Overrides are those that newly apply to a stored field, by path.
	Masks, Overrides map[string]string
}

// New returns a migration that has no masks or overrides yet.
func New(from *schema.Schema, to *schema.Lineage) *Migration {
	return &Migration{From: from, To: to, Growth: column.Growth(from.Lineage, to)}
}

// AddNewlyCovered adds the masks and overrides that apply to a stored field under the new lineage, and did not
// under the old one.
func (m *Migration) AddNewlyCovered(was, is Paths) {
	columns := m.Growth.Type(m.From.Type())
	m.Masks = newlyCovered(was.Masks, is.Masks, columns, mayHold)
	if holdsOnlyAList(columns) {
		// In such a table a mask's path also applies within the one column.
		for path, action := range newlyCovered(was.Masks, is.Masks, columns.Fields[0].Type, mayHold) {
			m.Masks[schema.ValueColumn+"."+path] = action
		}
	}
	m.Overrides = newlyCovered(was.Overrides, is.Overrides, columns, hasPath)
}

// holdsOnlyAList reports whether the table's values are lists or maps, and so have one column beside the key's.
func holdsOnlyAList(columns schema.Type) bool {
	fields := columns.Fields
	return len(fields) > 0 && fields[0].Source == schema.ValueColumn && fields[0].Type.Kind > schema.Struct &&
		!slices.ContainsFunc(fields[1:], func(f schema.Field) bool { return !f.Key })
}

// newlyCovered returns the entries of the map is that the map was lacks, if the columns have their fields.
func newlyCovered(
	was, is map[lineage.Path]string, columns schema.Type, has func(schema.Type, string) bool,
) map[string]string {
	before, reached := map[string]string{}, map[string]string{}
	for path, setting := range was {
		before[path.First] = setting
	}
	for path, setting := range is {
		if before[path.First] != setting && has(columns, path.Sources) {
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

// mayHold is hasPath for a mask, which also covers what no type shows: a map's entries, and the fields in JSON text.
func mayHold(t schema.Type, path string) bool {
	switch t.Kind {
	case schema.Map, schema.String:
		return true
	case schema.List:
		return mayHold(t.Fields[0].Type, path)
	default:
		return slices.ContainsFunc(t.Fields, func(f schema.Field) bool {
			rest, within := strings.CutPrefix(strings.ToLower(path), strings.ToLower(f.Source)+".")
			return strings.EqualFold(f.Source, path) || within && mayHold(f.Type, rest)
		})
	}
}

// Rewritten returns the sources of the columns whose stored values change.
func (m *Migration) Rewritten() (sources []string) {
	columns := m.Growth.Type(m.From.Type())
	masks, overrides := slices.Collect(maps.Keys(m.Masks)), slices.Collect(maps.Keys(m.Overrides))
	for i, f := range columns.Fields {
		isCovered := slices.ContainsFunc(masks, func(path string) bool { return mayHold(schema.StructOf(f), path) }) ||
			slices.ContainsFunc(overrides, func(path string) bool { return hasPath(schema.StructOf(f), path) })
		if isCovered || m.Growth.Within(f.Source) != nil && !f.Type.Equal(m.From.Fields[i].Type) {
			sources = append(sources, f.Source)
		}
	}
	return sources
}

// parsedOverrides returns the migration's type overrides, or nil if it has none.
func (m *Migration) parsedOverrides() *override.Set {
	overrides, _ := override.Parse(m.Overrides) // They are among those that the decoder has parsed.
	return overrides
}

// Columns returns the types of the stored columns after the migration. A column that a mask drops stays, as nulls.
func (m *Migration) Columns(masks *mask.Set) schema.Type {
	t := m.Growth.Type(m.From.Type())
	if len(m.Masks) > 0 {
		hashes := maps.Clone(m.Masks)
		maps.DeleteFunc(hashes, func(_, action string) bool { return mask.IsDrop(action) })
		t = masks.Only(hashes).OverlayStored(t)
	}
	if overrides := m.parsedOverrides(); overrides != nil {
		t = keepEarlierOverrides(t, overrides.Overlay(t))
	}
	return t
}

// keepEarlierOverrides copies the overrides of a stored type into converted, which is the same type with new
// overrides applied.
func keepEarlierOverrides(stored, converted schema.Type) schema.Type {
	if !converted.Extends(stored) {
		return converted
	}
	converted.Fields = slices.Clone(converted.Fields)
	for i, was := range stored.Fields {
		f := &converted.Fields[i]
		if f.Pin == "" {
			f.Pin = was.Pin
		}
		f.Type = keepEarlierOverrides(was.Type, f.Type)
	}
	return converted
}

// Conversion returns a function that applies the migration's masks and overrides to a stored row, or nil if it has
// none.
func (m *Migration) Conversion(masks *mask.Set) column.Conversion {
	if len(m.Masks) == 0 && len(m.Overrides) == 0 {
		return nil
	}
	var (
		scratch                   = &plan.Scratch{LenientJSON: true}
		masker                    = masks.Only(m.Masks).Masker(scratch)
		overrides                 = m.parsedOverrides()
		parsed, masked, converted column.Value
	)
	if masker != nil {
		masker.ParsesText = true
	}
	return func(row column.Value) (_ column.Value, err error) {
		scratch.Bytes = scratch.Bytes[:0]
		if overrides.ParsesJSON() {
			parsed, err = override.JSONParser{Scratch: scratch}.Append(parsed[:0], row, overrides)
			row = parsed
		}
		if masker != nil && err == nil {
			masked, err = masker.Apply(masked[:0], row, nil)
			row = masked
		}
		if overrides != nil && err == nil {
			converted, err = overrides.Apply(converted[:0], row, override.Context{Scratch: scratch})
			row = converted
		}
		if err != nil {
			return nil, plan.Refusal("it renames a field to a name in mask or columns, and a row that was stored " +
				"under the old name cannot be converted: " + plan.Outermost(err) + Advice)
		}
		return row, nil
	}
}
