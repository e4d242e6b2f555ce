package migration

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/rename"
	"github.com/frazil-io/frazil/internal/schema"
)

// Rename takes rows from a schema to the lineage that a change of the setting rename gives. A stored row is first
// masked, while its fields are still apart and each is known to be clear or hashed. Then its fields are joined,
// and last they are converted to the types of their overrides.
type Rename struct {
	From *schema.Schema
	// Outcome has the new lineage, which Plan may add to. Ties is that lineage's matcher.
	rename.Outcome
	Ties *rename.Matcher
	// Was and Is are the paths of the settings under the old lineage, and under the new one.
	Was, Is Paths
	Masks   *mask.Set
	// OrderBy is the source of the column that order_by names under the new lineage.
	OrderBy string
	// KeepsLast takes the later column's value where two differ. RejectsConflicts refuses a join that changes a type.
	KeepsLast, RejectsConflicts bool
}

// Plan returns the table's next schema, and the conversion of its stored rows, which is nil if they need none.
func (r *Rename) Plan() (*schema.Schema, column.Conversion, error) {
	masking := &Migration{From: r.From}
	masking.AddNewlyCovered(Paths{Masks: r.Was.Masks}, Paths{Masks: r.Is.Masks})
	if err := r.noteMasks(masking.Masks); err != nil {
		return nil, nil, err
	}
	masked := masking.Columns(r.Masks)
	joined := &schema.Schema{Fields: r.Ties.Type(masked).Fields}
	converting := &Migration{From: joined, Overrides: r.overridesToApply(joined.Type())}
	want := converting.Columns(nil)
	if err := r.checkTypes(masked, want, converting.Overrides); err != nil {
		return nil, nil, err
	}

	// The schema to evolve from has only the columns that stay.
	base, rewritten := *r.From, masking.Rewritten()
	base.Fields = nil
	for i := range want.Fields {
		f := &want.Fields[i]
		was := r.From.Fields[slices.IndexFunc(r.From.Fields, func(was schema.Field) bool { return was.ID == f.ID })]
		base.Fields = append(base.Fields, was)
		isJoined := slices.Contains(r.Joined, f.Source)
		if isJoined {
			f.Name = "" // The other column may have kept it from its name.
		}
		// With a new id for order_by, the key index reads that column again.
		if was.Source != f.Source || isJoined && f.Source == r.OrderBy || converting.coversAnew(r.Was, *f) {
			rewritten = append(rewritten, f.Source)
		}
	}
	next := base.Evolve(want, r.Lineage, rewritten)
	if len(base.Fields) < len(r.From.Fields) {
		next.ID = r.From.ID + 1
	}
	earlier := rename.Clashes(r.From)
	for _, clash := range rename.Clashes(next) {
		if !slices.Contains(earlier, clash) {
			return nil, nil, errors.New(clash)
		}
	}
	if next.Reads(r.From) {
		return next, nil, nil
	}
	return next, r.conversion(masking.Conversion(r.Masks), converting.Conversion(nil)), nil
}

// noteMasks makes the table purge its history, if any masks newly apply to stored fields.
func (r *Rename) noteMasks(masks map[string]string) error {
	if len(masks) == 0 {
		return nil
	}
	paths := slices.Sorted(maps.Keys(masks))
	for _, path := range paths {
		for was, action := range r.Was.Masks {
			isWithin := strings.HasPrefix(was.Sources, path+".") && mayHold(r.From.Type(), was.Sources)
			if isWithin && !mask.IsDrop(action) && !mask.IsDrop(masks[path]) {
				return fmt.Errorf("it would bring %.200q under a mask, but a field within that is hashed already, "+
					"and would be hashed twice", path)
			}
		}
	}
	r.Lineage.Purges++
	r.Lineage.Warnings = lineage.WithWarning(r.Lineage.Warnings, MaskedLateWarning(paths[0]))
	return nil
}

// overridesToApply returns the type overrides that some stored values have yet to pass through.
func (r *Rename) overridesToApply(columns schema.Type) map[string]string {
	overrides := newlyCovered(r.Was.Overrides, r.Is.Overrides, columns, hasPath)
	// A field that has an override already was converted under another of its names.
	maps.DeleteFunc(overrides, func(path, typeText string) bool {
		f := FieldAt(columns, path)
		if f == nil || f.Pin != "" {
			return true
		}
		set, _ := override.Parse(map[string]string{f.Source: typeText}) // The decoder has parsed that type.
		return set.Check(schema.StructOf(*f)) == nil
	})
	for path, typeText := range r.Is.Overrides {
		isWithin := func(source string) bool { return strings.HasPrefix(path.Sources+".", source+".") }
		if slices.ContainsFunc(r.Joined, isWithin) && hasPath(columns, path.Sources) {
			overrides[path.Sources] = typeText
		}
	}
	return overrides
}

// coversAnew reports whether the migration has an override for the column that did not apply to it before.
func (m *Migration) coversAnew(was Paths, f schema.Field) bool {
	for path := range m.Overrides {
		isPath := func(p lineage.Path) bool { return p.Sources == path }
		if hasPath(schema.StructOf(f), path) && !slices.ContainsFunc(slices.Collect(maps.Keys(was.Overrides)), isPath) {
			return true
		}
	}
	return false
}

// FieldAt returns the field at a dotted path of sources, or nil.
func FieldAt(t schema.Type, path string) *schema.Field {
	if t.Kind == schema.List || t.Kind == schema.Map {
		return FieldAt(t.Fields[len(t.Fields)-1].Type, path)
	}
	for i, f := range t.Fields {
		if f.Source == path {
			return &t.Fields[i]
		}
		if rest, ok := strings.CutPrefix(path, f.Source+"."); ok {
			return FieldAt(f.Type, rest)
		}
	}
	return nil
}

// checkTypes refuses to convert a key's column, and a join that on_type_conflict forbids.
func (r *Rename) checkTypes(stored, want schema.Type, overrides map[string]string) error {
	converting := Migration{Overrides: overrides}
	for _, f := range want.Fields {
		if f.Key && converting.coversAnew(r.Was, f) {
			return fmt.Errorf("it would bring the key's column %.200q under an entry of columns, "+
				"which would change the stored keys", f.Source)
		}
	}
	if !r.RejectsConflicts {
		return nil
	}
	for _, f := range stored.Fields {
		alone := r.Ties.Type(schema.StructOf(f)).Fields[0]
		into := FieldAt(want, alone.Source)
		if into.Pin == "" && !into.Type.Kind.Nested() && len(schema.FindConflicts(alone.Type, into.Type)) > 0 {
			return fmt.Errorf("joining %.200q would turn it from %s into %s, and on_type_conflict is reject: "+
				"set its type in columns", f.Source, alone.Type.Kind, into.Type.Kind)
		}
	}
	return nil
}

// conversion returns the three steps as one. The first and the last may be nil.
func (r *Rename) conversion(applyMasks, applyOverrides column.Conversion) column.Conversion {
	var joined column.Value
	return func(row column.Value) (_ column.Value, err error) {
		if applyMasks != nil {
			if row, err = applyMasks(row); err != nil {
				return nil, err
			}
		}
		if joined, err = r.Ties.Append(joined[:0], row, r.KeepsLast); err != nil {
			return nil, fmt.Errorf("a stored row cannot be joined: %w. If they are two fields, change the entry. "+
				"To keep the later column's value, set on_repeated_field: last", err)
		}
		if applyOverrides != nil {
			return applyOverrides(joined)
		}
		return joined, nil
	}
}
