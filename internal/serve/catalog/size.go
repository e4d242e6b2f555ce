package catalog

import (
	"slices"

	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/table"
)

// Every snapshot's summary has an offset for each partition. For a topic with hundreds of
// partitions those are nearly all of a loadTable answer, so this file limits how many are sent.
const (
	// maxUnreadOffsets is how many offsets are sent to an engine that never reads them. Each takes about 13 bytes.
	maxUnreadOffsets = 3000
	// maxChangedOffsets limits the offsets that differ from those of the snapshot listed before. After
	// compression each takes up to 4 bytes, and an offset that has not changed takes almost none.
	maxChangedOffsets = 40_000
	// Thinning never drops the newest alwaysListed snapshots, and leaves a list of maxUnthinned or fewer as it is.
	alwaysListed = 32
	maxUnthinned = 64
)

// limitOffsets returns the state to send to the client.
func (r request) limitOffsets(state iceberg.State) iceberg.State {
	ns, _ := r.table()
	current := state.Snapshots[len(state.Snapshots)-1]
	switch {
	case r.from("duckdb") || r.from("clickhouse"):
		// Neither accepts compression. DuckDB shows no summaries, and ClickHouse takes them from the metadata file.
		state.OmitsOldOffsets = len(state.Snapshots)*len(current.Progress.Positions) > maxUnreadOffsets
	case ns != table.Log: // a stream of the log needs every snapshot
		state.Snapshots = thinOut(state.Snapshots)
		state.Log = iceberg.NewLog(state.Snapshots)
	}
	return state
}

// thinOut drops older snapshots until few enough offsets change. It chooses them
// by id, as the table does, so that the next request lists mostly the same ones.
func thinOut(listed []*table.Header) []*table.Header {
	for every := uint64(2); len(listed) > maxUnthinned && countChangedOffsets(listed) > maxChangedOffsets; every *= 2 {
		firstKept := listed[len(listed)-alwaysListed].ID
		listed = slices.DeleteFunc(slices.Clone(listed), func(h *table.Header) bool {
			return h.ID < firstKept && h.ID%every != 0
		})
	}
	return listed
}

func countChangedOffsets(listed []*table.Header) (count int) {
	var before []table.Position
	for _, h := range listed {
		for partition, at := range h.Progress.Positions {
			if partition >= len(before) || before[partition].Offset != at.Offset {
				count++
			}
		}
		before = h.Progress.Positions
	}
	return count
}
