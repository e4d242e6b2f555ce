package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/disk"
)

// ErrNoChunk means that no readable snapshot has the chunk.
var ErrNoChunk = errors.New("no such chunk")

// file is what is known about a chunk's file.
type file struct {
	chunk  *chunk.Chunk
	sound  atomic.Bool // it matched its checksum when last checked
	damage atomic.Pointer[error]

	absent        atomic.Bool // it is not in the directory
	fetching      sync.Mutex
	fetchedMillis atomic.Int64
}

func newFile(c *chunk.Chunk, sound bool) *file {
	f := &file{chunk: c}
	f.sound.Store(sound)
	return f
}

func (t *Table) file(id uint64) *file {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.files[id]
}

func (t *Table) noChunk() error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.closed {
		return ErrClosed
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
		return &remoteFile{table: t, chunk: f.chunk}, f.chunk, nil
	}
	return t.openLocal(id)
}

// openLocal is OpenChunk for a reader that wants all of it.
func (t *Table) openLocal(id uint64) (disk.ReadFile, *chunk.Chunk, error) {
	f := t.file(id)
	if f == nil {
		return nil, nil, t.noChunk()
	}
	opened, err := t.open(f, !f.sound.Load())
	return opened, f.chunk, err
}

// CheckChunk compares a chunk's file with its checksum now.
// An error that wraps chunk.ErrDamaged names the file.
func (t *Table) CheckChunk(id uint64) error {
	f := t.file(id)
	if f == nil {
		return t.noChunk()
	}
	opened, err := t.open(f, true)
	if err == nil {
		_ = opened.Close()
	}
	return err
}

// open opens the local file, which it fetches if that is missing or damaged.
func (t *Table) open(f *file, check bool) (disk.ReadFile, error) {
	id := f.chunk.ID
	opened, err := t.fs.Open(t.chunkPath(id))
	if err == nil && check {
		if err = f.chunk.Check(io.NewSectionReader(opened, 0, math.MaxInt64)); err != nil {
			_ = opened.Close()
		}
	}
	if damaged := errors.Is(err, chunk.ErrDamaged); t.remote != nil && (damaged || errors.Is(err, fs.ErrNotExist)) {
		if damaged {
			f.sound.Store(false)
		}
		fetched, fetchErr := t.fetch(f)
		if !damaged || fetchErr == nil {
			opened, err = fetched, fetchErr
		}
	}
	switch {
	case err == nil:
		f.sound.Store(true)
		f.damage.Store(nil)
		t.cache.touch(f)
		return opened, nil
	case t.file(id) == nil:
		return nil, t.noChunk() // it expired meanwhile
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w: the file is missing, and no lake that --lake names has it", chunk.ErrDamaged)
	}
	if errors.Is(err, chunk.ErrDamaged) {
		err = fmt.Errorf("chunk %s is %w. Put the file back from a backup, or run `frazil rebuild %s`", t.chunkPath(id), err, t.name)
		f.sound.Store(false)
		f.damage.Store(&err)
	}
	return nil, err
}

// LinkChunk makes path, within the data directory, a hard link to a chunk's
// checked file, for a reader that opens files by name.
func (t *Table) LinkChunk(id uint64, path string) error {
	from, _, err := t.openLocal(id)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.Link(t.chunkPath(id), path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	to, err := t.fs.Create(path) // the cache has let go of the file already
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

func (t *Table) allFiles() []*file {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.files), func(a, b *file) int { return cmp.Compare(a.chunk.ID, b.chunk.ID) })
}

// Chunks returns the chunks of every readable snapshot, by id.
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
	if err = use(f); err == nil || errors.Is(err, ErrAway) {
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
	if len(t.unwanted) > 0 && t.removed(t.nextCommitPath()) && t.fs.SyncDir(t.dir) == nil {
		t.removeUnwanted()
	}
}

func (t *Table) removeUnwanted() {
	if t.unwanted = slices.DeleteFunc(t.unwanted, t.removed); len(t.unwanted) == 0 {
		t.stuckMillis.Store(0)
	} else {
		t.stuckMillis.CompareAndSwap(0, t.now().UnixMilli())
	}
}

// remove removes files that nothing names, or leaves them to the next commit.
func (t *Table) remove(paths []string) {
	paths = slices.DeleteFunc(paths, t.removed)
	t.committing.Lock()
	defer t.committing.Unlock()
	t.unwanted = append(t.unwanted, paths...)
}

// removed removes a file, and reports whether it is gone.
func (t *Table) removed(path string) bool {
	err := t.fs.Remove(path)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
