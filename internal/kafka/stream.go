package kafka

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
)

// A partition is fetched only while its stream has less than this waiting, and
// all streams less than the client's limit. That is the backpressure: a slow
// table holds back its own topic, and a large one cannot take the others' turn.
const maxStreamBytes = 4 << 20

// Run is a run of a topic's committed records, each partition's in offset order.
type Run struct {
	Records []column.Record
	// Reached says where partitions stand after the run. That may be far past
	// their last records, because compaction, aborted transactions and their
	// markers all leave gaps.
	Reached []Reached
	bytes   int
}

// Reached is where a partition stands, and how far it went at the time.
type Reached struct {
	Partition int32
	Position  Position
	StableEnd int64
}

// Stream reads a topic from the leaders that it had when the stream was opened.
// It ends at the first error of any kind, and never skips or resets an offset:
// its owner looks at the topic again, and opens another.
type Stream struct {
	client *Client
	topic  Topic
	ready  chan struct{}

	// Guarded by the client's lock.
	next        []int64
	queue       []Run
	queuedBytes int
	err         error
	closed      bool
}

// Stream starts to read each partition of the topic at its offset in from.
func (c *Client) Stream(t Topic, from []int64) *Stream {
	s := &Stream{client: c, topic: t, ready: make(chan struct{}, 1), next: slices.Clone(from)}
	c.mu.Lock()
	defer c.mu.Unlock()
	for p, l := range t.Leaders {
		c.fetcher(l.Broker).add(partition{s, int32(p)})
	}
	return s
}

// Ready is signalled when Next may have something to return.
func (s *Stream) Ready() <-chan struct{} { return s.ready }

// Next returns the next run without waiting, or false. Once the runs of a
// stream that has ended are taken, it returns the error.
func (s *Stream) Next() (Run, bool, error) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if len(s.queue) == 0 {
		return Run{}, false, s.err
	}
	run := s.queue[0]
	s.queue = slices.Delete(s.queue, 0, 1)
	s.release(run.bytes)
	if len(s.queue) > 0 || s.err != nil {
		signal(s.ready)
	}
	return run, true, nil
}

// Close ends the stream, and drops what it has fetched.
func (s *Stream) Close() {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.closed, s.queue = true, nil
	s.release(s.queuedBytes)
}

func (s *Stream) ended() bool { return s.closed || s.err != nil }

func (s *Stream) hasRoom() bool {
	limit := s.client.maxQueuedBytes
	return s.queuedBytes < min(maxStreamBytes, limit/4) && s.client.queuedBytes < limit
}

func (s *Stream) release(bytes int) {
	held := !s.hasRoom()
	s.queuedBytes -= bytes
	s.client.queuedBytes -= bytes
	if held {
		for _, f := range s.client.fetchers {
			signal(f.wake)
		}
	}
}

// deliver queues the runs of one fetch, and then err if it is not nil.
func (s *Stream) deliver(runs []Run, err error) {
	if s.ended() || len(runs) == 0 && err == nil {
		return
	}
	for _, run := range runs {
		for _, r := range run.Reached {
			s.next[r.Partition] = r.Position.Offset
		}
		s.queuedBytes += run.bytes
		s.client.queuedBytes += run.bytes
	}
	s.queue, s.err = append(s.queue, runs...), err
	signal(s.ready)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
