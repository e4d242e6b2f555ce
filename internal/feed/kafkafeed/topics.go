// Package kafkafeed feeds tables from Kafka topics.
//
// Topics is what all tables share. Each table has a Feed, whose Check gives a plan (plan.go), which
// runs the hot path (ingest.go). deletes.go notices when log compaction may have hidden a delete
// from the table, and heal.go removes such rows.
package kafkafeed

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

// Terms are the words that messages use for a topic.
var Terms = feed.Terms{System: "Kafka", Kind: "topic"}

// PollEvery is how often Kafka is asked where the topics end, for the tables' lag.
const PollEvery = 2 * time.Second

// searchesAtOnce bounds the searches for missed deletes, each of which reads a whole topic.
const searchesAtOnce = 2

// Options are the parts that all feeds work with.
type Options struct {
	Kafka  *kafka.Client
	Memory memory.Budgets
	// MovedFromCluster is the setting moved_from_cluster.
	MovedFromCluster string
	Log              *slog.Logger
}

// Topics lists the topics of one Kafka cluster, and makes their feeds. It is safe for concurrent use.
type Topics struct {
	Options
	runs        *runBudget
	searchTurns tasks.Turns
	isDown      atomic.Bool // no broker answered when last asked
	hasFeeds    atomic.Bool

	mu        sync.Mutex
	monitored map[*Feed]struct{} // not by topic, since two stored tables may have one
}

// NewTopics sends no request.
func NewTopics(o Options) *Topics {
	return &Topics{
		Options: o, runs: newRunBudget(o.Memory.Decoding), searchTurns: tasks.NewTurns(searchesAtOnce),
		monitored: map[*Feed]struct{}{},
	}
}

// List returns the names of the topics. It also shows each feed its topic's leaders and partitions.
func (t *Topics) List(ctx context.Context) ([]string, error) {
	topics, err := t.Kafka.Topics(ctx)
	t.recordReachability(ctx, err)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(topics))
	indexOf := make(map[string]int, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
		indexOf[topic.Name] = i
	}
	for _, f := range t.monitoredFeeds() {
		if i, ok := indexOf[f.topic]; ok {
			f.onMetadata(topics[i])
		}
	}
	return names, nil
}

// CheckAccess returns an error if Kafka's ACLs hide the topic, which List then leaves out.
func (t *Topics) CheckAccess(ctx context.Context, topic string) error {
	if _, err := t.Kafka.Topic(ctx, topic); errors.Is(err, kafka.ErrDenied) {
		return err
	}
	return nil
}

// Outage returns a fault while no broker answers, or else nil.
func (t *Topics) Outage() *feed.Fault {
	if !t.isDown.Load() {
		return nil
	}
	return &feed.Fault{Cause: status.Kafka, Message: kafka.ErrUnreachable.Error(), IsOutage: true}
}

// recordReachability notes from the outcome of a request whether Kafka answers, and logs each change.
func (t *Topics) recordReachability(ctx context.Context, err error) {
	isDown := errors.Is(err, kafka.ErrUnreachable)
	if ctx.Err() != nil || t.isDown.Swap(isDown) == isDown {
		return
	}
	if !isDown {
		t.Log.Info("Kafka is back")
	} else if t.hasFeeds.Load() {
		t.Log.Warn("serving the last snapshots, marked stale", "error", err)
	}
}

// Poll tells every table where its topic ends, until the context ends. It asks for all topics
// in one request, and needs nothing of their ingest, which may be stuck.
func (t *Topics) Poll(ctx context.Context) {
	for clock.Sleep(ctx, PollEvery) {
		t.pollOnce(ctx)
	}
}

func (t *Topics) pollOnce(ctx context.Context) {
	var topics []kafka.Topic // a request may name each only once
	feedsOf := map[string][]*Feed{}
	for _, f := range t.monitoredFeeds() {
		topic := f.listed.Load()
		if topic == nil {
			continue
		}
		if feedsOf[topic.Name] == nil {
			topics = append(topics, *topic)
		}
		feedsOf[topic.Name] = append(feedsOf[topic.Name], f)
	}
	askedAt := time.Now()
	for i, offsets := range t.Kafka.StableEnds(ctx, topics) {
		if offsets == nil {
			continue
		}
		for _, f := range feedsOf[topics[i].Name] {
			f.recordEnd(newEnd(askedAt, topics[i], offsets))
		}
	}
}

func (t *Topics) monitoredFeeds() []*Feed {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.monitored))
}

// monitor includes the feed in List and Poll until stop is called.
func (t *Topics) monitor(f *Feed) (stop func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.monitored[f] = struct{}{}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.monitored, f)
	}
}
