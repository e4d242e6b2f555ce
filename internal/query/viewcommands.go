package query

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
)

// Views carries out the statements about materialized views, and checks the caller's grants for them.
// It is an interface because views need the runners and the settings, which this package may not import.
type Views interface {
	// Create and Drop return once every read sees the change. The notices are for whoever wrote the statement.
	Create(ctx context.Context, caller auth.Caller, d view.Definition, ifExists IfExists) (notices []string, err error)
	Drop(ctx context.Context, caller auth.Caller, name string, mayBeMissing bool) (notices []string, err error)
	// ExplainNew says how a view would be kept up to date, and Explain how one is.
	// The error of Explain wraps table.ErrNoTable if the name is not a view's.
	ExplainNew(ctx context.Context, caller auth.Caller, d view.Definition) (status.View, error)
	Explain(ctx context.Context, caller auth.Caller, name string) (status.View, error)
	// Definition returns the view that has the name, and whether there is one. It checks no grant.
	Definition(name string) (view.Definition, bool)
}

// DescribeView says how a view is kept up to date, and what its readers see beyond the columns of its query.
func DescribeView(name string, v status.View) []string {
	lines := []string{describeMethod(name, v)}
	if len(v.Helpers) > 0 {
		lines = append(lines, fmt.Sprintf("readers of view %s also see its helper columns, with totals or groups that "+
			"the query does not select: %s. To hide them, give access only to a second view that reads this one",
			name, strings.Join(v.Helpers, ", ")))
	}
	return lines
}

// describeMethod says in a line how a view is kept up to date.
func describeMethod(name string, v status.View) string {
	if v.Method == "" {
		return fmt.Sprintf("view %s has no method yet, and waits until every input has a schema", name)
	}
	return fmt.Sprintf("view %s is kept up to date by %s: %s", name, v.Method, v.Reason)
}

// runViewStatement gives the request its whole result.
func (x *execution) runViewStatement(s *viewStatement) (err error) {
	views := x.engine.options.Views
	switch {
	case views == nil:
		return Errorf(Unsupported, "this gateway has no materialized views")
	case s.SQL != "" && x.Namespace != table.Live:
		return Errorf(Unsupported, "a view's query finds its tables in the namespace live: set search_path to live first")
	}
	defer func() { err = withViewCode(err) }()
	var described status.View
	switch s.action {
	case createView:
		x.rows.Notices, err = views.Create(x.ctx, x.Caller, s.Definition, s.ifExists)
		x.auditView("create-view", s.Name, err)
		return err
	case dropView:
		x.rows.Notices, err = views.Drop(x.ctx, x.Caller, s.Name, s.mayBeMissing)
		x.auditView("drop-view", s.Name, err)
		return err
	case explainNewView:
		described, err = views.ExplainNew(x.ctx, x.Caller, s.Definition)
	default:
		described, err = views.Explain(x.ctx, x.Caller, s.Name)
	}
	x.rows.Columns = explainColumns
	x.rows.batch = (&parsed{}).explainRows(DescribeView(s.Name, described), nil)
	return err
}

// withViewCode gives a code to a refusal that has none.
func withViewCode(err error) error {
	_, hasCode := errors.AsType[*Error](err)
	switch kind := failure.KindOf(err); {
	case !hasCode && kind == failure.Refused:
		return WithCode(WrongState, err)
	case !hasCode && kind == failure.Invalid:
		return WithCode(Invalid, err)
	default:
		return err
	}
}

// queryOfView returns "" if the name is not a view's.
func (e *Engine) queryOfView(name string) string {
	if e.options.Views == nil {
		return ""
	}
	d, _ := e.options.Views.Definition(name)
	return d.SQL
}

// auditView leaves out the query and the error's message, which may hold values.
func (x *execution) auditView(event, name string, err error) {
	outcome := "done"
	if err != nil {
		outcome = failure.KindOf(err).Error()
	}
	x.engine.options.Log.LogAttrs(x.ctx, slog.LevelInfo, "audit", slog.String("event", event),
		slog.String("caller", x.Caller.Name()), slog.String("from", x.From), slog.String("table", name),
		slog.String("outcome", outcome))
}

// explainViews returns a line for each materialized view that the query reads.
func (x *execution) explainViews() (lines []string) {
	views := x.engine.options.Views
	isExplained := map[string]bool{}
	for _, t := range x.tables {
		if views == nil || isExplained[t.table] {
			continue
		}
		isExplained[t.table] = true
		if described, err := views.Explain(x.ctx, x.Caller, t.table); err == nil {
			lines = append(lines, describeMethod(t.table, described))
		}
	}
	return lines
}
