package schema

import (
	"cmp"
	"maps"
	"slices"
)

// Lineage is what a table remembers of its records' schemas: which of their fields are the same one, where a field
// has become a union, and which record types there are. Package decode/lineage works it out.
//
// It has a member for each field that a schema declared, even one that has no column, as when a mask drops it.
// Fields without a schema have one only if the setting rename has named them: see package decode/rename.
type Lineage struct {
	// Row has the fields of the values and of the keys, which share the table's columns.
	Row Node `json:"row"`
	// Frozen is set for a table with legacy rules, whose columns follow neither renames nor unions.
	Frozen bool `json:"frozen,omitzero"`
	// Value and Key are the forms of the first value schema and of the first key schema.
	Value Form `json:"value,omitzero"`
	Key   Form `json:"key,omitzero"`

	// RecordTypes are the record types of the values, in the order in which they first came.
	RecordTypes []Variant `json:"record_types,omitzero"`
	// TypeColumn is the source of the column that names each row's record type, once there are two.
	TypeColumn string `json:"type_column,omitzero"`
	// Untyped is set if a row had no record type before there was that column.
	Untyped bool `json:"untyped,omitzero"`

	// Synonyms are from before the table was last rebuilt.
	Synonyms []Synonyms `json:"synonyms,omitzero"`
	// Purges is what Schema.Purges returns.
	Purges int `json:"purges,omitzero"`
	// Warnings are for the status. They name fields and types, and quote no value.
	Warnings []string `json:"warnings,omitzero"`
}

// HasSchemas reports whether the lineage, which may be nil, has learned from the schema of any record.
func (l *Lineage) HasSchemas() bool {
	return l != nil && (l.Frozen || l.Value != "" || l.Key != "" || len(l.RecordTypes) > 0)
}

// Form says whether a whole value or key is a union.
type Form string

// The forms.
const (
	Plain Form = "plain"
	Union Form = "union"
)

// Node describes the values at one place in a row.
type Node struct {
	// Members are a struct's fields, or a union's branches.
	Members []Member `json:"members,omitzero"`
	// Element describes a list's elements, or a map's values.
	Element *Node `json:"element,omitzero"`
	// LaterNames gives the source of the member that first had a name, unless that name is itself a source.
	LaterNames map[string]string `json:"later_names,omitzero"`

	// Types are the types that the values had before this node became a union, described as its branches would be.
	Types []Variant `json:"types,omitzero"`
	Union bool      `json:"union,omitzero"`
	// Bare is the source of the branch that holds the values from before this node became a union, if any.
	Bare string `json:"bare,omitzero"`
}

// Member is a field or a branch, through all its names.
type Member struct {
	// Source is the source name of its column. Name is what the latest schema calls it.
	Source string `json:"source"`
	Name   string `json:"name,omitzero"`
	// Spellings has its variants: each way in which a schema has declared it.
	// Nodes send them to each other under this Go name, so the name cannot change.
	Spellings []Variant `json:"spellings,omitzero"`
	// Related are the names of fields that may be this one, but have other columns. Masks follow them too.
	Related []string `json:"related,omitzero"`
	// Given is the name that the setting rename gives the column, in place of Name. Tied are the names that
	// the setting has made this member's, in order, and Met those of them that a record has used beside Source.
	Given string   `json:"given,omitzero"`
	Tied  []string `json:"tied,omitzero"`
	Met   []string `json:"met,omitzero"`
	Inner Node     `json:"inner,omitzero"`
}

// Variant is one way in which schemas have declared a member or a type.
type Variant struct {
	Name    string   `json:"name"`
	Aliases []string `json:"aliases,omitzero"`
	// Owner is the record type or the message that has a field. For a branch it is the full name of its type.
	Owner  string `json:"owner,omitzero"`
	Branch bool   `json:"branch,omitzero"`
	// Key is set if the declaration came from a key's schema.
	Key bool `json:"key,omitzero"`
	// Number is the field number in Protobuf. Encoding is equal for types that can stand for each other.
	Number   int32  `json:"number,omitzero"`
	Encoding string `json:"encoding,omitzero"`
	// Since and Last are the lowest and the highest version of a schema that had it, and Until is the first
	// later one without the field. Each is 0 if it is not known.
	Since int64 `json:"since,omitzero"`
	Last  int64 `json:"last,omitzero"`
	Until int64 `json:"until,omitzero"`
}

// IsBranch reports whether the member is a union's branch, and not a struct's field.
func (m *Member) IsBranch() bool {
	return slices.ContainsFunc(m.Spellings, func(s Variant) bool { return s.Branch })
}

// BySource indexes the node's members.
func (n *Node) BySource() map[string]*Member {
	members := make(map[string]*Member, len(n.Members))
	for i := range n.Members {
		members[n.Members[i].Source] = &n.Members[i]
	}
	return members
}

// Member returns the member with the source, or nil.
func (n *Node) Member(source string) *Member {
	for i := range n.Members {
		if n.Members[i].Source == source {
			return &n.Members[i]
		}
	}
	return nil
}

// SourceOf returns the source of the member that first had the name, or else the name.
func (n *Node) SourceOf(name string) string { return cmp.Or(n.LaterNames[name], name) }

// ForReaders returns the schema with only as much of its lineage as it takes to read stored rows.
// No record can be decoded under the result. The whole lineage is often many times the size of the columns.
func (s *Schema) ForReaders() *Schema {
	l := s.Lineage
	if l == nil {
		return s
	}
	out := *s
	out.Lineage = &Lineage{Row: l.Row.forReaders(), TypeColumn: l.TypeColumn, Untyped: l.Untyped, Purges: l.Purges}
	if l.TypeColumn != "" {
		out.Lineage.RecordTypes = l.RecordTypes[:1]
	}
	return &out
}

// forReaders keeps the later names, and the members that lead to a union.
func (n *Node) forReaders() Node {
	out := Node{LaterNames: n.LaterNames, Union: n.Union, Bare: n.Bare}
	if n.Element != nil {
		out.Element = new(n.Element.forReaders())
	}
	for i := range n.Members {
		m := &n.Members[i]
		inner := m.Inner.forReaders()
		if m.Source == n.Bare || inner.Union || inner.Element != nil || len(inner.Members) > 0 {
			out.Members = append(out.Members, Member{Source: m.Source, Inner: inner})
		}
	}
	return out
}

// Clone returns a copy that may be changed. The copy of nil is an empty lineage.
func (l *Lineage) Clone() *Lineage {
	if l == nil {
		return &Lineage{}
	}
	out := *l
	out.Row = l.Row.Clone()
	out.RecordTypes = slices.Clone(l.RecordTypes)
	out.Warnings = slices.Clip(l.Warnings)
	return &out
}

// Clone returns a copy that may be changed, except that a list of names must be replaced and not edited.
func (n *Node) Clone() Node {
	out := *n
	out.Members, out.Types, out.LaterNames = slices.Clone(n.Members), slices.Clone(n.Types), maps.Clone(n.LaterNames)
	for i := range out.Members {
		m := &out.Members[i]
		m.Spellings, m.Inner = slices.Clone(m.Spellings), m.Inner.Clone()
	}
	if n.Element != nil {
		out.Element = new(n.Element.Clone())
	}
	return out
}
