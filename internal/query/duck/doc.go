// Package duck is the inside of a worker, and the only package with DuckDB.
//
// It uses DuckDB's C interface, because the database/sql driver holds a whole
// result in memory before it gives the first row.
package duck
