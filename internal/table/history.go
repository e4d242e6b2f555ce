package table

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// History has every retained snapshot of a table. The type timeline says where they are, and the
// type horizons how far back they reach. It is safe for concurrent use.
type History struct {
	head atomic.Pointer[Snapshot]
	// replayed has the snapshots that were last made by replaying commits, by number.
	replayed *lru.Cache[uint64, *Snapshot]

	mu   sync.RWMutex // guards what follows, and is never held for I/O
	line timeline
	// replayFrom has snapshots to start a replay from, by number. The older they are, the fewer.
	replayFrom map[uint64]*Snapshot
	changed    chan struct{} // is closed and replaced by each commit
	closed     bool
}

// newHistory returns the history of a timeline that has no recent commits.
func newHistory(line timeline) *History {
	h := &History{line: line, replayFrom: map[uint64]*Snapshot{}, changed: make(chan struct{})}
	h.replayed, _ = lru.New[uint64, *Snapshot](4) // fails only for a size below 1
	h.head.Store(line.latest)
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

func (h *History) timeline() timeline {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.line
}

// readTimeline calls read. If that fails while expiry moves the base, and so removes files, it tries again.
func readTimeline[T any](h *History, read func(timeline) (T, error)) (T, error) {
	for {
		line := h.timeline()
		result, err := read(line)
		if err == nil || h.timeline().base == line.base {
			return result, err
		}
	}
}

// addCommit makes next, which is the result of c, the current snapshot.
func (h *History) addCommit(c *commit, next *Snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	newest := number(next.ID)
	h.line.recent = append(h.line.recent, c)
	h.replayFrom[newest] = next
	maps.DeleteFunc(h.replayFrom, func(n uint64, _ *Snapshot) bool {
		return !survivesThinning(n, newest, replayDensity)
	})
	h.head.Store(next)
	h.announceLocked()
}

// addHistoryFile notes that the first of the recent commits are now in a file, which ends with the checkpoint.
func (h *History) addHistoryFile(file span, end checkpoint) {
	h.mu.Lock()
	defer h.mu.Unlock()
	moved := file.Last - file.First + 1
	if count := len(h.line.files); count >= 2 {
		h.line.archive.forget(h.line.files[count-2].Last) // or a busy table would fill the cache with what nobody reads
	}
	h.line.archive.keepCommits(h.line.recent[:moved:moved])
	h.line.archive.keepCheckpoint(end)
	h.line.files = append(h.line.files, file)
	h.line.latest = end.snapshot
	h.line.recent = slices.Clone(h.line.recent[moved:])
	// Engines are still reading the last few snapshots.
	maps.DeleteFunc(h.replayFrom, func(n uint64, _ *Snapshot) bool { return n+listedInFull < file.Last })
}

// advanceBase notes a later base, and returns the history files that it covers.
func (h *History) advanceBase(to checkpoint) (covered []span) {
	h.mu.Lock()
	defer h.mu.Unlock()
	n := number(to.snapshot.ID)
	kept := h.line.fileWith(n + 1)
	covered = h.line.files[:kept]
	for _, file := range covered {
		h.line.archive.forget(file.Last)
	}
	h.line.archive.forget(number(h.line.base.ID))
	h.line.archive.keepCheckpoint(to)
	h.line.base = to.snapshot
	h.line.files = slices.Clone(h.line.files[kept:])
	maps.DeleteFunc(h.replayFrom, func(at uint64, _ *Snapshot) bool { return at <= n })
	return covered
}

// replaceFirstFile notes that the first history file has been left with these commits.
func (h *History) replaceFirstFile(file span, commits []*commit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.line.archive.keepCommits(commits)
	h.line.files = slices.Concat([]span{file}, h.line.files[1:])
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

// replacedMillis returns when a later commit first changed any chunk of s. If
// that is not known, it returns the time of s, which is earlier.
func (h *History) replacedMillis(s *Snapshot) int64 {
	line := h.timeline()
	if s.ID < line.base.ID {
		return s.Millis
	}
	millis, err := line.firstChangeMillisAfter(number(s.ID))
	if err != nil || millis == 0 {
		return s.Millis
	}
	return millis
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
	return readTimeline(h, func(line timeline) ([]*Header, error) {
		return line.headers(s, func(n uint64) bool { return s.lists(ns, n) })
	})
}

// checkpointAt returns the checkpoint of a retained snapshot, or ErrNoSnapshot.
func (h *History) checkpointAt(s *Snapshot) (checkpoint, error) {
	isListed := func(n uint64) bool { return n < number(s.ID) && (s.lists(Live, n) || s.lists(Log, n)) }
	earlier, err := readTimeline(h, func(line timeline) ([]*Header, error) { return line.headers(s, isListed) })
	return checkpoint{snapshot: s, earlier: earlier}, err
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
	return readTimeline(h, func(line timeline) (*Snapshot, error) {
		n := max(number(id), number(line.base.ID))
		start := line.lastCheckpointUpTo(n)
		s := h.nearestInMemory(start, n)
		if s != nil {
			start = number(s.ID)
		}
		commits, err := line.commitsBetween(start, n)
		if err == nil && s == nil {
			s, err = line.snapshotOfCheckpoint(start)
		}
		if err != nil || len(commits) == 0 {
			return s, err
		}
		for _, c := range commits {
			s, _ = s.apply(c)
		}
		h.replayed.Add(n, s)
		return s, nil
	})
}

// nearestInMemory returns the last snapshot with a number from first to last that needs no replay, or nil.
func (h *History) nearestInMemory(first, last uint64) (nearest *Snapshot) {
	if s, ok := h.replayed.Get(last); ok {
		return s
	}
	consider := func(s *Snapshot) {
		if n := number(s.ID); n >= first && n <= last && (nearest == nil || s.ID > nearest.ID) {
			nearest = s
		}
	}
	for _, s := range h.replayed.Values() {
		consider(s)
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, s := range h.replayFrom {
		consider(s)
	}
	return nearest
}

// Moment names a snapshot by its id, or else by a time at which it was current.
// The zero Moment is now.
type Moment struct {
	ID     uint64
	Millis int64
}

// AtMoment returns the snapshot of the moment, if it still has its files.
func (h *History) AtMoment(at Moment) (s *Snapshot, err error) {
	head := h.Head()
	if at == (Moment{}) {
		return head, nil
	}
	if at.ID == 0 {
		at.ID, err = readTimeline(h, func(line timeline) (uint64, error) { return idAtTime(line, head, at.Millis) })
		if err != nil {
			return nil, err
		}
	}
	if head.hasExpired(at.ID) {
		return nil, ErrNoSnapshot
	}
	return h.At(at.ID)
}

// idAtTime returns the id of the snapshot that was current at a time, or of head if that is earlier.
func idAtTime(line timeline, head *Snapshot, millis int64) (uint64, error) {
	switch {
	case millis >= head.Millis:
		return head.ID, nil
	case millis < line.base.Millis:
		return 0, ErrNoSnapshot
	}
	next, err := line.firstCommitAfterTime(millis)
	switch {
	case err != nil:
		return 0, err
	case next == nil || next.Cause == Restore: // commits between the roll and the restore may be lost
		return 0, ErrNoSnapshot
	default:
		return next.Parent, nil
	}
}

// after returns the snapshot that follows s, and waits for its commit if it must.
// It returns ErrNoSnapshot if s has expired, and ErrNotOwner once the table is closed.
func (h *History) after(ctx context.Context, s *Snapshot) (*Snapshot, error) {
	for {
		h.mu.RLock()
		changed, closed := h.changed, h.closed
		h.mu.RUnlock()
		later, err := readTimeline(h, func(line timeline) ([]*commit, error) {
			if h.Head().hasExpired(s.ID) {
				return nil, ErrNoSnapshot
			}
			return line.commitsAfter(number(s.ID))
		})
		switch {
		case err != nil:
			return nil, err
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

// findDropped returns a chunk of a retained snapshot that can be encoded again, or else ErrNoChunk.
func (h *History) findDropped(id uint64) (*chunk.Chunk, error) {
	oldest, err := h.AtOrAfter(h.Head().Oldest)
	if err != nil {
		return nil, err
	}
	for c := range oldest.chunks() {
		if c.ID == id && c.Encoder != 0 {
			return c, nil
		}
	}
	c, err := readTimeline(h, func(line timeline) (*chunk.Chunk, error) { return line.addedChunk(id) })
	if err == nil && (c.Added <= oldest.ID || c.Encoder == 0) {
		return nil, ErrNoChunk
	}
	return c, err
}
