package valueindex

import (
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/system/tasks"
)

const (
	smallSorters = 4
	// maxSortBytes is the most that one sorter takes, so that a step of a build stays short.
	maxSortBytes = 64 << 20
	// maxMappings is the most files that are mapped at once. Linux gives a process 65,530 mappings by
	// default, and Go ends a process that has none left for its heap.
	maxMappings = 16 << 10
)

// Limits bounds the memory of all the indexes that share it, in sixteenths. Six are for sorting one run for a file,
// and four for sorting the runs that stay in memory, so that no reader waits for a large build. Four hold those
// runs, and two the bitmaps by which readers tell the live rows. It also bounds the number of mapped files.
type Limits struct {
	memoryBytes           int64
	large, small          tasks.Turns
	runBytes, bitmapBytes atomic.Int64
	mappings              atomic.Int64
}

// NewLimits returns limits that allow so many bytes of memory.
func NewLimits(memoryBytes int64) *Limits {
	return &Limits{memoryBytes: memoryBytes, large: tasks.NewTurns(1), small: tasks.NewTurns(smallSorters)}
}

func (l *Limits) sortingFor(toFile bool) (turns tasks.Turns, memoryBytes int) {
	if toFile {
		return l.large, int(min(l.memoryBytes/16*6, maxSortBytes))
	}
	return l.small, int(min(l.memoryBytes/4/smallSorters, maxSortBytes))
}

// HasRoom reports whether another run may be made in memory.
func (l *Limits) HasRoom() bool { return l.runBytes.Load() < l.memoryBytes/4 }

// IsCrowded reports whether the runs in memory have half of their room, and so should move to files.
func (l *Limits) IsCrowded() bool { return l.runBytes.Load() >= l.memoryBytes/8 }

// TakeForBitmap reports whether a bitmap may have the bytes. If so, the caller must give them back.
func (l *Limits) TakeForBitmap(bytes int64) bool {
	if l.bitmapBytes.Add(bytes) <= l.memoryBytes/8 {
		return true
	}
	l.GiveForBitmaps(bytes)
	return false
}

// GiveForBitmaps returns bytes that TakeForBitmap has given.
func (l *Limits) GiveForBitmaps(bytes int64) { l.bitmapBytes.Add(-bytes) }

// takeMapping reports whether another file may be mapped. If so, the caller must call giveMapping.
func (l *Limits) takeMapping() bool {
	if l.mappings.Add(1) <= maxMappings {
		return true
	}
	l.giveMapping()
	return false
}

func (l *Limits) giveMapping() { l.mappings.Add(-1) }
