package table

import (
	"context"
	"slices"
	"sync/atomic"
)

// With on_backfill: wait, a read of a table that is still being filled may take hours. The layers that it came
// through must know of that: to stop their clocks, to bound their waiting reads, and to tell the user. They put
// hooks in the read's context, so that the layers between need not pass anything on.

// WaitHooks hear of the long waits of a context's reads. Any may be nil. They are called in the goroutine
// of the read, so those of a context that has several reads at once must be safe for concurrent use.
type WaitHooks struct {
	// Begin reports whether the read may wait. If not, it has only its max_wait, and may ask again meanwhile.
	Begin func() bool
	// Progress is called about once a second, with a line for the user.
	Progress func(line string)
	// End is called once for each Begin that reported true.
	End func()
}

type waitHooksKey struct{}

// WithWaitHooks returns a context that has the hooks as well as any that ctx has.
func WithWaitHooks(ctx context.Context, hooks WaitHooks) context.Context {
	outer, _ := ctx.Value(waitHooksKey{}).([]WaitHooks)
	return context.WithValue(ctx, waitHooksKey{}, append(slices.Clip(outer), hooks))
}

// Wait is one read's wait for a table that is being filled. A nil Wait does nothing.
type Wait struct{ hooks []WaitHooks }

// BeginWait asks the context's hooks whether its read may wait, and returns nil if any refuses.
func BeginWait(ctx context.Context) *Wait {
	all, _ := ctx.Value(waitHooksKey{}).([]WaitHooks)
	for i, hooks := range all {
		if hooks.Begin != nil && !hooks.Begin() {
			(&Wait{all[:i]}).End()
			return nil
		}
	}
	return &Wait{all}
}

// Report tells the hooks how far the table has come.
func (w *Wait) Report(line string) {
	if w == nil {
		return
	}
	for _, hooks := range w.hooks {
		if hooks.Progress != nil {
			hooks.Progress(line)
		}
	}
}

// End tells the hooks that the wait is over. It must be called once.
func (w *Wait) End() {
	if w == nil {
		return
	}
	for _, hooks := range w.hooks {
		if hooks.End != nil {
			hooks.End()
		}
	}
}

// LimitWaits returns hooks that let the waiting reads have at most half of some slots, such as connections.
// The other half stays free for the readers of other tables.
func LimitWaits(slots int) WaitHooks {
	most := int64(slots+1) / 2
	var waiting atomic.Int64
	return WaitHooks{
		Begin: func() bool {
			if waiting.Add(1) > most {
				waiting.Add(-1)
				return false
			}
			return true
		},
		End: func() { waiting.Add(-1) },
	}
}
