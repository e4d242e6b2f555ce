package table

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/table/chunk"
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

// Replica returns a replica of the table with the name and UUID. Its files count against the store's cache.
func (s *Store) Replica(name, uuid string, remote Remote) *Replica {
	t := s.table(name, Options{})
	t.uuid, t.dir, t.remote = uuid, filepath.Join(s.replicasDir(), filepath.Base(uuid)), remote
	return &Replica{Table: t, named: map[uint64]time.Time{}}
}

// Adopt makes a described snapshot readable.
func (r *Replica) Adopt(described []byte) (*Snapshot, error) {
	uuid, h, err := decodeBase(described)
	if err != nil || uuid != r.uuid {
		return nil, errors.Join(err, ErrNoSnapshot)
	}
	_ = r.fs.MkdirAll(r.dir) // without it, as on a full disk, every chunk is read from the owner
	r.adopting.Lock()
	defer r.adopting.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, list := range h.base.Lists {
		for _, p := range list.Parts {
			r.named[p.ID] = r.now()
			f := r.files[p.ID]
			if f == nil {
				f = newFile(p.Chunk, false)
				f.absent.Store(true)
				r.files[p.ID] = f
			}
			f.expiredMillis = 0
		}
	}
	return h.base, nil
}

// Forget removes the chunks that no snapshot has had for so long, and reports whether any are left.
func (r *Replica) Forget(age time.Duration) bool {
	r.adopting.Lock()
	defer r.adopting.Unlock()
	maps.DeleteFunc(r.named, func(_ uint64, named time.Time) bool { return r.now().Sub(named) >= age })
	r.dropFiles(func(c *chunk.Chunk) bool { return r.named[c.ID].IsZero() })
	return len(r.Chunks()) > 0
}

func (t *Table) isReplica() bool { return t.Head() == nil }
