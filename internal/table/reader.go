package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

const (
	// smallChunkBytes is a size up to which one request for the whole costs less than several for parts.
	smallChunkBytes = 2 * minBlockBytes
	// scansToFetchAll is how many chunks a lease reads much of, before it takes the rest to be wanted whole too.
	scansToFetchAll = 2
)

// ChunkReader reads parts of a chunk for a query, and gives only bytes that were checked.
//
// It reads a chunk that is not local from the remote copy, and fetches the whole only
// once that pays. It never takes the cache past its limit, nor the disk that ingest
// needs, so it works with no room at all. It belongs to one goroutine.
type ChunkReader struct {
	ctx   context.Context
	lease *Lease
	table *Table
	file  *file
	local disk.ReadFile // nil while the remote copy is read
	// leaseBytes counts what all readers of the lease have read of the remote copy.
	leaseBytes *atomic.Int64
	// unwritable is set once a download has failed for a reason of the local disk.
	unwritable bool
}

// Open returns a reader of a chunk, which works until the context ends. The caller must close it.
func (l *Lease) Open(ctx context.Context, id uint64) (*ChunkReader, error) {
	f := l.files[id]
	if f == nil {
		return nil, l.table.noChunk()
	}
	r := &ChunkReader{ctx: ctx, lease: l, table: l.table, file: f.file, leaseBytes: &f.readBytes}
	r.table.cache.pin(f.file)
	if err := r.open(); err != nil {
		_ = r.Close()
		return nil, r.explain(err)
	}
	return r, nil
}

// ReadsInPart reports whether a part of the chunk can be read without first fetching the whole.
func (l *Lease) ReadsInPart(id uint64) bool {
	f := l.files[id]
	return f != nil && (!f.absent.Load() || l.table.checksParts(f.file))
}

// checksParts reports whether a part of the file's remote copy can be checked. A replica's owner does that for it.
func (t *Table) checksParts(f *file) bool { return t.isReplica() || f.sums.Load() != nil }

func (r *ChunkReader) open() error {
	t, f := r.table, r.file
	// The directory of a table that has moved may be another's by now, but the lake still has its chunks.
	localErr := fs.ErrNotExist
	if t.keeps(f) {
		r.local, localErr = t.openChecked(r.ctx, f, false)
	}
	damaged := errors.Is(localErr, chunk.ErrDamaged)
	switch {
	case localErr == nil:
		f.damage.Store(nil)
		t.cache.touch(f)
		return nil
	case t.remote == nil, !damaged && !errors.Is(localErr, fs.ErrNotExist):
		return localErr
	case t.checksParts(f) && !damaged && f.damage.Load() == nil:
		return nil
	}
	err := r.checkWhole()
	if err != nil && damaged {
		return localErr
	}
	return err
}

// checkWhole reads all of the remote copy, which it keeps if there is room.
// That is also how the repair of a damaged copy is noticed.
func (r *ChunkReader) checkWhole() error {
	t, f := r.table, r.file
	if err := f.lock(r.ctx); err != nil {
		return err
	}
	defer f.unlock()
	err := r.fetchLocked()
	if err == nil && r.local == nil && (!t.checksParts(f) || f.damage.Load() != nil) {
		err = t.checkRemote(r.ctx, f, io.Discard)
	}
	if err == nil {
		f.damage.Store(nil)
	}
	return err
}

// fetchLocked makes the chunk local if there is room, and else does nothing.
func (r *ChunkReader) fetchLocked() error {
	t, f := r.table, r.file
	if r.unwritable || !t.keeps(f) {
		return nil
	}
	r.local = t.openSound(f)
	if r.local != nil || !t.cache.reserve(t.dir, f.chunk.Bytes) {
		return nil
	}
	local, err := t.download(r.ctx, f)
	t.cache.unreserve(f, t, err == nil)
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

// Local returns the chunk's local file, which stays open until Close, or nil if the
// remote copy is to be read. It first fetches the whole chunk if that has come to pay.
func (r *ChunkReader) Local() (disk.ReadFile, error) {
	if r.local != nil {
		return r.local, nil
	}
	size := r.file.chunk.Bytes
	mostlyRead := r.file.remoteBytes.Load() >= size/2
	if !mostlyRead && size > smallChunkBytes && r.lease.scanned.Load() < scansToFetchAll {
		return nil, nil
	}
	if err := r.file.lock(r.ctx); err != nil {
		return nil, err
	}
	defer r.file.unlock()
	if err := r.fetchLocked(); err != nil {
		return nil, r.explain(err)
	}
	if r.local != nil && r.leaseBytes.Swap(0) >= size/4 {
		r.lease.scanned.Add(1)
	}
	return r.local, nil
}

// Chunk returns the chunk that is read.
func (r *ChunkReader) Chunk() *chunk.Chunk { return r.file.chunk }

// BlockBytes returns the unit in which the remote copy is read. A range costs all the blocks that it touches.
func (r *ChunkReader) BlockBytes() int64 { return blockBytes(r.file.chunk.Bytes) }

// CopyRange writes length bytes of the chunk from the offset on. It makes at most one request.
func (r *ChunkReader) CopyRange(to io.Writer, offset, length int64) error {
	if offset < 0 || length <= 0 || length > r.file.chunk.Bytes-offset {
		return fmt.Errorf("a chunk of %d bytes has no %d bytes at offset %d", r.file.chunk.Bytes, length, offset)
	}
	if r.local != nil {
		_, err := io.CopyN(to, io.NewSectionReader(r.local, offset, length), length)
		return err
	}
	unit, end := r.BlockBytes(), offset+length
	first, last := offset/unit*unit, min((end+unit-1)/unit*unit, r.file.chunk.Bytes)
	body, err := r.table.remote(r.ctx, r.table, r.file.chunk, first, last-first)
	if err != nil {
		return r.explain(away(err))
	}
	defer body.Close()
	r.file.remoteBytes.Add(last - first)
	r.leaseBytes.Add(last - first)
	buffer := make([]byte, unit)
	for at := first; at < last; at += unit {
		block := buffer[:min(unit, last-at)]
		if err := r.readBlock(body, at, block); err != nil {
			return r.explain(err)
		}
		if _, err := to.Write(block[max(offset-at, 0):min(end-at, int64(len(block)))]); err != nil {
			return err
		}
	}
	return nil
}

func (r *ChunkReader) readBlock(from io.Reader, offset int64, block []byte) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if _, err := io.ReadFull(from, block); err != nil {
		return away(err)
	}
	if sums := r.file.sums.Load(); sums != nil {
		return sums.check(offset, block)
	}
	return nil
}

func (r *ChunkReader) explain(err error) error {
	if r.ctx.Err() != nil {
		return r.ctx.Err()
	}
	return r.table.explain(r.file, err)
}

// ReadAt implements io.ReaderAt, for ranges that lie within the chunk.
func (r *ChunkReader) ReadAt(p []byte, offset int64) (int, error) {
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
func (r *ChunkReader) Close() (err error) {
	if r.local != nil {
		err = r.local.Close()
	}
	r.table.cache.unpin(r.file)
	return err
}
