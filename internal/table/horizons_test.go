package table

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// This is the example in the comment on horizons.
func TestTheWorkedExampleOfHorizons(t *testing.T) {
	at := func(hour, minute int) time.Time { return time.Date(2030, 1, 1, hour, minute, 0, 0, time.UTC) }
	commits := func(fifth Cause) (all []*commit) {
		times := []time.Time{at(9, 0), at(9, 30), at(10, 0), at(10, 10), at(11, 30)}
		for i, cause := range []Cause{Ingest, Merge, Ingest, fifth, Ingest} {
			h := &Header{ID: uint64(i + 2), Millis: times[i].UnixMilli(), Cause: cause}
			h.Totals[Log].AddedRows = 1
			all = append(all, &commit{header: h})
		}
		return all
	}
	hour, created := Options{History: time.Hour}, horizons{1, 1, 1}
	erasing := hour.ErasingWithin(24 * time.Hour)

	require.Equal(t, horizons{4, 4, 4}, created.advance(commits(Merge), &hour, at(12, 0)))
	require.Equal(t, horizons{4, 5, 4}, created.advance(commits(ExpireRows), &hour, at(12, 0)))
	require.Equal(t, horizons{5, 5, 5}, created.advance(commits(Merge), &erasing, at(12, 0)))
	require.Equal(t, horizons{5, 5, 6}, horizons{1, 1, 6}.advance(commits(Merge), &hour, at(12, 0)))
}
