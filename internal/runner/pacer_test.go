package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

func TestATableStartsOnceAnotherHasCaughtUpOrIsSlowOrAReadWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, pacer := tasks.NewGroup(t.Context()), newStartPacer(clock.System{})
		defer group.Stop()
		isWanted, hasCaughtUp := tasks.NewSignal(), tasks.NewSignal()
		start := func() time.Duration {
			began := time.Now()
			pacer.wait(t.Context(), group, isWanted, hasCaughtUp)
			return time.Since(began)
		}
		for range startsAtOnce {
			require.Zero(t, start())
		}
		isWanted.Send()
		require.Zero(t, start())
		hasCaughtUp.Send()
		require.Zero(t, start())
		require.Equal(t, longestStart, start())
	})
}
