package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// ErrNoChunk means that no readable snapshot has the chunk.
var ErrNoChunk = errors.New("no such chunk")

// file is what is known about a chunk's file.
type file struct {
	chunk  *chunk.Chunk
	sound  atomic.Bool // it matched its checksum when last checked
	damage atomic.Pointer[error]

	// reading is a lock, held while the whole file is checked or fetched, so that
	// those who want it at the same time share that work.
	reading chan struct{}

	absent        atomic.Bool // it is not in the directory
	fetchedMillis atomic.Int64
	remoteSound   atomic.Bool // its remote copy matched the checksum when last checked
	// sums is nil until the whole file has been checked, and in a table with no remote.
	sums atomic.Pointer[blockSums]
	// remoteBytes counts what leases have read of the remote copy since it was last fetched.
	remoteBytes atomic.Int64

	// These are guarded by the table's mu. expiredMillis is since when only leases
	// have kept the file, or zero.
	leases        int
	expiredMillis int64
}

func newFile(c *chunk.Chunk, sound bool) *file {
	f := &file{chunk: c, reading: make(chan struct{}, 1)}
	f.sound.Store(sound)
	return f
}

func (f *file) lock(ctx context.Context) error {
	select {
	case f.reading <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *file) unlock() { <-f.reading }

// file returns the file of a chunk that a readable snapshot has, or nil.
func (t *Table) file(id uint64) *file {
	t.mu.RLock()
	defer t.mu.RUnlock()
	f := t.files[id]
	if f == nil || f.expiredMillis != 0 {
		return nil
	}
	return f
}

// keeps reports whether the table still has the file, for a snapshot or for a lease.
func (t *Table) keeps(f *file) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.files[f.chunk.ID] == f
}

func (t *Table) noChunk() error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.closed {
		return ErrNotOwner
	}
	return ErrNoChunk
}

func (t *Table) chunkPath(id uint64) string {
	return filepath.Join(t.dir, fmt.Sprintf("%016x%s", id, chunkSuffix))
}

// OpenChunk opens a chunk of any readable snapshot, for a reader that may want
// only some of it. A process checks a chunk against its checksum before it first uses it.
func (t *Table) OpenChunk(id uint64) (disk.ReadFile, *chunk.Chunk, error) {
	f := t.file(id)
	if f == nil {
		return nil, nil, t.noChunk()
	}
	if f.absent.Load() && f.sound.Load() && t.now().Sub(time.UnixMilli(f.fetchedMillis.Load())) < refetchAfter {
		return &remoteFile{ctx: context.Background(), table: t, chunk: f.chunk}, f.chunk, nil
	}
	return t.openLocal(id)
}

// openLocal is OpenChunk for a reader that wants all of it.
func (t *Table) openLocal(id uint64) (disk.ReadFile, *chunk.Chunk, error) {
	f := t.file(id)
	if f == nil {
		return nil, nil, t.noChunk()
	}
	opened, err := t.open(context.Background(), f, false)
	return opened, f.chunk, err
}

// CheckChunk compares a chunk's file with its checksum now.
// An error that wraps chunk.ErrDamaged names the file.
func (t *Table) CheckChunk(id uint64) error {
	f := t.file(id)
	if f == nil {
		return t.noChunk()
	}
	opened, err := t.open(context.Background(), f, true)
	if err == nil {
		_ = opened.Close()
	}
	return err
}

// open opens the local file, which it fetches if that is missing or damaged. It
// checks a file that this process has not checked yet, or any if recheck is set.
func (t *Table) open(ctx context.Context, f *file, recheck bool) (disk.ReadFile, error) {
	opened, err := t.openChecked(ctx, f, recheck)
	damaged := errors.Is(err, chunk.ErrDamaged)
	if t.remote != nil && (damaged || errors.Is(err, fs.ErrNotExist)) {
		fetched, fetchErr := t.fetch(ctx, f, recheck)
		if !damaged || fetchErr == nil {
			opened, err = fetched, fetchErr
		}
	}
	if err != nil {
		return nil, t.explain(f, err)
	}
	f.damage.Store(nil)
	t.cache.touch(f)
	return opened, nil
}

// openChecked is open without the remote copy.
func (t *Table) openChecked(ctx context.Context, f *file, recheck bool) (disk.ReadFile, error) {
	opened, err := t.fs.Open(t.chunkPath(f.chunk.ID))
	if err != nil {
		return nil, err
	}
	if f.sound.Load() && !recheck {
		return opened, nil
	}
	_ = opened.Close() // whoever holds the lock may be about to replace the file
	if err := f.lock(ctx); err != nil {
		return nil, err
	}
	defer f.unlock()
	opened, err = t.fs.Open(t.chunkPath(f.chunk.ID))
	if err != nil {
		return nil, err
	}
	if f.sound.Load() && !recheck {
		return opened, nil // another caller was first
	}
	if err := t.check(f, io.NewSectionReader(opened, 0, math.MaxInt64)); err != nil {
		_ = opened.Close()
		if errors.Is(err, chunk.ErrDamaged) {
			f.sound.Store(false)
		}
		return nil, err
	}
	f.sound.Store(true)
	return opened, nil
}

// check compares all of a chunk's bytes with its checksum. If the chunk may come
// to be read from a remote copy, it also notes the sums of its blocks.
func (t *Table) check(f *file, contents io.Reader) error {
	if t.remote == nil || f.sums.Load() != nil {
		return f.chunk.Check(contents)
	}
	sums := newBlockSums(f.chunk.Bytes)
	err := f.chunk.Check(io.TeeReader(contents, sums))
	if err == nil {
		f.sums.Store(sums)
	}
	return err
}

