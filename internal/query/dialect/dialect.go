// Package dialect gives a query the meaning that it has in PostgreSQL, or says where that differs from DuckDB's.
package dialect

import (
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
)

// Dialect says whose meaning a query has. The empty one stands for the gateway's setting.
type Dialect string

// The dialects.
const (
	DuckDB   Dialect = "duckdb"
	Postgres Dialect = "postgres"
)

// Parse returns the dialect with the name, which may be in any case, or empty.
func Parse(name string) (Dialect, error) {
	switch d := Dialect(strings.ToLower(strings.TrimSpace(name))); d {
	case "", DuckDB, Postgres:
		return d, nil
	case "postgresql":
		return Postgres, nil
	default:
		return "", failure.Errorf(failure.Invalid, "sql_dialect is %s or %s, and not %.80q", DuckDB, Postgres, name)
	}
}
