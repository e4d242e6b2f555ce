package inspect

import (
	"encoding/json"
	"time"
)

// These types are bodies of the JSON API. Their JSON names are released, and openapi.yaml describes them.

// Field is a column, or a field within one under its dotted path.
type Field struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Key  bool   `json:"key,omitzero"`
	// Overridden is set if the type is from a type override.
	Overridden bool `json:"pinned,omitzero"`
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

// Snapshot sums up the live namespace at a commit.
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
	// Total counts the namespace's chunks, of which only the newest may be listed.
	Total int `json:"total"`
}

// Chunk is one file of a namespace.
type Chunk struct {
	ID         uint64 `json:"id"`
	Rows       int64  `json:"rows"`
	Superseded int64  `json:"dead"`
	Bytes      int64  `json:"bytes"`
	// Local is unset for a chunk that is only in the lake.
	Local    bool      `json:"local"`
	NewestAt time.Time `json:"newest_at"`
}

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
