package test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/system/porttest"
)

type broker struct {
	*kfake.Cluster
	t        *testing.T
	producer *kgo.Client
	admin    *kadm.Client
}

func newBroker(t *testing.T, options ...kfake.Opt) *broker {
	t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, options...)...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	b := &broker{Cluster: cluster, t: t}
	b.reconnect()
	return b
}

func (b *broker) address() string { return b.ListenAddrs()[0] }

func (b *broker) client(options ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.address()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
	}, options...)...)
	require.NoError(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

// reconnect makes the producer forget what it knew of the topics.
func (b *broker) reconnect() {
	b.producer = b.client(kgo.DisableIdempotentWrite())
	b.admin = kadm.NewClient(b.producer)
}

var compacted = map[string]string{"cleanup.policy": "compact"}

// topic makes a topic that keeps its records permanently, unless configs says otherwise.
func (b *broker) topic(name string, partitions int32, configs map[string]string) {
	b.t.Helper()
	all := map[string]string{"retention.ms": "-1"}
	for k, v := range configs {
		all[k] = v
	}
	require.NoError(b.t, b.CreateTopic(name, partitions, all))
}

func (b *broker) produce(records ...*kgo.Record) {
	b.t.Helper()
	require.NoError(b.t, b.producer.ProduceSync(b.t.Context(), records...).FirstErr())
}

// record returns a record for partition 0. An empty key or value is a null.
func record(topic, key, value string) *kgo.Record {
	r := &kgo.Record{Topic: topic}
	if key != "" {
		r.Key = []byte(key)
	}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

func (b *broker) alter(topic, name, value string) {
	b.t.Helper()
	_, err := b.admin.AlterTopicConfigs(b.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	require.NoError(b.t, err)
}

// numbered writes {"n": from} up to {"n": to}, each with its number as its key.
func (b *broker) numbered(topic string, from, to int) {
	b.t.Helper()
	for n := from; n <= to; n++ {
		b.produce(record(topic, fmt.Sprint(n), fmt.Sprintf(`{"n": %d}`, n)))
	}
}

// durable returns the options of a broker that can be closed and made again.
func durable(t *testing.T, dir string) []kfake.Opt {
	t.Helper()
	return []kfake.Opt{kfake.DataDir(dir), kfake.SyncWrites(), kfake.Ports(int(netip.MustParseAddrPort(porttest.Reserve(t)).Port()))}
}
