package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

func TestOtherBackfillsTakeTurnsWhileAReaderWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group := tasks.NewGroup(t.Context())
		defer group.Stop()
		var shared precedence
		newPacer := func() *ingestPacer {
			return &ingestPacer{precedence: &shared, clock: clock.System{}, group: group, wakeFeed: tasks.NewSignal()}
		}
		awaited, live, first, second := newPacer(), newPacer(), newPacer(), newPacer()
		paces := func() []feed.Pace {
			return []feed.Pace{awaited.pace(true), live.pace(false), first.pace(true), second.pace(true)}
		}
		const full, hold, turn = feed.FullSpeed, feed.Hold, feed.OneBatch
		require.Equal(t, []feed.Pace{full, full, full, full}, paces())

		awaited.readers.Add(1)
		shared.claims.Add(1)
		require.Equal(t, []feed.Pace{full, full, hold, hold}, paces())
		first.recordMove() // a batch that it had begun, which costs it no turn
		for range 3 {
			time.Sleep(turnEvery)
			require.Equal(t, []feed.Pace{full, full, turn, hold}, paces())
			first.recordMove()
			require.Equal(t, hold, first.pace(true))
			time.Sleep(turnEvery)
			require.Equal(t, []feed.Pace{full, full, hold, turn}, paces())
			second.recordMove()
			require.Equal(t, hold, second.pace(true))
		}

		shared.claims.Add(-1)
		<-first.wakeFeed
		<-second.wakeFeed
		require.Equal(t, []feed.Pace{full, full, full, full}, paces())
	})
}
