package icebergfeed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/icebergfeed/source"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/table"
)

// markInheritedGaps marks a table whose start_from is itself not to be trusted.
func (f *Feed) markInheritedGaps(progress *table.Progress, snapshot *source.Snapshot) {
	from := f.settings.StartFrom
	if snapshot.IsIncomplete {
		f.markGap(progress, fmt.Sprintf("%s, which the table started from, is marked incomplete itself", from.Address))
	}
	skipsRecords := slices.ContainsFunc(from.Position.Offsets, func(offset int64) bool { return offset > 0 })
	if skipsRecords && progress.Import.OffsetsOf != progress.SourceID {
		f.markGap(progress, fmt.Sprintf("start_from.offsets were given for an earlier topic of the name %s, "+
			"so the table may lack this one's records before them", f.topic))
	}
}

// markLostRecords marks a table that has read no record yet, if the topic may have lost some that came after the
// imported rows. Those were written at writtenAt. A table that is marked already is left as it is.
func (f *Feed) markLostRecords(
	ctx context.Context, progress *table.Progress, topic kafkafeed.TopicState, isKeyed bool, writtenAt time.Time,
) error {
	if len(progress.Gaps) > 0 {
		return nil
	}
	when := writtenAt.UTC().Format(time.RFC3339)
	if f.settings.StartFrom.Position.IsZero() {
		firstLater, err := f.offsetsSince(ctx, topic, writtenAt)
		if err != nil {
			return err
		}
		if partitions := beginningAt(firstLater, topic); partitions != nil {
			f.markGap(progress, fmt.Sprintf("topic %s has lost records, and its partitions %v now begin after the "+
				"imported snapshot of %s, so the table may lack the changes in between", f.topic, partitions, when))
		}
	}
	// Log compaction keeps each tombstone for a while. Only older ones, after the snapshot and the offsets, matter.
	keptSince := time.Now().Add(-topic.Cleanup.TombstoneRetention)
	if !isKeyed || !topic.Cleanup.Compacts || writtenAt.After(keptSince) {
		return nil
	}
	firstKept, err := f.offsetsSince(ctx, topic, keptSince)
	if err == nil && !feed.Reaches(feed.Offsets(*progress), firstKept) {
		f.markGap(progress, fmt.Sprintf("the imported snapshot of %s is older than the delete.retention.ms of topic %s "+
			"(%s), so the table may keep rows whose tombstones have been compacted away",
			when, f.topic, topic.Cleanup.TombstoneRetention))
	}
	return err
}

func (f *Feed) markGap(progress *table.Progress, what string) {
	gap := fmt.Sprintf("%s. Import a newer snapshot, or run `frazil mark-complete %s` "+
		"if you know that the rows are right", what, f.table.Name())
	progress.Gaps, progress.GapSeq = append(slices.Clip(progress.Gaps), gap), table.NoRowBeforeGap
	f.log.Warn("table is incomplete: " + gap)
}
