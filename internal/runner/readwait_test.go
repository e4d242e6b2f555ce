package runner

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

const testMaxWait = 30 * time.Second

// longSource is a feed whose source has a thousand offsets, or is down.
type longSource struct {
	feed.Feed
	outage *feed.Fault
}

func (s longSource) Outage() *feed.Fault { return s.outage }

func (s longSource) End(context.Context) (feed.End, error) {
	if s.outage != nil {
		return feed.End{}, s.outage
	}
	return feed.End{Offsets: []int64{1000}}, nil
}

// newUnfilled returns a read of a table that never gets a commit, so that the read can only fail.
func newUnfilled(t *testing.T, source longSource, waits bool) *readWait {
	group := tasks.NewGroup(t.Context())
	t.Cleanup(group.Stop)
	h := &handle{
		env: &environment{Options: Options{Clock: clock.System{}}}, name: "t", feed: source,
		settings: Settings{MaxWait: testMaxWait, WaitsForBackfill: waits}, log: slog.New(slog.DiscardHandler),
	}
	health := newHealth(h)
	return &readWait{handle: h, health: health, barrier: newBarrier(h, health, group, tasks.NewSignal()), arrivedAt: h.now()}
}

func TestAReadWaitsForAsLongAsItsTableAdvances(t *testing.T) {
	const steps, stepTime = 10, 20 * time.Second
	reading := func(w *readWait, step int64) {
		w.health.mu.Lock()
		defer w.health.mu.Unlock()
		w.health.backlog.accepted, w.health.advancedAt = []int64{step}, w.now()
	}
	importing := func(w *readWait, step int64) {
		w.task.Store(&status.Task{Kind: status.Importing, DoneRows: step, TotalRows: 100})
	}
	repeating := func(w *readWait, _ int64) { importing(w, 1) }
	pausing := func(w *readWait, _ int64) { w.health.recordFault(feed.Faultf(status.Gap, "records are lost")) }
	down := longSource{outage: &feed.Fault{Cause: status.Kafka, Message: "Kafka is down", IsOutage: true}}

	for name, c := range map[string]struct {
		source         longSource
		fails, isFull  bool
		step           func(*readWait, int64)
		waits          time.Duration
		report, reason string
	}{
		"offsets": {
			step: reading, waits: steps*stepTime + testMaxWait, report: "waiting for table t: 990 offsets to go, about",
			reason: "10 of 1000 offsets (1%), and has not advanced for max_wait",
		},
		"a task": {
			step: importing, waits: steps*stepTime + testMaxWait, report: "importing 10 of 100 rows (10%), about",
			reason: "it is importing 10 of 100 rows (10%), and has not advanced",
		},
		"a task in an outage":  {source: down, step: importing, waits: steps*stepTime + testMaxWait, reason: "Kafka is down"},
		"a task that is stuck": {step: repeating, waits: stepTime + testMaxWait, reason: "has not advanced"},
		"a pause":              {step: pausing, waits: stepTime, reason: "records are lost"},
		"on_backfill: fail":    {fails: true, step: reading, waits: testMaxWait, reason: "1 of 1000 offsets (0%) after max_wait"},
		"too many waiting":     {isFull: true, step: reading, waits: testMaxWait, reason: "Too many reads are already waiting"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newUnfilled(t, c.source, !c.fails)
				ingest := tasks.NewGroup(t.Context())
				defer ingest.Stop()
				ingest.Go(func(ctx context.Context) {
					for step := int64(1); step <= steps && clock.Sleep(ctx, stepTime); step++ {
						c.step(w, step)
					}
				})
				waiting, lastReport := 0, ""
				ctx := table.WithWaitHooks(t.Context(), table.WaitHooks{
					Begin: func() bool { waiting++; return true }, End: func() { waiting-- },
					Progress: func(line string) { lastReport = line },
				})
				ctx = table.WithWaitHooks(ctx, table.WaitHooks{Begin: func() bool { return !c.isFull }})

				_, err := w.catchUp(ctx)
				require.ErrorContains(t, err, c.reason)
				require.InDelta(t, c.waits, time.Since(w.arrivedAt), float64(time.Second))
				require.Contains(t, lastReport, c.report)
				require.Zero(t, waiting)
				require.Zero(t, w.env.precedence.claims.Load())
				require.Zero(t, w.barrier.pacer.readers.Load())
			})
		})
	}
}

func TestATableGoesFirstOnlyWhileItAdvancesAndAReadWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newUnfilled(t, longSource{}, true)
		reader := tasks.NewGroup(t.Context())
		reader.Go(func(ctx context.Context) { _, _ = w.catchUp(ctx) })
		claimsAfter := func(d time.Duration) int {
			time.Sleep(d)
			synctest.Wait()
			return int(w.env.precedence.claims.Load())
		}
		require.Equal(t, 1, claimsAfter(0))
		require.Equal(t, 0, claimsAfter(2*claimFor))
		w.task.Store(&status.Task{Kind: status.Importing, DoneRows: 1})
		require.Equal(t, 1, claimsAfter(claimFor/2))
		reader.Stop()
		require.Equal(t, 0, claimsAfter(0))
	})
}

func TestReadsOfAStuckTableLeaveTheOthersMostOfTheTime(t *testing.T) {
	for name, step := range map[string]func(h *health, n int64){
		"it stands still": func(*health, int64) {},
		"it moves only past what the reads need": func(h *health, n int64) {
			h.recordProgress([]int64{0, n}, keyindex.Size{}, true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				first := newUnfilled(t, longSource{}, true)
				readers := tasks.NewGroup(t.Context())
				defer readers.Stop()
				const seconds = 100
				claimed := 0
				for n := range int64(seconds) {
					w := *first
					w.arrivedAt = w.now()
					readers.Go(func(ctx context.Context) { _, _ = w.catchUp(ctx) })
					step(w.health, n)
					time.Sleep(time.Second)
					synctest.Wait()
					claimed += min(int(w.env.precedence.claims.Load()), 1)
				}
				require.LessOrEqual(t, claimed, seconds/10)
			})
		})
	}
}

func TestATableThatGivesWayOrWorksOnATaskIsNotBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newUnfilled(t, longSource{}, true).health
		h.hasStarted, h.movedAt = true, h.now()
		h.backlog.recordEnds(h.now(), []int64{1000})
		causeAfter := func(act func()) status.Cause {
			time.Sleep(2 * testMaxWait)
			act()
			var out status.Table
			h.describe(&out, nil)
			return out.Cause
		}
		require.Empty(t, causeAfter(h.recordGivingWay))
		require.Empty(t, causeAfter(func() { h.task.Store(&status.Task{Kind: status.Rewriting, DoneRows: 1}) }))
		require.Equal(t, status.Blocked, causeAfter(func() {}))
	})
}
