package runner

import (
	"context"
	"slices"
	"sync"
	"time"
)

// commandWait is how long a runner that is to be replaced may go on with a command. After that
// the command is interrupted, and the next runner is given it again.
const commandWait = 10 * time.Second

// Changes has the sorted names of the tables that a Reconfigure has affected, wherever they run.
type Changes struct {
	// Added are served now and were not before, and Removed the other way round.
	Added, Removed []string
	// Changed have other settings.
	Changed []string
}

// ApplyMasks asks Sources again for each table's masks, and at once stops serving the rows that were stored under
// others. Call it before any new grant applies, since Reconfigure, which must follow, may have to wait for a command.
func (s *Set) ApplyMasks() {
	for _, r := range s.roster.runners() {
		if next := s.env.Sources.Settings(r.name, r.source).MaskID; next != r.settings.MaskID {
			r.nextMaskID.Store(&next)
		}
	}
}

// Reconfigure asks Sources again which tables are served, and with which settings. It starts and stops tables to
// match, and replaces the runner of each table whose Settings.Revision has changed. The table itself stays open,
// so its leases and change streams go on, unless a new mask hides its rows.
//
// It returns once the new settings are in force. If the context ends first, they still come into force.
// New sources that cannot be listed now are found later, and are not in Added.
func (s *Set) Reconfigure(ctx context.Context) Changes {
	s.reconfiguring.Lock()
	defer s.reconfiguring.Unlock()
	before := s.Known()
	changed, leaving, outdated := s.roster.reconfigure()

	var replacing sync.WaitGroup
	for _, r := range outdated {
		replacing.Go(func() { r.giveWay(ctx) })
	}
	replacing.Wait()
	for _, r := range slices.Concat(leaving, outdated) {
		select {
		case <-r.done:
		case <-ctx.Done():
		}
	}
	_ = s.discovery.refreshForUser(ctx) // the set goes on asking

	after := s.Known()
	return Changes{Added: without(after, before), Removed: without(before, after), Changed: changed}
}

// without returns those of the names that are not among the sorted others.
func without(names, others []string) (rest []string) {
	for _, name := range names {
		if _, found := slices.BinarySearch(others, name); !found {
			rest = append(rest, name)
		}
	}
	return rest
}

// giveWay stops the runner so that another can go on with its open table. It first lets a command
// finish: a rebuild that is cut off just after its claim in the lake would leave the table fenced.
func (r *Runner) giveWay(ctx context.Context) {
	ctx, cancel := r.env.Clock.WithTimeout(ctx, commandWait, nil)
	defer cancel()
	giveWay := func(context.Context) error {
		r.isReplaced.Store(true)
		r.stop()
		return nil
	}
	if err := r.send(ctx, giveWay); err != nil {
		_ = giveWay(ctx)
	}
}
