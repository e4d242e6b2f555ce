package kafkafeed

import (
	"cmp"
	"context"
	"errors"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// This file tells the topic that a table has read from another topic with the same name.

const (
	// replacedTopicID is stored as the id of a topic that had none, once another topic is known to
	// have taken its name. Log compaction or retention could remove the record that showed it.
	replacedTopicID = "replaced"
	// unknownCluster stands for the cluster of a table that was stored without the cluster's id.
	unknownCluster = "unknown"
)

// isSameTopic reports whether the end is of the topic that was read.
func isSameTopic(read table.Progress, end feed.End) bool {
	if read.SourceID == replacedTopicID || read.SourceID != "" && end.SourceID != "" {
		return read.SourceID == end.SourceID
	}
	// Without ids, fewer partitions give it away: Kafka never removes one.
	return !idsDiffer(read.SourceCluster, end.SourceCluster) && len(end.Offsets) >= len(read.Positions)
}

// idsDiffer reports whether two ids are both known, and not the same.
func idsDiffer(a, b string) bool { return a != "" && b != "" && a != b }

// wasRecreated reports whether a topic without an id was deleted and created again. It
// looks whether the last record that the table read from each partition is still the same.
func wasRecreated(ctx context.Context, client *kafka.Client, read table.Progress, s TopicState) (bool, error) {
	if read.SourceID != "" || !isSameTopic(read, s.end()) {
		return false, nil
	}
	landmarks := make([]kafka.Landmark, len(s.divergenceOffsets))
	for partition, at := range read.Positions {
		isTruncated := at.LastOffset >= s.divergenceOffsets[partition] || at.Lost != 0 // which is a loss of its own
		if !isTruncated {
			landmarks[partition] = kafka.Landmark{Offset: at.LastOffset, TimestampMillis: at.LastMillis}
		}
	}
	return client.WasRecreated(ctx, s.Topic, landmarks)
}

// missingTopicFault returns the fault of a table whose topic Kafka does not have.
func (f *Feed) missingTopicFault(ctx context.Context, read table.Progress) error {
	cluster, err := f.topics.Kafka.ClusterID(ctx)
	waysOut := feed.WaysOut(f.table.Name(), Terms)
	switch {
	case err != nil:
		return kafkaFault(err)
	case idsDiffer(read.SourceCluster, cluster):
		return feed.Faultf(status.OtherCluster, "the table was read from Kafka cluster %s, but --brokers names "+
			"cluster %s, which has no topic %s. The table keeps its rows. Correct --brokers or, once there is such "+
			"a topic, %s", read.SourceCluster, cluster, f.topic, waysOut)
	default:
		return feed.Faultf(status.TopicDeleted, "topic %s was deleted. The table keeps its rows, up to offsets %v. "+
			"Once the topic is back, %s", f.topic, feed.Offsets(read), waysOut)
	}
}

// CheckRestore implements feed.Replayer. It refuses a table that was read from another
// Kafka cluster, whose own gateway may well be writing it.
func (f *Feed) CheckRestore(ctx context.Context, rolled table.Progress) error {
	from := cmp.Or(rolled.SourceCluster, unknownCluster)
	if f.topics.MovedFromCluster == from {
		return nil
	}
	here, err := f.topics.Kafka.ClusterID(ctx)
	isForeign := idsDiffer(rolled.SourceCluster, here)
	if err == nil && (rolled.SourceCluster == "" || here == "") {
		// Only the topic's id can tell, and a topic that has been deleted tells nothing.
		var topic kafka.Topic
		if topic, err = f.topics.Kafka.Topic(ctx, f.topic); errors.Is(err, kafka.ErrNoTopic) {
			return nil
		}
		isForeign = idsDiffer(rolled.SourceID, topic.ID())
	}
	switch {
	case err != nil:
		return feed.Faultf(kafkaFault(err).Cause, "the table is restored once Kafka can confirm that it was read "+
			"from this cluster: %v. To restore it without that, start with --moved-from-cluster=%s", err, from)
	case isForeign:
		return feed.Faultf(status.OtherCluster, "the lake's table of this name was read from another Kafka "+
			"cluster (%s) than that of --brokers (%s), so it is left alone. Give this gateway a --lake of its own. "+
			"If the topic has moved, stop the old gateway, and start this one with --moved-from-cluster=%[1]s",
			from, cmp.Or(here, unknownCluster))
	default:
		return nil
	}
}
