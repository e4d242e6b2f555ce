// Package faultfs is a file system in memory for tests of durability. It keeps
// only the promises of disk.FS, and fails whichever call it is told to.
package faultfs

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// FS implements disk.FS for absolute paths. It is safe for concurrent use.
type FS struct {
	mu     sync.Mutex
	random *rand.Rand
	// names is what a process sees: durable, after the changes in unsynced.
	names, durable map[string]*node
	unsynced       []change
	locks          map[string]bool

	armed        *Fault
	faults       int
	killed, full bool
}

// node is a file, or a directory, which has no bytes.
type node struct {
	data   []byte
	synced int // how many of the bytes a sync has covered
	// unwritten has the ranges that failed syncs have covered. The disk has zeros there.
	unwritten []byteRange
}

type byteRange struct{ start, end int }

// cutOff removes the bytes from an offset on.
func (n *node) cutOff(offset int) {
	n.data = slices.Clip(n.data[:offset]) // so that the next write does not change what a reader has open
	n.synced = min(n.synced, offset)
	for i, r := range n.unwritten {
		n.unwritten[i] = byteRange{min(r.start, offset), min(r.end, offset)}
	}
}

// sync syncs the file that find gives, which may be nil. If the call fails early, no later sync writes those bytes.
func (f *FS) sync(path string, find func() *node) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := find()
	if n != nil && f.failsNext(changes) && !f.armed.Late {
		n.unwritten = append(n.unwritten, byteRange{n.synced, len(n.data)})
	}
	return f.callLocked(changes, "sync", path, func() error {
		if n == nil {
			return fs.ErrNotExist
		}
		n.synced = len(n.data)
		return nil
	})
}

// change is one atomic edit of a directory. A nil node removes its name.
type change struct {
	dir   string
	names map[string]*node
}

func (c change) apply(names map[string]*node) {
	for path, n := range c.names {
		names[path] = n
		if n == nil {
			delete(names, path)
		}
	}
}

// New returns an empty file system. The seed decides what its faults destroy.
func New(seed uint64) *FS {
	root := map[string]*node{"/": {}}
	return &FS{random: rand.New(rand.NewPCG(seed, 0)), names: root, durable: maps.Clone(root), locks: map[string]bool{}}
}

func (f *FS) edit(dir string, names map[string]*node) {
	c := change{dir, names}
	c.apply(f.names)
	f.unsynced = append(f.unsynced, c)
}

