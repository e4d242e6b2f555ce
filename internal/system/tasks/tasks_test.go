package tasks_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/tasks"
)

func TestStopWaitsForEveryTaskAndStartsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, began := tasks.NewGroup(t.Context()), time.Now()
		slowToEnd := func(ctx context.Context, d time.Duration) error {
			<-ctx.Done()
			time.Sleep(d)
			return ctx.Err()
		}
		require.True(t, group.Go(func(ctx context.Context) { _ = slowToEnd(ctx, time.Second) }))
		done := make(chan error)
		go func() {
			done <- group.Do(t.Context(), func(ctx context.Context) error { return slowToEnd(ctx, time.Minute) })
		}()
		synctest.Wait()

		group.Stop()
		require.Equal(t, time.Minute, time.Since(began))
		require.ErrorIs(t, <-done, tasks.ErrStopped)
		require.False(t, group.Go(func(context.Context) { t.Error("a task ran after Stop") }))
	})
}

func TestCallersShareOnlyACallThatBeganAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, calls := tasks.NewGroup(t.Context()), 0
		coalescer := tasks.NewCoalescer(group, func(context.Context) (int, error) {
			calls++
			time.Sleep(time.Second)
			return calls, nil
		})
		answers := make(chan int)
		for range 4 {
			go func() {
				answer, _ := coalescer.Get(t.Context())
				answers <- answer
			}()
			synctest.Wait()
		}
		require.Equal(t, []int{1, 2, 2, 2}, []int{<-answers, <-answers, <-answers, <-answers})

		group.Stop()
		_, err := coalescer.Get(t.Context())
		require.ErrorIs(t, err, tasks.ErrStopped)
	})
}

func TestForEachDoesEveryCallAndPassesOnAPanic(t *testing.T) {
	calls := make([]int, 100)
	tasks.ForEach(len(calls), 4, func(i int) { calls[i]++ })
	require.Equal(t, slices.Repeat([]int{1}, len(calls)), calls)
	require.Panics(t, func() { tasks.ForEach(len(calls), 4, func(int) { panic("in every goroutine") }) })
}
