package memory_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/memory"
)

func TestPoolMakesHoldersWaitInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.NewPool(100)
		require.True(t, pool.TryTake(60))
		require.False(t, pool.TryTake(41))

		taken := make(chan error, 1)
		go func() { taken <- pool.Take(t.Context(), 50) }()
		synctest.Wait()
		require.Empty(t, taken)
		require.False(t, pool.TryTake(1), "a newcomer must not pass one who waits")

		pool.Give(60)
		require.NoError(t, <-taken)
		require.True(t, pool.TryTake(50))
	})
}

func TestPoolLendsAllOfItselfForMoreThanItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.NewPool(100)
		require.NoError(t, pool.Take(t.Context(), 1000))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, pool.Take(ctx, 1), context.DeadlineExceeded)

		pool.Give(1000)
		require.True(t, pool.TryTake(100))
		require.False(t, pool.TryTake(1))
	})
}
