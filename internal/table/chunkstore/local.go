package chunkstore

import (
	"os"
	"path/filepath"
)

// LocalFile names a chunk's checked file for another process. Nothing holds the file: the cache
// may evict it, and after its table is gone the path may come to be another chunk's.
type LocalFile struct {
	Path                 string
	Bytes, ModifiedNanos int64
}

// LocalFile returns the chunk's own file, if it has one that has been checked.
func (s *Store) LocalFile(id uint64) (_ LocalFile, ok bool) {
	f, err := s.find(id)
	if err != nil || f.isDropped || f.absent.Load() || f.section.Load() != nil || !f.verified.Load() {
		return LocalFile{}, false
	}
	path, err := filepath.Abs(f.path())
	if err != nil {
		return LocalFile{}, false
	}
	info, err := os.Stat(path)
	if err != nil || info.Size() != f.chunk.Bytes || f.checkInStore() != nil {
		return LocalFile{}, false
	}
	f.usedMillis.Store(s.config.Now().UnixMilli())
	s.config.Cache.touch(f)
	return LocalFile{path, info.Size(), info.ModTime().UnixNano()}, true
}
