package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
)

// Landmark identifies a record that was read from a partition, to recognize the partition by later.
// The zero value is none.
type Landmark struct{ Offset, TimestampMillis int64 }

// WasRecreated reports whether the topic is another one than the landmarks, which are by
// partition, were read from. It is for topics that have no ids.
//
// A record's offset and timestamp never change, so a different record at a landmark
// shows another topic, or a log that was truncated. A landmark that retention or
// log compaction has removed shows nothing.
func (c *Client) WasRecreated(ctx context.Context, t Topic, landmarks []Landmark) (bool, error) {
	from, err := c.landmarkOffsets(ctx, t, landmarks)
	if err != nil {
		return false, err
	}
	stream := c.open(&Stream{topic: t, firstBatchOnly: true}, from)
	defer stream.Close()
	for slices.ContainsFunc(from, func(offset int64) bool { return offset >= 0 }) {
		select {
		case <-stream.Ready():
		case <-ctx.Done():
			return false, fmt.Errorf("compare topic %s with what was read: %w", t.Name, ctx.Err())
		}
		run, err := stream.Next()
		if err != nil {
			return false, err
		}
		if run == nil {
			continue
		}
		differs := slices.ContainsFunc(run.Records, func(r column.Record) bool {
			landmark := landmarks[r.Partition]
			return r.Offset == landmark.Offset && r.TimestampMillis != landmark.TimestampMillis
		})
		for _, reached := range run.Reached {
			from[reached.Partition] = -1
		}
		run.Release()
		if differs {
			return true, nil
		}
	}
	return false, nil
}

// landmarkOffsets returns the offset of each partition's landmark, or -1 if that lies outside its log.
func (c *Client) landmarkOffsets(ctx context.Context, t Topic, landmarks []Landmark) ([]int64, error) {
	starts, err := c.Offsets(ctx, t, Start)
	if err != nil {
		return nil, err
	}
	ends, err := c.Offsets(ctx, t, StableEnd)
	if err != nil {
		return nil, err
	}
	offsets := slices.Repeat([]int64{-1}, len(t.Leaders))
	for p, landmark := range landmarks[:min(len(landmarks), len(offsets))] {
		if landmark != (Landmark{}) && landmark.Offset >= starts[p] && landmark.Offset < ends[p] {
			offsets[p] = landmark.Offset
		}
	}
	return offsets, nil
}
