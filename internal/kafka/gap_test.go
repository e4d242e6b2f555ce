package kafka_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/kafka"
)

// withholding is a partition whose broker can be told to send nothing from offset 1 on.
type withholding struct {
	*standIn
	on atomic.Bool
	// fetches counts the fetches that got nothing.
	fetches atomic.Int32
}

// withholdingOptions says which other signs reveal the withheld records.
type withholdingOptions struct {
	clusterID                                  string
	indexed, throttled, tiered, lastOneIsLocal bool
}

func newWithholding(t *testing.T, o withholdingOptions) *withholding {
	s := &withholding{standIn: newStandIn(t, kfake.ClusterID(o.clusterID), kfake.NumBrokers(2))}
	s.createTopic("t", 1, "compact")
	for i, key := range []string{"a", "b", "c"} {
		at := time.Now().Add(time.Duration(i) * time.Second)
		s.send(s.producer, &kgo.Record{Topic: "t", Key: []byte(key), Timestamp: at})
	}
	s.on.Store(true)
	s.rewrite(func(e exchange) {
		if !s.on.Load() {
			return
		}
		switch answer := e.response.(type) {
		case *kmsg.FetchResponse:
			asked := e.request.(*kmsg.FetchRequest)
			s.eachAnswer("t", asked, answer, func(offset int64, p *kmsg.FetchResponseTopicPartition) {
				switch {
				case offset == 0:
					p.RecordBatches = p.RecordBatches[:len(p.RecordBatches)/3]
				case offset == 1 || !o.lastOneIsLocal:
					p.RecordBatches = []byte{}
					s.fetches.Add(1)
				}
			})
			if o.throttled {
				answer.ThrottleMillis = 1
			}
		case *kmsg.ListOffsetsResponse:
			byTime := e.request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp >= 0
			if found := &answer.Topics[0].Partitions[0]; byTime && found.Offset >= 1 && !o.indexed {
				found.Offset, found.Timestamp = -1, -1
			}
		case *kmsg.DescribeConfigsResponse:
			if o.tiered {
				answer.Resources[0].Configs = []kmsg.DescribeConfigsResponseResourceConfig{
					{Name: "remote.storage.enable", Value: new("true")},
				}
			}
		}
	})
	return s
}

// Redpanda's log compaction leaves a placeholder for a segment's last batch, which neither
// a fetch nor a search by time returns.
func TestAStableEndThatNoBatchReachesIsPassed(t *testing.T) {
	t.Parallel()
	s := newWithholding(t, withholdingOptions{clusterID: "redpanda.1"})
	require.NoError(t, s.MoveTopicPartition("t", 0, 1))
	client := s.client()
	r := read(t, client, "t")
	r.setReached(3)
	require.Equal(t, []string{"a"}, r.keys[0])
	require.True(t, r.compacted)

	agreed, err := client.DivergenceOffsets(t.Context(), describe(t, client, "t"), []kafka.Position{r.last.Position})
	require.NoError(t, err)
	require.Equal(t, []int64{3}, agreed)

	// Should the broker have had records there after all, they still arrive.
	s.on.Store(false)
	s.produce("t", 0, "d")
	r.setReached(4)
	require.Equal(t, []string{"a", "b", "c", "d"}, r.keys[0])
}

func TestEmptyAnswersAloneDoNotPassARecord(t *testing.T) {
	t.Parallel()
	cases := map[string]withholdingOptions{
		"a slow read of a record that the time index finds": {clusterID: "redpanda.1", indexed: true},
		"a slow read before records that are local":         {clusterID: "redpanda.1", lastOneIsLocal: true},
		"a quota":                 {clusterID: "redpanda.1", throttled: true},
		"a quota on remote reads": {clusterID: "kafka", tiered: true},
	}
	brokers, readers := map[string]*withholding{}, map[string]*reader{}
	for name, options := range cases {
		brokers[name] = newWithholding(t, options)
		readers[name] = read(t, brokers[name].client(), "t")
	}
	for name, r := range readers {
		// Such fetches are at least 50 ms apart, so by now the gap has been checked.
		s := brokers[name]
		require.NoError(t, r.until(func() bool { return s.fetches.Load() > 70 && len(r.stream.Ready()) == 0 }), name)
		require.Equal(t, []int64{1}, r.positions, name)
		s.on.Store(false)
		r.setReached(3)
		require.Equal(t, []string{"a", "b", "c"}, r.keys[0], name)
	}
}

func TestAPartitionThatStaysStuckEndsItsStreamAndIsNamed(t *testing.T) {
	t.Parallel()
	s := newWithholding(t, withholdingOptions{clusterID: "redpanda.1", indexed: true})
	client := s.client()
	r := read(t, client, "t")
	require.NoError(t, r.until(func() bool { return s.fetches.Load() > 1 }))
	client.PassTime(time.Minute)
	require.ErrorContains(t, r.failure(), "partition 0 is stuck at offset 1, though it has offsets up to 2")
}

func TestAPartitionThatGetsOnlyPartOfABatchIsStuckToo(t *testing.T) {
	t.Parallel()
	s := newStandIn(t)
	s.createTopic("t", 1, "delete")
	s.produce("t", 0, "a")
	client := s.client()
	s.rewriteFetches(func(_ int32, _ *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
		p := &answer.Topics[0].Partitions[0]
		p.RecordBatches = p.RecordBatches[:30]
		client.PassTime(5 * time.Second)
	})
	require.ErrorContains(t, read(t, client, "t").failure(), "partition 0 is stuck at offset 0")
}
