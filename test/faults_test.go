package test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/status"
)

// requirePaused checks that a table keeps its rows, and says what to do.
func requirePaused(g *gateway, cause status.Cause, says string, rows ...string) {
	g.t.Helper()
	loaded := g.load("live.t")
	require.True(g.t, stale(loaded))
	require.ElementsMatch(g.t, rows, values(g.scan(loaded), "n"))
	s := g.await("t", cause)
	require.Equal(g.t, status.Paused, s.State)
	for _, part := range []string{says, "frazil accept-gap t", "frazil rebuild t"} {
		require.Contains(g.t, s.Message, part)
	}
	_, metrics := g.get("/metrics")
	require.Contains(g.t, metrics, `frazil_state{state="paused",table="t"} 1`)
	require.Contains(g.t, metrics, `frazil_stale{table="t"} 1`)
}

func requireRows(g *gateway, rows ...string) {
	g.t.Helper()
	require.ElementsMatch(g.t, rows, values(g.rows("live.t"), "n"))
}

// gapped returns a gateway that read 1 and 2, and missed 3 and 4 of 5.
func gapped(t *testing.T) *gateway {
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.numbered("t", 1, 2)
	g := newGateway(t, b, "")
	requireRows(g, "1", "2")
	g.stop()
	b.numbered("t", 3, 5)
	require.NoError(t, b.DeleteRecords("t", 0, 4))
	g.start()
	requirePaused(g, status.Gap, "offsets 2 to 3 of partition 0", "1", "2")
	return g
}

func TestGapAccepted(t *testing.T) {
	t.Parallel()
	g := gapped(t)
	g.mustRun("accept-gap", "t")
	g.kill()
	g.start()
	requireRows(g, "1", "2", "5")
	require.True(t, g.status("t").Incomplete)
	require.Equal(t, "true", g.load("live.t").Properties()["frazil.incomplete"])
	require.Contains(t, g.mustRun("verify", "t"), "no longer has the records of 2 more")

	out, code := g.run("accept-gap", "t")
	require.Equal(t, 1, code)
	require.Contains(t, out, "no gap to accept")
}

func TestRebuildWarnsBeforeItDropsRows(t *testing.T) {
	t.Parallel()
	g := gapped(t)
	before := g.load("live.t")
	require.Contains(t, g.status("t").Message, "only with --force", "the status prepares the user for the refusal")
	out, code := g.run("rebuild", "t")
	require.Equal(t, 1, code)
	require.Contains(t, out, "would drop 2 of its 2 rows that Kafka no longer has")
	requirePaused(g, status.Gap, "offsets 2 to 3", "1", "2")

	g.mustRun("rebuild", "t", "--force")
	requireRows(g, "5")
	require.Equal(t, []string{fmt.Sprint(1<<48 + 1)}, values(g.rows("live.t"), "_seq"), "seqs start again in a new epoch")
	require.False(t, g.status("t").Incomplete)
	require.Len(t, g.scan(before), 2, "a running query keeps its files")
}

func TestRowsOutliveKafkasRetention(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.numbered("t", 1, 3)
	require.NoError(t, b.DeleteRecords("t", 0, 1))
	g := newGateway(t, b, "")
	requireRows(g, "2", "3")
	require.NoError(t, b.DeleteRecords("t", 0, 3))
	g.kill()
	g.start()
	b.numbered("t", 4, 4)
	requireRows(g, "2", "3", "4")
}

func TestTopicDeletedAndMadeAgain(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.numbered("t", 1, 2)
	g := newGateway(t, b, "")
	requireRows(g, "1", "2")

	require.NoError(t, b.DeleteTopic("t"))
	requirePaused(g, status.TopicDeleted, "offsets [2]", "1", "2")
	g.kill()
	g.start()
	requirePaused(g, status.TopicDeleted, "offsets [2]", "1", "2")

	b.topic("t", 1, compacted)
	b.reconnect()
	b.numbered("t", 2, 4)
	requirePaused(g, status.TopicRecreated, "offsets [2]", "1", "2")
	g.mustRun("accept-gap", "t")
	requireRows(g, "1", "2", "3", "4")
}

func TestTruncationIsRememberedWhenTheLogGrowsBack(t *testing.T) {
	t.Parallel()
	dir, saved := t.TempDir(), filepath.Join(t.TempDir(), "saved")
	options := durable(t, dir)
	b := newBroker(t, options...)
	b.topic("t", 1, nil)
	b.numbered("t", 1, 1)
	b.Close()
	require.NoError(t, os.CopyFS(saved, os.DirFS(dir)))
	b = newBroker(t, options...)
	b.numbered("t", 2, 3)
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3")

	b.Close()
	b = newBroker(t, append(options, kfake.DataDir(saved))...)
	requirePaused(g, status.Truncated, "offsets 1 to 2", "1", "2", "3")
	g.stop()
	b.numbered("t", 4, 6)
	g.start()
	requirePaused(g, status.Truncated, "offsets 1 to 2", "1", "2", "3")
	g.mustRun("accept-gap", "t")
	requireRows(g, "1", "2", "3", "4", "5", "6")
}

