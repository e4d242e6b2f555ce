package query

import (
	"context"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// waitSlots is twice the number of tables that statements may wait for at once, while those are being filled.
// A waiting statement has no worker, but it has its text and its tree in memory.
const waitSlots = 1024

// withTimeout returns the context of a request. The engine's timeout leaves out the time that the request waits
// for a table to be filled. The request's own does not, because it says how long this client wants to wait.
func (e *Engine) withTimeout(ctx context.Context, r *Request) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stopFor := func(setting string, timeout time.Duration) func() {
		return func() {
			cancel(Errorf(Canceled, "the query was stopped after %s: narrow it, or raise %s", timeout, setting))
		}
	}
	engines := startCountdown(e.options.Timeout, stopFor("sql_timeout", e.options.Timeout))
	var own *time.Timer
	if r.Timeout > 0 {
		own = time.AfterFunc(r.Timeout, stopFor("statement_timeout", r.Timeout))
	}
	forget := context.AfterFunc(e.closing, func() { cancel(nil) })

	ctx = table.WithWaitHooks(ctx, e.waitLimit)
	ctx = table.WithWaitHooks(ctx, table.WaitHooks{Begin: engines.pause, End: engines.resume})
	return ctx, func(cause error) {
		forget()
		engines.timer.Stop()
		if own != nil {
			own.Stop()
		}
		cancel(cause)
	}
}

// countdown is a timer that stands still while anything has paused it. It is safe for concurrent use.
type countdown struct {
	timer *time.Timer

	mu     sync.Mutex
	pauses int
	// left is how much time there was at startedAt, when it last began to run.
	left      time.Duration
	startedAt time.Time
}

func startCountdown(d time.Duration, atZero func()) *countdown {
	return &countdown{timer: time.AfterFunc(d, atZero), left: d, startedAt: time.Now()}
}

// pause reports false if the time has already run out. After true, call resume.
func (c *countdown) pause() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses == 0 {
		if !c.timer.Stop() {
			return false
		}
		c.left -= time.Since(c.startedAt)
	}
	c.pauses++
	return true
}

func (c *countdown) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses--
	if c.pauses == 0 {
		c.startedAt = time.Now()
		c.timer.Reset(c.left)
	}
}
