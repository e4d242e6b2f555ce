package kafka

import (
	"fmt"
	"slices"
)

// A partition is fetched only while its stream has less than this waiting, and
// all streams less than the client's limit. That is the backpressure: a slow
// table holds back its own topic, and a large one cannot take the others' turn.
const maxStreamBytes = 2 << 20

// Stream reads a topic from the leaders that it had when the stream was opened.
// It ends at the first error of any kind, and never skips or resets an offset:
// its owner looks at the topic again, and opens another.
type Stream struct {
	client *Client
	topic  Topic
	ready  chan struct{}

	// Guarded by the client's lock. What the pieces hold is for the owner alone.
	next        []int64
	queue       []*piece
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
		c.fetcher(t.brokers[l.Broker]).add(partition{s, int32(p)})
	}
	return s
}

// Ready is signalled when Next may have something to return.
func (s *Stream) Ready() <-chan struct{} { return s.ready }

// Later signals Ready again, for an owner who could not call Next.
func (s *Stream) Later() { signal(s.ready) }

// Next returns the next run without waiting, or nil. Once the runs of a stream
// that has ended are taken, it returns the error.
func (s *Stream) Next() (*Run, error) {
	s.client.mu.Lock()
	queue, err := s.queue, s.err
	s.client.mu.Unlock()
	if len(queue) == 0 {
		return nil, err
	}

	run, pieces, bytes := runs.Get().(*Run), 0, 0
	for err = nil; pieces < len(queue) && !run.full() && err == nil; {
		p := queue[pieces]
		before := len(p.RecordBatches)
		err = run.read(p)
		if bytes += before - len(p.RecordBatches); len(p.RecordBatches) == 0 {
			pieces++
		}
	}

	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if err != nil {
		s.err, pieces, bytes = fmt.Errorf("read topic %s: %w", s.topic.Name, err), len(s.queue), s.queuedBytes
	}
	s.queue = slices.Delete(s.queue, 0, pieces)
	s.release(bytes)
	if len(s.queue) > 0 || s.err != nil {
		signal(s.ready)
	}
	return run, nil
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

// deliver queues a piece, and moves its partition on to the offset next.
func (s *Stream) deliver(p piece, next int64) {
	if bytes := len(p.RecordBatches); bytes > 0 && !s.ended() {
		s.queue, s.next[p.Partition] = append(s.queue, &p), next
		s.queuedBytes += bytes
		s.client.queuedBytes += bytes
		signal(s.ready)
	}
}

func (s *Stream) fail(err error) {
	if !s.ended() {
		s.err = err
		signal(s.ready)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
