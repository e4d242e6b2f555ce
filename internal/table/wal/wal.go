// Package wal makes appends to many files durable with one sync between them.
//
// An append goes first to the write-ahead log, which is synced, and then to its own file, which is not.
// Appends that arrive during one sync share the next. Now and then the files are synced, and the log is
// emptied: that is a flush. After a crash, Open repeats the appends that the log still has.
//
// So the log holds nothing for long, and is read only after a crash or an error. It does not know what the bytes mean.
// A file that cannot be written or synced keeps its own appends in the log, and holds up no other file.
package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// dirName is the log's directory within the data directory.
const dirName = "wal"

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
	// writing is held while a group is written and synced. It guards the
	// next three fields, except against whoever holds appending for writing.
	writing    sync.Mutex
	out        disk.WriteFile // the last segment, or nil if the next group needs a new one
	nextNumber uint64
	isClosed   bool

	mu sync.Mutex // guards what follows, and is never held for I/O
	// forming is the group that an append would join, or nil.
	forming  *group
	segments []*segment // oldest first
	// targets has, by path, the files that the segments have appends to. Only an append or a flush changes it.
	targets map[string]*target
}

// segment is one file of the log.
type segment struct {
	number uint64
	began  time.Time
	bytes  int64
	// carriedBytes is how many of those a flush has copied from earlier segments.
	carriedBytes int64
}

// target is a file that the log has appends to.
type target struct {
	dir string
	// end is where its last successful append ended.
	end int64
	// lastSegment is the number of the last segment with an append to it.
	lastSegment uint64
	// isTorn is set if a failed append may have left bytes after end.
	isTorn bool
	// fault, if not nil, says why the disk may lack some of its bytes, whatever
	// a sync says now. It takes no append until it has been written again from the log.
	fault error
}

// group is the appends that share one write and one sync.
type group struct {
	records []record
	done    chan struct{}
	err     error
}

// Open opens the log of the data directory root, and first repeats the appends that an earlier
// process left in it. Call Flush before you read a file, since it may be one that could not be written.
func Open(files disk.FS, root string, now func() time.Time) (*Log, error) {
	l := &Log{fs: files, root: root, now: now, nextNumber: 1, targets: map[string]*target{}}
	if err := files.MkdirAll(l.dir()); err != nil {
		return nil, err
	}
	if err := l.recover(); err != nil {
		l.endSegment()
		return nil, fmt.Errorf("recover from the write-ahead log: %w", err)
	}
	return l, nil
}

func (l *Log) dir() string { return filepath.Join(l.root, dirName) }

func (l *Log) segmentPath(number uint64) string {
	return filepath.Join(l.dir(), fmt.Sprintf("%016x%s", number, suffix))
}

func (l *Log) pathOf(r record) string { return filepath.Join(l.root, filepath.FromSlash(r.name)) }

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
	if err := l.flushIf(l.isOverfull); err != nil {
		return err
	}
	if l.faultOf(path) != nil {
		if err := l.Flush(filepath.Dir(path)); err != nil {
			return err
		}
	}
	isTorn, err := l.append(path, record{filepath.ToSlash(name), offset, contents})
	if isTorn {
		// Otherwise a start would repeat the append, and could not if it failed because the disk is full.
		_ = l.Flush(filepath.Dir(path))
	}
	return err
}

// append writes the record to the log and then to its file. isTorn reports whether it was the file that failed.
func (l *Log) append(path string, r record) (isTorn bool, err error) {
	l.appending.RLock()
	defer l.appending.RUnlock()
	if err := l.writeWithOthers(r); err != nil {
		return false, err
	}
	err = appendAt(l.fs, path, r.offset, r.contents)

	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.targets[path]
	t.isTorn = err != nil
	if err == nil {
		t.end = r.end()
	}
	return t.isTorn, err
}

func (l *Log) faultOf(path string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.targets[path]; t != nil {
		return t.fault
	}
	return nil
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
func (l *Log) writeWithOthers(r record) error {
	l.mu.Lock()
	isFirst := l.forming == nil
	if isFirst {
		l.forming = &group{done: make(chan struct{})}
	}
	g := l.forming
	g.records = append(g.records, r)
	l.mu.Unlock()

	if isFirst {
		l.writing.Lock()
		defer l.writing.Unlock()
		l.mu.Lock()
		l.forming = nil
		l.mu.Unlock()
		g.err = l.writeFrame(g.records)
		close(g.done)
	}
	<-g.done
	return g.err
}

// writeFrame writes the records to the last segment, and syncs it.
func (l *Log) writeFrame(records []record) error {
	isNewSegment := l.out == nil
	if isNewSegment {
		if err := l.beginSegment(); err != nil {
			return err
		}
	}
	frame := newFrame(records)
	finishFrame(frame, l.noteFrame(records, len(frame)))
	_, err := l.out.Write(frame)
	if err == nil {
		err = l.out.Sync()
	}
	if err != nil {
		l.endSegment() // only a segment's last frame may be torn, and a failed sync cannot be tried again
		if isNewSegment {
			_ = l.removeSegment(l.nextNumber - 1) // or a full disk would gain a file with each attempt
		}
	}
	return err
}

// noteFrame counts a frame as part of the last segment, and returns its offset there.
func (l *Log) noteFrame(records []record, bytes int) (offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.segments[len(l.segments)-1]
	for _, r := range records {
		path := l.pathOf(r)
		if l.targets[path] == nil {
			l.targets[path] = &target{dir: filepath.Dir(path), end: r.offset}
		}
		l.targets[path].lastSegment = last.number
	}
	offset = last.bytes
	last.bytes += int64(bytes)
	return offset
}

func (l *Log) beginSegment() error {
	if l.isClosed {
		return fs.ErrClosed
	}
	out, err := l.fs.Create(l.segmentPath(l.nextNumber))
	if err != nil {
		return err
	}
	if err := l.fs.SyncDir(l.dir()); err != nil {
		return errors.Join(err, out.Close()) // the next attempt takes the same name
	}
	l.out = out
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, &segment{number: l.nextNumber, began: l.now()})
	l.nextNumber++
	return nil
}

func (l *Log) endSegment() {
	if l.out != nil {
		_ = l.out.Close() // whatever was promised has been synced
		l.out = nil
	}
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
