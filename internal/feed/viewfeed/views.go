// Package viewfeed is the feed of a materialized view. Its source is the tables that the view's query reads.
//
// A place in that source is a snapshot id for each of those inputs. The source ends where the inputs' own barriers
// do, so a read of the view waits for all that a read of each input would. The view goes from one place to the
// next in one commit, whatever lies between them, and that commit names the snapshots that its rows were made from.
package viewfeed

import (
	"context"
	"errors"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/plan"
	"github.com/frazil-io/frazil/internal/view/refresh"
)

// Terms are the words for a view's source.
var Terms = feed.Terms{System: "its input", Kind: "input"}

const (
	// PollEvery is how often a view that nobody reads is brought up to date.
	PollEvery = 5 * time.Second
	// refreshesAtOnce share the memory for refreshes.
	refreshesAtOnce = 4
	// parsedQueries is how many trees are kept.
	parsedQueries = 2048
)

// Options are the parts that all views work with.
type Options struct {
	// Tables returns the tables of all nodes. It may wait until the gateway has those.
	Tables func(context.Context) (table.Source, error)
	// AskOwner is nil outside a cluster. It is called only once Tables has returned.
	AskOwner refresh.AskOwner
	SQL      *query.Evaluator
	// Definition returns that of a view, or false for any other name. It must not block.
	Definition func(name string) (view.Definition, bool)
	Memory     memory.Budgets
}

// Views makes the feeds of views, and checks their definitions. It is safe for concurrent use.
type Views struct {
	Options
	trees     *lru.Cache[queryText, *query.Tree]
	turns     tasks.Turns
	forHidden *memory.Budget
}

type queryText struct {
	sql     string
	dialect dialect.Dialect
}

// NewViews does no I/O.
func NewViews(o Options) *Views {
	v := &Views{Options: o, turns: tasks.NewTurns(refreshesAtOnce), forHidden: memory.NewBudget(o.Memory.HiddenGroups)}
	v.trees, _ = lru.New[queryText, *query.Tree](parsedQueries) // it fails only for a size below 1
	return v
}

func (v *Views) parse(ctx context.Context, d view.Definition) (*query.Tree, error) {
	text := queryText{d.SQL, d.Dialect}
	if tree, ok := v.trees.Get(text); ok {
		return tree, nil
	}
	tree, err := v.SQL.Parse(ctx, d.SQL, d.Dialect)
	if err == nil {
		v.trees.Add(text, tree)
	}
	return tree, err
}

// Inputs checks a definition as far as it can without any table, and returns the sorted names that its query reads.
func (v *Views) Inputs(ctx context.Context, d view.Definition) ([]string, error) {
	tree, err := v.parse(ctx, d)
	if err != nil {
		return nil, err
	}
	return slices.Clone(tree.Tables), nil
}

// Explain says how a view would be kept up to date, once its inputs have caught up.
// There is no method if an input has no columns yet, or is still being filled.
func (v *Views) Explain(ctx context.Context, d view.Definition) (status.View, error) {
	described := status.View{SQL: d.SQL}
	l, err := v.layoutOf(ctx, d)
	if err != nil {
		return described, err
	}
	described.Inputs = slices.Clone(l.tree.Tables)
	tables, err := v.Tables(ctx)
	if err != nil {
		return described, err
	}
	headers, isReady := map[string]*table.Header{}, true
	for _, name := range l.inputs {
		loaded, err := tables.Load(ctx, name)
		if errors.Is(err, table.ErrNotReady) {
			loaded, err = tables.Peek(ctx, name, table.Moment{})
		}
		if errors.Is(err, table.ErrNotReady) {
			isReady = false
			continue
		} else if err != nil {
			return described, err
		}
		headers[name] = loaded.Snapshot.Header
		isReady = isReady && len(loaded.Snapshot.Schema.Fields) > 0
		loaded.Release()
	}
	if !isReady {
		return described, nil
	}
	built, err := v.build(ctx, d, l.request(headers))
	if err == nil {
		described.Method, described.Reason, described.Helpers = built.Method, built.Reason, built.Helpers()
	}
	return described, err
}

// build returns a plan that the definition allows.
func (v *Views) build(ctx context.Context, d view.Definition, r plan.Request) (*plan.Plan, error) {
	built, err := plan.Build(ctx, v.SQL, r)
	if err == nil && d.RequiresIncremental && built.Method == status.FullRun {
		return nil, failure.Errorf(failure.Invalid, "view %s has incremental: required, and needs a full run, because %s. "+
			"Change the query, or leave that setting out", d.Name, built.Reason)
	}
	return built, err
}
