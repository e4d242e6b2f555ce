package chunkstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

const (
	// smallChunkBytes is a size up to which one request for the whole costs less than several for ranges.
	smallChunkBytes = 2 * minBlockBytes
	// scansToFetchAll is how many chunks a group must read much of, before its other chunks are fetched whole at once.
	scansToFetchAll = 2
)

// ReadGroup opens the range readers of one query, and learns from them whether that
// query scans whole chunks. It is safe for concurrent use.
type ReadGroup struct {
	store *Store
	// scanned counts the chunks of which the group's readers have read enough to fetch them whole.
	scanned atomic.Int32

	mu sync.Mutex
	// remoteBytes counts, by chunk id, what the group's readers have read of the remote copy.
	remoteBytes map[uint64]int64
}

// NewReadGroup returns a group with no readers. It needs no closing.
func (s *Store) NewReadGroup() *ReadGroup {
	return &ReadGroup{store: s, remoteBytes: map[uint64]int64{}}
}

// OpenRanges returns a range reader that belongs to no query. Unlike a group, it refuses once the store is closed.
func (s *Store) OpenRanges(ctx context.Context, id uint64) (*RangeReader, error) {
	if _, err := s.findToRead(id); err != nil {
		return nil, err
	}
	return s.NewReadGroup().Open(ctx, id)
}

// find is Store.findToRead, but works after Close too, because the remote has the chunks of a table that has moved.
func (g *ReadGroup) find(id uint64) (*file, error) {
	s := g.store
	f, err := s.findToRead(id)
	if !errors.Is(err, ErrNotOwner) {
		return f, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if f := s.files[id]; f != nil {
		return f, nil
	}
	return nil, err
}

// Open returns a reader of a chunk, which works until the context ends. The caller must close it.
func (g *ReadGroup) Open(ctx context.Context, id uint64) (*RangeReader, error) {
	r, err := g.open(ctx, id)
	if errors.Is(err, ErrNoChunk) { // it may have been dropped just now
		return g.open(ctx, id)
	}
	return r, err
}

func (g *ReadGroup) open(ctx context.Context, id uint64) (*RangeReader, error) {
	f, err := g.find(id)
	if err != nil {
		return nil, err
	}
	r := &RangeReader{ctx: ctx, group: g, file: f}
	g.store.config.Cache.addReader(f)
	if err := r.open(); err != nil {
		_ = r.Close()
		return nil, f.explain(ctx, err)
	}
	return r, nil
}

// ReadsInPart reports whether a range of the chunk can be read without first fetching the whole.
func (g *ReadGroup) ReadsInPart(id uint64) bool {
	f, err := g.find(id)
	return err == nil && (!f.absent.Load() || f.canCheckRanges() && !f.isDropped)
}

func (g *ReadGroup) noteRemoteRead(f *file, length int64) {
	f.remoteBytes.Add(length)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.remoteBytes[f.chunk.ID] += length
}

// noteFetch counts a chunk that was fetched as scanned, if it was this group that had read much of it.
func (g *ReadGroup) noteFetch(f *file) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.remoteBytes[f.chunk.ID] >= f.chunk.Bytes/4 {
		g.scanned.Add(1)
	}
	delete(g.remoteBytes, f.chunk.ID)
}

// RangeReader reads ranges of a chunk, and gives only bytes that were checked.
//
// It reads a chunk that is not local from the remote copy, and fetches the whole only once
// that is cheaper. It never takes the cache past its limit, nor uses the disk that ingest
// needs, so it works with no room at all. It belongs to one goroutine.
type RangeReader struct {
	ctx   context.Context
	group *ReadGroup
	file  *file
	local disk.ReadFile // nil while the remote copy is read
	// unwritable is set once a download has failed because of the local disk.
	unwritable bool
}

func (r *RangeReader) open() (err error) {
	f := r.file
	if f.isDropped {
		r.local, err = f.open(r.ctx, false)
		return err
	}
	localErr := fs.ErrNotExist
	if f.checkInStore() == nil {
		r.local, localErr = f.openLocal(r.ctx, false)
	}
	damaged := errors.Is(localErr, chunk.ErrDamaged)
	switch {
	case localErr == nil:
		f.noteUse()
		return nil
	case f.store.config.Remote == nil, !damaged && !errors.Is(localErr, fs.ErrNotExist):
		return localErr
	case f.canCheckRanges() && !damaged && f.damage.Load() == nil:
		return nil
	}
	err = r.checkWhole()
	if err != nil && damaged {
		return localErr
	}
	return err
}

