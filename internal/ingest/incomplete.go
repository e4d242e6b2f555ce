package ingest

import (
	"context"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// This file marks a keyed table incomplete when Kafka may have removed records
// that it needed. Each mark is set before the rows that it is about are accepted,
// so no snapshot has those without it.

// checkBeginning marks a keyed table that began after retention had dropped records.
// An append table is meant to hold only what was there to read.
func (f *follower) checkBeginning(p *table.Progress, keyed bool) {
	if p.DroppedOffsets == 0 || !keyed || len(p.Gaps) > 0 {
		return
	}
	gap := fmt.Sprintf("Kafka had dropped the first %d offsets of topic %s when the table began, so it lacks "+
		"every key that has not been written since. Have the producer send all rows again (for Debezium, a new snapshot), "+
		"and then run `frazil mark-complete %s`", p.DroppedOffsets, f.topic, f.name)
	p.Gaps, p.GapSeq = []string{gap}, table.NoRowBeforeGap
	f.log.Warn("table is incomplete: " + gap)
}

// firstProgress returns the progress for a new or rebuilt table's first commit. If Kafka
// has no record left, that commit is served and rolled at once, so it must have the mark.
// heldEvents says that the table had change events before its rebuild.
func (f *follower) firstProgress(s survey, heldEvents bool) table.Progress {
	p := f.beginning(s)
	decoder, err := f.service.newDecoder(f.settings.DecodeOptions(), s)
	keyed := err == nil && decoder.Keyed(schema.DecodeSettings{}) // the follower reports the error
	f.checkBeginning(&p, keyed || heldEvents && f.settings.Mode == "")
	return p
}

// Kafka keeps a tombstone for delete.retention.ms after it has removed the record
// that the tombstone deletes. So a table can miss a delete only if it is further
// behind than that, and only by passing an offset that compaction has emptied.

// safeAt returns the last time at which the table could have missed no delete.
func (f *follower) safeAt() time.Time {
	if at := f.caughtUpAt(); at.After(f.emptyAt) {
		return at
	}
	return f.emptyAt
}

// exposure returns how long ago that was. The monotonic clock stands still while
// a machine is suspended, and the wall clock can be set back, so it asks both.
func (f *follower) exposure() time.Duration {
	at := f.safeAt()
	return max(time.Since(at), time.Since(at.Round(0)))
}

// mayCompact is true too if Kafka would not say.
func mayCompact(c kafka.Cleanup) bool { return c.Compacts || c.Denied != nil }

// outlastsTombstones reports whether compaction may remove a tombstone within the time.
func (f *follower) outlastsTombstones(d time.Duration) bool {
	return mayCompact(f.cleanup) && d > f.cleanup.TombstoneLife
}

// refreshCleanup reads the topic's settings again, since they can change while the table follows it.
func (f *follower) refreshCleanup(ctx context.Context) error {
	const freshFor = time.Second
	asked := time.Now()
	if asked.Sub(f.cleanupAskedAt) < freshFor {
		return nil
	}
	cleanup, err := f.service.Kafka.Cleanup(ctx, f.topic)
	if err != nil {
		return kafkaFault(err)
	}
	f.note(func(s *standing) { s.cleanup, s.cleanupAskedAt = cleanup, asked })
	return nil
}

// checkEmptiedOffsets is called before a keyed table passes offsets that hold no records.
// This check alone finds every missed delete, however the table fell behind. The
// two below only mark the table sooner.
func (f *follower) checkEmptiedOffsets(ctx context.Context) error {
	if err := f.refreshCleanup(ctx); err != nil {
		return err
	}
	if f.outlastsTombstones(f.exposure()) {
		f.riskyPasses.Add(1)
		f.markMissedDeletes()
	}
	return nil
}

// checkOutage is called when the table begins to follow its topic.
func (f *follower) checkOutage(ctx context.Context, s survey) {
	p, life := f.writer.Progress, s.cleanup.TombstoneLife
	if f.writer.Decoding().Mode != schema.Keyed || covers(p, s.ends) || !f.outlastsTombstones(f.exposure()) {
		return
	}
	// A quiet table may have been away for long, and yet all that it has not read is new.
	firstRecent, err := f.service.Kafka.OffsetsSince(ctx, s.topic, time.Now().Add(-life))
	if err != nil {
		return // checkEmptiedOffsets will tell
	}
	for partition, offset := range firstRecent {
		if offset < 0 {
			firstRecent[partition] = s.ends[partition]
		}
	}
	if !covers(p, firstRecent) {
		f.markMissedDeletes()
	}
}

// checkBacklog is called as the table follows its topic.
func (f *follower) checkBacklog(ctx context.Context) error {
	// Some topics keep tombstones for no time at all, which no table could keep up with.
	const grace = 5 * time.Second
	if f.writer.Decoding().Mode != schema.Keyed || f.writer.Progress.MissedDeletes != "" {
		return nil
	}
	var waited time.Duration
	f.note(func(s *standing) { waited = s.backlog.oldestUnread(time.Now()) })
	waited = min(waited, time.Since(f.emptyAt)) - grace
	if !f.outlastsTombstones(waited) {
		return nil
	}
	err := f.refreshCleanup(ctx)
	if err == nil && f.outlastsTombstones(waited) {
		f.markMissedDeletes()
	}
	return err
}

// resumeFrom moves the writer to where the table goes on from, and brings its mark for missed deletes up to date.
func (f *follower) resumeFrom(ctx context.Context, s survey, progress table.Progress) error {
	head := f.head()
	if head.Totals[table.Live].Rows == 0 {
		f.emptyAt = time.Now()
	}
	switch {
	case head.Decoding.Mode == schema.Append:
		f.writer.Progress.MissedDeletes = "" // an earlier release said that of append tables too
	case head.Decoding.Mode == schema.Keyed && !covers(head.Progress, s.starts):
		if err := f.checkEmptiedOffsets(ctx); err != nil {
			return err
		}
	}
	progress.MissedDeletes = f.writer.Progress.MissedDeletes
	f.writer.Progress = progress
	f.checkOutage(ctx, s)
	signal(f.marked) // the table may have been restored with its mark
	return nil
}

func (f *follower) markMissedDeletes() {
	p := &f.writer.Progress
	if p.MissedDeletes != "" {
		return
	}
	p.MissedDeletes = fmt.Sprintf("the table fell %s behind topic %s at offsets %v, which is longer than its "+
		"delete.retention.ms (%s), so deletes may have been missed",
		f.exposure().Round(100*time.Millisecond), f.topic, offsets(*p), f.cleanup.TombstoneLife)
	f.log.Warn("table is incomplete: " + p.MissedDeletes)
}

// missedDeletesLocked describes that mark and the way out, or is empty.
func (f *follower) missedDeletesLocked(p table.Progress) string {
	if p.MissedDeletes == "" {
		return ""
	}
	if f.healing == "" {
		return p.MissedDeletes + ". Once it has caught up, it looks for such rows in the topic, and removes them where that is certain"
	}
	return fmt.Sprintf("%s. %s. Run `frazil rebuild %s` to start over from what Kafka has, "+
		"or `frazil mark-complete %[3]s` if you know that the rows are right", p.MissedDeletes, f.healing, f.name)
}
