package schema

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// ValueColumn names the column, or the field, that holds a value which is not a struct.
const ValueColumn = "value"

// engineNames are column names that an engine keeps for itself.
var engineNames = []string{
	"_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number",
	"_change_type", "_change_ordinal", "_commit_snapshot_id",
	"file_row_number", "$path", "$partition", "$file_modified_time",
}

// IsReserved reports whether a name, in any letter case, is a system column's or one that an engine keeps.
func IsReserved(name string) bool {
	return Named(systemFields, name) >= 0 || slices.Contains(engineNames, normalizeCase(name))
}

// paths is a set of dotted column paths, all in one letter case. Engines look columns up this way, so each path
// must name one field.
type paths map[string]bool

func normalizeCase(path string) string {
	for i := range len(path) {
		if path[i] >= utf8.RuneSelf { // Outside ASCII, two lower-case letters can have one capital.
			return strings.ToLower(strings.ToUpper(path))
		}
	}
	return strings.ToLower(path)
}

// withNames returns a deep copy of the columns in which every field has a name. A name once given stays, so of two
// fields that clash, the newer gets the suffix.
func withNames(columns []Field) []Field {
	taken := make(paths, len(columns)+2*len(engineNames))
	for _, n := range engineNames {
		taken[n] = true
	}
	taken.add("", systemFields)
	taken.add("", columns)
	return taken.nameFields("", columns)
}

func (p paths) add(prefix string, fields []Field) {
	for _, f := range fields {
		if f.Name != "" {
			p[normalizeCase(prefix+f.Name)] = true
		}
		if f.Name != "" && len(f.Type.Fields) > 0 {
			p.add(prefix+f.Name+".", f.Type.Fields)
		}
	}
}

func (p paths) nameFields(prefix string, fields []Field) []Field {
	fields = slices.Clone(fields)
	// Those that clash go second, so that a suffix never takes the name of another new field.
	for i := range fields {
		if f := &fields[i]; f.Name == "" && f.Source != "" && p.claim(prefix+f.recordName(), f.Type) {
			f.Name = f.recordName()
		}
	}
	for i := range fields {
		f := &fields[i]
		for n := 2; f.Name == ""; n++ {
			if name := f.recordName() + "_" + strconv.Itoa(n); p.claim(prefix+name, f.Type) {
				f.Name = name
			}
		}
		if len(f.Type.Fields) == 0 {
			continue
		}
		if f.Renamed != "" {
			p.add(prefix+f.Name+".", f.Type.Fields) // They keep their names under the new one.
		}
		f.Type.Fields = p.nameFields(prefix+f.Name+".", f.Type.Fields)
	}
	return fields
}

// claim takes the path for a field of type t, unless it clashes.
func (p paths) claim(path string, t Type) bool {
	if !p.isFree(path, t) {
		return false
	}
	p[normalizeCase(path)] = true
	return true
}

// isFree reports whether no field has the path. It also looks at the parts of a list or a map, whose names Iceberg
// fixes.
func (p paths) isFree(path string, t Type) bool {
	return !p[normalizeCase(path)] && (t.Kind == Struct || !slices.ContainsFunc(t.Fields, func(f Field) bool {
		return !p.isFree(path+"."+f.Source, f.Type)
	}))
}
