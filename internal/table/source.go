package table

import (
	"context"
	"errors"
)

// ErrNotReady means that a table cannot be answered for now, and may be soon.
// The error that wraps it says why.
var ErrNotReady = errors.New("not ready")

// Loaded is a table as a load found it.
type Loaded struct {
	Table    *Table
	Snapshot *Snapshot
	// Stale says why the snapshot may lack recent records. It is empty if the
	// snapshot is fresh.
	Stale string
}

// Source gives tables to those who serve them, who so need not know what
// keeps the tables fresh. Names are matched in lower case.
type Source interface {
	// Names returns the sorted names of the tables, those of a moment ago too.
	Names(ctx context.Context) []string
	// Load passes the barrier. Its error wraps ErrNoTable or ErrNotReady.
	Load(ctx context.Context, name string) (Loaded, error)
	// Peek returns a table at a moment, without the barrier. Its error wraps
	// ErrNoTable, ErrNotReady or ErrNoSnapshot.
	Peek(ctx context.Context, name string, at Moment) (Loaded, error)
	// Table returns a table as it stands, to serve the files of its snapshots.
	Table(name string) (*Table, bool)
}
