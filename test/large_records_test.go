package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
)

// produceLarge writes the records to a new topic, each in a batch of its own.
func (b *broker) produceLarge(topic string, records ...*kgo.Record) {
	b.t.Helper()
	const maxBytes = 32 << 20
	b.topic(topic, 1, map[string]string{"max.message.bytes": fmt.Sprint(maxBytes)})
	producer := b.client(kgo.ProducerBatchMaxBytes(maxBytes))
	for _, r := range records {
		require.NoError(b.t, producer.ProduceSync(b.t.Context(), r).FirstErr())
	}
}

func listOfOnes(n int) string { return `{"l":[` + strings.Repeat("1,", n-1) + `1]}` }

func TestARecordTooLargeForMemoryLimitIsAReject(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.produceLarge("t",
		record("t", "", listOfOnes(3)), record("t", "", listOfOnes(7_000_000)), record("t", "", listOfOnes(1_900_000)),
		record("t", "", listOfOnes(150_000)), record("t", "", `{"s":"`+strings.Repeat("x", 4_000_000)+`"}`))
	g := newGateway(t, b, "", "--memory-limit", "128MiB")
	require.Len(t, g.rows("live.t"), 3)
	g.requireLittleMemory("large records")
	reasons := values(g.rows("rejected.t"), "reason")
	require.Len(t, reasons, 2)
	for _, reason := range reasons {
		require.Contains(t, reason, "memory_limit")
	}
	g.mustRun("verify", "t")
}

func TestSmallRecordsThatExpandStayWithinMemoryLimit(t *testing.T) {
	t.Parallel()
	registry := &confluenttest.Registry{}
	symbol := strings.Repeat("x", 200_000)
	registry.Add(confluenttest.Entry{Subject: "t-value", ID: 1, Schema: sr.Schema{
		Schema: `{"type":"enum","name":"E","symbols":["` + symbol + `"]}`,
	}})
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)
	b := newBroker(t)
	b.topic("t", 1, nil)
	records := make([]*kgo.Record, 3000) // 18 KB, and 600 MB as rows
	for i := range records {
		records[i] = record("t", "", framedNumber(1, 0))
	}
	b.produce(records...)
	g := newGateway(t, b, "", "--memory-limit", "128MiB", "--schema-registry", server.URL)
	eventually(t, "every record is a row", func() bool {
		snapshot := g.load("live.t").CurrentSnapshot()
		return snapshot != nil && snapshot.Summary.Properties["total-records"] == fmt.Sprint(len(records))
	})
	g.requireLittleMemory("records that expand")
}

func TestALongStringLoadsAtTheDefaultMemoryLimit(t *testing.T) {
	t.Parallel()
	b, text := newBroker(t), strings.Repeat("x", 15_000_000)
	b.produceLarge("t", record("t", "", `{"s":"`+text+`"}`))
	stored := values(newGateway(t, b, "").rows("live.t"), "s")
	require.True(t, len(stored) == 1 && stored[0] == text)
}

func TestSmallUpdatesOfLargeRowsStayWithinMemoryLimit(t *testing.T) {
	t.Parallel()
	const keys = 200
	b := newBroker(t)
	b.topic("t", 1, nil)
	var updates []*kgo.Record
	for key := range keys {
		b.produce(record("t", fmt.Sprint(key), listOfOnes(30_000))) // 2 MB as a previous row
		updates = append(updates, record("t", fmt.Sprint(key), `{"n":1}`))
	}
	g := newGateway(t, b, "tables: {t: {merge: partial}}", "--memory-limit", "128MiB")
	caughtUp := func() bool {
		response, body := g.get("/v1/namespaces/live/tables/t")
		return response.StatusCode == http.StatusOK && !strings.Contains(body, `"frazil.stale":"true"`)
	}
	eventually(t, "the rows are stored", caughtUp)
	b.produce(updates...)
	eventually(t, "the updates are merged", caughtUp)
	g.requireLittleMemory("small updates of large rows")
	row := g.lookup("t", fmt.Sprintf(`"%d"`, keys-1))[0]
	require.Contains(t, row, `"n":1`)
	require.Greater(t, len(row), 60_000)
}
