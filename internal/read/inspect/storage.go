package inspect

import (
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

const maxChunks = 1000

// ListSnapshots lists the snapshots that live offers for time travel, which are a few hundred at most.
func ListSnapshots(at table.Loaded) (out Snapshots, err error) {
	headers, err := at.Listed(table.Live)
	for _, h := range slices.Backward(headers) {
		live := h.Totals[table.Live]
		s := Snapshot{
			ID: h.ID, CommittedAt: time.UnixMilli(h.Millis).UTC(), Cause: string(h.Cause), SchemaID: h.Schema.ID,
			Rows: live.AliveRows(), Files: live.Chunks, Bytes: live.Bytes,
		}
		if h.Cause == table.Ingest {
			s.Records = h.Totals[table.Log].AddedRows
		}
		out.Snapshots = append(out.Snapshots, s)
	}
	return out, err
}

// ListChunks lists the newest chunks of a namespace.
func ListChunks(at table.Loaded, ns table.Namespace) Chunks {
	parts := at.Snapshot.Lists[ns].Parts
	out := Chunks{Chunks: []Chunk{}, Total: len(parts)}
	for _, p := range parts[max(len(parts)-maxChunks, 0):] {
		out.Chunks = append(out.Chunks, Chunk{
			ID: p.ID, Rows: p.Rows, Superseded: p.SupersededRows(), Bytes: p.Bytes,
			Local: at.Local(p.ID), NewestAt: time.UnixMilli(p.NewestMillis).UTC(),
		})
	}
	return out
}
