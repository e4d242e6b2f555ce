package kafka_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/kafka"
)

func TestAStreamOutlivesItsSessions(t *testing.T) {
	login, err := kafka.Login{Mechanism: "PLAIN", User: "user", Password: "secret"}.SASL(t.Context())
	require.NoError(t, err)
	// The library renews a session a second before its end, so here before every request.
	s := newStandIn(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "user", "secret"),
		kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": "1001"}))
	s.producer = s.newProducer(kgo.SASL(login))
	s.createTopic("t", 1, "delete")
	var logins atomic.Int32
	s.rewrite(func(e exchange) {
		if e.request.Key() == kmsg.SASLAuthenticate.Int16() {
			logins.Add(1)
		}
	})
	r := read(t, s.client(func(o *kafka.Options) { o.SASL = login }), "t")
	for i, key := range numbers(10) {
		s.produce("t", 0, key)
		r.setReached(int64(i + 1))
	}
	require.NoError(t, r.until(func() bool { return logins.Load() > 12 }))
	require.Equal(t, numbers(10), r.keys[0])
}
