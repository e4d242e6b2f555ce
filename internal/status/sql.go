package status

import "encoding/json"

// Query is the body of POST /api/v1/sql.
type Query struct {
	SQL string `json:"sql"`
	// Query is another name for SQL.
	Query string `json:"query,omitzero"`
	// Params holds the values of $1, $2 and so on.
	Params []json.RawMessage `json:"params,omitzero"`
	// MaxRows cuts the answer short, unless it is zero.
	MaxRows int64 `json:"max_rows,omitzero"`
}

// Column is a column of a query's answer.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Ending is what a query's answer says after its columns and rows.
type Ending struct {
	// Stale says of each table that may lack recent records, "name: why".
	Stale []string `json:"stale,omitzero"`
	// Incomplete names the tables that may lack rows, or hold deleted ones.
	Incomplete []string `json:"incomplete,omitzero"`
	// Truncated is set if MaxRows left rows out.
	Truncated bool `json:"truncated,omitzero"`
	// Error says why the query failed after it had given rows.
	Error string `json:"error,omitzero"`
}
