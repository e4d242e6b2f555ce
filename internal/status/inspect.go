package status

import (
	"encoding/json"
	"time"
)

// Gateway is the answer of GET /api/v1/gateway.
type Gateway struct {
	Version string `json:"version"`
	// Caller is who asked. It is empty without authentication.
	Caller string `json:"caller,omitzero"`
	// Advertise is the address for engines, if the settings give one.
	Advertise string `json:"advertise,omitzero"`
	// ExpiresInMillis is how long the caller's token is still good for, if it gave one.
	ExpiresInMillis int64 `json:"expires_in_ms,omitzero"`
}

// SignOut is the answer of POST /api/v1/sign-out.
type SignOut struct {
	// Ended is false if the caller gave no token, and so had no session.
	Ended bool `json:"ended"`
}

// Field is a column, or a field within one under its dotted path.
type Field struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Key  bool   `json:"key,omitzero"`
	// Pinned is set if the table's settings chose the type.
	Pinned bool `json:"pinned,omitzero"`
	// Was is the type before a change. It is empty for a field that the change added.
	Was string `json:"was,omitzero"`
}

// Schema is the answer of GET /api/v1/tables/{table}/schema.
type Schema struct {
	ID       int     `json:"id"`
	Fields   []Field `json:"fields"`
	Debezium bool    `json:"debezium"`
	Envelope string  `json:"envelope,omitzero"`
	OrderBy  string  `json:"order_by,omitzero"`
	Masked   bool    `json:"masked"`
	// Versions holds the schemas that a retained snapshot or a chunk has, newest first.
	Versions []SchemaVersion `json:"versions"`
}

// SchemaVersion is how a schema differs from the one listed after it.
type SchemaVersion struct {
	ID int `json:"id"`
	// SeenAt is the time of the oldest listed snapshot that has it, if any has.
	SeenAt  time.Time `json:"seen_at,omitzero"`
	Changed []Field   `json:"changed"`
	// Removed names the fields that a rebuild or a widening to text took away.
	Removed []string `json:"removed,omitzero"`
}

// Sample is a few rows, to be looked at. A value that is too long for that is
// cut short, to a string that ends in an ellipsis.
type Sample struct {
	Columns []Field             `json:"columns"`
	Rows    [][]json.RawMessage `json:"rows"`
}

// History is the answer of POST /api/v1/tables/{table}/history.
type History struct {
	Sample
	// Current is the seq of the record that wins the key, if it is among the rows.
	Current uint64 `json:"current,omitzero"`
	// Complete is unset if the search stopped at a limit, before the oldest chunk.
	Complete bool `json:"complete"`
}

// Snapshots is the answer of GET /api/v1/tables/{table}/snapshots, newest first.
type Snapshots struct {
	Snapshots []Snapshot `json:"snapshots"`
}

// Snapshot sums up the live view at a commit.
type Snapshot struct {
	ID          uint64    `json:"id"`
	CommittedAt time.Time `json:"committed_at"`
	Cause       string    `json:"cause"`
	SchemaID    int       `json:"schema_id"`
	Rows        int64     `json:"rows"`
	Files       int64     `json:"files"`
	Bytes       int64     `json:"bytes"`
	// Records counts what the commit accepted from the topic, less the rejects.
	Records int64 `json:"records"`
}

// Chunks is the answer of GET /api/v1/tables/{table}/chunks, oldest first.
type Chunks struct {
	Chunks []Chunk `json:"chunks"`
	// Total counts the view's chunks, of which only the newest may be listed.
	Total int `json:"total"`
}

// Chunk is one file of a view.
type Chunk struct {
	ID    uint64 `json:"id"`
	Rows  int64  `json:"rows"`
	Dead  int64  `json:"dead"`
	Bytes int64  `json:"bytes"`
	// Local is unset for a chunk that is only in the lake.
	Local    bool      `json:"local"`
	NewestAt time.Time `json:"newest_at"`
}

// Preview is what the first records of a topic would become.
type Preview struct {
	Topic string `json:"topic"`
	Table string `json:"table"`
	// Served is unset if the settings leave the topic out.
	Served   bool     `json:"served"`
	Format   string   `json:"format,omitzero"`
	Debezium bool     `json:"debezium"`
	Envelope string   `json:"envelope,omitzero"`
	Mode     string   `json:"mode,omitzero"`
	Why      string   `json:"why,omitzero"`
	Key      []string `json:"key,omitzero"`
	Fields   []Field  `json:"fields"`
	Warnings []string `json:"warnings,omitzero"`
	// ProposedColumns are the entries of columns that change events without schemas seem to need.
	ProposedColumns []ProposedColumn `json:"proposed_columns,omitzero"`

	Records int `json:"records"`
	Upserts int `json:"upserts"`
	Deletes int `json:"deletes"`
	Rejects int `json:"rejects"`
	// Log and Rejected hold the first rows of those views.
	Log      Sample `json:"log"`
	Rejected Sample `json:"rejected"`
}

// ProposedColumn is an entry for the setting columns.
type ProposedColumn struct {
	Field string `json:"field"`
	Type  string `json:"type"`
	// Doubt says what the records cannot show, if anything.
	Doubt string `json:"doubt,omitzero"`
}
