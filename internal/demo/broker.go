package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	backlog     = 5000
	changeEvery = 50 * time.Millisecond
)

// Broker is a broker in memory, on a free loopback port, with the shop's topic.
// It makes any other topic when it is first written to.
type Broker struct {
	cluster  *kfake.Cluster
	producer *kgo.Client
	shop     shop
}

// Start returns a broker that holds some orders already.
func Start(ctx context.Context) (*Broker, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(),
		kfake.DefaultNumPartitions(1), kfake.SeedTopics(3, Topic))
	if err != nil {
		return nil, fmt.Errorf("start the demo's broker: %w", err)
	}
	b := &Broker{cluster: cluster, shop: shop{random: rand.New(rand.NewPCG(rand.Uint64(), 0))}}
	if b.producer, err = kgo.NewClient(kgo.SeedBrokers(b.Address()), kgo.DefaultProduceTopic(Topic)); err != nil {
		cluster.Close()
		return nil, err
	}
	var records []*kgo.Record
	for ago := backlog; ago > 0; ago-- {
		records = append(records, b.shop.next(time.Now().Add(-time.Duration(ago)*changeEvery))...)
	}
	if err := b.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Address returns the broker's host and port.
func (b *Broker) Address() string { return b.cluster.ListenAddrs()[0] }

// Trade writes changes until the context ends.
func (b *Broker) Trade(ctx context.Context) error {
	return every(ctx, changeEvery, func() error {
		return b.producer.ProduceSync(ctx, b.shop.next(time.Now())...).FirstErr()
	})
}

// Close stops the broker, and its records are gone.
func (b *Broker) Close() {
	b.producer.Close()
	b.cluster.Close()
}

// every calls do at once, and again at each interval, until it fails or the context ends.
func every(ctx context.Context, interval time.Duration, do func() error) error {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		if err := do(); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return nil
		}
	}
}
