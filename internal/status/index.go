package status

// Index describes one of a table's value indexes.
type Index struct {
	// Name is an entry of the setting index, or "(key)" for the index of the key's columns.
	Name  string     `json:"name"`
	State IndexState `json:"state"`
	// Bytes is its size, in memory and in its files.
	Bytes int64 `json:"bytes"`
}

// IndexState says whether an index can be used.
type IndexState string

// The states of an index.
const (
	IndexReady     IndexState = "ready"
	IndexBuilding  IndexState = "building"
	IndexLacksRoom IndexState = "no_room"   // its build waits for room on the disk
	IndexUnmatched IndexState = "unmatched" // the table has no values at its path
)
