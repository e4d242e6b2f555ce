package schema

// Mode says whether a table keeps the latest row of each key, or every row.
type Mode string

// The modes. A table is undecided until its first value decodes.
const (
	Undecided Mode = ""
	Keyed     Mode = "keyed"
	Append    Mode = "append"
)

// Choice is how a table reads its records, and why.
type Choice struct {
	Mode Mode `json:"mode,omitzero"`
	// Why gives the reason for the mode, for the status.
	Why string `json:"why,omitzero"`
	// Format is that of the first value that decoded.
	Format string `json:"format,omitzero"`
	// Debezium is set once a change event has been seen.
	Debezium bool `json:"debezium,omitzero"`
	// MongoDB is set once one came from MongoDB, whose keys need unwrapping.
	MongoDB bool `json:"mongodb,omitzero"`
	// IntegerKeys is set if the first value's key was 8 plain bytes. Such keys
	// often start as a registry's frame does, and are then never taken for one.
	IntegerKeys bool `json:"integer_keys,omitzero"`
	// FramedKeys is set if the first key was decoded through the registry. A later key whose schema
	// the registry lacks is then a reject, since as plain bytes it would be another key.
	// PlainKeys is set if it was not. A key whose schema is unknown sets neither.
	FramedKeys bool `json:"framed_keys,omitzero"`
	PlainKeys  bool `json:"plain_keys,omitzero"`
	// Key and OrderBy are the settings that the rows were resolved under.
	// Key is a list of quoted names.
	Key     string `json:"key,omitzero"`
	OrderBy string `json:"order_by,omitzero"`
	// Merge spells the merge rule and the aggregates. It is empty for the last row.
	Merge string `json:"merge,omitzero"`
	// Mask identifies the masks, and their key, that every stored record passed through.
	Mask string `json:"mask,omitzero"`
	// Events is kept only if key or aggregate depends on it.
	Events Events `json:"events,omitzero"`
}

// Events is what a table's change events have shown of their source so far.
type Events struct {
	// OldRows is what the latest update or delete showed.
	OldRows OldRows `json:"old_rows,omitzero"`
	// Deletes is set once a delete event has been applied.
	Deletes bool `json:"deletes,omitzero"`
	// Snapshots counts the snapshots that have begun, up to two.
	Snapshots int `json:"snapshots,omitzero"`
	// PastSnapshot has a bit for each of the first 64 partitions in which a snapshot has ended.
	PastSnapshot uint64 `json:"past_snapshot,omitzero"`
}

// OldRows says how much of a row's earlier state the source sends with an update or a delete.
type OldRows string

// The kinds of old rows.
const (
	UnknownOldRows OldRows = ""
	WholeOldRows   OldRows = "whole"
	PartialOldRows OldRows = "partial"
)
