package query

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

func TestOnlyAStatementsOwnTimeoutCountsTheWaitForABackfill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Engine{options: Options{Timeout: time.Minute}, closing: t.Context()}
		// It runs for 10 seconds, and then waits for two tables, of which the slower takes an hour.
		run := func(own time.Duration) (time.Duration, error) {
			began := time.Now()
			ctx, cancel := e.withTimeout(t.Context(), &Request{Timeout: own})
			defer cancel(nil)
			time.Sleep(10 * time.Second)
			defer time.AfterFunc(time.Minute, table.BeginWait(ctx).End).Stop()
			defer time.AfterFunc(time.Hour, table.BeginWait(ctx).End).Stop()
			<-ctx.Done()
			return time.Since(began), context.Cause(ctx)
		}
		took, why := run(0)
		require.Equal(t, time.Hour+time.Minute, took)
		require.ErrorContains(t, why, "sql_timeout")
		took, why = run(5 * time.Minute)
		require.Equal(t, 5*time.Minute, took)
		require.ErrorContains(t, why, "statement_timeout")
	})
}
