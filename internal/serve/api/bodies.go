package api

import "encoding/json"

// These types are bodies of the JSON API. Their JSON names are released, and openapi.yaml describes them.

// Problem is the body of every error of the JSON API.
type Problem struct {
	Error string `json:"error"`
}

// Gateway is the answer of GET /api/v1/gateway.
type Gateway struct {
	Version string `json:"version"`
	// Caller is the name of the client or user who asked. It is empty without authentication.
	Caller string `json:"caller,omitzero"`
	// Advertise is the address for engines, if the settings give one.
	Advertise string `json:"advertise,omitzero"`
	// ExpiresInMillis is how long the caller's token remains valid, if it gave one.
	ExpiresInMillis int64 `json:"expires_in_ms,omitzero"`
}

// SignOut is the answer of POST /api/v1/sign-out.
type SignOut struct {
	// Ended is false if the caller gave no token, and so had no session.
	Ended bool `json:"ended"`
}

// Lookup is the body of POST /api/v1/tables/{table}/lookup.
type Lookup struct {
	// It has either Keys or Where. That gives one indexed path a value, a list of values, or a range.
	Keys  []json.RawMessage          `json:"keys,omitzero"`
	Where map[string]json.RawMessage `json:"where,omitzero"`
	// These go with Where.
	Descending bool   `json:"descending,omitzero"`
	Limit      *int   `json:"limit,omitzero"`
	After      string `json:"after,omitzero"`

	Columns []string `json:"columns,omitzero"`
	Fresh   bool     `json:"fresh,omitzero"`
}

// Found is the answer to a Lookup.
type Found struct {
	// Rows has for each key an object or null, and for each prefix an array. For an indexed path it has the rows.
	Rows []json.RawMessage `json:"rows"`
	// Next is set if more rows have the values. It is the After that gets them.
	Next     string `json:"next,omitzero"`
	Snapshot uint64 `json:"snapshot"`
	// AgeMillis is how long ago the table is known to have been caught up.
	AgeMillis int64  `json:"age_ms"`
	Stale     string `json:"stale,omitzero"`
	// Incomplete is set if the table may lack rows, or hold deleted ones.
	Incomplete bool `json:"incomplete,omitzero"`
}

// Mark is a line of a change stream that is not a change: a position, or the error that ends it.
type Mark struct {
	Position string `json:"position,omitzero"`
	Stale    string `json:"stale,omitzero"`
	Error    string `json:"error,omitzero"`
}

// Query is the body of POST /api/v1/sql.
type Query struct {
	SQL string `json:"sql"`
	// Query is another name for SQL.
	Query string `json:"query,omitzero"`
	// Params holds the values of $1, $2 and so on.
	Params []json.RawMessage `json:"params,omitzero"`
	// MaxRows cuts the answer short, unless it is zero.
	MaxRows int64 `json:"max_rows,omitzero"`
	// Dialect is empty for the gateway's setting.
	Dialect string `json:"sql_dialect,omitzero"`
	// MaxStalenessMillis lets the answer miss the records that were written within this time before the request.
	MaxStalenessMillis int64 `json:"max_staleness_ms,omitzero"`
	// ResultCache, if it is false, makes the query run even if its result is known.
	ResultCache *bool `json:"result_cache,omitzero"`
}

// Column is a column of a query's answer.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Ending is what a query's answer says after its columns and rows.
type Ending struct {
	// Stale has "name: why" for each table that may lack recent records.
	Stale []string `json:"stale,omitzero"`
	// Incomplete names the tables that may lack rows, or hold deleted ones.
	Incomplete []string `json:"incomplete,omitzero"`
	// Notices are remarks on the query for whoever wrote it.
	Notices []string `json:"notices,omitzero"`
	// Truncated is set if MaxRows left rows out.
	Truncated bool `json:"truncated,omitzero"`
	// Error says why the query failed after it had given rows.
	Error string `json:"error,omitzero"`
}
