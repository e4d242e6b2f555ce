package runner

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	firstRollRetry = time.Second
	lastRollRetry  = 30 * time.Second
	// rebuildPoll is how often the roller looks whether a rebuild for new masks has caught up.
	rebuildPoll = time.Second
)

// lakeStep is one of the methods of lake.Owner that take the table.
type lakeStep func(context.Context, *table.Table) error

// roller uploads a table to the lake. The lake is never in the feed's way: they share nothing but snapshots.
type roller struct {
	*handle
	// onFenced is called when another gateway turns out to have taken the table.
	onFenced func()
	// turn keeps a roll from coming between a rebuild's claim of an epoch and its first commit.
	// It would find the lake an epoch ahead of the table, and take that for another gateway's doing.
	turn tasks.Turns
	// retention is the source's, as last seen. It is nil until then.
	retention atomic.Pointer[feed.Retention]
}

func newRoller(h *handle, onFenced func()) *roller {
	return &roller{handle: h, onFenced: onFenced, turn: tasks.NewTurns(1)}
}

// run rolls the table on its schedule. It first asks the lake when the
// last roll was, so that restarts neither put the next one off nor bring it forward.
func (r *roller) run(ctx context.Context) {
	r.retryUntilDone(ctx, r.backup.Check)
	lastRoll := r.backup.RollStatus().CaughtUpAt
	if r.backup.RollStatus().IsRenaming { // the roll moves the table's files to its new name
		lastRoll = r.retryUntilDone(ctx, r.backup.Roll)
	}
	for r.waitForNextRoll(ctx, lastRoll) {
		lastRoll = r.retryUntilDone(ctx, r.backup.Roll)
	}
}

// waitForNextRoll waits for roll_every. But while the lake has rows that were stored under other masks, it waits
// only until the rebuilt table has caught up. It reports false if the context has ended.
func (r *roller) waitForNextRoll(ctx context.Context, lastRoll time.Time) bool {
	left := func() time.Duration { return r.settings.RollEvery - r.since(lastRoll) }
	rolled := r.backup.RollStatus().Header
	if rolled == nil || rolled.Decoding.Mask == r.head().Decoding.Mask {
		return clock.Wait(ctx, r.env.Clock, left(), nil)
	}
	for clock.Wait(ctx, r.env.Clock, min(left(), rebuildPoll), nil) {
		if progress := r.head().Progress; progress.CaughtUp || progress.IsWithdrawn || left() <= 0 {
			return true
		}
	}
	return false
}

// retryUntilDone returns when the attempt that succeeded began, unless the context ends first.
func (r *roller) retryUntilDone(ctx context.Context, step lakeStep) (began time.Time) {
	for retry := firstRollRetry; ; retry = min(2*retry, lastRollRetry) {
		began = r.now()
		if r.attempt(ctx, step) == nil || ctx.Err() != nil {
			return began
		}
		// While the lake falls behind, the status must say whether the source still has what it lacks.
		if retention, err := r.feed.Retention(ctx, r.head().Progress); err == nil && !retention.IsGone {
			r.recordRetention(retention)
		}
		if !clock.Wait(ctx, r.env.Clock, min(retry, r.settings.RollEvery), nil) {
			return began
		}
	}
}

func (r *roller) recordRetention(retention feed.Retention) { r.retention.Store(&retention) }

// attempt runs a step once, and logs when the steps begin to fail or stop failing.
func (r *roller) attempt(ctx context.Context, step lakeStep) error {
	if !r.turn.Take(ctx) {
		return ctx.Err()
	}
	defer r.turn.Release()
	if err := r.checkMask(); err != nil {
		// Rows that the settings hide stay out of the lake. The gateway must still learn which
		// chunks the cache may evict, and whether its copy is out of date.
		if errors.Is(r.backup.Check(ctx, r.table()), lake.ErrTaken) {
			r.onFenced()
		}
		return err
	}
	before := r.backup.RollStatus().Err
	err := feed.Recover(r.log, func() error { return step(ctx, r.table()) })
	switch {
	case ctx.Err() != nil:
	case err != nil && (before == nil || hasOtherWriter(err) != hasOtherWriter(before)):
		r.log.Warn("cannot roll to the lake", "error", err)
	case err == nil && before != nil:
		r.log.Info("rolls go on")
	}
	if errors.Is(err, lake.ErrTaken) {
		r.onFenced()
	}
	return err
}

