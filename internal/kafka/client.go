// Package kafka is all that Frazil asks of a Kafka cluster: its topics, their
// offsets and their committed records. It never writes to a topic, and joins
// a group only to share tables in a cluster.
package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
)

// requestTimeout is how long a broker may take to answer before it counts as down.
const requestTimeout = 10 * time.Second

// Options says how to reach a cluster, and how much of it to hold in memory.
type Options struct {
	// Brokers are the seeds: the addresses to start from.
	Brokers []string
	// TLS and SASL are nil if the listener has none.
	TLS  *tls.Config
	SASL sasl.Mechanism
	// FetchBudgetBytes bounds the batches that have been fetched and not yet read.
	FetchBudgetBytes int
}

// Client is a connection to one cluster, shared by all tables.
type Client struct {
	connections    *connections
	cluster        *cluster
	topics         *topicCache
	maxQueuedBytes int

	ctx      context.Context // ends with Close
	cancel   context.CancelFunc
	fetching sync.WaitGroup

	mu          sync.Mutex // guards what follows, and every stream
	fetchers    map[string]*fetcher
	queuedBytes int
}

// New returns a client of a cluster. It connects on first use.
func New(o Options) (*Client, error) {
	connections, err := newConnections(o)
	if err != nil {
		return nil, fmt.Errorf("%w: give --brokers as HOST:PORT", err)
	}
	c := &Client{
		connections: connections, cluster: newCluster(o.Brokers, connections), topics: newTopicCache(),
		maxQueuedBytes: o.FetchBudgetBytes, fetchers: map[string]*fetcher{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Close ends every fetch and connection.
func (c *Client) Close() {
	c.cancel()
	c.fetching.Wait()
	c.connections.close()
}
