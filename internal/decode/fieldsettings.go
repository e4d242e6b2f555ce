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
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// fieldSettings are the settings that name fields. A decoder has them as the user wrote them. A reader
// has its own, which hide those: there each field is called by its source, under the change's lineage.
type fieldSettings struct {
	options Options
	pins    *pin.Set  // nil if there are none
	masks   *mask.Set // nil if there are none
}

// resolvedSettings are the fieldSettings of one lineage.
type resolvedSettings struct {
	fieldSettings
	// maskPaths and pinPaths have the action or the type at each path.
	maskPaths, pinPaths map[lineage.Path]string
	// err is set if two settings contradict each other, now that they are known to name one field.
	err error
}

func (d *Decoder) settingsOf(l *schema.Lineage) *resolvedSettings {
	return d.lineages.settings(l, d.resolveSettings)
}

// useSettings gives the reader those of the lineage.
func (r *reader) useSettings(l *schema.Lineage) error {
	s := r.settingsOf(l)
	if s.err != nil {
		return plan.Refusal("a schema shows that two names in the settings are of one field, and so " + s.err.Error())
	}
	if s.masks != r.masks {
		r.masker = s.masks.Masker(&r.scratch)
	}
	r.fieldSettings, r.evolution.settingsOf = s.fieldSettings, l
	return nil
}

func (d *Decoder) lineageSettings(l *schema.Lineage) lineage.Settings {
	o := &d.options
	paths := slices.Concat(o.Key, slices.Collect(maps.Keys(o.Aggregate)), slices.Collect(maps.Keys(o.Columns)))
	for path := range o.Mask {
		paths = append(paths, lineage.Respellings(l, path)...)
		if inner, ok := d.explode.InElement(path); ok {
			paths = append(paths, inner)
		}
	}
	return lineage.Settings{Paths: append(paths, o.OrderBy), RejectConflicts: o.RejectConflicts}
}

func (d *Decoder) resolveSettings(l *schema.Lineage) *resolvedSettings {
	s := &resolvedSettings{fieldSettings: d.fieldSettings, maskPaths: d.resolveMasks(l)}
	s.pinPaths = resolvePaths(l, d.options.Columns)
	if l == nil {
		return s
	}
	o := &s.options
	source := l.Row.SourceOf
	o.OrderBy, o.Key = source(o.OrderBy), nil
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
	var pinErr error
	if o.Columns = bySources(s.pinPaths); !maps.Equal(o.Columns, d.options.Columns) && !d.wholePinned {
		s.pins, pinErr = pin.Parse(o.Columns)
	}
	s.masks = d.masks.With(bySources(s.maskPaths))
	s.err = cmp.Or(pinErr, o.checkMerge(), s.settleMasks())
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

// settingsToCheck returns the settings to compare with those that a table has stored. They are the
// same if they call a field by another of its names.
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

func lateSettingWarning(setting, source, effect string) string {
	return fmt.Sprintf("%s names a field by its new name. The records from before the rename call it %.200q, and %s: "+
		"give the setting that name, and run `frazil rebuild`", setting, source, effect)
}
