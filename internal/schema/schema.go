package schema

import (
	"slices"
	"strings"
)

// Schema is one version of a table's own columns. The system columns are not
// among them: Layout adds those.
//
// Two schemas of one table with the same ID look the same to an engine.
// A field id is never given to a second field, nor to a type that cannot read
// the files of the first.
type Schema struct {
	ID     int     `json:"id"`
	LastID int     `json:"last_id"`
	Fields []Field `json:"fields,omitzero"`
	// Lineage is nil until a record has come with a schema that labels its fields, or rename has named a field.
	Lineage *Lineage `json:"lineage,omitzero"`
}

// New returns the schema of a table that has seen no record.
func New() *Schema { return &Schema{LastID: lastSystemID} }

// Cleared returns a successor with no columns, for a table that starts over.
func (s *Schema) Cleared() *Schema {
	return &Schema{ID: s.ID + 1, LastID: s.LastID, Lineage: s.Lineage.cleared()}
}

// Type returns the columns as one struct.
func (s *Schema) Type() Type { return StructOf(s.Fields...) }

// Find returns the index of the column that records call or have called name, or -1.
func (s *Schema) Find(name string) int {
	source := s.SourceOf(name)
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Source == source })
}

// Named returns the index of the field with a name that a user typed, or -1. Letter case counts only between fields
// that differ in nothing else.
func Named(fields []Field, name string) int {
	if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	name = strings.TrimSpace(name)
	return slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Widen returns the schema that also holds rows of the struct type seen.
// That is s itself if it does already.
func (s *Schema) Widen(seen Type) *Schema {
	return s.Evolve(widenStruct(s.Type(), seen), s.Lineage, nil)
}

// assignIDs gives an id to each field within f that has none, or to all of them.
func (s *Schema) assignIDs(f *Field, all bool) {
	if all || f.ID == 0 {
		s.LastID++
		f.ID = s.LastID
	}
	for i := range f.Type.Fields {
		s.assignIDs(&f.Type.Fields[i], all)
	}
}

// Reads reports whether chunks written under old, an earlier schema of the
// same table, can be served under s as they are.
func (s *Schema) Reads(old *Schema) bool {
	return len(old.Fields) <= len(s.Fields) &&
		slices.EqualFunc(old.Fields, s.Fields[:len(old.Fields)], func(f, g Field) bool { return f.ID == g.ID }) &&
		!slices.ContainsFunc(s.Fields[len(old.Fields):], func(f Field) bool { return s.Fill(f) != "" })
}
