package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Request is a view's query, and what it reads.
type Request struct {
	Tree *query.Tree
	// Inputs has, by name, the last commit of each table that is read.
	Inputs map[string]*table.Header
	// Inlined has, by name, the views whose queries are to be run in place of reading their rows.
	Inlined map[string]*query.Tree
	// WithoutKey makes the plan assume no column to be unique.
	WithoutKey bool
}

// Plan says how a view is kept up to date. It is immutable.
type Plan struct {
	// ID is equal for two plans only if they make the same rows in the same way.
	ID uint64
	// Columns are the view's, with no ids. Unless IsKeyed is set, none is a key and rows may repeat.
	Columns []schema.Field
	IsKeyed bool
	Uses    []Use
	// Terms has one for each use. It is nil if every change takes a full run.
	Terms []Term
	// Grouped is nil unless the view has one row for each group of a GROUP BY, and Terms is not nil.
	Grouped *Grouped

	Method status.Method
	Reason string

	// query gives the outputs. For a grouped plan, one more column follows them: see Grouped.
	query   template
	outputs []output
}

// Use is one place where a query names a table.
type Use struct {
	Table     string
	Namespace table.Namespace
	// Columns are those that the query may read there.
	Columns []schema.Field

	isAppendOnly bool
	// key has the places in Columns of a key of the rows, or is nil.
	key []int
}

// planner holds what is known while one plan is built.
type planner struct {
	Request
	ctx        context.Context
	sql        *query.Evaluator
	aggregates map[string]bool
	// marker starts the name that stands for each use in printed SQL.
	marker string
	uses   []Use
	blocks []*block
	// readsAll gives each use all of its table's columns, named or not.
	readsAll bool
	// obstacle is the first reason that was found why every change takes a full run.
	obstacle string
}

// Build returns the plan of a query. An error that is a *query.Error is the query's fault.
func Build(ctx context.Context, sql *query.Evaluator, r Request) (*Plan, error) {
	functions, err := sql.Functions(ctx)
	if err != nil {
		return nil, err
	}
	p := &planner{Request: r, ctx: ctx, sql: sql, aggregates: functions.Aggregates, marker: markerFor(r)}
	full, err := p.planFullRun()
	if err != nil {
		return nil, p.explain(err)
	}
	built, err := p.planIncremental(full)
	if _, isRefused := errors.AsType[*query.Error](err); isRefused {
		built, err = nil, nil
		p.rulesOut("DuckDB does not take the query in the form that a partial run needs")
	}
	if err != nil {
		return nil, err
	}
	if built == nil {
		built = full
		built.Method, built.Reason = status.FullRun, p.obstacle
	}
	return built, built.identify(functions.Version)
}

// explain makes DuckDB's error speak of the query as it was written, and not of the SQL that was made from it.
func (p *planner) explain(err error) error {
	refusal, ok := errors.AsType[*query.Error](err)
	if !ok {
		return err
	}
	if refusal.Code == query.NoColumn && !p.readsAll { // DuckDB can only suggest the columns that it is given
		p.readsAll = true
		if _, again := p.planFullRun(); again != nil {
			return p.explain(again)
		}
	}
	message, _, _ := strings.Cut(refusal.Message, "\n\nLINE ")
	if len(p.Inlined) > 0 && strings.Contains(message, `"_`) {
		message += ". Where a view reads two views of one table, one of those has only the columns of its query"
	}
	return query.Errorf(refusal.Code, "%s", message)
}

// planFullRun returns a plan that runs the query as it was written. It has no method yet, and no key.
func (p *planner) planFullRun() (*Plan, error) {
	tree, err := p.expand(false)
	if err != nil {
		return nil, err
	}
	full := &Plan{Uses: p.uses}
	if full.query, err = p.printTemplate(tree); err != nil {
		return nil, err
	}
	described, err := p.describe(full.query)
	if err != nil {
		return nil, err
	}
	if full.outputs, err = p.outputsOf(described, tree); err != nil {
		return nil, err
	}
	full.setColumns(nil)
	return full, nil
}

// planIncremental returns nil if there is an obstacle. It gives the plan of the full run its key.
func (p *planner) planIncremental(full *Plan) (*Plan, error) {
	tree, err := p.expand(true)
	if errors.Is(err, errTooManyUses) {
		p.rulesOut(err.Error())
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	root := p.readQuery(tree, nil)
	if !p.WithoutKey && !hasCollation(tree) {
		full.setColumns(p.keyOfRoot(root, full.outputs))
	} else if p.WithoutKey && root.block != nil && root.block.isAggregate {
		p.rulesOut("two of its groups are stored alike")
	}
	isGrouped := p.canBeGrouped(root, full)
	for _, b := range p.blocks {
		if !isGrouped || b != root.block {
			p.breakTies(b)
		}
	}
	switch {
	case p.obstacle != "":
		return nil, nil
	case isGrouped:
		return p.planGrouped(root.block, full)
	}
	built := &Plan{Uses: p.uses, Columns: full.Columns, IsKeyed: full.IsKeyed, outputs: full.outputs}
	for use := range p.uses {
		built.Terms = append(built.Terms, p.termOf(use, func(t *termBuilder) { t.change(root) }))
	}
	built.Method, built.Reason = p.methodOf(built.Terms)
	if built.query, err = p.printTemplate(withoutOrder(tree)); err != nil {
		return nil, err
	}
	_, err = p.describe(built.query)
	return built, err
}

// rulesOut notes a reason why every change takes a full run.
func (p *planner) rulesOut(reason string) {
	if p.obstacle == "" {
		p.obstacle = reason
	}
}

func (p *planner) printTemplate(tree syntax.Node) (template, error) {
	sql, err := p.sql.Print(p.ctx, tree)
	return splitTemplate(sql, p.marker), err
}

// describe returns the columns of a query over the uses.
func (p *planner) describe(t template) ([]cell.Column, error) {
	var over query.Relations
	relations := make([]string, len(p.uses))
	for i, use := range p.uses {
		relations[i] = over.Given(use.Columns, nil, 0)
	}
	return p.sql.Describe(p.ctx, t.fill(relations), &over)
}

// identify sets the ID from all that the rows depend on.
func (p *Plan) identify(version string) error {
	text, err := json.Marshal(struct {
		Version, SQL string
		Uses         []Use
		Columns      []schema.Field
		IsKeyed      bool
	}{version, fmt.Sprint(p.query), p.Uses, p.Columns, p.IsKeyed})
	p.ID = xxh3.Hash(text) | 1 // a worker keeps no plan under zero
	return err
}
