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

type layoutKey struct {
	schema *schema.Schema
	// options say which columns make the key, and in what order. A reload gives an open table others.
	options *table.Options
}

const (
	// entryBytes is the memory of an entry in a map, beside what it points to.
	entryBytes = 64
	// A full cache takes one in so many of the rows that it is offered. A row that is
	// wanted often is soon taken, and those that are wanted once push few others out.
	admitOneIn = 16
)

func (k *keyLayout) bytes() int64 {
	const layoutBytes, columnBytes = 192, 160
	return int64(entryBytes + layoutBytes + columnBytes*k.columns.Type().Columns())
}

// cache holds rows and key layouts within one limit.
//
// Every lookup needs its table's layout, so those may take most of it, and the one that was used longest ago goes
// first. Rows have the rest. They are cheap to read again, so any may go, and a hit writes nothing.
type cache struct {
	limit, layoutLimit int64

	layoutsMu sync.Mutex // is taken before rowsMu
	layouts   *simplelru.LRU[layoutKey, *keyLayout]

	rowsMu sync.RWMutex
	rows   map[rowKey]*Row
	// layoutBytes changes only under both locks.
	rowBytes, layoutBytes int64
}

func newCache(limit int64) *cache {
	c := &cache{limit: limit, layoutLimit: limit - limit/4, rows: map[rowKey]*Row{}}
	// It fails only for a size below 1.
	c.layouts, _ = simplelru.NewLRU(math.MaxInt, func(_ layoutKey, old *keyLayout) { c.layoutBytes -= old.bytes() })
	return c
}

// layout returns a cached layout, or nil.
func (c *cache) layout(key layoutKey) *keyLayout {
	c.layoutsMu.Lock()
	defer c.layoutsMu.Unlock()
	found, _ := c.layouts.Get(key)
	return found
}

func (c *cache) addLayout(key layoutKey, layout *keyLayout) {
	c.layoutsMu.Lock()
	defer c.layoutsMu.Unlock()
	if layout.bytes() > c.layoutLimit || c.layouts.Contains(key) {
		return
	}
	c.rowsMu.Lock()
	defer c.rowsMu.Unlock()
	c.layouts.Add(key, layout)
	c.layoutBytes += layout.bytes()
	for c.layoutBytes > c.layoutLimit {
		c.layouts.RemoveOldest()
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
	isFull := c.layoutBytes+c.rowBytes+bytes > c.limit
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
	if c.layoutBytes+bytes <= c.limit {
		c.dropRowsLocked(bytes)
		c.rows[key] = row
		c.rowBytes += bytes
	}
}

// dropRowsLocked drops rows, in a map's random order, until there is room for so many bytes.
func (c *cache) dropRowsLocked(room int64) {
	if c.layoutBytes+c.rowBytes+room <= c.limit {
		return
	}
	for key, row := range c.rows {
		delete(c.rows, key)
		c.rowBytes -= entryBytes + row.Bytes()
		if c.layoutBytes+c.rowBytes+room <= c.limit {
			return
		}
	}
}
