package query

import (
	"context"

	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
)

// workerSetup is the SQL that each worker starts with.
var workerSetup = pgcatalog.Setup

// applyDialect returns a query as DuckDB must get it to have the dialect's meaning, and the notices for its client.
// The query has no EXPLAIN and no AT clause. Its parameters keep their numbers, and get their casts afterwards.
// The result depends only on the tokens and the dialect.
func applyDialect(
	_ context.Context, _ *worker.Worker, l token.List, _ dialect.Dialect,
) (_ token.List, notices []string, err error) {
	return l, nil, nil
}
