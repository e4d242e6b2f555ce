// Package preview shows the table that a topic would become, without storing anything.
package preview

import "github.com/frazil-io/frazil/internal/read/inspect"

// Preview is what the first records of a topic would become.
type Preview struct {
	Topic string `json:"topic"`
	Table string `json:"table"`
	// Served is unset if the settings leave the topic out.
	Served   bool            `json:"served"`
	Format   string          `json:"format,omitzero"`
	Debezium bool            `json:"debezium"`
	Envelope string          `json:"envelope,omitzero"`
	Mode     string          `json:"mode,omitzero"`
	Why      string          `json:"why,omitzero"`
	Key      []string        `json:"key,omitzero"`
	Fields   []inspect.Field `json:"fields"`
	Warnings []string        `json:"warnings,omitzero"`
	// ProposedColumns are the entries of columns that change events without schemas seem to need.
	ProposedColumns []ProposedColumn `json:"proposed_columns,omitzero"`

	Records int `json:"records"`
	Upserts int `json:"upserts"`
	Deletes int `json:"deletes"`
	Rejects int `json:"rejects"`
	// Log and Rejected hold the first rows of those namespaces.
	Log      inspect.Sample `json:"log"`
	Rejected inspect.Sample `json:"rejected"`
}

// ProposedColumn is an entry for the setting columns.
type ProposedColumn struct {
	Field string `json:"field"`
	Type  string `json:"type"`
	// Doubt says what the records cannot show, if anything.
	Doubt string `json:"doubt,omitzero"`
}
