package table

import (
	"context"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

// ErrNotReady means that a table cannot be answered for now, and may be soon.
// The error that wraps it says why.
var ErrNotReady = failure.New(failure.Unavailable, "not ready")

// ErrNotOwner means that this process does not keep a table, which another may.
var ErrNotOwner = fmt.Errorf("%w: it is moving between nodes", ErrNotReady)

// Loaded is a table as a load found it.
type Loaded struct {
	Table    *Table
	Snapshot *Snapshot
	// Stale says why the snapshot may lack recent records. It is empty if the
	// snapshot is fresh.
	Stale string
	// AsOf is a time at which the snapshot, or one before it, had all of its source.
	AsOf time.Time
}

// Source gives tables to those who serve them, who so need not know what
// keeps the tables fresh. Names are matched in lower case.
type Source interface {
	// Names returns the sorted names of the tables, those of a moment ago too.
	Names(ctx context.Context) []string
	// Load passes the barrier. Its error wraps ErrNoTable or ErrNotReady.
	Load(ctx context.Context, name string) (Loaded, error)
	// Recent returns the last commit, and keeps that under a second old for a
	// while. It is marked stale if it is older. Its errors are those of Load.
	Recent(ctx context.Context, name string) (Loaded, error)
	// Peek returns a table at a moment, without the barrier. Its error wraps
	// ErrNoTable, ErrNotReady or ErrNoSnapshot.
	Peek(ctx context.Context, name string, at Moment) (Loaded, error)
	// Table returns a table as it stands, to serve the files of its snapshots.
	Table(name string) (*Table, bool)
}
