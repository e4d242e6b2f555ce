// Package feed says what a table needs from whatever gives it its rows.
//
// A feed reads one source. It knows what the table's progress means, and nothing about
// commits, the lake, the cluster or readers: package runner has those, once for every feed.
//
// Package kafkafeed has the feed of a Kafka topic, and icebergfeed puts the rows of an Iceberg table before it.
// Package viewfeed has that of a materialized view. The interface speaks only of what each kind of source can answer:
//
//	source                     an offset counts          the source ends at       it can be read again from
//	a Kafka topic              a partition's records     its last stable offsets  the start of its log
//	the tables under a view    each table's commits      their latest commits     any snapshot, by a full run
package feed

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Feed gives one table its rows. Different methods may run at the same time. Calls of one
// method do not overlap, unless its comment says that it is safe for concurrent use.
// An error that is a *Fault reaches the table's status as it is.
type Feed interface {
	// Check compares the table's last commit with the source as it is now. The table may not exist yet.
	Check(ctx context.Context) (Plan, error)
	// End asks where the source ends now. A read is fresh once the table has reached that.
	End(ctx context.Context) (End, error)
	// Reached reports whether a table with the progress has everything up to the end. It does no I/O,
	// and is safe for concurrent use.
	Reached(p table.Progress, end End) bool
	// Heal repairs what the table has missed, until the context ends. It runs beside Check and
	// Plan.Run, and never beside a command, which may replace the rows that it has looked at.
	Heal(ctx context.Context)

	Replayer
	Inspector
	Corrector
}

// Corrector applies today's settings to what a table has stored. It needs none of the source's records.
type Corrector interface {
	// CheckCorrection returns an id of the settings that a correction would apply, or else why they cannot be
	// applied to the stored rows. It does no I/O, and is safe for concurrent use.
	CheckCorrection(head *table.Snapshot) (id string, err error)
	// PlanCorrection reads the leased rows, and says what those settings do to them. The correction
	// is nil if there is nothing to change. It is safe for concurrent use.
	PlanCorrection(
		ctx context.Context, at *table.Lease, show func(status.Task),
	) (*table.Correction, status.Correction, error)
	// Retry decodes the table's rejects again, and gives the sink's writer the rows of those that now decode.
	Retry(ctx context.Context, sink Sink) (status.Retry, error)
}

// Replayer answers what the runner must know before it gives up one copy of the table for another.
type Replayer interface {
	// Retention asks how much of the source that p was read from could be read again.
	Retention(ctx context.Context, p table.Progress) (Retention, error)
	// CheckRestore returns a *Fault if the lake's table with this progress is not this feed's to take over.
	CheckRestore(ctx context.Context, rolled table.Progress) error
}

// Inspector says whether the table is well. Its methods are safe for concurrent use.
type Inspector interface {
	// Outage returns a fault while the whole system that holds the source does not answer, or else nil.
	// It does no I/O.
	Outage() *Fault
	// Describe returns what the status should say about a snapshot of the table. It does no I/O.
	Describe(head *table.Snapshot) Description
	// Monitor watches the source until the context ends, whatever the table is doing. It
	// calls Table.RecordEnd at intervals, so that the lag stays true while nothing is read.
	Monitor(ctx context.Context)
	// Verify reads the source again, and compares the table with it. isFresh says that the table
	// caught up just before the call.
	Verify(ctx context.Context, isFresh bool) (status.Verdict, error)
}

