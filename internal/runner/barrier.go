package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// lookAgain is how often a waiting read looks at what nobody tells it: whether
	// the source can say where it ends again, and whether an outage has begun.
	lookAgain = 50 * time.Millisecond
	// outageWait is how long a request asks a system that is known to be down. It is enough to notice that it is back.
	outageWait = 250 * time.Millisecond
)

// withSourceDeadline returns a context for a question to the source on a user's behalf. outage may be nil.
func withSourceDeadline(ctx context.Context, c clock.Clock, outage *feed.Fault) (context.Context, context.CancelFunc) {
	if outage != nil {
		return c.WithTimeout(ctx, outageWait, outage)
	}
	return context.WithCancel(ctx)
}

// barrier makes reads fresh. A read asks the source where it ends, and waits for a commit that has
// reached that. Reads share the question, but never one that was asked before they arrived.
type barrier struct {
	*handle
	health   *health
	retryNow tasks.Signal
	ends     *tasks.Coalescer[target]
	pacer    *ingestPacer

	mu      sync.Mutex
	waiting map[*target]struct{}
}

// target is what a read waits for.
type target struct {
	feed.End
	// hasShrunk is set if the table had already read further than the source now goes.
	hasShrunk bool
}

func newBarrier(h *handle, health *health, group *tasks.Group, retryNow tasks.Signal) *barrier {
	b := &barrier{handle: h, health: health, retryNow: retryNow, waiting: map[*target]struct{}{}}
	b.pacer = &ingestPacer{precedence: &h.env.precedence, clock: h.env.Clock, group: group, wakeFeed: health.wakeFeed}
	b.ends = tasks.NewCoalescer(group, b.askEnd)
	return b
}

func (b *barrier) askEnd(ctx context.Context) (target, error) {
	before := b.head()
	end, err := b.feed.End(ctx)
	t := target{End: end}
	if err == nil && before != nil {
		read := feed.Offsets(before.Progress)
		t.hasShrunk = len(end.Offsets) < len(read) || !feed.Reaches(end.Offsets, read)
	}
	return t, err
}

// catchUpInTime is catchUp within the table's max_wait.
func (b *barrier) catchUpInTime(ctx context.Context) error {
	ctx, cancel := b.env.Clock.WithTimeout(ctx, b.settings.MaxWait, nil)
	defer cancel()
	_, err := b.catchUp(ctx)
	return err
}

// catchUp returns a snapshot with every record that the source had when it was called, or the reason why there is none.
func (b *barrier) catchUp(ctx context.Context) (*table.Snapshot, error) {
	t, err := b.findTarget(ctx)
	if err != nil {
		return nil, err
	}
	return b.reach(ctx, t, nil)
}

// reach waits for a snapshot that has reached the target. If read is nil, only the context bounds the wait.
func (b *barrier) reach(ctx context.Context, t target, read *readWait) (*table.Snapshot, error) {
	defer b.register(&t)()
	b.health.wakeFeed.Send()
	if fault := b.health.currentCondition().fault; fault != nil && fault.IsSourceUnavailable() {
		b.retryNow.Send() // the source has just answered
	}
	hasDoubted := false
	for {
		condition := b.health.currentCondition()
		if !hasDoubted && condition.validated != nil && t.contradicts(*condition.validated) {
			hasDoubted = true
			b.health.requestRevalidation()
			continue
		}
		head, outage := b.head(), b.feed.Outage()
		isComparable := condition.validated != nil && !isRebuilding(condition.fault)
		if isComparable && head != nil && head.Progress.CaughtUp && b.feed.Reached(head.Progress, t.End) {
			return head, nil
		}
		isPatient, pause := false, lookAgain
		if read != nil {
			read.update(ctx, t)
			isPatient, pause = read.isPatient(), read.lookAgainIn()
		}
		switch {
		case condition.isLeaving:
			return nil, table.ErrNotOwner
		case condition.fault.MayEndBy(t.End) && ctx.Err() == nil && pause > 0:
			b.retryNow.Send()
		case isPaused(condition.fault), isRebuilding(condition.fault) && !isPatient:
			return nil, condition.fault
		case outage != nil && !isPatient:
			return nil, outage
		case ctx.Err() != nil || pause <= 0:
			return nil, b.describeLag(t, cmp.Or(condition.fault, outage), isPatient)
		}
		clock.Wait(ctx, b.env.Clock, pause, condition.changed)
	}
}

// isRebuilding reports whether the fault says that the table is being rebuilt from its stored rows.
func isRebuilding(fault *feed.Fault) bool { return fault != nil && fault.Cause == status.Rebuild }

// contradicts reports whether the source is no longer as it was when it ended at validated.
func (t target) contradicts(validated feed.End) bool {
	return t.hasShrunk || t.SourceID != validated.SourceID || len(t.Offsets) > len(validated.Offsets)
}

// findTarget asks the source until it answers, or until waiting is of no use.
func (b *barrier) findTarget(ctx context.Context) (target, error) {
	for {
		asking, cancel := withSourceDeadline(ctx, b.env.Clock, b.feed.Outage())
		t, err := b.ends.Get(asking)
		cancel()
		fault := b.health.currentCondition().fault
		switch {
		case err == nil || isOutage(err):
			return t, err
		case errors.Is(err, tasks.ErrStopped):
			return t, table.ErrNotOwner
		case isPaused(fault):
			return t, fault
		case !clock.Wait(ctx, b.env.Clock, lookAgain, nil):
			return t, fmt.Errorf("no end offsets from %s within max_wait: %w", b.settings.Terms.System, err)
		}
	}
}

// register lets needsCommit see the target until unregister is called.
func (b *barrier) register(t *target) (unregister func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting[t] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.waiting, t)
	}
}

// needsCommit reports whether a commit of the accepted progress would end the wait of some read.
func (b *barrier) needsCommit(accepted table.Progress) bool {
	committed := b.head().Progress
	b.mu.Lock()
	defer b.mu.Unlock()
	for t := range b.waiting {
		isServed := committed.CaughtUp && b.feed.Reached(committed, t.End)
		if !isServed && b.feed.Reached(accepted, t.End) {
			return true
		}
	}
	return false
}

// describeLag is the error of a table that did not reach the target in time. fault may be nil.
func (b *barrier) describeLag(t target, fault *feed.Fault, wasPatient bool) error {
	accepted, total := b.health.countAccepted(t.Offsets)
	progress := fmt.Sprintf("it has reached %d of %d offsets (%d%%)", accepted, total, 100*accepted/max(total, 1))
	if task := b.task.Load(); task != nil {
		progress = "it is " + task.String()
	}
	err := errors.New(progress + " after max_wait")
	if wasPatient {
		err = errors.New(progress + ", and has not advanced for max_wait")
	}
	if fault != nil {
		return fmt.Errorf("%w: %w", err, fault)
	}
	return err
}
