// Package wal makes appends to many files durable with one sync between them.
//
// An append goes first to the write-ahead log, which is synced, and then to its own file, which is not.
// Appends that arrive during one sync share the next. Now and then the files are synced, and the log is
// emptied: that is a flush. After a crash, Open repeats the appends that the log still has.
//
// So the log holds nothing for long, and nobody but Open reads it. It does not know what the bytes mean.
package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// DirName is the log's directory within the data directory.
const DirName = "wal"

// A flush is due once the log is maxAge old, or has flushBytesPerFile for each file that the flush must sync,
// within the bounds. Twice the upper bound makes an append flush it, in case nobody else does.
const (
	maxAge            = 5 * time.Minute
	flushBytesPerFile = 64 << 10
	minFlushBytes     = 4 << 20
	maxFlushBytes     = 32 << 20
)

// Log is the write-ahead log of a data directory. It is safe for concurrent use.
// Its locks are taken in the order of the fields.
type Log struct {
	fs   disk.FS
	root string
	now  func() time.Time

	// flushing is held for the whole of a flush.
	flushing sync.Mutex
	// appending is held for reading during each append, so that a flush can wait for a moment with none.
	appending sync.RWMutex
	// writing is held while a group is written and synced, and guards the next three fields.
	writing    sync.Mutex
	out        disk.WriteFile // the last segment, or nil if the next group needs a new one
	nextNumber uint64
	isClosed   bool

	mu sync.Mutex // guards what follows, and is never held for I/O
	// forming is the group that an append would join, or nil.
	forming  *group
	segments []*segment // oldest first
	// torn has, for each file that its last append failed to write, the size that it had before.
	torn map[string]int64
}

// segment is one file of the log.
type segment struct {
	path  string
	began time.Time
	bytes int64
	// files has the paths of the files that it has appends to.
	files map[string]struct{}
}

// group is the appends that share one write and one sync.
type group struct {
	frame []byte
	files []string
	done  chan struct{}
	err   error
}

// Open opens the log of the data directory root, and first repeats the appends that an earlier process left in it.
func Open(files disk.FS, root string, now func() time.Time) (*Log, error) {
	l := &Log{fs: files, root: root, now: now, nextNumber: 1, torn: map[string]int64{}}
	if err := files.MkdirAll(l.dir()); err != nil {
		return nil, err
	}
	if err := l.recover(); err != nil {
		return nil, fmt.Errorf("recover from the write-ahead log: %w", err)
	}
	return l, nil
}

func (l *Log) dir() string { return filepath.Join(l.root, DirName) }

// Append durably writes contents to a file in the data directory, which must have a durable name. The offset is
// where the file's last successful append ended. Only one append to a file may be under way.
//
// After an error, a crash may or may not bring the append about. It is certain to be gone
// after a flush, or after another append at the same offset.
func (l *Log) Append(path string, offset int64, contents []byte) error {
	name, err := filepath.Rel(l.root, path)
	if err != nil {
		return err
	}
	if bytes, _ := l.measure(); bytes > 2*maxFlushBytes {
		_ = l.FlushIfDue() // one file that cannot be synced must not stop the appends to all others
	}
	l.appending.RLock()
	defer l.appending.RUnlock()
	if err := l.writeWithOthers(path, record{filepath.ToSlash(name), offset, contents}); err != nil {
		return err
	}
	err = appendAt(l.fs, path, offset, contents)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.torn[path] = offset
	} else {
		delete(l.torn, path)
	}
	return err
}

func appendAt(files disk.FS, path string, offset int64, contents []byte) error {
	f, err := files.AppendAt(path, offset)
	if err != nil {
		return err
	}
	if len(contents) > 0 {
		_, err = f.Write(contents)
	}
	return errors.Join(err, f.Close())
}

// writeWithOthers makes the record durable. The first append of a group writes all of it.
func (l *Log) writeWithOthers(path string, r record) error {
	l.mu.Lock()
	isFirst := l.forming == nil
	if isFirst {
		l.forming = &group{frame: newFrame(), done: make(chan struct{})}
	}
	g := l.forming
	g.frame = r.appendTo(g.frame)
	g.files = append(g.files, path)
	l.mu.Unlock()

	if isFirst {
		l.writing.Lock()
		defer l.writing.Unlock()
		l.mu.Lock()
		l.forming = nil
		l.mu.Unlock()
		g.err = l.writeGroup(g)
		close(g.done)
	}
	<-g.done
	return g.err
}

