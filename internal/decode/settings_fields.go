package decode

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/merge"
	"github.com/frazil-io/frazil/internal/decode/migration"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/rename"
	"github.com/frazil-io/frazil/internal/schema"
)

// fieldSettings are the settings that name fields. A Decoder has them as the user wrote them. A workspace has its
// own, which shadow the Decoder's: there each field goes by its source name under the change's lineage.
type fieldSettings struct {
	options   Options
	overrides *override.Set   // nil if there are none
	masks     *mask.Set       // nil if there are none
	ties      *rename.Matcher // nil if the setting rename has never named a field
}

func (s *fieldSettings) isMasked(name string) bool {
	if s.masks == nil {
		return false
	}
	covers, within := s.masks.Covers(name)
	return covers || within
}

// checkMasks refuses the settings that need a value which a mask removes, and tells the masks which objects are
// maps.
func (s *fieldSettings) checkMasks() error {
	if s.masks == nil {
		return nil
	}
	if covers, _ := s.masks.Covers(s.options.OrderBy); covers {
		return fmt.Errorf("order_by: %s is masked, and so has no order", s.options.OrderBy)
	}
	for name, how := range s.options.Aggregate {
		if covers, _ := s.masks.Covers(name); covers && how != merge.LastNonNull {
			return fmt.Errorf("aggregate: %s is masked, and so has no %s", name, how)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.options.Columns)) {
		covers, within := s.masks.Covers(path)
		if !covers && override.OnlyParses(s.options.Columns[path]) {
			continue // That is done before the masks apply.
		}
		isMap := strings.HasPrefix(strings.ToLower(strings.TrimSpace(s.options.Columns[path])), "map")
		if covers || within && !isMap || path == "." {
			return fmt.Errorf("columns: %q is masked, whole or in part, and so its type cannot be overridden", path)
		}
		if within {
			s.masks.StoreAsMap(path)
		}
	}
	return nil
}

// resolvedSettings are the fieldSettings of one lineage.
type resolvedSettings struct {
	fieldSettings
	paths migration.Paths
	// err is set if two settings contradict each other because the lineage shows that they name one field.
	err error
}

func (d *Decoder) settingsOf(l *schema.Lineage) *resolvedSettings {
	return d.lineages.settings(l, d.resolveSettings)
}

func (d *Decoder) lineageSettings(l *schema.Lineage) lineage.Settings {
	o := &d.options
	paths := slices.Concat(o.Key, slices.Collect(maps.Keys(o.Aggregate)), slices.Collect(maps.Keys(o.Columns)))
	for path := range o.Mask {
		paths = append(paths, lineage.FormerPaths(l, path)...)
		if inner, ok := d.explode.InElement(path); ok {
			paths = append(paths, inner)
		}
	}
	return lineage.Settings{Paths: append(paths, o.OrderBy), RejectConflicts: o.RejectConflicts, Renames: d.renames}
}

func (d *Decoder) resolveSettings(l *schema.Lineage) *resolvedSettings {
	s := &resolvedSettings{fieldSettings: d.fieldSettings}
	s.paths = migration.Paths{Masks: d.resolveMasks(l), Overrides: resolvePaths(l, d.options.Columns)}
	if l == nil {
		return s
	}
	s.ties = d.renames.Matcher(l)
	o := &s.options
	source := l.Row.SourceOf
	o.OrderBy = source(o.OrderBy)
	o.Key = nil
	for _, name := range d.options.Key {
		o.Key = append(o.Key, source(name))
	}
	slices.Sort(o.Key)
	o.Key = slices.Compact(o.Key)
	o.Aggregate, o.accumulated, o.summed = map[string]string{}, nil, nil
	for _, name := range slices.Sorted(maps.Keys(d.options.Aggregate)) {
		// An entry under the field's first name has applied from the start, and so wins over any other.
		o.Aggregate[source(name)] = cmp.Or(d.options.Aggregate[source(name)], d.options.Aggregate[name])
	}
	var overrideErr error
	o.Columns = bySources(s.paths.Overrides)
	if !maps.Equal(o.Columns, d.options.Columns) && !d.wholeValueOverridden {
		s.overrides, overrideErr = override.Parse(o.Columns)
	}
	s.masks = d.masks.With(bySources(s.paths.Masks))
	s.err = cmp.Or(overrideErr, o.normalizeMerge(), s.checkMasks())
	return s
}

// resolvePaths returns the entries of columns by the paths that they mean.
func resolvePaths(l *schema.Lineage, types map[string]string) map[lineage.Path]string {
	resolved := map[lineage.Path]string{}
	for _, written := range slices.Sorted(maps.Keys(types)) {
		path := lineage.Resolve(l, written)
		resolved[path] = cmp.Or(types[path.First], types[written])
	}
	return resolved
}

// resolveMasks returns the action at each path that any mask could mean.
func (d *Decoder) resolveMasks(l *schema.Lineage) map[lineage.Path]string {
	resolved := map[lineage.Path]string{}
	list := explode.Path(strings.ToLower(string(d.explode)))
	for written, action := range d.options.Mask {
		paths := lineage.ResolveAll(l, written)
		if d.explode != "" {
			for _, path := range paths {
				if inner, ok := list.InElement(path.First); ok {
					paths = append(paths, lineage.ResolveAll(l, inner)...)
				}
				paths = append(paths, lineage.ResolveAll(l, explode.ParentPrefix+path.First)...)
			}
		}
		for _, path := range paths {
			resolved[path] = mask.Stricter(resolved[path], action)
		}
	}
	return resolved
}

func bySources(byPath map[lineage.Path]string) map[string]string {
	out := make(map[string]string, len(byPath))
	for path, setting := range byPath {
		out[path.Sources] = setting
	}
	return out
}

// settingsToCheck returns the settings to compare with those that a table has stored. A setting counts as unchanged
// if it calls a field by another of that field's names.
func (d *Decoder) settingsToCheck(s State) fieldSettings {
	resolved, written := d.settingsOf(s.Schema.Lineage).fieldSettings, &d.options
	o := &resolved.options
	if o.keySetting() != s.Decoding.Key {
		o.Key = written.Key
	}
	if o.OrderBy != s.Decoding.OrderBy {
		o.OrderBy = written.OrderBy
	}
	if o.mergeSetting() != s.Decoding.Merge {
		o.Aggregate = written.Aggregate
	}
	return resolved
}
