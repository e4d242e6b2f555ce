package query

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/table"
)

// maxLoads is how many tables one statement waits for at once.
const maxLoads = 16

// tableAt names a table at a moment. The zero moment is now.
type tableAt struct {
	table string
	at    table.Moment
}

// tableLoad is the snapshot that a statement reads of one table at one moment.
type tableLoad struct {
	tableAt
	table.Loaded
	maxStaleness time.Duration
	// hasWaited is set if the table was still being filled, and the statement has waited for that.
	hasWaited bool
}

// load gives each table that the query names its snapshot, unless an earlier call has. All
// namespaces of a table share one.
func (s *statement) load(ctx context.Context, tables table.Source) error {
	earlier := len(s.loads)
	s.sources = make([]*source, len(s.tables))
	for i := range s.tables {
		key := tableAt{s.tables[i].table, s.tables[i].at}
		at := slices.IndexFunc(s.loads, func(l *tableLoad) bool { return l.tableAt == key })
		if at < 0 {
			at = len(s.loads)
			s.loads = append(s.loads, &tableLoad{tableAt: key, maxStaleness: s.MaxStaleness})
		}
		s.sources[i] = &source{&s.tables[i], &s.loads[at].Loaded}
	}
	loads := s.loads[earlier:]
	if err := runLoads(ctx, tables, loads); err != nil {
		return err
	}
	if !slices.ContainsFunc(loads, func(l *tableLoad) bool { return l.hasWaited }) {
		return nil
	}
	// The other tables' snapshots are as old as that wait was long, and erasure may have revoked them.
	needsNoOther := func(l *tableLoad) bool { return l.hasWaited || l.at != table.Moment{} }
	return runLoads(ctx, tables, slices.DeleteFunc(slices.Clone(loads), needsNoOther))
}

// warnings returns what Rows.Stale and Rows.Incomplete say of the snapshots.
func (s *statement) warnings() (stale, incomplete []string) {
	for _, l := range s.loads {
		if l.Stale != "" {
			stale = append(stale, l.table+": "+l.Stale)
		}
		if l.Snapshot.Progress.Incomplete() && !slices.Contains(incomplete, l.table) {
			incomplete = append(incomplete, l.table)
		}
	}
	slices.Sort(stale)
	slices.Sort(incomplete)
	return stale, incomplete
}

// runLoads gives each load a new snapshot. The first failure ends the others' waits.
func runLoads(ctx context.Context, tables table.Source, loads []*tableLoad) error {
	var err error
	if len(loads) == 1 { // a small query would spend much of its time on a goroutine
		err = loads[0].run(ctx, tables)
	} else {
		group, loading := errgroup.WithContext(ctx)
		group.SetLimit(maxLoads)
		for _, l := range loads {
			group.Go(func() error { return l.run(loading, tables) })
		}
		err = group.Wait()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (l *tableLoad) run(ctx context.Context, tables table.Source) (err error) {
	l.Release()
	if l.at != (table.Moment{}) {
		l.Loaded, err = tables.Peek(ctx, l.table, l.at)
		return err
	}
	ctx = table.WithWaitHooks(ctx, table.WaitHooks{Progress: func(string) { l.hasWaited = true }})
	l.Loaded, err = tables.LoadWithin(ctx, l.table, l.maxStaleness)
	return err
}
