package kafka

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// redpandaPrefix starts the id of every Redpanda cluster.
const redpandaPrefix = "redpanda."

// Topic is a topic as the cluster described it at one moment.
type Topic struct {
	Name string
	// ClusterID is from the same answer as the rest. It is empty if the broker gave none.
	ClusterID string
	// Leaders is by partition.
	Leaders []Leader

	id      [16]byte
	brokers map[int32]string // addresses by id
	// staleLeaderEpochs is set if the leader epochs may be out of date for long.
	staleLeaderEpochs bool
}

// Leader is the broker that serves a partition, or -1, and its leader epoch.
type Leader struct {
	Broker, Epoch int32
}

// ID tells the topic from a later one with its name. It is formatted as Kafka's
// tools print it. It is empty before Kafka 2.8, under an older
// inter.broker.protocol.version, and on some other implementations.
func (t Topic) ID() string {
	if !t.hasID() {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(t.id[:])
}

func (t Topic) hasID() bool { return t.id != [16]byte{} }

// Equal reports whether nothing changed between two descriptions.
func (t Topic) Equal(u Topic) bool { return t.sameAs(u) && slices.Equal(t.Leaders, u.Leaders) }

// sameAs reports whether both describe one topic, as far as their ids can tell.
func (t Topic) sameAs(u Topic) bool {
	return t.Name == u.Name && t.id == u.id && t.ClusterID == u.ClusterID
}

// leaderAddress returns where the partition's leader is, or an error if it has none.
func (t Topic) leaderAddress(partition int32) (string, error) {
	address, ok := t.brokers[t.Leaders[partition].Broker]
	if !ok {
		return "", fmt.Errorf("partition %d: %w", partition, kerr.LeaderNotAvailable)
	}
	return address, nil
}

// currentLeaderEpoch returns the leader epoch that a broker must have to serve a request, or -1 for any.
func (t Topic) currentLeaderEpoch(partition int32) int32 {
	if t.staleLeaderEpochs {
		return -1
	}
	return t.Leaders[partition].Epoch
}

// Topics describes every topic that the client may see, except Kafka's own.
func (c *Client) Topics(ctx context.Context) ([]Topic, error) {
	m, err := c.cluster.describe(ctx, nil)
	if err != nil {
		return nil, err
	}
	var topics []Topic
	for _, described := range m.topics {
		if described.ErrorCode == 0 && !described.IsInternal && described.Topic != nil {
			topics = append(topics, m.topicOf(described))
		}
	}
	c.topics.updateAll(topics)
	return topics, nil
}

// topic returns the answer's description of the one topic that was asked for.
func (m metadata) topic(name string) (Topic, error) {
	if len(m.topics) == 0 || m.topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return Topic{}, fmt.Errorf("%w: %s", ErrNoTopic, name)
	}
	described := m.topics[0]
	if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
		return Topic{}, fmt.Errorf("describe topic %s: %w", name, explainDenied("Describe", name, err))
	}
	described.Topic = &name
	return m.topicOf(described), nil
}

func (m metadata) topicOf(described kmsg.MetadataResponseTopic) Topic {
	t := Topic{
		Name: *described.Topic, ClusterID: m.clusterID, id: described.TopicID, brokers: m.brokers,
		Leaders: slices.Repeat([]Leader{{Broker: -1, Epoch: -1}}, len(described.Partitions)),
		// Before 2.4, which brought version 9, Kafka reports an old leader epoch for as long as a partition
		// is being reassigned. Redpanda stops at version 8 for other reasons.
		staleLeaderEpochs: m.version < 9 && !strings.HasPrefix(m.clusterID, redpandaPrefix),
	}
	for _, p := range described.Partitions {
		if t.has(p.Partition) {
			t.Leaders[p.Partition] = Leader{Broker: p.Leader, Epoch: p.LeaderEpoch}
		}
	}
	return t
}

func (t Topic) has(partition int32) bool { return partition >= 0 && int(partition) < len(t.Leaders) }
