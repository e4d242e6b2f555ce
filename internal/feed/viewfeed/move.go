package viewfeed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view/plan"
	"github.com/frazil-io/frazil/internal/view/refresh"
)

// This file has one move of a view, from its last commit to a cut.

// moveTo makes the view's rows those of a cut, and commits them.
func (f *follower) moveTo(ctx context.Context, sink feed.Sink, l *layout, next cut, inputs []table.Input) error {
	if err := sink.Commit(); err != nil { // after a full disk, the writer still has the last refresh
		return err
	}
	head := f.into.Head()
	columns, mask := head.Schema, next.maskID()
	hasColumns := len(columns.Fields) > 0
	// This comes before the plan, since rows that a mask now hides must go even if the query fails under that mask.
	if mask != head.Decoding.Mask && (hasColumns || !head.Blank()) {
		f.setPlan(nil)
		return &feed.StartOver{Mask: mask}
	}
	if err := f.preparePlan(ctx, l, next, head); err != nil {
		return err
	}
	p := f.planned.Plan
	if hasColumns && !columns.Type().Equal(schema.StructOf(p.Columns...)) {
		f.planned.Close()
		return &feed.StartOver{Mask: mask}
	} else if !hasColumns {
		columns = columns.Evolve(schema.StructOf(p.Columns...), columns.Lineage, nil)
	}
	progress := f.progressAt(l, inputs, next.gaps())
	if progress.Equal(head.Progress) && f.fullRun == "" {
		return nil
	}
	job := refresh.Job{New: next, FullRun: f.whyFullRun(ctx, l, next, head.Progress, progress.Plan)}
	job.Old, job.Target.Schema, job.AskOwner = f.held, columns, f.views.AskOwner
	if err := f.refresh(ctx, sink, job, decodingOf(p, mask)); err != nil {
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
	case errors.Is(err, refresh.ErrOutOfStep), errors.Is(err, refresh.ErrNoMemory), errors.Is(err, refresh.ErrPartialRun):
		f.fullRun = err.Error()
	case errors.Is(err, refresh.ErrRepeatedKey) && !f.planned.request.WithoutKey:
		f.keylessLayout = f.planned.layoutID
	default:
		return err
	}
	return errWriterLost
}
