package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/system/tasks"
)

const (
	metadataTimeout = requestTimeout / 2
	// askNextAfter is how long a silent broker holds up a question that any broker can answer.
	askNextAfter = 500 * time.Millisecond
	// pollWait is how long a silent broker holds up a question to several.
	pollWait = time.Second
)

// noTopics asks for the cluster's id and brokers alone. Nil would ask for every topic.
var noTopics = []kmsg.MetadataRequestTopic{}

// ClusterID returns the id of the cluster as it is now, or "" if its brokers give none.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	m, err := c.cluster.describe(ctx, noTopics)
	return m.clusterID, err
}

// CheckSeeds returns an error that wraps ErrTwoClusters if the seeds belong to
// different clusters. It ignores seeds that do not answer within a second.
func (c *Client) CheckSeeds(ctx context.Context) error { return c.cluster.checkSeeds(ctx) }

// cluster knows which cluster the client reads and where its brokers are, and
// keeps out the answers of any other.
//
// The first answer decides. After that, another id is believed only from an
// address that was the cluster's own, while no broker answers with the old id.
// That is what the client sees when a cluster has been replaced.
type cluster struct {
	seeds       []string
	connections *connections
	// asking owns the requests that run in the background, which may outlast their callers.
	asking *tasks.Group

	mu       sync.Mutex
	id       string
	idSource string   // the address that last gave the id
	brokers  []string // their addresses, sorted
	turn     int      // which of the brokers was asked first last time
	// belongs says, of the seeds and brokers that have answered, whether they did so for this cluster.
	belongs map[string]bool
}

// metadata is one broker's answer to a Metadata request, or the failure to get it.
type metadata struct {
	source    string
	err       error
	version   int16
	clusterID string
	brokers   map[int32]string // addresses by id
	topics    []kmsg.MetadataResponseTopic
}

func newCluster(seeds []string, connections *connections) *cluster {
	return &cluster{
		seeds: seeds, connections: connections, asking: tasks.NewGroup(context.Background()),
		belongs: map[string]bool{},
	}
}

