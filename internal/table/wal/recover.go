package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// ending is what a file must have from an offset to its end.
type ending struct {
	offset   int64
	contents []byte
}

// with returns the ending after one more append. That replaces a failed append at the same offset.
func (e ending) with(r record) ending {
	kept := r.offset - e.offset
	if kept <= 0 || kept > int64(len(e.contents)) {
		return ending{r.offset, slices.Clone(r.contents)}
	}
	return ending{e.offset, append(e.contents[:kept], r.contents...)}
}

// recover repeats the appends in the segments of an earlier process, and removes those segments.
func (l *Log) recover() error {
	names, err := l.fs.List(l.dir())
	if err != nil {
		return err
	}
	var segments []string
	endings := map[string]ending{}
	for _, name := range names {
		if filepath.Ext(name) != suffix {
			continue
		}
		path := filepath.Join(l.dir(), name)
		records, err := readSegment(l.fs, path)
		if err != nil {
			return err
		}
		segments = append(segments, path)
		for _, r := range records {
			endings[r.name] = endings[r.name].with(r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(endings)) {
		if err := restoreEnding(l.fs, filepath.Join(l.root, filepath.FromSlash(name)), endings[name]); err != nil {
			return err
		}
	}
	// The earlier process may have removed segments without syncing that. They must not come back without these.
	if err := l.fs.SyncDir(l.dir()); err != nil {
		return err
	}
	for _, path := range segments {
		if err := l.removeSegment(path); err != nil {
			return err
		}
	}
	return nil
}

func readSegment(files disk.FS, path string) ([]record, error) {
	contents, err := disk.Read(files, path)
	if err != nil {
		return nil, err
	}
	records, err := parseSegment(contents)
	if err != nil {
		return nil, fmt.Errorf("%s is %w. Remove it to go on from the tables' own files, "+
			"which lack their last commits if the machine lost power", path, err)
	}
	return records, nil
}

// restoreEnding gives a file its ending, and syncs it. It passes over a file that
// has been removed, or replaced by a copy that ends before the ending begins.
func restoreEnding(files disk.FS, path string, want ending) error {
	got, err := readFrom(files, path, want.offset)
	if err == nil && !bytes.Equal(got, want.contents) { // if only the process died, this needs no room on the disk
		err = appendAt(files, path, want.offset, want.contents)
	}
	if err == nil {
		err = files.SyncFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, disk.ErrTooShort) {
		return nil
	}
	return err
}

func readFrom(files disk.FS, path string, offset int64) ([]byte, error) {
	f, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(f)
}
