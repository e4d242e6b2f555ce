//go:build cgo

package test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/bench/workload"
	"github.com/frazil-io/frazil/internal/status"
)

// TestMeasureTheWaitAmongManyBackfills gives the figures of docs/performance.md for a table that goes first.
func TestMeasureTheWaitAmongManyBackfills(t *testing.T) {
	skipUnlessMeasuring(t)
	const tables, records = 20, 150_000
	b, orders := newBroker(t), workload.New(workload.JSON, records, records)
	for n := range tables {
		topic := fmt.Sprint("t", n)
		b.topic(topic, 1, compacted)
		batch := make([]*kgo.Record, records)
		for i := range batch {
			batch[i] = &kgo.Record{Topic: topic}
			batch[i].Key, batch[i].Value = orders.Record(i)
		}
		b.produce(batch...)
	}
	b.topic("fresh", 1, compacted)

	for _, isAwaited := range []bool{false, true} {
		g := newGateway(t, b, "on_backfill: wait")
		g.load("live.fresh")
		began := time.Now()
		if isAwaited {
			go func() {
				_, _ = fetchCounting(t.Context(), g.url+"/v1/namespaces/live/tables/t7", "", http.Header{}, new(atomic.Int32))
			}()
		}
		var slowestRead time.Duration
		for n := 0; g.status("t7").State != status.Live; n++ {
			b.numbered("fresh", n, n)
			askedAt := time.Now()
			require.False(t, stale(g.load("live.fresh")))
			slowestRead = max(slowestRead, time.Since(askedAt))
			time.Sleep(50 * time.Millisecond)
		}
		filled := time.Since(began)
		for n := range tables {
			eventually(t, "all tables are filled", func() bool { return g.status(fmt.Sprint("t", n)).State == status.Live })
		}
		t.Logf("awaited %t: the table was filled after %s, and all after %s. The slowest read of a live table took %s",
			isAwaited, filled, time.Since(began), slowestRead)
		require.NotContains(t, g.log(), "level=WARN")
		g.stop()
	}
}
