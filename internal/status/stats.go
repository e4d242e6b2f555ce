package status

import "encoding/json"

// Stats is the answer of GET /api/v1/tables/{table}/stats.
type Stats struct {
	Table     string `json:"table"`
	Namespace string `json:"view"`
	Snapshot  uint64 `json:"snapshot"`
	// Stale says why the snapshot may lack recent records.
	Stale   string        `json:"stale,omitzero"`
	Rows    int64         `json:"rows"`
	Columns []ColumnStats `json:"columns"`
}

// ColumnStats describes the values of a column. A nested one has only its nulls.
type ColumnStats struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Nulls int64  `json:"nulls"`
	// Min and Max are left out if there are no values. Long ones are cut short.
	Min json.RawMessage `json:"min,omitzero"`
	Max json.RawMessage `json:"max,omitzero"`
	// Distinct is an estimate.
	Distinct *uint64 `json:"distinct,omitzero"`
}
