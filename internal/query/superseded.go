package query

import (
	"math"
	"slices"
	"sync"
	"weak"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

const (
	// maxBitmapBytes bounds olderBitmaps. It is enough for about 64M rows.
	maxBitmapBytes = 8 << 20
	// bitmapOverheadBytes is about what the cache takes for each bitmap, beside its bits.
	bitmapOverheadBytes = 256
)

// olderBitmaps keeps the bitmap of each part's older superseded rows, which seldom change, and
// which take milliseconds to find in a large table. Its keys name values that never change, so
// it has nothing to invalidate, and serves all engines of the process.
var olderBitmaps = newBitmapCache()

type bitmapCache struct {
	mu      sync.Mutex
	bitmaps *simplelru.LRU[bitmapKey, []byte]
	bytes   int
}

// bitmapKey names a set of a chunk's rows. The pointer is weak so that the chunk's statistics do not outlive erasure.
type bitmapKey struct {
	chunk weak.Pointer[chunk.Chunk]
	setAt uint64
	rows  int64
}

func newBitmapCache() *bitmapCache {
	c := &bitmapCache{}
	// It fails only for a size below 1.
	c.bitmaps, _ = simplelru.NewLRU(math.MaxInt, func(_ bitmapKey, bits []byte) {
		c.bytes -= len(bits) + bitmapOverheadBytes
	})
	return c
}

func (c *bitmapCache) get(p table.Part) []byte {
	key := bitmapKey{weak.Make(p.Chunk), p.Older.At, p.Older.Seqs.Len()}
	c.mu.Lock()
	bits, ok := c.bitmaps.Get(key)
	c.mu.Unlock()
	if ok {
		return bits
	}
	bits = setBits(make([]byte, (p.Rows+7)/8), p, p.Older)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.bitmaps.Contains(key) {
		c.bitmaps.Add(key, bits)
		c.bytes += len(bits) + bitmapOverheadBytes
	}
	for c.bytes > maxBitmapBytes {
		c.bitmaps.RemoveOldest()
	}
	return bits
}

// supersededBits has a bit for each row of the part, set if the row is superseded. The caller must not change it.
func supersededBits(p table.Part) []byte {
	switch {
	case p.SupersededRows() == 0:
		return nil
	case p.Recent.Seqs.IsZero():
		return olderBitmaps.get(p)
	default:
		return setBits(slices.Clone(olderBitmaps.get(p)), p, p.Recent)
	}
}

func setBits(bits []byte, p table.Part, set table.SupersededSet) []byte {
	for _, position := range p.Seqs.Positions(set.Seqs) {
		bits[position/8] |= 1 << (position % 8)
	}
	return bits
}
