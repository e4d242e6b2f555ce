package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/kafka"
)

// Answers are cut short, redirected and refused at random, while streams lose their queues.
// No answer may reach its request's MaxBytes: kfake then leaves out the last partition's aborted transactions.
func TestEveryCommittedRecordArrivesOnceAndInOrder(t *testing.T) {
	const brokers, partitions = 3, 3
	for seed := range uint64(3) {
		s := newStandIn(t, kfake.NumBrokers(brokers))
		s.createTopic("t", partitions, "delete")
		for p := range int32(partitions) {
			s.SetFollowers("t", p, []int32{(p + 1) % brokers})
		}
		var mu sync.Mutex
		faults := rand.New(rand.NewPCG(seed, 1))
		s.rewriteFetches(func(broker int32, asked *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
			mu.Lock()
			defer mu.Unlock()
			s.eachAnswer("t", asked, answer, func(_ int64, p *kmsg.FetchResponseTopicPartition) {
				switch fault, leads := faults.IntN(8), broker == p.Partition; {
				case fault == 0:
					p.RecordBatches = p.RecordBatches[:faults.IntN(len(p.RecordBatches)+1)]
				case fault == 1 && !leads:
					failing(kerr.OffsetOutOfRange)(p)
				case fault <= 3 && leads && asked.Rack != "":
					p.PreferredReadReplica, p.RecordBatches = (broker+1)%brokers, []byte{}
				}
			})
		})
		client := s.client(near, withBudget(256<<10))
		readers := []*reader{read(t, client, "t"), read(t, client, "t")}

		random := rand.New(rand.NewPCG(seed, 0))
		producer := s.newProducer(kgo.TransactionalID("x"), kgo.ProducerBatchCompression(kgo.NoCompression()))
		want := make([][]string, partitions)
		for round := range 30 {
			require.NoError(t, producer.BeginTransaction())
			commit := random.IntN(3) > 0
			for i := range 1 + random.IntN(6) {
				p, key := random.Int32N(partitions), fmt.Sprint(round, "-", i)
				value := make([]byte, random.IntN(90_000))
				s.send(producer, &kgo.Record{Topic: "t", Partition: p, Key: []byte(key), Value: value})
				if commit {
					want[p] = append(want[p], key)
				}
			}
			require.NoError(t, producer.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
			r := readers[random.IntN(len(readers))]
			require.NoError(t, r.until(func() bool { return len(r.stream.Ready()) == 0 || random.IntN(4) == 0 }))
			if random.IntN(3) == 0 {
				client.EvictAll()
			}
		}

		ends, err := client.Offsets(t.Context(), describe(t, client, "t"), kafka.StableEnd)
		require.NoError(t, err)
		for _, r := range readers {
			require.NoError(t, r.until(func() bool {
				if len(r.stream.Ready()) == 0 && r == readers[0] {
					readers[1].takeWhatIsReady()
				}
				return slices.Equal(r.positions, ends)
			}), "seed %d", seed)
			require.Equal(t, want, r.keys, "seed %d", seed)
			require.False(t, r.compacted, "seed %d", seed)
			r.stream.Close()
		}
		require.Eventually(t, client.BudgetIsFree, longWait, 1)
	}
}

func (r *reader) takeWhatIsReady() {
	require.NoError(r.tb, r.until(func() bool { return len(r.stream.Ready()) == 0 }))
}
