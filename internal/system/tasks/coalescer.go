package tasks

import (
	"context"
	"sync"
)

// Coalescer lets concurrent callers share one call, but never one that began
// before they arrived: its answer could be older than their question.
type Coalescer[T any] struct {
	group *Group
	call  func(context.Context) (T, error)

	mu        sync.Mutex
	isRunning bool
	next      *outcome[T] // of the call that begins when the running one ends
}

type outcome[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// NewCoalescer returns a coalescer that makes one call at a time, in a goroutine of the group.
func NewCoalescer[T any](group *Group, call func(context.Context) (T, error)) *Coalescer[T] {
	return &Coalescer[T]{group: group, call: call}
}

// Get waits for the outcome of a call that begins after now. If the context ends first, it returns
// the context's cause, and the call goes on for the others.
func (c *Coalescer[T]) Get(ctx context.Context) (value T, err error) {
	o := c.join()
	if o == nil {
		return value, ErrStopped
	}
	select {
	case <-o.done:
		return o.value, o.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// join returns the outcome of the next call, or nil if the group has stopped.
func (c *Coalescer[T]) join() *outcome[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isRunning && !c.group.Go(c.run) {
		return nil
	}
	c.isRunning = true
	if c.next == nil {
		c.next = &outcome[T]{done: make(chan struct{})}
	}
	return c.next
}

func (c *Coalescer[T]) run(ctx context.Context) {
	for {
		c.mu.Lock()
		o := c.next
		c.next = nil
		c.isRunning = o != nil && ctx.Err() == nil
		isRunning := c.isRunning
		c.mu.Unlock()
		switch {
		case o == nil:
			return
		case !isRunning:
			o.err = ErrStopped
			close(o.done)
			return
		}
		o.value, o.err = c.call(ctx)
		close(o.done)
	}
}