// rollIfOpen is attempt for a runner that may have no table.
func (r *roller) rollIfOpen(ctx context.Context, roll lakeStep) error {
	if r.table() == nil {
		return nil
	}
	return r.attempt(ctx, roll)
}

// withNextEpoch claims an epoch in the lake, and calls restart with it before any other roll.
func (r *roller) withNextEpoch(ctx context.Context, restart func(epoch uint64) error) error {
	if !r.turn.Take(ctx) {
		return ctx.Err()
	}
	defer r.turn.Release()
	epoch, err := r.backup.NextEpoch(ctx, r.table())
	if errors.Is(err, lake.ErrTaken) {
		r.onFenced()
	}
	if err != nil {
		return failure.Errorf(failure.Refused, "a rebuild of %s must claim an epoch in the lake, and cannot: %v",
			r.name, err)
	}
	return restart(epoch)
}

// hasOtherWriter reports whether rolls have stopped because something else writes the table in the lake.
func hasOtherWriter(err error) bool {
	return errors.Is(err, lake.ErrTaken) || errors.Is(err, lake.ErrForeign)
}

// describe adds to a status how far the lake is behind head.
func (r *roller) describe(out *status.Table, head *table.Snapshot) {
	last := r.backup.RollStatus()
	l := &status.Lake{RolledAt: last.RolledAt, Stopped: hasOtherWriter(last.Err)}
	out.Lake = l
	if last.Header != nil {
		l.Snapshot, l.Offsets = last.Header.ID, feed.Offsets(last.Header.Progress)
	}
	l.BehindOffsets = countBetween(l.Offsets, feed.Offsets(head.Progress))
	behind := r.since(last.CaughtUpAt)
	// A restore begins an epoch, which is worth a roll, but the lake has every row until a record arrives.
	isJustRestored := last.Header != nil && head.HasNoSeqsInEpoch() && last.Header.Progress.Equal(head.Progress)
	if lake.Behind(last.Header, head.Header) && !isJustRestored {
		l.BehindSeconds = behind.Round(time.Millisecond).Seconds()
	}
	if last.Err != nil {
		l.Error = last.Err.Error()
		out.Warnings = append(out.Warnings, "the table is not being rolled to the lake: "+l.Error)
	}
	if risk := r.describeRisk(last.Header, l.BehindOffsets > 0, behind); risk != "" {
		l.AtRisk = true
		out.Warnings = append(out.Warnings, risk)
	}
}

// describeRisk says how the source's retention threatens the rows that the lake lacks, or returns "".
// rolled is nil if there has been no roll.
func (r *roller) describeRisk(rolled *table.Header, lacksRows bool, behind time.Duration) string {
	retention, system := r.retention.Load(), r.settings.Terms.System
	switch {
	case retention == nil:
		return ""
	case rolled != nil && !feed.Covers(rolled.Progress, retention.Oldest):
		return system + " has dropped records that the lake lacks, so this disk has their only copy"
	case lacksRows && behind > retention.Lasts/2:
		return fmt.Sprintf("the lake is %s behind, and %s keeps records for only %s (%s)",
			behind.Round(time.Second), system, retention.Lasts, retention.Reason)
	default:
		return ""
	}
}

// isErasureOverdue reports whether rolls have failed for longer than erase_within leaves them.
func (r *roller) isErasureOverdue() bool {
	last, within := r.backup.RollStatus(), r.settings.EraseWithin
	return within > 0 && last.Err != nil && r.since(last.FailingSince) > within/16
}
