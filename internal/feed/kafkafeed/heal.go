package kafkafeed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/verify"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

const (
	firstHealRetry = 250 * time.Millisecond
	lastHealRetry  = time.Minute
)

var errFellBehind = errors.New("the table fell behind again")

// healer removes the rows whose deletes a table has missed, whenever the table is marked for that.
type healer struct {
	*binding
	// marked wakes it when the table may have been marked.
	marked tasks.Signal
	// riskyPasses counts the times that the table may have passed over a removed tombstone.
	riskyPasses atomic.Uint64
	// obstacle says why the last search left the table marked. It is nil if there was no such search.
	obstacle atomic.Pointer[string]
	// writerTasks are run by the hot path, which owns the writer, between two runs of records.
	writerTasks chan func(feed.Sink) error
}

func newHealer(b *binding) *healer {
	return &healer{binding: b, marked: tasks.NewSignal(), writerTasks: make(chan func(feed.Sink) error)}
}

// healOutcome is how a search ended.
type healOutcome struct {
	// obstacle says why the table stays marked, or is empty if it has healed.
	obstacle string
	// riskyPasses is the healer's count when the search began.
	riskyPasses uint64
}

// run heals the table until the context ends. A search that leaves the mark is not
// repeated until the table may have missed more, or run is called again.
func (h *healer) run(ctx context.Context) {
	var last healOutcome
	retry := firstHealRetry
	for h.waitForWork(ctx, last) {
		var outcome healOutcome
		err := feed.Recover(h.log, func() (err error) {
			outcome, err = h.heal(ctx)
			return err
		})
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			h.logFailure(ctx, err, retry)
			clock.Sleep(ctx, retry)
			retry = min(2*retry, lastHealRetry)
			continue
		}
		if outcome.obstacle != "" && last.obstacle == "" {
			h.log.Warn("table stays incomplete. " + outcome.obstacle)
		}
		h.obstacle.Store(&outcome.obstacle)
		last = outcome
		retry = firstHealRetry
	}
}

// waitForWork waits until a search could clear the table's mark. It reports false if the context has ended.
func (h *healer) waitForWork(ctx context.Context, last healOutcome) bool {
	for ctx.Err() == nil {
		head := h.table.Head()
		isMarked := head.Progress.MissedDeletes != "" && head.Decoding.Mode != schema.Append
		if !isMarked {
			h.obstacle.Store(nil)
		} else if last.obstacle == "" || last.riskyPasses != h.riskyPasses.Load() {
			return true
		}
		select {
		case <-h.marked:
		case <-ctx.Done():
		}
	}
	return false
}

// logFailure warns once, when the search has failed for about half a minute.
func (h *healer) logFailure(ctx context.Context, err error, retry time.Duration) {
	level := slog.LevelDebug
	if retry < lastHealRetry && 2*retry >= lastHealRetry {
		level = slog.LevelWarn
	}
	h.log.Log(ctx, level, "the search for missed deletes failed, and will be tried again", "error", err)
}

// heal deletes the rows that are certain to have been deleted. It clears the mark,
// or says what stands in the way of that.
func (h *healer) heal(ctx context.Context) (healOutcome, error) {
	outcome := healOutcome{riskyPasses: h.riskyPasses.Load()}
	state, err := h.fetchState(ctx)
	if err != nil {
		return outcome, err
	}
	if outcome.obstacle = whySearchIsUseless(state, h.table.Head().Decoding); outcome.obstacle != "" {
		return outcome, nil
	}
	// A table that is far behind may miss more on its way, so the search waits for that to end.
	if _, err := h.table.CatchUp(ctx); err != nil {
		return outcome, err
	}
	if !h.topics.searchTurns.Take(ctx) {
		return outcome, ctx.Err()
	}
	defer h.topics.searchTurns.Release()

	outcome.riskyPasses = h.riskyPasses.Load()
	orphans, err := findOrphans(ctx, h.binding, h.table.CatchUp)
	if err != nil {
		return outcome, err
	}
	fellBehind := false
	err = h.withWriter(ctx, func(sink feed.Sink) error {
		if err := sink.Commit(); err != nil {
			return err
		}
		live := h.table.Head().Lists[table.Live].Alive()
		deleted := orphans.Deleted.And(live)
		if err := sink.Writer().Delete(ctx, deleted); err != nil {
			return err
		}
		outcome.obstacle = h.obstacleAfterSearch(orphans.Unsure.And(live).Len(), orphans.Imported.And(live).Len())
		fellBehind = h.riskyPasses.Load() != outcome.riskyPasses
		isHealed := outcome.obstacle == "" && !fellBehind
		if isHealed {
			sink.Writer().Progress.MissedDeletes = ""
		}
		h.log.Info("searched the topic for missed deletes", "deleted", deleted.Len(), "healed", isHealed)
		return sink.Commit()
	})
	if err == nil && fellBehind {
		err = errFellBehind
	}
	return outcome, err
}

