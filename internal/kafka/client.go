// Package kafka is all that Frazil asks of a Kafka cluster: its topics, their
// offsets and their committed records. It never writes to a topic, and joins
// a group only to share tables in a cluster.
package kafka

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// requestTimeout is how long a broker may take to answer before it counts as down.
const requestTimeout = 10 * time.Second

// Client is a connection to one cluster, shared by all tables.
type Client struct {
	kgo            *kgo.Client
	brokers        string
	maxQueuedBytes int

	ctx      context.Context // ends with Close
	cancel   context.CancelFunc
	fetching sync.WaitGroup

	mu          sync.Mutex // guards what follows, and every stream
	fetchers    map[int32]*fetcher
	queuedBytes int
}

// New returns a client of the cluster with the brokers. It connects on first
// use, and stops fetching while maxQueuedBytes of records wait.
func New(brokers []string, maxQueuedBytes int, options ...kgo.Opt) (*Client, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.ClientID("frazil"),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(requestTimeout / 2),
		// Enough to replace a dead connection or try another broker. Callers
		// decide how long to wait for anything more.
		kgo.RequestRetries(3),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("%w: give --brokers as HOST:PORT", err)
	}
	c := &Client{kgo: client, brokers: strings.Join(brokers, ","), maxQueuedBytes: maxQueuedBytes, fetchers: map[int32]*fetcher{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Close ends every fetch and connection.
func (c *Client) Close() {
	c.cancel()
	c.fetching.Wait()
	c.kgo.Close()
}
