// Package tasks gives goroutines an owner, and has the small ways in which they wake and wait for each other.
package tasks

import (
	"context"
	"errors"
	"sync"
)

// ErrStopped means that a group had stopped, or stopped while the work was under way.
var ErrStopped = errors.New("it has been stopped")

// Group owns some goroutines. Unlike a sync.WaitGroup, it may be given work at any
// time: once it has stopped, it starts no more.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex // orders the start of a task before Stop's wait
	running sync.WaitGroup
}

// NewGroup returns a group whose tasks end with the parent context, or with Stop.
func NewGroup(parent context.Context) *Group {
	g := &Group{}
	g.ctx, g.cancel = context.WithCancel(parent)
	return g
}

// Context ends when the group's tasks should.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs the task in a new goroutine, and reports false if the group has stopped instead.
func (g *Group) Go(task func(context.Context)) bool {
	if !g.enter() {
		return false
	}
	go func() {
		defer g.running.Done()
		task(g.ctx)
	}()
	return true
}

// Do runs the task in the caller's goroutine, and Stop waits for it too. The task's context ends with
// the caller's or with the group's. If the task fails after the group has stopped, Do returns ErrStopped.
func (g *Group) Do(ctx context.Context, task func(context.Context) error) error {
	if !g.enter() {
		return ErrStopped
	}
	defer g.running.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.ctx, cancel)()
	err := task(ctx)
	if err != nil && g.ctx.Err() != nil {
		return ErrStopped
	}
	return err
}

func (g *Group) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Add(1)
	return true
}

// Cancel tells the tasks to end, and does not wait for them.
func (g *Group) Cancel() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel()
}

// Stop tells the tasks to end, and waits until they have.
func (g *Group) Stop() {
	g.Cancel()
	g.running.Wait()
}

// Signal wakes one goroutine, now or when it next waits. Signals that it has not received count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Turns bounds how many goroutines do something at once.
type Turns chan struct{}

// NewTurns returns turns for n goroutines at once.
func NewTurns(n int) Turns { return make(Turns, n) }

// Take waits for a turn, and reports false if the context ended first. After true, call Release.
func (t Turns) Take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// TryTake takes a turn if one is free now, and reports whether it has. After true, call Release.
func (t Turns) TryTake() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

// Release ends a turn.
func (t Turns) Release() { <-t }
