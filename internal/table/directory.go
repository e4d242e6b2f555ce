package table

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

const (
	checkpointName = "base"
	commitSuffix   = ".commit"
	// discardedName marks a directory whose other files are to be ignored.
	discardedName = "discarded"
)

// directory reads and writes the files of one table, apart from its chunks: see docs/format.md.
type directory struct {
	fs   disk.FS
	path string
}

func (d directory) checkpointPath() string { return filepath.Join(d.path, checkpointName) }

func (d directory) commitPath(number uint64) string {
	return filepath.Join(d.path, fmt.Sprintf("%016x%s", number, commitSuffix))
}

func (d directory) commitPathAfter(h *Header) string { return d.commitPath(number(h.ID) + 1) }

func isCommitFile(name string) bool { return strings.HasSuffix(name, commitSuffix) }

func missingFileError(path string) error {
	return fmt.Errorf("%s: %w: the file is missing", path, chunk.ErrDamaged)
}

// create makes the directory of a new table. It returns fs.ErrExist if there is a table that has commits.
func (d directory) create(uuid string, first checkpoint) error {
	if err := d.fs.MkdirAll(d.path); err != nil {
		return err
	}
	names, err := d.fs.List(d.path)
	if err != nil {
		return err
	}
	if slices.Contains(names, discardedName) {
		if err := d.discard(); err != nil {
			return err
		}
		if err := d.writeCheckpoint(uuid, first); err != nil {
			return err
		}
		return d.undiscard()
	}
	if slices.ContainsFunc(names, isCommitFile) {
		return fs.ErrExist
	}
	if err := d.fs.SyncDir(filepath.Dir(d.path)); err != nil {
		return err
	}
	return d.writeCheckpoint(uuid, first)
}

// listDurable returns the sorted names of the table's files, once they are all durable, or ErrNoTable.
func (d directory) listDurable() ([]string, error) {
	names, err := d.fs.List(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	isFinished := func(name string) bool { return !strings.HasSuffix(name, disk.TempSuffix) }
	if slices.Contains(names, discardedName) || !slices.ContainsFunc(names, isFinished) {
		return nil, ErrNoTable
	}
	// An earlier process may have died before it synced its last commit's name.
	return names, d.fs.SyncDir(d.path)
}

func (d directory) writeCheckpoint(uuid string, c checkpoint) error {
	contents, err := encodeCheckpoint(uuid, c)
	if err != nil {
		return err
	}
	return disk.Replace(d.fs, d.checkpointPath(), contents)
}

func (d directory) readCheckpoint() (uuid string, c checkpoint, err error) {
	contents, err := disk.Read(d.fs, d.checkpointPath())
	if errors.Is(err, fs.ErrNotExist) {
		return "", c, missingFileError(d.checkpointPath())
	}
	if err == nil {
		uuid, c, err = decodeCheckpoint(contents)
	}
	if err != nil {
		return "", c, fmt.Errorf("%s: %w", d.checkpointPath(), err)
	}
	return uuid, c, nil
}

// writeCommit makes a commit durable. Its chunks have been synced.
func (d directory) writeCommit(c *commit, parent *Header) error {
	contents, err := encodeCommit(c, parent.Schema)
	if err != nil {
		return err
	}
	if len(c.chunks()) > 0 { // a crash must not keep the commit's name and lose the names of its chunks
		if err := d.fs.SyncDir(d.path); err != nil {
			return err
		}
	}
	return disk.Replace(d.fs, d.commitPathAfter(parent), contents)
}

// readCommit reads the file at path, which must be the commit after parent.
func (d directory) readCommit(path string, parent *Header) (*commit, error) {
	if want := d.commitPathAfter(parent); path != want {
		return nil, missingFileError(want)
	}
	contents, err := disk.Read(d.fs, path)
	if err != nil {
		return nil, err
	}
	c, err := decodeCommit(contents, parent.Schema)
	if err == nil && c.header.Parent != parent.ID {
		err = fmt.Errorf("%w: it follows commit %d, and not %d", chunk.ErrDamaged, c.header.Parent, parent.ID)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// tryRemoveCommitAfter removes what a failed commit after head may have left, and reports whether it is durably gone.
func (d directory) tryRemoveCommitAfter(head *Header) bool {
	return chunkstore.TryRemove(d.fs, d.commitPathAfter(head)) && d.fs.SyncDir(d.path) == nil
}

// removeLeftovers removes those of the files that are of a kind which a crash can leave
// behind. It does not retry, because a later chunk may take such a name.
func (d directory) removeLeftovers(paths []string) {
	for _, path := range paths {
		if slices.Contains([]string{chunkstore.Suffix, commitSuffix, disk.TempSuffix}, filepath.Ext(path)) {
			_ = d.fs.Remove(path)
		}
	}
}

// discard marks the directory as holding no table, in one atomic step, and then empties it.
func (d directory) discard() error {
	if err := d.fs.MkdirAll(d.path); err != nil {
		return err
	}
	if err := d.fs.SyncDir(filepath.Dir(d.path)); err != nil {
		return err
	}
	if err := disk.Replace(d.fs, filepath.Join(d.path, discardedName), nil); err != nil {
		return err
	}
	names, err := d.fs.List(d.path)
	for _, name := range names {
		path := filepath.Join(d.path, name)
		if name != discardedName && !chunkstore.TryRemove(d.fs, path) {
			return fmt.Errorf("cannot remove %s", path)
		}
	}
	return err
}

// undiscard removes the mark of discard, so that the files count as a table. They must all be durable.
func (d directory) undiscard() error {
	if err := d.fs.Remove(filepath.Join(d.path, discardedName)); err != nil {
		return err
	}
	return d.fs.SyncDir(d.path)
}

// setAside renames the directory to a name that no table can have, and returns the new path.
func (d directory) setAside(headID uint64) (string, error) {
	path := filepath.Join(filepath.Dir(d.path), fmt.Sprintf("%.200s.aside-%d", filepath.Base(d.path), headID))
	return path, d.fs.Rename(d.path, path)
}

func (d directory) freeBytes() (int64, error) { return d.fs.FreeBytes(d.path) }
