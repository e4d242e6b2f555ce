package table

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// Remove is Discard, but also removes the table's directory. It may be repeated after an error or a crash.
func (s *Store) Remove(name string) error {
	s.recentMemory.set(name, 0)
	if err := s.directoryOf(name).remove(); err != nil {
		return fmt.Errorf("remove table %s from the data directory: %w", name, err)
	}
	return nil
}

// RemoveIfDiscarded finishes a Discard or a Remove of which a crash may have left files.
func (s *Store) RemoveIfDiscarded(name string) error {
	names, err := s.fs.List(s.directoryOf(name).path)
	if err != nil || !slices.Contains(names, discardedName) {
		return err
	}
	return s.Remove(name)
}

// RemoveSetAside removes the copies of a table that Table.SetAside has made.
func (s *Store) RemoveSetAside(name string) error {
	names, err := s.Names()
	for _, found := range names {
		if strings.HasPrefix(found, asidePrefix(name)) {
			err = errors.Join(err, s.directoryOf(found).remove())
		}
	}
	return err
}

// Rename gives a stored table, which must not be open, a name that no stored table has. It does that in one
// atomic step, and may be repeated after an error or a crash. It does nothing if no table has the old name.
func (s *Store) Rename(oldName, newName string) error {
	if err := s.directoryOf(oldName).moveTo(s.directoryOf(newName)); err != nil {
		return fmt.Errorf("rename table %s to %s in the data directory: %w", oldName, newName, err)
	}
	return nil
}

func (d directory) remove() error {
	if _, err := d.fs.List(d.path); errors.Is(err, fs.ErrNotExist) {
		// It may have been removed by hand, or by an earlier call whose sync failed.
		return errors.Join(d.flush(), d.fs.SyncDir(filepath.Dir(d.path)))
	}
	if err := d.discard(); err != nil {
		return err
	}
	// No file may come back after a power cut, once the mark has gone.
	if err := d.fs.SyncDir(d.path); err != nil {
		return err
	}
	if err := d.undiscard(); err != nil {
		return err
	}
	if err := d.fs.Remove(d.path); err != nil {
		return err
	}
	return d.fs.SyncDir(filepath.Dir(d.path))
}

func (d directory) moveTo(target directory) error {
	// This also takes the journal out of the write-ahead log, which knows it by its path.
	if _, err := d.listDurable(); errors.Is(err, ErrNoTable) {
		return d.remove()
	} else if err != nil {
		return err
	}
	if _, err := target.listDurable(); err == nil {
		return fmt.Errorf("%s: %w", target.path, fs.ErrExist)
	} else if !errors.Is(err, ErrNoTable) {
		return err
	}
	if err := target.remove(); err != nil {
		return err
	}
	if err := d.fs.Rename(d.path, target.path); err != nil {
		return err
	}
	return d.fs.SyncDir(filepath.Dir(d.path))
}
