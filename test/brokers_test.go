package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

func TestBrokersOfTwoClustersStopTheStart(t *testing.T) {
	t.Parallel()
	east, west := newBroker(t, kfake.ClusterID("east")), newBroker(t, kfake.ClusterID("west"))
	brokers := east.address() + "," + west.address()
	for _, args := range [][]string{{"serve", "--listen", porttest.Reserve(t)}, {"preview", "t"}} {
		out, code := run(t, append(args, "--brokers", brokers)...)
		require.Equal(t, 1, code, out)
		require.Contains(t, out, east.address()+" belongs to cluster east, and "+west.address()+" to cluster west")
	}
}

func TestTheRackComesFromAFlagOrTheClientsProperties(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.numbered("t", 1, 1)
	var racks sync.Map
	b.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		racks.Store(request.(*kmsg.FetchRequest).Rack, true)
		return nil, nil, false
	})
	properties := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(properties, []byte("client.rack=from-file\n"), 0o600))
	for want, flags := range map[string][]string{"from-file": nil, "from-flag": {"--kafka-rack", "from-flag"}} {
		preview := []string{"preview", "t", "--brokers", b.address(), "--kafka-config", properties}
		out, code := run(t, append(preview, flags...)...)
		require.Zero(t, code, out)
		_, named := racks.Load(want)
		require.True(t, named, want)
	}
}

func TestWithoutDescribeConfigsATableNeedsOnlyItsMode(t *testing.T) {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.DescribeConfigs.Int16(), -1)
	b := newBroker(t, kfake.MaxVersions(versions))
	for _, topic := range []string{"set", "unset"} {
		b.topic(topic, 1, compacted)
		b.numbered(topic, 1, 2)
		b.numbered(topic, 1, 1)
	}
	g := newGateway(t, b, "tables: {set: {mode: keyed}}")
	require.Len(t, g.rows("live.set"), 2)
	require.Contains(t, g.await("unset", status.Denied).Message, "do not support DescribeConfigs")
}

func TestABatchThatExpandsPastTheMemoryLimitIsRead(t *testing.T) {
	t.Parallel()
	b := newBroker(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "10000000"}))
	b.topic("t", 1, compacted)
	producer := b.client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(95<<20),
		kgo.ProducerLinger(time.Minute), kgo.ManualFlushing())
	padded := func(n, bytes int) *kgo.Record {
		return record("t", fmt.Sprint(n), fmt.Sprintf(`{"n": %d, "text": "%s"}`, n, strings.Repeat("x", bytes)))
	}
	var promise kgo.FirstErrPromise
	for n := range 300 {
		producer.Produce(t.Context(), padded(n%3, 100_000), promise.Promise())
	}
	producer.Produce(t.Context(), padded(3, 30<<20), promise.Promise())
	producer.Produce(t.Context(), padded(4, 1), promise.Promise())
	require.NoError(t, producer.Flush(t.Context()))
	require.NoError(t, promise.Err())

	g := newGateway(t, b, "memory_limit: 128MiB")
	require.ElementsMatch(t, []string{"0", "1", "2", "4"}, values(g.rows("live.t"), "n"))
	rejected := g.rows("rejected.t")
	require.Len(t, rejected, 1)
	require.Contains(t, fmt.Sprint(rejected[0]), "memory_limit")
	g.mustRun("verify", "t")
}
