package viewfeed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view/plan"
	"github.com/frazil-io/frazil/internal/view/refresh"
)

// follower moves a view on whenever its inputs have. It belongs to the goroutine of Plan.Run.
type follower struct {
	*Feed
	// planned is nil until there is a plan.
	planned *planned
	// held has the snapshots that the last commit was made from, or is nil.
	held cut
	// fullRun, unless it is empty, says why the next refresh must be a full run.
	fullRun string
	// keylessLayout is the id of a layout whose rows have shown that their key is not unique.
	keylessLayout string
	failure       failedRefresh
}

// planned is a plan, and all that it was built from.
type planned struct {
	*refresh.Refresher
	layoutID string
	request  plan.Request
}

// failedRefresh keeps a query that has failed from being run again too soon.
type failedRefresh struct {
	fault  error
	inputs []table.Input
	// Until notBefore it is not run again at all. Until sameNotBefore it is run again only over other snapshots.
	notBefore, sameNotBefore time.Time
}

const (
	// restPerFailure is how many times as long as it took to fail a query is not run again.
	restPerFailure = 10
	// sameRetry is for a query that may have lacked only disk or memory.
	sameRetry = time.Minute
	// keylessSuffix follows the id of a plan in Progress.Plan, if the plan has given up its key.
	keylessSuffix = " without key"
)

// errWriterLost means that a refresh is to be tried again with another writer.
var errWriterLost = errors.New("the writer has rows that must not be committed")

