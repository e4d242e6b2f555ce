//go:build !cgo

package duck

// Linked says whether this build has DuckDB.
const Linked = false

// Work returns the exit code of a failure, since this build has no DuckDB.
func Work() int { return 1 }
