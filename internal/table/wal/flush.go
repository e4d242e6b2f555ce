package wal

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

// This file syncs the files that the log has appends to, and empties the log.

// A flush is due once the log is maxAge old, or has flushBytesPerFile for each
// file that the flush must sync, within the bounds. Above overfullBytes, appends wait for it.
const (
	maxAge            = 5 * time.Minute
	flushBytesPerFile = 64 << 10
	minFlushBytes     = 4 << 20
	maxFlushBytes     = 32 << 20
	overfullBytes     = 2 * maxFlushBytes
)

// removableBytesLocked returns by how much a flush would shrink the log.
func (l *Log) removableBytesLocked() (bytes int64) {
	for _, s := range l.segments {
		bytes += s.bytes - s.carriedBytes
	}
	return bytes
}

func (l *Log) isOverfull() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.removableBytesLocked() > overfullBytes
}

func (l *Log) isDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	limitBytes := min(max(int64(len(l.targets))*flushBytesPerFile, minFlushBytes), maxFlushBytes)
	isOld := len(l.segments) > 0 && l.now().Sub(l.segments[0].began) >= maxAge
	hasFailed := len(l.segments) > 1
	return l.removableBytesLocked() >= limitBytes || isOld || hasFailed
}

// FlushIfDue flushes the log if it is large or old, unless a flush is under way.
// Call it often. It returns no error for a file that cannot be synced, since the log keeps that file's appends.
func (l *Log) FlushIfDue() error {
	if !l.flushing.TryLock() {
		return nil
	}
	defer l.flushing.Unlock()
	if !l.isDue() {
		return nil
	}
	return l.flushLocked()
}

// Flush leaves the log with no earlier append to any file in the directory. Each
// of those files is then durable, and ends with its last successful append.
func (l *Log) Flush(dir string) error {
	isInDir := func(t *target) bool { return t.dir == dir }
	if err := l.flushIf(func() bool { return len(l.pathsOf(isInDir)) > 0 }); err != nil {
		return err
	}
	var faults []error
	for _, path := range l.pathsOf(isInDir) {
		faults = append(faults, l.faultOf(path))
	}
	return errors.Join(faults...)
}

// flushIf flushes the log if that is needed, and is still needed once any flush that is under way has ended.
func (l *Log) flushIf(isNeeded func() bool) error {
	if !isNeeded() {
		return nil
	}
	l.flushing.Lock()
	defer l.flushing.Unlock()
	if !isNeeded() {
		return nil
	}
	return l.flushLocked()
}

// pathsOf returns the paths of the targets that match. They are sorted, so that a simulation is repeatable.
func (l *Log) pathsOf(matches func(*target) bool) (paths []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for path, t := range l.targets {
		if matches(t) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (l *Log) setFault(path string, fault error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.targets[path].fault = fault
}

// flushLocked syncs the files and removes the segments, while appends go on into a new one.
// A file that it cannot make durable is left with a fault, and with its appends in that new segment.
func (l *Log) flushLocked() error {
	segments, paths, nextNumber := l.endAppends()
	forEachFile(paths, func(path string) {
		if err := l.fs.SyncFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			l.setFault(path, err)
		}
	})
	if err := l.repairFaults(); err != nil {
		return err
	}
	// The oldest goes first. If it outlasted a later one, a start would
	// repeat its appends without the later ones, and so would cut those off.
	for _, number := range segments {
		if err := l.removeSegment(number); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.targets, func(_ string, t *target) bool { return t.lastSegment < nextNumber })
	return nil
}

// forEachFile calls do for each path. If there are many, several calls run at once, so that the disk can share syncs.
func forEachFile(paths []string, do func(path string)) {
	const filesPerWorker, maxWorkers = 8, 16
	tasks.ForEach(len(paths), min(len(paths)/filesPerWorker, maxWorkers), func(i int) { do(paths[i]) })
}

// endAppends waits for the appends that are under way, and cuts off what failed ones left in their files.
// It returns the segments so far, which no append will change, the files that
// only need a sync, and the number of the segment that later appends go to.
func (l *Log) endAppends() (segments []uint64, paths []string, nextNumber uint64) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.endSegment()
	for _, path := range l.pathsOf(func(t *target) bool { return t.isTorn }) {
		t := l.targets[path]
		if err := appendAt(l.fs, path, t.end, nil); err != nil && !isRemovedOrReplaced(err) {
			l.setFault(path, err)
		}
		l.mu.Lock()
		t.isTorn = false // the repair of a fault cuts it too
		l.mu.Unlock()
	}
	return l.segmentNumbers(), l.pathsOf(func(t *target) bool { return t.fault == nil }), l.nextNumber
}

// isRemovedOrReplaced reports whether the error says that a file is gone,
// or is now a copy that ends too early. The log's appends to it are then of no use.
func isRemovedOrReplaced(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, disk.ErrTooShort)
}

func (l *Log) segmentNumbers() (numbers []uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		numbers = append(numbers, s.number)
	}
	return numbers
}

// removeSegment removes a segment durably.
func (l *Log) removeSegment(number uint64) error {
	if err := l.fs.Remove(l.segmentPath(number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := l.fs.SyncDir(l.dir()); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = slices.DeleteFunc(l.segments, func(s *segment) bool { return s.number == number })
	return nil
}
