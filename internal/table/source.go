package table

import (
	"context"
	"time"
)

// Loaded is a leased snapshot, and how fresh it is. The caller must release it.
type Loaded struct {
	*Lease
	// Stale says why the snapshot may lack recent records. It is empty if the
	// snapshot is fresh.
	Stale string
	// AsOf is a time at which the snapshot, or one before it, had all of its source.
	AsOf time.Time
}

// Source gives tables to the code that serves them, so that this code need not know what keeps
// them fresh. Names are matched in lower case. A method that returns an error returns no lease.
type Source interface {
	// Names returns the sorted names of the tables, including any that were created a moment ago.
	Names(ctx context.Context) []string
	// Load waits until the table has caught up with what its source had when the call began, and
	// returns that snapshot or a later one. Its error wraps ErrNoTable or ErrNotReady.
	// If the table is still being filled, that may take hours, and the context's WaitHooks hear of it.
	Load(ctx context.Context, name string) (Loaded, error)
	// LoadWithin is Load for a reader that may miss the records which its source got within maxStaleness
	// before the call. While such calls keep coming, the table catches up ahead of them, so that they need not wait.
	LoadWithin(ctx context.Context, name string, maxStaleness time.Duration) (Loaded, error)
	// Recent returns the last commit, and for a while afterwards keeps the table less than a
	// second behind. The snapshot is marked stale if it is older. The errors are those of Load.
	Recent(ctx context.Context, name string) (Loaded, error)
	// AwaitKeyIndex is for a lookup that has found no key index. With on_backfill: wait, it waits for as
	// long as the building of that index advances. Otherwise it returns at once. The errors are those of Load.
	AwaitKeyIndex(ctx context.Context, name string) error
	// Peek returns the snapshot of a moment, without waiting for the table to catch
	// up. Its error wraps ErrNoTable, ErrNotReady or ErrNoSnapshot.
	Peek(ctx context.Context, name string, at Moment) (Loaded, error)
	// Table returns a table of this process, to serve the files of its retained snapshots.
	Table(name string) (*Reader, bool)
}
