package table

import (
	"strconv"
	"strings"
)

// ImportStage says how far an import has come.
type ImportStage string

// The stages of an import, in their order.
const (
	// ImportPending has not looked at its source yet.
	ImportPending ImportStage = "pending"
	// ImportCopying has chosen a snapshot of its source, and the offsets to go on from afterwards.
	ImportCopying ImportStage = "copying"
	ImportDone    ImportStage = "done"
)

// Import is how far a table has copied another table's rows. It is zero if the table did not
// start from one. It must stay comparable.
type Import struct {
	// From describes the other table, and the position to go on from, as the settings gave them.
	From  string      `json:"from"`
	Stage ImportStage `json:"stage"`

	// SnapshotID and SchemaID say which rows are copied, and with which columns.
	SnapshotID int64 `json:"snapshot_id,omitzero"`
	SchemaID   int   `json:"schema_id,omitzero"`
	// KeyForm says how a row's columns give the key that its record would have. It is set with the first row.
	KeyForm string `json:"key_form,omitzero"`
	// FirstOffsets are those from which the table has read its own source. The imported rows stand for all before.
	FirstOffsets OffsetList `json:"first_offsets,omitzero"`
	// OffsetsOf is the id of the source for which the offsets in From were first given. A rebuild keeps it.
	OffsetsOf string `json:"offsets_of,omitzero"`

	// DoneRows counts the rows of the snapshot's data files that have been passed, including deleted ones.
	DoneRows int64 `json:"done_rows,omitzero"`
	// CopiedRows counts the rows that were accepted, and SharedKeys those that lost their key to another of them.
	CopiedRows int64 `json:"copied_rows,omitzero"`
	SharedKeys int64 `json:"shared_keys,omitzero"`
}

// IsUnderWay reports whether the table still lacks some of the other table's rows.
func (i Import) IsUnderWay() bool { return i.Stage == ImportPending || i.Stage == ImportCopying }

// HasPosition reports whether the import has decided where the table reads its own source from.
func (i Import) HasPosition() bool { return i.Stage == ImportCopying || i.Stage == ImportDone }

// OffsetList is an offset for each partition, as comparable text.
type OffsetList string

// NewOffsetList returns the list of the offsets.
func NewOffsetList(offsets []int64) OffsetList {
	parts := make([]string, len(offsets))
	for partition, offset := range offsets {
		parts[partition] = strconv.FormatInt(offset, 10)
	}
	return OffsetList(strings.Join(parts, " "))
}

// Raise returns the offsets, each raised to at least the list's for its partition.
func (l OffsetList) Raise(offsets []int64) []int64 {
	raised, own := make([]int64, len(offsets)), strings.Fields(string(l))
	for partition, offset := range offsets {
		raised[partition] = offset
		if partition < len(own) {
			least, _ := strconv.ParseInt(own[partition], 10, 64) // NewOffsetList wrote it
			raised[partition] = max(offset, least)
		}
	}
	return raised
}
