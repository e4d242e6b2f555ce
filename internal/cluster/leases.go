package cluster

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// A query that reads another node's table needs a lease there, or the chunks that it has not read yet
// would go with history. So the load call asks the owner to keep its lease, and the answer names that lease.
// At every beat, one leases call to each owner renews the leases that are still in use and releases the rest.
// The owner releases by itself any that is not renewed in time.
//
// An owner of an earlier release names no lease, and so is never sent the leases call.

const (
	// maxLentLeases bounds the leases that a node keeps for others. Further queries run without one.
	maxLentLeases = 10_000
	// maxLentTime bounds how long a lease can be renewed.
	maxLentTime = 6 * time.Hour
)

type leasesQuestion struct{ Renew, Release []string }

type leasesAnswer struct {
	// Revoked names those of the renewed leases whose files have been erased.
	Revoked []string
}

// lentLeases has the leases that this node keeps for other nodes' queries. It is safe for concurrent use.
type lentLeases struct {
	// timeout is how long a lease lasts without being renewed.
	timeout time.Duration

	mu   sync.Mutex
	byID map[string]*lentLease
}

type lentLease struct {
	*table.Lease
	lentAt, renewedAt time.Time
}

func newLentLeases(timeout time.Duration) *lentLeases {
	return &lentLeases{timeout: timeout, byID: map[string]*lentLease{}}
}

// add takes over a lease, and returns its id. If there are too many, it releases the lease and returns "".
func (l *lentLeases) add(lease *table.Lease) (id string) {
	now := time.Now()
	l.mu.Lock()
	if len(l.byID) < maxLentLeases {
		id = rand.Text()
		l.byID[id] = &lentLease{lease, now, now}
	}
	l.mu.Unlock()
	if id == "" {
		lease.Release()
	}
	return id
}

// answer answers the leases call. It ignores an id that it does not know.
func (l *lentLeases) answer(_ context.Context, q leasesQuestion) (answer leasesAnswer, _ error) {
	l.release(q.Release)
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range q.Renew {
		if lent := l.byID[id]; lent != nil {
			lent.renewedAt = now
			if lent.IsRevoked() {
				answer.Revoked = append(answer.Revoked, id)
			}
		}
	}
	return answer, nil
}

// expire releases the leases that were not renewed in time, or have been renewed for too long.
func (l *lentLeases) expire() {
	var expired []string
	l.mu.Lock()
	for id, lent := range l.byID {
		if time.Since(lent.renewedAt) > l.timeout || time.Since(lent.lentAt) > maxLentTime {
			expired = append(expired, id)
		}
	}
	l.mu.Unlock()
	l.release(expired)
}

func (l *lentLeases) release(ids []string) {
	for _, id := range ids {
		l.mu.Lock()
		lent := l.byID[id]
		delete(l.byID, id)
		l.mu.Unlock()
		if lent != nil {
			lent.Release() // which may remove files, and so is done without the lock
		}
	}
}

// borrowedLeases has the leases that other nodes keep for this node's queries. It is safe for concurrent use.
type borrowedLeases struct {
	mu      sync.Mutex
	byOwner map[Member][]borrowedLease
}

// borrowedLease is an owner's lease, which is needed for as long as the replica's lease is open.
type borrowedLease struct {
	id      string
	replica *table.Replica
	local   *table.Lease
}

func (b *borrowedLeases) add(owner Member, lease borrowedLease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byOwner == nil {
		b.byOwner = map[Member][]borrowedLease{}
	}
	b.byOwner[owner] = append(b.byOwner[owner], lease)
}

// leasesCaller makes the leases call.
type leasesCaller func(ctx context.Context, owner Member, q leasesQuestion) (leasesAnswer, error)

// renew makes one call to each owner, and waits for them all.
func (b *borrowedLeases) renew(ctx context.Context, call leasesCaller) {
	b.mu.Lock()
	byOwner := b.byOwner
	b.byOwner = nil
	b.mu.Unlock()

	var calling sync.WaitGroup
	for owner, leases := range byOwner {
		calling.Go(func() { b.renewAt(ctx, call, owner, leases) })
	}
	calling.Wait()
}

func (b *borrowedLeases) renewAt(ctx context.Context, call leasesCaller, owner Member, leases []borrowedLease) {
	var q leasesQuestion
	var inUse []borrowedLease
	for _, lease := range leases {
		if lease.local.IsReleased() {
			q.Release = append(q.Release, lease.id)
		} else {
			q.Renew = append(q.Renew, lease.id)
			inUse = append(inUse, lease)
		}
	}
	// If the call fails, the next beat renews again, and the leases that were to be released time out.
	answer, _ := call(ctx, owner, q)
	for _, lease := range inUse {
		if slices.Contains(answer.Revoked, lease.id) {
			lease.replica.Erase(lease.local.Snapshot.ID)
		}
		b.add(owner, lease)
	}
}

// renewAndExpireLeases renews this node's leases at other nodes, and expires theirs here.
func (n *Node) renewAndExpireLeases(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	n.borrowed.renew(ctx, func(ctx context.Context, owner Member, q leasesQuestion) (leasesAnswer, error) {
		return ask[leasesAnswer](ctx, n.peers, owner, leasesCall, q)
	})
	n.lent.expire()
}
