package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
)

// The search reads keys without their values, and must encode them as ingest did. If it
// did not, it would miss the reject that replaced the record of row 3, and delete that row.
func TestHealingKnowsEveryKindOfKey(t *testing.T) {
	t.Parallel()
	registry := &confluenttest.Registry{}
	registry.Add(oneField("", "t-key", 1, "id", "int"), oneField("", "t-value", 2, "n", "int"))
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)

	formatted := func(format string) func(int) string { return func(n int) string { return fmt.Sprintf(format, n) } }
	const source = `"source": {"version": "3.0", "connector": %q, "name": "shop", "ts_ms": 1, "db": "shop"}`
	postgres := formatted(`{"op": "c", "after": {"id": %d, "n": %[1]d}, ` + fmt.Sprintf(source, "postgresql") + `}`)
	for name, c := range map[string]struct {
		key, value func(n int) string
		config     string
	}{
		"Avro": {
			key:   func(n int) string { return framedNumber(1, byte(n)) },
			value: func(n int) string { return framedNumber(2, byte(n)) },
		},
		"Debezium in Connect's wrapper": {
			key:   formatted(`{"schema": {"type": "struct", "fields": [{"type": "int32", "field": "id"}]}, "payload": {"id": %d}}`),
			value: postgres,
		},
		"Debezium with a type override on its key": {
			key: formatted(`{"id": %d}`), value: postgres, config: "tables: {t: {columns: {id: string}}}",
		},
		"Debezium with a masked key": {
			key: formatted(`{"id": %d}`), value: postgres, config: "mask_key: 0123456789abcdef\ntables: {t: {mask: {id: hash}}}",
		},
		"MongoDB": {
			key: formatted(`{"id": "{\"$oid\": \"%024d\"}"}`),
			value: formatted(`{"op": "c", "after": "{\"_id\": {\"$oid\": \"%024d\"}, \"n\": %[1]d}", ` +
				fmt.Sprintf(source, "mongodb") + `}`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t)
			b.topic("t", 2, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": fmt.Sprint(tombstoneLife.Milliseconds())})
			write := func(n int, value string) {
				r := record("t", c.key(n), value)
				r.Partition = int32(n % 2)
				b.produce(r)
			}
			for n := 1; n <= 5; n++ {
				write(n, c.value(n))
			}
			g := newGateway(t, b, c.config, "--schema-registry", server.URL)
			requireRows(g, "1", "2", "3", "4", "5")
			g.kill()
			write(4, "")
			write(5, "")
			write(3, "{broken")
			write(8, c.value(8))
			write(9, c.value(9))
			time.Sleep(2 * tombstoneLife)
			b.Compact()
			g.start()
			requireStillMarked(g, "1 of its rows", "1", "2", "3", "8", "9")

			write(3, c.value(3))
			require.Len(t, g.rows("live.t"), 5)
			g.kill()
			g.start()
			requireHealed(g, "1", "2", "3", "8", "9")
		})
	}
}

func TestHealedRowsLeaveStreamsAndFiles(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact")
	b.produce(record("t", "5", fmt.Sprintf(`{"n": 5, "email": %q}`, private)))
	g := newGateway(t, b, "")
	m := g.mirror("t", "columns=n")
	require.Len(t, m.catchUp(), 5)
	g.kill()
	b.deleteUnseen("5")
	g.start()
	requireHealed(g, "1", "2", "3", "4", "9")
	require.ElementsMatch(t, []string{`insert 9 {"n":9}`, `delete 5 {}`}, m.catchUp())

	g.stop()
	require.True(t, g.holdsPrivate())
	g.configure("erase_within: 4s")
	g.start()
	eventually(t, "no file has the row", func() bool { return !g.holdsPrivate() })
}

