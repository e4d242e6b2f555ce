package kafka

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// stalledAfter is how long a stream's owner may take no run before the stream
// loses what it has fetched, if others need the memory.
const stalledAfter = 3 * time.Second

// Stream reads a topic from the leaders that it had when the stream was opened,
// or from the replicas that they name. It ends at the first error from a leader,
// and never resets an offset: its owner looks at the topic again, and opens another.
//
// Records are fetched for a stream only while its queue has room. That is the
// backpressure: a slow table holds back its own topic, and a large one cannot
// take the others' turn.
type Stream struct {
	client *Client
	topic  Topic
	ready  chan struct{}
	// firstBatchOnly ends the reading of each partition with its first batch.
	firstBatchOnly bool
	// expansion is how much the latest batches grew when they were decompressed, or 0 at first: see expansionUnit.
	expansion atomic.Int64

	// Guarded by the client's lock.
	partitions  []*partition // by number, and nil for one that is not read
	queue       []*piece
	queuedBytes int
	// bytesPerOffset is from the latest piece, or 0. It gives the size of a backlog.
	bytesPerOffset int64
	// backlogFetches counts its fetches that are under way, and askedAt is when the last began.
	backlogFetches int
	askedAt        time.Time
	// pace is written only by the owner.
	pace Pace
	// reading is set while the owner is in Next or NextPacked, and has the pieces to itself.
	reading bool
	// waitingSince is when the owner last took a run, or was first offered one.
	waitingSince time.Time
	// evicted is set from when it has lost its queue until the owner is back.
	evicted bool
	// stallTimeout doubles with each eviction until a run is taken, so that a slow owner gets one in the end.
	stallTimeout time.Duration
	batchOpen    bool // it counts among the budget's open batches
	err          error
	closed       bool
}

// Stream starts to read each partition of the topic at its offset in from.
func (c *Client) Stream(t Topic, from []int64) *Stream {
	return c.open(&Stream{topic: t}, from)
}

// StreamOf returns a stream of batches that have been fetched already, as partition 0 from its start.
// It asks no broker, so a benchmark can measure ingest without one.
func (c *Client) StreamOf(topic string, batches [][]byte) *Stream {
	s := c.open(&Stream{topic: Topic{Name: topic}}, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	var from int64
	for _, b := range batches {
		var p *piece
		p, from = newPiece(kmsg.FetchResponseTopicPartition{RecordBatches: b}, from)
		s.enqueue(p)
	}
	return s
}

// open starts the stream. It leaves out partitions whose offset is negative.
func (c *Client) open(s *Stream, from []int64) *Stream {
	s.client = c
	s.ready = make(chan struct{}, 1)
	s.stallTimeout = stalledAfter
	s.partitions = make([]*partition, len(s.topic.Leaders))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams[s.topic.Name] = append(c.streams[s.topic.Name], s)
	for number := range int32(len(s.partitions)) {
		if from[number] < 0 {
			continue
		}
		leader, err := s.topic.leaderAddress(number)
		if err != nil {
			s.fail(fmt.Errorf("fetch topic %s: %w", s.topic.Name, err))
			break
		}
		p := &partition{stream: s, number: number, leader: leader, next: from[number], activeAt: time.Now()}
		s.partitions[number] = p
		p.moveTo(route{leader, c.rack})
	}
	return s
}

// Ready is signalled when Next may have something to return.
func (s *Stream) Ready() <-chan struct{} { return s.ready }

// Next returns the next run without waiting, or nil. Once the runs of a stream
// that has ended are taken, it returns the error.
func (s *Stream) Next() (*Run, error) {
	queue, err := s.startReading()
	if len(queue) == 0 {
		return nil, err
	}
	run := runs.Get().(*Run)
	finished := 0
	for err = nil; finished < len(queue) && !run.hasEnough() && err == nil; {
		err = queue[finished].read(run, s.client.maxRecordBytes)
		if queue[finished].finished() {
			finished++
		}
	}
	s.learnExpansion(run)
	s.finishReading(finished, err)
	return run, nil
}

func (s *Stream) startReading() ([]*piece, error) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if s.evicted {
		s.evicted = false
		s.client.wakeFetchers()
	}
	s.reading = len(s.queue) > 0
	return s.queue, s.err
}

