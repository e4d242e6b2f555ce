package chunkstore

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// Remover removes files that are no longer needed, and remembers those that it
// could not remove, to try them again. It is safe for concurrent use.
type Remover struct {
	fs  disk.FS
	now func() time.Time

	mu         sync.Mutex // is never held for I/O
	stuck      []string
	stuckSince time.Time // zero if no file is stuck
}

// NewRemover returns a remover of the file system's files.
func NewRemover(files disk.FS, now func() time.Time) *Remover { return &Remover{fs: files, now: now} }

// Remove removes a file, or leaves it to Retry.
func (r *Remover) Remove(path string) {
	if TryRemove(r.fs, path) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.stuck) == 0 {
		r.stuckSince = r.now()
	}
	r.stuck = append(r.stuck, path)
}

// Retry tries again to remove the files that are stuck.
func (r *Remover) Retry() {
	r.mu.Lock()
	paths := slices.Clone(r.stuck)
	r.mu.Unlock()

	gone := map[string]bool{}
	for _, path := range paths {
		gone[path] = TryRemove(r.fs, path)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.stuck = slices.DeleteFunc(r.stuck, func(path string) bool { return gone[path] })
	if len(r.stuck) == 0 {
		r.stuckSince = time.Time{}
	}
}

// StuckFor returns for how long there has been a file that could not be removed, or zero if there is none.
func (r *Remover) StuckFor() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stuckSince.IsZero() {
		return 0
	}
	return r.now().Sub(r.stuckSince)
}

// TryRemove removes a file, and reports whether it is gone.
func TryRemove(files disk.FS, path string) bool {
	err := files.Remove(path)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
