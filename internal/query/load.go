package query

import (
	"context"
	"slices"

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
	// hasWaited is set if the table was still being filled, and the statement has waited for that.
	hasWaited bool
}

// load gives each source its snapshot. All namespaces of a table share one.
func (s *statement) load(ctx context.Context, tables table.Source) error {
	var loads []*tableLoad
	shared := map[tableAt]*tableLoad{}
	for _, source := range s.sources {
		key := tableAt{source.table, source.at}
		if shared[key] == nil {
			shared[key] = &tableLoad{tableAt: key}
			loads = append(loads, shared[key])
		}
		source.Loaded = &shared[key].Loaded
	}
	if err := runLoads(ctx, tables, loads); err != nil {
		return err
	}
	if slices.ContainsFunc(loads, func(l *tableLoad) bool { return l.hasWaited }) {
		// The other tables' snapshots are as old as that wait was long, and erasure may have revoked them.
		needsNoOther := func(l *tableLoad) bool { return l.hasWaited || l.at != table.Moment{} }
		if err := runLoads(ctx, tables, slices.DeleteFunc(slices.Clone(loads), needsNoOther)); err != nil {
			return err
		}
	}
	for _, l := range loads {
		if l.Stale != "" {
			s.stale = append(s.stale, l.table+": "+l.Stale)
		}
		if l.Snapshot.Progress.Incomplete() && !slices.Contains(s.incomplete, l.table) {
			s.incomplete = append(s.incomplete, l.table)
		}
	}
	slices.Sort(s.stale)
	slices.Sort(s.incomplete)
	return nil
}

// runLoads gives each load a new snapshot. The first failure ends the others' waits.
func runLoads(ctx context.Context, tables table.Source, loads []*tableLoad) error {
	group, loading := errgroup.WithContext(ctx)
	group.SetLimit(maxLoads)
	for _, l := range loads {
		group.Go(func() error { return l.run(loading, tables) })
	}
	err := group.Wait()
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
	l.Loaded, err = tables.Load(ctx, l.table)
	return err
}
