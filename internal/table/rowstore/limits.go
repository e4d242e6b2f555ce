package rowstore

import (
	"cmp"
	"io/fs"
	"slices"
	"sync"

	"github.com/frazil-io/frazil/internal/system/disk"
)

const maxOpenFiles = 512

// Limits bounds the memory and the open files of all the stores that share it.
//
// The memory holds the newest rows, and the block index of each segment, which together may take half of it.
// When it is full the oldest rows go, whichever store has them, so an idle table cannot keep it from the others.
type Limits struct {
	memoryBytes int64
	files       openFiles

	mu                     sync.RWMutex // guards what follows, and the stores' contents. It is never held for I/O.
	batchBytes, indexBytes int64
	holders                []*Store // those that have rows in memory
	batchesKept            uint64
}

// NewLimits returns limits that allow so many bytes of memory.
func NewLimits(memoryBytes int64) *Limits {
	return &Limits{memoryBytes: memoryBytes, files: openFiles{limit: maxOpenFiles}}
}

// makeRoomLocked drops the oldest rows until the bytes fit. It drops none for bytes that would not fit even so.
func (l *Limits) makeRoomLocked(bytes int64) bool {
	if l.indexBytes+bytes > l.memoryBytes {
		return false
	}
	byAge := func(a, b *Store) int { return cmp.Compare(a.batches[0].order, b.batches[0].order) }
	for l.indexBytes+l.batchBytes+bytes > l.memoryBytes {
		slices.MinFunc(l.holders, byAge).dropBatchesLocked(0, 1)
	}
	return true
}

func (l *Limits) takeForIndexLocked(bytes int64) bool {
	if l.indexBytes+bytes > l.memoryBytes/2 || !l.makeRoomLocked(bytes) {
		return false
	}
	l.indexBytes += bytes
	return true
}

// HasRoomForSegment reports whether there is memory for the block index of another segment.
func (l *Limits) HasRoomForSegment() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.indexBytes+maxIndexBytes <= l.memoryBytes/2
}

// openFiles keeps the files of segments open. Past its limit it closes the one that was opened first. A read of
// that file which is about to begin then fails with fs.ErrClosed.
type openFiles struct {
	limit int

	mu       sync.Mutex
	segments []*Segment
}

// open returns the segment's file, which the caller must not close.
func (o *openFiles) open(files disk.FS, segment *Segment) (disk.ReadFile, error) {
	if file := segment.file.Load(); file != nil {
		return *file, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if file := segment.file.Load(); file != nil {
		return *file, nil
	}
	if segment.retired {
		return nil, fs.ErrClosed
	}
	file, err := files.Open(segment.path)
	if err != nil {
		return nil, err
	}
	if len(o.segments) == o.limit {
		o.closeLocked(0)
	}
	o.segments = append(o.segments, segment)
	segment.file.Store(&file)
	return file, nil
}

// retire closes the segment's file permanently.
func (o *openFiles) retire(segment *Segment) {
	o.mu.Lock()
	defer o.mu.Unlock()
	segment.retired = true
	if i := slices.Index(o.segments, segment); i >= 0 {
		o.closeLocked(i)
	}
}

func (o *openFiles) closeLocked(i int) {
	_ = (*o.segments[i].file.Swap(nil)).Close()
	o.segments = slices.Delete(o.segments, i, i+1)
}
