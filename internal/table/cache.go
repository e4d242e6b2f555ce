package table

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/disk"
)

// Remote opens the copy of a chunk that is kept elsewhere, from an offset on.
// A length of -1 is to the end. Its error wraps fs.ErrNotExist if there is no copy.
type Remote func(t *Table, c *chunk.Chunk, offset, length int64) (io.ReadCloser, error)

// ErrAway means that a chunk is not on disk, and its copy cannot be had for now.
var ErrAway = fmt.Errorf("%w: a chunk is not on local disk, and cannot be fetched", ErrNotReady)

// refetchAfter is how long a chunk that was fetched, and evicted again, is read
// where it lies. Many readers of a table that outgrows the cache would otherwise
// fetch a whole chunk for each of its pages.
const refetchAfter = 10 * time.Minute

// cache bounds the local files of the chunks that have a remote copy.
type cache struct {
	limit int64

	mu    sync.Mutex
	files *simplelru.LRU[*file, *Table]
	held  int64
}

func newCache(limit int64) *cache {
	c := &cache{limit: limit}
	c.files, _ = simplelru.NewLRU(math.MaxInt, func(f *file, _ *Table) { c.held -= f.chunk.Bytes }) // fails only for a size below 1
	return c
}

func (c *cache) add(f *file, t *Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.files.Contains(f) && !f.absent.Load() {
		c.files.Add(f, t)
		c.held += f.chunk.Bytes
	}
	for c.held > c.limit {
		// Whoever has the file open reads on.
		oldest, of, _ := c.files.RemoveOldest()
		oldest.absent.Store(of.removed(of.chunkPath(oldest.chunk.ID)))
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
// It is not synced: after a crash it fails its checksum, and is fetched again.
func (t *Table) fetch(f *file) (disk.ReadFile, error) {
	f.fetching.Lock()
	defer f.fetching.Unlock()
	path := t.chunkPath(f.chunk.ID)
	if opened, err := t.fs.Open(path); err == nil {
		if f.sound.Load() {
			return opened, nil // another caller was first
		}
		_ = opened.Close()
	}
	temp := path + disk.TempSuffix
	err := t.download(f.chunk, temp)
	if err == nil && t.file(f.chunk.ID) == nil {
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
		t.removed(temp)
		return nil, err
	}
	f.absent.Store(false)
	f.sound.Store(true)
	f.fetchedMillis.Store(t.now().UnixMilli())
	t.cache.add(f, t)
	return opened, nil
}

func (t *Table) download(c *chunk.Chunk, path string) error {
	from := &remoteFile{table: t, chunk: c}
	defer from.Close()
	to, err := t.fs.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(c.Check(io.TeeReader(from, to)), to.Close())
}

// remoteFile reads a chunk's remote copy as a file.
type remoteFile struct {
	table  *Table
	chunk  *chunk.Chunk
	offset int64
	body   io.ReadCloser // from offset on, or nil
}

// away marks the errors that say nothing about the chunk itself.
func away(err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrAway, err)
}

func (r *remoteFile) Read(p []byte) (n int, err error) {
	if r.body == nil {
		if r.body, err = r.table.remote(r.table, r.chunk, r.offset, -1); err != nil {
			r.body = nil
			return 0, away(err)
		}
	}
	n, err = r.body.Read(p)
	if r.offset += int64(n); errors.Is(err, io.EOF) {
		return n, err
	}
	return n, away(err)
}

func (r *remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	body, err := r.table.remote(r.table, r.chunk, offset, int64(len(p)))
	if err != nil {
		return 0, away(err)
	}
	defer body.Close()
	n, err := io.ReadFull(body, p)
	return n, away(err)
}

func (r *remoteFile) Seek(offset int64, whence int) (int64, error) {
	r.offset = offset + [...]int64{io.SeekStart: 0, io.SeekCurrent: r.offset, io.SeekEnd: r.chunk.Bytes}[whence]
	return r.offset, r.Close()
}

func (r *remoteFile) Close() (err error) {
	if r.body != nil {
		err, r.body = r.body.Close(), nil
	}
	return err
}
