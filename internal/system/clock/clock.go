// Package clock tells the time and waits for it, in a way that a simulation can take over.
package clock

import (
	"context"
	"time"
)

// Clock is a source of time.
type Clock interface {
	Now() time.Time
	// After returns a channel that receives once the time has passed.
	After(d time.Duration) <-chan time.Time
	// WithTimeout is context.WithTimeoutCause. The cause may be nil.
	WithTimeout(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc)
}

// System is the machine's clock.
type System struct{}

// Now implements Clock.
func (System) Now() time.Time { return time.Now() }

// After implements Clock.
func (System) After(d time.Duration) <-chan time.Time { return time.After(d) }

// WithTimeout implements Clock.
func (System) WithTimeout(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, cause)
}

// Sleep waits on the machine's clock until the time has passed. It reports false if the context has ended.
func Sleep(ctx context.Context, d time.Duration) bool { return Wait(ctx, System{}, d, nil) }

// Wait waits until the time has passed or wake receives. It reports false if the context has ended.
func Wait(ctx context.Context, c Clock, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-c.After(d):
	}
	return ctx.Err() == nil
}
