// Package chunkstore keeps the files of one table's chunks. It checks each against its checksum before
// the first use, and fetches it from a remote copy if it is missing or damaged. The local files
// of chunks that have a remote copy are a cache, whose limit all stores of a process share.
//
// It knows nothing of snapshots: its owner says which chunks to add, and which have expired.
// Every call that may fetch takes a context, and returns as soon as that ends.
package chunkstore

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Suffix ends the name of every chunk's file.
const Suffix = ".parquet"

// TableID names a table. The UUID tells it from an earlier or later table with the same name.
type TableID struct{ Name, UUID string }

// Config says where a store's files are.
type Config struct {
	Table TableID
	FS    disk.FS
	Dir   string
	Now   func() time.Time
	Cache *Cache
	// Remover removes the files of expired chunks.
	Remover *Remover
	// Remote is nil if every chunk is local.
	Remote Remote
	// RemoteIsOwner is set if Remote reads from the node that owns the table. That node
	// checks the bytes that it sends, and keeps the record of which chunks are damaged.
	RemoteIsOwner bool
}

// Store holds the files of one table's chunks. It is safe for concurrent use.
type Store struct {
	config Config

	mu     sync.RWMutex // guards what follows, and is never held for I/O
	files  map[uint64]*file
	closed bool
}

// New returns a store with no chunks.
func New(config Config) *Store { return &Store{config: config, files: map[uint64]*file{}} }

// Path returns where the local file of a chunk is, or would be.
func (s *Store) Path(id uint64) string {
	return filepath.Join(s.config.Dir, fmt.Sprintf("%016x%s", id, Suffix))
}

// Write writes and syncs the file of a new chunk, which the store does not have until Add.
// It returns nil, and leaves no file, if there are no rows.
func (s *Store) Write(
	id uint64, op schema.Op, columns *schema.Schema, rows iter.Seq2[column.Rows, error], bloomColumns []string,
) (*chunk.Chunk, error) {
	var written *chunk.Chunk
	to, err := s.config.FS.Create(s.Path(id))
	if err == nil {
		written, err = chunk.Write(to, op, columns, rows, bloomColumns...)
		if err == nil {
			err = to.Sync()
		}
		err = errors.Join(err, to.Close())
	}
	if err != nil || written == nil {
		s.config.Remover.Remove(s.Path(id))
		return nil, err
	}
	written.ID = id
	return written, nil
}

// Presence says what is known about the local file of a chunk that is being added.
type Presence uint8

const (
	// Written is a file that this process wrote, and that needs no check before its first use.
	Written Presence = iota
	// Found is a file that an earlier process left in the directory.
	Found
	// Absent is a chunk without a local file.
	Absent
)

// Add makes a chunk readable. If the store has it already, it is no longer expired.
func (s *Store) Add(c *chunk.Chunk, presence Presence) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.files[c.ID]; f != nil {
		f.expired = false
		return
	}
	f := &file{store: s, chunk: c, busy: make(chan struct{}, 1)}
	f.verified.Store(presence == Written)
	f.absent.Store(presence == Absent)
	s.files[c.ID] = f
}

// Expire removes the chunks for which isExpired is true. One that is held stays until its last Hold is released.
func (s *Store) Expire(isExpired func(*chunk.Chunk) bool) {
	var unneeded []*file
	s.mu.Lock()
	for id, f := range s.files {
		if s.closed || !isExpired(f.chunk) {
			continue
		}
		f.expired = true
		if f.holds == 0 {
			delete(s.files, id)
			unneeded = append(unneeded, f)
		}
	}
	s.mu.Unlock()
	s.removeFiles(unneeded)
}

// removeFiles removes the local files of chunks that have left the store.
func (s *Store) removeFiles(files []*file) {
	slices.SortFunc(files, byID) // so that a simulation is repeatable
	for _, f := range files {
		s.config.Cache.remove(f)
		s.config.Remover.Remove(f.path())
	}
}

func byID(a, b *file) int { return cmp.Compare(a.chunk.ID, b.chunk.ID) }

// find returns the file of a chunk, which may be expired and held.
func (s *Store) find(id uint64) (*file, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if f := s.files[id]; f != nil && !s.closed {
		return f, nil
	}
	return nil, s.missingErrorLocked()
}

func (s *Store) missingErrorLocked() error {
	if s.closed {
		return ErrNotOwner
	}
	return ErrNoChunk
}

// CheckUnexpired returns ErrNoChunk if the store lacks the chunk, or has it only because it is held.
func (s *Store) CheckUnexpired(id uint64) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if f := s.files[id]; f == nil || f.expired || s.closed {
		return s.missingErrorLocked()
	}
	return nil
}

func (s *Store) allFiles() []*file {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return nil
	}
	return slices.SortedFunc(maps.Values(s.files), byID)
}

// Chunks returns every chunk, including those that are expired and held, in the order of their ids.
func (s *Store) Chunks() (all []*chunk.Chunk) {
	for _, f := range s.allFiles() {
		all = append(all, f.chunk)
	}
	return all
}

// Local reports whether a chunk's file is in the directory.
func (s *Store) Local(id uint64) bool {
	f, err := s.find(id)
	return err == nil && !f.absent.Load()
}

// Damage returns the error of a chunk that was damaged when it was last read, or nil.
func (s *Store) Damage(id uint64) error {
	f, err := s.find(id)
	if err != nil {
		return nil
	}
	if damage := f.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

// Copied says that a chunk has a remote copy, which stays for as long as Chunks
// lists it. The cache may then evict its local file at any time.
func (s *Store) Copied(id uint64) {
	if f, err := s.find(id); err == nil {
		s.config.Cache.add(f)
	}
}

// KeepLocal undoes every Copied, so that the files which are still local are not evicted.
func (s *Store) KeepLocal() {
	for _, f := range s.allFiles() {
		s.config.Cache.remove(f)
	}
}

// Close gives up the directory, which may then become another store's. Nothing in it is read or removed
// afterwards. Opening a chunk gives ErrNotOwner, except that a ReadGroup goes on with the remote copies.
func (s *Store) Close() {
	s.KeepLocal()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}
