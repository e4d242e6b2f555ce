package table

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"
)

func (s *Store) replicasDir() string { return filepath.Join(s.dir, "replicas") }

// Replica stands for a table that another process keeps, to read snapshots of
// it. It has no history and no head: only the chunks that were asked for lately.
type Replica struct {
	*Table

	adopting sync.Mutex
	named    map[uint64]time.Time // when a snapshot last had each chunk
}

// Describe returns a snapshot as Replica.Adopt takes it.
func (t *Table) Describe(s *Snapshot) ([]byte, error) { return encodeBase(t.uuid, history{base: s}) }

// DropReplicas removes what the replicas of an earlier process left.
func (s *Store) DropReplicas() error { return os.RemoveAll(s.replicasDir()) }

// Replica returns one of the table with the identity. Its files count against the store's cache.
func (s *Store) Replica(name, uuid string, remote Remote) (*Replica, error) {
	t := s.table(name, Options{})
	t.uuid, t.dir, t.remote = uuid, filepath.Join(s.replicasDir(), filepath.Base(uuid)), remote
	return &Replica{Table: t, named: map[uint64]time.Time{}}, s.fs.MkdirAll(t.dir)
}

// Adopt makes a described snapshot readable.
func (r *Replica) Adopt(described []byte) (*Snapshot, error) {
	uuid, h, err := decodeBase(described)
	if err != nil || uuid != r.uuid {
		return nil, errors.Join(err, ErrNoSnapshot)
	}
	r.adopting.Lock()
	defer r.adopting.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, list := range h.base.Lists {
		for _, p := range list.Parts {
			if r.named[p.ID] = r.now(); r.files[p.ID] == nil {
				r.files[p.ID] = newFile(p.Chunk, false)
			}
		}
	}
	return h.base, nil
}

// Forget removes the chunks that no snapshot has had for so long, and reports whether any are left.
func (r *Replica) Forget(age time.Duration) bool {
	r.adopting.Lock()
	defer r.adopting.Unlock()
	for id, named := range r.named {
		if r.now().Sub(named) < age {
			continue
		}
		f := r.file(id)
		r.mu.Lock()
		delete(r.files, id)
		r.mu.Unlock()
		r.cache.forget(f)
		r.removed(r.chunkPath(id))
		delete(r.named, id)
	}
	return len(r.named) > 0
}
