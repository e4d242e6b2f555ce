package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// This file marks a keyed table incomplete when Kafka may have removed records
// that it needed. Each mark is set before the rows that it is about are accepted,
// so no snapshot has those without it.

// checkBeginning marks a keyed table that began after retention had dropped records.
// An append table is meant to hold only what was there to read.
func (f *follower) checkBeginning(decoder *decode.Decoder, choice schema.Choice) {
	p := &f.writer.Progress
	if p.DroppedOffsets > 0 && !p.LostBeginning && decoder.Keyed(choice) {
		p.LostBeginning = true
		f.log.Warn("table is incomplete: Kafka had dropped the beginning of its topic", "offsets", p.DroppedOffsets)
	}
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
func (s survey) mayCompact() bool { return s.cleanup.Compacts || s.cleanup.Denied != nil }

// checkCompactedRun is called before a run that passes emptied offsets is accepted.
// This check alone finds every missed delete, however the table fell behind. The
// two below only mark the table sooner.
func (f *follower) checkCompactedRun(s survey) {
	if s.mayCompact() && f.exposure() > s.cleanup.TombstoneLife {
		f.riskyRuns.Add(1)
		f.markMissedDeletes(s)
	}
}

// checkOutage is called when the table begins to follow its topic.
func (f *follower) checkOutage(ctx context.Context, s survey) {
	if f.head().Totals[table.Live].Rows == 0 {
		f.emptyAt = time.Now()
	}
	p, life := f.writer.Progress, s.cleanup.TombstoneLife
	if !s.mayCompact() || f.writer.Choice().Mode != schema.Keyed || covers(p, s.ends) || f.exposure() <= life {
		return
	}
	// A quiet table may have been away for long, and yet all that it has not read is new.
	firstRecent, err := f.service.Kafka.OffsetsSince(ctx, s.topic, time.Now().Add(-life))
	for partition, offset := range firstRecent {
		if offset < 0 {
			firstRecent[partition] = s.ends[partition]
		}
	}
	if err != nil || !covers(p, firstRecent) {
		f.markMissedDeletes(s)
	}
}

// checkBacklog is called as the table follows its topic.
func (f *follower) checkBacklog(s survey) {
	// Some topics keep tombstones for no time at all, which no table could keep up with.
	const grace = 5 * time.Second
	var waited time.Duration
	f.note(func(s *standing) { waited = s.backlog.oldestUnread(time.Now()) })
	waited = min(waited, time.Since(f.emptyAt))
	if s.mayCompact() && f.writer.Choice().Mode == schema.Keyed && waited > s.cleanup.TombstoneLife+grace {
		f.markMissedDeletes(s)
	}
}

func (f *follower) markMissedDeletes(s survey) {
	p := &f.writer.Progress
	if p.MissedDeletes != "" {
		return
	}
	p.MissedDeletes = fmt.Sprintf("the table fell %s behind topic %s at offsets %v, which is longer than its "+
		"delete.retention.ms (%s), so deletes may have been missed",
		f.exposure().Round(100*time.Millisecond), f.topic, offsets(*p), s.cleanup.TombstoneLife)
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

// gapsLocked lists every reason why the table is incomplete.
func (f *follower) gapsLocked(p table.Progress) []string {
	gaps := slices.Clone(p.Gaps)
	if p.LostBeginning {
		gaps = append(gaps, fmt.Sprintf("Kafka had dropped the first %d offsets of topic %s when the table began, so it lacks "+
			"every key that has not been written since. Have the producer send all rows again (for Debezium, a new snapshot), "+
			"and then run `frazil mark-complete %s`", p.DroppedOffsets, f.topic, f.name))
	}
	if missed := f.missedDeletesLocked(p); missed != "" {
		gaps = append(gaps, missed)
	}
	return gaps
}
