package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/system/clock"
)

const (
	// maxSecondOpinions is how many other brokers are asked about an answer that is in doubt.
	maxSecondOpinions = 4
	// catchUpWait is how long the brokers get to catch up before a known topic counts as deleted.
	catchUpWait = 250 * time.Millisecond
)

var errLagging = errors.New("the brokers that answer are behind one that does not")

// Topic describes one topic.
//
// A broker answers from its own copy of the cluster's metadata, which may lag.
// So an answer that lacks the topic, or is older than one seen before, is
// believed only once other brokers have been asked.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	newest, known := c.topics.get(name)
	request := []kmsg.MetadataRequestTopic{{Topic: &name}}
	m, err := c.cluster.describe(ctx, request)
	if err != nil {
		return Topic{}, err
	}
	t, err := m.topic(name)
	if errors.Is(err, ErrNoTopic) || err == nil && t.olderThan(newest) {
		t, err = c.confirm(ctx, name, m, newest)
	}
	if errors.Is(err, ErrNoTopic) && known {
		clock.Sleep(ctx, catchUpWait)
		t, err = c.confirm(ctx, name, m, newest)
	}
	switch {
	case err == nil:
		c.topics.set(t)
	case ctx.Err() != nil: // the other brokers had no time to answer
		return Topic{}, fmt.Errorf("describe topic %s: %w", name, ctx.Err())
	case errors.Is(err, ErrNoTopic):
		c.topics.forget(name)
	}
	return t, err
}

// confirm asks the source of a doubtful answer again, and some other brokers.
func (c *Client) confirm(ctx context.Context, name string, doubtful metadata, newest Topic) (Topic, error) {
	others := slices.DeleteFunc(c.cluster.addresses(), func(address string) bool { return address == doubtful.source })
	asked := slices.Concat(others[:min(len(others), maxSecondOpinions)], []string{doubtful.source})
	answers := c.cluster.poll(ctx, asked, []kmsg.MetadataRequestTopic{{Topic: &name}})
	answers = slices.DeleteFunc(answers, func(m metadata) bool { return m.clusterID != doubtful.clusterID })

	best, bestErr := doubtful.topic(name)
	for _, m := range answers {
		t, err := m.topic(name)
		if err == nil && (bestErr != nil || best.olderThan(t)) {
			best, bestErr = t, nil
		}
	}
	// If all agree on the older description, the cluster itself has gone back, as after a restore.
	if bestErr == nil && best.olderThan(newest) && len(answers) < len(asked) {
		return Topic{}, fmt.Errorf("describe topic %s: %w", name, errLagging)
	}
	return best, bestErr
}

// olderThan reports whether t describes an earlier state of the topic than u.
// Partitions are never removed, and leader epochs never fall.
func (t Topic) olderThan(u Topic) bool {
	if !t.sameAs(u) {
		return false
	}
	if len(t.Leaders) < len(u.Leaders) {
		return true
	}
	for p := range int32(len(u.Leaders)) {
		if epoch := t.currentLeaderEpoch(p); epoch >= 0 && epoch < u.currentLeaderEpoch(p) {
			return true
		}
	}
	return false
}

// topicCache holds the newest description of each of the cluster's topics.
type topicCache struct {
	mu     sync.Mutex
	byName map[string]cachedTopic
}

type cachedTopic struct {
	Topic
	seenAt time.Time
}

// forgetTopicsAfter is how long the cache keeps a topic that no answer has.
const forgetTopicsAfter = time.Minute

func newTopicCache() *topicCache { return &topicCache{byName: map[string]cachedTopic{}} }

func (c *topicCache) get(name string) (Topic, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached, ok := c.byName[name]
	return cached.Topic, ok
}

func (c *topicCache) set(t Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName[t.Name] = cachedTopic{t, time.Now()}
}

func (c *topicCache) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byName, name)
}

// updateAll takes what is new in one broker's list of all topics.
func (c *topicCache) updateAll(topics []Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, t := range topics {
		if cached := c.byName[t.Name]; t.olderThan(cached.Topic) {
			t = cached.Topic
		}
		c.byName[t.Name] = cachedTopic{t, now}
	}
	maps.DeleteFunc(c.byName, func(_ string, t cachedTopic) bool { return now.Sub(t.seenAt) > forgetTopicsAfter })
}
