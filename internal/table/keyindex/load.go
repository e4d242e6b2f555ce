package keyindex

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// This file decides which of the files in a table's directory its key index can go on from.

// Load opens the files that fit the commit, and removes the others. It does nothing a second time.
func (s *Files) Load(head Commit) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	if s.isLoaded {
		return nil
	}
	return s.loadLocked(head)
}

// Reload is Load for files that may be open already. No Index may be in use.
func (s *Files) Reload(head Commit) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	if s.Err() != nil {
		s.clearLocked()
		return nil
	}
	s.closeLocked()
	return s.loadLocked(head)
}

func (s *Files) loadLocked(head Commit) error {
	names, err := s.config.FS.List(s.config.Dir)
	if err != nil {
		return err
	}
	var (
		readable []*file
		unused   []string
	)
	for _, name := range slices.Backward(names) {
		digits, ok := strings.CutSuffix(name, Suffix)
		if !ok {
			continue
		}
		if number, err := strconv.ParseUint(digits, 16, 63); err == nil && number > s.lastName.Load() {
			s.lastName.Store(number)
		}
		path := filepath.Join(s.config.Dir, name)
		unused = append(unused, path)
		f, err := openFile(s.config.FS, path)
		if disk.IsOutOfDescriptors(err) {
			closeAll(readable)
			return err
		}
		if err == nil {
			f.wins = head.Wins
			readable = append(readable, f)
		}
	}
	list := longestCover(readable, &head)
	for _, f := range readable {
		if slices.Contains(list, f) {
			unused = slices.DeleteFunc(unused, func(path string) bool { return path == f.path })
		} else {
			f.pages.close()
		}
	}
	s.remove(unused)
	s.replaceAll(list)
	s.isLoaded = true
	return nil
}

// longestCover returns the files that fit the commit and cover the seqs from zero on without a gap. A crash can leave
// both a merged file and its inputs, so it prefers the file that covers more, and then the earlier in the list.
func longestCover(files []*file, head *Commit) (list []*file) {
	var nextSeq uint64
	for {
		var best *file
		for _, f := range files {
			fits := f.Identity == head.Identity && f.Commit <= head.ID && f.NextSeq <= head.NextSeq
			follows := f.FirstSeq == nextSeq && f.NextSeq > nextSeq && (list == nil || f.Seed == list[0].Seed)
			if fits && follows && (best == nil || f.NextSeq > best.NextSeq) {
				best = f
			}
		}
		if best == nil {
			return list
		}
		list = append(list, best)
		nextSeq = best.NextSeq
	}
}
