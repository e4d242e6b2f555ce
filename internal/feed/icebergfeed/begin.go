package icebergfeed

import (
	"cmp"
	"context"
	"errors"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/icebergfeed/source"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// begin chooses the snapshot to copy and the offsets to go on from, and commits those. progress is that of a table
// that has read nothing. The next check finds out whether Kafka still has those offsets.
func (f *Feed) begin(ctx context.Context, sink feed.Sink, progress table.Progress) error {
	done := sink.Explain("the table of start_from is compared with the topic")
	defer done()
	defer sink.ShowTask(nil)
	topic, err := f.fetchTopic(ctx)
	if err != nil {
		return err
	}
	snapshot, err := f.openSnapshot(ctx, progress.Import, f.showProgress(sink, status.Listing))
	if err != nil {
		return f.sourceFault(err)
	}
	offsets, err := f.findOffsets(ctx, topic, progress.Import)
	if err != nil {
		return err
	}
	keys, err := f.try(ctx, topic, offsets, snapshot)
	if err != nil {
		return err
	}
	version := snapshot.Version
	progress.Import = table.Import{
		From: progress.Import.From, Stage: table.ImportCopying, SnapshotID: version.SnapshotID, SchemaID: version.SchemaID,
		OffsetsOf: cmp.Or(progress.Import.OffsetsOf, progress.SourceID),
	}
	setFirstOffsets(&progress, offsets)
	f.markInheritedGaps(&progress, snapshot)
	if err := f.markLostRecords(ctx, &progress, topic, keys.IsKeyed, snapshot.WrittenAt); err != nil {
		return err
	}
	sink.Writer().Progress = progress
	f.log.Info("importing", "from", f.settings.StartFrom.Address.String(), "snapshot", version.SnapshotID,
		"rows", snapshot.Rows(), "offsets", offsets)
	return sink.Commit()
}

// openSnapshot lists the files of the version that an import has chosen, or else of the current one.
func (f *Feed) openSnapshot(
	ctx context.Context, chosen table.Import, progress source.Progress,
) (*source.Snapshot, error) {
	other, err := source.Open(ctx, f.settings.StartFrom.Address)
	if err != nil {
		return nil, err
	}
	version := source.Version{SnapshotID: chosen.SnapshotID, SchemaID: chosen.SchemaID}
	if chosen.SnapshotID == 0 && chosen.Stage == table.ImportPending {
		version = other.Current()
	}
	return other.Snapshot(ctx, version, progress)
}

// showProgress returns a function that shows a task which comes before the rows. A reader waits for as long as
// a task advances, so an attempt that repeats a failed one shows none.
func (f *Feed) showProgress(sink feed.Sink, kind status.TaskKind) source.Progress {
	return func(doneRows, totalRows int64) {
		if !f.backoff.isRetrying() {
			sink.ShowTask(&status.Task{Kind: kind, DoneRows: doneRows, TotalRows: totalRows})
		}
	}
}

func (f *Feed) fetchTopic(ctx context.Context) (kafkafeed.TopicState, error) {
	topic, err := kafkafeed.FetchTopicState(ctx, f.topics.Kafka, f.topic, nil)
	if err != nil {
		return topic, feed.Faultf(status.Kafka, "%v", err) // The next check gives any other cause.
	}
	return topic, nil
}

// sourceFault returns the fault for an error in reading the other table.
func (f *Feed) sourceFault(err error) *feed.Fault {
	switch {
	case errors.Is(err, source.ErrExpired):
		return f.faultf("%v. Give start_from the metadata file and the position of a newer snapshot, "+
			"run `frazil rebuild %s`, and expire no snapshots until the import has ended", err, f.table.Name())
	case f.table.Head().Progress.Import.DoneRows > 0:
		return f.faultf("%v. The import goes on by itself once that can be read. If the snapshot's files have been "+
			"removed, name a newer snapshot in start_from, and run `frazil rebuild %s`", err, f.table.Name())
	default:
		return f.faultf("%v. Correct start_from or the gateway's access to that table, and it goes on by itself", err)
	}
}
