package kafka

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// connections reaches brokers by their addresses.
//
// A library client finds a broker by its id, in the last Metadata answer that it
// got from any broker or seed, of whichever cluster. So each address has a
// library client of its own, which is only ever asked through its one seed.
type connections struct {
	options     Options
	credentials atomic.Pointer[Credentials]
	// groups is the one client that finds brokers itself, as a group needs its
	// coordinator. Its seeds are kept to the brokers of the cluster.
	groups *kgo.Client

	mu        sync.Mutex
	byAddress map[string]*kgo.Client // nil once closed
}

func newConnections(o Options) (*connections, error) {
	c := &connections{options: o, byAddress: map[string]*kgo.Client{}}
	c.credentials.Store(&Credentials{TLS: o.TLS, SASL: o.SASL})
	var err error
	c.groups, err = c.open(o.Brokers, kgo.Dialer(c.dial))
	return c, err
}

// open returns a new library client, which the caller must close.
func (c *connections) open(seeds []string, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.ClientID("frazil"),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout),
		kgo.MetadataMaxAge(time.Hour), // the longest allowed: nothing uses the metadata that it would refresh
		// Enough to replace a dead connection. Callers decide how long to wait for anything more.
		kgo.RequestRetries(3),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
	}
	if c.options.SASL != nil {
		options = append(options, kgo.SASL(currentLogin{c}))
	}
	return kgo.NewClient(append(options, more...)...)
}

// to returns the shared connection to the broker at the address.
func (c *connections) to(address string) kmsg.Requestor {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byAddress == nil {
		return broker{err: kgo.ErrClientClosed}
	}
	if c.byAddress[address] == nil {
		client, err := c.open([]string{address}, kgo.Dialer(c.dial))
		if err != nil {
			return broker{err: err}
		}
		c.byAddress[address] = client
	}
	return broker{client: c.byAddress[address]}
}

// setBrokers closes the connections to all but the cluster's brokers and the seeds.
func (c *connections) setBrokers(addresses []string) {
	_ = c.groups.UpdateSeedBrokers(addresses...) // an address that it cannot parse fails wherever it is used
	c.mu.Lock()
	defer c.mu.Unlock()
	for address, client := range c.byAddress {
		if !slices.Contains(addresses, address) && !slices.Contains(c.options.Brokers, address) {
			delete(c.byAddress, address)
			client.Close()
		}
	}
}

func (c *connections) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.byAddress {
		client.Close()
	}
	c.byAddress = nil
	c.groups.Close()
}

// broker sends requests to a library client's one seed, and tries again on a dead connection.
type broker struct {
	client *kgo.Client
	err    error // why there is no client
}

func (b broker) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if b.err != nil {
		return nil, b.err
	}
	return b.client.SeedBrokers()[0].RetriableRequest(ctx, request)
}

// lacksRequest reports whether the broker says that it has no such request. The
// library does not export its error for that.
func lacksRequest(ctx context.Context, broker kmsg.Requestor, request kmsg.Request) bool {
	ask := kmsg.NewPtrApiVersionsRequest()
	ask.ClientSoftwareName, ask.ClientSoftwareVersion = "frazil", "unknown"
	versions, err := ask.RequestWith(ctx, broker)
	if err != nil || versions.ErrorCode != 0 {
		return false
	}
	return !slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
		return k.ApiKey == request.Key()
	})
}
