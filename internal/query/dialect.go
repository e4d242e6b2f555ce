package query

import (
	"context"
	"errors"

	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
)

// workerSetup is the SQL that each worker starts with.
var workerSetup = pgcatalog.Setup + ";\n" + dialect.Setup

// applyDialect returns a query as DuckDB must get it to have the dialect's meaning, and the notices for its client.
// The query has no EXPLAIN and no AT clause. Its parameters keep their numbers, and get their casts afterwards.
// The result depends only on the tokens and the dialect.
func applyDialect(
	_ context.Context, _ *worker.Worker, l token.List, d dialect.Dialect,
) (_ token.List, notices []string, err error) {
	if d != dialect.Postgres {
		return l, dialect.Notices(l), nil
	}
	sql, err := dialect.Translate(l)
	if refusal, ok := errors.AsType[*dialect.Error](err); ok {
		return nil, nil, &Error{refusal.Code, refusal.Message}
	}
	statements, ok := token.Split(sql)
	if !ok || len(statements) != 1 {
		return nil, nil, ErrTooLong
	}
	return statements[0], nil, nil
}

// raisedError returns the error of PostgreSQL that a message of DuckDB stands for, or nil.
func raisedError(message string) error {
	if raised := dialect.Raised(message); raised != nil {
		return &Error{raised.Code, raised.Message}
	}
	return nil
}
