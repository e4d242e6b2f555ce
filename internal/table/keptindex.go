package table

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// ErrNoIndex means that a value index cannot answer now. The error that wraps it gives the reason.
var ErrNoIndex = failure.New(failure.Unavailable, "the index cannot be used")

// ErrIndexNotBuilt wraps ErrNoIndex, for an index that will answer once it has been built.
var ErrIndexNotBuilt = fmt.Errorf("%w: it is being built", ErrNoIndex)

var (
	errIndexIsRemote   = fmt.Errorf("%w: the table is on another node", ErrNoIndex)
	errIndexIsGone     = fmt.Errorf("%w: the table or its settings have changed since the snapshot", ErrNoIndex)
	errSnapshotTooOld  = fmt.Errorf("%w: it no longer has the rows of so old a snapshot", ErrNoIndex)
	errNoRoomForIndex  = fmt.Errorf("%w: the disk has too little room for it", ErrNoIndex)
	errIndexWasDamaged = fmt.Errorf("%w again, because one of its files was damaged", ErrIndexNotBuilt)
)

// keptIndex is a value index of a table, and what its readers and its keeper know of it.
type keptIndex struct {
	*valueindex.Index
	config valueindex.Config
	// extending is held to add rows, so that no two readers add the same.
	extending tasks.Turns
	isClosed  atomic.Bool
	// isAskedFor is set by each reader, and cleared by the keeper.
	isAskedFor atomic.Bool
	// lacksRoom is set while the disk cannot take the index's next file.
	lacksRoom atomic.Bool
	// patch is the last one that a reader has made, or nil.
	patch atomic.Pointer[indexPatch]

	// These are the keeper's. askedAt is when it last found isAskedFor set, and inMemorySince when it
	// first found a run in memory, if there still is one.
	askedAt, inMemorySince time.Time
}

// indexPatch has the entries of one snapshot's rows from a seq on. It is for a snapshot that is no longer current,
// and some of whose rows the index has left out since.
type indexPatch struct {
	*valueindex.Index
	snapshotID, first uint64
}

func newKeptIndex(config valueindex.Config, identity uint64) *keptIndex {
	config.Identity = identity
	return &keptIndex{Index: valueindex.New(config), config: config, extending: tasks.NewTurns(1)}
}

func (x *keptIndex) close(keepFiles bool) {
	x.isClosed.Store(true)
	x.Close(keepFiles)
	x.setPatch(nil)
}

func (x *keptIndex) setPatch(p *indexPatch) {
	if old := x.patch.Swap(p); old != nil {
		old.Close(false)
	}
}

// dropIdlePatch frees the patch, unless a reader may be adding rows to it.
func (x *keptIndex) dropIdlePatch() {
	if x.patch.Load() != nil && x.extending.TryTake() {
		x.setPatch(nil)
		x.extending.Release()
	}
}

func (x *keptIndex) isInDemand(now time.Time) bool { return now.Sub(x.askedAt) <= recentDemand }

func (x *keptIndex) hasRuns() bool {
	v := x.Hold()
	defer v.Release()
	return len(v.Runs) > 0
}

func (x *keptIndex) end() uint64 { return endOfIndex(x.Index) }

func endOfIndex(x *valueindex.Index) uint64 {
	v := x.Hold()
	defer v.Release()
	return v.End()
}

// indexView has an entry for each value of each live row of one snapshot, and also entries of other rows.
type indexView struct {
	// shared is to be read up to the seq end, and patch, if it is not nil, from there on.
	shared, patch *valueindex.Version
	end           uint64
}

func (v indexView) release() {
	v.shared.Release()
	if v.patch != nil {
		v.patch.Release()
	}
}

// view returns a view for a snapshot, which the caller must release. It first adds the rows that are missing.
func (x *keptIndex) view(ctx context.Context, rows rowsToIndex) (indexView, error) {
	if !x.isAskedFor.Load() { // which spares the processors a write to memory that they share
		x.isAskedFor.Store(true)
	}
	view, ok := x.tryView(rows.snapshot)
	if ok {
		return view, nil
	}
	if err := x.checkFewMissing(rows, view.end); err != nil {
		return view, err
	}
	if !x.extending.Take(ctx) {
		return view, context.Cause(ctx)
	}
	defer x.extending.Release()
	for {
		if view, ok = x.tryView(rows.snapshot); ok {
			return view, nil
		}
		if err := x.addMissing(ctx, rows, view.end); err != nil {
			return view, err
		}
		if x.config.Limits.IsCrowded() { // an idle table would otherwise keep that memory from the others
			rows.table.rows.askForMaintenance()
		}
	}
}

// tryView returns a view if no row is missing. Otherwise it holds nothing, and the view has only its end.
func (x *keptIndex) tryView(s *Snapshot) (indexView, bool) {
	view := indexView{shared: x.Hold()}
	view.end = view.shared.EndFor(s.ID)
	if view.end >= s.NextSeq {
		return view, true
	}
	if p := x.patchFor(s, view.end); p != nil {
		view.patch = p.Hold()
		if view.patch.End() >= s.NextSeq {
			view.end = p.first
			return view, true
		}
	}
	view.release()
	return indexView{end: view.end}, false
}

func (x *keptIndex) patchFor(s *Snapshot, first uint64) *indexPatch {
	if p := x.patch.Load(); p != nil && p.snapshotID == s.ID && p.first <= first {
		return p
	}
	return nil
}

// checkFewMissing returns an error unless a reader may itself add the rows from a seq on.
func (x *keptIndex) checkFewMissing(rows rowsToIndex, first uint64) error {
	switch {
	case x.isClosed.Load():
		return errIndexIsGone
	case rows.areFew(first) && x.config.Limits.HasRoom():
		return nil
	case x.end() >= rows.snapshot.NextSeq && !rows.areFew(first):
		return errSnapshotTooOld
	case x.lacksRoom.Load():
		return errNoRoomForIndex
	default:
		rows.table.rows.askForMaintenance()
		return ErrIndexNotBuilt
	}
}

// addMissing adds some of the rows from a seq on, to the index or else to a patch.
func (x *keptIndex) addMissing(ctx context.Context, rows rowsToIndex, first uint64) error {
	if err := x.checkFewMissing(rows, first); err != nil {
		return err
	}
	if first >= x.end() {
		return rows.addTo(ctx, x.Index, 0, false)
	}
	p := x.patchFor(rows.snapshot, first)
	if p == nil {
		p = &indexPatch{valueindex.New(x.config), rows.snapshot.ID, first}
		x.setPatch(p)
		if x.isClosed.Load() {
			x.setPatch(nil)
		}
	}
	return rows.addTo(ctx, p.Index, p.first, false)
}

// extend adds one run of the rows that the index lacks, if it still lacks any.
func (x *keptIndex) extend(ctx context.Context, rows rowsToIndex, toFile bool) error {
	if !x.extending.Take(ctx) {
		return context.Cause(ctx)
	}
	defer x.extending.Release()
	if x.end() >= rows.snapshot.NextSeq {
		return nil
	}
	return rows.addTo(ctx, x.Index, 0, toFile)
}
