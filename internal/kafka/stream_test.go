package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/kafka"
)

// reader is the owner of a stream.
type reader struct {
	tb     testing.TB
	stream *kafka.Stream
	// These are by partition.
	keys      [][]string
	positions []int64
	last      kafka.Reached
	compacted bool
}

// read opens a stream of the topic, from the offsets or from 0.
func read(tb testing.TB, client *kafka.Client, name string, from ...int64) *reader {
	topic := describe(tb, client, name)
	positions := make([]int64, len(topic.Leaders))
	copy(positions, from)
	r := &reader{tb: tb, stream: client.Stream(topic, positions), positions: positions}
	r.keys = make([][]string, len(positions))
	tb.Cleanup(r.stream.Close)
	return r
}

// until takes runs until done reports true, or the stream ends.
func (r *reader) until(done func() bool) error {
	deadline := time.Now().Add(longWait)
	for !done() {
		require.True(r.tb, time.Now().Before(deadline), "the stream stands at %v", r.positions)
		select {
		case <-r.stream.Ready():
		case <-time.After(10 * time.Millisecond):
			continue
		}
		run, err := r.stream.Next()
		if err != nil {
			return err
		}
		if run == nil {
			continue
		}
		for _, record := range run.Records {
			r.keys[record.Partition] = append(r.keys[record.Partition], string(record.Key))
		}
		for _, reached := range run.Reached {
			r.positions[reached.Partition], r.last = reached.Position.Offset, reached
		}
		r.compacted = r.compacted || run.Compacted
		run.Release()
	}
	return nil
}

// reach takes runs until the partitions stand at the offsets.
func (r *reader) setReached(offsets ...int64) {
	r.tb.Helper()
	require.NoError(r.tb, r.until(func() bool { return slices.Equal(r.positions, offsets) }))
}

// awaitFetch waits until the stream has fetched something, and does not take it.
func (r *reader) awaitFetch() {
	require.Eventually(r.tb, func() bool { return len(r.stream.Ready()) > 0 }, longWait, time.Millisecond)
}

// failure takes runs until the stream ends.
func (r *reader) failure() error { return r.until(func() bool { return false }) }

func numbers(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint(i)
	}
	return keys
}

// produceSized writes n numbered batches, each with one record of that size.
func (s *standIn) produceSized(topic string, partition int32, n, bytes int) {
	producer := s.newProducer(kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(int32(bytes+1000)))
	for _, key := range numbers(n) {
		s.send(producer, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: make([]byte, bytes)})
	}
}

func withBudget(bytes int) func(*kafka.Options) {
	return func(o *kafka.Options) { o.FetchBudgetBytes = bytes }
}

var largeBatches = kfake.BrokerConfigs(map[string]string{"message.max.bytes": "100000000"})

// eachAnswer calls visit for each partition of an answer to a fetch, with the offset that was asked for.
func (s *standIn) eachAnswer(
	topic string, asked *kmsg.FetchRequest, answer *kmsg.FetchResponse,
	visit func(offset int64, p *kmsg.FetchResponseTopicPartition),
) {
	id := s.TopicInfo(topic).TopicID
	for _, askedTopic := range asked.Topics {
		for _, answered := range answer.Topics {
			if askedTopic.Topic != topic && askedTopic.TopicID != id ||
				answered.Topic != topic && answered.TopicID != id {
				continue
			}
			for i, p := range answered.Partitions {
				at := slices.IndexFunc(askedTopic.Partitions, func(a kmsg.FetchRequestTopicPartition) bool {
					return a.Partition == p.Partition
				})
				visit(askedTopic.Partitions[at].FetchOffset, &answered.Partitions[i])
			}
		}
	}
}

func TestAStreamReadsEveryPartitionFromItsOffset(t *testing.T) {
	s := newStandIn(t, kfake.NumBrokers(2))
	s.createTopic("t", 3, "delete")
	s.send(s.producer, &kgo.Record{Topic: "t", Key: []byte("a")}, &kgo.Record{Topic: "t", Key: []byte("b")})
	s.produce("t", 1, "c")
	client := s.client()
	r, whole := read(t, client, "t", 1), read(t, client, "t")
	r.setReached(2, 1, 0)
	s.produce("t", 2, "d")
	r.setReached(2, 1, 1)
	require.Equal(t, [][]string{{"b"}, {"c"}, {"d"}}, r.keys)
	require.False(t, r.compacted)
	whole.setReached(2, 1, 1)
	require.Equal(t, [][]string{{"a", "b"}, {"c"}, {"d"}}, whole.keys)
}

