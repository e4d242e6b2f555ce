package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/system/clock"
)

// minEmptyFetchTime is the least time that a fetch takes if it changes nothing.
// It keeps a broker that answers at once with nothing from causing a busy loop.
const minEmptyFetchTime = 50 * time.Millisecond

type fetchLimits struct {
	wait                  time.Duration
	bytes, partitionBytes int
}

// fetch is one Fetch request, and the partitions that it is for. It has at most one stream of each topic.
type fetch struct {
	request    *kmsg.FetchRequest
	streams    []*Stream // in the order of the request's topics
	partitions []*partition
}

// newFetch returns a fetch of each partition from its next offset. The caller holds the client's lock.
func newFetch(rack string, partitions []*partition, limits fetchLimits) *fetch {
	f := &fetch{request: newFetchRequest(rack, limits), partitions: partitions}
	f.request.Topics = make([]kmsg.FetchRequestTopic, 0, len(partitions))
	places := make(map[*Stream]int, len(partitions))
	for _, p := range partitions {
		topic := &p.stream.topic
		at, listed := places[p.stream]
		if !listed {
			at = len(f.request.Topics)
			places[p.stream] = at
			f.streams = append(f.streams, p.stream)
			f.request.Topics = append(f.request.Topics, kmsg.FetchRequestTopic{Topic: topic.Name, TopicID: topic.id})
		}
		asked := &f.request.Topics[at]
		asked.Partitions = append(asked.Partitions, topic.partitionRequest(p.number, p.next, limits))
	}
	return f
}

func newFetchRequest(rack string, limits fetchLimits) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.Rack = rack
	request.MinBytes, request.MaxBytes = 1, int32(limits.bytes)
	request.MaxWaitMillis = int32(limits.wait.Milliseconds())
	return request
}

func (t Topic) partitionRequest(partition int32, offset int64, limits fetchLimits) kmsg.FetchRequestTopicPartition {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition = partition
	asked.CurrentLeaderEpoch = t.currentLeaderEpoch(partition)
	asked.FetchOffset = offset
	asked.PartitionMaxBytes = int32(limits.partitionBytes)
	return asked
}

func (f *fetch) run(ctx context.Context, l *lane) {
	start := time.Now()
	response, err := l.fetch(ctx, f.request)

	l.client.mu.Lock()
	l.releaseAnswerLocked() // the pieces take its place
	changed := true
	if err != nil {
		f.fail(l, err)
	} else {
		changed = f.deliver(l, response)
	}
	l.client.mu.Unlock()

	least := min(minEmptyFetchTime, max(busyWait, time.Duration(f.request.MaxWaitMillis)*time.Millisecond))
	if rest := least - time.Since(start); !changed && rest > 0 {
		clock.Sleep(ctx, rest)
	}
}

func (f *fetch) fail(l *lane, err error) {
	for _, p := range f.partitions {
		if p.awaits(l) {
			p.fail(err, time.Now())
		}
	}
}

// deliver gives each partition its part of the answer, and reports whether that changed anything.
func (f *fetch) deliver(l *lane, response *kmsg.FetchResponse) (changed bool) {
	now := time.Now()
	summary := summarize(response)
	for i, topic := range response.Topics {
		s := f.streamOf(response, i)
		if s == nil {
			continue
		}
		foreign := l.checkTopic(s.topic)
		for _, answer := range topic.Partitions {
			if !s.topic.has(answer.Partition) {
				continue
			}
			p := s.partitions[answer.Partition]
			switch {
			case p == nil || !p.awaits(l):
			case foreign != nil:
				p.fail(foreign, now)
			case p.take(answer, summary, now):
				changed = true
			}
		}
	}
	return changed
}

// streamOf returns the stream of the answer's topic at the index, or nil.
func (f *fetch) streamOf(response *kmsg.FetchResponse, i int) *Stream {
	answered := func(s *Stream) bool {
		if response.Version < firstFetchByID {
			return s.topic.Name == response.Topics[i].Topic
		}
		return s.topic.id == response.Topics[i].TopicID
	}
	if i < len(f.streams) && answered(f.streams[i]) { // brokers mostly keep the request's order
		return f.streams[i]
	}
	if at := slices.IndexFunc(f.streams, answered); at >= 0 {
		return f.streams[at]
	}
	return nil
}

func summarize(response *kmsg.FetchResponse) answerSummary {
	summary := answerSummary{throttled: response.ThrottleMillis > 0}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			summary.bytes += len(answer.RecordBatches)
		}
	}
	return summary
}
