package table

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// refetchAfter is how long a chunk that was fetched, and evicted again, is read
// where it lies. Many readers of a table that outgrows the cache would otherwise
// fetch a whole chunk for each of its pages.
const refetchAfter = 10 * time.Minute

// cache bounds the local files of the chunks that have a remote copy.
type cache struct {
	limit int64

	mu    sync.Mutex
	files *simplelru.LRU[*file, *Table]
	// held is the size of files, and reserved that of the downloads that leases have begun.
	held, reserved int64
	// pins counts the leases' readers of each file. Removing a file that is open
	// would free no disk, so a pinned one stays.
	pins map[*file]int
}

func newCache(limit int64) *cache {
	c := &cache{limit: limit, pins: map[*file]int{}}
	// It fails only for a size below 1.
	c.files, _ = simplelru.NewLRU(math.MaxInt, func(f *file, _ *Table) { c.held -= f.chunk.Bytes })
	return c
}

func (c *cache) add(f *file, t *Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addLocked(f, t)
}

func (c *cache) addLocked(f *file, t *Table) {
	if !c.files.Contains(f) && !f.absent.Load() {
		c.files.Add(f, t)
		c.held += f.chunk.Bytes
	}
	c.evictLocked()
}

// evictLocked removes the least recently used files that are not pinned, until the rest fit.
func (c *cache) evictLocked() {
	for unseen := c.files.Len(); unseen > 0 && c.held+c.reserved > c.limit; unseen-- {
		oldest, of, _ := c.files.GetOldest()
		if c.pins[oldest] > 0 {
			c.files.Get(oldest) // which makes it the newest
			continue
		}
		// Whoever else has the file open reads on.
		c.files.Remove(oldest)
		oldest.absent.Store(of.tryRemove(of.chunkPath(oldest.chunk.ID)))
	}
}

// reserve makes room for a download into dir, and reports whether it could. If so,
// the caller must call unreserve. A cache may have been given more than the disk has.
func (c *cache) reserve(dir string, bytes int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	needed := c.reserved + bytes
	for f := range c.pins {
		if c.files.Contains(f) {
			needed += f.chunk.Bytes
		}
	}
	evicted := max(c.held+c.reserved+bytes-c.limit, 0)
	if needed > c.limit || !disk.HasSpare(dir, c.reserved+bytes-evicted) {
		return false
	}
	c.reserved += bytes
	c.evictLocked()
	return true
}

// unreserve ends a reservation, and adds the file if its download has made it local.
func (c *cache) unreserve(f *file, t *Table, downloaded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reserved -= f.chunk.Bytes
	if downloaded {
		c.addLocked(f, t)
	}
}

func (c *cache) pin(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pins[f]++
}

func (c *cache) unpin(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pins[f]--
	if c.pins[f] == 0 {
		delete(c.pins, f)
		c.evictLocked()
	}
}

func (c *cache) touch(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files.Get(f)
}

func (c *cache) forget(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files.Remove(f)
}

// Copied says that a chunk has a remote copy, which stays for as long as Chunks
// lists it. Its local file may then go at any time.
func (t *Table) Copied(id uint64) {
	if f := t.file(id); f != nil {
		t.cache.add(f, t)
	}
}

// KeepLocal takes back every Copied, for the files that are still there.
func (t *Table) KeepLocal() {
	for _, f := range t.allFiles() {
		t.cache.forget(f)
	}
}

// Local reports whether a chunk's file is in the data directory.
func (t *Table) Local(id uint64) bool {
	f := t.file(id)
	return f != nil && !f.absent.Load()
}

// fetch replaces a missing or damaged file with its remote copy, and opens it.
// The cache may be over its limit meanwhile. On a full disk it opens the remote
// copy itself, which it checks unless that has been done and recheck is not set.
func (t *Table) fetch(ctx context.Context, f *file, recheck bool) (disk.ReadFile, error) {
	if err := f.lock(ctx); err != nil {
		return nil, err
	}
	defer f.unlock()
	if opened := t.openSound(f); opened != nil {
		return opened, nil // another caller was first
	}
	if free, err := t.fs.FreeBytes(t.dir); err != nil || free >= f.chunk.Bytes {
		opened, err := t.download(ctx, f)
		if err == nil {
			t.cache.add(f, t)
		}
		if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return opened, err
		}
	}
	if recheck || !f.remoteSound.Load() {
		if err := t.checkRemote(ctx, f, io.Discard); err != nil {
			return nil, err
		}
	}
	return &remoteFile{ctx: ctx, table: t, chunk: f.chunk}, nil
}

// openSound opens the local file if it is there and has been checked, or returns nil.
func (t *Table) openSound(f *file) disk.ReadFile {
	if !f.sound.Load() {
		return nil
	}
	opened, err := t.fs.Open(t.chunkPath(f.chunk.ID))
	if err != nil {
		return nil
	}
	return opened
}

// download makes the remote copy the local file, and opens it. The caller holds the
// file's lock. It is not synced: after a crash it fails its checksum, and is fetched again.
func (t *Table) download(ctx context.Context, f *file) (disk.ReadFile, error) {
	path := t.chunkPath(f.chunk.ID)
	temp := path + disk.TempSuffix
	to, err := t.fs.Create(temp)
	if err != nil {
		return nil, err
	}
	err = errors.Join(t.checkRemote(ctx, f, to), to.Close())
	if err == nil && !t.keeps(f) {
		err = ErrNoChunk
	}
	var opened disk.ReadFile
	if err == nil {
		t.cache.forget(f)
		err = t.fs.Rename(temp, path)
	}
	if err == nil {
		opened, err = t.fs.Open(path)
	}
	if err != nil {
		t.tryRemove(temp)
		return nil, err
	}
	f.absent.Store(false)
	f.sound.Store(true)
	f.fetchedMillis.Store(t.now().UnixMilli())
	f.remoteBytes.Store(0)
	return opened, nil
}

// checkRemote compares the whole remote copy with its checksum, and writes it to a writer.
func (t *Table) checkRemote(ctx context.Context, f *file, to io.Writer) error {
	from := &remoteFile{ctx: ctx, table: t, chunk: f.chunk}
	defer from.Close()
	err := t.check(f, io.TeeReader(from, to))
	if err == nil || errors.Is(err, chunk.ErrDamaged) {
		f.remoteSound.Store(err == nil)
	}
	return err
}
