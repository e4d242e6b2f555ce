package table

import (
	"context"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// Lease is a reader's use of one snapshot. Until Release, the snapshot's files stay readable,
// on disk or in the lake, even after the snapshot has expired. A lease holds back no history.
//
// Erasure overrides a lease. Shortly before the deadline of Options.ErasingWithin, and at once when
// a mask changes, the lease is revoked: its files are removed, and its reads fail with ErrErased.
//
// A lease is safe for concurrent use, and ends with the process.
type Lease struct {
	Snapshot *Snapshot

	set *leaseSet
	// table is nil if the snapshot is a replica's, which has no history and no key index.
	table   *Reader
	revoked atomic.Bool
	ranges  atomic.Pointer[chunkstore.ReadGroup] // nil until it is needed

	// These are guarded by the set's mu. hold is nil while history keeps the snapshot's files. Once there is
	// a hold, replacedMillis is when the snapshot stopped being current, or in a replica when it was adopted.
	hold           *chunkstore.Hold
	replacedMillis int64
	onRevoke       func()
}

// Release ends the lease, and removes the files that only it kept. It may be called
// more than once, and on a nil lease. Later reads work only while history keeps the snapshot.
func (l *Lease) Release() {
	if l != nil {
		l.set.release(l)
	}
}

// IsReleased reports whether Release has been called.
func (l *Lease) IsReleased() bool { return !l.set.isOpen(l) }

// IsRevoked reports whether erasure has overridden the lease.
func (l *Lease) IsRevoked() bool { return l.revoked.Load() }

// OnRevoke sets the function that is called if the lease is revoked, or calls it now if that has happened.
// It is for a reader that keeps files open or linked, and must let go of them. The function must not block.
func (l *Lease) OnRevoke(call func()) {
	l.set.mu.Lock()
	l.onRevoke = call
	revoked := l.revoked.Load()
	l.set.mu.Unlock()
	if revoked {
		call()
	}
}

// explain returns ErrErased if the lease has been revoked, and otherwise err, which may be nil.
func (l *Lease) explain(err error) error {
	if l.revoked.Load() {
		return ErrErased
	}
	return err
}

// ID returns the table's name and UUID.
func (l *Lease) ID() chunkstore.TableID { return l.set.id }

// Name returns the table's name.
func (l *Lease) Name() string { return l.set.id.Name }

// UUID returns the table's identity.
func (l *Lease) UUID() string { return l.set.id.UUID }

// Table returns the table that the snapshot is of, or ErrNotOwner if another node has it.
func (l *Lease) Table() (*Reader, error) {
	if l.table == nil {
		return nil, ErrNotOwner
	}
	return l.table, nil
}

// Listed is History.Listed for the lease's snapshot. It needs the snapshot to be retained still.
func (l *Lease) Listed(ns Namespace) ([]*Header, error) {
	t, err := l.Table()
	if err != nil {
		return nil, err
	}
	return t.Listed(l.Snapshot, ns)
}

// Describe encodes the snapshot for Replica.Adopt.
func (l *Lease) Describe() ([]byte, error) {
	return encodeCheckpoint(l.UUID(), &checkpoint{snapshot: l.Snapshot})
}

// Next returns a new lease on the snapshot after this one, and waits for its commit if it must.
// It returns ErrNoSnapshot if this snapshot has expired, and ErrNotOwner once the table is closed.
func (l *Lease) Next(ctx context.Context) (*Lease, error) {
	t, err := l.Table()
	if err = l.explain(err); err != nil {
		return nil, err
	}
	s, err := t.after(ctx, l.Snapshot)
	if err != nil {
		return nil, l.explain(err)
	}
	return t.Lease(s)
}

// SkipToHead returns a new lease on the current snapshot, for a reader that will apply the net effect
// of all the commits in between, as List.Diff gives it. It works after this lease's snapshot has expired.
//
// It returns ErrNoSnapshot if the net effect is not enough: after a rebuild or a
// rewrite, or if rows may have both arrived and passed their retention.
func (l *Lease) SkipToHead() (*Lease, error) {
	t, err := l.Table()
	if err = l.explain(err); err != nil {
		return nil, err
	}
	head := t.LeaseHead()
	retention := t.Options().retention(head.Snapshot, Live)
	mayMissRows := retention > 0 && head.Snapshot.Millis-l.Snapshot.Millis >= retention.Milliseconds()
	if mayMissRows || head.Snapshot.LogStart > l.Snapshot.ID || l.IsReleased() {
		head.Release()
		return nil, l.explain(ErrNoSnapshot)
	}
	return head, nil
}
