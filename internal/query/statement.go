package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure/suggest"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// statement is a request that has been checked, with the snapshots that it reads.
type statement struct {
	worker.Statement
	// numbers holds what each parameter was called in the request.
	numbers []int
	// moments holds the moment of each AT clause, by the SQL schema that stands for it.
	moments map[string]moment
	sources []*source
	// catalog holds the relations of PostgreSQL's catalog that it names.
	catalog []string
	before  []worker.Statement
	// These are for Rows.
	stale, incomplete, notices []string
}

// prepare checks a request, and takes a lease on each snapshot that it reads. The caller must
// release the statement. It holds no worker while it waits for the tables to catch up.
func (e *Engine) prepare(ctx context.Context, r Request) (*statement, error) {
	s, err := e.parse(ctx, r)
	if err != nil {
		return nil, err
	}
	for _, source := range s.sources {
		if err := r.Caller.Check(auth.Read, source.table); err != nil {
			return nil, err
		}
	}
	if err := s.loadWhileAllowed(ctx, e.tables, r.Caller); err != nil {
		s.release()
		if errors.Is(err, table.ErrNoTable) {
			isHidden := func(name string) bool { return !r.Caller.May(auth.Read, name) }
			err = s.suggest(err, slices.DeleteFunc(slices.Clone(e.tables.Names(ctx)), isHidden))
		}
		return nil, err
	}
	s.before = []worker.Statement{pgcatalog.Session(r.Caller, r.Namespace, r.Session)}
	s.before = append(s.before, pgcatalog.Fill(ctx, e.tables, r.Caller, s.catalog)...)
	return s, nil
}

// suggest adds to an error the name that a mistyped table's name may have meant.
func (s *statement) suggest(err error, names []string) error {
	for _, source := range s.sources {
		if name, ok := suggest.Closest(source.table, names); ok && name != source.table {
			return fmt.Errorf("%w. Did you mean %s?", err, name)
		}
	}
	return err
}

func (e *Engine) parse(ctx context.Context, r Request) (*statement, error) {
	w, err := e.workers.Take(ctx)
	if err != nil {
		return nil, err
	}
	defer e.workers.Give(w)
	statements, ok := token.Split(r.SQL)
	switch {
	case !ok:
		return nil, ErrTooLong
	case !utf8.ValidString(r.SQL) || strings.ContainsRune(r.SQL, 0):
		return nil, Errorf(Syntax, "the query must be UTF-8 text, with no zero byte")
	case len(statements) != 1:
		return nil, Errorf(Syntax, "give one statement, and not %d", len(statements))
	case statements[0].Params() > len(r.Params):
		return nil, Errorf(Invalid, "the query has %d parameters, and %d values came with it",
			statements[0].Params(), len(r.Params))
	}
	l, explain := cutExplain(pgcatalog.Translate(statements[0]))
	s := &statement{}
	if s.moments, err = cutMoments(ctx, w, l, r); err != nil {
		return nil, err
	}
	if l, s.notices, err = applyDialect(ctx, w, l, cmp.Or(r.Dialect, e.options.Dialect)); err != nil {
		return nil, err
	}
	if err := s.check(ctx, w, l, r); err != nil {
		return nil, err
	}
	s.SQL = explain + s.SQL
	return s, nil
}

// cutExplain splits EXPLAIN from its query, which alone DuckDB gives as a tree.
func cutExplain(l token.List) (token.List, string) {
	switch {
	case l.Has(0, "explain", "analyze"):
		return l[2:], "EXPLAIN ANALYZE "
	case l.Has(0, "explain"):
		return l[1:], "EXPLAIN "
	default:
		return l, ""
	}
}

// bind sets the SQL to the tokens with their parameters cast, and numbered without gaps
// as DuckDB wants. The values stay apart from the text.
func (s *statement) bind(l token.List, params []Param) token.List {
	l = slices.Clone(l)
	places := map[int]int{}
	for i, t := range l {
		if t.Kind != token.Param || t.Number() == 0 {
			continue
		}
		p := params[t.Number()-1]
		if places[t.Number()] == 0 {
			s.numbers = append(s.numbers, t.Number())
			s.Values = append(s.Values, worker.Value{Null: p.Null, Text: p.Text})
			places[t.Number()] = len(s.numbers)
		}
		text := fmt.Sprintf("$%d", places[t.Number()])
		switch p.Type.Kind {
		case cell.Unknown:
			l[i].Text = text
		case cell.List:
			l[i].Text = "(" + text + "::VARCHAR::JSON::VARCHAR[]::" + p.Type.Name + ")"
		default:
			l[i].Text = "(" + text + "::" + p.Type.Name + ")"
		}
	}
	s.SQL = l.String()
	return l
}

// release ends the leases that load has taken.
func (s *statement) release() {
	for _, source := range s.sources {
		source.Release()
	}
}

// firstRow runs a statement of one row.
func firstRow(ctx context.Context, w *worker.Worker, s worker.Statement) (cell.Cell, []cell.Column, error) {
	reply, err := w.Call(ctx, worker.Request{Op: worker.Start, Statement: s})
	if err != nil {
		return nil, nil, err
	}
	if len(reply.Rows) == 0 {
		return nil, nil, Errorf(BadValue, "an expression that must have a value has none")
	}
	row, _ := reply.Rows.Cut()
	return row, reply.Columns, nil
}
