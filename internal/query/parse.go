package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// parsed is a query that has been checked. It depends on no table's contents, and is immutable.
type parsed struct {
	boundSQL
	// explain is what goes before the SQL for an EXPLAIN, and otherwise empty.
	explain string
	tables  []namedTable
	// catalog holds the relations of PostgreSQL's catalog that it names.
	catalog []string
	// ownTables holds the names of such relations that stand for tables instead.
	ownTables []string
	// moments holds the moment of each AT clause, by the SQL schema that stands for it.
	moments map[string]moment
	notices []string
	names   names
	// described has the types that DuckDB last gave for it.
	described atomic.Pointer[description]
}

// namedTable is a namespace of a table, which a query knows as schema.table.
type namedTable struct {
	schema, table string
	moment
	uses []use
}

// parseKey is all that the parsing of a query depends on.
type parseKey struct {
	sql, paramTypes string
	namespace       table.Namespace
	dialect         dialect.Dialect
}

func parseKeyOf(sql string, r *Request) parseKey {
	var types strings.Builder
	for _, p := range r.Params {
		types.WriteString(p.Type.Name)
		types.WriteByte(';')
	}
	return parseKey{sql, types.String(), r.Namespace, r.Dialect}
}

// parsedBytes estimates the memory of a query's parsed form, which has a part of its tree.
func parsedBytes(key parseKey, tokens int) int {
	const fixedBytes, bytesPerToken = 4 << 10, 512
	return fixedBytes + 4*len(key.sql) + len(key.paramTypes) + bytesPerToken*tokens
}

// tokensOf returns the tokens of a request's one statement.
func tokensOf(r *Request) (token.List, error) {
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
	return statements[0], nil
}

// parse checks a request's query. It needs a worker only for a text that it has not seen lately.
func (e *Engine) parse(ctx context.Context, r *Request) (*parsed, error) {
	p, err := e.parseText(ctx, r)
	if err != nil {
		return nil, err
	}
	own := e.tablesNamedAsCatalog(ctx, r, p.catalog)
	if own == nil {
		return p, nil
	}
	l, err := tokensOf(r)
	if err == nil {
		p, _, _, err = e.parseTokens(ctx, l, r, own...)
	}
	return p, err
}

// parseText takes every name that the catalog has for the catalog's.
func (e *Engine) parseText(ctx context.Context, r *Request) (*parsed, error) {
	key := parseKeyOf(r.SQL, r)
	if p, ok := e.parsed.get(key); ok {
		return p, nil
	}
	l, err := tokensOf(r)
	if err != nil {
		return nil, err
	}
	p, _, _, err := e.parseTokens(ctx, l, r)
	if err == nil && len(p.moments) == 0 { // a moment may depend on the time, and on the parameters' values
		e.parsed.add(key, p, parsedBytes(key, len(l)))
	}
	return p, err
}

// parseTokens also returns the query's tokens in DuckDB's dialect, without the parameters' casts, and its tree.
// ownTables are names of the catalog's that stand for tables.
func (e *Engine) parseTokens(
	ctx context.Context, l token.List, r *Request, ownTables ...string,
) (p *parsed, _ token.List, tree syntax.Node, err error) {
	w, err := e.workers.Take(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	defer e.workers.Give(w)
	p = &parsed{ownTables: ownTables}
	l, p.explain = cutExplain(pgcatalog.Translate(l))
	if p.moments, err = cutMoments(ctx, w, l, r); err != nil {
		return nil, nil, nil, err
	}
	if l, p.notices, err = applyDialect(l, r.Dialect); err != nil {
		return nil, nil, nil, err
	}
	if p.explain != "" {
		p.notices = nil // they are about the query's answer
	}
	tree, err = p.check(ctx, w, l, r)
	return p, l, tree, err
}

// cutExplain splits EXPLAIN from its query, which alone DuckDB gives as a tree.
func cutExplain(l token.List) (token.List, string) {
	switch {
	case l.Has(0, "explain", "analyze"):
		return l[2:], explainAnalyze
	case l.Has(0, "explain"):
		return l[1:], "EXPLAIN "
	default:
		return l, ""
	}
}

// boundSQL is SQL whose parameters are cast to their types, and numbered without gaps as DuckDB wants.
type boundSQL struct {
	sql string
	// numbers holds what each parameter was called in the request.
	numbers []int
}

// bind keeps the parameters' values apart from the text. They reach DuckDB as text, and it plans a statement
// again whenever a value is not of its parameter's type. That lets it treat the values as constants.
// For a plan that is to be kept, castFrom is ::VARCHAR, which makes text that type.
func bind(l token.List, params []Param, castFrom string) (b boundSQL, withCasts token.List) {
	l = slices.Clone(l)
	places := map[int]int{}
	for i, t := range l {
		if t.Kind != token.Param || t.Number() == 0 {
			continue
		}
		if places[t.Number()] == 0 {
			b.numbers = append(b.numbers, t.Number())
			places[t.Number()] = len(b.numbers)
		}
		text := fmt.Sprintf("$%d", places[t.Number()])
		switch p := params[t.Number()-1]; p.Type.Kind {
		case cell.Unknown:
			l[i].Text = text
		case cell.List:
			l[i].Text = "(" + text + "::VARCHAR::JSON::VARCHAR[]::" + p.Type.Name + ")"
		default:
			l[i].Text = "(" + text + castFrom + "::" + p.Type.Name + ")"
		}
	}
	b.sql = l.String()
	return b, l
}

// with returns the SQL with the values of a request's parameters.
func (b *boundSQL) with(params []Param) worker.Statement {
	s := worker.Statement{SQL: b.sql}
	for _, number := range b.numbers {
		s.Values = append(s.Values, worker.Value{Null: params[number-1].Null, Text: params[number-1].Text})
	}
	return s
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
