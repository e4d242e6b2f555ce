package kafkafeed

import (
	"context"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// This file marks a keyed table incomplete when Kafka may have removed records
// that it needed. Each mark is set before the rows that it is about are accepted,
// so no snapshot has those rows without it.

// markLostBeginning marks a keyed table that began after retention had dropped records, and
// reports whether it did. An append table needs no mark: it is meant to hold only what was there to read.
func markLostBeginning(p *table.Progress, tableName string) bool {
	if p.DroppedOffsets == 0 || len(p.Gaps) > 0 {
		return false
	}
	p.Gaps = []string{fmt.Sprintf("Kafka had dropped the first %d offsets of topic %s when the table began, so it "+
		"lacks every key that has not been written since. Have the producer send all rows again (for Debezium, "+
		"a new snapshot), and then run `frazil mark-complete %s`", p.DroppedOffsets, p.Source, tableName)}
	p.GapSeq = table.NoRowBeforeGap
	return true
}

// deleteGuard notices when a table may have missed a delete.
//
// Kafka keeps a tombstone for delete.retention.ms after it has removed the record
// that the tombstone deletes. So a table can miss a delete only if it is further
// behind than that, and only by passing an offset that log compaction has emptied.
type deleteGuard struct {
	*binding
	healer *healer
	writer *table.Writer
	state  TopicState
	// cleanup is the topic's settings, as they were at cleanupAskedAt.
	cleanup        kafka.Cleanup
	cleanupAskedAt time.Time
}

func newDeleteGuard(h *healer, writer *table.Writer, state TopicState) *deleteGuard {
	return &deleteGuard{
		binding: h.binding, healer: h, writer: writer, state: state,
		cleanup: state.Cleanup, cleanupAskedAt: state.askedAt,
	}
}

// resumeAt moves the writer to where the table goes on from, and brings its mark up to date.
func (g *deleteGuard) resumeAt(ctx context.Context, progress table.Progress) error {
	head := g.table.Head()
	switch {
	case head.Decoding.Mode == schema.Append:
		g.writer.Progress.MissedDeletes = "" // an earlier release marked append tables too
	case head.Decoding.Mode == schema.Keyed && !feed.Covers(head.Progress, g.state.Starts):
		if err := g.checkEmptiedOffsets(ctx); err != nil {
			return err
		}
	}
	progress.MissedDeletes = g.writer.Progress.MissedDeletes
	g.writer.Progress = progress
	g.checkDowntime(ctx)
	return nil
}

// checkEmptiedOffsets is called before a keyed table passes offsets that hold no records.
// This check alone finds every missed delete, however the table fell behind. The
// two below only mark the table sooner.
func (g *deleteGuard) checkEmptiedOffsets(ctx context.Context) error {
	if err := g.refreshCleanup(ctx); err != nil {
		return err
	}
	if g.outlastsTombstones(g.timeBehind()) {
		g.healer.riskyPasses.Add(1)
		g.mark()
	}
	return nil
}

// checkDowntime marks a table that begins to read with records waiting that are older than tombstones last.
func (g *deleteGuard) checkDowntime(ctx context.Context) {
	progress := g.writer.Progress
	isKeyed := g.writer.Decoding().Mode == schema.Keyed
	if !isKeyed || feed.Covers(progress, g.state.Ends) || !g.outlastsTombstones(g.timeBehind()) {
		return
	}
	// The gateway may have been down for long, and yet all that a quiet table has not read is new.
	since := time.Now().Add(-g.state.Cleanup.TombstoneRetention)
	firstRecent, err := g.topics.Kafka.OffsetsSince(ctx, g.state.Topic, since)
	if err != nil {
		return // checkEmptiedOffsets will tell
	}
	for partition, offset := range firstRecent {
		if offset < 0 {
			firstRecent[partition] = g.state.Ends[partition]
		}
	}
	if !feed.Covers(progress, firstRecent) {
		g.mark()
	}
}

// checkBacklog marks a running table whose oldest unread record has waited longer than tombstones last.
func (g *deleteGuard) checkBacklog(ctx context.Context) error {
	// Some topics keep tombstones for no time at all, which no table could keep up with.
	const grace = 5 * time.Second
	if g.writer.Decoding().Mode != schema.Keyed || g.writer.Progress.MissedDeletes != "" {
		return nil
	}
	backlog := g.table.Backlog()
	waited := min(backlog.OldestUnread, time.Since(backlog.EmptyAt)) - grace
	if !g.outlastsTombstones(waited) {
		return nil
	}
	if err := g.refreshCleanup(ctx); err != nil {
		return err
	}
	if g.outlastsTombstones(waited) {
		g.mark()
	}
	return nil
}

// timeBehind returns how long ago the table could last have missed no delete. The monotonic clock
// stands still while a machine is suspended, and the wall clock can be set back, so it asks both.
func (g *deleteGuard) timeBehind() time.Duration {
	safeAt := g.table.Backlog().SafeAt()
	return max(time.Since(safeAt), time.Since(safeAt.Round(0)))
}

// mayCompact reports whether the topic is compacted, or Kafka would not say.
func mayCompact(c kafka.Cleanup) bool { return c.Compacts || c.Denied != nil }

// outlastsTombstones reports whether log compaction may remove a tombstone within the time.
func (g *deleteGuard) outlastsTombstones(d time.Duration) bool {
	return mayCompact(g.cleanup) && d > g.cleanup.TombstoneRetention
}

// refreshCleanup reads the topic's settings again, since they can change while the table reads it.
func (g *deleteGuard) refreshCleanup(ctx context.Context) error {
	const freshFor = time.Second
	askedAt := time.Now()
	if askedAt.Sub(g.cleanupAskedAt) < freshFor {
		return nil
	}
	cleanup, err := g.topics.Kafka.Cleanup(ctx, g.topic)
	if err != nil {
		return kafkaFault(err)
	}
	g.cleanup, g.cleanupAskedAt = cleanup, askedAt
	return nil
}

func (g *deleteGuard) mark() {
	p := &g.writer.Progress
	if p.MissedDeletes != "" {
		return
	}
	p.MissedDeletes = fmt.Sprintf("the table fell %s behind topic %s at offsets %v, which is longer than its "+
		"delete.retention.ms (%s), so deletes may have been missed",
		g.timeBehind().Round(100*time.Millisecond), g.topic, feed.Offsets(*p), g.cleanup.TombstoneRetention)
	g.log.Warn("table is incomplete: " + p.MissedDeletes)
}