func (f *follower) run(ctx context.Context, sink feed.Sink) error {
	// A lease would keep the files of an input for as long as the view is paused.
	defer f.hold(nil)
	defer f.forgetIfStopped(ctx)
	isDue := true
	for {
		if isDue {
			if err := f.catchUp(ctx, sink); errors.Is(err, errWriterLost) {
				return nil
			} else if err != nil {
				return err
			}
		}
		sink.Report(false)
		if err := sink.CommitIfDue(); err != nil {
			return err
		}
		select {
		case <-f.hasMoved:
			isDue = true
		case <-sink.Wake():
			isDue = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// forgetIfStopped gives back the plan's memory when the runner stops, or obeys a command.
func (f *follower) forgetIfStopped(ctx context.Context) {
	if ctx.Err() != nil {
		f.setPlan(nil)
	}
}

func (f *follower) hold(c cut) {
	f.held.release()
	f.held = c
}

func (f *follower) setPlan(p *planned) {
	if f.planned != nil {
		f.planned.Close()
	}
	f.planned = p
}

// catchUp moves the view to the inputs' last commits.
func (f *follower) catchUp(ctx context.Context, sink feed.Sink) error {
	hadHeld := f.held != nil
	err := f.tryToCatchUp(ctx, sink)
	isLeaseLost := errors.Is(err, table.ErrNotOwner) || errors.Is(err, table.ErrNoSnapshot) || errors.Is(err, table.ErrNoChunk)
	if hadHeld && isLeaseLost && !sink.Writer().Pending() { // an input has moved, or has erased its old files
		f.hold(nil)
		err = f.tryToCatchUp(ctx, sink)
	}
	return err
}

func (f *follower) tryToCatchUp(ctx context.Context, sink feed.Sink) error {
	l, err := f.views.layoutOf(ctx, f.definition)
	if err != nil {
		return asFault(err)
	}
	f.describe(func(v *status.View) { v.Inputs = l.tree.Tables })
	next, err := f.views.loadLeaders(ctx, l, lastCommit)
	if err != nil {
		return err
	}
	defer func() { next.release() }()
	inputs, err := f.completeCut(ctx, next, l)
	if err != nil {
		return err
	}
	if err := f.failure.stands(inputs); err != nil {
		return err
	}
	began := time.Now()
	err = asFault(f.moveTo(ctx, sink, l, next, inputs))
	if fault, ok := errors.AsType[*feed.Fault](err); ok && fault.Cause == status.Query {
		rest := time.Now().Add(restPerFailure * time.Since(began))
		f.failure = failedRefresh{err, inputs, rest, rest.Add(sameRetry)}
	}
	if err == nil {
		f.hold(next)
		next = nil
	}
	return err
}

// completeCut adds the inputs that follow others, and returns all that the cut was made from.
func (f *follower) completeCut(ctx context.Context, c cut, l *layout) ([]table.Input, error) {
	if err := c.checkSchemas(); err != nil {
		return nil, err
	}
	inputs, err := c.madeFrom(l)
	if err != nil {
		return nil, err
	}
	if err := f.views.addSnapshots(ctx, c, l, inputs); err != nil {
		return nil, waitingFor("an input cannot be read as it was when the views that read it last moved: %v", err)
	}
	return inputs, nil
}

// stands returns the fault unless it is time to try again.
func (r *failedRefresh) stands(inputs []table.Input) error {
	now := time.Now()
	if now.Before(r.notBefore) || now.Before(r.sameNotBefore) && slices.Equal(inputs, r.inputs) {
		return r.fault
	}
	return nil
}

// moveTo makes the view's rows those of a cut, and commits them.
func (f *follower) moveTo(ctx context.Context, sink feed.Sink, l *layout, next cut, inputs []table.Input) error {
	if err := sink.Commit(); err != nil { // after a full disk, the writer still has the last refresh
		return err
	}
	head := f.into.Head()
	if err := f.preparePlan(ctx, l, next, head); err != nil {
		return err
	}
	p := f.planned.Plan
	columns, decoding := head.Schema, decodingOf(p, next.maskID())
	hasColumns := len(columns.Fields) > 0
	isOtherMask := decoding.Mask != head.Decoding.Mask && (hasColumns || !head.Blank())
	if isOtherMask || hasColumns && !columns.Type().Equal(schema.StructOf(p.Columns...)) {
		f.planned.Close()
		return &feed.StartOver{Mask: decoding.Mask}
	} else if !hasColumns {
		columns = columns.Evolve(schema.StructOf(p.Columns...), columns.Lineage, nil)
	}
	progress := f.progressAt(l, inputs, next.gaps())
	if progress.Equal(head.Progress) && f.fullRun == "" {
		return nil
	}
	job := refresh.Job{New: next, FullRun: f.whyFullRun(ctx, l, next, head.Progress, progress.Plan)}
	job.Old, job.Target.Schema, job.AskOwner = f.held, columns, f.views.AskOwner
	if err := f.refresh(ctx, sink, job, decoding); err != nil {
		return err
	}
	progress.CaughtUpMillis = f.into.Backlog().SafeAt().UnixMilli()
	sink.Writer().Progress = progress
	sink.Report(true)
	err := sink.Commit()
	if err != nil {
		f.planned.Close()
	}
	return err
}

func decodingOf(p *plan.Plan, mask string) schema.DecodeSettings {
	decoding := schema.DecodeSettings{Mode: schema.Keyed, Why: "it is a view, and its rows have no key", Mask: mask}
	if p.IsKeyed {
		decoding.Why = "it is a view, with one row for each key"
	}
	return decoding
}

func (f *follower) progressAt(l *layout, inputs []table.Input, gaps []string) table.Progress {
	place := placeOf(l, inputs)
	progress := checked{Feed: f.Feed}.Start()
	progress.SourceID, progress.SourceCluster = place.SourceID, place.SourceCluster
	progress.CaughtUp, progress.Inputs, progress.Gaps = true, inputs, gaps
	progress.Plan = fmt.Sprintf("%016x", f.planned.Plan.ID)
	if f.planned.request.WithoutKey {
		progress.Plan += keylessSuffix
	}
	for _, id := range place.Offsets {
		progress.Positions = append(progress.Positions, table.Position{Offset: id, LeaderEpoch: -1})
	}
	return progress
}

// preparePlan builds a plan, unless the last one was built from the same.
func (f *follower) preparePlan(ctx context.Context, l *layout, next cut, head *table.Snapshot) error {
	if head.Progress.SourceID == l.id && strings.HasSuffix(head.Progress.Plan, keylessSuffix) {
		f.keylessLayout = l.id
	}
	request := l.request(next.headers())
	request.WithoutKey = f.keylessLayout == l.id
	if p := f.planned; p != nil && p.layoutID == l.id && p.request.WithoutKey == request.WithoutKey &&
		maps.EqualFunc(p.request.Inputs, request.Inputs, haveSameColumns) {
		return nil
	}
	built, err := f.views.build(ctx, f.definition, request)
	if err != nil {
		return err
	}
	refresher := refresh.New(built, f.views.SQL, f.memoryBytes(), f.views.forHidden)
	if f.planned != nil && f.planned.Plan.ID == built.ID { // which may have the totals of hidden groups
		refresher, f.planned = f.planned.Refresher, nil
	}
	f.setPlan(&planned{refresher, l.id, request})
	f.describe(func(v *status.View) { v.Method, v.Reason = built.Method, built.Reason })
	return nil
}

func haveSameColumns(a, b *table.Header) bool {
	s, t := a.Schema, b.Schema
	return a.Decoding.Mode == b.Decoding.Mode && (s == t || s.ID == t.ID && s.LastID == t.LastID && s.Type().Equal(t.Type()))
}

// memoryBytes is for the rows that a refresh reads, and as much again is for those that it writes.
func (f *follower) memoryBytes() int { return int(f.views.Memory.Refreshes / refreshesAtOnce / 2) }

// whyFullRun returns "" if the view can follow the changes since its last commit. The follower then holds their start.
func (f *follower) whyFullRun(ctx context.Context, l *layout, next cut, last table.Progress, planID string) string {
	switch {
	case last.Plan == "":
		return "it was the first fill"
	case f.fullRun != "":
		return f.fullRun
	case last.SourceID != l.id:
		return "its query had changed"
	}
	if f.held == nil {
		f.held = cut{}
		if f.views.addSnapshots(ctx, f.held, l, last.Inputs) != nil {
			f.hold(nil)
			return "an input no longer had the snapshot that the view was made from"
		}
	}
	for _, name := range l.inputs {
		before, after := f.held[name].Snapshot, next[name].Snapshot
		isSameLine := f.held[name].UUID() == next[name].UUID() && table.Epoch(before.ID) == table.Epoch(after.ID)
		if !isSameLine || before.LogStart != after.LogStart || before.ID > after.ID {
			return fmt.Sprintf("its input %s had been rebuilt, restored or moved", name)
		}
	}
	if last.Plan != planID {
		return "the columns that it reads had changed, or else DuckDB's version"
	}
	return ""
}

// refresh gives the writer all of a job's changes, or none.
func (f *follower) refresh(ctx context.Context, sink feed.Sink, job refresh.Job, decoding schema.DecodeSettings) error {
	defer sink.Explain("the view's query runs")()
	if !f.views.turns.Take(ctx) {
		return ctx.Err()
	}
	defer f.views.turns.Release()
	began := time.Now()
	step, err := sink.Writer().BeginStep(job.Target.Schema, decoding, f.memoryBytes())
	if err != nil {
		return err
	}
	job.Target.Step, job.Target.Stored = step, f.into.Reader().LeaseHead()
	defer job.Target.Stored.Release()
	job.Target.OnRows = func(rows int64) {
		if time.Since(began) > time.Second {
			sink.ShowTask(&status.Task{Kind: status.Refreshing, DoneRows: rows})
		}
	}
	defer sink.ShowTask(nil)
	fullRun, err := f.planned.Refresh(ctx, job)
	if err != nil {
		step.Abandon()
		f.planned.Close()
		return f.prepareRetry(err)
	}
	f.fullRun, f.failure = "", failedRefresh{}
	f.describe(func(v *status.View) {
		v.Refreshes++
		f.warning = f.planned.Warning()
		if job.FullRun == "" { // or else it says nothing of the next
			f.refreshTime = time.Since(began)
		}
		if fullRun != "" {
			v.FullRuns++
			v.LastFullRun = fullRun
		}
	})
	return nil
}

// prepareRetry returns errWriterLost if a refresh has failed in a way that the next can avoid, and else the error.
func (f *follower) prepareRetry(err error) error {
	switch {
	case errors.Is(err, refresh.ErrOutOfStep), errors.Is(err, refresh.ErrNoMemory):
		f.fullRun = err.Error()
	case errors.Is(err, refresh.ErrRepeatedKey) && !f.planned.request.WithoutKey:
		f.keylessLayout = f.planned.layoutID
	default:
		return err
	}
	return errWriterLost
}
