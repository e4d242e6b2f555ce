package icebergfeed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Position says where in the topic a table goes on after its imported rows. At most one of its fields is set.
// With neither, the table reads all that the topic has.
type Position struct {
	// Offsets has the first offset to read from each partition.
	Offsets []int64
	// Timestamp is that of the first records to read.
	Timestamp time.Time
}

// IsZero reports whether no position is given.
func (p Position) IsZero() bool { return p.Offsets == nil && p.Timestamp.IsZero() }

func (p Position) describe() string {
	switch {
	case p.Offsets != nil:
		return fmt.Sprintf(" with offsets %v", p.Offsets)
	case !p.Timestamp.IsZero():
		return " with timestamp " + p.Timestamp.UTC().Format(time.RFC3339Nano)
	default:
		return ""
	}
}

// findOffsets returns the offsets to go on from. One lies before its partition's start if Kafka has
// dropped records that the table needs, or may have. The topic's plan then reports that as a gap.
func (f *Feed) findOffsets(ctx context.Context, topic kafkafeed.TopicState, pending table.Import) ([]int64, error) {
	p := f.settings.StartFrom.Position
	switch {
	case p.IsZero():
		return topic.Starts, nil
	case p.Offsets != nil:
		offsets := slices.Clone(p.Offsets)
		if pending.FirstOffsets != "" { // This is a rebuild, and the topic may have gained partitions.
			offsets = append(offsets, make([]int64, max(len(topic.Ends)-len(offsets), 0))...)
		}
		return offsets, f.checkOffsets(offsets, topic)
	case p.Timestamp.After(time.Now()):
		return nil, f.faultf("start_from.timestamp is %s, which is in the future. A time without an offset is in UTC",
			p.Timestamp.UTC().Format(time.RFC3339))
	}
	offsets, err := f.offsetsSince(ctx, topic, p.Timestamp)
	for _, partition := range beginningAt(offsets, topic) {
		offsets[partition] = 0 // Nothing tells which of the dropped records came after that time.
	}
	return offsets, err
}

func (f *Feed) checkOffsets(offsets []int64, topic kafkafeed.TopicState) error {
	if len(offsets) != len(topic.Ends) {
		return f.faultf("start_from.offsets has %d offsets, but topic %s has %d partitions. "+
			"Give one for each, with 0 for a partition that the sink has not read", len(offsets), f.topic, len(topic.Ends))
	}
	for partition, offset := range offsets {
		if offset > topic.Ends[partition] {
			return f.faultf("start_from.offsets has %d for partition %d, but topic %s ends at offsets %v. "+
				"Give the next offset to read from each partition of this topic", offset, partition, f.topic, topic.Ends)
		}
	}
	return nil
}

// setFirstOffsets makes a table that has read no record go on from the offsets.
func setFirstOffsets(progress *table.Progress, offsets []int64) {
	progress.Positions = nil
	for _, offset := range offsets {
		progress.Positions = append(progress.Positions, table.Position{Offset: offset, LeaderEpoch: -1})
	}
	progress.Import.FirstOffsets = table.NewOffsetList(offsets)
}

// offsetsSince returns the offset of each partition's first record from a time on, or else its end.
func (f *Feed) offsetsSince(ctx context.Context, topic kafkafeed.TopicState, since time.Time) ([]int64, error) {
	offsets, err := f.topics.Kafka.OffsetsSince(ctx, topic.Topic, since)
	if err != nil {
		return nil, feed.Faultf(status.Kafka, "%v", err)
	}
	for partition, offset := range offsets {
		if offset < 0 {
			offsets[partition] = topic.Ends[partition]
		}
	}
	return offsets, nil
}

// beginningAt returns the partitions that have lost records to retention, and have none left before the offsets.
func beginningAt(offsets []int64, topic kafkafeed.TopicState) (partitions []int) {
	for partition, offset := range offsets {
		if start := topic.Starts[partition]; topic.Cleanup.Deletes && start > 0 && offset <= start {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}
