package runner

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

func (longSource) Reached(p table.Progress, end feed.End) bool { return feed.Covers(p, end.Offsets) }

// filledTable returns a table that has read a longSource up to the offset, under the mask.
func filledTable(t *testing.T, mask string, offset int64) *table.Table {
	store, err := table.OpenStore(disk.OS{}, t.TempDir(), time.Now)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	progress := table.Progress{Positions: []table.Position{{Offset: offset}}, CaughtUp: true}
	filled, err := store.Create("t", table.Options{History: time.Hour, MaxSnapshots: 10}, progress)
	require.NoError(t, err)
	writer, err := filled.NewWriter(t.Context(), memory.Budgets{})
	require.NoError(t, err)
	defer writer.Close()
	decoder, err := decode.New(decode.Options{})
	require.NoError(t, err)
	result, err := decoder.Decode(t.Context(), decode.State{Schema: schema.New()}, []column.Record{{Value: []byte(`{"n": 1}`)}}, nil)
	require.NoError(t, err)
	result.State.Decoding.Mask = mask
	require.NoError(t, writer.Append(t.Context(), result.Batch, result.State.Decoding))
	require.NoError(t, writer.Commit())
	return filled
}

func TestWhatAReadGetsDuringARebuildFromStoredRows(t *testing.T) {
	const rebuildTime, catchUpTime = 10 * time.Minute, 2 * time.Minute
	// The rebuilt table counts as filled at once, and has yet to read what was written during the rebuild.
	rebuilt, caughtUp := filledTable(t, "new", 900), filledTable(t, "new", 1000)
	for name, c := range map[string]struct {
		oldMask               string
		waits, failsWhenStale bool
		// outcome is the error, or why the answer is stale. It is empty for the fresh answer of the new table.
		outcome string
	}{
		"the same mask":                      {oldMask: "new", outcome: "stale: being rebuilt"},
		"the same mask, waiting":             {oldMask: "new", waits: true, outcome: "stale: being rebuilt"},
		"another mask":                       {oldMask: "old", outcome: "its rows are hidden until it has been rebuilt"},
		"another mask, waiting":              {oldMask: "old", waits: true},
		"with no stale answers":              {oldMask: "new", failsWhenStale: true, outcome: "on_stale is fail: being rebuilt"},
		"with no stale answers, and waiting": {oldMask: "new", failsWhenStale: true, waits: true},
	} {
		old := filledTable(t, c.oldMask, 900)
		for kind, read := range map[string]func(reads, context.Context) (table.Loaded, error){"load": reads.load, "recent": reads.recent} {
			t.Run(name+" "+kind, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newUnfilled(t, longSource{}, c.waits)
					w.env.OnFreshnessWait = func(string, time.Duration) {}
					w.settings.MaskID, w.settings.FailsWhenStale = "new", c.failsWhenStale
					w.opened.Store(old)
					w.health.recordFault(feed.Faultf(status.Rebuild, "being rebuilt"))
					group := tasks.NewGroup(t.Context())
					defer group.Stop()
					advanceFor := func(ctx context.Context, d time.Duration, step func(n int64)) {
						for n := int64(0); n < int64(d/time.Second) && clock.Sleep(ctx, time.Second); n++ {
							step(n)
						}
					}
					group.Go(func(ctx context.Context) {
						advanceFor(ctx, rebuildTime, func(n int64) { w.task.Store(&status.Task{Kind: status.Rewriting, DoneRows: n}) })
						w.opened.Store(rebuilt)
						w.task.Store(nil)
						w.health.clearFault()
						w.health.markValidated(feed.End{Offsets: []int64{1000}})
						advanceFor(ctx, catchUpTime, func(int64) { w.health.recordProgress([]int64{950}, keyindex.Size{}, true) })
						w.opened.Store(caughtUp)
					})

					refresher := newRefresher(w.handle, w.barrier, group, tasks.NewSignal())
					loaded, err := read(reads{w.handle, w.health, w.barrier, refresher}, t.Context())
					defer loaded.Release()
					if c.outcome == "" {
						require.NoError(t, err)
						require.Empty(t, loaded.Stale)
						require.Same(t, caughtUp.Head(), loaded.Snapshot)
						return
					}
					require.Contains(t, fmt.Sprint(err, " stale: ", loaded.Stale), c.outcome)
					require.Zero(t, time.Since(w.arrivedAt))
				})
			})
		}
	}
}