// checkWhole reads all of the remote copy, and keeps it if there is room.
// That is also how the repair of a damaged copy is noticed.
func (r *RangeReader) checkWhole() error {
	f := r.file
	if err := f.lock(r.ctx); err != nil {
		return err
	}
	defer f.unlock()
	err := r.fetchLocked()
	if err == nil && r.local == nil && (!f.canCheckRanges() || f.damage.Load() != nil) {
		err = f.checkRemote(r.ctx, io.Discard)
	}
	if err == nil {
		f.damage.Store(nil)
	}
	return err
}

// fetchLocked makes the chunk local if there is room, and otherwise does nothing.
func (r *RangeReader) fetchLocked() error {
	f := r.file
	if r.unwritable || f.checkInStore() != nil {
		return nil
	}
	cache := f.store.config.Cache
	r.local = f.openIfVerified()
	if r.local != nil || !cache.reserve(f) {
		return nil
	}
	local, err := f.download(r.ctx)
	cache.unreserve(f, err == nil)
	switch {
	case err == nil:
		r.local = local
	case errors.Is(err, ErrRemoteUnavailable), errors.Is(err, chunk.ErrDamaged), r.ctx.Err() != nil:
		return err
	default:
		r.unwritable = true // if the remote copy is at fault after all, reading it says so
	}
	return nil
}

// Local returns the chunk's local file, which stays open until Close, or nil if the remote
// copy is to be read. It first fetches the whole chunk if that has become the cheaper way.
func (r *RangeReader) Local() (disk.ReadFile, error) {
	if r.local != nil {
		return r.local, nil
	}
	size := r.file.chunk.Bytes
	mostlyRead := r.file.remoteBytes.Load() >= size/2
	if !mostlyRead && size > smallChunkBytes && r.group.scanned.Load() < scansToFetchAll {
		return nil, nil
	}
	if err := r.file.lock(r.ctx); err != nil {
		return nil, err
	}
	defer r.file.unlock()
	if err := r.fetchLocked(); err != nil {
		return nil, r.file.explain(r.ctx, err)
	}
	if r.local != nil {
		r.group.noteFetch(r.file)
	}
	return r.local, nil
}

// Chunk returns the chunk that is read.
func (r *RangeReader) Chunk() *chunk.Chunk { return r.file.chunk }

// BlockBytes returns the unit in which the remote copy is read. A range costs all the blocks that it touches.
func (r *RangeReader) BlockBytes() int64 { return blockBytes(r.file.chunk.Bytes) }

// CopyRange writes length bytes of the chunk from the offset on. It makes at most one request.
func (r *RangeReader) CopyRange(to io.Writer, offset, length int64) error {
	size := r.file.chunk.Bytes
	if offset < 0 || length <= 0 || length > size-offset {
		return fmt.Errorf("a chunk of %d bytes has no %d bytes at offset %d", size, length, offset)
	}
	if r.local != nil {
		_, err := io.CopyN(to, io.NewSectionReader(r.local, offset, length), length)
		return err
	}
	unit := r.BlockBytes()
	end := offset + length
	blocksStart, blocksEnd := offset/unit*unit, min((end+unit-1)/unit*unit, size)
	body, err := r.file.requestRange(r.ctx, blocksStart, blocksEnd-blocksStart)
	if err != nil {
		return r.file.explain(r.ctx, err)
	}
	defer body.Close()
	r.group.noteRemoteRead(r.file, blocksEnd-blocksStart)
	buffer := make([]byte, unit)
	for at := blocksStart; at < blocksEnd; at += unit {
		block := buffer[:min(unit, blocksEnd-at)]
		if err := r.readBlock(body, at, block); err != nil {
			return r.file.explain(r.ctx, err)
		}
		if _, err := to.Write(block[max(offset-at, 0):min(end-at, int64(len(block)))]); err != nil {
			return err
		}
	}
	return nil
}

func (r *RangeReader) readBlock(from io.Reader, offset int64, block []byte) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if _, err := io.ReadFull(from, block); err != nil {
		return markUnavailable(err)
	}
	if sums := r.file.sums.Load(); sums != nil {
		return sums.check(offset, block)
	}
	return nil
}

// ReadAt implements io.ReaderAt, for ranges that lie within the chunk.
func (r *RangeReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.local != nil {
		return r.local.ReadAt(p, offset)
	}
	if len(p) == 0 {
		return 0, nil
	}
	into := bytes.NewBuffer(p[:0:len(p)])
	err := r.CopyRange(into, offset, int64(len(p)))
	return into.Len(), err
}

// Close lets the cache evict the chunk again.
func (r *RangeReader) Close() (err error) {
	if r.local != nil {
		err = r.local.Close()
	}
	r.file.store.config.Cache.removeReader(r.file)
	return err
}
