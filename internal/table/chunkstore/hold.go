package chunkstore

import (
	"iter"
	"slices"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Hold keeps chunks in their store after they have expired. They stay on disk, and
// because Chunks goes on listing them, their remote copies stay too.
type Hold struct {
	store *Store
	files []*file // guarded by the store's mu, and nil once released
}

// Hold holds the chunks of the snapshot with the id, until Release.
//
// For a chunk that the store has dropped, it holds the later chunks that have those rows. An earlier
// one that it needs is in the snapshot itself. Any other may have rows that must be erased sooner.
func (s *Store) Hold(snapshotID uint64, chunks iter.Seq[*chunk.Chunk]) *Hold {
	h := &Hold{store: s}
	isEarlier := func(f *file) bool { return f.chunk.Added <= snapshotID }
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range chunks {
		if f := s.files[c.ID]; f != nil {
			h.files = append(h.files, f)
		} else if s.config.FindDropped != nil {
			h.files = append(h.files, s.addDroppedLocked(c))
			h.files = append(h.files, slices.DeleteFunc(s.sourcesLocked(c), isEarlier)...)
		}
	}
	for _, f := range h.files {
		f.holds++
	}
	return h
}

// Release removes the expired chunks that nothing else holds. It may be called more than once.
func (h *Hold) Release() {
	s := h.store
	var unneeded []*file
	s.mu.Lock()
	for _, f := range h.files {
		f.holds--
		if f.holds == 0 && f.expired && !s.closed {
			delete(s.files, f.chunk.ID)
			delete(s.dropped, f.chunk.ID)
			unneeded = append(unneeded, f)
		}
	}
	h.files = nil
	s.mu.Unlock()
	s.removeFiles(unneeded)
}
