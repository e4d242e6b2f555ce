package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Position is the next offset to read from a partition, and the leader epoch
// of what came before it, or -1.
type Position struct {
	Offset      int64
	LeaderEpoch int32
}

// Boundary is the start of a partition, or one of its ends.
type Boundary int

// The boundaries.
const (
	// Start is the first offset that Kafka still holds.
	Start Boundary = iota
	// StableEnd is where a read_committed consumer stops: the last stable offset.
	StableEnd
	// End is the high watermark, which open transactions do not hold back.
	End
)

const (
	readUncommitted, readCommitted = 0, 1
	// The times that stand for the ends of a partition in a ListOffsets request.
	latest, earliest = -1, -2
)

// Offsets returns the offset of the boundary in each of the topic's partitions.
func (c *Client) Offsets(ctx context.Context, t Topic, boundary Boundary) ([]int64, error) {
	listed := c.listBoundaries(ctx, []Topic{t}, boundary)[0]
	return listed.offsets, listed.err
}

// StableEnds returns the last stable offsets of each topic, or nil for a topic
// with an unknown one. It sends one request to each leader, and a leader that
// fails, or has not answered when the context ends, costs only its own topics.
func (c *Client) StableEnds(ctx context.Context, topics []Topic) [][]int64 {
	ends := make([][]int64, len(topics))
	for i, listed := range c.listBoundaries(ctx, topics, StableEnd) {
		ends[i] = listed.offsets
	}
	return ends
}

// OffsetsSince returns the offset of each partition's first record from the time on, or -1.
func (c *Client) OffsetsSince(ctx context.Context, t Topic, since time.Time) ([]int64, error) {
	listed := c.listOffsets(ctx, []Topic{t}, max(since.UnixMilli(), 0), readCommitted)[0]
	return listed.offsets, listed.err
}

// listing is a topic's offsets by partition, or why there are none.
type listing struct {
	offsets []int64
	err     error
}

func (c *Client) listBoundaries(ctx context.Context, topics []Topic, boundary Boundary) []listing {
	switch boundary {
	case Start:
		return c.listOffsets(ctx, topics, earliest, readUncommitted)
	case End:
		return c.listOffsets(ctx, topics, latest, readUncommitted)
	default:
		listings := c.listOffsets(ctx, topics, latest, readCommitted)
		c.recordLeaderEnds(topics, listings)
		return listings
	}
}

// listOffsets asks the leaders of the topics, which must have different names, all at once.
func (c *Client) listOffsets(ctx context.Context, topics []Topic, timestamp int64, isolation int8) []listing {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	listings := make([]listing, len(topics))
	byName := make(map[string]*listing, len(topics))
	requests := map[string][]kmsg.ListOffsetsRequestTopic{}
	for i, t := range topics {
		led, err := t.partitionsByLeader()
		listings[i] = listing{slices.Repeat([]int64{-1}, len(t.Leaders)), err}
		byName[t.Name] = &listings[i]
		for address, partitions := range led {
			requests[address] = append(requests[address], t.offsetsRequest(partitions, timestamp))
		}
	}

	var mu sync.Mutex // guards the listings
	var asking sync.WaitGroup
	for address, asked := range requests {
		asking.Go(func() {
			request := kmsg.NewPtrListOffsetsRequest()
			request.IsolationLevel = isolation
			request.Topics = asked
			response, err := request.RequestWith(ctx, c.connections.to(address))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				for _, topic := range asked {
					byName[topic.Topic].err = err
				}
				return
			}
			for _, topic := range response.Topics {
				if l := byName[topic.Topic]; l != nil {
					l.add(topic.Partitions)
				}
			}
		})
	}
	asking.Wait()

	for i, l := range listings {
		if timestamp < 0 && slices.Contains(l.offsets, -1) {
			l.err = cmp.Or(l.err, errIncomplete)
		}
		if l.err != nil {
			name := topics[i].Name
			err := fmt.Errorf("list the offsets of topic %s: %w", name, explainDenied("Describe", name, l.err))
			listings[i] = listing{err: err}
		}
	}
	return listings
}

func (t Topic) offsetsRequest(partitions []int32, timestamp int64) kmsg.ListOffsetsRequestTopic {
	topic := kmsg.ListOffsetsRequestTopic{Topic: t.Name}
	for _, p := range partitions {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition = p
		asked.CurrentLeaderEpoch = t.currentLeaderEpoch(p)
		asked.Timestamp = timestamp
		topic.Partitions = append(topic.Partitions, asked)
	}
	return topic
}

func (l *listing) add(answers []kmsg.ListOffsetsResponseTopicPartition) {
	for _, p := range answers {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			l.err = cmp.Or(l.err, fmt.Errorf("partition %d: %w", p.Partition, err))
		} else if p.Partition >= 0 && int(p.Partition) < len(l.offsets) {
			l.offsets[p.Partition] = p.Offset
		}
	}
}

// partitionsByLeader returns the partitions that the broker at each address leads.
func (t Topic) partitionsByLeader() (map[string][]int32, error) {
	led := map[string][]int32{}
	for p := range int32(len(t.Leaders)) {
		address, err := t.leaderAddress(p)
		if err != nil {
			return nil, err
		}
		led[address] = append(led[address], p)
	}
	return led, nil
}
