package schema

// Shaping is how the values of a table become rows.
type Shaping struct {
	// Explode is the path of the list whose elements are the rows, if any.
	Explode string `json:"explode,omitzero"`
	// Parsed spells the entries in columns that parse JSON before there are rows, and so have no column
	// to be stored with: those of the whole value, and on the way to the exploded list.
	Parsed string `json:"parsed,omitzero"`
}