// explain returns the error for a file that could not be read, and records any damage.
func (t *Table) explain(f *file, err error) error {
	switch {
	case !t.keeps(f):
		return t.noChunk() // it expired meanwhile
	case t.isReplica():
		return err // the owner has explained it
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w: the file is missing, and no lake that --lake names has it", chunk.ErrDamaged)
	}
	if errors.Is(err, chunk.ErrDamaged) {
		err = fmt.Errorf("chunk %s is %w. Put the file back from a backup, or run `frazil rebuild %s`",
			t.chunkPath(f.chunk.ID), err, t.name)
		f.sound.Store(false)
		f.damage.Store(&err)
	}
	return err
}

// dropFiles forgets and removes the files of the chunks for which unused is true.
// One that a lease holds is hidden from everyone else, and goes when that is released.
func (t *Table) dropFiles(unused func(*chunk.Chunk) bool) {
	var dropped []*file
	t.mu.Lock()
	for id, f := range t.files {
		switch {
		case !unused(f.chunk):
		case f.leases == 0:
			delete(t.files, id)
			dropped = append(dropped, f)
		case f.expiredMillis == 0:
			f.expiredMillis = t.now().UnixMilli()
		}
	}
	t.mu.Unlock()
	t.removeFiles(dropped)
}

// removeFiles removes files that the table has forgotten.
func (t *Table) removeFiles(files []*file) {
	var paths []string
	for _, f := range files {
		t.cache.forget(f)
		paths = append(paths, t.chunkPath(f.chunk.ID))
	}
	slices.Sort(paths) // so that a simulation repeats
	if len(paths) > 0 {
		t.remove(paths)
	}
}

func (t *Table) allFiles() []*file {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.files), func(a, b *file) int { return cmp.Compare(a.chunk.ID, b.chunk.ID) })
}

// Chunks returns the chunks of every readable snapshot, and of every lease, by id.
func (t *Table) Chunks() (all []*chunk.Chunk) {
	for _, f := range t.allFiles() {
		all = append(all, f.chunk)
	}
	return all
}

// Damage returns an error for each chunk of the current snapshot that was
// found damaged.
func (t *Table) Damage() []error {
	var out []error
	for _, list := range t.Head().Lists {
		for _, p := range list.Parts {
			if err := t.damage(p.ID); err != nil && !slices.Contains(out, err) {
				out = append(out, err)
			}
		}
	}
	return out
}

func (t *Table) damage(id uint64) error {
	if f := t.file(id); f != nil {
		if err := f.damage.Load(); err != nil {
			return *err
		}
	}
	return nil
}

// Scan yields the rows of the parts that are not dead, part after part.
func (t *Table) Scan(parts []Part, pick chunk.Pick) iter.Seq2[column.Rows, error] {
	return t.scan(parts, t.openLocal, Part.Alive, pick)
}

type opener func(id uint64) (disk.ReadFile, *chunk.Chunk, error)

func (t *Table) scan(parts []Part, open opener, wanted func(Part) chunk.Seqs, pick chunk.Pick) iter.Seq2[column.Rows, error] {
	return func(yield func(column.Rows, error) bool) {
		for _, p := range parts {
			seqs, more := wanted(p), true
			if seqs.IsZero() {
				continue
			}
			err := t.read(open, p.ID, func(f disk.ReadFile) error {
				for rows, err := range p.Read(f, pick, seqs) {
					if err != nil {
						return err
					}
					if more = yield(rows, nil); !more {
						break
					}
				}
				return nil
			})
			if err != nil {
				yield(column.Rows{}, err)
			}
			if err != nil || !more {
				return
			}
		}
	}
}

// Read yields those of the parts' rows that have the seqs, dead or not. It decodes
// only the pages that hold them.
func (t *Table) Read(parts []Part, seqs chunk.Seqs, pick chunk.Pick) iter.Seq2[column.Rows, error] {
	return t.scan(parts, t.OpenChunk, func(p Part) chunk.Seqs { return seqs.And(p.Seqs) }, pick)
}

// read lends a chunk's file to use. If that fails, damage is the likely cause
// and the better message.
func (t *Table) read(open opener, id uint64, use func(disk.ReadFile) error) error {
	f, _, err := open(id)
	if err != nil {
		return err
	}
	defer f.Close()
	if err = use(f); err == nil || errors.Is(err, ErrRemoteUnavailable) {
		return err
	}
	if damage := t.CheckChunk(id); errors.Is(damage, chunk.ErrDamaged) {
		return damage
	}
	return fmt.Errorf("read chunk %s: %w", t.chunkPath(id), err)
}

// abandon gives up chunks that a failed commit may have named. Their files go
// as soon as it is certain that it did not, with any others that are waiting.
func (t *Table) abandon(chunks []*chunk.Chunk) {
	t.committing.Lock()
	defer t.committing.Unlock()
	for _, c := range chunks {
		t.unwanted = append(t.unwanted, t.chunkPath(c.ID))
	}
	if len(t.unwanted) > 0 && t.tryRemove(t.nextCommitPath()) && t.fs.SyncDir(t.dir) == nil {
		t.removeUnwanted()
	}
}

func (t *Table) removeUnwanted() {
	if t.unwanted = slices.DeleteFunc(t.unwanted, t.tryRemove); len(t.unwanted) == 0 {
		t.stuckMillis.Store(0)
	} else {
		t.stuckMillis.CompareAndSwap(0, t.now().UnixMilli())
	}
}

// remove removes files that nothing names, or leaves them to the next commit.
func (t *Table) remove(paths []string) {
	paths = slices.DeleteFunc(paths, t.tryRemove)
	t.committing.Lock()
	defer t.committing.Unlock()
	t.unwanted = append(t.unwanted, paths...)
}

// tryRemove removes a file, and reports whether it is gone.
func (t *Table) tryRemove(path string) bool {
	err := t.fs.Remove(path)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
