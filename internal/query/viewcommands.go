package query

import (
	"context"
	"fmt"
	"log/slog"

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
}

// DescribeMethod says in a line how a view is kept up to date.
func DescribeMethod(name string, v status.View) string {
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
	x.rows.batch = (&parsed{}).explainRows([]string{DescribeMethod(s.Name, described)}, nil)
	return err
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
			lines = append(lines, DescribeMethod(t.table, described))
		}
	}
	return lines
}
