package kafkafeed

import (
	"context"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// TopicState is what Kafka said about a topic at one time. The offsets are by partition.
type TopicState struct {
	Topic   kafka.Topic
	Cleanup kafka.Cleanup
	// Starts are the first offsets that it still has, and Ends the last stable offsets.
	Starts, Ends []int64

	askedAt time.Time
	// divergenceOffsets say how far the topic is still what the table has read. They are
	// the table's own offsets, unless Kafka has lost the end of a partition since.
	divergenceOffsets []int64
}

// FetchTopicState asks Kafka about a topic. read is the progress of its table, or nil if there is none.
func FetchTopicState(
	ctx context.Context, client *kafka.Client, topic string, read *table.Progress,
) (TopicState, error) {
	s := TopicState{askedAt: time.Now()}
	var err error
	if s.Topic, err = client.Topic(ctx, topic); err != nil {
		return s, err
	}
	if s.Cleanup, err = client.Cleanup(ctx, topic); err != nil {
		return s, err
	}
	if s.Starts, err = client.Offsets(ctx, s.Topic, kafka.Start); err != nil {
		return s, err
	}
	if s.Ends, err = client.Offsets(ctx, s.Topic, kafka.StableEnd); err != nil {
		return s, err
	}
	positions := slices.Repeat([]kafka.Position{{LeaderEpoch: -1}}, len(s.Starts))
	if read != nil && isSameTopic(*read, s.end()) {
		for partition, at := range read.Positions[:min(len(positions), len(read.Positions))] {
			positions[partition] = kafka.Position{Offset: at.Offset - at.Lost, LeaderEpoch: at.LeaderEpoch}
		}
	}
	s.divergenceOffsets, err = client.DivergenceOffsets(ctx, s.Topic, positions)
	return s, err
}

func newEnd(askedAt time.Time, topic kafka.Topic, offsets []int64) feed.End {
	return feed.End{AskedAt: askedAt, SourceID: topic.ID(), SourceCluster: topic.ClusterID, Offsets: offsets}
}

func (s TopicState) end() feed.End { return newEnd(s.askedAt, s.Topic, s.Ends) }

func (s TopicState) retention() feed.Retention {
	r := feed.Retention{Lasts: s.Cleanup.MaxDowntime(), Reason: "its retention"}
	if s.Cleanup.Deletes {
		r.Oldest = s.Starts
	}
	if s.Cleanup.Compacts && r.Lasts == s.Cleanup.TombstoneRetention {
		r.Reason = "compaction then removes tombstones"
	}
	return r
}

// DroppedOffsets counts the offsets that retention has removed. Log compaction alone
// keeps the last record of every key, wherever it moves the start, so that counts as none.
func (s TopicState) DroppedOffsets() (count int64) {
	if !s.Cleanup.Deletes {
		return 0
	}
	for _, start := range s.Starts {
		count += start
	}
	return count
}

// startProgress returns the progress of a table that has read nothing.
func (s TopicState) startProgress() table.Progress {
	p := table.Progress{
		Source: s.Topic.Name, SourceID: s.Topic.ID(), SourceCluster: s.Topic.ClusterID,
		CaughtUpMillis: s.askedAt.UnixMilli(), DroppedOffsets: s.DroppedOffsets(),
	}
	for _, start := range s.Starts {
		p.Positions = append(p.Positions, table.Position{Offset: start, LeaderEpoch: -1})
	}
	p.CaughtUp = feed.Covers(p, s.Ends)
	return p
}

// NewDecoder returns a decoder for the topic's records.
func (s TopicState) NewDecoder(options decode.Options) (*decode.Decoder, error) {
	options.Topic = s.Topic.Name
	options.Compacted = s.Cleanup.Compacts
	decoder, err := decode.New(options)
	if err != nil {
		return nil, feed.Faultf(status.Settings, "%v", err)
	}
	return decoder, nil
}

// newReplayDecoder returns a decoder for records that the table has read before.
func (s TopicState) newReplayDecoder(options decode.Options) (*decode.Decoder, error) {
	options.Replay = true
	options.PauseOnError = false // a bad record is just one more to compare
	return s.NewDecoder(options)
}
