package ingest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

const (
	// A watched table passes a barrier this often, to stay younger than maxAge.
	watchEvery = 250 * time.Millisecond
	maxAge     = time.Second
	// watchFor is how long after its last lookup or follower a table stays watched.
	watchFor = time.Minute
)

var errBehind = fmt.Errorf("ingest is more than %s behind", maxAge)

// watch is what a follower knows of the barriers that it passes unasked.
type watch struct {
	mu      sync.Mutex
	running bool
	until   time.Time
	// asOf is when the last barrier that passed began. failure is that of a later one.
	asOf    time.Time
	failure error
	// began is the start of the barrier under way, or else of the last.
	began time.Time
	ended chan struct{} // is closed and replaced as each ends
}

// Recent implements table.Source.
func (s *Service) Recent(ctx context.Context, name string) (table.Loaded, error) {
	f, err := s.findServable(ctx, name)
	if err != nil {
		return table.Loaded{}, err
	}
	asOf, stale := f.recent(ctx)
	if stale != nil && f.settings.OnStale == "fail" || !f.caughtUp() {
		return s.Load(ctx, name) // which waits, if that is any use
	}
	t := f.table.Load()
	loaded := table.Loaded{Table: t, Snapshot: t.Head(), AsOf: asOf}
	if stale != nil {
		loaded.Stale, loaded.AsOf = stale.Error(), f.staleSince(asOf)
	}
	return loaded, nil
}

// recent returns a time at which the head had all of its topic, and an error if
// that is over maxAge ago. It waits only for a barrier that is younger than that.
func (f *follower) recent(ctx context.Context) (asOf time.Time, stale error) {
	w := &f.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if w.until = now.Add(watchFor); !w.running {
		w.running, w.began, w.failure = true, now, nil
		go f.keepWatching()
		signal(f.retry) // a paused table has no index until it is wanted
	}
	if wait := maxAge - now.Sub(w.began); now.Sub(w.asOf) >= maxAge && w.failure == nil && wait > 0 {
		ended := w.ended
		w.mu.Unlock()
		sleep(ctx, wait, ended)
		w.mu.Lock()
		now = time.Now()
	}
	switch {
	case now.Sub(w.asOf) < maxAge:
		return w.asOf, nil
	case w.failure != nil:
		return w.asOf, w.failure
	default:
		return w.asOf, errBehind
	}
}

func (f *follower) keepWatching() {
	w := &f.watch
	for more := true; more; {
		began := time.Now()
		w.mu.Lock()
		w.began = began
		w.mu.Unlock()
		_, err := f.barrier(f.service.ctx)

		w.mu.Lock()
		if w.failure = err; err == nil {
			w.asOf = began
		}
		if err == nil && time.Since(began) > maxAge {
			w.failure = errBehind // so that no lookup waits for the next
		}
		close(w.ended)
		w.ended = make(chan struct{})
		w.running = began.Before(w.until) && f.service.ctx.Err() == nil && !f.leaving.Load()
		more = w.running
		w.mu.Unlock()
		sleep(f.service.ctx, watchEvery-time.Since(began), nil)
	}
}

func (f *follower) watched() bool {
	f.watch.mu.Lock()
	defer f.watch.mu.Unlock()
	return f.watch.running
}

// staleSince returns when a stale table last had all of its topic. confirmed is
// when a barrier last showed that, or zero.
func (f *follower) staleSince(confirmed time.Time) time.Time {
	if !confirmed.IsZero() {
		return confirmed
	}
	return time.UnixMilli(min(f.caughtUpAt().UnixMilli(), f.head().Millis))
}

func (f *follower) caughtUp() bool {
	head := f.head()
	return head != nil && head.Progress.CaughtUp
}
