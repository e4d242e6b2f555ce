//go:build !cgo

package duck

// Linked says whether this build has DuckDB.
const Linked = false

// Work has nothing to work with, and returns the exit code of a failure.
func Work() int { return 1 }
