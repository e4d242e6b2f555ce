package table

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Lease keeps chunks readable, on disk or in the lake, after their snapshots have
// expired. It is for a reader that may take longer than history. It is safe for
// concurrent use, and ends with the process.
type Lease struct {
	table    *Table
	files    map[uint64]*leasedFile
	released bool // guarded by the table's mu
	// scanned counts the chunks of which its readers have read enough to fetch them whole.
	scanned atomic.Int32
}

type leasedFile struct {
	*file
	// readBytes counts what this lease has read of the remote copy.
	readBytes atomic.Int64
}

// Lease holds the chunks of the parts, until Release. Opening one that had expired already gives ErrNoChunk.
func (t *Table) Lease(parts []Part) *Lease {
	l := &Lease{table: t, files: make(map[uint64]*leasedFile, len(parts))}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range parts {
		f := t.files[p.ID]
		if f != nil && f.expiredMillis == 0 && l.files[p.ID] == nil {
			f.leases++
			l.files[p.ID] = &leasedFile{file: f}
		}
	}
	return l
}

// Release removes the files that only this lease kept. It may be called more than once.
func (l *Lease) Release() {
	t := l.table
	var dropped []*file
	t.mu.Lock()
	if !l.released {
		l.released = true
		for id, f := range l.files {
			f.leases--
			if f.leases == 0 && f.expiredMillis != 0 && t.files[id] == f.file {
				delete(t.files, id)
				dropped = append(dropped, f.file)
			}
		}
	}
	t.mu.Unlock()
	t.removeFiles(dropped)
}

// leasedPastExpiry reports whether a lease has kept any file for so long after its last snapshot expired.
func (t *Table) leasedPastExpiry(d time.Duration) bool {
	limit := t.now().Add(-d).UnixMilli()
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, f := range t.files {
		if f.expiredMillis != 0 && f.expiredMillis < limit {
			return true
		}
	}
	return false
}

// OpenWhole opens a chunk's local file, which it fetches if need be, and checks it now.
func (l *Lease) OpenWhole(ctx context.Context, id uint64) (disk.ReadFile, error) {
	return l.openLocal(ctx, id, true)
}

func (l *Lease) openLocal(ctx context.Context, id uint64, recheck bool) (disk.ReadFile, error) {
	f := l.files[id]
	if f == nil || !l.table.keeps(f.file) {
		return nil, l.table.noChunk()
	}
	return l.table.open(ctx, f.file, recheck)
}

// WriteAlive writes the rows of a part that are not dead as a file that the
// table does not keep. It returns nil if there are none.
func (l *Lease) WriteAlive(ctx context.Context, to io.Writer, p Part) (*chunk.Chunk, error) {
	open := func(id uint64) (disk.ReadFile, *chunk.Chunk, error) {
		opened, err := l.openLocal(ctx, id, false)
		return opened, p.Chunk, err
	}
	rows := l.table.scan([]Part{p}, open, Part.Alive, nil)
	return chunk.Write(to, p.Op, p.Schema, rows, l.table.options.BloomColumns...)
}

// Link makes path, within the data directory, a hard link to a chunk's checked
// file, for a reader that can only open files by name.
func (l *Lease) Link(ctx context.Context, id uint64, path string) error {
	from, err := l.openLocal(ctx, id, false)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.Link(l.table.chunkPath(id), path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	to, err := l.table.fs.Create(path) // the cache has let go of the file already
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
