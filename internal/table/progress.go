package table

import (
	"math"
	"slices"
	"time"
)

// Progress is how far the table has read its source, and what went wrong on the
// way. The table stores it in the same atomic step as the rows, and gives it no meaning.
type Progress struct {
	Source string `json:"source"`
	// SourceID tells the source from a later one with its name, and SourceCluster
	// from one with its name elsewhere. Either is empty if it is not known.
	SourceID      string `json:"source_id,omitzero"`
	SourceCluster string `json:"source_cluster,omitzero"`
	// Positions is by partition.
	Positions []Position `json:"positions,omitzero"`
	// CaughtUp is set once the table has held all of its source.
	CaughtUp bool `json:"caught_up,omitzero"`
	// IsWithdrawn is set for an empty view that cannot be filled. Its cold table, which otherwise waits
	// for CaughtUp, is emptied too, since its old rows may have values that are now masked or erased.
	IsWithdrawn bool `json:"withdrawn,omitzero"`
	// CaughtUpMillis is a time at which the source had nothing past Positions, or at
	// which the table was still empty. A change to it alone is not worth a commit.
	CaughtUpMillis int64 `json:"caught_up_ms,omitzero"`

	// Gaps describes the records that were lost before they could be read. Every release
	// keeps it and MissedDeletes, so whatever makes a table incomplete must be in one of them.
	Gaps []string `json:"gaps,omitzero"`
	// GapSeq is the first seq after the last gap. It stays when Gaps is cleared: see FirstSeqAfterGaps.
	GapSeq uint64 `json:"gap_seq,omitzero"`
	// DroppedOffsets counts the offsets that the source had dropped when the table began.
	// They become a gap once the table is known to be one that needed them.
	DroppedOffsets int64 `json:"dropped_offsets,omitzero"`
	// MissedDeletes says why the table may hold rows that its source has deleted.
	MissedDeletes string `json:"warning,omitzero"`

	// Import is how far the table has copied the table that it starts from. It is zero if it has no such table.
	Import Import `json:"import,omitzero"`

	// Corrected describes what `rebuild --from stored` has done to the rows. It is zero if it has done nothing.
	Corrected Corrected `json:"corrected,omitzero"`

	// FirstRetriedSeq is that of the first row which came from a reject, or zero. Until then, a partition's
	// rows have their seqs in the order of their offsets.
	FirstRetriedSeq uint64 `json:"first_retried_seq,omitzero"`

	// Inputs is set for a view. It has each table that the view reads, directly or through other views, in the order
	// of their names. Plan identifies how the rows were made from those.
	Inputs []Input `json:"inputs,omitzero"`
	Plan   string  `json:"plan,omitzero"`

	// TextFields lists the latest fields that a record turned into text.
	TextFields []TextField `json:"text_fields,omitzero"`
	// Unavailable counts the values that the source left out, and are null.
	Unavailable int64 `json:"unavailable,omitzero"`
}

// Position is the next offset to read from a partition, and the leader epoch
// of the record before it, or -1.
type Position struct {
	Offset      int64 `json:"offset"`
	LeaderEpoch int32 `json:"epoch"`
	// Lost counts the offsets just before Offset that the source has since lost.
	Lost int64 `json:"lost,omitzero"`
	// LastOffset and LastMillis are the offset and the timestamp of the last record
	// that was read. They are kept only for a source that has no id.
	LastOffset int64 `json:"last_offset,omitzero"`
	LastMillis int64 `json:"last_ms,omitzero"`
}

// TextField is a field whose column became text, and the record that made it so.
type TextField struct {
	// Path is the field's dotted path in the records, and Was its type until then.
	Path      string `json:"path"`
	Was       string `json:"was"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// OldColumnID is the id that its column had. The table has that id until it is rewritten.
	OldColumnID int `json:"old_column_id"`
}

// CaughtUpAt returns when the snapshot last had all of its source. Earlier
// releases stored no such time, and for their snapshots it is an estimate.
func (s *Snapshot) CaughtUpAt() time.Time {
	parts := s.Lists[Live].Parts
	switch {
	case s.Progress.CaughtUpMillis != 0:
		return time.UnixMilli(s.Progress.CaughtUpMillis)
	case !s.Progress.CaughtUp && len(parts) > 0: // a half-read table is as old as its first rows
		return time.UnixMilli(parts[0].OldestMillis)
	default:
		return time.UnixMilli(s.Millis)
	}
}

// Incomplete reports whether the table may lack rows, or hold rows that were deleted.
func (p Progress) Incomplete() bool {
	return len(p.Gaps) > 0 || p.MissedDeletes != ""
}

// NoRowBeforeGap is the GapSeq of a gap that came before the first row.
const NoRowBeforeGap = 1

// FirstSeqAfterGaps returns the seq from which a row's offset is sure to name its
// record. The offsets of earlier rows may have been used again. It is zero if no row came before a gap.
func (p Progress) FirstSeqAfterGaps() uint64 {
	switch {
	case p.GapSeq == NoRowBeforeGap:
		return 0
	case p.GapSeq == 0 && len(p.Gaps) > 0:
		return math.MaxUint64 // the gap was stored by a release that has no GapSeq
	default:
		return p.GapSeq
	}
}

// Clone returns a copy that may be changed.
func (p Progress) Clone() Progress {
	p.Positions = slices.Clone(p.Positions)
	p.Gaps = slices.Clone(p.Gaps)
	p.Inputs = slices.Clone(p.Inputs)
	p.TextFields = slices.Clone(p.TextFields)
	return p
}

// Equal reports whether two progresses of one source are the same, apart from CaughtUpMillis.
func (p Progress) Equal(q Progress) bool {
	return p.SourceID == q.SourceID && p.SourceCluster == q.SourceCluster &&
		p.CaughtUp == q.CaughtUp && p.IsWithdrawn == q.IsWithdrawn && slices.Equal(p.Positions, q.Positions) &&
		slices.Equal(p.Gaps, q.Gaps) && p.GapSeq == q.GapSeq &&
		p.DroppedOffsets == q.DroppedOffsets && p.Import == q.Import && p.Corrected.Commit == q.Corrected.Commit &&
		p.FirstRetriedSeq == q.FirstRetriedSeq && slices.Equal(p.Inputs, q.Inputs) && p.Plan == q.Plan &&
		p.MissedDeletes == q.MissedDeletes && slices.Equal(p.TextFields, q.TextFields) && p.Unavailable == q.Unavailable
}
