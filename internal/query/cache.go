package query

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// cache holds values up to a number of bytes, and drops first those that were used longest ago.
// It is safe for concurrent use.
type cache[K comparable, V any] struct {
	limit int64

	mu      sync.Mutex
	entries *simplelru.LRU[K, sized[V]]
	bytes   int64
}

type sized[V any] struct {
	value V
	// bytes includes extra, which is what the value has gained since it was added.
	bytes, extra int64
}

func newCache[K comparable, V any](limit int64) *cache[K, V] {
	c := &cache[K, V]{limit: limit}
	// It fails only for a size below 1.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, old sized[V]) { c.bytes -= old.bytes })
	return c
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.entries.Get(key)
	return entry.value, ok
}

// add leaves out a value that would take more than a quarter of the cache.
func (c *cache[K, V]) add(key K, value V, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addLocked(key, sized[V]{value: value, bytes: int64(bytes)})
}

// setExtra says how much more memory the key's value now takes than when it was added.
func (c *cache[K, V]) setExtra(key K, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.entries.Peek(key); ok {
		c.addLocked(key, sized[V]{old.value, old.bytes - old.extra + int64(bytes), int64(bytes)})
	}
}

func (c *cache[K, V]) addLocked(key K, entry sized[V]) {
	c.entries.Remove(key)
	if entry.bytes > c.limit/4 {
		return
	}
	c.entries.Add(key, entry)
	c.bytes += entry.bytes
	for c.bytes > c.limit {
		c.entries.RemoveOldest()
	}
}

// removeIf calls isDue without the lock held.
func (c *cache[K, V]) removeIf(isDue func(V) bool) {
	c.mu.Lock()
	keys, entries := c.entries.Keys(), c.entries.Values()
	c.mu.Unlock()
	for i, entry := range entries {
		if isDue(entry.value) {
			c.mu.Lock()
			c.entries.Remove(keys[i])
			c.mu.Unlock()
		}
	}
}