func (l *Log) writeGroup(g *group) error {
	if l.out == nil {
		if err := l.beginSegment(); err != nil {
			return err
		}
	}
	l.mu.Lock()
	last := l.segments[len(l.segments)-1]
	finishFrame(g.frame, last.bytes)
	last.bytes += int64(len(g.frame))
	for _, path := range g.files {
		last.files[path] = struct{}{}
	}
	l.mu.Unlock()

	_, err := l.out.Write(g.frame)
	if err == nil {
		err = l.out.Sync()
	}
	if err != nil {
		l.endSegment() // only a segment's last frame may be torn, and a failed sync cannot be tried again
	}
	return err
}

func (l *Log) beginSegment() error {
	if l.isClosed {
		return fs.ErrClosed
	}
	path := filepath.Join(l.dir(), fmt.Sprintf("%016x%s", l.nextNumber, suffix))
	out, err := l.fs.Create(path)
	if err != nil {
		return err
	}
	if err := l.fs.SyncDir(l.dir()); err != nil {
		return errors.Join(err, out.Close()) // the next attempt takes the same name
	}
	l.out = out
	l.nextNumber++
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, &segment{path: path, began: l.now(), files: map[string]struct{}{}})
	return nil
}

func (l *Log) endSegment() {
	if l.out != nil {
		_ = l.out.Close() // whatever was promised has been synced
		l.out = nil
	}
}

// measure returns the log's size, and whether it is due for a flush.
func (l *Log) measure() (bytes int64, isDue bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var files int64
	for _, s := range l.segments {
		bytes += s.bytes
		files += int64(len(s.files))
	}
	isLarge := bytes >= min(max(files*flushBytesPerFile, minFlushBytes), maxFlushBytes)
	isOld := len(l.segments) > 0 && l.now().Sub(l.segments[0].began) >= maxAge
	hasFailed := len(l.segments) > 1
	return bytes, isLarge || isOld || hasFailed
}

// FlushIfDue flushes the log if it is large or old, unless a flush is under way. Call it often.
func (l *Log) FlushIfDue() error {
	if !l.flushing.TryLock() {
		return nil
	}
	defer l.flushing.Unlock()
	if _, isDue := l.measure(); !isDue {
		return nil
	}
	return l.flushLocked()
}

// Flush leaves the log with no earlier append to any file in the directory. Each
// of those files is then durable, and ends with its last successful append.
func (l *Log) Flush(dir string) error {
	if !l.hasAppendsIn(dir) {
		return nil
	}
	l.flushing.Lock()
	defer l.flushing.Unlock()
	return l.flushLocked()
}

func (l *Log) hasAppendsIn(dir string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		for path := range s.files {
			if filepath.Dir(path) == dir {
				return true
			}
		}
	}
	return false
}

// flushLocked syncs the files and removes the segments, while appends go on into a new one.
func (l *Log) flushLocked() error {
	segments, err := l.endAppends()
	if err != nil {
		return err
	}
	files := map[string]struct{}{}
	for _, s := range segments {
		maps.Copy(files, s.files)
	}
	for _, path := range slices.Sorted(maps.Keys(files)) { // in order, so that a simulation is repeatable
		err := l.fs.SyncFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, s := range segments {
		if err := l.removeSegment(s.path); err != nil {
			return err
		}
		l.mu.Lock()
		l.segments = slices.Delete(l.segments, 0, 1)
		l.mu.Unlock()
	}
	return nil
}

// endAppends waits for the appends that are under way, and cuts off what failed
// ones left in their files. It returns the segments so far, which no append will change.
func (l *Log) endAppends() ([]*segment, error) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.endSegment()
	for _, path := range slices.Sorted(maps.Keys(l.torn)) {
		err := appendAt(l.fs, path, l.torn[path], nil)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, disk.ErrTooShort) {
			return nil, err
		}
		delete(l.torn, path)
	}
	return slices.Clone(l.segments), nil
}

// removeSegment removes the oldest segment durably. If it outlasted a later one, its appends
// would be repeated without the later ones, and would cut those off.
func (l *Log) removeSegment(path string) error {
	if err := l.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return l.fs.SyncDir(l.dir())
}

// Close flushes the log, so that the files are whole without it. Later appends fail.
func (l *Log) Close() error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.writing.Lock()
	l.isClosed = true
	l.writing.Unlock()
	return l.flushLocked()
}
