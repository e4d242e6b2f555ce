package table

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
)

// discardedName marks a directory whose other files mean nothing.
const discardedName = "discarded"

// Export returns a retained snapshot without its chunks' files, as Restore takes it.
func (t *Table) Export(s *Snapshot) ([]byte, error) {
	t.mu.RLock()
	if s.ID < t.history.base.ID {
		t.mu.RUnlock()
		return nil, ErrNoSnapshot
	}
	alone := t.history.rebased(s)
	t.mu.RUnlock()
	return encodeBase(t.uuid, alone)
}

// Restore replaces whatever is stored under the name with an exported snapshot,
// and moves it to an epoch that the caller has claimed. The chunks stay remote.
// mask is for a table that has no rows to have passed through another.
func (s *Store) Restore(name string, o Options, exported []byte, epoch uint64, mask string) (*Table, error) {
	t := s.table(name, o)
	err := t.discard()
	if err == nil {
		err = t.adopt(exported)
	}
	if err == nil {
		err = disk.Replace(t.fs, t.basePath(), exported)
	}
	if err == nil {
		t.noteAbsent(nil)
		t.nextChunk.Store(t.Head().NextChunk)
		caughtUpAt := t.Head().CaughtUpAt()
		err = t.commit(Restore, &commit{}, func(h *Header) {
			h.Progress.CaughtUpMillis = caughtUpAt.UnixMilli() // or an estimate would go by this commit
			if h.Blank() {
				h.Decoding.Mask = mask
			}
			rolled := number(h.Parent)
			h.Checkpoint, h.Oldest, h.LogOldest = rolled, rolled, max(h.LogOldest, rolled)
			t.enter(epoch, h)
		})
	}
	if err == nil {
		err = t.undiscard()
	}
	if err != nil {
		return nil, fmt.Errorf("restore table %s: %w", name, err)
	}
	return t, nil
}

// enter makes h the first commit of an epoch.
func (t *Table) enter(epoch uint64, h *Header) {
	epoch <<= epochShift
	h.ID, h.NextSeq, h.NextChunk = epoch|number(h.ID), epoch|1, epoch|number(h.NextChunk)
	t.nextChunk.Store(h.NextChunk)
}

// SetAside renames the table's directory to one that no table can have, and returns that.
func (t *Table) SetAside() (string, error) {
	path := filepath.Join(filepath.Dir(t.dir), fmt.Sprintf("%.200s.aside-%d", t.name, t.Head().ID))
	return path, t.fs.Rename(t.dir, path)
}

// Discard removes a table's files, as one step. What it has open reads on.
func (s *Store) Discard(name string) error { return s.table(name, Options{}).discard() }

func (t *Table) discard() error {
	err := t.fs.MkdirAll(t.dir)
	if err == nil {
		err = t.fs.SyncDir(filepath.Dir(t.dir))
	}
	if err == nil {
		err = disk.Replace(t.fs, filepath.Join(t.dir, discardedName), nil)
	}
	var names []string
	if err == nil {
		names, err = t.fs.List(t.dir)
	}
	for _, name := range names {
		if path := filepath.Join(t.dir, name); name != discardedName && !t.tryRemove(path) {
			return fmt.Errorf("cannot remove %s", path)
		}
	}
	return err
}

// undiscard lets the directory's files count, once they are all durable.
func (t *Table) undiscard() error {
	if err := t.fs.Remove(filepath.Join(t.dir, discardedName)); err != nil {
		return err
	}
	return t.fs.SyncDir(t.dir)
}

// adopt makes an encoded base the table's one snapshot.
func (t *Table) adopt(base []byte) (err error) {
	if t.uuid, t.history, err = decodeBase(base); err != nil {
		return err
	}
	t.head.Store(t.history.base)
	for _, list := range t.history.base.Lists {
		for _, p := range list.Parts {
			t.files[p.ID] = newFile(p.Chunk, false)
		}
	}
	return nil
}

// noteAbsent is given the names in the table's directory, sorted.
func (t *Table) noteAbsent(present []string) {
	for id, f := range t.files {
		_, found := slices.BinarySearch(present, filepath.Base(t.chunkPath(id)))
		f.absent.Store(!found)
	}
}

// Restart empties the table and moves it to a later epoch, to read its source again
// from start. Earlier snapshots stay readable for their history, unless they were
// stored under another mask. No writer may be open.
func (t *Table) Restart(start Progress, epoch uint64, mask string) error {
	t.replacing.Lock()
	defer t.replacing.Unlock()
	var c commit
	purge := mask != t.Head().Decoding.Mask
	for v, list := range t.Head().Lists {
		for _, p := range list.Parts {
			c.removed[v] = append(c.removed[v], p.ID)
		}
	}
	err := t.commit(Create, &c, func(h *Header) {
		t.enter(epoch, h)
		h.Schema, h.Decoding, h.Cutoffs, h.Progress = h.Schema.Cleared(), schema.DecodeSettings{Mask: mask}, nil, start.Clone()
		if n := number(h.ID); purge {
			h.Checkpoint, h.Oldest, h.LogOldest = n, n, n
		}
	})
	if err != nil || !purge {
		return err
	}
	t.sweep()
	return t.fold()
}
