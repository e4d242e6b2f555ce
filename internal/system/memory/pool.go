package memory

import (
	"context"
	"math"

	"golang.org/x/sync/semaphore"
)

// Pool is a number of bytes that holders can wait for, in the order in which
// they asked. Work in progress draws on a Pool. A cache, which never has to wait,
// draws on a Budget.
//
// An amount larger than the pool counts as all of it, so such a holder runs
// alone instead of waiting for ever. A caller that would rather refuse compares
// the amount with Size first. A holder must not wait for more while it holds
// some, or two holders could wait for each other. A nil Pool has no limit.
type Pool struct {
	size  int64
	bytes *semaphore.Weighted
}

// NewPool returns a pool of so many bytes.
func NewPool(bytes int64) *Pool { return &Pool{bytes, semaphore.NewWeighted(bytes)} }

// Size returns the number of bytes in the pool, free or not.
func (p *Pool) Size() int64 {
	if p == nil {
		return math.MaxInt64
	}
	return p.size
}

// TryTake takes the bytes if they are free and nobody waits, and reports whether it did.
func (p *Pool) TryTake(bytes int64) bool {
	return p == nil || p.bytes.TryAcquire(min(bytes, p.size))
}

// Take waits until the bytes are free, and takes them. If ctx ends first, it
// takes nothing and returns the context's error.
func (p *Pool) Take(ctx context.Context, bytes int64) error {
	if p == nil {
		return nil
	}
	return p.bytes.Acquire(ctx, min(bytes, p.size))
}

// Give returns the bytes of one Take or TryTake. They may be returned in parts,
// unless they were more than Size.
func (p *Pool) Give(bytes int64) {
	if p != nil {
		p.bytes.Release(min(bytes, p.size))
	}
}
