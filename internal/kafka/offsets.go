package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Position is the next offset to read from a partition, and the leader epoch
// of what came before it, or -1.
type Position struct {
	Offset int64
	Epoch  int32
}

// Mark is a place in a partition.
type Mark int

// The marks.
const (
	// Start is the first offset that Kafka still holds.
	Start Mark = iota
	// StableEnd is where a read_committed consumer stops: the last stable offset.
	StableEnd
	// End is the high watermark, which open transactions do not hold back.
	End
)

const readCommitted = 1

var errIncomplete = errors.New("the broker's answer is incomplete")

// Offsets returns the offset of the mark in each of the topic's partitions.
func (c *Client) Offsets(ctx context.Context, t Topic, mark Mark) ([]int64, error) {
	const latest, earliest = -1, -2
	var offsets []int64
	var err error
	switch mark {
	case Start:
		offsets, err = c.listOffsets(ctx, t, earliest, 0)
	case StableEnd:
		offsets, err = c.listOffsets(ctx, t, latest, readCommitted)
	case End:
		offsets, err = c.listOffsets(ctx, t, latest, 0)
	}
	if err == nil && slices.Contains(offsets, -1) {
		return nil, fmt.Errorf("list the offsets of topic %s: %w", t.Name, errIncomplete)
	}
	return offsets, err
}

// OffsetsSince returns the offset of each partition's first record from the time on, or -1.
func (c *Client) OffsetsSince(ctx context.Context, t Topic, since time.Time) ([]int64, error) {
	return c.listOffsets(ctx, t, max(since.UnixMilli(), 0), readCommitted)
}

func (c *Client) listOffsets(ctx context.Context, t Topic, timestamp int64, isolation int8) ([]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	offsets := slices.Repeat([]int64{-1}, len(t.Leaders))
	err := askLeaders(ctx, t, func(ctx context.Context, broker int32, partitions []int32) error {
		request, topic := *request, kmsg.ListOffsetsRequestTopic{Topic: t.Name}
		for _, p := range partitions {
			asked := kmsg.NewListOffsetsRequestTopicPartition()
			asked.Partition, asked.CurrentLeaderEpoch, asked.Timestamp = p, t.Leaders[p].Epoch, timestamp
			topic.Partitions = append(topic.Partitions, asked)
		}
		request.Topics = []kmsg.ListOffsetsRequestTopic{topic}
		response, err := request.RequestWith(ctx, leader{c, broker})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return fmt.Errorf("partition %d: %w", p.Partition, err)
				}
				offsets[p.Partition] = p.Offset
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the offsets of topic %s: %w", t.Name, needing("Describe", t.Name, err))
	}
	return offsets, nil
}

// Agreed returns, for each position, the offset up to which the partition still
// holds what was read from it. That is less than the position if a new leader
// had a shorter log, even one that has grown past the position since.
func (c *Client) Agreed(ctx context.Context, t Topic, read []Position) ([]int64, error) {
	agreed, err := c.Offsets(ctx, t, End)
	if err != nil {
		return nil, err
	}
	for p := range agreed {
		agreed[p] = min(agreed[p], read[p].Offset)
	}
	err = askLeaders(ctx, t, func(ctx context.Context, broker int32, partitions []int32) error {
		topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: t.Name}
		for _, p := range partitions {
			if read[p].Epoch >= 0 && read[p].Epoch < t.Leaders[p].Epoch {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
					Partition: p, CurrentLeaderEpoch: t.Leaders[p].Epoch, LeaderEpoch: read[p].Epoch,
				})
			}
		}
		if len(topic.Partitions) == 0 {
			return nil
		}
		request := kmsg.NewPtrOffsetForLeaderEpochRequest()
		request.ReplicaID, request.Topics = -1, []kmsg.OffsetForLeaderEpochRequestTopic{topic}
		response, err := request.RequestWith(ctx, leader{c, broker})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return fmt.Errorf("partition %d: %w", p.Partition, err)
				}
				if p.EndOffset >= 0 {
					agreed[p.Partition] = min(agreed[p.Partition], p.EndOffset)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("check the leader epochs of topic %s: %w", t.Name, err)
	}
	return agreed, nil
}

// askLeaders calls ask for each broker with the partitions that it leads, all at once.
func askLeaders(ctx context.Context, t Topic, ask func(ctx context.Context, broker int32, partitions []int32) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	led := map[int32][]int32{}
	for p, l := range t.Leaders {
		if l.Broker < 0 {
			return fmt.Errorf("partition %d: %w", p, kerr.LeaderNotAvailable)
		}
		led[l.Broker] = append(led[l.Broker], int32(p))
	}
	group, ctx := errgroup.WithContext(ctx)
	for broker, partitions := range led {
		group.Go(func() error { return ask(ctx, broker, partitions) })
	}
	return group.Wait()
}

// leader sends requests to one broker, and tries again on a dead connection.
type leader struct {
	client *Client
	broker int32
}

func (l leader) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return l.client.kgo.Broker(int(l.broker)).RetriableRequest(ctx, request)
}
