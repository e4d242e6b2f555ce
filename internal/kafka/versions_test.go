package kafka_test

import (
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

// A broker from 3.1 on with an inter.broker.protocol.version before 2.8 offers Fetch 13, and has no ids.
func TestATopicWithoutAnIDIsFetchedByName(t *testing.T) {
	s := newStandIn(t)
	for _, name := range []string{"one", "two"} {
		s.createTopic(name, 1, "delete")
		s.produce(name, 0, name)
	}
	s.rewriteMetadata(func(_ int32, answer *kmsg.MetadataResponse) {
		for i := range answer.Topics {
			answer.Topics[i].TopicID = [16]byte{}
		}
	})
	client := s.client()
	one, two := read(t, client, "one"), read(t, client, "two")
	one.setReached(1)
	two.setReached(1)
	s.produce("two", 0, "more")
	two.setReached(2)
	require.Equal(t, []string{"two", "more"}, two.keys[0])
	require.Empty(t, describe(t, client, "one").ID())
}

func TestAConnectionIsAskedForItsClusterOnlyOnceEvenIfThatHasNoID(t *testing.T) {
	s := newStandIn(t, upTo(map[kmsg.Key]int16{kmsg.Fetch: 11}))
	s.createTopic("t", 1, "delete")
	var asked atomic.Int32
	s.rewriteMetadata(func(_ int32, answer *kmsg.MetadataResponse) {
		answer.ClusterID = nil
		asked.Add(1)
	})
	r := read(t, s.client(), "t")
	for i, key := range numbers(20) {
		s.produce("t", 0, key)
		r.setReached(int64(i + 1))
	}
	require.Less(t, asked.Load(), int32(10))
}

func TestCleanupIsReadOrSaysWhyItCannotBe(t *testing.T) {
	s := newStandIn(t)
	configs := map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "3000"}
	require.NoError(t, s.CreateTopic("t", 1, configs))
	cleanup, err := s.client().Cleanup(t.Context(), "t")
	require.NoError(t, err)
	require.True(t, cleanup.Compacts && !cleanup.Deletes && cleanup.Denied == nil)
	require.Equal(t, 3*time.Second, cleanup.MaxDowntime())

	for code, want := range map[*kerr.Error]string{
		kerr.TopicAuthorizationFailed: "the right DescribeConfigs on topic t",
		kerr.UnsupportedVersion:       "do not support DescribeConfigs",
	} {
		s.rewrite(func(e exchange) {
			if answer, ok := e.response.(*kmsg.DescribeConfigsResponse); ok {
				answer.Resources[0].ErrorCode = code.Code
			}
		})
		cleanup, err = s.client().Cleanup(t.Context(), "t")
		require.NoError(t, err)
		require.ErrorContains(t, cleanup.Denied, want)
	}

	without := newStandIn(t, upTo(map[kmsg.Key]int16{kmsg.DescribeConfigs: -1}))
	without.createTopic("t", 1, "compact")
	cleanup, err = without.client().Cleanup(t.Context(), "t")
	require.NoError(t, err)
	require.ErrorContains(t, cleanup.Denied, "do not support DescribeConfigs")
}

// Kafka 2.1 to 2.3 report an old leader epoch throughout a reassignment. Redpanda has their version of Metadata.
func TestEpochsFenceRequestsOnlyWhereTheyAreReliable(t *testing.T) {
	for _, c := range []struct {
		clusterID string
		version   int16
		fenced    bool
	}{{"kafka", 8, false}, {"kafka", 9, true}, {"redpanda.1", 8, true}} {
		versions := upTo(map[kmsg.Key]int16{kmsg.Metadata: c.version, kmsg.Fetch: 11, kmsg.Produce: 8})
		s := newStandIn(t, kfake.ClusterID(c.clusterID), versions)
		s.createTopic("t", 1, "delete")
		s.produce("t", 0, "a")
		s.rewriteMetadata(func(_ int32, answer *kmsg.MetadataResponse) {
			for _, topic := range answer.Topics {
				topic.Partitions[0].LeaderEpoch--
			}
		})
		client := s.client()
		_, err := client.Offsets(t.Context(), describe(t, client, "t"), kafka.StableEnd)
		if c.fenced {
			require.ErrorIs(t, err, kerr.FencedLeaderEpoch)
			require.ErrorIs(t, read(t, client, "t").failure(), kerr.FencedLeaderEpoch)
		} else {
			require.NoError(t, err)
			read(t, client, "t").setReached(1)
		}
	}
}

func TestATruncationIsFoundWhereTheBrokerLetsAClientAsk(t *testing.T) {
	for _, c := range []struct {
		version int16
		refusal *kerr.Error
		agreed  int64
		err     error
	}{
		{version: 4, agreed: 1},
		{version: 2, agreed: 1},
		{version: 2, refusal: kerr.ClusterAuthorizationFailed, agreed: 2},
		{version: -1, agreed: 2},
		{version: 3, refusal: kerr.TopicAuthorizationFailed, err: kafka.ErrDenied},
	} {
		s := newStandIn(t, kfake.NumBrokers(2))
		s.offerOnly(kmsg.OffsetForLeaderEpoch, c.version)
		s.createTopic("t", 1, "delete")
		s.produce("t", 0, "a", "b")
		client := s.client()
		r := read(t, client, "t")
		r.setReached(2)
		require.NoError(t, s.MoveTopicPartition("t", 0, 1))
		s.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			p := kmsg.OffsetForLeaderEpochResponseTopicPartition{EndOffset: 1} // the new leader never had "b"
			if c.refusal != nil {
				p.ErrorCode = c.refusal.Code
			}
			answer := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
			answer.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
				{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{p}},
			}
			return answer, nil, true
		})
		agreed, err := client.DivergenceOffsets(t.Context(), describe(t, client, "t"), []kafka.Position{r.last.Position})
		require.ErrorIs(t, err, c.err)
		if err == nil {
			require.Equal(t, []int64{c.agreed}, agreed)
		}
	}
}

func TestLandmarksShowATopicThatWasRemade(t *testing.T) {
	s := newStandIn(t)
	s.createTopic("t", 3, "compact")
	now := time.Now().UnixMilli()
	for p := range int32(3) {
		for i, key := range []string{"a", "b", "b", "c", "d"} {
			at := time.UnixMilli(now + int64(i))
			s.send(s.producer, &kgo.Record{Topic: "t", Partition: p, Key: []byte(key), Timestamp: at})
		}
	}
	s.Compact()
	require.NoError(t, s.DeleteRecords("t", 2, 3))
	var fetched atomic.Int32
	s.rewriteFetches(func(_ int32, _ *kmsg.FetchRequest, _ *kmsg.FetchResponse) { fetched.Add(1) })
	client := s.client()
	for name, c := range map[string]struct {
		landmarks []kafka.Landmark
		remade    bool
	}{
		"none":            {nil, false},
		"the same":        {[]kafka.Landmark{{0, now}, {3, now + 3}, {4, now + 4}}, false},
		"one differs":     {[]kafka.Landmark{{0, now}, {3, now + 3}, {4, now}}, true},
		"compacted":       {[]kafka.Landmark{{1, now + 1}}, false},
		"outside the log": {[]kafka.Landmark{{9, now}, {}, {2, now}}, false},
	} {
		fetched.Store(0)
		remade, err := client.WasRecreated(t.Context(), describe(t, client, "t"), c.landmarks)
		require.NoError(t, err, name)
		require.Equal(t, c.remade, remade, name)
		require.LessOrEqual(t, fetched.Load(), int32(6), name)
	}
}
