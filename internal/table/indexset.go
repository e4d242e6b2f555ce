package table

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// defaultIndexMemory is the value indexes' share of the default memory_limit.
const defaultIndexMemory = 64 << 20

// indexSet has the value indexes that a table's settings give its current snapshot. It is safe for concurrent use.
// Type indexKeeper builds and merges them.
type indexSet struct {
	table *Reader
	// config is that of each index, but for its identity.
	config valueindex.Config

	// current is the catalog of the current snapshot, unless that has just changed. other is the last of any other.
	current, other atomic.Pointer[indexCatalog]
	liveRows       liveRowsCache

	mu       sync.Mutex // is held to make a catalog, and guards what follows
	indexes  map[uint64]*keptIndex
	isClosed bool
}

// catalogOf returns the catalog of a snapshot.
func (set *indexSet) catalogOf(s *Snapshot) *indexCatalog {
	options := set.table.Options()
	if c := set.current.Load(); c.describes(s, options) {
		return c
	}
	if c := set.follow(); c.describes(s, options) {
		return c
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	c := set.other.Load()
	if !c.describes(s, options) {
		c = newIndexCatalog(set.table.UUID(), s, options)
		for i := range c.entries {
			c.entries[i].index = set.indexes[c.entries[i].identity]
		}
		set.other.Store(c)
	}
	return c
}

// follow returns the catalog of the current snapshot. If that has changed, it first adds the
// new indexes, which are empty, and removes those that it no longer has.
func (set *indexSet) follow() *indexCatalog {
	set.mu.Lock()
	defer set.mu.Unlock()
	head, options := set.table.Head(), set.table.Options()
	if c := set.current.Load(); c.describes(head, options) {
		return c
	}
	c, next := newIndexCatalog(set.table.UUID(), head, options), map[uint64]*keptIndex{}
	for i := range c.entries {
		e := &c.entries[i]
		if set.isClosed {
			break
		}
		if next[e.identity] == nil { // two entries of the setting may name one path
			next[e.identity] = set.indexes[e.identity]
		}
		if next[e.identity] == nil {
			next[e.identity] = newKeptIndex(set.config, e.identity)
		}
		e.index = next[e.identity]
	}
	for identity, x := range set.indexes {
		if next[identity] == nil {
			x.close(false)
		}
	}
	set.indexes = next
	set.other.Store(set.current.Swap(c))
	return c
}

// load takes over the files of an earlier process, and removes those that no index has a use for.
func (set *indexSet) load() error {
	names, err := set.config.FS.List(set.config.Dir)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, valueindex.Suffix) })
	if len(names) == 0 {
		return nil
	}
	for _, e := range set.follow().entries {
		if slices.ContainsFunc(names, e.index.OwnsFile) {
			e.index.Load(names, set.table.Head().ID)
			e.index.isAskedFor.Store(true)
			names = slices.DeleteFunc(names, e.index.OwnsFile)
		}
	}
	for _, name := range names {
		set.config.Remove(filepath.Join(set.config.Dir, name))
	}
	return nil
}

// close gives up the indexes' memory. Their files stay for the next load.
func (set *indexSet) close() {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, x := range set.indexes {
		x.close(true)
	}
	set.indexes, set.isClosed = nil, true
	set.liveRows.close()
}