// Create implements disk.FS.
func (f *FS) Create(path string) (disk.WriteFile, error) {
	var n *node
	err := f.call(allocates, "create", path, func() error {
		if f.names[filepath.Dir(path)] == nil {
			return fs.ErrNotExist
		}
		if n = f.names[path]; n == nil {
			n = &node{}
			f.edit(filepath.Dir(path), map[string]*node{path: n})
		}
		n.cutOff(0)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &writeFile{f, path, n}, nil
}

// AppendAt implements disk.FS.
func (f *FS) AppendAt(path string, offset int64) (disk.WriteFile, error) {
	var n *node
	err := f.call(changes, "append", path, func() (err error) {
		n, err = f.cutOffFile(path, offset)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &writeFile{f, path, n}, nil
}

// Overwrite implements disk.FS. It always needs room, as on a file system that copies on write.
func (f *FS) Overwrite(path string, offset int64, contents []byte) error {
	return f.call(allocates, "write", path, func() error {
		n, err := f.cutOffFile(path, offset)
		if err == nil {
			n.data = append(n.data, contents...)
		}
		return err
	})
}

func (f *FS) cutOffFile(path string, offset int64) (*node, error) {
	n := f.names[path]
	switch {
	case n == nil:
		return nil, fs.ErrNotExist
	case int64(len(n.data)) < offset:
		return nil, disk.ErrTooShort
	case int64(len(n.data)) > offset:
		n.cutOff(int(offset))
	}
	return n, nil
}

// SyncFile implements disk.FS.
func (f *FS) SyncFile(path string) error { return f.sync(path, func() *node { return f.names[path] }) }

// Open implements disk.FS.
func (f *FS) Open(path string) (disk.ReadFile, error) {
	var data []byte
	err := f.call(reads, "open", path, func() error {
		if f.names[path] == nil {
			return fs.ErrNotExist
		}
		data = f.names[path].data
		return nil
	})
	if err != nil {
		return nil, err
	}
	return readFile{io.NewSectionReader(contents{f, path, bytes.NewReader(data)}, 0, int64(len(data)))}, nil
}

// Rename implements disk.FS, within one directory.
func (f *FS) Rename(from, to string) error {
	return f.call(changes, "rename", from, func() error {
		if f.names[from] == nil {
			return fs.ErrNotExist
		}
		moved := map[string]*node{from: nil, to: f.names[from]}
		for path, n := range f.names {
			if filepath.Dir(path) == from { // a directory's files move with it
				moved[path], moved[filepath.Join(to, filepath.Base(path))] = nil, n
			}
		}
		f.edit(filepath.Dir(to), moved)
		return nil
	})
}

// Remove implements disk.FS, for files and empty directories.
func (f *FS) Remove(path string) error {
	return f.call(changes, "remove", path, func() error {
		if f.names[path] == nil {
			return fs.ErrNotExist
		}
		f.edit(filepath.Dir(path), map[string]*node{path: nil})
		return nil
	})
}

// List implements disk.FS.
func (f *FS) List(dir string) ([]string, error) {
	var names []string
	err := f.call(reads, "list", dir, func() error {
		if f.names[dir] == nil {
			return fs.ErrNotExist
		}
		for path := range f.names {
			if path != dir && filepath.Dir(path) == dir {
				names = append(names, filepath.Base(path))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

// MkdirAll implements disk.FS.
func (f *FS) MkdirAll(dir string) error {
	return f.call(changes, "mkdir", dir, func() error {
		for path := dir; f.names[path] == nil; path = filepath.Dir(path) {
			f.edit(filepath.Dir(path), map[string]*node{path: {}})
		}
		return nil
	})
}

// SyncDir implements disk.FS.
func (f *FS) SyncDir(dir string) error {
	return f.call(changes, "sync", dir, func() error {
		if f.names[dir] == nil {
			return fs.ErrNotExist
		}
		f.unsynced = slices.DeleteFunc(f.unsynced, func(c change) bool {
			if c.dir == dir {
				c.apply(f.durable)
			}
			return c.dir == dir
		})
		return nil
	})
}

// FreeBytes implements disk.FS. There is room for anything, or for nothing.
func (f *FS) FreeBytes(string) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.full {
		return 0, nil
	}
	return math.MaxInt64, nil
}

// Lock implements disk.FS. It makes no file, and no fault applies to it.
func (f *FS) Lock(path string) (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.locks[path] {
		return nil, &fs.PathError{Op: "lock", Path: path, Err: disk.ErrLocked}
	}
	f.locks[path] = true
	return lock{f, path}, nil
}

type lock struct {
	fs   *FS
	path string
}

func (l lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.path)
	return nil
}

type writeFile struct {
	fs   *FS
	path string
	node *node
}

// Write writes only some of the bytes if it is going to fail.
func (w *writeFile) Write(p []byte) (n int, err error) {
	err = w.fs.call(allocates, "write", w.path, func() error {
		n = len(p)
		if w.fs.failsNext(allocates) {
			n = w.fs.random.IntN(len(p) + 1)
		}
		w.node.data = append(w.node.data, p[:n]...)
		return nil
	})
	return n, err
}

func (w *writeFile) Sync() error { return w.fs.sync(w.path, func() *node { return w.node }) }

func (w *writeFile) Close() error {
	return w.fs.call(changes, "close", w.path, func() error { return nil })
}

type readFile struct{ *io.SectionReader }

func (readFile) Close() error { return nil }

// contents are the bytes of an open file, which outlast its name.
type contents struct {
	fs    *FS
	path  string
	bytes *bytes.Reader
}

func (c contents) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.fs.call(reads, "read", c.path, func() error { return nil }); err != nil {
		return 0, err
	}
	return c.bytes.ReadAt(p, offset)
}
