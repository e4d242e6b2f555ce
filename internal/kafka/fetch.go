package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// minFruitlessFetch is the least time that a fetch takes if it changes nothing.
// It keeps a broker that answers at once with nothing from causing a busy loop.
const minFruitlessFetch = 50 * time.Millisecond

type fetchLimits struct {
	wait                  time.Duration
	bytes, partitionBytes int
}

// fetch is one Fetch request, and the partitions that it is for. It has at most one stream of each topic.
type fetch struct {
	request *kmsg.FetchRequest
	// offsets has the offset that was asked for in each partition.
	offsets map[*partition]int64
	byName  map[string]*Stream
	byID    map[[16]byte]*Stream
}

// newFetch returns a fetch of each partition from its next offset. The caller holds the client's lock.
func newFetch(rack string, partitions []*partition, limits fetchLimits) *fetch {
	f := &fetch{
		request: newFetchRequest(rack, limits), offsets: make(map[*partition]int64, len(partitions)),
		byName: map[string]*Stream{}, byID: map[[16]byte]*Stream{},
	}
	places := map[*Stream]int{}
	for _, p := range partitions {
		topic := &p.stream.topic
		at, listed := places[p.stream]
		if !listed {
			at = len(f.request.Topics)
			places[p.stream], f.byName[topic.Name], f.byID[topic.id] = at, p.stream, p.stream
			f.request.Topics = append(f.request.Topics, kmsg.FetchRequestTopic{Topic: topic.Name, TopicID: topic.id})
		}
		asked := &f.request.Topics[at]
		asked.Partitions = append(asked.Partitions, topic.partitionRequest(p.number, p.next, limits))
		f.offsets[p] = p.next
	}
	return f
}

func newFetchRequest(rack string, limits fetchLimits) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.Rack = readCommitted, rack
	request.MinBytes, request.MaxBytes = 1, int32(limits.bytes)
	request.MaxWaitMillis = int32(limits.wait.Milliseconds())
	return request
}

func (t Topic) partitionRequest(partition int32, offset int64, limits fetchLimits) kmsg.FetchRequestTopicPartition {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.CurrentLeaderEpoch = partition, t.fencingEpoch(partition)
	asked.FetchOffset, asked.PartitionMaxBytes = offset, int32(limits.partitionBytes)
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

	least := min(minFruitlessFetch, max(busyWait, time.Duration(f.request.MaxWaitMillis)*time.Millisecond))
	if rest := least - time.Since(start); !changed && rest > 0 {
		pause(ctx, rest)
	}
}

// wanted reports whether the partition was asked for, and still waits for this lane's answer.
func (f *fetch) wanted(l *lane, p *partition) bool {
	offset, asked := f.offsets[p]
	return asked && p.lane == l && p.next == offset && !p.stream.evicted
}

func (f *fetch) fail(l *lane, err error) {
	for p := range f.offsets {
		if f.wanted(l, p) {
			p.fail(err, time.Now())
		}
	}
}

// deliver gives each partition its part of the answer, and reports whether that changed anything.
func (f *fetch) deliver(l *lane, response *kmsg.FetchResponse) (changed bool) {
	now, facts := time.Now(), factsOf(response)
	for _, topic := range response.Topics {
		s := f.byID[topic.TopicID]
		if response.Version < firstFetchByID {
			s = f.byName[topic.Topic]
		}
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
			case !f.wanted(l, p):
			case foreign != nil:
				p.fail(foreign, now)
			case p.take(answer, facts, now):
				changed = true
			}
		}
	}
	return changed
}

func factsOf(response *kmsg.FetchResponse) answerFacts {
	facts := answerFacts{throttled: response.ThrottleMillis > 0}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			facts.bytes += len(answer.RecordBatches)
		}
	}
	return facts
}
