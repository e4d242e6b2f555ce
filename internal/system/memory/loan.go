package memory

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/system/clock"
)

// Loan is the memory of one request. It counts what the request uses, and holds
// at least that much of its lender's share. It is for one goroutine. A nil Loan,
// and one from a nil Lender, has no limit.
type Loan struct {
	lender *Lender
	used   int64
	// held is what was taken from the tier, which is nil if nothing was.
	held int64
	tier *tier
	// wanted is what the last failed Use would have needed in all.
	wanted int64
	watch  *watch
}

// Used returns the bytes that the loan counts.
func (l *Loan) Used() int64 {
	if l == nil {
		return 0
	}
	return l.used
}

// Holds reports whether the loan has drawn on its lender.
func (l *Loan) Holds() bool { return l != nil && l.tier != nil }

// Use counts more bytes, if there is room for them now. If not, its error wraps ErrExhausted.
func (l *Loan) Use(bytes int64) error {
	err := l.Expect(bytes)
	if err == nil && l != nil {
		l.used += bytes
	}
	return err
}

// Expect is Use for bytes that will be counted later. It lets work fail before it is done.
func (l *Loan) Expect(bytes int64) error {
	if l == nil || l.lender == nil {
		return nil
	}
	total := l.used + bytes
	if total <= max(l.held, FreeBytes) {
		return nil
	}
	lender := l.lender
	small := lender.isSmall(total) && l.tier != &lender.large
	if small && l.tryHold(&lender.small, total) || l.tryHold(&lender.large, total) {
		return nil
	}
	l.wanted = total
	return lender.exhausted
}

// tryHold raises the loan to total bytes of a tier, which it may have to move to.
func (l *Loan) tryHold(t *tier, total int64) bool {
	if t != l.tier {
		if !t.TryTake(total) {
			return false
		}
		l.giveBack()
	} else if more := min(total, t.Size()) - min(l.held, t.Size()); more > 0 && !t.TryTake(more) {
		return false
	}
	l.hold(t, total)
	return true
}

func (l *Loan) hold(t *tier, bytes int64) {
	if t != l.tier {
		cmp.Or(t, l.tier).movedAt.set()
	}
	l.tier, l.held = t, bytes
	if l.watch != nil {
		l.watch.tier.Store(t)
	}
}

func (l *Loan) giveBack() {
	if l.tier != nil {
		l.tier.Give(l.held)
		l.hold(nil, 0)
	}
}

// Wait is Use, but waits up to WaitTime for room.
func (l *Loan) Wait(ctx context.Context, bytes int64) error {
	if l.Use(bytes) == nil {
		return nil
	}
	err := l.awaitUntil(ctx, l.used+bytes, time.Now().Add(WaitTime))
	if err == nil {
		l.used += bytes
	}
	return err
}

// WaitLong is Wait for a request that must not be refused. Only ctx ends the wait.
func (l *Loan) WaitLong(ctx context.Context, bytes int64) error {
	if l.Use(bytes) == nil {
		return nil
	}
	err := l.await(ctx, l.used+bytes)
	if err == nil {
		l.used += bytes
	}
	return err
}

// Prefer is Expect for a small loan that the caller can do without, and reports
// whether it got that. It waits for as long as other loans are being taken and released.
func (l *Loan) Prefer(ctx context.Context, bytes int64) bool {
	if l.Expect(bytes) == nil {
		return true
	}
	t := &l.lender.small
	if !l.Holds() && l.lender.isSmall(l.used+bytes) && !t.isStuck() {
		var watching sync.WaitGroup
		defer watching.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		watching.Go(func() {
			defer cancel()
			for ctx.Err() == nil && !t.isStuck() {
				clock.Sleep(ctx, stuckTime/4)
			}
		})
		if l.await(ctx, l.used+bytes) == nil {
			return true
		}
	}
	t.missedAt.set()
	return false
}

// Queue is Expect for a large loan that the caller can do without, and reports
// whether it got that within the time. Its wait does not cause Watch to disconnect a slow client.
func (l *Loan) Queue(ctx context.Context, bytes int64, wait time.Duration) bool {
	if l.Expect(bytes) == nil {
		return true
	}
	if l.Holds() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if l.lender.large.Take(ctx, l.used+bytes) != nil {
		return false
	}
	l.hold(&l.lender.large, l.used+bytes)
	return true
}

// Run runs work that learns its size as it goes, and counts that with Use. If
// the work fails for lack of room, it must drop all that it has made. Run then
// waits for as much as the work wanted, and runs it again, for up to WaitTime.
func (l *Loan) Run(ctx context.Context, work func() error) error {
	var deadline time.Time
	before := l.Used()
	for {
		err := work()
		if err == nil || l == nil || l.wanted == 0 || !errors.Is(err, ErrExhausted) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(WaitTime)
		}
		// Estimates fall short, and each failure costs the work so far.
		total := max(l.wanted+l.wanted/8, 2*l.held)
		l.used = before
		l.wanted = 0
		if err := l.awaitUntil(ctx, total, deadline); err != nil {
			return err
		}
	}
}

func (l *Loan) awaitUntil(ctx context.Context, total int64, deadline time.Time) error {
	// What is in use goes uncounted during the wait, so it must be little.
	crowded := !l.lender.isSmall(total) && l.lender.large.waiters.Load() >= maxLargeWaiters
	if crowded || !l.lender.isSmall(l.used) {
		return l.lender.exhausted
	}
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, l.lender.exhausted)
	defer cancel()
	return l.await(ctx, total)
}

// await first gives back what the loan holds, so that no two loans wait for each other.
func (l *Loan) await(ctx context.Context, total int64) error {
	l.giveBack()
	t := &l.lender.large
	if l.lender.isSmall(total) {
		t = &l.lender.small
	}
	t.waiters.Add(1)
	defer t.waiters.Add(-1)
	if t.Take(ctx, total) != nil {
		return context.Cause(ctx)
	}
	l.hold(t, total)
	return nil
}

// Forget stops counting some bytes. The loan still holds them, for what it uses next.
func (l *Loan) Forget(bytes int64) {
	if l != nil {
		l.used -= bytes
	}
}

// Trim gives back what the loan holds and does not use.
func (l *Loan) Trim() {
	switch {
	case !l.Holds():
	case l.used <= FreeBytes:
		l.giveBack()
	case l.tier == &l.lender.large && l.lender.isSmall(l.used) && l.tryHold(&l.lender.small, l.used):
	case l.used < l.held:
		l.tier.Give(min(l.held, l.tier.Size()) - min(l.used, l.tier.Size()))
		l.held = l.used
	}
}

// Shrink counts only so many bytes, if that is fewer, and gives back the rest.
func (l *Loan) Shrink(bytes int64) {
	if l != nil {
		l.used = min(l.used, bytes)
		l.Trim()
	}
}

// Release gives everything back. The loan may then be used again.
func (l *Loan) Release() {
	if l != nil {
		l.Shrink(0)
		l.StopWatching()
		l.wanted = 0
	}
}
