package table

import (
	"sync"

	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// sharedIndex lets readers use the writer's index. That runs ahead of the last
// commit, so a reader steps back from a winner that is not committed yet.
type sharedIndex struct {
	mu    sync.RWMutex    // the writer holds it to change what follows, and the index
	index *keyindex.Index // nil while there is none, or it is being filled
	// displaced holds, for each seq from first on, the seq that it took its key from.
	first     uint64
	displaced []uint64
}

// publish offers an index that is level with the commit whose next seq is first.
func (s *sharedIndex) publish(index *keyindex.Index, first uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index, s.first, s.displaced = index, first, nil
}

// Finder gives the winners of keys at one commit.
type Finder struct {
	Snapshot *Snapshot
	shared   *sharedIndex
}

// Finder returns one for the last commit, or false while the index is being
// rebuilt. Ingest waits until it is closed, so do no I/O before that.
func (t *Table) Finder() (Finder, bool) {
	t.shared.mu.RLock()
	if t.shared.index == nil {
		t.shared.mu.RUnlock()
		return Finder{}, false
	}
	return Finder{t.Head(), &t.shared}, true
}

// HasRow reports whether the last commit has a live row with the canonical key.
// It reports false while the table has no index.
func (t *Table) HasRow(key []byte) bool {
	finder, ok := t.Finder()
	if !ok {
		return false
	}
	defer finder.Close()
	return finder.Find(key) != 0
}

// Find returns the seq of the live row with the canonical key, or zero.
func (f Finder) Find(key []byte) uint64 {
	e, _ := f.shared.index.Get(f.shared.index.Hash(key))
	if e.Seq < f.Snapshot.NextSeq {
		if e.Deleted {
			return 0
		}
		return e.Seq
	}
	seq := e.Seq
	for seq >= f.Snapshot.NextSeq {
		seq = f.shared.displaced[seq-f.shared.first]
	}
	for _, p := range f.Snapshot.Lists[Live].Parts {
		if p.Seqs.Contains(seq) {
			return seq
		}
	}
	return 0
}

// Close lets ingest go on.
func (f Finder) Close() { f.shared.mu.RUnlock() }
