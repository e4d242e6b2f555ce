package schema

// Imported is what a table's records must agree with, because the table began with imported rows.
type Imported struct {
	// HasRows is set by the first imported row.
	HasRows bool `json:"has_rows,omitzero"`
	// KeyKinds has a line for each column of the setting key: its kind in the imported rows, a tab, and its name.
	KeyKinds string `json:"key_kinds,omitzero"`
	// KeysMatch is set once a record has had those columns in a form that gives an imported row's key.
	KeysMatch bool `json:"keys_match,omitzero"`
}