func TestAStreamPassesAbortedTransactionsAndStopsAtAnOpenOne(t *testing.T) {
	s := newStandIn(t)
	s.createTopic("t", 1, "delete")
	producer := s.newProducer(kgo.TransactionalID("x"))
	begin := func(key string) {
		require.NoError(t, producer.BeginTransaction())
		s.send(producer, &kgo.Record{Topic: "t", Key: []byte(key)})
	}
	begin("aborted")
	s.produce("t", 0, "plain")
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	begin("open")
	client := s.client()
	r := read(t, client, "t")
	r.setReached(3)
	require.Equal(t, []string{"plain"}, r.keys[0])
	for mark, want := range map[kafka.Boundary]int64{kafka.Start: 0, kafka.StableEnd: 3, kafka.End: 4} {
		offsets, err := client.Offsets(t.Context(), describe(t, client, "t"), mark)
		require.NoError(t, err)
		require.Equal(t, []int64{want}, offsets)
	}

	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	r.setReached(5)
	require.Equal(t, []string{"plain", "open"}, r.keys[0])
	require.False(t, r.compacted)
}

func TestAStreamPassesWhatCompactionRemoved(t *testing.T) {
	s := newStandIn(t)
	s.createTopic("t", 1, "compact")
	s.produce("t", 0, "b", "a", "a", "a", "c")
	s.Compact()
	r := read(t, s.client(), "t")
	r.setReached(5)
	require.Equal(t, []string{"b", "a", "c"}, r.keys[0])
	require.True(t, r.compacted)
}

func TestAStreamEndsWhenItsLeaderMovesOrItsOffsetIsGone(t *testing.T) {
	s := newStandIn(t, kfake.NumBrokers(2))
	s.createTopic("t", 1, "delete")
	s.produce("t", 0, "a")
	client := s.client()
	r := read(t, client, "t")
	r.setReached(1)
	require.NoError(t, s.MoveTopicPartition("t", 0, 1))
	s.produce("t", 0, "b")
	require.ErrorIs(t, r.failure(), kerr.NotLeaderForPartition)

	r = read(t, client, "t", 1)
	r.setReached(2)
	require.Equal(t, []string{"b"}, r.keys[0])

	require.NoError(t, s.DeleteRecords("t", 0, 1))
	require.ErrorIs(t, read(t, client, "t").failure(), kerr.OffsetOutOfRange)
}

func TestAStreamDoesNotReadAnotherClusterAtTheSameAddress(t *testing.T) {
	s := newStandIn(t, upTo(map[kmsg.Key]int16{kmsg.Fetch: 11}), kfake.ClusterID("one"))
	s.createTopic("t", 1, "delete")
	s.produce("t", 0, "a")
	client := s.client()
	topic := describe(t, client, "t")
	s.rewriteMetadata(func(_ int32, answer *kmsg.MetadataResponse) { answer.ClusterID = new("two") })
	stream := client.Stream(topic, []int64{0})
	defer stream.Close()
	<-stream.Ready()
	_, err := stream.Next()
	require.ErrorContains(t, err, "now belongs to cluster two")
}

func TestTopicsMayBeAnsweredInAnyOrder(t *testing.T) {
	for _, version := range []int16{12, 13} {
		s := newStandIn(t, upTo(map[kmsg.Key]int16{kmsg.Fetch: version}))
		var shared atomic.Bool
		s.rewriteFetches(func(_ int32, _ *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
			slices.Reverse(answer.Topics)
			shared.Store(len(answer.Topics) == 2)
		})
		client, readers := s.client(), map[string]*reader{}
		for _, name := range []string{"a", "b"} {
			s.createTopic(name, 1, "delete")
			readers[name] = read(t, client, name)
		}
		require.Eventually(t, shared.Load, longWait, time.Millisecond)
		for name, r := range readers {
			s.produce(name, 0, name)
			r.setReached(1)
			require.Equal(t, []string{name}, r.keys[0])
		}
	}
}

func TestAFetchThatWasUnderWayAtAnEvictionIsNotDelivered(t *testing.T) {
	s := newStandIn(t)
	s.createTopic("t", 1, "delete")
	s.produce("t", 0, "a")
	held, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(held)
		<-release
	})
	s.rewriteFetches(func(_ int32, asked *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
		if asked.Topics[0].Partitions[0].FetchOffset == 1 && len(answer.Topics[0].Partitions[0].RecordBatches) > 0 {
			hold()
		}
	})
	client := s.client()
	r := read(t, client, "t")
	r.awaitFetch()
	s.produce("t", 0, "b")
	<-held
	client.EvictAll()
	r.takeWhatIsReady()
	close(release)
	r.setReached(2)
	require.Equal(t, []string{"a", "b"}, r.keys[0])
}

