// Package refresh takes a view from one set of snapshots of its inputs to the next, as its plan says.
//
// It finds the rows that the plan's terms select, has DuckDB run the plan's SQL over them, and gives the difference
// to the view's writer. Whenever that would not work or not pay, it runs the whole query instead.
package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// These may come after some rows have been written, so the step must be abandoned.
var (
	// ErrOutOfStep means that the view's rows are not those that the changes apply to. A full run repairs that.
	ErrOutOfStep = errors.New("a row that a change takes away was not stored as it was worked out again")
	// ErrNoMemory means that a change did not fit in DuckDB's memory. A full run may, since it compares no rows there.
	ErrNoMemory = errors.New("a change did not fit in sql_memory_limit")
	// ErrPartialRun means that the query failed over some of the rows. It may not over all: a partial run
	// sees parts of groups that it does not keep, and pairs new rows of one table with old rows of another.
	ErrPartialRun = errors.New("the query had failed over the rows of a change")
	// ErrRepeatedKey means that a full run gave two rows one key, so the view needs a plan without it.
	ErrRepeatedKey = errors.New("two rows have one key")
)

// Refresher refreshes one view by one plan. It belongs to one goroutine.
type Refresher struct {
	Plan *plan.Plan
	sql  *query.Evaluator
	// memoryBytes bounds the rows that one refresh holds.
	memoryBytes int
	hidden      hiddenGroups
}

// New returns a refresher, which must be closed. The totals of hidden groups count against a budget that views share.
func New(p *plan.Plan, sql *query.Evaluator, memoryBytes int, forHidden *memory.Budget) *Refresher {
	return &Refresher{Plan: p, sql: sql, memoryBytes: memoryBytes, hidden: hiddenGroups{budget: forHidden}}
}

// Close gives back the refresher's memory. Call it also after a step that was not committed: the refresher then goes on
// from what the view has stored.
func (r *Refresher) Close() { r.hidden.forget() }

// Job is one refresh.
type Job struct {
	// New has a snapshot of each input by its name, and Old the one that the view's rows were made from.
	Old, New map[string]*table.Lease
	// FullRun, unless it is empty, says why the whole query must be run. Old is then not used.
	FullRun string
	Target  Target
	// AskOwner is nil outside a cluster.
	AskOwner AskOwner
}

// needsFullRunError ends a partial refresh that has written nothing, and says why.
type needsFullRunError string

func (e needsFullRunError) Error() string { return string(e) }

// Refresh gives the job's step all that has changed. If it ran the whole query, it says why.
func (r *Refresher) Refresh(ctx context.Context, job Job) (fullRun string, err error) {
	if job.FullRun == "" {
		err := r.applyChanges(ctx, job)
		reason, needsFullRun := errors.AsType[needsFullRunError](err)
		if refusal, ok := errors.AsType[*query.Error](err); ok && refusal.Code == query.NoMemory {
			return "", ErrNoMemory
		} else if ok {
			return "", ErrPartialRun
		} else if !needsFullRun {
			return "", err
		}
		job.FullRun = string(reason)
	}
	return job.FullRun, r.runInFull(ctx, job)
}

func (r *Refresher) runInFull(ctx context.Context, job Job) error {
	var over query.Relations
	sql := r.Plan.FullSQL(scanAll(r.Plan, job.New, &over))
	if r.keepsHidden() {
		r.hidden.start()
	}
	out := r.newStore(ctx, job.Target, everyRow)
	if err := r.sql.Run(ctx, sql, &over, 0, out.add); err != nil {
		return err
	}
	return out.finish()
}

// scanAll returns a relation with all the rows of each use.
func scanAll(p *plan.Plan, inputs map[string]*table.Lease, over *query.Relations) (relations []string) {
	for _, use := range p.Uses {
		relations = append(relations, over.Scan(inputs[use.Table], use.Namespace, use.Columns))
	}
	return relations
}

func (r *Refresher) keepsHidden() bool {
	g := r.Plan.Grouped
	return g != nil && g.Totals != nil && g.HasHaving
}

