// Package valueindex maps the values of a table's rows to their seqs, in the order of those values.
//
// An Index is a list of runs. Each covers a range of seqs, and has sorted entries for the rows of that range which
// were live when it was made. The newest runs are in memory, and the others in files. An entry stays after its row
// is superseded, until its run is merged, so a reader checks each seq against its own snapshot.
//
// Nothing here refers to a chunk, so compaction invalidates nothing. The package knows snapshots only
// by their ids: its owner supplies the rows, and says which runs to merge.
package valueindex

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// Config says where an index's files are.
type Config struct {
	FS  disk.FS
	Dir string
	// Identity tells the index's files from those of any index that has other entries for a seq.
	Identity uint64
	Limits   *Limits
	// Remove removes a file, now or later.
	Remove func(path string)
}

// Index is one index of one table. It is safe for concurrent use, and its readers take no lock.
type Index struct {
	config  Config
	current atomic.Pointer[Version]

	mu       sync.Mutex // is held to replace the version, and guards what follows
	isClosed bool
	// mergingUpTo is the End of the runs that Merge is reading, or zero.
	mergingUpTo uint64
}

// New returns an empty index.
func New(config Config) *Index {
	x := &Index{config: config}
	x.current.Store(newVersion(nil, nil))
	return x
}

// Hold returns the current version, which the caller must release.
func (x *Index) Hold() *Version {
	for {
		if v := x.current.Load(); v.tryHold() {
			return v
		}
	}
}

// replaceLocked puts a run in place of the runs from one position up to another.
func (x *Index) replaceLocked(from, to int, r *Run, marks []mark) {
	runs := slices.Replace(slices.Clone(x.current.Load().Runs), from, to, r)
	x.current.Swap(newVersion(runs, marks)).Release()
}

// Append adds a run that starts where the index ends, and reports whether it does.
func (x *Index) Append(r *Run) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	v := x.current.Load()
	if x.isClosed || r.First != v.End() {
		return false
	}
	x.replaceLocked(len(v.Runs), len(v.Runs), r, withMark(v.marks, mark{r.First, r.AsOf}))
	x.joinSmallRunsLocked()
	return true
}

const (
	// The newest runs in memory are joined when they are added, if that is at most this much work.
	maxJoinedBytes = 128 << 10
	joinRatio      = 3
)

// joinSmallRunsLocked keeps the runs few however often a table commits. It drops no entry.
func (x *Index) joinSmallRunsLocked() {
	v := x.current.Load()
	from, bytes := len(v.Runs), int64(0)
	for ; from > 0; from-- {
		r := v.Runs[from-1]
		isFree := r.IsInMemory() && r.First >= x.mergingUpTo
		if !isFree || bytes+r.Bytes > maxJoinedBytes || bytes > 0 && r.Bytes > joinRatio*bytes {
			break
		}
		bytes += r.Bytes
	}
	if runs := v.Runs[from:]; len(runs) > 1 {
		// It cannot fail, since it neither reads nor writes a file.
		joined, _ := x.writeInMemory(Joined(runs), copyEntries(context.Background(), runs, nil))
		x.replaceLocked(from, len(v.Runs), joined, v.marks)
		joined.Release()
	}
}

// Joined describes a run that has all the entries of some neighbouring runs.
func Joined(runs []*Run) Contents {
	c := Contents{First: runs[0].First, End: runs[len(runs)-1].End, LiveMillis: math.MaxInt64}
	for _, r := range runs {
		c.Rows += r.Rows
		c.AsOf = max(c.AsOf, r.AsOf)
		c.LiveMillis = min(c.LiveMillis, r.LastLiveMillis())
	}
	return c
}

// copyEntries returns a function that writes the entries of the runs. keep, if it is not nil, is as in Survivors.
func copyEntries(ctx context.Context, runs []*Run, keep func([]uint64) []uint64) func(*runWriter) error {
	return func(w *runWriter) error {
		var m merger
		for _, r := range runs {
			m.add(r, r.End).buffer = new([]byte)
		}
		const batchesPerCheck = 1 << 12
		batches := 0
		_, err := m.visit(&Position{}, []byte{afterAll}, func(value []byte, seqs []uint64) bool {
			if keep != nil {
				seqs = keep(seqs)
			}
			for _, seq := range seqs {
				w.add(value, seq)
			}
			batches++
			return batches%batchesPerCheck != 0 || ctx.Err() == nil && w.err == nil
		})
		if err != nil {
			return err
		}
		return ctx.Err()
	}
}

// Survivors says which entries a merge keeps.
type Survivors struct {
	// Keep returns, in place and in order, those of the seqs whose rows are live
	// in the snapshot with the id SnapshotID, or come after that snapshot.
	Keep       func(seqs []uint64) []uint64
	SnapshotID uint64
	// Millis is a time at which that snapshot was current.
	Millis int64
	// Count returns how many rows Keep accepts from one seq up to another, or false if it cannot tell.
	Count func(first, end uint64) (int64, bool)
}

// Merge replaces the runs that have any seq from first up to end with one file. One call may run at a time.
func (x *Index) Merge(ctx context.Context, first, end uint64, survivors Survivors) error {
	v, runs := x.startMerge(first, end)
	defer v.Release()
	if len(runs) == 0 {
		return nil
	}
	contents := Joined(runs)
	contents.AsOf = max(contents.AsOf, survivors.SnapshotID)
	contents.LiveMillis = max(contents.LiveMillis, survivors.Millis)
	if rows, ok := survivors.Count(contents.First, contents.End); ok {
		contents.Rows = min(contents.Rows, rows)
	}
	merged, err := x.writeFile(contents, copyEntries(ctx, runs, survivors.Keep))
	defer merged.Release()

	x.mu.Lock()
	defer x.mu.Unlock()
	x.mergingUpTo = 0
	now := x.current.Load()
	if err == nil && slices.Contains(now.Runs, runs[len(runs)-1]) { // or else they have been dropped meanwhile
		from := slices.Index(now.Runs, runs[0])
		x.replaceLocked(from, from+len(runs), merged, withMark(now.marks, mark{merged.First, survivors.SnapshotID}))
	}
	return err
}

func (x *Index) startMerge(first, end uint64) (v *Version, runs []*Run) {
	x.mu.Lock()
	defer x.mu.Unlock()
	v = x.Hold()
	for _, r := range v.Runs {
		if r.End > first && r.First < end {
			runs = append(runs, r)
			x.mergingUpTo = r.End
		}
	}
	return v, runs
}

// DropFrom removes the runs that have the seq or a later one, and their files.
func (x *Index) DropFrom(seq uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.dropFromLocked(seq)
}

func (x *Index) dropFromLocked(seq uint64) {
	v := x.current.Load()
	kept := newVersion(slices.DeleteFunc(slices.Clone(v.Runs), func(r *Run) bool { return r.End > seq }), nil)
	kept.marks = slices.DeleteFunc(slices.Clone(v.marks), func(m mark) bool { return m.seq >= kept.End() })
	x.current.Swap(kept).Release()
}

// Close empties the index for good. Its files stay for a later Load if keepFiles is set.
func (x *Index) Close(keepFiles bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.isClosed = true
	for _, r := range x.current.Load().Runs {
		r.keepsFile.Store(keepFiles)
	}
	x.dropFromLocked(0)
}
