package kafka

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/system/clock"
)

// gapFetches is how many fetches of the partition alone must come back empty.
const gapFetches = 2

// gapCheck finds out whether the offsets from a partition's position to its stable
// end hold no records. Redpanda's log compaction can leave a placeholder there that no
// fetch returns, and a table would wait for it until the partition's next record.
//
// An empty answer proves nothing by itself: a full answer, a quota and a slow read
// from tiered storage all give one. So the gap is skipped only if every way of
// finding a record in it fails. Any doubt or error means that it is not.
type gapCheck struct {
	partition *partition
	topic     Topic
	rack      string
	from, end int64
}

// newGapCheck returns a check of the partition at its current position. The caller holds the client's lock.
func newGapCheck(p *partition, rack string) *gapCheck {
	return &gapCheck{partition: p, topic: p.stream.topic, rack: rack, from: p.next, end: p.stableEnd}
}

func (g *gapCheck) run(ctx context.Context, l *lane) {
	ctx, cancel := context.WithTimeout(ctx, 3*requestTimeout)
	defer cancel()
	empty := !g.mayBeRemote(ctx, l.client) && !g.timeIndexFindsRecord(ctx, l) && g.fetchesFindNothing(ctx, l)

	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.releaseAnswerLocked()
	p := g.partition
	p.checkedAt = time.Now()
	if empty && p.awaits(l) && l.checkTopic(g.topic) == nil {
		p.skipGap(g.end, p.checkedAt)
	}
}

// mayBeRemote reports whether the topic may use Apache Kafka's tiered storage. That
// answers with nothing for as long as a quota on remote reads is used up, and shows
// no sign of it. Such topics are never compacted, so they have no gaps.
func (g *gapCheck) mayBeRemote(ctx context.Context, c *Client) bool {
	if strings.HasPrefix(g.topic.ClusterID, redpandaPrefix) {
		return false
	}
	const setting = "remote.storage.enable"
	configs, err := c.describeConfigs(ctx, g.topic.Name, setting)
	return err != nil || slices.ContainsFunc(configs, func(config topicConfig) bool {
		return config.Name == setting && config.Value != nil && *config.Value == "true"
	})
}

// timeIndexFindsRecord searches by timestamp for the partition's newest record, and
// reports whether it met one in the gap. Unlike a fetch, such a search waits for a
// slow read or fails. It misses only records that are no newer than an earlier one.
func (g *gapCheck) timeIndexFindsRecord(ctx context.Context, l *lane) bool {
	// No record is newer than high, and the newest may be as old as low.
	for low, high := int64(0), int64(math.MaxInt64-1); low <= high; {
		middle := low + (high-low)/2
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel = readCommitted
		request.Topics = append(request.Topics, g.topic.offsetsRequest([]int32{g.partition.number}, middle))
		response, err := request.RequestWith(ctx, l.broker)
		if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return true
		}
		found := response.Topics[0].Partitions[0] // the first record with at least that timestamp
		switch {
		case found.ErrorCode != 0:
			return true
		case found.Offset < 0 || found.Offset >= g.end:
			high = middle - 1
		case found.Offset >= g.from:
			return true
		default:
			low = min(max(middle, found.Timestamp), high) + 1
		}
	}
	return false
}

// fetchesFindNothing fetches the partition alone, at the gap's last offset and then at its first.
func (g *gapCheck) fetchesFindNothing(ctx context.Context, l *lane) bool {
	offsets := slices.Repeat([]int64{g.from}, gapFetches)
	if g.end-1 > g.from {
		offsets = slices.Insert(offsets, 0, g.end-1)
	}
	limits := fetchLimits{wait: backlogWait, bytes: maxTailPartitionBytes, partitionBytes: maxTailPartitionBytes}
	for _, offset := range offsets {
		request := newFetchRequest(g.rack, limits)
		request.Topics = []kmsg.FetchRequestTopic{{
			Topic: g.topic.Name, TopicID: g.topic.id,
			Partitions: []kmsg.FetchRequestTopicPartition{g.topic.partitionRequest(g.partition.number, offset, limits)},
		}}
		start := time.Now()
		response, err := l.fetch(ctx, request)
		if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return false
		}
		answer := response.Topics[0].Partitions[0]
		if answer.ErrorCode != 0 || len(answer.RecordBatches) > 0 || answer.PreferredReadReplica >= 0 ||
			response.ThrottleMillis > 0 || stableEndOf(answer) < g.end {
			return false
		}
		clock.Sleep(ctx, backlogWait-time.Since(start))
	}
	return ctx.Err() == nil
}
