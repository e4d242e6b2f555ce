package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// reads gives readers their snapshots. It works in the caller's goroutine, while the feed goes on.
type reads struct {
	*handle
	health    *health
	barrier   *barrier
	refresher *refresher
}

// checkServable returns an error if no row of the table may be shown.
func (r reads) checkServable() error {
	err := r.checkMask()
	switch {
	case err == nil:
		return nil
	case r.settings.isView():
		return fmt.Errorf("view %s is %w: its rows are hidden until its inputs have been rebuilt under their new masks: %w",
			r.name, table.ErrNotReady, err)
	case isRebuilding(r.health.currentCondition().fault):
		return fmt.Errorf("table %s is %w: its rows are hidden until it has been rebuilt under the new mask: "+
			"see `frazil status %[1]s`", r.name, table.ErrNotReady)
	default:
		return fmt.Errorf("table %s is %w: %w. Undo that change, or run `frazil rebuild %[1]s --from stored`, "+
			"or `frazil rebuild %[1]s` to read the %[4]s again", r.name, table.ErrNotReady, err, r.settings.Terms.Kind)
	}
}

// checkWorthWaiting is checkServable for a read that has just arrived. With on_backfill: wait, that
// read may outlast a rebuild. If none is under way, the table is paused, and the read fails at the barrier.
func (r reads) checkWorthWaiting() error {
	if r.settings.WaitsForBackfill {
		return nil
	}
	return r.checkServable()
}

// load waits until the table has every record that its source has now. If that fails,
// it returns the last commit marked stale, where the settings allow it.
func (r reads) load(ctx context.Context) (table.Loaded, error) {
	if err := r.checkWorthWaiting(); err != nil {
		return table.Loaded{}, err
	}
	arrivedAt := r.now()
	wait := readWait{handle: r.handle, health: r.health, barrier: r.barrier, arrivedAt: arrivedAt}
	fresh, stale := wait.catchUp(ctx)
	r.env.OnFreshnessWait(r.name, r.since(arrivedAt))
	// The table may have been restored during the wait, or may be at any moment. So the masks
	// are checked again, after the last snapshot that could be served has been chosen.
	head := r.head()
	if errors.Is(stale, table.ErrNotOwner) {
		return table.Loaded{}, r.errNotOwner()
	}
	if err := r.checkServable(); err != nil {
		return table.Loaded{}, err
	}
	if stale == nil {
		r.refresher.ahead.record(arrivedAt, fresh)
		return r.lease(fresh, table.Loaded{AsOf: arrivedAt})
	}
	switch {
	case head == nil && isDamage(stale):
		return table.Loaded{}, fmt.Errorf("table %s is %w: %w", r.name, table.ErrNotReady, stale)
	case head == nil || !head.Progress.CaughtUp:
		return table.Loaded{}, fmt.Errorf("table %s is %w, because it has not yet read all of its %s: %w",
			r.name, table.ErrNotReady, r.settings.Terms.Kind, stale)
	case r.settings.FailsWhenStale:
		return table.Loaded{}, fmt.Errorf("table %s is %w, because it is stale and on_stale is fail: %w",
			r.name, table.ErrNotReady, stale)
	}
	return r.lease(head, table.Loaded{Stale: stale.Error(), AsOf: r.lastCaughtUpAt()})
}

// loadWithin is load, but does not wait if the table had all of its source at most maxStaleness ago.
func (r reads) loadWithin(ctx context.Context, maxStaleness time.Duration) (table.Loaded, error) {
	head := r.head()
	if maxStaleness <= 0 || head == nil || !head.Progress.CaughtUp || r.checkMask() != nil {
		return r.load(ctx)
	}
	if freshAt, ok := r.refresher.ahead.use(head, maxStaleness); ok {
		return r.lease(head, table.Loaded{AsOf: freshAt})
	}
	return r.load(ctx)
}

// lease gives loaded a lease on a caught-up snapshot that was current a moment ago, or on a later one.
func (r reads) lease(s *table.Snapshot, loaded table.Loaded) (table.Loaded, error) {
	t := r.table()
	lease, err := t.Lease(s)
	if err != nil { // a purge has expired it already
		lease = t.LeaseHead()
	}
	if !lease.Snapshot.Progress.CaughtUp {
		lease.Release()
		return table.Loaded{}, fmt.Errorf("table %s is %w: it is being rebuilt", r.name, table.ErrNotReady)
	}
	loaded.Lease = lease
	return loaded, nil
}

// recent returns the last commit, which the refresher keeps less than a second behind the source.
func (r reads) recent(ctx context.Context) (table.Loaded, error) {
	if err := r.checkWorthWaiting(); err != nil {
		return table.Loaded{}, err
	}
	freshAt, stale := r.refresher.use(ctx)
	head := r.head()
	if head == nil || !head.Progress.CaughtUp || r.checkMask() != nil || stale != nil && r.settings.FailsWhenStale {
		return r.load(ctx) // which waits, if that is of any use
	}
	if r.table().IsKeyIndexDamaged() {
		r.health.wakeFeed.Send() // or a quiet table would not repair it for a minute
	}
	loaded := table.Loaded{AsOf: freshAt}
	if stale != nil {
		loaded.Stale = stale.Error()
		if freshAt.IsZero() {
			loaded.AsOf = r.lastCaughtUpAt()
		}
	}
	return r.lease(head, loaded)
}

// lastCaughtUpAt returns when a stale table last had all of its source.
func (r reads) lastCaughtUpAt() time.Time {
	return time.UnixMilli(min(r.health.backlogInTime().CaughtUpAt.UnixMilli(), r.head().Millis))
}

// servable returns the table, or false if there is none whose rows may be shown.
func (r reads) servable() (*table.Reader, bool) {
	t := r.table()
	if t == nil || r.checkMask() != nil {
		return nil, false
	}
	return t.Reader, true
}

// peek returns the table at a moment, and does not wait for it to catch up.
func (r reads) peek(at table.Moment) (table.Loaded, error) {
	t, ok := r.servable()
	if !ok {
		return table.Loaded{}, fmt.Errorf("table %s is %w: see `frazil status %[1]s`", r.name, table.ErrNotReady)
	}
	lease, err := t.LeaseAt(at)
	if err != nil {
		return table.Loaded{}, fmt.Errorf("table %s has %w: it is older than the table or its history, "+
			"was lost with its node, or never was", r.name, err)
	}
	loaded := table.Loaded{Lease: lease}
	if !lease.Snapshot.Progress.CaughtUp {
		loaded.Stale = "it had not yet read all of its " + r.settings.Terms.Kind
	}
	return loaded, nil
}
