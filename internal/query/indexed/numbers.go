package indexed

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Decoding a page costs about as much as reading this many rows from the row store.
	readsPerPage = 512
	// pageLife bounds how long a page holds the values of rows that have been superseded, or erased.
	pageLife = time.Minute
	// slotBytes is about the memory of a slot without its page.
	slotBytes = 160
)

// Numbers holds in memory, by seq, the columns of numbers and times that queries read many scattered rows of.
// The row store decompresses a block for each such row, which would be most of the work of a sum.
//
// A seq's row never changes within a generation, so nothing is ever out of date. A page is loaded once enough reads
// have missed it, and only if there is room. It is safe for concurrent use.
type Numbers struct {
	limit int64

	mu    sync.RWMutex
	slots map[pageKey]*slot
	bytes int64
}

// NewNumbers returns a cache of up to so many bytes. Its owner must call Sweep every few seconds.
func NewNumbers(limit int64) *Numbers { return &Numbers{limit: limit, slots: map[pageKey]*slot{}} }

type pageKey struct {
	table      string // its UUID
	generation uint64
	field      int
	number     uint64
}

type slot struct {
	createdAt time.Time
	page      atomic.Pointer[page]
	// misses counts the reads since the page was last loaded that it did not serve.
	misses atomic.Int64
	bytes  int64 // guarded by the cache's lock
}

// Sweep drops the pages that have had their time. Those that are still in use are soon loaded again.
func (n *Numbers) Sweep(now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.slots, func(_ pageKey, s *slot) bool {
		isDue := now.Sub(s.createdAt) >= pageLife
		if isDue {
			n.bytes -= s.bytes
		}
		return isDue
	})
}

// slot returns nil if there is no room for another.
func (n *Numbers) slot(key pageKey) *slot {
	n.mu.RLock()
	s := n.slots[key]
	n.mu.RUnlock()
	if s != nil {
		return s
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.slots[key] == nil && n.bytes+slotBytes <= n.limit {
		n.slots[key] = &slot{createdAt: time.Now(), bytes: slotBytes}
		n.slots[key].page.Store(emptyPage)
		n.bytes += slotBytes
	}
	return n.slots[key]
}

// Bytes returns how much memory the cache takes.
func (n *Numbers) Bytes() int64 {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.bytes
}

func (n *Numbers) hasRoomForPage() bool { return n.Bytes()+maxPageBytes <= n.limit }

func (n *Numbers) store(key pageKey, s *slot, p *page) {
	n.mu.Lock()
	defer n.mu.Unlock()
	more := slotBytes + int64(len(p.codes)) - s.bytes
	if n.slots[key] == s && n.bytes+more <= n.limit {
		n.bytes += more
		s.bytes += more
		s.page.Store(p)
	}
}