func (s *Stream) cancelReading() {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.reading = false
}

func (s *Stream) finishReading(finished int, err error) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.reading = false
	s.waitingSince = time.Now()
	s.stallTimeout = stalledAfter
	if err != nil {
		s.fail(err)
		s.err = fmt.Errorf("read topic %s: %w", s.topic.Name, err)
		finished = len(s.queue)
	}
	s.drop(finished)
	if len(s.queue) > 0 || s.err != nil {
		signal(s.ready)
	}
}

// drop frees the first pieces of the queue. It also frees the decompressor of the
// next, if too many streams keep one.
func (s *Stream) drop(pieces int) {
	budget := &s.client.budget
	held := budget.isCrowded() || !s.hasRoomForBacklog()
	for _, p := range s.queue[:pieces] {
		p.closeReader()
		budget.give(p.bytes)
		s.queuedBytes -= p.bytes
	}
	s.queue = slices.Delete(s.queue, 0, pieces)
	if held && pieces > 0 {
		s.client.wakeFetchers()
	}

	if s.batchOpen {
		budget.openBatches--
	}
	s.batchOpen = len(s.queue) > 0 && s.queue[0].reader != nil && s.queue[0].reader.decompressor != nil
	if s.batchOpen && budget.openBatches >= budget.maxOpenBatches() {
		s.queue[0].closeReader()
		s.batchOpen = false
		budget.refusedBatch = true
	}
	if s.batchOpen {
		budget.openBatches++
	}
}

// Close ends the stream, and drops what it has fetched.
func (s *Stream) Close() {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	s.closed = true
	s.stopFetching()
	s.drop(len(s.queue))
	name := s.topic.Name
	c.streams[name] = slices.DeleteFunc(c.streams[name], func(other *Stream) bool { return other == s })
	if len(c.streams[name]) == 0 {
		delete(c.streams, name)
	}
}

func (s *Stream) ended() bool { return s.closed || s.err != nil }

func (s *Stream) fail(err error) {
	if !s.ended() {
		s.err = err
		s.stopFetching()
		signal(s.ready)
	}
}

func (s *Stream) stopFetching() {
	for _, p := range s.partitions {
		if p != nil {
			p.leaveFetcher()
		}
	}
}

func (s *Stream) hasRoom() bool {
	budget := &s.client.budget
	fits := s.queuedBytes < budget.streamBytes() && (s.queuedBytes == 0 || !budget.isCrowded())
	return fits && !s.evicted && s.paceAllowsFetch()
}

// hasRoomForBacklog reports whether one more fetch would fit, even if it and those under way all came back full.
func (s *Stream) hasRoomForBacklog() bool {
	budget := &s.client.budget
	return s.hasRoom() && s.queuedBytes+(s.backlogFetches+1)*budget.fetchBytes() <= budget.streamBytes()
}

func (s *Stream) enqueue(p *piece) {
	if len(s.queue) == 0 {
		s.waitingSince = time.Now()
	}
	s.queue = append(s.queue, p)
	s.queuedBytes += p.bytes
	s.client.budget.take(p.bytes)
	signal(s.ready)
}

// evictIfStalled drops the queue of a stream whose owner is stuck. It is fetched again when the owner is back.
func (s *Stream) evictIfStalled(now time.Time) {
	if s.reading || s.queuedBytes == 0 || now.Sub(s.waitingSince) < s.stallTimeout {
		return
	}
	s.stallTimeout = 2 * s.stallTimeout
	s.evict()
}

// evict drops the stream's queue, and fetches no more until the owner next asks for a run.
func (s *Stream) evict() {
	for _, p := range slices.Backward(s.queue) {
		s.partitions[p.partition].rewind(p.from)
	}
	s.evicted = true
	s.drop(len(s.queue))
	signal(s.ready)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
