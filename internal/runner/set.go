package runner

import (
	"context"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// The list of sources is asked for at intervals of discoverEvery, or of discoverEveryPerTable for each table if
	// that is longer. A read never depends on it: it finds a new source, or new partitions, by itself.
	discoverEvery         = 2 * time.Second
	discoverEveryPerTable = time.Millisecond
	// discardEvery is how often the lake is asked about the tables that have left this node.
	discardEvery = 10 * time.Second
)

// Set runs the tables that are assigned to this gateway. It is safe for concurrent use.
// Its embedded Tables answers requests, and its own methods are for whoever assigns the tables.
type Set struct {
	Tables
	env   *environment
	group *tasks.Group
	// reconfiguring is held during Reconfigure.
	reconfiguring sync.Mutex
}

// Start opens the stored tables, and begins to look for new sources. If those cannot be listed, it
// serves what is stored, and fails only if that is nothing. In a cluster no table runs before Assign.
func Start(ctx context.Context, o Options) (*Set, error) {
	endings, err := readEndingsFile(o.Store)
	if err != nil {
		return nil, err
	}
	s := &Set{env: newEnvironment(o), group: tasks.NewGroup(context.WithoutCancel(ctx))}
	s.roster = newRoster(s.env, s.group, endings)
	s.endings = newEndingKeeper(s.env, s.roster)
	s.discovery = newDiscovery(s.env, s.roster, s.endings, s.group)
	s.env.allTablesAre, s.env.doubtName = s.roster.allTablesAre, s.endings.doubt
	if err := s.findTables(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.group.Go(s.discover)
	s.every(discoverEvery, s.discovery.addFromLake)
	s.every(writeCaughtUpEvery, func(context.Context) { writeCaughtUpFile(s.env, s.roster.runners()) })
	s.group.Go(s.endings.run)
	s.every(settleEvery, s.endings.clearAssigned)
	if o.isClustered() {
		s.group.Go(s.endings.followLake)
		s.every(discardEvery, s.discardMoved)
	}
	return s, nil
}

func (s *Set) findTables(ctx context.Context) error {
	if err := s.discovery.addStored(); err != nil {
		return err
	}
	s.roster.setEndings(s.roster.allEndings()) // which adds the tables that only those name
	asking, cancel := s.env.Clock.WithTimeout(ctx, lakeWait, nil)
	defer cancel()
	s.discovery.addFromLake(asking)
	_ = s.endings.tidyDisk(ctx) // the keeper tries again, and logs a failure
	if err := s.discovery.refresh(ctx); err != nil && len(s.roster.runners()) == 0 {
		return err
	}
	return nil
}

func (s *Set) discover(ctx context.Context) {
	for clock.Wait(ctx, s.env.Clock, max(discoverEvery, time.Duration(s.roster.len())*discoverEveryPerTable), nil) {
		_ = s.discovery.refresh(ctx) // each table reports a failure
	}
}

func (s *Set) every(interval time.Duration, do func(context.Context)) {
	s.group.Go(func(ctx context.Context) {
		for clock.Wait(ctx, s.env.Clock, interval, nil) {
			do(ctx)
		}
	})
}

// Close commits what every table has accepted, and waits until nothing runs.
func (s *Set) Close() {
	runners := s.roster.runners()
	s.group.Stop()
	writeCaughtUpFile(s.env, runners)
}

// Assign says which tables are this node's from now on. It starts and stops their runners, and does not wait for them.
func (s *Set) Assign(a Assignment) { s.roster.assign(a) }

// BeginConfirmation is to be called before each request that finds out whether an assignment still holds,
// and end after it: with that assignment if it does, with neither if it does not, or else with the error.
// No table is taken over from the lake without such a confirmation.
func (s *Set) BeginConfirmation() (end func(Assignment, error)) { return s.env.confirmations.begin() }

// ConfirmationWanted receives when a table is waiting for the next confirmation.
func (s *Set) ConfirmationWanted() <-chan struct{} { return s.env.confirmations.wanted }

// HandOver stops a table once the lake has all of it. After an error the table goes on. After
// success the caller must Assign without it: until then it stays stopped, whatever the assignment.
func (s *Set) HandOver(ctx context.Context, name string) error {
	for {
		r := s.roster.runnerToHandOver(name)
		if r == nil {
			return nil
		}
		err := r.handOver(ctx)
		if err == nil {
			<-r.done
		}
		if !r.awaitSuccessor(ctx, err) {
			return err
		}
	}
}

// Stored returns the names of the tables that are in the data directory, and do not run.
func (s *Set) Stored() []string {
	return s.roster.names(func(e entry) bool { return e.stored != nil && e.ending == nil })
}

// Settings returns those of a table. For a name that is not known they are the defaults.
func (s *Set) Settings(name string) Settings { return s.env.Sources.Settings(name, s.SourceOf(name)) }

// SetPeers says how to reach the other nodes of the cluster.
func (s *Set) SetPeers(p Peers) { s.env.peers.Store(&p) }

// LearnEndings asks the lake what has become of the names, and returns once this node's tables and disk have followed.
func (s *Set) LearnEndings(ctx context.Context, names []string) error {
	if err := s.endings.readLake(ctx, names...); err != nil {
		return err
	}
	return s.endings.tidyDisk(ctx)
}

// discardMoved removes the stored tables that another node has taken, and has rolled
// further than they had read. Until then, this disk may have the only copy of some rows.
func (s *Set) discardMoved(ctx context.Context) {
	for _, e := range s.roster.entries() {
		if e.stored == nil {
			continue
		}
		rolled, err := s.env.Lake.Last(ctx, e.name)
		if err != nil {
			return
		}
		own := e.stored.header
		isTaken := rolled.UUID == e.stored.uuid && rolled.Epoch > table.Epoch(own.ID)
		hasPassed := rolled.Progress.SourceID != own.Progress.SourceID ||
			feed.Covers(rolled.Progress, feed.Offsets(own.Progress))
		if !isTaken || !hasPassed {
			continue
		}
		err = s.endings.withTurn(ctx, func() error { return s.roster.discard(e.name, e.stored) })
		if err != nil && ctx.Err() == nil {
			s.env.Log.Warn("cannot remove a table that has left this node", "table", e.name, "error", err)
		}
	}
}