// Plan is the outcome of a Check: how the table goes on from here.
type Plan interface {
	// End is where the source ended at the check.
	End() End
	// Retention is what the source still had at the check.
	Retention() Retention
	// Start returns the progress of a table that is created or rebuilt now.
	Start() table.Progress
	// Resume returns the progress to go on from. If records that the table needs are gone, it also returns
	// the loss, and the progress lies after them. The runner then pauses until a user accepts the gap.
	Resume() (table.Progress, *Loss)
	// RowsNotInSource describes the live rows that a rebuild could not read again, as in
	// "3 of its 10 rows". It returns "" if there are none.
	RowsNotInSource(ctx context.Context) (string, error)
	// OtherLosses describes what else a table with the header holds that the source may not have, as in
	// "2 of its 5 rejects, whose records Kafka no longer has". It returns "" if there is nothing.
	OtherLosses(ctx context.Context, stored *table.Header) (string, error)
	// CheckSettings returns an error if the table's rows were stored under settings that have changed since.
	CheckSettings() error
	// Run writes the source's rows to the sink from Resume's progress on, until the context ends or
	// anything fails. It returns nil to be checked again. CheckSettings must have passed.
	Run(ctx context.Context, sink Sink) error
}

// Table is what a feed sees of the table that it feeds. It is safe for concurrent use.
type Table interface {
	Name() string
	// Head returns the last commit, or nil until the table has been opened or created.
	Head() *table.Snapshot
	// Reader may be called only once there is a head.
	Reader() *table.Reader
	// Backlog says how far the table is behind the ends that it has been told of.
	Backlog() Backlog
	// RecordEnd tells the table where its source ended, which is how it learns its lag.
	RecordEnd(End)
	// RequestRevalidation has the table checked against its source again, before it counts as fresh.
	RequestRevalidation()
	// CatchUp waits for a snapshot that has everything that the source had when it was called.
	CatchUp(ctx context.Context) (*table.Snapshot, error)
}

// Sink is where a running feed writes. It belongs to the goroutine of Plan.Run, whose loop is:
//
//	sink.Report(moved)
//	sink.CommitIfDue()
//	wait for rows, or for sink.Wake(); append any rows, and move the writer's Progress past them
type Sink interface {
	Writer() *table.Writer
	// Report publishes the writer's progress. moved says that it has accepted something since the last call.
	Report(moved bool)
	// CommitIfDue commits if a reader is waiting, or the rows are many or old. Run must return any error.
	CommitIfDue() error
	// CommitIfFull commits only if the rows take more memory than they may. It is for the middle of a large batch.
	CommitIfFull() error
	Commit() error
	// Pace says whether the feed may begin another batch. Ask again after each Report.
	Pace() Pace
	// GiveWay waits until the pace is FullSpeed or the context ends, and commits meanwhile if that is due.
	// It is for a feed whose work is too costly to take up for a single batch. Run must return any error.
	GiveWay(ctx context.Context) error
	// Wake receives when CommitIfDue may have something to do, or Pace may have changed.
	Wake() <-chan struct{}
	// RecordEndOffset notes that the source reaches at least to an offset, which the feed learned by reading.
	RecordEndOffset(partition int, offset int64)
	// Explain tells the status what the feed is busy with, until done is called. It completes
	// the sentence "ingest waits while ...".
	Explain(activity string) (done func())
	// ShowTask tells the status how far the feed has come with a task, or with nil that it has none.
	ShowTask(*status.Task)
}

// Backlog is how far a table is behind its source, in time.
type Backlog struct {
	// CaughtUpAt is the last time at which the source is known to have had nothing new for the table.
	CaughtUpAt time.Time
	// EmptyAt is the last time at which the table had no rows, if this process has seen it so.
	EmptyAt time.Time
	// OldestUnread is for how long a record is known to have been waiting, or zero.
	OldestUnread time.Duration
}

// SafeAt returns the later of CaughtUpAt and EmptyAt. Until then, the table can have missed no delete.
func (b Backlog) SafeAt() time.Time {
	if b.CaughtUpAt.After(b.EmptyAt) {
		return b.CaughtUpAt
	}
	return b.EmptyAt
}

// Description is a feed's part of a table's status.
type Description struct {
	Warnings []string
	// MissedDeletes explains the table's mark for missed deletes and the way out. It is empty without that mark.
	MissedDeletes string
	// View is nil unless the table is a view.
	View *status.View
}

// Terms are the words that messages use for a source.
type Terms struct {
	// System holds the source, as in "Kafka". Kind is what it calls one, as in "topic".
	System, Kind string
}
