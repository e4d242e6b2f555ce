package table

import (
	"maps"
	"slices"

	"github.com/frazil-io/frazil/internal/failure"
)

// ErrNoSnapshot means that a snapshot has expired, or never was.
var ErrNoSnapshot = failure.New(failure.Gone, "no such snapshot")

// history holds every retained snapshot, as a base and the commits after it.
//
// Three commit numbers in each header say how far back it reaches. Commits up
// to Folded belong in the base. Snapshots from Oldest on keep their files. The
// log view lists those from LogOldest on. Folded is the least of the three.
type history struct {
	// past holds the headers from before the base that the base's snapshot
	// lists. They let each retained snapshot describe itself as it first did.
	past    []*Header
	base    *Snapshot
	commits []*commit
	// held has snapshots to replay from, by number, ever sparser with age.
	held map[uint64]*Snapshot
}

const (
	// Every view lists its newest snapshots, all of them.
	listedInFull = 200
	// Each doubling of age has half this many snapshots listed, or held.
	listedDensity = 32
	heldDensity   = 8
)

// survives thins commits out by age: the more zeros a number ends in, the
// longer it lasts. One that has gone never comes back.
func survives(n, newest, density uint64) bool { return newest-n < density*(n&-n) }

func (h *history) add(c *commit, next *Snapshot) {
	newest := number(next.ID)
	h.commits = append(h.commits, c)
	h.held[newest] = next
	maps.DeleteFunc(h.held, func(n uint64, _ *Snapshot) bool { return !survives(n, newest, heldDensity) })
}

// since returns the commits after number n, which is the base's or later.
func (h *history) since(n uint64) []*commit { return h.commits[n-number(h.base.ID):] }

// headers returns those of the headers up to the newest for which keep is true.
func (h *history) headers(newest *Header, keep func(n uint64) bool) []*Header {
	var out []*Header
	add := func(header *Header) {
		if header.ID <= newest.ID && keep(number(header.ID)) {
			out = append(out, header)
		}
	}
	for _, header := range h.past {
		add(header)
	}
	add(h.base.Header)
	for _, c := range h.commits {
		add(c.header)
	}
	return out
}

// lists reports whether the view, at this commit, lists the one numbered n.
// The log is never thinned, because streams walk its parent chain.
func (h *Header) lists(v Namespace, n uint64) bool {
	if v == Log {
		return n >= h.LogOldest
	}
	newest := number(h.ID)
	return n >= h.Oldest && (newest-n < listedInFull || survives(n, newest, listedDensity))
}

// Listed returns the headers of the snapshots that the view offers for time
// travel when s is current, oldest first and ending with that of s. The answer
// never changes while s is retained.
func (t *Table) Listed(s *Snapshot, v Namespace) ([]*Header, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if s.ID < t.history.base.ID {
		return nil, ErrNoSnapshot
	}
	return t.history.headers(s.Header, func(n uint64) bool { return s.lists(v, n) }), nil
}

// At returns the snapshot at the commit with the id.
func (t *Table) At(id uint64) (*Snapshot, error) {
	s, err := t.AtOrAfter(id)
	if err == nil && s.ID != id {
		return nil, ErrNoSnapshot
	}
	return s, err
}

// AtOrAfter is At, but gives the oldest retained snapshot in place of one that
// has expired. Whatever an expired commit made and is still in use, such as a
// set of dead rows, is in that snapshot.
func (t *Table) AtOrAfter(id uint64) (*Snapshot, error) { return t.numbered(number(id)) }

func (t *Table) numbered(n uint64) (*Snapshot, error) {
	t.mu.RLock()
	s := t.history.base
	n = max(n, number(s.ID))
	for at, held := range t.history.held {
		if at <= n && held.ID > s.ID {
			s = held
		}
	}
	commits := t.history.since(number(s.ID))
	t.mu.RUnlock()

	switch steps := n - number(s.ID); {
	case steps == 0:
		return s, nil
	case steps > uint64(len(commits)):
		return nil, ErrNoSnapshot
	default:
		commits = commits[:steps]
	}
	if s, ok := t.replayed.Get(n); ok {
		return s, nil
	}
	for _, c := range commits {
		s, _ = s.apply(c)
	}
	t.replayed.Add(n, s)
	return s, nil
}

// rebased returns the history with base, a retained snapshot, as its base.
func (h *history) rebased(base *Snapshot) history {
	n := number(base.ID)
	held := maps.Clone(h.held)
	maps.DeleteFunc(held, func(at uint64, _ *Snapshot) bool { return at <= n })
	return history{
		past:    h.headers(base.Header, func(p uint64) bool { return p < n && (base.lists(Live, p) || base.lists(Log, p)) }),
		base:    base,
		commits: slices.Clone(h.since(n)),
		held:    held,
	}
}

// Moment names a snapshot by its id, or else by a time at which it was current.
// The zero Moment is now.
type Moment struct {
	ID     uint64
	Millis int64
}

// AtMoment returns the snapshot of the moment, if it still has its files.
func (t *Table) AtMoment(at Moment) (*Snapshot, error) {
	head := t.Head()
	if at == (Moment{}) {
		return head, nil
	}
	if at.ID == 0 {
		t.mu.RLock()
		for _, h := range t.history.headers(head.Header, func(uint64) bool { return true }) {
			if h.Millis <= at.Millis {
				at.ID = h.ID
			} else if h.Cause == Restore && h.Parent == at.ID {
				at.ID = 0 // commits between the roll and the restore may be lost
			}
		}
		t.mu.RUnlock()
	}
	if number(at.ID) < head.Oldest {
		return nil, ErrNoSnapshot
	}
	return t.At(at.ID)
}
