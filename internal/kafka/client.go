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

	"github.com/frazil-io/frazil/internal/system/clock"
)

const (
	// requestTimeout is how long a broker may take to answer before it counts as down.
	requestTimeout = 10 * time.Second
	dialTimeout    = requestTimeout / 2
)

// Options says how to reach a cluster, and how much of it to hold in memory.
type Options struct {
	// Brokers are the seeds: the addresses to start from.
	Brokers []string
	// TLS and SASL are nil if the listener has none.
	TLS  *tls.Config
	SASL sasl.Mechanism
	// Rack is where the client runs. With one, leaders may send it to a nearer replica.
	Rack string
	// FetchBudgetBytes bounds the batches that have been fetched and not yet read. One
	// batch of up to eight times as much may be held beside them.
	FetchBudgetBytes int
	// MaxRecordBytes is the size of the largest record that is held. A larger one is
	// delivered without its value: see column.Record.OversizeBytes.
	MaxRecordBytes int
}

// Client is a connection to one cluster, shared by all tables.
type Client struct {
	connections    *connections
	cluster        *cluster
	topics         *topicCache
	rack           string
	maxRecordBytes int

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex // guards what follows, and every stream, partition and fetcher
	budget   budget
	fetchers map[route]*fetcher
	streams  map[string][]*Stream // by topic
}

// New returns a client of a cluster. It connects on first use.
func New(o Options) (*Client, error) {
	connections, err := newConnections(o)
	if err != nil {
		return nil, fmt.Errorf("%w: give --brokers as HOST:PORT", err)
	}
	c := &Client{
		connections: connections, cluster: newCluster(o.Brokers, connections), topics: newTopicCache(),
		rack: o.Rack, maxRecordBytes: o.MaxRecordBytes,
		fetchers: map[route]*fetcher{}, streams: map[string][]*Stream{},
	}
	c.budget = budget{limit: o.FetchBudgetBytes, freed: sync.NewCond(&c.mu)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.running.Go(func() {
		for clock.Sleep(c.ctx, time.Second) {
			c.tick(time.Now())
		}
	})
	return c, nil
}

// tick does what is due by time alone.
func (c *Client) tick(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.fetchers {
		f.unparkUnlisted(now)
	}
	c.wakeFetchers()
	if !c.budget.pollContention() {
		return
	}
	for _, streams := range c.streams {
		for _, s := range streams {
			s.evictIfStalled(now)
		}
	}
}

// Close ends every fetch and connection, and waits for their goroutines.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.budget.freed.Broadcast()
	c.mu.Unlock()
	c.connections.close()
	c.cluster.asking.Stop() // closing the connections has ended its requests
	c.running.Wait()

	c.mu.Lock()
	fetchers := c.fetchers
	c.fetchers = map[route]*fetcher{}
	c.mu.Unlock()
	for _, f := range fetchers {
		f.closeLanes()
	}
}
