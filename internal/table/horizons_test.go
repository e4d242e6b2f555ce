package table

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// This is the example in the comment on horizons.
func TestTheWorkedExampleOfHorizons(t *testing.T) {
	at := func(hour, minute int) time.Time { return time.Date(2030, 1, 1, hour, minute, 0, 0, time.UTC) }
	commits := func(fifth Cause) timeline {
		var all []*commit
		times := []time.Time{at(9, 0), at(9, 30), at(10, 0), at(10, 10), at(11, 30)}
		for i, cause := range []Cause{Ingest, Merge, Ingest, fifth, Ingest} {
			h := &Header{ID: uint64(i + 2), Millis: times[i].UnixMilli(), Cause: cause}
			h.Totals[Log].AddedRows = 1
			all = append(all, &commit{header: h})
		}
		created := &Snapshot{Header: &Header{ID: 1}}
		return timeline{base: created, latest: created, recent: all}
	}
	hour, created := Options{History: time.Hour}, horizons{1, 1, 1}
	erasing := hour.ErasingWithin(24 * time.Hour)
	advance := func(from horizons, line timeline, o *Options) horizons {
		to, err := from.advance(line, o, at(12, 0))
		require.NoError(t, err)
		return to
	}

	require.Equal(t, horizons{4, 4, 4}, advance(created, commits(Merge), &hour))
	require.Equal(t, horizons{4, 5, 4}, advance(created, commits(ExpireRows), &hour))
	require.Equal(t, horizons{5, 5, 5}, advance(created, commits(Merge), &erasing))
	require.Equal(t, horizons{5, 5, 6}, advance(horizons{1, 1, 6}, commits(Merge), &hour))
}
