package runner

import (
	"context"
	"sync"

	"github.com/frazil-io/frazil/internal/system/tasks"
)

// Assignment reports whether a table is this gateway's to run. It must give the same
// answer for a name every time, and must not block: a new assignment is a new function.
type Assignment func(table string) bool

// confirmations lets a runner learn that its table was still assigned to it after some moment.
//
// A node that was suspended may act on an assignment that the cluster has long replaced. So between
// reading the lake's state and claiming the table there, a runner waits for a confirmation that began
// after the read. Of two nodes that each had the table in turn, the earlier then cannot claim it last.
type confirmations struct {
	// wanted asks for a confirmation sooner than the next is due.
	wanted tasks.Signal

	mu sync.Mutex
	// next is the confirmation that has not begun yet.
	next *confirmation
}

type confirmation struct {
	done chan struct{}
	// confirmed is the assignment that still held, or nil if there is none. err says why that is not known.
	confirmed Assignment
	err       error
}

func newConfirmations() *confirmations {
	return &confirmations{wanted: tasks.NewSignal(), next: &confirmation{done: make(chan struct{})}}
}

// begin starts a confirmation, and returns the function that ends it.
func (c *confirmations) begin() func(Assignment, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	begun := c.next
	c.next = &confirmation{done: make(chan struct{})}
	return func(confirmed Assignment, err error) {
		begun.confirmed, begun.err = confirmed, err
		close(begun.done)
	}
}

// wait returns nil once a confirmation that began after the call has the table. It waits out a
// rebalance. If the table has gone to another node, its runner is stopped, which ends the context.
func (c *confirmations) wait(ctx context.Context, table string) error {
	for isFirst := true; ; isFirst = false {
		c.mu.Lock()
		next := c.next
		c.mu.Unlock()
		if isFirst { // later ones come at their own pace, so that this loop cannot spin
			c.wanted.Send()
		}
		select {
		case <-next.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		if next.err != nil || next.confirmed != nil && next.confirmed(table) {
			return next.err
		}
	}
}
