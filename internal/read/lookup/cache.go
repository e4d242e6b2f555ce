package lookup

import (
	"math"
	"math/rand/v2"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// The cache's keys name what never changes. A schema belongs to one table, and after a
// change of schema the old entries age out.

type rowKey struct {
	schema *schema.Schema
	seq    uint64
}

// cacheKey names a chunk's hash list, or a table's key layout.
type cacheKey struct {
	schema *schema.Schema
	// options say which columns make the key, and in what order. A reload gives an open table others.
	options *table.Options
	// id is a chunk's if columns is set, or else zero.
	id      uint64
	columns int
}

// cached holds one of its fields.
type cached struct {
	hashes    []hashEntry
	keyLayout *keyLayout
}

const (
	// entryBytes is the memory of an entry in a map, beside what it points to.
	entryBytes = 64
	// A full cache takes one in so many of the rows that it is offered. A row that is
	// wanted often is soon taken, and those that are wanted once push few others out.
	admitOneIn = 16
)

func (c cached) bytes() int64 {
	const listBytes, columnBytes = 192, 160
	if c.keyLayout != nil {
		return int64(entryBytes + listBytes + columnBytes*c.keyLayout.columns.Type().Columns())
	}
	return int64(entryBytes + listBytes + hashEntryBytes*len(c.hashes))
}

// cache holds rows, hash lists and key layouts within one limit.
//
// The last two are costly to make, so they may take most of it, and the one that was used longest ago goes first.
// Rows have the rest. They are cheap to read again, so any may go, and a hit writes nothing.
type cache struct {
	limit, listLimit int64

	listsMu sync.Mutex // is taken before rowsMu
	lists   *simplelru.LRU[cacheKey, cached]

	rowsMu sync.RWMutex
	rows   map[rowKey]*Row
	// listBytes changes only under both locks.
	rowBytes, listBytes int64
}

func newCache(limit int64) *cache {
	c := &cache{limit: limit, listLimit: limit - limit/4, rows: map[rowKey]*Row{}}
	// It fails only for a size below 1.
	c.lists, _ = simplelru.NewLRU(math.MaxInt, func(_ cacheKey, old cached) { c.listBytes -= old.bytes() })
	return c
}

func (c *cache) get(key cacheKey) cached {
	c.listsMu.Lock()
	defer c.listsMu.Unlock()
	found, _ := c.lists.Get(key)
	return found
}

func (c *cache) add(key cacheKey, value cached) {
	c.listsMu.Lock()
	defer c.listsMu.Unlock()
	if value.bytes() > c.listLimit || c.lists.Contains(key) {
		return
	}
	c.rowsMu.Lock()
	defer c.rowsMu.Unlock()
	c.lists.Add(key, value)
	c.listBytes += value.bytes()
	for c.listBytes > c.listLimit {
		c.lists.RemoveOldest()
	}
	c.dropRowsLocked(0)
}

// fillRows gives the matches those of their rows that are cached, and counts the others.
func (c *cache) fillRows(s *schema.Schema, matches []Match, onlyOwn bool) (missing int) {
	c.rowsMu.RLock()
	defer c.rowsMu.RUnlock()
	for _, m := range matches {
		for i, seq := range m.seqs {
			if row := c.rows[rowKey{s, seq}]; row != nil && (onlyOwn || row.hasSystemColumns(s)) {
				m.Rows[i] = row
			} else {
				missing++
			}
		}
	}
	return missing
}

// offerRow may add a row.
func (c *cache) offerRow(key rowKey, row *Row) {
	bytes := entryBytes + row.Bytes()
	c.rowsMu.RLock()
	isFull := c.listBytes+c.rowBytes+bytes > c.limit
	c.rowsMu.RUnlock()
	if isFull && rand.N(admitOneIn) != 0 {
		return
	}
	c.rowsMu.Lock()
	defer c.rowsMu.Unlock()
	if earlier := c.rows[key]; earlier != nil { // which may lack the system columns
		delete(c.rows, key)
		c.rowBytes -= entryBytes + earlier.Bytes()
	}
	if c.listBytes+bytes <= c.limit {
		c.dropRowsLocked(bytes)
		c.rows[key] = row
		c.rowBytes += bytes
	}
}

// dropRowsLocked drops rows, in a map's random order, until there is room for so many bytes.
func (c *cache) dropRowsLocked(room int64) {
	if c.listBytes+c.rowBytes+room <= c.limit {
		return
	}
	for key, row := range c.rows {
		delete(c.rows, key)
		c.rowBytes -= entryBytes + row.Bytes()
		if c.listBytes+c.rowBytes+room <= c.limit {
			return
		}
	}
}
