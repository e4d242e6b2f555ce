package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// DivergenceOffsets returns, for each position, the offset up to which the partition still
// holds what was read from it. That is less than the position if a new leader
// had a shorter log, even one that has grown past the position since.
func (c *Client) DivergenceOffsets(ctx context.Context, t Topic, read []Position) ([]int64, error) {
	agreed, err := c.Offsets(ctx, t, End)
	if err != nil {
		return nil, err
	}
	for p := range agreed {
		agreed[p] = min(agreed[p], read[p].Offset)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	led, _ := t.partitionsByLeader() // Offsets has found them all
	var asking errgroup.Group
	for address, partitions := range led {
		asked := kmsg.OffsetForLeaderEpochRequestTopic{Topic: t.Name}
		for _, p := range partitions {
			if read[p].LeaderEpoch >= 0 && read[p].LeaderEpoch < t.Leaders[p].Epoch {
				asked.Partitions = append(asked.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
					Partition: p, CurrentLeaderEpoch: t.currentLeaderEpoch(p), LeaderEpoch: read[p].LeaderEpoch,
				})
			}
		}
		if len(asked.Partitions) > 0 {
			asking.Go(func() error { return lowerToLeaderEpochEnds(ctx, c.connections.to(address), asked, agreed) })
		}
	}
	if err := asking.Wait(); err != nil {
		return nil, fmt.Errorf("check the leader epochs of topic %s: %w", t.Name, explainDenied("Describe", t.Name, err))
	}
	return agreed, nil
}

// lowerToLeaderEpochEnds lowers each partition's offset to where the leader epoch that was
// asked for ends in the leader's log. It leaves them if the leader cannot be asked.
func lowerToLeaderEpochEnds(
	ctx context.Context, leader kmsg.Requestor, asked kmsg.OffsetForLeaderEpochRequestTopic, offsets []int64,
) error {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{asked}
	response, err := request.RequestWith(ctx, leader)
	if err != nil && lacksRequest(ctx, leader, request) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			switch {
			case p.ErrorCode == kerr.ClusterAuthorizationFailed.Code && response.Version < 3:
				// Before Kafka 2.3 the request takes a right that only brokers have.
			case p.ErrorCode != 0:
				return fmt.Errorf("partition %d: %w", p.Partition, kerr.ErrorForCode(p.ErrorCode))
			case p.EndOffset >= 0 && p.Partition >= 0 && int(p.Partition) < len(offsets):
				offsets[p.Partition] = min(offsets[p.Partition], p.EndOffset)
			}
		}
	}
	return nil
}