func TestASlowReadHoldsUpNoOtherTopic(t *testing.T) {
	s := newStandIn(t)
	for _, name := range []string{"remote1", "remote2", "early", "late"} {
		s.createTopic(name, 4, "delete")
		for p := range int32(4) {
			s.produce(name, p, "a")
		}
	}
	// As under tiered storage, a read of an old offset holds back the whole answer.
	var held atomic.Int32
	release := make(chan struct{})
	s.rewriteFetches(func(_ int32, asked *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
		for _, name := range []string{"remote1", "remote2"} {
			s.eachAnswer(name, asked, answer, func(int64, *kmsg.FetchResponseTopicPartition) {
				held.Add(1)
				select {
				case <-release:
				case <-t.Context().Done():
				}
			})
		}
	})
	client := s.client()
	early := read(t, client, "early")
	early.setReached(1, 1, 1, 1)
	remote1, remote2 := read(t, client, "remote1"), read(t, client, "remote2")
	require.Eventually(t, func() bool { return held.Load() >= 2 }, longWait, time.Millisecond)

	s.produce("early", 0, "b")
	early.setReached(2, 1, 1, 1)
	read(t, client, "late").setReached(1, 1, 1, 1)
	close(release)
	remote1.setReached(1, 1, 1, 1)
	remote2.setReached(1, 1, 1, 1)
}

// countFetched counts the bytes of batches that the brokers send.
func (s *standIn) countFetched() *atomic.Int64 {
	var bytes atomic.Int64
	s.rewriteFetches(func(_ int32, _ *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
		for _, topic := range answer.Topics {
			for _, p := range topic.Partitions {
				bytes.Add(int64(len(p.RecordBatches)))
			}
		}
	})
	return &bytes
}

func TestAStreamThatIsNotReadHoldsBackOnlyItself(t *testing.T) {
	const budget = 1 << 20
	s := newStandIn(t)
	s.createTopic("big", 1, "delete")
	s.createTopic("small", 1, "delete")
	s.produceSized("big", 0, 200, 10_000)
	fetched := s.countFetched()
	client := s.client(withBudget(budget))
	big, small := read(t, client, "big"), read(t, client, "small")
	big.awaitFetch()
	for i, key := range numbers(20) {
		s.produce("small", 0, key)
		small.setReached(int64(i + 1))
	}
	require.Less(t, fetched.Load(), int64(budget/2))
	big.setReached(200)
	require.Equal(t, numbers(200), big.keys[0])
}

func TestStreamsThatAreNotReadGiveUpTheirMemory(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, largeBatches)
	client := s.client(withBudget(1 << 20))
	var stalled []*reader
	for name, bytes := range map[string]int{"a": 200_000, "b": 200_000, "c": 200_000, "d": 2 << 20} {
		s.createTopic(name, 1, "delete")
		s.produceSized(name, 0, 3, bytes)
		r := read(t, client, name)
		r.awaitFetch()
		stalled = append(stalled, r)
	}
	s.createTopic("t", 1, "delete")
	s.produceSized("t", 0, 3, 2<<20)
	read(t, client, "t").setReached(3)
	for _, r := range stalled[:2] {
		r.setReached(3)
		require.Equal(t, numbers(3), r.keys[0])
	}
}

func TestBackfillsLeaveMemoryForNewRecords(t *testing.T) {
	const budget = 4 << 20
	s := newStandIn(t)
	s.createTopic("live", 1, "delete")
	s.produce("live", 0, "a")
	client := s.client(withBudget(budget))
	live := read(t, client, "live")
	live.setReached(1)
	for _, name := range numbers(10) {
		s.createTopic(name, 1, "delete")
		s.produceSized(name, 0, 1, budget/9)
		read(t, client, name)
		client.NeverEvict()
	}
	require.Eventually(t, func() bool { return client.HeldBytes() >= budget*3/4 }, longWait, time.Millisecond)
	s.produceSized("live", 0, 1, 100_000)
	live.setReached(2)
	require.LessOrEqual(t, client.HeldBytes(), budget)
}

func TestAnOwnerThatIsAlwaysLateStillGetsItsRun(t *testing.T) {
	s := newStandIn(t)
	s.createTopic("t", 1, "delete")
	s.produce("t", 0, "a")
	client := s.client()
	r := read(t, client, "t")
	for _, wanted := range []bool{false, true} {
		r.awaitFetch()
		client.EvictAll()
		<-r.stream.Ready()
		run, err := r.stream.Next()
		require.NoError(t, err)
		require.Equal(t, wanted, run != nil)
	}
}

