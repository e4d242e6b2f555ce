// Package table keeps a table's commits, snapshots and upkeep. It knows
// nothing of where records come from, nor of who reads them.
//
// The index and the bitmaps speak of seqs, never of files. So upkeep replaces
// chunks beside ingest, with nothing to remap and no conflict to resolve.
package table

import (
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// Options are a table's settings.
type Options struct {
	// OrderBy names the column that orders a key's records, if any.
	OrderBy string
	// Rule says which of them wins.
	Rule keyindex.Rule
	// Key and Prefix name the columns that the settings give for the key, and for lookups by a part of it.
	Key, Prefix []string
	// BloomColumns names the columns that get bloom filters.
	BloomColumns []string
	// History is how long a snapshot stays readable after it stops being current.
	History time.Duration
	// LogRetention is how long a keyed table keeps its log and its deleted keys.
	LogRetention time.Duration
	// Retention is how long an append table keeps its rows, and any table its
	// rejects. Zero means for good.
	Retention time.Duration
	// MaxSnapshots is how many snapshots the log view lists.
	MaxSnapshots int

	eraseWithin time.Duration // see ErasingWithin
}

// Table is one table's history on disk. Any number of goroutines may read it,
// while one Writer ingests and one call of Upkeep runs.
type Table struct {
	name, uuid string
	dir        string
	fs         disk.FS
	now        func() time.Time
	options    Options
	remote     Remote // nil if every chunk is local
	cache      *cache
	recent     *rowCache

	head      atomic.Pointer[Snapshot]
	nextChunk atomic.Uint64
	// forgotten is the highest seq of a delete that has passed its retention.
	forgotten atomic.Uint64
	// stuckMillis is since when a file has been waiting for its removal, or zero.
	stuckMillis atomic.Int64
	shared      sharedIndex
	replayed    *lru.Cache[uint64, *Snapshot]

	// The locks are taken in this order.
	replacing  sync.Mutex // held from choosing chunks to replace until the commit
	committing sync.Mutex
	// ranOutOfRoom is the last rewrite that filled the disk. It is guarded by replacing.
	ranOutOfRoom shortage
	// unwanted are the files to remove after the next commit. It is guarded by committing.
	unwanted []string

	mu      sync.RWMutex // guards what follows, and is never held for I/O
	history history
	files   map[uint64]*file // every chunk of a readable snapshot, by id
	changed chan struct{}    // is closed and replaced by each commit
	closed  bool
}

// Name returns the table's name.
func (t *Table) Name() string { return t.name }

// UUID returns the table's identity, which lasts as long as its directory.
func (t *Table) UUID() string { return t.uuid }

// Options returns the table's settings.
func (t *Table) Options() *Options { return &t.options }

// Head returns the current snapshot.
func (t *Table) Head() *Snapshot { return t.head.Load() }

func (t *Table) announceLocked() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// Close ends a table that this process no longer keeps. Its readers get
// ErrClosed. No writer or upkeep may be running.
func (t *Table) Close() {
	t.KeepLocal()
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.files)
	t.closed = true
	t.announceLocked()
}
