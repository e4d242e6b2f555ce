package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Cleanup is how Kafka removes a topic's records.
type Cleanup struct {
	Compacts, Deletes bool
	// Denied is set if the brokers refuse to show the settings, or cannot. The rest are then Kafka's defaults.
	Denied error
	// TombstoneRetention is how long log compaction is sure to keep a tombstone.
	TombstoneRetention time.Duration
	// Retention is how long a topic that Deletes keeps a record, unless it grows too large.
	Retention time.Duration
}

// forever stands for no limit, which Kafka writes as -1, or as a number that overflows.
const forever = 100 * 365 * 24 * time.Hour

// MaxDowntime returns how long a reader may stop reading and miss nothing.
func (c Cleanup) MaxDowntime() time.Duration {
	downtime := forever
	if c.Deletes {
		downtime = c.Retention
	}
	if c.Compacts {
		downtime = min(downtime, c.TombstoneRetention)
	}
	return downtime
}

func parseRetention(text string, otherwise time.Duration) time.Duration {
	millis, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return otherwise
	case millis < 0:
		return forever
	default:
		return time.Duration(min(millis, forever.Milliseconds())) * time.Millisecond
	}
}

// Cleanup reads the topic's cleanup.policy and its retentions.
func (c *Client) Cleanup(ctx context.Context, topic string) (Cleanup, error) {
	cleanup := Cleanup{Deletes: true, TombstoneRetention: 24 * time.Hour, Retention: 7 * 24 * time.Hour}
	configs, err := c.describeConfigs(ctx, topic, "cleanup.policy", "delete.retention.ms", "retention.ms")
	switch {
	case errors.Is(err, ErrDenied), errors.Is(err, errNoDescribeConfigs):
		cleanup.Denied = err
		return cleanup, nil
	case err != nil:
		return cleanup, fmt.Errorf("read the settings of topic %s: %w", topic, err)
	}
	for _, config := range configs {
		switch {
		case config.Value == nil:
		case config.Name == "cleanup.policy":
			cleanup.Compacts = strings.Contains(*config.Value, "compact")
			cleanup.Deletes = strings.Contains(*config.Value, "delete")
		case config.Name == "delete.retention.ms":
			cleanup.TombstoneRetention = parseRetention(*config.Value, cleanup.TombstoneRetention)
		case config.Name == "retention.ms":
			cleanup.Retention = parseRetention(*config.Value, cleanup.Retention)
		}
	}
	return cleanup, nil
}

var errNoDescribeConfigs = errors.New(
	"the brokers do not support DescribeConfigs, which reads a topic's settings: use brokers that do")

type topicConfig = kmsg.DescribeConfigsResponseResourceConfig

func (c *Client) describeConfigs(ctx context.Context, topic string, names ...string) ([]topicConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// This finds a broker that is up, and belongs to the cluster.
	m, err := c.cluster.describe(ctx, noTopics)
	if err != nil {
		return nil, err
	}
	broker := c.connections.to(m.source)
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: names,
	}}
	response, err := request.RequestWith(ctx, broker)
	switch {
	case err != nil && lacksRequest(ctx, broker, request):
		return nil, errNoDescribeConfigs
	case err != nil:
		return nil, err
	case len(response.Resources) != 1:
		return nil, errIncomplete
	}
	answer := response.Resources[0]
	if answer.ErrorCode == kerr.UnsupportedVersion.Code {
		return nil, errNoDescribeConfigs
	}
	return answer.Configs, explainDenied("DescribeConfigs", topic, kerr.ErrorForCode(answer.ErrorCode))
}
