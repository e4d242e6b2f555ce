package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// refreshEvery is how often a table catches up while it is in use, so that it stays younger than maxAge.
	refreshEvery = 250 * time.Millisecond
	maxAge       = time.Second
	// refreshFor is how long that goes on after the last use.
	refreshFor = time.Minute
)

var errBehind = fmt.Errorf("ingest is more than %s behind", maxAge)

// refresher keeps a table less than a second behind its source while lookups or change streams use it,
// so that they need not each ask the source where it ends.
type refresher struct {
	*handle
	barrier  *barrier
	group    *tasks.Group
	retryNow tasks.Signal
	// ahead does the same for the reads that choose their own staleness.
	ahead *readAhead

	mu      sync.Mutex
	running bool
	until   time.Time
	// freshAt is when the last refresh that succeeded began. err is the error of a later one.
	freshAt time.Time
	err     error
	// began is the start of the refresh under way, or else of the last.
	began time.Time
	ended chan struct{} // is closed and replaced as each ends
}

func newRefresher(h *handle, b *barrier, group *tasks.Group, retryNow tasks.Signal) *refresher {
	ahead := &readAhead{handle: h, barrier: b, group: group}
	return &refresher{handle: h, barrier: b, group: group, retryNow: retryNow, ahead: ahead, ended: make(chan struct{})}
}

// use keeps the refreshes going. It returns a time at which the table had all of its source, and
// an error if that is more than maxAge ago. It waits only for a refresh that is younger than that.
func (r *refresher) use(ctx context.Context) (freshAt time.Time, stale error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	r.until = now.Add(refreshFor)
	if !r.running && r.group.Go(r.run) {
		r.running, r.began, r.err = true, now, nil
		r.retryNow.Send() // a paused table has no key index until one is wanted
	}
	wait := maxAge - now.Sub(r.began)
	if now.Sub(r.freshAt) >= maxAge && r.err == nil && wait > 0 {
		ended := r.ended
		r.mu.Unlock()
		clock.Wait(ctx, r.env.Clock, wait, ended)
		r.mu.Lock()
		now = r.now()
	}
	switch {
	case now.Sub(r.freshAt) < maxAge:
		return r.freshAt, nil
	case r.err != nil:
		return r.freshAt, r.err
	default:
		return r.freshAt, errBehind
	}
}

func (r *refresher) isRunning() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running
}

func (r *refresher) run(ctx context.Context) {
	for {
		began := r.begin()
		err := r.barrier.catchUpInTime(ctx)
		isLeaving := ctx.Err() != nil || errors.Is(err, table.ErrNotOwner)
		if goesOn := r.end(began, err, isLeaving); !goesOn {
			return
		}
		clock.Wait(ctx, r.env.Clock, refreshEvery-r.since(began), nil)
	}
}

func (r *refresher) begin() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.began = r.now()
	return r.began
}

// end records the outcome of a refresh, and reports whether there is to be another.
func (r *refresher) end(began time.Time, err error, isLeaving bool) (goesOn bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = err
	if err == nil {
		r.freshAt = began
		if r.since(began) > maxAge {
			r.err = errBehind // so that no lookup waits for the next
		}
	}
	close(r.ended)
	r.ended = make(chan struct{})
	r.running = began.Before(r.until) && !isLeaving
	return r.running
}
