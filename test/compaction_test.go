package test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestFrequentLoadsLeaveFewFiles(t *testing.T) {
	t.Parallel()
	const loads, perLoad, keys = 300, 1000, 20_000
	b := newBroker(t)
	b.topic("t", 3, compacted)
	g := newGateway(t, b, "")
	random, want := rand.New(rand.NewPCG(1, 0)), map[string]string{}
	for load := range loads {
		records := make([]*kgo.Record, perLoad)
		for i := range records {
			key, n := random.IntN(keys), load*perLoad+i
			records[i] = record("t", fmt.Sprint(key), fmt.Sprintf(`{"n": %d}`, n))
			records[i].Partition, want[fmt.Sprint(key)] = int32(key%3), fmt.Sprint(n)
		}
		b.produce(records...)
		_, metadata := g.get("/v1/namespaces/live/tables/t")
		require.Less(t, len(metadata), 1_000_000)
	}

	eventually(t, "compaction is done", func() bool {
		tasks, err := g.load("live.t").Scan().PlanFiles(t.Context())
		require.NoError(t, err)
		var stored int64
		for _, task := range tasks {
			stored += task.File.Count()
		}
		t.Logf("%d files, %d stored rows for %d live", len(tasks), stored, len(want))
		return len(tasks) <= 16 && float64(stored) <= 1.5*float64(len(want))
	})
	got := map[string]string{}
	for _, row := range g.rows("live.t") {
		got[row["_kafka_key"].(string)] = fmt.Sprint(row["n"])
	}
	require.Equal(t, want, got)
	require.EqualValues(t, len(want), g.status("t").Rows)
	require.EqualValues(t, loads*perLoad, g.status("t").LogRows)
}

func TestRetentionsEmptyTheDiskAndTheIndex(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.topic("events", 1, nil)
	g := newGateway(t, b, "history: 1s\nlog_retention: 2s\ntables: {events: {retention: 2s}}")
	b.numbered("t", 1, 2)
	b.numbered("events", 1, 2)
	b.produce(record("t", "1", ""))
	require.EqualValues(t, 3, g.load("log.t").CurrentSnapshot().Summary.Properties.GetInt("total-records", 0))
	g.load("live.events")

	eventually(t, "what is past its retention is gone", func() bool {
		files, _ := filepath.Glob(g.path("data", "tables", "*", "*.parquet"))
		return len(files) == 1 && g.status("t").IndexKeys == 1
	})
	g.kill()
	g.start()
	requireRows(g, "2")
	for _, name := range []string{"deleted.t", "log.t", "live.events", "log.events"} {
		require.Empty(t, g.rows(name), name)
	}
	g.mustRun("verify", "t", "events")
}

func TestSIGTERMCommitsWhatIsBuffered(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	g := newGateway(t, b, "")
	requireRows(g)
	b.numbered("t", 1, 3)
	eventually(t, "the records are accepted", func() bool { return g.status("t").IndexKeys == 3 })
	g.stop()
	b.Close()
	g.start()
	require.Len(t, g.scan(g.load("live.t")), 3)
}
