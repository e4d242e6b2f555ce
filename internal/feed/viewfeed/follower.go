package viewfeed

import (
	"context"
	"errors"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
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
	// hasFailed is set if the last attempt ended in a fault of the query.
	hasFailed bool
}

// keylessSuffix follows the id of a plan in Progress.Plan, if the plan has given up its key.
const keylessSuffix = " without key"

// errWriterLost means that a refresh is to be tried again with another writer.
var errWriterLost = errors.New("the writer has rows that must not be committed")

func (f *follower) run(ctx context.Context, sink feed.Sink) error {
	// A lease would keep the files of an input for as long as the view is paused.
	defer f.hold(nil)
	defer f.forgetIfStopped(ctx)
	if err := f.withdraw(sink); err != nil {
		return err
	}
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

// catchUp moves the view to the inputs' last commits.
func (f *follower) catchUp(ctx context.Context, sink feed.Sink) error {
	hadHeld := f.held != nil
	err := f.tryToCatchUp(ctx, sink)
	isLeaseLost := errors.Is(err, table.ErrNotOwner) || errors.Is(err, table.ErrNoSnapshot) ||
		errors.Is(err, table.ErrNoChunk)
	if hadHeld && isLeaseLost && !sink.Writer().Pending() { // an input has moved, or has erased its old files
		f.hold(nil)
		err = f.tryToCatchUp(ctx, sink)
	}
	f.hasFailed = faultOfQuery(err) != nil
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
	end := placeOf(l, inputs)
	if f.failure.stands(end) {
		return f.failure.fault
	}
	began := time.Now()
	err = asFault(f.moveTo(ctx, sink, l, next, inputs))
	if fault := faultOfQuery(err); fault != nil {
		f.failure = newFailedRefresh(fault, end, time.Since(began))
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

// withdraw has the lake's readers lose the old rows of a view that was emptied, and now cannot be filled.
func (f *follower) withdraw(sink feed.Sink) error {
	if last := f.into.Head().Progress; !f.hasFailed || last.CaughtUp || last.IsWithdrawn {
		return nil
	}
	sink.Writer().Progress.IsWithdrawn = true
	return sink.Commit()
}