// ask returns the answer of the broker at the address, whichever cluster it belongs to.
func (c *cluster) ask(ctx context.Context, address string, topics []kmsg.MetadataRequestTopic) metadata {
	// A slow broker still gets to finish connecting after the caller has taken another's answer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), metadataTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = topics
	response, err := request.RequestWith(ctx, c.connections.to(address))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return metadata{source: address, err: err}
	}
	m := metadata{source: address, version: response.Version, brokers: map[int32]string{}, topics: response.Topics}
	// A Redpanda cluster has this placeholder until it has chosen its id.
	if response.ClusterID != nil && *response.ClusterID != redpandaPrefix+"initializing" {
		m.clusterID = *response.ClusterID
	}
	for _, b := range response.Brokers {
		m.brokers[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	return m
}

// startAsking is ask in the background. results must have room for the answer.
func (c *cluster) startAsking(
	ctx context.Context, address string, topics []kmsg.MetadataRequestTopic, results chan<- metadata,
) {
	if !c.asking.Go(func(context.Context) { results <- c.ask(ctx, address, topics) }) {
		results <- metadata{source: address, err: kgo.ErrClientClosed}
	}
}

// poll asks the brokers at once, and returns the answers that came within pollWait.
func (c *cluster) poll(ctx context.Context, addresses []string, topics []kmsg.MetadataRequestTopic) []metadata {
	ctx, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	results := make(chan metadata, len(addresses))
	for _, address := range addresses {
		c.startAsking(ctx, address, topics, results)
	}
	var answers []metadata
	for range addresses {
		select {
		case m := <-results:
			if m.err == nil {
				answers = append(answers, m)
			}
		case <-ctx.Done():
			return answers
		}
	}
	return answers
}

func (c *cluster) checkSeeds(ctx context.Context) error {
	if len(c.seeds) < 2 {
		return nil
	}
	answers := slices.DeleteFunc(c.poll(ctx, c.seeds, noTopics), func(m metadata) bool { return m.clusterID == "" })
	slices.SortFunc(answers, func(a, b metadata) int {
		return slices.Index(c.seeds, a.source) - slices.Index(c.seeds, b.source)
	})
	for _, m := range answers {
		if m.clusterID != answers[0].clusterID {
			return twoClustersError(answers[0].source, answers[0].clusterID, m)
		}
	}
	for _, m := range answers {
		c.accept(m, nil)
	}
	return nil
}

func twoClustersError(address, id string, other metadata) error {
	return fmt.Errorf("%w: %s belongs to cluster %s, and %s to cluster %s. Give --brokers the addresses of one",
		ErrTwoClusters, address, id, other.source, other.clusterID)
}

// describe returns an answer of the cluster. It asks the brokers in turn, and then the seeds.
func (c *cluster) describe(ctx context.Context, topics []kmsg.MetadataRequestTopic) (metadata, error) {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	addresses := c.addresses()
	if len(addresses) == 0 { // seeds that were down at the start may be up now
		if err := c.checkSeeds(ctx); err != nil {
			return metadata{}, fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
		addresses = c.addresses()
	}
	for _, seed := range c.seeds {
		if !slices.Contains(addresses, seed) {
			addresses = append(addresses, seed)
		}
	}

	var foreign []metadata
	var cause error
	results := make(chan metadata, len(addresses))
	asked, heard := 0, 0
	for heard < len(addresses) && ctx.Err() == nil {
		if asked < len(addresses) {
			c.startAsking(ctx, addresses[asked], topics, results)
			asked++
		}
		select {
		case m := <-results:
			heard++
			switch {
			case m.err != nil:
				cause = moreInformative(cause, m.err)
			case c.accept(m, foreign):
				return m, nil
			default:
				foreign = append(foreign, m)
			}
		case <-time.After(askNextAfter):
		case <-ctx.Done():
		}
	}
	if len(foreign) > 0 && !errors.Is(ctx.Err(), context.Canceled) {
		return c.replace(foreign)
	}
	cause = cmp.Or(cause, ctx.Err())
	return metadata{}, fmt.Errorf("%w at %s (%w): %s",
		ErrUnreachable, strings.Join(c.seeds, ","), cause, connectionAdvice(cause))
}

// moreInformative prefers an error from a broker that answered to an error from one that is down.
func moreInformative(first, next error) error {
	if dial, ok := errors.AsType[*net.OpError](first); first == nil || ok && dial.Op == "dial" {
		return next
	}
	return first
}

// addresses returns the brokers' addresses, starting one further on at each call.
func (c *cluster) addresses() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn = (c.turn + 1) % max(len(c.brokers), 1)
	return slices.Concat(c.brokers[c.turn:], c.brokers[:c.turn])
}

// accept reports whether the answer is the cluster's. If so it learns the
// brokers from it, and that the addresses which gave the foreign answers belong to another cluster.
func (c *cluster) accept(m metadata, foreign []metadata) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.clusterID != "" && c.id != "" && m.clusterID != c.id {
		return false
	}
	for _, other := range foreign {
		c.belongs[other.source] = false
	}
	c.learnLocked(m)
	return true
}

// replace handles the case that only other clusters answer.
func (c *cluster) replace(foreign []metadata) (metadata, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range foreign {
		belonged, answered := c.belongs[m.source]
		if m.clusterID == c.id || belonged || !answered && slices.Contains(c.brokers, m.source) {
			clear(c.belongs)
			c.learnLocked(m)
			return m, nil
		}
	}
	return metadata{}, fmt.Errorf("%w: %w", ErrUnreachable, twoClustersError(c.idSource, c.id, foreign[0]))
}

func (c *cluster) learnLocked(m metadata) {
	if m.clusterID != "" {
		c.id, c.idSource = m.clusterID, m.source
	}
	c.belongs[m.source] = true
	brokers := slices.Sorted(maps.Values(m.brokers))
	// The cluster may still list a broker whose address has passed to another cluster.
	maps.DeleteFunc(m.brokers, func(_ int32, address string) bool {
		belongs, answered := c.belongs[address]
		return answered && !belongs
	})
	if len(brokers) == 0 || slices.Equal(brokers, c.brokers) {
		return
	}
	c.brokers = brokers
	c.connections.setBrokers(brokers)
	maps.DeleteFunc(c.belongs, func(address string, _ bool) bool {
		return !slices.Contains(brokers, address) && !slices.Contains(c.seeds, address)
	})
}