// manyRows are so many that DuckDB should not be left to match a large share of them, old with new.
const manyRows = 64 << 10

func (r *Refresher) applyChanges(ctx context.Context, job Job) error {
	s := newSelector(ctx, r.Plan, job, r.memoryBytes)
	changed := s.changedUses()
	switch {
	case changed == nil:
		return nil
	case r.Plan.Terms == nil:
		return needsFullRunError(r.Plan.Reason)
	}
	for _, use := range changed {
		if obstacle := r.Plan.Terms[use].Obstacle; obstacle != "" {
			return needsFullRunError(obstacle)
		}
	}
	if r.Plan.Grouped != nil {
		return r.applyToGroups(ctx, s, job.Target, changed)
	}
	if countRows(job.Target.Stored, table.Live) >= manyRows && slices.ContainsFunc(changed, s.replacesMuch) {
		return errTooMany
	}
	runs, err := s.runsOf(changed)
	if err != nil {
		return err
	}
	return r.store(ctx, r.Plan.ChangesSQL(runs), &s.relations, r.newStore(ctx, job.Target, changedRows))
}

func (r *Refresher) store(ctx context.Context, sql string, over *query.Relations, out *store) error {
	if err := r.sql.Run(ctx, sql, over, r.Plan.ID, out.add); err != nil {
		return err
	}
	return out.finish()
}

func (r *Refresher) applyToGroups(ctx context.Context, s *selector, target Target, changed []int) error {
	g := r.Plan.Grouped
	if r.keepsHidden() && r.hidden.totals == nil && !r.hidden.hasOverflowed {
		return needsFullRunError("the totals of the groups that HAVING leaves out are kept only in memory")
	}
	hasTotals := g.Totals != nil && !r.hidden.hasOverflowed
	usesTotals := hasTotals && (g.Totals.CanSubtract || !slices.ContainsFunc(changed, s.takesAway))
	for _, use := range changed {
		if !usesTotals && g.Obstacles[use] != "" {
			return needsFullRunError(g.Obstacles[use])
		}
	}
	if !usesTotals {
		if err := s.matchAll(g.Selections, 1); err != nil {
			return err
		}
	}
	runs, err := s.runsOf(changed)
	if err != nil {
		return err
	}
	out := r.newStore(ctx, target, touchedGroups)
	if usesTotals {
		return r.addToTotals(ctx, g.Totals.ChangeSQL(runs), &s.relations, out)
	}
	relations, err := s.relationsOf(g.Selections, false)
	if err != nil {
		return err
	}
	return r.store(ctx, r.Plan.TouchedSQL(runs, relations), &s.relations, out)
}

// addToTotals runs the query of what each group gains, and then merges that with the groups' totals.
func (r *Refresher) addToTotals(ctx context.Context, sql string, over *query.Relations, out *store) error {
	var gains rowList
	err := r.sql.Run(ctx, sql, over, r.Plan.ID, func(row cell.Cell) error {
		gains.add(row)
		if len(gains.cells) > r.memoryBytes/2 {
			return needsFullRunError("more groups changed than its share of memory_limit holds")
		}
		return nil
	})
	if err != nil {
		return err
	}
	totals := r.Plan.Grouped.Totals
	for batch := range slices.Chunk(gains.split(), mergeRows) {
		both, err := out.withStoredTotals(batch)
		if err != nil {
			return err
		}
		var given query.Relations
		merge := totals.MergeSQL(given.Given(totals.MergeColumns, both.cells, both.count))
		if err := r.sql.Run(ctx, merge, &given, r.Plan.ID, out.add); err != nil {
			return err
		}
	}
	return out.finish()
}

// mergeRows is how many groups are merged at once.
const mergeRows = 32 << 10

// Warning says what slows the view down, or is empty.
func (r *Refresher) Warning() string {
	if !r.hidden.hasOverflowed {
		return ""
	}
	return "the groups that HAVING leaves out do not fit in their share of memory_limit, so each touched group " +
		"is worked out again: raise memory_limit, or move the HAVING to a second view that reads this one"
}
