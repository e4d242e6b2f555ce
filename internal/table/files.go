package table

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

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

func (t *Table) chunkPath(id uint64) string {
	return filepath.Join(t.dir, fmt.Sprintf("%016x%s", id, chunkSuffix))
}

// OpenChunk opens a chunk of any readable snapshot. A process checks a file
// against its checksum before it first uses it.
func (t *Table) OpenChunk(id uint64) (disk.ReadFile, *chunk.Chunk, error) {
	f := t.file(id)
	if f == nil {
		return nil, nil, ErrNoChunk
	}
	if !f.sound.Load() {
		if err := t.CheckChunk(id); err != nil {
			return nil, nil, err
		}
	}
	opened, err := t.fs.Open(t.chunkPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(t.CheckChunk(id), err)
	}
	return opened, f.chunk, err
}

// CheckChunk compares a chunk's file with its checksum now.
// An error that wraps chunk.ErrDamaged names the file.
func (t *Table) CheckChunk(id uint64) error {
	f := t.file(id)
	if f == nil {
		return ErrNoChunk
	}
	opened, err := t.fs.Open(t.chunkPath(id))
	switch {
	case err == nil:
		defer opened.Close()
		err = f.chunk.Check(opened)
	case t.file(id) == nil:
		return ErrNoChunk // it expired meanwhile
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w: the file is missing", chunk.ErrDamaged)
	}
	switch {
	case err == nil:
		f.sound.Store(true)
		f.damage.Store(nil)
	case errors.Is(err, chunk.ErrDamaged):
		err = fmt.Errorf("chunk %s is %w. Put the file back from a backup, or run `frazil rebuild %s`", t.chunkPath(id), err, t.name)
		f.sound.Store(false)
		f.damage.Store(&err)
	}
	return err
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
	return func(yield func(column.Rows, error) bool) {
		for _, p := range parts {
			more := true
			err := t.read(p.ID, func(f disk.ReadFile) error {
				for rows, err := range p.Scan(f, pick, p.Dead()) {
					if err != nil {
						return err
					}
					if more = rows.Len == 0 || yield(rows, nil); !more {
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

// read lends a chunk's file to use. If that fails, damage is the likely cause
// and the better message.
func (t *Table) read(id uint64, use func(disk.ReadFile) error) error {
	f, _, err := t.OpenChunk(id)
	if err != nil {
		return err
	}
	defer f.Close()
	if err = use(f); err == nil {
		return nil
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

// LinkChunk makes path, within the data directory, a hard link to a chunk's
// checked file, for a reader that opens files by name.
func (t *Table) LinkChunk(id uint64, path string) error {
	return t.read(id, func(disk.ReadFile) error { return os.Link(t.chunkPath(id), path) })
}

// Local reports whether a chunk's file is in the data directory.
func (t *Table) Local(id uint64) bool { return t.file(id) != nil }
