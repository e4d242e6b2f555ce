package runner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

func TestTheCaughtUpFileCountsOnlyForTheCommitsThatItSaw(t *testing.T) {
	const nextEpoch = 1 << 48
	noted := caughtUpNote{At: time.UnixMilli(500), Commit: 7}
	for name, c := range map[string]struct {
		commit               uint64
		caughtUpMillis, want int64
	}{
		"quiet since its last commit":                  {7, 100, 500},
		"committed since":                              {8, 600, 600},
		"put back from a backup":                       {6, 100, 100},
		"restored from the lake":                       {nextEpoch | 3, 100, 100},
		"compacted since, and from an earlier release": {8, 0, 500},
	} {
		progress := table.Progress{CaughtUp: true, CaughtUpMillis: c.caughtUpMillis}
		head := &table.Snapshot{Header: &table.Header{ID: c.commit, Millis: 900, Progress: progress}}
		require.Equal(t, c.want, noted.caughtUpAt(head).UnixMilli(), name)
	}
}
