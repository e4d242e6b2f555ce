package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// This file has the requests, other than reads, that a runner answers in the caller's goroutine.
// Unlike a command, they leave the feed running.

// canAnswer reports whether the runner has its table, or can say why not.
func (r *Runner) canAnswer() bool {
	condition := r.health.currentCondition()
	isStopping := condition.isLeaving || r.group.Context().Err() != nil
	return !isStopping && (r.table() != nil || condition.fault != nil)
}

// afterCatchingUp waits for the table to catch up, and then calls work, also if it is stale.
func (r *Runner) afterCatchingUp(ctx context.Context, work func(ctx context.Context, stale error) error) error {
	return r.do(ctx, func(ctx context.Context) error {
		stale := r.barrier.catchUpInTime(ctx)
		if r.table() == nil {
			return fmt.Errorf("table %s is %w: %w", r.name, table.ErrNotReady, stale)
		}
		return work(ctx, stale)
	})
}

// roll uploads the table to the lake now.
func (r *Runner) roll(ctx context.Context) error {
	if r.roller == nil {
		return failure.New(failure.Refused, "there is no lake to roll to: start the gateway with --lake")
	}
	var rollErr error // kept apart, since a runner that the roll finds fenced stops, and that is not the answer
	err := r.afterCatchingUp(ctx, func(ctx context.Context, _ error) error {
		rollErr = r.roller.attempt(ctx, r.backup.Roll)
		return rollErr
	})
	switch {
	case hasOtherWriter(rollErr):
		return failure.Errorf(failure.Refused, "table %s is no longer rolled, because %v", r.name, rollErr)
	case rollErr != nil && !errors.Is(err, table.ErrNotOwner):
		return fmt.Errorf("the lake is %w for table %s: %w", table.ErrNotReady, r.name, rollErr)
	default:
		return err
	}
}

// verify compares the table with its files and its source.
func (r *Runner) verify(ctx context.Context) (verdict status.Verdict, err error) {
	err = r.afterCatchingUp(ctx, func(ctx context.Context, stale error) (err error) {
		verdict, err = r.feed.Verify(ctx, stale == nil)
		// A table that cannot read its source differs from it by what it has not read.
		if fault, ok := errors.AsType[*feed.Fault](stale); ok && isPaused(fault) && fault.Cause != status.Damaged {
			verdict.Differences++
			verdict.Examples = append(verdict.Examples, "the table is paused: "+fault.Message)
		}
		return err
	})
	return verdict, err
}