// whySearchIsUseless says why a key that the topic lacks need not have been deleted, or returns "".
func whySearchIsUseless(state TopicState, decoding schema.DecodeSettings) string {
	const because = "It cannot heal by itself, because "
	switch {
	case state.Cleanup.Denied != nil || state.Cleanup.Deletes || !state.Cleanup.Compacts:
		return because + "the topic's cleanup.policy is not known to be compact alone"
	case decoding.Key != "":
		return because + "the setting key gives it other keys than those that Kafka compacts by"
	case !decoding.UsesRecordKeys():
		return because + "its change events give it other keys than those that Kafka compacts by"
	default:
		return ""
	}
}

// obstacleAfterSearch says why a table stays marked after a search that was unsure of so many rows,
// and passed over so many imported ones.
func (h *healer) obstacleAfterSearch(unsureRows, importedRows int64) string {
	const but = "It has removed the rows that were certainly deleted, but "
	switch {
	case unsureRows > 0:
		return but + fmt.Sprintf("the topic cannot tell of %d of its rows, which `frazil verify %s` names",
			unsureRows, h.table.Name())
	case importedRows > 0:
		return but + fmt.Sprintf("the topic cannot tell whether any of its %d imported rows was", importedRows)
	case h.settings.Table.Rule == keyindex.Arrival:
		return but + "under its merge rule a key that was deleted and written again may still hold earlier values"
	default:
		return ""
	}
}

// withWriter runs a task on the hot path, and waits for it. It waits for as long as the table does not read its topic.
func (h *healer) withWriter(ctx context.Context, task func(feed.Sink) error) error {
	done := make(chan error, 1)
	run := func(sink feed.Sink) error {
		err := feed.ErrPanic // unless the task returns
		defer func() { done <- err }()
		err = task(sink)
		return err
	}
	select {
	case h.writerTasks <- run:
		return <-done
	case <-ctx.Done():
		return ctx.Err()
	}
}

// mark marks the table for missed deletes that verify has found. It then heals if it can.
func (h *healer) mark(ctx context.Context, why string) error {
	return h.withWriter(ctx, func(sink feed.Sink) error {
		h.riskyPasses.Add(1)
		sink.Writer().Progress.MissedDeletes = why
		h.log.Warn("table is incomplete: " + why)
		return sink.Commit()
	})
}

// describe explains the table's mark and the way out, or returns "" if it has none.
func (h *healer) describe(p table.Progress) string {
	obstacle := h.obstacle.Load()
	switch {
	case p.MissedDeletes == "":
		return ""
	case obstacle == nil || *obstacle == "":
		return p.MissedDeletes + ". Once it has caught up, it looks for such rows in the topic, " +
			"and removes them where that is certain"
	default:
		return fmt.Sprintf("%s. %s. Run `frazil rebuild %s` to start over from what Kafka has, with --force if "+
			"that drops rows, or `frazil mark-complete %[3]s` if you know that the rows are right",
			p.MissedDeletes, *obstacle, h.table.Name())
	}
}

// findOrphans searches the topic for the keys of the rows that the table has now. It returns
// once the table has read all that the search has, so a row that is still live
// then was not replaced meanwhile. catchUp is how it waits for the table.
func findOrphans(
	ctx context.Context, b *binding, catchUp func(context.Context) (*table.Snapshot, error),
) (verify.Orphans, error) {
	head, err := catchUp(ctx)
	if err != nil {
		return verify.Orphans{}, err
	}
	state, err := b.fetchState(ctx)
	if err != nil {
		return verify.Orphans{}, err
	}
	decoder, err := state.newReplayDecoder(b.settings.Decode)
	if err != nil {
		return verify.Orphans{}, err
	}
	orphans, err := verify.Search{
		Table: b.table.Reader(), Header: head.Header, Decoder: decoder, Arena: b.topics.Memory.Index,
		IndexWait: b.settings.MaxWait, Starts: state.Starts, Records: b.replayToEnd(ctx, head.Progress, state.Starts),
	}.Run(ctx)
	if err == nil {
		_, err = catchUp(ctx)
	}
	return orphans, err
}
