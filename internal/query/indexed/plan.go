package indexed

import (
	"context"
	"math"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/schema"
)

const errConstant RefusalError = "only DuckDB can work out one of the constants"

// Plan reads the rows of one table that meet all of some conditions, under one schema. It is immutable.
type Plan struct {
	projection
	conditions []filter.Condition
	paths      []filter.Path // of the conditions
	// limit and offset may be nil.
	limit, offset *filter.Expression
}

// NewPlan returns a plan that gives the columns at the places, in the order of the rows' seqs.
// It returns nil unless each condition is on a part of the table's rows.
func NewPlan(s *schema.Schema, conditions []filter.Condition, in filter.Scope, places []int) *Plan {
	p := &Plan{projection: projectionOf(s, places), conditions: conditions}
	for _, c := range conditions {
		path, ok := c.Of.Resolve(in, p.layout)
		if !ok {
			return nil
		}
		p.paths = append(p.paths, path)
	}
	return p
}

func projectionOf(s *schema.Schema, places []int) projection {
	p := projection{layout: s.Layout(), decoder: column.NewRowDecoder(s)}
	for _, place := range places {
		p.outputs = append(p.outputs, filter.PathOf(p.layout, place))
	}
	return p
}

// Answering returns a plan with the same conditions that gives a small query's whole result, whose
// columns DuckDB has described. It returns nil if that result might not be the same as DuckDB's.
func (p *Plan) Answering(s *Select, in filter.Scope, described []cell.Column) *Plan {
	b := binder{scope: in, layout: p.layout, described: described}
	if !b.bindOutputs(s.outputs) {
		return nil
	}
	whole := *p
	whole.outputs, whole.limit, whole.offset = b.outputs, s.limit, s.offset
	for _, o := range s.order {
		path, ok := b.sortPath(o)
		if !ok || path.Type.Kind.Nested() {
			return nil
		}
		whole.order = append(whole.order, sortKey{path, o.descending, o.nullsFirst})
	}
	return &whole
}

// window is the rows that an offset and a limit leave. end is noEnd without a limit.
type window struct{ offset, end int }

const noEnd = math.MaxInt

var countType = schema.Of(schema.Int)

func (p *Plan) window(constants filter.Constants) (window, bool) {
	count := func(e *filter.Expression) (int, bool) {
		if e == nil {
			return 0, true
		}
		n, ok := constants.Value(e).As(&countType)
		return int(n.Int), ok && n.Int >= 0
	}
	offset, hasOffset := count(p.offset)
	limit, hasLimit := count(p.limit)
	if p.limit == nil {
		return window{offset, noEnd}, hasOffset
	}
	return window{offset, offset + limit}, hasOffset && hasLimit
}

func (p *Plan) tests(constants filter.Constants) ([]filter.Test, bool) {
	tests := make([]filter.Test, len(p.conditions))
	for i := range tests {
		var ok bool
		if tests[i], ok = p.conditions[i].Bind(&p.paths[i], constants); !ok {
			return nil, false
		}
	}
	return tests, true
}

// Run reads the rows from a snapshot that has the plan's schema. Its error is a RefusalError if it must be scanned.
func (p *Plan) Run(ctx context.Context, t Table, constants filter.Constants) (Result, error) {
	tests, isBound := p.tests(constants)
	w, hasWindow := p.window(constants)
	if !isBound || !hasWindow {
		return Result{}, errConstant
	}
	indexes, err := t.indexes()
	if err != nil {
		return Result{}, err
	}
	r := run{rowSet: p.newRowSet(t), tests: tests, window: w, candidates: candidatesOf(indexes, tests)}
	defer r.release()
	if w.end != noEnd {
		r.sorted = r.sortedCandidate(indexes)
	}
	selected, err := r.find(ctx)
	if err != nil {
		return Result{}, err
	}
	r.sort()
	return r.result(w, selected), nil
}

// ReadForAny returns, in the order of their seqs, the columns at the places of all rows
// that may pass any of the lists of tests. Its error is a RefusalError if the table must be scanned.
func (t Table) ReadForAny(ctx context.Context, lists [][]filter.Test, places []int) (Result, error) {
	indexes, err := t.indexes()
	if err != nil {
		return Result{}, err
	}
	candidates := make([][]candidate, len(lists))
	for i, tests := range lists {
		if candidates[i] = candidatesOf(indexes, tests); candidates[i] == nil {
			return Result{}, ErrNoCondition
		}
	}
	var all selection
	for i := range lists {
		some, err := t.selectAll(ctx, candidates[i])
		if err != nil {
			return Result{}, err
		}
		all.candidate, all.Seqs = some.candidate, append(all.Seqs, some.Seqs...)
		slices.Sort(all.Seqs)
		if all.Seqs = slices.Compact(all.Seqs); len(all.Seqs) > t.maxRows() {
			return Result{}, t.errTooMany()
		}
	}
	rows := new(projectionOf(t.Snapshot.Schema, places)).newRowSet(t)
	defer rows.release()
	if err := rows.read(ctx, all.Seqs, nil); err != nil {
		return Result{}, err
	}
	return rows.result(window{0, noEnd}, all), nil
}
