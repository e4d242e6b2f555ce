package kafka

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	fetchBytes          = 4 << 20
	fetchPartitionBytes = 1 << 20
	// A broker answers one fetch at a time, so a stream that opens, or gets room
	// again, waits for the fetch that is under way.
	quietWait = 250 * time.Millisecond
	busyWait  = 10 * time.Millisecond
)

// fetcher reads from one broker for all streams.
//
// It sends its own fetch requests because the barrier needs the position after
// each, which the library's consumer keeps to itself.
type fetcher struct {
	client *Client
	broker string
	wake   chan struct{}

	// Guarded by the client's lock.
	partitions []partition // a stream's are together
}

type partition struct {
	stream *Stream
	number int32
}

// fetcher returns the broker's fetcher, and starts it on first use.
func (c *Client) fetcher(broker string) *fetcher {
	f := c.fetchers[broker]
	if f == nil {
		f = &fetcher{client: c, broker: broker, wake: make(chan struct{}, 1)}
		c.fetchers[broker] = f
		c.fetching.Go(func() { f.run(c.ctx) })
	}
	return f
}

func (f *fetcher) add(p partition) {
	f.partitions = append(f.partitions, p)
	signal(f.wake)
}

func (f *fetcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		if request, streams := f.request(); len(streams) > 0 {
			f.fetch(ctx, request, streams)
			continue
		}
		select {
		case <-f.wake:
		case <-ctx.Done():
		}
	}
}

// request returns a fetch of every partition that has room, and the stream of
// each of its topics.
func (f *fetcher) request() (*kmsg.FetchRequest, []*Stream) {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	f.partitions = slices.DeleteFunc(f.partitions, func(p partition) bool { return p.stream.ended() })

	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxBytes = readCommitted, 1, fetchBytes
	wait := quietWait
	var streams []*Stream
	places := map[string]int{}
	// A broker fills its answer in the order of the request, so take turns at the front.
	front := rand.IntN(max(len(f.partitions), 1))
	for _, p := range slices.Concat(f.partitions[front:], f.partitions[:front]) {
		topic := p.stream.topic
		at, listed := places[topic.Name]
		// A request can name a partition once, so two streams of a topic take turns too.
		if !p.stream.hasRoom() || listed && streams[at] != p.stream {
			wait = busyWait
			continue
		}
		if !listed {
			at, places[topic.Name] = len(streams), len(streams)
			streams = append(streams, p.stream)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: topic.Name, TopicID: topic.id})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.CurrentLeaderEpoch = p.number, topic.fencingEpoch(p.number)
		asked.FetchOffset, asked.PartitionMaxBytes = p.stream.next[p.number], fetchPartitionBytes
		request.Topics[at].Partitions = append(request.Topics[at].Partitions, asked)
	}
	request.MaxWaitMillis = int32(wait.Milliseconds())
	return request, streams
}

func (f *fetcher) fetch(ctx context.Context, request *kmsg.FetchRequest, streams []*Stream) {
	ctx, cancel := context.WithTimeout(ctx, 3*requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, f.client.connections.to(f.broker))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	if err != nil {
		for _, s := range streams {
			s.fail(f.failure(s, err))
		}
		return
	}
	// A topic is answered by id from version 13 on, and by name before.
	for i, answer := range response.Topics {
		answers := func(s *Stream) bool {
			return response.Version >= 13 && s.topic.id == answer.TopicID || response.Version < 13 && s.topic.Name == answer.Topic
		}
		if i < len(streams) && answers(streams[i]) {
			f.deliver(streams[i], answer.Partitions)
		} else if at := slices.IndexFunc(streams, answers); at >= 0 {
			f.deliver(streams[at], answer.Partitions)
		}
	}
}

func (f *fetcher) deliver(s *Stream, answers []kmsg.FetchResponseTopicPartition) {
	for _, answer := range answers {
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			s.fail(f.failure(s, fmt.Errorf("partition %d: %w", answer.Partition, err)))
		} else if len(answer.RecordBatches) > 0 {
			s.deliver(newPiece(answer, s.next[answer.Partition]))
		}
	}
}

func (f *fetcher) failure(s *Stream, err error) error {
	return fmt.Errorf("fetch topic %s from broker %s: %w", s.topic.Name, f.broker, needing("Read", s.topic.Name, err))
}
