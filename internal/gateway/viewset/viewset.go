// Package viewset decides which materialized views a gateway has, and makes its tables follow.
//
// A view is defined in the config file, or by SQL in the registry. The definitions are the truth, and all the rest
// follows from them and can be repeated: a defined view gets a table, and a table whose view is no longer defined is
// dropped. So a reload, a statement, a start after a crash, and a node that hears of a change later all do the same.
package viewset

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/feed/viewfeed"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/refresh"
	"github.com/frazil-io/frazil/internal/view/registry"
)

// lakeWait is how long an unavailable lake may delay the start.
const lakeWait = 2 * time.Second

// Options are the parts that a Set works with. It closes none of them.
type Options struct {
	// Config returns the settings that are in force.
	Config   func() *config.Config
	Registry *registry.Registry
	// SQL is nil in a build without DuckDB, which serves no view.
	SQL         *query.Evaluator
	IsClustered bool
	// AskOwner is for a cluster. It is called only after ReadFrom.
	AskOwner refresh.AskOwner
	Memory   memory.Budgets
	Log      *slog.Logger
}

// Announce has every other node of a cluster call Learn. Its error names those that did not.
type Announce func(ctx context.Context, name string) error

// Set is the views of one gateway. It is safe for concurrent use.
type Set struct {
	options Options
	feeds   *viewfeed.Views
	masks   maskIDs

	// deriving is held while file changes, and while current is made from it.
	deriving sync.Mutex
	file     File
	current  atomic.Pointer[state]

	// following is held while the tables are made to follow current. It guards followed.
	following tasks.Turns
	// followed is the state that the tables were last given.
	followed *state

	// Start sets these.
	tables *runner.Set
	work   *tasks.Group

	// allTables is set before hasAllTables is closed.
	allTables    table.Source
	hasAllTables chan struct{}
	announce     atomic.Pointer[Announce]
}

// Open reads the definitions, and fails if one in the config file is wrong. No view runs before Start.
func Open(ctx context.Context, o Options) (_ *Set, err error) {
	s := &Set{
		options: o, masks: maskIDs{config: o.Config}, following: tasks.NewTurns(1), hasAllTables: make(chan struct{}),
	}
	s.current.Store(&state{})
	s.feeds = viewfeed.NewViews(viewfeed.Options{
		Tables: s.awaitAllTables, AskOwner: o.AskOwner, SQL: o.SQL, Definition: s.Definition, Memory: o.Memory,
	})
	asking, cancel := context.WithTimeout(ctx, lakeWait)
	defer cancel()
	_ = o.Registry.Refresh(asking) // the keeper tries again, and logs a failure
	if s.file, err = s.readFile(ctx, o.Config()); err != nil {
		return nil, err
	}
	if o.SQL == nil && len(o.Registry.Views()) > 0 {
		o.Log.Warn("the views that SQL has made are not served", "error", query.ErrNoEngine)
	}
	s.warnOfHidden()
	s.followed = s.derive()
	return s, nil
}

// Start gives the set its runners, whose sources must come from Beside. The caller must call Stop.
func (s *Set) Start(ctx context.Context, tables *runner.Set) {
	s.tables, s.work = tables, tasks.NewGroup(context.WithoutCancel(ctx))
	if s.options.SQL != nil {
		s.work.Go(newKeeper(s).run)
		s.work.Go(s.followLake)
	}
}

// Stop waits for the work that the set does by itself.
func (s *Set) Stop() { s.work.Stop() }

// ReadFrom gives the views the tables of all nodes. Their feeds wait until it has been called, once.
func (s *Set) ReadFrom(allTables table.Source) {
	s.allTables = allTables
	close(s.hasAllTables)
}

func (s *Set) awaitAllTables(ctx context.Context) (table.Source, error) {
	select {
	case <-s.hasAllTables:
		return s.allTables, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// SetPeers says how to reach the other nodes of the cluster.
func (s *Set) SetPeers(announce Announce) { s.announce.Store(&announce) }

// Definition returns the view that has the name, and whether there is one. It takes no lock.
func (s *Set) Definition(name string) (view.Definition, bool) {
	v := s.current.Load().served(name)
	if v == nil {
		return view.Definition{}, false
	}
	return v.Definition, true
}

// Settings returns those of a view's table, with the erase_within that it inherits. It takes no lock.
func (s *Set) Settings(name string) config.View {
	if v := s.current.Load().views[name]; v != nil {
		return v.settings
	}
	return s.options.Config().View(name)
}
