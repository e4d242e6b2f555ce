package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/kafka"
)

func TestStreamsOnHoldGiveUpTheirMemoryAndLoseNothing(t *testing.T) {
	t.Parallel()
	const budget, batches, batchBytes = 4 << 20, 100, 32 << 10
	s := newStandIn(t)
	for _, name := range []string{"a", "b", "c", "awaited"} {
		s.createTopic(name, 1, "delete")
		s.produceSized(name, 0, batches, batchBytes)
	}
	client := s.client(withBudget(budget))
	held := []*reader{read(t, client, "a"), read(t, client, "b"), read(t, client, "c")}
	client.NeverEvict()
	require.Eventually(t, func() bool { return client.HeldBytes() >= budget/2 }, longWait, time.Millisecond)

	for _, r := range held {
		r.stream.SetPace(kafka.Hold)
	}
	isAtRest := func() bool { return client.BacklogFetches() == 0 && client.HeldBytes() < budget/2 }
	require.Eventually(t, isAtRest, longWait, time.Millisecond)
	before := client.HeldBytes()
	read(t, client, "awaited").setReached(batches)
	require.LessOrEqual(t, client.HeldBytes(), before, "something was fetched for a stream on hold")

	for i, pace := range []kafka.Pace{kafka.Trickle, kafka.ReadAhead, kafka.ReadAhead} {
		held[i].stream.SetPace(pace)
		held[i].setReached(batches)
		require.Equal(t, numbers(batches), held[i].keys[0])
	}
}
