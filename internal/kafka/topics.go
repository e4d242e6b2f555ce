package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is a topic as the cluster described it at one moment.
type Topic struct {
	Name string
	// Leaders is by partition.
	Leaders []Leader
	id      [16]byte
}

// Leader is the broker that serves a partition, or -1, and its leader epoch.
type Leader struct {
	Broker, Epoch int32
}

// ID tells the topic from a later one with its name. It is spelled as Kafka's
// tools spell it, and is empty before Kafka 2.8.
func (t Topic) ID() string {
	if t.id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(t.id[:])
}

// Equal reports whether nothing changed between two descriptions.
func (t Topic) Equal(u Topic) bool { return t.id == u.id && slices.Equal(t.Leaders, u.Leaders) }

// Topics describes every topic that the client may see, except Kafka's own.
func (c *Client) Topics(ctx context.Context) ([]Topic, error) {
	described, err := c.metadata(ctx, nil)
	var topics []Topic
	for _, d := range described {
		if d.ErrorCode == 0 && !d.IsInternal {
			topics = append(topics, topicOf(d))
		}
	}
	return topics, err
}

// Topic describes one topic.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	described, err := c.metadata(ctx, []kmsg.MetadataRequestTopic{{Topic: &name}})
	switch {
	case err != nil:
		return Topic{}, err
	case len(described) == 0 || described[0].ErrorCode == kerr.UnknownTopicOrPartition.Code:
		return Topic{}, fmt.Errorf("%w: %s", ErrNoTopic, name)
	case described[0].ErrorCode != 0:
		return Topic{}, fmt.Errorf("describe topic %s: %w", name, needing("Describe", name, kerr.ErrorForCode(described[0].ErrorCode)))
	}
	return topicOf(described[0]), nil
}

func (c *Client) metadata(ctx context.Context, topics []kmsg.MetadataRequestTopic) ([]kmsg.MetadataResponseTopic, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = topics
	response, err := request.RequestWith(ctx, c.kgo)
	if err != nil {
		return nil, fmt.Errorf("%w at %s (%w): %s", ErrUnreachable, c.brokers, err, advice(err))
	}
	return response.Topics, nil
}

func topicOf(d kmsg.MetadataResponseTopic) Topic {
	t := Topic{Name: *d.Topic, id: d.TopicID, Leaders: make([]Leader, len(d.Partitions))}
	slices.SortFunc(d.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	for i, p := range d.Partitions {
		t.Leaders[i] = Leader{Broker: p.Leader, Epoch: p.LeaderEpoch}
	}
	return t
}

// Cleanup is how Kafka removes a topic's records.
type Cleanup struct {
	Compacts, Deletes bool
	// Denied is set if Kafka would not say, and the rest are then its defaults.
	Denied error
	// TombstoneLife is how long compaction is sure to keep a tombstone.
	TombstoneLife time.Duration
	// Retention is how long a topic that Deletes keeps a record, unless it grows too large.
	Retention time.Duration
}

// century stands for "for good", which Kafka spells as -1, or as a number that overflows.
const century = 100 * 365 * 24 * time.Hour

// Life returns how long a reader may stay away and miss nothing.
func (c Cleanup) Life() time.Duration {
	life := century
	if c.Deletes {
		life = c.Retention
	}
	if c.Compacts {
		life = min(life, c.TombstoneLife)
	}
	return life
}

func lifetime(text string, otherwise time.Duration) time.Duration {
	millis, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return otherwise
	case millis < 0:
		return century
	default:
		return time.Duration(min(millis, century.Milliseconds())) * time.Millisecond
	}
}

// Cleanup reads the topic's cleanup.policy and its retentions.
func (c *Client) Cleanup(ctx context.Context, topic string) (Cleanup, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
		ConfigNames: []string{"cleanup.policy", "delete.retention.ms", "retention.ms"},
	}}
	response, err := request.RequestWith(ctx, c.kgo)
	if err == nil && len(response.Resources) != 1 {
		err = errIncomplete
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Resources[0].ErrorCode)
	}
	cleanup := Cleanup{Deletes: true, TombstoneLife: 24 * time.Hour, Retention: 7 * 24 * time.Hour}
	if err = needing("DescribeConfigs", topic, err); errors.Is(err, ErrDenied) {
		cleanup.Denied = err
		return cleanup, nil
	} else if err != nil {
		return cleanup, fmt.Errorf("read the settings of topic %s: %w", topic, err)
	}
	for _, config := range response.Resources[0].Configs {
		switch {
		case config.Value == nil:
		case config.Name == "cleanup.policy":
			cleanup.Compacts, cleanup.Deletes = strings.Contains(*config.Value, "compact"), strings.Contains(*config.Value, "delete")
		case config.Name == "delete.retention.ms":
			cleanup.TombstoneLife = lifetime(*config.Value, cleanup.TombstoneLife)
		case config.Name == "retention.ms":
			cleanup.Retention = lifetime(*config.Value, cleanup.Retention)
		}
	}
	return cleanup, nil
}
