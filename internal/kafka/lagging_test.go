package kafka_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/kafka"
)

func unknown(topic *kmsg.MetadataResponseTopic) {
	topic.ErrorCode, topic.Partitions = kerr.UnknownTopicOrPartition.Code, nil
}

// deposed gives the answers of a broker 0 that has not heard that it lost partition 1.
func deposed(topic *kmsg.MetadataResponseTopic) {
	topic.Partitions[1].Leader = 0
	topic.Partitions[1].LeaderEpoch--
}

func TestOneBrokerThatLagsIsNotBelieved(t *testing.T) {
	s := newStandIn(t, kfake.NumBrokers(3))
	s.createTopic("t", 2, "delete")
	for name, lag := range map[string]func(*kmsg.MetadataResponseTopic){
		"topic":     unknown,
		"leader":    deposed,
		"partition": func(topic *kmsg.MetadataResponseTopic) { topic.Partitions = topic.Partitions[:1] },
	} {
		s.rewrite(func(exchange) {})
		client := s.client()
		want := describe(t, client, "t")
		s.rewriteMetadata(func(broker int32, answer *kmsg.MetadataResponse) {
			if broker == 0 {
				sortPartitions(&answer.Topics[0])
				lag(&answer.Topics[0])
			}
		})
		for range 6 {
			require.Equal(t, want.Leaders, describe(t, client, "t").Leaders, name)
		}
	}
}

func sortPartitions(topic *kmsg.MetadataResponseTopic) {
	if p := topic.Partitions; p[0].Partition != 0 {
		p[0], p[1] = p[1], p[0]
	}
}

func TestATopicIsMissingOnlyIfItStaysSo(t *testing.T) {
	s := newStandIn(t)
	s.createTopic("t", 1, "delete")
	var lagging atomic.Int32
	s.rewriteMetadata(func(_ int32, answer *kmsg.MetadataResponse) {
		if lagging.Add(-1) >= 0 {
			unknown(&answer.Topics[0])
		}
	})
	client := s.client()
	for _, answers := range []int32{1, 2} { // a topic that was seen before gets more time
		lagging.Store(answers)
		describe(t, client, "t")
	}
	require.NoError(t, s.DeleteTopic("t"))
	_, err := client.Topic(t.Context(), "t")
	require.ErrorIs(t, err, kafka.ErrNoTopic)
}

func TestADeposedLeaderIsNotBelievedWhenTheOthersAreCutOff(t *testing.T) {
	s := newStandIn(t, kfake.NumBrokers(2))
	s.createTopic("t", 2, "delete")
	client := s.client()
	describe(t, client, "t")
	var cutOff atomic.Bool
	cutOff.Store(true)
	s.rewriteMetadata(func(broker int32, answer *kmsg.MetadataResponse) {
		sortPartitions(&answer.Topics[0])
		deposed(&answer.Topics[0])
		if broker == 1 && cutOff.Load() {
			answer.ErrorCode = kerr.RebootstrapRequired.Code
		}
	})
	_, err := client.Topic(t.Context(), "t")
	require.ErrorContains(t, err, "the brokers that answer are behind")

	cutOff.Store(false) // and now all agree, as in a cluster that was restored
	require.EqualValues(t, 0, describe(t, client, "t").Leaders[1].Broker)
}

func TestStableEndsTakeOneRequestForEachLeaderAndOutliveOneThatHangs(t *testing.T) {
	s := newStandIn(t, kfake.NumBrokers(2))
	client := s.client()
	var topics []kafka.Topic
	for name, partitions := range []int32{1, 2, 1} {
		s.createTopic(numbers(3)[name], partitions, "delete")
		s.produce(numbers(3)[name], 0, numbers(name)...)
		topics = append(topics, describe(t, client, numbers(3)[name]))
	}
	var requests atomic.Int32
	s.rewrite(func(exchange) { requests.Add(1) })
	require.Equal(t, [][]int64{{0}, {1, 0}, {2}}, client.StableEnds(t.Context(), topics))
	require.EqualValues(t, 2, requests.Load())

	s.rewrite(func(e exchange) {
		if e.broker == 1 {
			<-t.Context().Done()
		}
	})
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), longWait/300)
		defer cancel()
		ends := client.StableEnds(ctx, topics)
		return ends[0] != nil && ends[1] == nil && ends[2] != nil
	}, longWait, 1)
}
