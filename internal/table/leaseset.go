package table

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// leaseSet has the open leases of one table or replica.
//
// Every lookup takes a lease, so taking one only adds it to the set. It is expiry that
// does the work: before it removes any chunk, it holds the chunks of each lease on an expired snapshot.
type leaseSet struct {
	id     chunkstore.TableID
	chunks *chunkstore.Store

	mu   sync.Mutex // guards open, and those fields of each lease that say so
	open map[*Lease]struct{}
}

func newLeaseSet(id chunkstore.TableID, chunks *chunkstore.Store) *leaseSet {
	return &leaseSet{id: id, chunks: chunks, open: map[*Lease]struct{}{}}
}

// addLocked returns a new lease. table is nil for a replica's.
func (s *leaseSet) addLocked(snapshot *Snapshot, table *Reader) *Lease {
	l := &Lease{Snapshot: snapshot, set: s, table: table}
	s.open[l] = struct{}{}
	return l
}

func (s *leaseSet) release(l *Lease) {
	s.mu.Lock()
	delete(s.open, l)
	hold := l.hold
	l.hold = nil
	s.mu.Unlock()
	if hold != nil {
		hold.Release()
	}
}

func (s *leaseSet) isOpen(l *Lease) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, open := s.open[l]
	return open
}

func (s *leaseSet) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}

// chunksInUse returns the ids of the chunks that the open leases have.
func (s *leaseSet) chunksInUse() map[uint64]bool {
	snapshots := map[*Snapshot]bool{}
	s.mu.Lock()
	for l := range s.open {
		snapshots[l.Snapshot] = true
	}
	s.mu.Unlock()

	inUse := map[uint64]bool{}
	for snapshot := range snapshots {
		for c := range snapshot.chunks() {
			inUse[c.ID] = true
		}
	}
	return inUse
}

// holdExpired holds the chunks of each lease whose snapshot has expired.
func (s *leaseSet) holdExpired(history *History) {
	head := history.Head()
	needsHold := func(l *Lease) bool {
		_, isOpen := s.open[l]
		return isOpen && head.hasExpired(l.Snapshot.ID) && l.hold == nil && !l.revoked.Load()
	}
	s.mu.Lock()
	expired := slices.DeleteFunc(slices.Collect(maps.Keys(s.open)), func(l *Lease) bool { return !needsHold(l) })
	s.mu.Unlock()

	for _, l := range expired {
		replacedMillis := history.replacedMillis(l.Snapshot) // it may read a file, so lookups must not wait for it
		s.mu.Lock()
		if needsHold(l) {
			s.holdLocked(l, replacedMillis)
		}
		s.mu.Unlock()
	}
}

func (s *leaseSet) holdLocked(l *Lease, replacedMillis int64) {
	l.hold = s.chunks.Hold(l.Snapshot.ID, l.Snapshot.chunks())
	l.replacedMillis = replacedMillis
}

// revoke revokes the leases for which isDue is true. It calls isDue with the lock held.
func (s *leaseSet) revoke(isDue func(*Lease) bool) {
	var (
		holds  []*chunkstore.Hold
		notify []func()
	)
	s.mu.Lock()
	for l := range s.open {
		if l.revoked.Load() || !isDue(l) {
			continue
		}
		l.revoked.Store(true)
		if l.hold != nil {
			holds = append(holds, l.hold)
			l.hold = nil
		}
		if l.onRevoke != nil {
			notify = append(notify, l.onRevoke)
		}
	}
	s.mu.Unlock()
	for _, call := range notify {
		call()
	}
	for _, hold := range holds {
		hold.Release()
	}
}

// revokeBefore revokes the leases on every snapshot before the commit with the id.
func (s *leaseSet) revokeBefore(id uint64) {
	s.revoke(func(l *Lease) bool { return l.Snapshot.ID < id })
}

// revokeForErasure revokes the leases that hold files with rows whose deadline for erasure is near.
func (s *leaseSet) revokeForErasure(o *Options, now time.Time) {
	if o.eraseWithin > 0 {
		limit := now.Add(-o.leaseLimit()).UnixMilli()
		s.revoke(func(l *Lease) bool { return l.holdsErasableBeforeLocked(o, limit) })
	}
}

// holdsErasableBefore reports whether a lease holds a file with a row that became due for erasure before the time.
func (s *leaseSet) holdsErasableBefore(o *Options, millis int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.open {
		if l.holdsErasableBeforeLocked(o, millis) {
			return true
		}
	}
	return false
}

func (l *Lease) holdsErasableBeforeLocked(o *Options, millis int64) bool {
	return l.hold != nil && (l.replacedMillis < millis || o.hasErasableBefore(l.Snapshot, millis))
}
