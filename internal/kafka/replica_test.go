package kafka_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

// racks is a partition that broker 0 leads, and that broker 1 follows in the rack "near".
type racks struct {
	*standIn
	redirects atomic.Int32
	// served counts each broker's answers with records.
	served [2]atomic.Int32
	// trouble changes the follower's answers.
	trouble atomic.Pointer[func(*kmsg.FetchResponseTopicPartition)]
}

// newRacks returns a leader that redirects the fetches that name the rack, or else all.
func newRacks(t *testing.T, redirectsAll bool) *racks {
	s := &racks{standIn: newStandIn(t, kfake.NumBrokers(2))}
	s.createTopic("t", 1, "delete")
	s.SetFollowers("t", 0, []int32{1})
	s.produce("t", 0, "a")
	s.rewriteFetches(func(broker int32, asked *kmsg.FetchRequest, answer *kmsg.FetchResponse) {
		s.eachAnswer("t", asked, answer, func(_ int64, p *kmsg.FetchResponseTopicPartition) {
			if broker == 0 && (redirectsAll || asked.Rack == "near") {
				p.PreferredReadReplica, p.RecordBatches = 1, []byte{}
				s.redirects.Add(1)
			}
			if trouble := s.trouble.Load(); broker == 1 && trouble != nil {
				(*trouble)(p)
			}
			if len(p.RecordBatches) > 0 {
				s.served[broker].Add(1)
			}
		})
	})
	return s
}

func near(o *kafka.Options) { o.Rack = "near" }

func failing(err *kerr.Error) func(*kmsg.FetchResponseTopicPartition) {
	return func(p *kmsg.FetchResponseTopicPartition) { p.ErrorCode, p.RecordBatches = err.Code, []byte{} }
}

func TestARackIsReadFromItsReplicaAndTheLeaderIsAskedAgainLater(t *testing.T) {
	s := newRacks(t, false)
	client := s.client(near)
	r := read(t, client, "t")
	r.setReached(1)
	client.PassTime(time.Hour)
	require.NoError(t, r.until(func() bool { return s.redirects.Load() >= 2 }))
	s.produce("t", 0, "b")
	r.setReached(2)
	require.Equal(t, []string{"a", "b"}, r.keys[0])
	require.Zero(t, s.served[0].Load())
}

func TestABackfillThatWaitsForItsOwnerStaysOnItsReplica(t *testing.T) {
	t.Parallel()
	s := newRacks(t, false)
	s.produceSized("t", 0, 100, 10_000)
	r := read(t, s.client(near, withBudget(1<<20)), "t")
	r.awaitFetch()
	time.Sleep(kafka.MaxReplicaSilence + 1500*time.Millisecond) // it is looked at every second
	r.setReached(101)
	require.Zero(t, s.served[0].Load())
}

func TestTheLeaderIsReadWhileAReplicaIsInTrouble(t *testing.T) {
	for name, trouble := range map[string]func(*kmsg.FetchResponseTopicPartition){
		"out of range":   failing(kerr.OffsetOutOfRange),
		"not a follower": failing(kerr.NotLeaderForPartition),
		"not available":  failing(kerr.OffsetNotAvailable),
		"redirects": func(p *kmsg.FetchResponseTopicPartition) {
			p.PreferredReadReplica, p.RecordBatches = 0, []byte{}
		},
		"hangs":         func(*kmsg.FetchResponseTopicPartition) { <-t.Context().Done() },
		"sends nothing": func(p *kmsg.FetchResponseTopicPartition) { p.RecordBatches = []byte{} },
		"does not know that it lags": func(p *kmsg.FetchResponseTopicPartition) {
			p.HighWatermark, p.LastStableOffset, p.RecordBatches = 1, 1, []byte{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRacks(t, false)
			client := s.client(near)
			r := read(t, client, "t")
			r.setReached(1)
			s.trouble.Store(&trouble)
			s.produce("t", 0, "b")
			ends, err := client.Offsets(t.Context(), describe(t, client, "t"), kafka.StableEnd) // as a freshness wait does
			require.NoError(t, err)
			require.Equal(t, []int64{2}, ends)
			r.setReached(2)
			require.Positive(t, s.served[0].Load())

			s.trouble.Store(nil)
			redirects := s.redirects.Load()
			client.PassTime(time.Hour)
			require.NoError(t, r.until(func() bool { return s.redirects.Load() > redirects }))
			require.Equal(t, []string{"a", "b"}, r.keys[0])
		})
	}
}

func TestTheLeaderIsReadIfTheReplicaCannotBeReached(t *testing.T) {
	s := newStandIn(t)
	s.createTopic("t", 1, "delete")
	s.produce("t", 0, "a")
	down := kmsg.MetadataResponseBroker{NodeID: 1, Host: "127.0.0.1", Port: int32(portOf(porttest.Reserve(t)))}
	for _, replica := range []int32{down.NodeID, 99} {
		s.rewrite(func(e exchange) {
			switch answer := e.response.(type) {
			case *kmsg.MetadataResponse:
				answer.Brokers = append(answer.Brokers, down)
			case *kmsg.FetchResponse:
				p := &answer.Topics[0].Partitions[0]
				if e.request.(*kmsg.FetchRequest).Rack != "" {
					p.PreferredReadReplica, p.RecordBatches = replica, []byte{}
				}
			}
		})
		read(t, s.client(near), "t").setReached(1)
	}
}

func TestAReplicasOldStableEndIsNotReportedAsTheEnd(t *testing.T) {
	s := newRacks(t, false)
	client := s.client(near)
	r := read(t, client, "t")
	r.setReached(1)
	listed := make(chan struct{})
	s.trouble.Store(new(func(p *kmsg.FetchResponseTopicPartition) {
		<-listed
		p.LastStableOffset = 1
	}))
	s.produce("t", 0, "b", "c")
	client.StableEnds(t.Context(), []kafka.Topic{describe(t, client, "t")})
	close(listed)
	require.NoError(t, r.until(func() bool { return r.positions[0] > 1 }))
	require.EqualValues(t, 3, r.last.StableEnd)
}

func TestARedirectWithoutARackIsFollowedAndNeverSpins(t *testing.T) {
	t.Parallel()
	s := newRacks(t, true)
	r := read(t, s.client(), "t")
	r.setReached(1)

	s.trouble.Store(new(failing(kerr.NotLeaderForPartition)))
	s.produce("t", 0, "b")
	start := time.Now()
	require.NoError(t, r.until(func() bool { return s.redirects.Load() > 20 }))
	require.Greater(t, time.Since(start), 150*time.Millisecond, "a slower machine only makes this longer")
	s.trouble.Store(nil)
	r.setReached(2)
}

func TestFetchesThatAReplicaDoesNotAnswerAreEnded(t *testing.T) {
	t.Parallel()
	s := newRacks(t, false)
	s.trouble.Store(new(func(*kmsg.FetchResponseTopicPartition) { <-t.Context().Done() }))
	client := s.client(near)
	read(t, client, "t").setReached(1)
	// The broker still hangs, and the library would try again for half a minute.
	require.Eventually(t, func() bool { return client.BacklogFetches() == 0 }, 20*time.Second, time.Millisecond)
}