func TestManyBrokersAndLargeBatchesKeepWithinTheBudget(t *testing.T) {
	const brokers, budget, batchBytes = 12, 4 << 20, 3 << 20
	s := newStandIn(t, kfake.NumBrokers(brokers), largeBatches)
	s.createTopic("t", brokers, "delete")
	client := s.client(withBudget(budget))
	r := read(t, client, "t")
	for p := range int32(brokers) { // so that every broker has a fetch under way
		s.produce("t", p, "first")
	}
	r.setReached(slices.Repeat([]int64{1}, brokers)...)
	for p := range int32(brokers) {
		s.produceSized("t", p, 1, []int{batchBytes, budget / 5}[p%2])
	}
	require.NoError(t, r.until(func() bool {
		require.LessOrEqual(t, client.HeldBytes(), budget+batchBytes+1000)
		return !slices.Contains(r.positions, 1)
	}))
	r.stream.Close()
	require.Eventually(t, client.BudgetIsFree, longWait, time.Millisecond)
}

func TestABatchThatCannotFitIsRefusedForItsTopicAlone(t *testing.T) {
	s := newStandIn(t, largeBatches)
	s.createTopic("huge", 1, "delete")
	s.createTopic("t", 1, "delete")
	s.produceSized("huge", 0, 1, 3<<20)
	s.produce("t", 0, "a")
	client := s.client(withBudget(256 << 10))
	huge, other := read(t, client, "huge"), read(t, client, "t")
	require.ErrorContains(t, huge.failure(), "about 3.0 MiB is larger than the 2.0 MiB that memory_limit allows")
	other.setReached(1)
}

func TestManyStreamsReadBatchesThatExpandFar(t *testing.T) {
	s := newStandIn(t, largeBatches)
	producer := s.newProducer(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(20<<20),
		kgo.ProducerLinger(time.Minute), kgo.ManualFlushing())
	client := s.client(withBudget(4 << 20))
	var readers []*reader
	for _, name := range numbers(4) {
		s.createTopic(name, 1, "delete")
		for _, key := range numbers(100) {
			producer.Produce(t.Context(), &kgo.Record{Topic: name, Key: []byte(key), Value: make([]byte, 50_000)}, nil)
		}
		require.NoError(t, producer.Flush(t.Context()))
		readers = append(readers, read(t, client, name))
	}
	// They take turns at random, so that all have a batch half read, and not all can keep a decompressor.
	random := rand.New(rand.NewPCG(1, 0))
	for slices.ContainsFunc(readers, func(r *reader) bool { return r.positions[0] < 100 }) {
		r := readers[random.IntN(len(readers))]
		before := r.positions[0]
		require.NoError(t, r.until(func() bool { return r.positions[0] > before || before == 100 }))
		require.Less(t, r.positions[0]-before, int64(50))
	}
	for _, r := range readers {
		require.Equal(t, numbers(100), r.keys[0])
	}
}

// BenchmarkTieredBackfill reads 64 MB from a broker that takes 100 ms for each read of old
// records, and serves one partition with each, as Kafka's tiered storage does. Meanwhile
// it measures how long a new record of another topic takes to arrive.
func BenchmarkTieredBackfill(b *testing.B) {
	const partitions, batches, batchBytes, readTime = 4, 160, 100_000, 100 * time.Millisecond
	s := newStandIn(b)
	s.createTopic("old", partitions, "delete")
	s.createTopic("live", 1, "delete")
	for p := range int32(partitions) {
		s.produceSized("old", p, batches, batchBytes)
	}
	s.rewriteFetches(func(_ int32, asked *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
		served := false
		s.eachAnswer("old", asked, answer, func(_ int64, p *kmsg.FetchResponseTopicPartition) {
			if served {
				p.RecordBatches = []byte{}
			} else if len(p.RecordBatches) > 0 {
				served = true
				time.Sleep(readTime)
			}
		})
	})
	client := s.client()
	live := read(b, client, "live")
	var waits []time.Duration
	b.SetBytes(partitions * batches * batchBytes)
	for b.Loop() {
		old := read(b, client, "old")
		var done atomic.Bool
		go func() {
			defer done.Store(true)
			old.setReached(slices.Repeat([]int64{batches}, partitions)...)
		}()
		for !done.Load() {
			s.produce("live", 0, "k")
			start := time.Now()
			live.setReached(live.positions[0] + 1)
			waits = append(waits, time.Since(start))
			time.Sleep(13 * time.Millisecond)
		}
		old.stream.Close()
	}
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "median-ms-for-others")
}
