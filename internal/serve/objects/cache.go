package objects

import (
	"hash/crc32"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"
)

// rendered is a file's bytes, which nobody may change.
type rendered struct {
	bytes    []byte
	checksum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// cache keeps the rendered files that were used last, by URL, within a limit.
//
// It keeps their sizes apart, and for longer. A new manifest states the size of
// every delete file in it, and most of those no reader asks for again.
type cache struct {
	renders singleflight.Group // one at a time for each URL

	mu    sync.Mutex
	files *simplelru.LRU[string, rendered]
	sizes *simplelru.LRU[string, int64]
	held  int64 // the cost of the files
	limit int64
}

const (
	// entryBytes is about what an entry costs beside its file: its URL and its links.
	entryBytes = 256
	// One part in sizesShare of the limit is for sizes.
	sizesShare = 16
)

func newCache(limit int64) *cache {
	c := &cache{limit: limit - limit/sizesShare}
	// NewLRU fails only for a count below 1.
	c.files, _ = simplelru.NewLRU(math.MaxInt, func(_ string, r rendered) { c.held -= r.cost() })
	c.sizes, _ = simplelru.NewLRU[string, int64](max(1, int(limit/sizesShare/entryBytes)), nil)
	return c
}

func (r rendered) cost() int64 { return int64(cap(r.bytes)) + entryBytes }

// get returns the file at the URL, and calls render if it does not have it.
func (c *cache) get(url string, render func() ([]byte, error)) (rendered, error) {
	r, err, _ := c.renders.Do(url, func() (any, error) {
		c.mu.Lock()
		r, ok := c.files.Get(url)
		c.mu.Unlock()
		if ok {
			return r, nil
		}
		bytes, err := render()
		if err != nil {
			return rendered{}, err
		}
		r = rendered{bytes, crc32.Checksum(bytes, castagnoli)}
		c.add(url, r)
		return r, nil
	})
	return r.(rendered), err
}

// size is get for the length alone.
func (c *cache) size(url string, render func() ([]byte, error)) (int64, error) {
	c.mu.Lock()
	size, ok := c.sizes.Get(url)
	c.mu.Unlock()
	if ok {
		return size, nil
	}
	r, err := c.get(url, render)
	return int64(len(r.bytes)), err
}

func (c *cache) add(url string, r rendered) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sizes.Add(url, int64(len(r.bytes)))
	if r.cost() > c.limit {
		return
	}
	c.files.Add(url, r)
	c.held += r.cost()
	for c.held > c.limit {
		c.files.RemoveOldest()
	}
}

func (c *cache) heldBytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held
}
