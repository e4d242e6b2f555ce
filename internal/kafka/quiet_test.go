package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/kafka"
)

// parkTopic returns a reader of a topic whose two partitions are parked, and a function that lists its offsets.
func parkTopic(t *testing.T, s *standIn, client *kafka.Client) (r *reader, list func()) {
	s.createTopic("t", 2, "delete")
	s.produce("t", 0, "a")
	r = read(t, client, "t")
	r.setReached(1, 0)
	topic := describe(t, client, "t")
	list = func() { client.StableEnds(t.Context(), []kafka.Topic{topic}) }
	client.PassTime(time.Minute)
	require.Eventually(t, func() bool {
		list()
		return client.Parked() == 2
	}, longWait, 10*time.Millisecond)
	return r, list
}

func TestAListOfOffsetsWakesAParkedPartition(t *testing.T) {
	t.Parallel()
	s := newStandIn(t)
	client := s.client()
	r, list := parkTopic(t, s, client)

	s.produce("t", 1, "b")
	list()
	require.Equal(t, 1, client.Parked(), "the other partition has nothing new")
	r.setReached(1, 1)
	s.produce("t", 1, "c")
	r.setReached(1, 2)
	require.Equal(t, [][]string{{"a"}, {"b", "c"}}, r.keys)

	r.stream.Close()
	require.Zero(t, client.Parked())
}

func TestAParkedPartitionIsFetchedOnceItsOffsetsAreNotListed(t *testing.T) {
	t.Parallel()
	s := newStandIn(t)
	client := s.client()
	r, _ := parkTopic(t, s, client)

	s.rewriteFetches(func(_ int32, asked *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
		s.eachAnswer("t", asked, answer, func(_ int64, p *kmsg.FetchResponseTopicPartition) {
			p.ErrorCode = kerr.NotLeaderForPartition.Code
		})
	})
	client.PassTime(time.Minute)
	require.ErrorIs(t, r.failure(), kerr.NotLeaderForPartition)
}

func TestAListOfOffsetsFromOtherLeadersWakesAParkedPartition(t *testing.T) {
	t.Parallel()
	s := newStandIn(t)
	client := s.client()
	parkTopic(t, s, client)

	s.ShufflePartitionLeaders()
	client.StableEnds(t.Context(), []kafka.Topic{describe(t, client, "t")})
	require.Zero(t, client.Parked())
}
