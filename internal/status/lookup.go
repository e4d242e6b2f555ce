package status

import "encoding/json"

// Lookup is the body of POST /api/v1/tables/{table}/lookup.
type Lookup struct {
	Keys    []json.RawMessage `json:"keys"`
	Columns []string          `json:"columns,omitzero"`
	Fresh   bool              `json:"fresh,omitzero"`
}

// Found is its answer.
type Found struct {
	// Rows has for each key an object or null, and for each prefix an array.
	Rows     []json.RawMessage `json:"rows"`
	Snapshot uint64            `json:"snapshot"`
	// AgeMillis is how long ago the table is known to have had all of its topic.
	AgeMillis int64  `json:"age_ms"`
	Stale     string `json:"stale,omitzero"`
	// Incomplete is set if the table may lack rows, or hold deleted ones.
	Incomplete bool `json:"incomplete,omitzero"`
}

// Mark is a line of a change stream that is no change: a position, or the error that ends it.
type Mark struct {
	Position string `json:"position,omitzero"`
	Stale    string `json:"stale,omitzero"`
	Error    string `json:"error,omitzero"`
}