// The topic is quiet, so no commit follows the restore.
func TestATableThatIsRestoredWithItsMarkHeals(t *testing.T) {
	t.Parallel()
	b, l := forgetful(t, "compact,delete"), newLake(t)
	g := newGateway(t, b, "", l.flag())
	requireRows(g, "1", "2", "3", "4")
	g.kill()
	b.deleteUnseen("2")
	g.start()
	requireStillMarked(g, "cleanup.policy", "1", "2", "3", "4", "9")
	g.mustRun("roll", "t")
	g.kill()
	require.NoError(t, os.RemoveAll(g.path("data")))
	b.alter("t", "cleanup.policy", "compact")
	g.start()
	requireHealed(g, "1", "3", "4", "9")
}

func TestATombstoneLifeThatIsShortenedWhileTheGatewayRunsCounts(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.numbered("t", 1, 4)
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3", "4")
	b.keepTombstonesFor(tombstoneLife)
	g.freezeWhile(b, func() { b.deleteUnseen("2", "3") })
	requireHealed(g, "1", "4", "5", "9")
}

// freezeWhile stops the gateway's process for the call. It first writes the row 5,
// which answers the fetch that is under way.
func (g *gateway) freezeWhile(b *broker, do func()) {
	g.t.Helper()
	require.NoError(g.t, g.process.Process.Signal(syscall.SIGSTOP))
	b.numbered("t", 5, 5)
	time.Sleep(500 * time.Millisecond)
	do()
	require.NoError(g.t, g.process.Process.Signal(syscall.SIGCONT))
}

// Some brokers move the start of a log past the offsets that compaction has emptied.
func TestDeletesMissedBelowANewStartMarkTheTable(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact")
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3", "4")
	g.kill()
	for n := 1; n <= 4; n++ {
		b.produce(record("t", fmt.Sprint(n), ""))
	}
	time.Sleep(2 * tombstoneLife)
	require.NoError(t, b.DeleteRecords("t", 0, 8))
	g.start()
	requireStillMarked(g, "4 of its rows", "1", "2", "3", "4")
}

func TestVerifyDoesNotWaitForGoodOnATableThatStops(t *testing.T) {
	t.Parallel()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(registry.Close)
	b := forgetful(t, "compact")
	g := newGateway(t, b, "max_wait: 5s", "--schema-registry", registry.URL)
	eventually(t, "the rows are stored", func() bool { return g.status("t").Rows == 4 })
	g.kill()
	b.deleteUnseen("2")
	b.keepTombstonesFor(24 * time.Hour)
	g.start()
	eventually(t, "the table has caught up", func() bool { return g.status("t").Rows == 5 })

	// As verify begins to read, a record arrives that ingest cannot decode without the registry.
	var once sync.Once
	b.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		if request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset == 0 {
			once.Do(func() { b.SleepControl(func() { b.produce(record("t", "7", framedNumber(2, 7))) }) })
		}
		return nil, nil, false
	})
	out, code := g.run("verify", "t")
	require.NotZero(t, code)
	require.Contains(t, out, "max_wait")
}

func TestAForcedRebuildWithNothingLeftIsMarkedFromItsFirstCommit(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"change events": "", "keyed by a setting": "tables: {t: {mode: keyed}}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, l := newBroker(t), newLake(t)
			b.topic("t", 1, nil)
			b.produce(snapshotEvent(1), snapshotEvent(2), snapshotEvent(3))
			g := newGateway(t, b, config, l.flag())
			g.mustRun("roll", "t")
			require.NoError(t, b.DeleteRecords("t", 0, 3))
			_, body := g.post("/api/v1/tables/t/rebuild?force=true", "")
			var rebuilt struct{ Incomplete bool }
			require.NoError(t, json.Unmarshal([]byte(body), &rebuilt))
			require.True(t, rebuilt.Incomplete, body)
			requireLostBeginning(g)
			g.mustRun("roll", "t")
			require.Equal(t, "true", l.load(t, "live/t").Properties()["frazil.incomplete"])
		})
	}
}
