package viewset

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/view"
)

const (
	// keepEvery is how often the keeper compares the tables with the definitions.
	keepEvery = 2 * time.Second
	// askLakeEvery is how often a node looks for changes that it was not told of.
	askLakeEvery = 10 * time.Second
	// leftoverTime is how long a table stays after its view's definition has gone, unless a command removes it.
	// So a start with the wrong file, or a rollout that gives the nodes different files, costs no refill.
	leftoverTime = 5 * time.Minute
)

// keeper finishes what a crash, an error or an outage has left undone. One goroutine uses it.
type keeper struct {
	set *Set
	// leftoverSince has, for each table whose view is not defined, when that was first seen.
	leftoverSince map[string]time.Time
	// isFailing has the names whose last error has been logged.
	isFailing map[string]bool
}

func newKeeper(s *Set) *keeper { return &keeper{set: s} }

func (k *keeper) run(ctx context.Context) {
	for {
		k.keep(ctx, time.Now())
		if !clock.Sleep(ctx, keepEvery) {
			return
		}
	}
}

func (k *keeper) keep(ctx context.Context, now time.Time) {
	s := k.set
	if s.follow(ctx) != nil {
		return
	}
	due := k.dueLeftovers(now)
	for name := range s.current.Load().views {
		if s.tables.HolderOf(name) == "" {
			due = append(due, name)
		}
	}
	isFailing := map[string]bool{}
	for _, name := range due {
		err := s.settle(ctx, name)
		isFailing[name] = err != nil
		if err != nil && !k.isFailing[name] && ctx.Err() == nil {
			s.options.Log.Warn("cannot make or remove a view's table, and will try again", "view", name, "error", err)
		}
	}
	k.isFailing = isFailing
}

// dueLeftovers returns the tables whose views have not been defined for leftoverTime.
func (k *keeper) dueLeftovers(now time.Time) (due []string) {
	if k.set.options.Registry.IsInDoubt() { // the lake may define them
		k.leftoverSince = nil
		return nil
	}
	since := map[string]time.Time{}
	for name, source := range k.set.tables.Unserved() {
		if source != view.Source(name) {
			continue
		}
		first, wasSeen := k.leftoverSince[name]
		if !wasSeen {
			first = now
			k.set.options.Log.Info("a view is no longer defined, and its table will be dropped",
				"view", name, "within", leftoverTime)
		}
		since[name] = first
		if now.Sub(first) >= leftoverTime {
			due = append(due, name)
		}
	}
	k.leftoverSince = since
	return due
}

// followLake reads the definitions that other nodes have made, should their call to this one have failed.
// Outside a cluster it asks only while the registry is in doubt.
func (s *Set) followLake(ctx context.Context) {
	registry, wasWell := s.options.Registry, true
	askedAt := time.Now()
	for clock.Sleep(ctx, keepEvery) {
		if !registry.IsInDoubt() && (!s.options.IsClustered || time.Since(askedAt) < askLakeEvery) {
			continue
		}
		askedAt = time.Now()
		err := registry.Refresh(ctx)
		if err != nil && wasWell && ctx.Err() == nil {
			s.options.Log.Warn("cannot read the views that SQL has made, and will try again", "error", err)
		}
		wasWell = err == nil
	}
}

// follow starts, replaces and stops runners to match the definitions.
func (s *Set) follow(ctx context.Context) error {
	if !s.following.Take(ctx) {
		return ctx.Err()
	}
	defer s.following.Release()
	current := s.derive()
	if current != s.followed && len(current.views)+len(s.followed.views) > 0 {
		s.tables.Reconfigure(ctx)
	}
	s.followed = current
	return ctx.Err()
}

// settle gives a defined view its table, or drops the table of one that is not defined.
// In a cluster, only the node that the name is assigned to drops a table or brings one back.
func (s *Set) settle(ctx context.Context, name string) error {
	if !s.following.Take(ctx) {
		return ctx.Err()
	}
	defer s.following.Release()
	if s.current.Load().views[name] != nil {
		return s.tables.Provide(ctx, name, view.Source(name))
	}
	return s.tables.RemoveUnserved(ctx, name, view.Source(name))
}

// Learn reads the latest definitions, and returns once this node has done its part for the view of that name.
func (s *Set) Learn(ctx context.Context, name string) error {
	if err := s.options.Registry.Refresh(ctx); err != nil {
		return err
	}
	if err := s.follow(ctx); err != nil {
		return err
	}
	return s.settle(ctx, name)
}
