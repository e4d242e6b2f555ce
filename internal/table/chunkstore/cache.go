package chunkstore

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

// Cache bounds the local files of the chunks that have a remote copy. Many stores share one.
type Cache struct {
	limitBytes int64
	// encoding is for encoding dropped chunks again.
	encoding tasks.Turns

	mu    sync.Mutex
	files *simplelru.LRU[*file, struct{}]
	// heldBytes is the size of files, and reservedBytes the size of the downloads that range readers have begun.
	heldBytes, reservedBytes int64
	// readers counts the range readers of each file. Removing a file that is open
	// would free no disk, so one that has readers is not evicted.
	readers map[*file]int
}

// NewCache returns an empty cache.
func NewCache(limitBytes int64) *Cache {
	c := &Cache{limitBytes: limitBytes, encoding: tasks.NewTurns(maxEncoding), readers: map[*file]int{}}
	// It fails only for a size below 1.
	c.files, _ = simplelru.NewLRU(math.MaxInt, func(f *file, _ struct{}) { c.heldBytes -= f.chunk.Bytes })
	return c
}

// LimitBytes returns how much the cache may hold.
func (c *Cache) LimitBytes() int64 { return c.limitBytes }

func (c *Cache) add(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addLocked(f)
}

func (c *Cache) addLocked(f *file) {
	if !c.files.Contains(f) && !f.absent.Load() {
		c.files.Add(f, struct{}{})
		c.heldBytes += f.chunk.Bytes
	}
	c.evictLocked()
}

// evictLocked removes the least recently used files that have no range reader, until the rest fit.
func (c *Cache) evictLocked() {
	for unseen := c.files.Len(); unseen > 0 && c.heldBytes+c.reservedBytes > c.limitBytes; unseen-- {
		oldest, _, _ := c.files.GetOldest()
		if c.readers[oldest] > 0 {
			c.files.Get(oldest) // which makes it the newest
			continue
		}
		// Anyone else who has the file open can go on reading it.
		c.files.Remove(oldest)
		oldest.section.Store(nil)
		oldest.absent.Store(TryRemove(oldest.store.config.FS, oldest.path()))
	}
}

// reserve makes room for a download of the file, and reports whether it could. If so, the
// caller must call unreserve. It asks the disk too, which may be smaller than the limit.
func (c *Cache) reserve(f *file) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	reserved := c.reservedBytes + f.chunk.Bytes
	notEvictable := reserved
	for open := range c.readers {
		if c.files.Contains(open) {
			notEvictable += open.chunk.Bytes
		}
	}
	toEvict := max(c.heldBytes+reserved-c.limitBytes, 0)
	if notEvictable > c.limitBytes || !disk.HasSpare(f.store.config.Dir, reserved-toEvict) {
		return false
	}
	c.reservedBytes = reserved
	c.evictLocked()
	return true
}

// unreserve ends a reservation, and adds the file if it was downloaded.
func (c *Cache) unreserve(f *file, downloaded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reservedBytes -= f.chunk.Bytes
	if downloaded {
		c.addLocked(f)
	}
}

func (c *Cache) addReader(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readers[f]++
}

func (c *Cache) removeReader(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readers[f]--
	if c.readers[f] == 0 {
		delete(c.readers, f)
		c.evictLocked()
	}
}

// touch makes the file the most recently used.
func (c *Cache) touch(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files.Get(f)
}

// remove takes the file out of the cache's account, and leaves it on disk.
func (c *Cache) remove(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files.Remove(f)
}
