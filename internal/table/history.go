package table

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

// checkpoint is a snapshot in a form that needs no earlier commit. The file `base` holds one.
type checkpoint struct {
	snapshot *Snapshot
	// earlier holds the headers of the earlier snapshots that this one lists. With
	// them, each retained snapshot can describe itself just as it first did.
	earlier []*Header
}

// History has every retained snapshot of a table, as a checkpoint and the commits after it.
// The type horizons says how far back it reaches. It is safe for concurrent use.
type History struct {
	head atomic.Pointer[Snapshot]
	// replayed has the snapshots that were last made by replaying commits, by number.
	replayed *lru.Cache[uint64, *Snapshot]

	mu         sync.RWMutex // guards what follows, and is never held for I/O
	checkpoint checkpoint
	commits    []*commit
	// replayFrom has snapshots to start a replay from, by number. The older they are, the fewer.
	replayFrom map[uint64]*Snapshot
	// logStart is the id of the last commit that started the log anew, or zero if that is in the checkpoint.
	logStart uint64
	changed  chan struct{} // is closed and replaced by each commit
	closed   bool
}

func newHistory(from checkpoint) *History {
	h := &History{checkpoint: from, replayFrom: map[uint64]*Snapshot{}, changed: make(chan struct{})}
	h.replayed, _ = lru.New[uint64, *Snapshot](4) // fails only for a size below 1
	h.head.Store(from.snapshot)
	return h
}

const (
	// Every namespace lists all of its newest snapshots, up to this many.
	listedInFull = 200
	// Older snapshots are thinned out. Each time that their age in commits doubles, half
	// of listedDensity more are listed, and half of replayDensity more are kept in replayFrom.
	listedDensity = 32
	replayDensity = 8
)

// survivesThinning reports whether commit n is kept when the commits up to newest are thinned out by age. The
// more zero bits its number ends in, the longer it is kept. One that has been dropped never comes back.
func survivesThinning(n, newest, density uint64) bool { return newest-n < density*(n&-n) }

// Head returns the current snapshot.
func (h *History) Head() *Snapshot { return h.head.Load() }

// addCommit makes next, which is the result of c, the current snapshot.
func (h *History) addCommit(c *commit, next *Snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	newest := number(next.ID)
	h.commits = append(h.commits, c)
	h.replayFrom[newest] = next
	maps.DeleteFunc(h.replayFrom, func(n uint64, _ *Snapshot) bool {
		return !survivesThinning(n, newest, replayDensity)
	})
	if next.StartsLog() {
		h.logStart = next.ID
	}
	h.head.Store(next)
	h.announceLocked()
}

// endCommits tells anyone who waits for a commit that none will come.
func (h *History) endCommits() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	h.announceLocked()
}

func (h *History) announceLocked() {
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *History) lastLogStart() uint64 {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.logStart
}

// checkpointed returns the checkpoint's snapshot, which is the oldest one.
func (h *History) checkpointed() *Snapshot {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.checkpoint.snapshot
}

// commitsAfter returns the commits after number n, or after the checkpoint if that is later.
func (h *History) commitsAfter(n uint64) []*commit {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.commitsAfterLocked(n)
}

func (h *History) commitsAfterLocked(n uint64) []*commit {
	first := number(h.checkpoint.snapshot.ID)
	return h.commits[max(n, first)-first:]
}

// replacedMillis returns when a later commit first changed any chunk of s. If
// that is not known, it returns the time of s, which is earlier.
func (h *History) replacedMillis(s *Snapshot) int64 {
	later := h.commitsAfter(number(s.ID))
	if len(later) == 0 || later[0].header.Parent != s.ID {
		return s.Millis
	}
	return firstChangeMillis(later, s.Millis)
}

// firstChangeMillis returns the time of the first of the commits that changed a list of chunks, or else otherwise.
func firstChangeMillis(commits []*commit, otherwise int64) int64 {
	for _, c := range commits {
		if c.header.Cause != ExpireSnapshots {
			return c.header.Millis
		}
	}
	return otherwise
}

// headersLocked returns those of the headers up to the newest for whose numbers keep is true.
func (h *History) headersLocked(newest *Header, keep func(n uint64) bool) []*Header {
	var out []*Header
	add := func(header *Header) {
		if header.ID <= newest.ID && keep(number(header.ID)) {
			out = append(out, header)
		}
	}
	for _, header := range h.checkpoint.earlier {
		add(header)
	}
	add(h.checkpoint.snapshot.Header)
	for _, c := range h.commits {
		add(c.header)
	}
	return out
}

