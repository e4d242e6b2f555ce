package table

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// ErrNoTable means that a table was never created, or not to the end.
var ErrNoTable = failure.New(failure.NotFound, "no such table")

func (s *Store) table(name string, o Options) *Table {
	replayed, _ := lru.New[uint64, *Snapshot](4) // fails only for a size below 1
	return &Table{
		name: name, dir: filepath.Join(s.tablesDir(), name), fs: s.fs, now: s.now, options: o,
		remote: s.remote, cache: s.cache, recent: &s.recent,
		replayed: replayed, files: map[uint64]*file{}, changed: make(chan struct{}),
	}
}

// Create makes an empty table with one snapshot. It refuses to replace a table
// that has had a commit since, but may be tried again after an error.
func (s *Store) Create(name string, o Options, start Progress) (*Table, error) {
	t := s.table(name, o)
	first := &Header{
		ID: 1, Millis: s.now().UnixMilli(), Cause: Create, Schema: schema.New(), Progress: start.Clone(),
		NextSeq: 1, NextChunk: 1, Checkpoint: 1, Oldest: 1, LogOldest: 1,
	}
	t.uuid, t.history = uuid.NewString(), history{base: &Snapshot{Header: first}, held: map[uint64]*Snapshot{}}
	t.head.Store(t.history.base)
	t.nextChunk.Store(first.NextChunk)

	if err := t.create(); err != nil {
		return nil, fmt.Errorf("create table %s: %w", name, err)
	}
	return t, nil
}

func (t *Table) create() error {
	if err := t.fs.MkdirAll(t.dir); err != nil {
		return err
	}
	names, err := t.fs.List(t.dir)
	if err != nil {
		return err
	}
	if slices.Contains(names, discardedName) {
		if err = t.discard(); err == nil {
			err = t.writeBase(t.history)
		}
		if err == nil {
			err = t.undiscard()
		}
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, commitSuffix) }) {
		return fs.ErrExist
	}
	if err := t.fs.SyncDir(filepath.Dir(t.dir)); err != nil {
		return err
	}
	return t.writeBase(t.history)
}

func (t *Table) writeBase(h history) error {
	contents, err := encodeBase(t.uuid, h)
	if err != nil {
		return err
	}
	return disk.Replace(t.fs, t.basePath(), contents)
}

// Open loads a table at its last commit. options is given the table's source.
// It reads no chunk, so snapshots are served before the index is back.
func (s *Store) Open(name string, options func(source string) Options) (*Table, error) {
	t := s.table(name, Options{})
	if err := t.load(); err != nil {
		return nil, fmt.Errorf("open table %s: %w", name, err)
	}
	t.options = options(t.Head().Progress.Source)
	return t, nil
}

func (t *Table) load() error {
	names, err := t.fs.List(t.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if slices.Contains(names, discardedName) || !slices.ContainsFunc(names, func(name string) bool { return !strings.HasSuffix(name, disk.TempSuffix) }) {
		return ErrNoTable
	}
	// An earlier process may have died before it synced its last commit's name.
	if err := t.fs.SyncDir(t.dir); err != nil {
		return err
	}
	if err := t.loadBase(); err != nil {
		return err
	}
	var others []string
	folded := t.commitPath(number(t.history.base.ID))
	for _, name := range names {
		path := filepath.Join(t.dir, name)
		if !strings.HasSuffix(name, commitSuffix) || path <= folded {
			others = append(others, path)
		} else if err := t.replay(path); err != nil {
			return err
		}
	}
	// The base is written only after the commit that asks for it.
	if t.Head().Checkpoint < number(t.history.base.ID) {
		return missing(t.nextCommitPath())
	}
	t.nextChunk.Store(t.Head().NextChunk)
	t.noteAbsent(names)
	t.sweep()
	t.removeLeftovers(others)
	return nil
}

func missing(path string) error {
	return fmt.Errorf("%s: %w: the file is missing", path, chunk.ErrDamaged)
}

func (t *Table) loadBase() error {
	contents, err := disk.Read(t.fs, t.basePath())
	if errors.Is(err, fs.ErrNotExist) {
		return missing(t.basePath())
	}
	if err == nil {
		err = t.adopt(contents)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", t.basePath(), err)
	}
	return nil
}

func (t *Table) replay(path string) error {
	if next := t.nextCommitPath(); path != next {
		return missing(next)
	}
	contents, err := disk.Read(t.fs, path)
	if err != nil {
		return err
	}
	c, err := decodeCommit(contents, t.Head().Schema)
	if err == nil && c.header.Parent != t.Head().ID {
		err = fmt.Errorf("%w: it follows commit %d, and not %d", chunk.ErrDamaged, c.header.Parent, t.Head().ID)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	t.publish(c, false)
	return nil
}

// removeLeftovers removes those of the files that a crash left behind. It does
// not retry, because a later chunk may take such a name.
func (t *Table) removeLeftovers(paths []string) {
	keep := map[string]bool{}
	for id := range t.files {
		keep[t.chunkPath(id)] = true
	}
	for _, path := range paths {
		if ext := filepath.Ext(path); !keep[path] && (ext == chunkSuffix || ext == commitSuffix || ext == disk.TempSuffix) {
			_ = t.fs.Remove(path)
		}
	}
}
