package runner_test

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"testing/synctest"
	"time"
)

// simClock is the time of a simulation. It moves only in advance, which fires one timer
// at a time, and lets everything that this wakes come to rest before it fires the next.
type simClock struct {
	mu     sync.Mutex
	now    time.Time
	timers []*timer // the last is due first
}

type timer struct {
	at time.Time
	// label orders the timers that are due together, so that a seed repeats.
	label string
	// owner holds the timer back while it is suspended.
	owner *process
	fire  func()
}

func (c *simClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *simClock) schedule(t *timer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, _ := slices.BinarySearchFunc(c.timers, t, func(a, b *timer) int {
		return cmp.Or(b.at.Compare(a.at), cmp.Compare(b.label, a.label))
	})
	c.timers = slices.Insert(c.timers, place, t)
}

func (c *simClock) advance(d time.Duration) {
	end := c.Now().Add(d)
	for {
		synctest.Wait()
		t := c.nextBefore(end)
		switch {
		case t == nil:
			return
		case t.at.Before(t.owner.suspendedUntil):
			t.at = t.owner.suspendedUntil
			c.schedule(t)
		default:
			t.fire()
		}
	}
}

// nextBefore moves the time to the next timer and returns it, or else moves the time to end.
func (c *simClock) nextBefore(end time.Time) *timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.timers) - 1
	if last < 0 || c.timers[last].at.After(end) {
		c.now = end
		return nil
	}
	t := c.timers[last]
	c.timers, c.now = c.timers[:last], t.at
	return t
}

// processClock implements clock.Clock for one process.
type processClock struct {
	*simClock
	owner *process
}

func (c processClock) afterFunc(d time.Duration, label string, fire func()) {
	c.schedule(&timer{at: c.Now().Add(max(d, 0)), label: c.owner.node.name + label, owner: c.owner, fire: fire})
}

func (c processClock) labelled(d time.Duration, label string) <-chan time.Time {
	fired := make(chan time.Time, 1)
	c.afterFunc(d, label, func() { fired <- c.Now() })
	return fired
}

func (c processClock) After(d time.Duration) <-chan time.Time { return c.labelled(d, "") }

func (c processClock) WithTimeout(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.afterFunc(d, " timeout", func() { cancel(cmp.Or(cause, context.DeadlineExceeded)) })
	return ctx, func() { cancel(nil) }
}
