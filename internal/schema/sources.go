package schema

// OriginColumn names the source table of a row in a topic that has shown more than one. It is null in
// the rows of the first.
const OriginColumn = "_origin_table"

// SourceColumn returns the name of the column that holds a field of a change event's source.
func SourceColumn(field string) string { return "_source_" + field }

// Sources is what a table takes from the source of its change events.
type Sources struct {
	// Key and Columns are the settings key_source and source_columns, as lists of quoted names.
	Key     string `json:"key,omitzero"`
	Columns string `json:"columns,omitzero"`
	// First names the first source table that the topic showed, and FirstFolded does so in lower case.
	// A masked table has hashes of both.
	First       string `json:"first,omitzero"`
	FirstFolded string `json:"first_folded,omitzero"`
	// Several is set once the topic has shown a second source table.
	Several bool `json:"several,omitzero"`
	// MayBeRenamed is set while the second table may be the first under a new name: no snapshot brought
	// it, and the first has sent nothing since SecondMillis, when the second appeared. It is kept only
	// where the source table is a part of the key, since a rename then doubles the rows.
	MayBeRenamed bool  `json:"may_be_renamed,omitzero"`
	SecondMillis int64 `json:"second_ms,omitzero"`
	// KeyTwins has a line for each part of the record's key that no column is named after. The line has
	// the part's name and then the columns that have always held its value, with tabs between them.
	KeyTwins string `json:"key_twins,omitzero"`
}

// Scope says which rows a truncate is about. The zero value stands for all of them.
type Scope struct {
	// Table is the truncated source table, as OriginColumn names it.
	Table string `json:"table,omitzero"`
	// A table with legacy rules has no OriginColumn. There a row is in the scope if its column RouterField, which
	// Debezium's topic router adds to keys, holds RouterValue.
	RouterField string `json:"router_field,omitzero"`
	RouterValue string `json:"router_value,omitzero"`
}

// Covers reports whether a row is in the scope. origin and routed are its values of OriginColumn and of
// RouterField, and are empty if it has none.
func (s *Scope) Covers(sources *Sources, origin, routed []byte) bool {
	switch {
	case s.RouterField != "":
		return string(routed) == s.RouterValue
	case s.Table == "":
		return true
	case len(origin) > 0:
		return string(origin) == s.Table
	default:
		return sources.First == "" || sources.First == s.Table
	}
}
