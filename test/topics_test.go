package test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/status"
)

func (g *gateway) names() (names []string) {
	g.t.Helper()
	for id, err := range g.catalog().ListTables(g.t.Context(), table.Identifier{"live"}) {
		require.NoError(g.t, err)
		names = append(names, id[1])
	}
	return names
}

func TestNewTopicsAndPartitionsLoadAtOnce(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	g := newGateway(t, b, "")

	b.topic("Shop.public.Orders", 1, nil)
	require.Empty(t, g.rows("live.shop_public_orders"))

	_, err := b.admin.CreatePartitions(t.Context(), 1, "Shop.public.Orders")
	require.NoError(t, err)
	r := record("Shop.public.Orders", "", `{"n": 1}`)
	r.Partition, r.Headers = 1, []kgo.RecordHeader{{Key: "trace", Value: []byte("abc")}, {Key: "trace"}}
	b.produce(r)
	rows := g.rows("live.shop_public_orders")
	require.Equal(t, []string{"1"}, values(rows, "_kafka_partition"))
	require.Equal(t, []string{"[map[key:trace value:YWJj] map[key:trace value:<nil>]]"}, values(rows, "_kafka_headers"))

	response, _ := g.get("/v1/namespaces/live/tables/nothing")
	require.Equal(t, http.StatusNotFound, response.StatusCode)
}

func TestWhichTopicsAreServed(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	for _, topic := range []string{"orders", "orders-dlq", "_schemas", "connect-offsets", "my_connect_statuses"} {
		b.topic(topic, 1, nil)
	}
	require.Equal(t, []string{"orders", "orders_dlq"}, newGateway(t, b, "").names())
	require.Equal(t, []string{"_schemas", "orders"}, newGateway(t, b, "", "--topics", "orders|_schemas").names())
	require.Equal(t, []string{"orders"}, newGateway(t, b, "", "--topics", "[^-]+").names())
}

func TestNameClashIsReportedAndSettled(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("a.b", 1, nil)
	b.produce(record("a.b", "", `{"from": "dot"}`))
	g := newGateway(t, b, "")
	b.topic("A-B", 1, nil)
	b.produce(record("A-B", "", `{"from": "dash"}`))
	require.Equal(t, []string{"a_b"}, g.names())
	require.Equal(t, []string{"dot"}, values(g.rows("live.a_b"), "from"))
	require.Contains(t, g.mustRun("status"), "topic A-B is not served")

	g.stop()
	g.configure("tables:\n  A-B: {name: dash}\n  a.b: {name: too_late}\n")
	g.start()
	require.Equal(t, []string{"a_b", "dash"}, g.names())
	require.Equal(t, []string{"dash"}, values(g.rows("live.dash"), "from"))

	b.topic("dash", 1, nil)
	g.names()
	_, metrics := g.get("/metrics")
	require.Contains(t, metrics, `frazil_fault{cause="name_clash",table="dash"} 1`)
	require.Contains(t, metrics, `frazil_rows{table="dash"} 1`)
}

func TestLoadWithoutNewRecordsAddsNoCommit(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 2, compacted)
	b.produce(record("t", "a", `{"n": 1}`))
	g := newGateway(t, b, "")
	first := g.load("live.t")
	require.Equal(t, `{"0":1,"1":0}`, first.CurrentSnapshot().Summary.Properties["kafka.offsets"])
	require.Equal(t, first.MetadataLocation(), g.load("live.t").MetadataLocation())
	g.kill()
	g.start()
	require.Equal(t, first.MetadataLocation(), g.load("live.t").MetadataLocation())
}

func TestConcurrentLoadsEachSeeTheirOwnWrite(t *testing.T) {
	t.Parallel()
	b := newBroker(t, kfake.NumBrokers(3))
	b.topic("t", 4, compacted)
	g := newGateway(t, b, "")
	var writers sync.WaitGroup
	for p := range int32(4) {
		writers.Go(func() {
			for n := range 25 {
				r := record("t", fmt.Sprint(p), `{"n": 1}`)
				r.Partition = p
				if err := b.producer.ProduceSync(t.Context(), r).FirstErr(); err != nil {
					t.Error(err)
				}
				summary := g.load("live.t").CurrentSnapshot().Summary.Properties["kafka.offsets"]
				if !strings.Contains(summary, fmt.Sprintf(`"%d":%d`, p, n+1)) {
					t.Errorf("offset %d of partition %d is not in %s", n, p, summary)
				}
			}
		})
	}
	writers.Wait()
}

func TestModeFollowsACleanupPolicySetBeforeTheFirstRecord(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	g := newGateway(t, b, "")
	require.Empty(t, g.rows("live.t"))
	b.alter("t", "cleanup.policy", "compact")
	b.produce(record("t", "a", `{"n": 1}`), record("t", "a", `{"n": 2}`))
	require.Equal(t, []string{"2"}, values(g.rows("live.t"), "n"))
}

func TestOrderByAndChangedSettings(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "", `{"id": 1, "v": 5, "w": 1}`), record("t", "", `{"id": 1, "v": 3, "w": 2}`))
	g := newGateway(t, b, "tables: {t: {key: id, order_by: v}}")
	require.Equal(t, []string{"5"}, values(g.rows("live.t"), "v"))

	g.stop()
	g.configure("tables: {t: {key: id, order_by: w}}")
	g.start()
	require.Contains(t, g.await("t", status.Settings).Message, "frazil rebuild t")
	require.True(t, stale(g.load("live.t")))
	g.mustRun("rebuild", "t")
	require.Equal(t, []string{"3"}, values(g.rows("live.t"), "v"))
}

func TestOnErrorPause(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.topic("other", 1, nil)
	g := newGateway(t, b, "on_error: pause")
	require.Empty(t, g.rows("live.t"))
	b.produce(record("t", "", `{"n": 1}`), record("t", "", `oops`), record("t", "", `{"n": 3}`), record("other", "", `{"n": 4}`))

	loaded := g.load("live.t")
	require.True(t, stale(loaded))
	require.Equal(t, []string{"1"}, values(g.scan(loaded), "n"))
	require.Contains(t, g.await("t", status.BadRecord).Message, "offset 1 of partition 0")
	require.Equal(t, []string{"4"}, values(g.rows("live.other"), "n"))

	g.stop()
	g.configure("")
	g.start()
	require.ElementsMatch(t, []string{"1", "3"}, values(g.rows("live.t"), "n"))
	require.Len(t, g.rows("rejected.t"), 1)
}