// lists reports whether the namespace, at this commit, lists the commit numbered n.
// The log is never thinned out, because an engine's stream follows its chain of parents.
func (h *Header) lists(ns Namespace, n uint64) bool {
	if ns == Log {
		return n >= h.LogOldest
	}
	newest := number(h.ID)
	return n >= h.Oldest && (newest-n < listedInFull || survivesThinning(n, newest, listedDensity))
}

// Listed returns the headers of the snapshots that the namespace offers for time travel when s is
// current, oldest first and ending with the header of s. The answer never changes while s is retained.
func (h *History) Listed(s *Snapshot, ns Namespace) ([]*Header, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if s.ID < h.checkpoint.snapshot.ID {
		return nil, ErrNoSnapshot
	}
	return h.headersLocked(s.Header, func(n uint64) bool { return s.lists(ns, n) }), nil
}

// At returns the snapshot at the commit with the id.
func (h *History) At(id uint64) (*Snapshot, error) {
	s, err := h.AtOrAfter(id)
	if err == nil && s.ID != id {
		return nil, ErrNoSnapshot
	}
	return s, err
}

// AtOrAfter is At, but gives the oldest retained snapshot in place of one that
// has expired. Whatever an expired commit made and is still in use, such as a
// set of superseded rows, is in that snapshot. It takes a commit's number too.
func (h *History) AtOrAfter(id uint64) (*Snapshot, error) {
	h.mu.RLock()
	s := h.checkpoint.snapshot
	n := max(number(id), number(s.ID))
	for at, candidate := range h.replayFrom {
		if at <= n && candidate.ID > s.ID {
			s = candidate
		}
	}
	commits := h.commitsAfterLocked(number(s.ID))
	h.mu.RUnlock()

	steps := n - number(s.ID)
	if steps == 0 {
		return s, nil
	}
	if steps > uint64(len(commits)) {
		return nil, ErrNoSnapshot
	}
	if s, ok := h.replayed.Get(n); ok {
		return s, nil
	}
	for _, c := range commits[:steps] {
		s, _ = s.apply(c)
	}
	h.replayed.Add(n, s)
	return s, nil
}

// Moment names a snapshot by its id, or else by a time at which it was current.
// The zero Moment is now.
type Moment struct {
	ID     uint64
	Millis int64
}

// AtMoment returns the snapshot of the moment, if it still has its files.
func (h *History) AtMoment(at Moment) (*Snapshot, error) {
	head := h.Head()
	if at == (Moment{}) {
		return head, nil
	}
	if at.ID == 0 {
		h.mu.RLock()
		for _, header := range h.headersLocked(head.Header, func(uint64) bool { return true }) {
			if header.Millis <= at.Millis {
				at.ID = header.ID
			} else if header.Cause == Restore && header.Parent == at.ID {
				at.ID = 0 // commits between the roll and the restore may be lost
			}
		}
		h.mu.RUnlock()
	}
	if head.hasExpired(at.ID) {
		return nil, ErrNoSnapshot
	}
	return h.At(at.ID)
}

// after returns the snapshot that follows s, and waits for its commit if it must.
// It returns ErrNoSnapshot if s has expired, and ErrNotOwner once the table is closed.
func (h *History) after(ctx context.Context, s *Snapshot) (*Snapshot, error) {
	for {
		h.mu.RLock()
		expired := h.Head().hasExpired(s.ID)
		later := h.commitsAfterLocked(number(s.ID))
		changed, closed := h.changed, h.closed
		h.mu.RUnlock()
		switch {
		case expired:
			return nil, ErrNoSnapshot
		case len(later) > 0:
			next, _ := s.apply(later[0])
			return next, nil
		case closed:
			return nil, ErrNotOwner
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// checkpointAt returns the checkpoint of a retained snapshot, or ErrNoSnapshot.
func (h *History) checkpointAt(s *Snapshot) (checkpoint, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if s.ID < h.checkpoint.snapshot.ID {
		return checkpoint{}, ErrNoSnapshot
	}
	isListed := func(n uint64) bool { return n < number(s.ID) && (s.lists(Live, n) || s.lists(Log, n)) }
	return checkpoint{snapshot: s, earlier: h.headersLocked(s.Header, isListed)}, nil
}

// advanceCheckpoint drops the commits that a later checkpoint covers.
func (h *History) advanceCheckpoint(to checkpoint) {
	h.mu.Lock()
	defer h.mu.Unlock()
	n := number(to.snapshot.ID)
	h.commits = slices.Clone(h.commitsAfterLocked(n))
	h.checkpoint = to
	maps.DeleteFunc(h.replayFrom, func(at uint64, _ *Snapshot) bool { return at <= n })
}
