package icebergfeed

import (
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
	topic, err := f.fetchTopic(ctx)
	if err != nil {
		return err
	}
	other, err := source.Open(ctx, f.settings.StartFrom.Address)
	if err != nil {
		return f.sourceFault(err)
	}
	version := versionToCopy(other, progress.Import)
	snapshot, err := other.Snapshot(ctx, version)
	if err != nil {
		return f.sourceFault(err)
	}
	offsets, err := f.findOffsets(ctx, topic)
	if err != nil {
		return err
	}
	keys, err := f.try(ctx, topic, offsets, snapshot)
	if err != nil {
		return err
	}
	if progress.Gaps, err = f.findGaps(ctx, topic, offsets, keys.IsKeyed, snapshot.CommittedAt); err != nil {
		return err
	}
	for _, gap := range progress.Gaps {
		progress.GapSeq = table.NoRowBeforeGap
		f.log.Warn("table is incomplete: " + gap)
	}

	progress.Positions = nil
	for _, offset := range offsets {
		progress.Positions = append(progress.Positions, table.Position{Offset: offset, LeaderEpoch: -1})
	}
	progress.Import = table.Import{
		From: progress.Import.From, Stage: table.ImportCopying, SnapshotID: version.SnapshotID, SchemaID: version.SchemaID,
		FirstOffsets: table.NewOffsetList(offsets),
	}
	sink.Writer().Progress = progress
	f.log.Info("importing", "from", f.settings.StartFrom.Address.String(), "snapshot", version.SnapshotID,
		"rows", snapshot.Rows(), "offsets", offsets)
	return sink.Commit()
}

// versionToCopy returns the version that the import has chosen, or else the current one.
func versionToCopy(other *source.Table, chosen table.Import) source.Version {
	if chosen.SnapshotID == 0 && chosen.Stage == table.ImportPending {
		return other.Current()
	}
	return source.Version{SnapshotID: chosen.SnapshotID, SchemaID: chosen.SchemaID}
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
