package runner

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

// readAhead serves the reads that allow some staleness. It remembers when the table last caught up. A read that
// finds half of its allowance gone makes the table catch up again in the background, so later reads need not wait.
type readAhead struct {
	*handle
	barrier *barrier
	group   *tasks.Group

	last         atomic.Pointer[caughtUp]
	isCatchingUp atomic.Bool
}

// caughtUp says that a snapshot has every record that the source had at a time.
type caughtUp struct {
	at       time.Time
	snapshot uint64
}

// record notes that the snapshot has every record that the source had at the time.
func (a *readAhead) record(at time.Time, s *table.Snapshot) {
	for last := a.last.Load(); last == nil || last.at.Before(at); last = a.last.Load() {
		if a.last.CompareAndSwap(last, &caughtUp{at, s.ID}) {
			return
		}
	}
}

// use returns a time at which the snapshot had all of its source, and false unless that is within maxStaleness.
func (a *readAhead) use(s *table.Snapshot, maxStaleness time.Duration) (time.Time, bool) {
	last := a.last.Load()
	// A restore or a rebuild starts another epoch, and may lack what the table had.
	if last == nil || s.ID < last.snapshot || table.Epoch(s.ID) != table.Epoch(last.snapshot) {
		return time.Time{}, false
	}
	age := a.since(last.at)
	if age > maxStaleness/2 && age <= maxStaleness && !a.isCatchingUp.Swap(true) {
		a.group.Go(a.catchUp) // it fails only once the runner has stopped
	}
	return last.at, age <= maxStaleness
}

func (a *readAhead) catchUp(ctx context.Context) {
	defer a.isCatchingUp.Store(false)
	began := a.now()
	limited, cancel := a.env.Clock.WithTimeout(ctx, a.settings.MaxWait, nil)
	defer cancel()
	if s, err := a.barrier.catchUp(limited); err == nil {
		a.record(began, s)
	} else {
		clock.Wait(ctx, a.env.Clock, lookAgain, nil) // or a paused table would be asked again by every read
	}
}
