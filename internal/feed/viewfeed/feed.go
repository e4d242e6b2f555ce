package viewfeed

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
)

// Feed implements feed.Feed for one view.
type Feed struct {
	views      *Views
	definition view.Definition
	into       feed.Table
	pollEvery  time.Duration
	follower   *follower

	// hasMoved is sent when an input may have a new snapshot.
	hasMoved tasks.Signal
	// outage is why the inputs could not be had fresh at the last attempt, or nil.
	outage atomic.Pointer[feed.Fault]

	mu sync.Mutex
	// lastEnd is the last answer of End.
	lastEnd feed.End
	// upkeep is how the view has been kept up to date, and refreshTime how long that last took.
	upkeep      status.View
	warning     string
	refreshTime time.Duration
}

// NewFeed returns the feed of a view. Unless it is read more often, it is brought up to date at intervals of pollEvery.
func (v *Views) NewFeed(d view.Definition, into feed.Table, pollEvery time.Duration) feed.Feed {
	f := &Feed{views: v, definition: d, into: into, pollEvery: pollEvery, hasMoved: tasks.NewSignal()}
	f.follower = &follower{Feed: f}
	return f
}

// End waits for the barrier of each input, and returns the snapshots that those give.
func (f *Feed) End(ctx context.Context) (feed.End, error) {
	askedAt := time.Now()
	end, err := f.findEnd(ctx, afterBarrier)
	f.hasMoved.Send() // even a stale input may have new rows
	if fault, ok := errors.AsType[*feed.Fault](err); ctx.Err() == nil && (err == nil || ok && fault.IsOutage) {
		f.outage.Store(fault)
	}
	if err != nil {
		return end, err
	}
	end.AskedAt = askedAt
	f.mu.Lock()
	defer f.mu.Unlock()
	if askedAt.After(f.lastEnd.AskedAt) {
		f.lastEnd = end
	}
	return end, nil
}

func (f *Feed) findEnd(ctx context.Context, load loader) (feed.End, error) {
	l, err := f.views.layoutOf(ctx, f.definition)
	if err != nil {
		return feed.End{}, asFault(err)
	}
	leaders, err := f.views.loadLeaders(ctx, l, load)
	if err != nil {
		return feed.End{}, err
	}
	defer leaders.release()
	if err := leaders.checkSchemas(); err != nil {
		return feed.End{}, err
	}
	inputs, err := leaders.madeFrom(l)
	return placeOf(l, inputs), err
}

// Reached implements feed.Feed.
func (f *Feed) Reached(p table.Progress, end feed.End) bool {
	isSameSource := p.SourceID != "" && p.SourceID == end.SourceID && p.SourceCluster == end.SourceCluster
	return isSameSource && feed.Covers(p, end.Offsets)
}

// Outage says why an input is not fresh.
func (f *Feed) Outage() *feed.Fault { return f.outage.Load() }

// restPerRefresh is how many times as long as its last refresh took a view that nobody reads may rest.
const restPerRefresh = 4

// Monitor asks where the inputs end if no reader has done so lately, and so also moves the view on.
func (f *Feed) Monitor(ctx context.Context) {
	for ctx.Err() == nil {
		f.mu.Lock()
		end, rest := f.lastEnd, f.pollEvery
		if !f.into.Reader().Options().Erases() {
			rest = max(rest, restPerRefresh*f.refreshTime)
		}
		f.mu.Unlock()
		var err error
		if time.Since(end.AskedAt) >= f.pollEvery {
			end, err = f.End(ctx)
		}
		if err == nil {
			f.into.RecordEnd(end)
		}
		clock.Sleep(ctx, rest)
	}
}

// Describe implements feed.Inspector.
func (f *Feed) Describe(head *table.Snapshot) feed.Description {
	f.mu.Lock()
	defer f.mu.Unlock()
	described := f.upkeep
	described.SQL, described.Dialect = f.definition.SQL, string(f.definition.Dialect)
	described.Snapshots = map[string]uint64{}
	for _, input := range head.Progress.Inputs {
		described.Snapshots[input.Name] = input.Snapshot
	}
	description := feed.Description{View: &described}
	if f.warning != "" {
		description.Warnings = []string{f.warning}
	}
	return description
}

// describe changes what Describe says.
func (f *Feed) describe(change func(*status.View)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.upkeep)
}

// Check always succeeds, so that a view has its table and its status while it waits. Plan.Run meets any fault.
func (f *Feed) Check(ctx context.Context) (feed.Plan, error) {
	end, _ := f.findEnd(ctx, lastCommit)
	f.mu.Lock()
	defer f.mu.Unlock()
	// The inputs' last commits are at least as far as their barriers were then.
	end.AskedAt = f.lastEnd.AskedAt
	if end.SourceID == "" {
		end = f.lastEnd
	}
	return checked{f, end}, ctx.Err()
}

// Heal has nothing to do, since a view misses nothing that its inputs have.
func (f *Feed) Heal(context.Context) {}

// forever is the retention of a view's source: its rows can always be made again.
var forever = feed.Retention{Lasts: math.MaxInt64}

// Retention implements feed.Replayer.
func (f *Feed) Retention(context.Context, table.Progress) (feed.Retention, error) {
	return forever, nil
}

// CheckRestore takes any copy of the view, since the next refresh compares it with the inputs.
func (f *Feed) CheckRestore(context.Context, table.Progress) error { return nil }

func (f *Feed) errHasNoRecords() error {
	return failure.Errorf(failure.Refused, "%s is a view, which has no records or settings of its own to apply again. "+
		"Do that to its inputs, and it will follow. `frazil rebuild %[1]s` makes all of its rows again", f.definition.Name)
}

// CheckCorrection refuses.
func (f *Feed) CheckCorrection(*table.Snapshot) (string, error) { return "", f.errHasNoRecords() }

// PlanCorrection refuses.
func (f *Feed) PlanCorrection(
	context.Context, *table.Lease, func(status.Task),
) (*table.Correction, status.Correction, error) {
	return nil, status.Correction{}, f.errHasNoRecords()
}

// Retry refuses.
func (f *Feed) Retry(context.Context, feed.Sink) (status.Retry, error) {
	return status.Retry{}, f.errHasNoRecords()
}

// checked implements feed.Plan. A view can lose nothing, so it only ever goes on.
type checked struct {
	*Feed
	end feed.End
}

func (c checked) End() feed.End { return c.end }

func (c checked) Retention() feed.Retention { return forever }

func (c checked) Start() table.Progress {
	return table.Progress{Source: view.Source(c.definition.Name)}
}

func (c checked) Resume() (table.Progress, *feed.Loss) { return c.into.Head().Progress.Clone(), nil }

func (c checked) RowsNotInSource(context.Context) (string, error) { return "", nil }

func (c checked) OtherLosses(context.Context, *table.Header) (string, error) { return "", nil }

func (c checked) CheckSettings() error { return nil }

func (c checked) Run(ctx context.Context, sink feed.Sink) error { return c.follower.run(ctx, sink) }