func TestOutageIsStaleAndHeals(t *testing.T) {
	t.Parallel()
	options := durable(t, t.TempDir())
	b := newBroker(t, options...)
	b.topic("t", 1, nil)
	b.topic("strict", 1, nil)
	b.numbered("t", 1, 1)
	// A loadTable request that waited for Kafka would outlast the test.
	g := newGateway(t, b, "max_wait: 1h\ntables: {strict: {on_stale: fail}}")
	requireRows(g, "1")
	require.Empty(t, g.rows("live.strict"))

	b.Close()
	for range 2 {
		loaded := g.load("live.t")
		require.True(t, stale(loaded))
		require.Len(t, g.scan(loaded), 1)
		require.True(t, g.await("t", status.Kafka).Stale)
		response, body := g.get("/v1/namespaces/live/tables/strict")
		require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
		require.Contains(t, body, "cannot reach Kafka")
		g.stop()
		g.start() // with tables to serve, it starts without Kafka
	}

	b = newBroker(t, options...)
	b.numbered("t", 2, 2)
	eventually(t, "the table is fresh", func() bool { return !stale(g.load("live.t")) })
	requireRows(g, "1", "2")
	require.Equal(t, status.Live, g.await("t", "").State)
}

func TestHalfATableIsNotServed(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.numbered("t", 1, 3)
	failing := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.KafkaStorageError, Count: -1})
	g := newGateway(t, b, "max_wait: 1s")
	response, body := g.get("/v1/namespaces/live/tables/t")
	require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	require.NotEmpty(t, response.Header.Get("Retry-After"))
	require.Contains(t, body, "0 of 3 offsets")

	failing.Remove()
	eventually(t, "the table is live", func() bool { return g.status("t").Rows == 3 })
	requireRows(g, "1", "2", "3")
}

func TestLeadersMove(t *testing.T) {
	t.Parallel()
	b := newBroker(t, kfake.NumBrokers(3))
	b.topic("t", 1, nil)
	g := newGateway(t, b, "")
	for n := 1; n <= 6; n++ {
		b.reconnect()
		b.numbered("t", n, n)
		require.NoError(t, b.MoveTopicPartition("t", 0, int32(n%3)))
		require.Len(t, g.rows("live.t"), n)
	}
}

func TestCompactionAndTransactionsRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.numbered("t", 1, 1)
	g := newGateway(t, b, "")
	requireRows(g, "1")
	g.stop()

	for range 3 {
		b.numbered("t", 1, 2)
	}
	aborting := b.client(kgo.TransactionalID("aborting"))
	require.NoError(t, aborting.BeginTransaction())
	require.NoError(t, aborting.ProduceSync(t.Context(), record("t", "3", `{"n": 3}`)).FirstErr())
	require.NoError(t, aborting.EndTransaction(t.Context(), kgo.TryAbort))
	b.Compact()
	g.start()
	requireRows(g, "1", "2")
	require.Len(t, g.rows("log.t"), 3, "compaction should have left two of the six records")
	s := g.status("t")
	require.Empty(t, s.Warnings)
	require.False(t, s.Incomplete)
}

func TestDamagedChunkIsNamed(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	for _, topic := range []string{"t", "other"} {
		b.topic(topic, 1, compacted)
		b.numbered(topic, 1, 2)
	}
	g := newGateway(t, b, "")
	requireRows(g, "1", "2")
	g.stop()
	chunks, _ := filepath.Glob(g.path("data", "tables", "t", "*.journal")) // a small chunk is in the journal
	contents, err := os.ReadFile(chunks[0])
	require.NoError(t, err)
	contents[bytes.Index(contents, []byte("PAR1"))+10] ^= 1
	require.NoError(t, os.WriteFile(chunks[0], contents, 0o600))

	g.start()
	require.Contains(t, g.await("t", status.Damaged).Message, chunks[0])
	out, code := g.run("verify", "t")
	require.Equal(t, 1, code)
	require.Contains(t, out, chunks[0])
	require.Len(t, g.rows("live.other"), 2)

	g.mustRun("rebuild", "t")
	requireRows(g, "1", "2")
	g.mustRun("verify", "t")
}

func TestVerifyFindsWhatDiffersFromKafka(t *testing.T) {
	t.Parallel()
	// Two brokers with one topic id and different records stand for a table that went wrong.
	dir, saved := t.TempDir(), filepath.Join(t.TempDir(), "saved")
	options := durable(t, dir)
	b := newBroker(t, options...)
	b.topic("t", 1, compacted)
	b.Close()
	require.NoError(t, os.CopyFS(saved, os.DirFS(dir)))
	write := func(b *broker, pairs ...string) {
		for i := 0; i < len(pairs); i += 2 {
			r := record("t", pairs[i], pairs[i+1])
			r.Timestamp = time.UnixMilli(1_700_000_000_000)
			b.produce(r)
		}
	}
	b = newBroker(t, options...)
	write(b, "same", `{"n": 0}`, "changed", `{"n": 1}`, "old", `{"n": 2}`, "x", `{"n": 3}`, "y", `{"n": 4}`)
	g := newGateway(t, b, "")
	require.Contains(t, g.mustRun("verify", "t"), "read 5 records, and compared 5 rows")
	g.stop()

	b.Close()
	write(newBroker(t, append(options, kfake.DataDir(saved))...),
		"same", `{"n": 0}`, "changed", `{"n": 9}`, "old", `{"n": 2}`, "old", `{"n": 3}`, "missing", `{"n": 4}`)
	g.start()
	out, code := g.run("verify", "t")
	require.Equal(t, 1, code)
	require.Contains(t, out, "3 differences")
	require.Contains(t, out, "the row from offset 1 of partition 0 is not what that record holds")
	require.Contains(t, out, "the row from offset 2 of partition 0 should have given way to the record at offset 3")
	require.Contains(t, out, "the record at offset 4 of partition 0 has no row")
}
