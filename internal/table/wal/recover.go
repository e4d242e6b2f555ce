package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// This file writes files again from the log: at a start, and after they have failed.

// errLeftOver is the fault of each file that an earlier process has left appends to. A file
// that reads as it should may still have failed a sync in that process.
var errLeftOver = errors.New("it has not been restored from the write-ahead log")

// recover takes on the segments of an earlier process, and flushes them.
func (l *Log) recover() error {
	names, err := l.fs.List(l.dir())
	if err != nil {
		return err
	}
	for _, name := range names {
		number, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 16, 64)
		if err == nil && name == filepath.Base(l.segmentPath(number)) {
			l.segments = append(l.segments, &segment{number: number})
			l.nextNumber = number + 1
		}
	}
	endings, err := l.readEndings(func(string) bool { return true })
	if err != nil {
		return err
	}
	for path, ending := range endings {
		l.targets[path] = &target{dir: filepath.Dir(path), end: ending.end(), fault: errLeftOver}
	}
	// The earlier process may have removed segments without syncing that. They must not come back without these.
	if err := l.fs.SyncDir(l.dir()); err != nil {
		return err
	}
	return l.flushLocked()
}

// readEndings returns, for each wanted path, one record with the effect of all the log's appends to that file.
func (l *Log) readEndings(isWanted func(path string) bool) (map[string]record, error) {
	endings := map[string]record{}
	for _, number := range l.segmentNumbers() {
		records, err := l.readSegment(number)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			if path := l.pathOf(r); isWanted(path) {
				endings[path] = endings[path].followedBy(r)
			}
		}
	}
	return endings, nil
}

// followedBy returns one record with the effect of both. The next replaces whatever r has from its offset on.
func (r record) followedBy(next record) record {
	kept := next.offset - r.offset
	if kept <= 0 || kept > int64(len(r.contents)) {
		return record{next.name, next.offset, slices.Clone(next.contents)}
	}
	return record{r.name, r.offset, append(r.contents[:kept], next.contents...)}
}

func (l *Log) readSegment(number uint64) ([]record, error) {
	path := l.segmentPath(number)
	contents, err := disk.Read(l.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // it was removed, and only the sync of that failed
	}
	if err != nil {
		return nil, err
	}
	records, err := parseSegment(contents)
	if err != nil {
		// A segment that stayed without the later ones would cut off their appends.
		return nil, fmt.Errorf("%s is %w. Move all of %s away to go on from the tables' own files. If the machine "+
			"lost power, those may lack their last commits, or be reported as damaged", path, err, l.dir())
	}
	return records, nil
}

// repairFaults writes again, and syncs, the files that have a fault. If one still fails, it
// copies that file's appends to the newest segment, so that the earlier segments can be removed.
func (l *Log) repairFaults() error {
	paths := l.pathsOf(func(t *target) bool { return t.fault != nil })
	if len(paths) == 0 {
		return nil
	}
	l.appending.Lock() // so that no segment and no target changes meanwhile
	defer l.appending.Unlock()
	endings, err := l.readEndings(func(path string) bool { return l.faultOf(path) != nil })
	if err != nil {
		return err
	}
	for _, path := range paths {
		name, _ := filepath.Rel(l.root, path) // Append has checked it
		withoutFailed := record{name: filepath.ToSlash(name), offset: l.targets[path].end}
		endings[path] = endings[path].followedBy(withoutFailed)
	}
	forEachFile(paths, func(path string) { l.setFault(path, l.restore(path, endings[path])) })

	var unrepaired []record
	for _, path := range paths {
		if l.faultOf(path) != nil {
			unrepaired = append(unrepaired, endings[path])
		}
	}
	if len(unrepaired) == 0 {
		return nil
	}
	if err := l.carryForward(unrepaired); err != nil {
		return errors.Join(l.faultOf(l.pathOf(unrepaired[0])), err)
	}
	return nil
}

// restore gives a file its ending, and syncs it.
func (l *Log) restore(path string, ending record) error {
	err := l.fs.Overwrite(path, ending.offset, ending.contents)
	// Some file systems need room even to overwrite. If only the process died, that must not prevent a start.
	if disk.IsFull(err) && errors.Is(l.faultOf(path), errLeftOver) {
		if got, readErr := readFrom(l.fs, path, ending.offset); readErr != nil {
			err = readErr
		} else if bytes.Equal(got, ending.contents) {
			err = nil
		}
	}
	if err == nil {
		err = l.fs.SyncFile(path)
	}
	if isRemovedOrReplaced(err) {
		return nil
	}
	return err
}

func (l *Log) carryForward(endings []record) error {
	if err := l.writeFrame(endings); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, ending := range endings {
		l.segments[len(l.segments)-1].carriedBytes += int64(len(ending.contents))
	}
	return nil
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
