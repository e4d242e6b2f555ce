package runner

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/feed"
)

// The model keeps every sighting. The backlog may seem further behind than that, never less,
// and must agree exactly for as long as it has merged none.
func TestBacklogNeverUnderstatesHowFarBehindATableIs(t *testing.T) {
	for seed := range uint64(50) {
		random, start := rand.New(rand.NewPCG(seed, 0)), time.Unix(1000, 0)
		b := backlog{accepted: []int64{0, 0}, caughtUpAt: start}
		var all []sighting
		ends, merged := []int64{0, 0}, false
		for step := range 500 {
			now := start.Add(time.Duration(step+1) * time.Second)
			ends = []int64{ends[0] + random.Int64N(3), ends[1] + random.Int64N(2)}
			merged = merged || len(b.unreached) == maxSightings
			b.recordEnds(now, ends)
			all = append(all, sighting{now, now, ends})
			if random.Uint64N(1+4*seed) == 0 {
				for p := range ends {
					b.accepted[p] += random.Int64N(ends[p] - b.accepted[p] + 1)
				}
			}
			b.dropReached()

			caughtUpAt, unread := start, time.Duration(0)
			for _, s := range all {
				if feed.Reaches(b.accepted, s.ends) {
					caughtUpAt = s.last
				} else {
					unread = max(unread, now.Sub(s.first))
				}
			}
			require.LessOrEqual(t, len(b.unreached), maxSightings)
			require.Equal(t, ends[0]+ends[1]-b.accepted[0]-b.accepted[1], b.lag())
			require.False(t, b.caughtUpAt.After(caughtUpAt))
			require.GreaterOrEqual(t, b.oldestUnread(now), unread)
			if !merged {
				require.Equal(t, caughtUpAt, b.caughtUpAt)
				require.Equal(t, unread, b.oldestUnread(now))
			}
		}
	}
}

func TestBacklogForgetsWhatAShrunkenLogHasLost(t *testing.T) {
	start := time.Unix(1000, 0)
	b := backlog{accepted: []int64{5}, caughtUpAt: start}
	b.recordEnds(start.Add(time.Second), []int64{9})
	b.recordEnds(start.Add(3*time.Second), []int64{5})
	b.recordEnds(start.Add(2*time.Second), []int64{9}) // a late answer to an earlier question
	b.dropReached()
	require.Zero(t, b.lag())
	require.Zero(t, b.oldestUnread(start.Add(time.Hour)))
	require.Equal(t, start.Add(3*time.Second), b.caughtUpAt)
}

// Such a table is never caught up, and yet never near to missing a delete.
func TestBacklogFollowsATableThatStaysEquallyFarBehind(t *testing.T) {
	const behind = 1000 // in seconds, at one record and one sighting a second
	start := time.Unix(1000, 0)
	b := backlog{accepted: []int64{0}, caughtUpAt: start}
	for second := range int64(20 * behind) {
		now := start.Add(time.Duration(second) * time.Second)
		b.recordEnds(now, []int64{second})
		b.accepted[0] = max(second-behind, 0)
		b.dropReached()
		require.Less(t, now.Sub(b.caughtUpAt).Seconds(), 1.1*behind)
		require.Less(t, b.oldestUnread(now).Seconds(), 1.1*behind)
	}
}
