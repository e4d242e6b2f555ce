package query

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// workerSetup is the SQL that each worker starts with.
var workerSetup = pgcatalog.Setup + ";\n" + dialect.Setup

// applyDialect returns a query as DuckDB must get it to have the dialect's meaning, and the notices for its client.
// The query has no EXPLAIN and no AT clause. Its parameters keep their numbers, and get their casts afterwards.
// The result depends only on the tokens and the dialect.
func applyDialect(l token.List, d dialect.Dialect) (_ token.List, notices []string, err error) {
	if d != dialect.Postgres {
		return l, dialect.Notices(l), nil
	}
	sql, err := dialect.Translate(l)
	if refusal, ok := errors.AsType[*dialect.Error](err); ok {
		return nil, nil, &Error{refusal.Code, refusal.Message}
	}
	statements, ok := token.Split(sql)
	if !ok || len(statements) != 1 {
		return nil, nil, Errorf(OverLimit,
			"the query is too long or too deeply nested for sql_dialect postgres: pass long lists as parameters, or split it up")
	}
	return statements[0], nil, nil
}

// withFraction matches the text of a number that is not written as an integer.
var withFraction = regexp.MustCompile(`^\s*[+-]?(?:(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)\s*$`)

func mayBeRounded(p Param) bool {
	return p.Type.Kind == cell.Unknown && withFraction.MatchString(p.Text)
}

// keepFractions gives a type to each parameter that DuckDB would round and PostgreSQL would not. DuckDB reads text
// with no type as the type of what it stands beside, so that price > $1 would take 1.005 for 1.01.
func (e *Engine) keepFractions(ctx context.Context, r *Request) error {
	if r.Dialect != dialect.Postgres || !slices.ContainsFunc(r.Params, mayBeRounded) {
		return nil
	}
	wanted := e.wantedTypes(ctx, *r)
	r.Params = slices.Clone(r.Params)
	for i, t := range wanted {
		switch {
		case !mayBeRounded(r.Params[i]):
		case t.Kind == cell.Decimal:
			r.Params[i] = NumberParam(strings.TrimSpace(r.Params[i].Text))
		case t.Kind == cell.SmallInt, t.Kind == cell.Integer, t.Kind == cell.BigInt:
			return Errorf(BadValue, "parameter $%d must be an integer, or else have a cast, as in $%[1]d::numeric", i+1)
		}
	}
	return nil
}

// wantedTypes returns the types that a query gives to the parameters that may be rounded. It returns nil if the
// query has an error, which running it will report.
func (e *Engine) wantedTypes(ctx context.Context, r Request) []cell.Type {
	given := r.Params
	r.Params = make([]Param, len(given))
	for i, p := range given {
		r.Params[i] = Param{Type: p.Type, Null: true}
	}
	wanted, _, err := e.Describe(ctx, r)
	isSettled := err == nil
	for i, t := range wanted {
		isSettled = isSettled && (t.Kind != cell.Text || !mayBeRounded(given[i]))
	}
	if isSettled {
		return wanted
	}
	// DuckDB stops at a parameter whose type it cannot find, as in s || $1, and Describe calls the rest text.
	// So ask again with the other parameters as literals.
	l, err := tokensOf(&r)
	if err != nil {
		return nil
	}
	const maxLiteralBytes = 64 // a type does not depend on the rest
	for i, t := range l {
		if t.Kind != token.Param || t.Number() == 0 {
			continue
		}
		if p := given[t.Number()-1]; p.Type.Kind == cell.Unknown && !p.Null && !mayBeRounded(p) {
			l[i].Text = token.QuoteText(strings.ToValidUTF8(p.Text[:min(len(p.Text), maxLiteralBytes)], ""))
		}
	}
	r.SQL = l.String()
	wanted, _, _ = e.Describe(ctx, r)
	return wanted
}

// raisedError returns the error of PostgreSQL that a message of DuckDB stands for, or nil.
func raisedError(message string) error {
	if raised := dialect.Raised(message); raised != nil {
		return &Error{raised.Code, raised.Message}
	}
	return nil
}
