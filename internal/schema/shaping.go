package schema

// Shaping is how the values of a table become rows.
type Shaping struct {
	// Explode is the path of the list whose elements are the rows, if any.
	Explode string `json:"explode,omitzero"`
	// Parsed lists, as text, the type overrides that parse JSON before there are rows: those of the whole value,
	// and of fields on the path to the exploded list. They have no column to be stored with.
	Parsed string `json:"parsed,omitzero"`
}
