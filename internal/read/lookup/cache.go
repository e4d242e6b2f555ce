package lookup

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// cacheKey names what never changes: a row, a chunk's hash list, or a table's key layout.
// A schema belongs to one table, and after a change of schema the old entries age out.
type cacheKey struct {
	schema *schema.Schema
	// id is a seq, a chunk's id if columns is set, or else zero.
	id      uint64
	columns int
}

func rowKey(at table.Loaded, seq uint64) cacheKey { return cacheKey{at.Snapshot.Schema, seq, 0} }

// cached holds one of its fields.
type cached struct {
	row       *Row
	hashes    []hashEntry
	keyLayout *keyLayout
}

func (c cached) bytes() int64 {
	const overhead = 256 // of the map, the list and the headers
	if c.row != nil {
		return int64(overhead + len(c.row.Members) + 4*len(c.row.Cuts))
	}
	return int64(overhead + hashEntryBytes*len(c.hashes))
}

// cache drops what was used longest ago.
type cache struct {
	limit int64

	mu      sync.Mutex
	entries *simplelru.LRU[cacheKey, cached]
	held    int64
}

func newCache(limit int64) *cache {
	c := &cache{limit: limit}
	// It fails only for a size below 1.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ cacheKey, old cached) { c.held -= old.bytes() })
	return c
}

func (c *cache) get(key cacheKey) cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, _ := c.entries.Get(key)
	return found
}

func (c *cache) add(key cacheKey, value cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value.bytes() > c.limit || c.entries.Contains(key) {
		return
	}
	c.entries.Add(key, value)
	c.held += value.bytes()
	for c.held > c.limit {
		c.entries.RemoveOldest()
	}
}
