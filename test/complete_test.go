package test

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/status"
)

const tombstoneLife = 300 * time.Millisecond

// forgetful returns a broker whose topic t keeps tombstones only for tombstoneLife.
// It holds the rows 1 to 4, which have those numbers as their keys.
func forgetful(t *testing.T, policy string) *broker {
	b := newBroker(t)
	b.topic("t", 1, map[string]string{"cleanup.policy": policy, "delete.retention.ms": fmt.Sprint(tombstoneLife.Milliseconds())})
	b.numbered("t", 1, 4)
	return b
}

func (b *broker) keepTombstonesFor(life time.Duration) {
	b.t.Helper()
	b.alter("t", "delete.retention.ms", fmt.Sprint(life.Milliseconds()))
}

// deleteUnseen deletes keys, and returns once compaction has removed their records
// and their tombstones. It adds the row 9, since the newest batch is never compacted.
func (b *broker) deleteUnseen(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		b.produce(record("t", key, ""))
	}
	b.numbered("t", 9, 9)
	time.Sleep(2 * tombstoneLife)
	b.Compact()
}

func (g *gateway) incomplete() bool {
	return g.load("live.t").Properties()["frazil.incomplete"] == "true"
}

// requireHealed waits until the mark is gone, and checks that no load before
// that had wrong rows without it.
func requireHealed(g *gateway, rows ...string) {
	g.t.Helper()
	eventually(g.t, "the table has healed", func() bool {
		loaded := g.load("live.t")
		if stale(loaded) || loaded.Properties()["frazil.incomplete"] == "true" {
			return false
		}
		require.ElementsMatch(g.t, rows, values(g.scan(loaded), "n"))
		return true
	})
	g.mustRun("verify", "t")
	require.False(g.t, g.status("t").Incomplete)
}

// requireStillMarked waits until the table has given up healing for the reason.
func requireStillMarked(g *gateway, reason string, rows ...string) {
	g.t.Helper()
	require.True(g.t, g.incomplete())
	eventually(g.t, "the status says: "+reason, func() bool {
		return strings.Contains(strings.Join(g.status("t").Gaps, "\n"), reason)
	})
	require.True(g.t, g.incomplete())
	requireRows(g, rows...)
	out, code := g.run("status", "--check")
	require.Equal(g.t, 3, code)
	for _, part := range []string{"delete.retention.ms", "frazil rebuild t", "frazil mark-complete t"} {
		require.Equal(g.t, 1, strings.Count(out, part), out)
	}
}

func TestDeletesMissedWhileStoppedAreFound(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"plain":  "",
		"masked": "mask_key: 0123456789abcdef\ntables: {t: {mask: {_kafka_key: hash}}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := forgetful(t, "compact")
			g := newGateway(t, b, config)
			requireRows(g, "1", "2", "3", "4")
			g.kill()
			b.deleteUnseen("2", "3")
			g.start()
			requireHealed(g, "1", "4", "9")
			g.mustRun("status", "--check")
			require.Len(t, g.rows("deleted.t"), 2, "streams and the deleted namespace must learn of them too")

			g.kill()
			b.numbered("t", 2, 2)
			g.start()
			requireHealed(g, "1", "2", "4", "9")
		})
	}
}

func TestDeletesMissedWhileFrozenAreFound(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact")
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3", "4")
	g.freezeWhile(b, func() { b.deleteUnseen("2", "3") })
	requireHealed(g, "1", "4", "5", "9")
}

func TestDeletesMissedInMidBackfillAreFound(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact")
	// The second partition never answers, so the table cannot catch up.
	_, err := b.admin.CreatePartitions(t.Context(), 1, "t")
	require.NoError(t, err)
	b.reconnect()
	b.produce(&kgo.Record{Topic: "t", Partition: 1, Key: []byte("7"), Value: []byte(`{"n": 7}`)})
	failing := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Partitions: []int32{1}, Err: kerr.KafkaStorageError, Count: -1})
	g := newGateway(t, b, "")
	eventually(t, "half of the topic is stored", func() bool { return g.status("t").Rows == 4 })
	g.kill()
	failing.Remove()
	b.deleteUnseen("2", "3")
	g.start()
	requireHealed(g, "1", "4", "7", "9")
}

func TestDeletesMissedBeforeARestoreAreFound(t *testing.T) {
	t.Parallel()
	b, l := forgetful(t, "compact"), newLake(t)
	g := newGateway(t, b, "", l.flag())
	g.mustRun("roll", "t")
	g.kill()
	require.NoError(t, os.RemoveAll(g.path("data")))
	b.deleteUnseen("2", "3")
	g.start()
	requireHealed(g, "1", "4", "9")
	g.mustRun("roll", "t")
	require.Len(t, g.scan(l.load(t, "live/t")), 3)
}

func TestABackupIsAsOldAsItsLastCommit(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact")
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3", "4")
	dir, backup := g.path("data", "tables", "t"), g.path("backup")
	require.NoError(t, os.CopyFS(backup, os.DirFS(dir)))
	b.deleteUnseen("2")
	requireHealed(g, "1", "3", "4", "9")
	g.stop()
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.Rename(backup, dir))
	g.start()
	requireHealed(g, "1", "3", "4", "9")
}

func TestMissedDeletesStayMarkedUnlessHealingIsCertain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		policy, config string
		meanwhile      func(*broker)
		reason         string
		rows           []string
	}{
		"retention may have taken the record": {
			policy: "compact,delete", reason: "cleanup.policy", rows: []string{"1", "2", "3", "4", "9"},
		},
		"the key is not the record's": {
			policy: "compact", config: "tables: {t: {key: [n]}}", reason: "the setting key", rows: []string{"1", "2", "3", "4", "9"},
		},
		"a reject replaced the record": {
			policy: "compact", meanwhile: func(b *broker) { b.produce(record("t", "3", "{broken")) },
			reason: "1 of its rows", rows: []string{"1", "3", "4", "9"},
		},
		"a reject too large to read replaced the record": {
			policy: "compact", config: "max_record_bytes: 100",
			meanwhile: func(b *broker) { b.produce(record("t", "3", strings.Repeat(" ", 200))) },
			reason:    "1 of its rows", rows: []string{"1", "3", "4", "9"},
		},
		"a loser replaced the record": {
			policy: "compact", config: "tables: {t: {order_by: n}}", meanwhile: func(b *broker) { b.produce(record("t", "3", `{"n": 0}`)) },
			reason: "1 of its rows", rows: []string{"1", "3", "4", "9"},
		},
		"the row is from before the log's start": {
			policy: "compact", meanwhile: func(b *broker) { require.NoError(b.t, b.DeleteRecords("t", 0, 2)) },
			reason: "2 of its rows", rows: []string{"1", "2", "3", "4", "9"},
		},
		"a row is made of several records": {
			policy: "compact", config: "tables: {t: {merge: partial}}", reason: "merge rule", rows: []string{"1", "3", "4", "9"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := forgetful(t, c.policy)
			g := newGateway(t, b, c.config)
			requireRows(g, "1", "2", "3", "4")
			g.kill()
			if c.meanwhile != nil {
				c.meanwhile(b)
			}
			b.deleteUnseen("2")
			g.start()
			requireStillMarked(g, c.reason, c.rows...)
			g.kill()
			g.start()
			require.True(t, g.incomplete())

			require.Contains(t, g.mustRun("mark-complete", "t"), "t is marked complete")
			require.False(t, g.incomplete())
		})
	}
}

func TestVerifyFindsMissedDeletes(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact")
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3", "4")
	g.kill()
	b.deleteUnseen("2", "3")
	b.keepTombstonesFor(24 * time.Hour) // so that nothing tells of the danger
	g.start()
	requireRows(g, "1", "2", "3", "4", "9")

	out, code := g.run("verify", "t")
	require.Equal(t, 1, code)
	require.Contains(t, out, "2 differences")
	require.Contains(t, out, "the row from offset 1 of partition 0 has been deleted")
	requireHealed(g, "1", "4", "9")
}

func TestVerifyFailsATableThatMayHaveMissedDeletes(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact")
	g := newGateway(t, b, "tables: {t: {key: [n]}}")
	requireRows(g, "1", "2", "3", "4")
	g.kill()
	b.deleteUnseen("2")
	g.start()
	out, code := g.run("verify", "t")
	require.Equal(t, 1, code)
	require.Contains(t, out, "the row from offset 1 of partition 0 may have been deleted")
}

// Compaction may remove a key's record, in favour of a newer one, while the table looks for it.
func TestHealingSparesKeysThatAreWrittenMeanwhile(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact")
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3", "4")
	g.kill()
	b.deleteUnseen("2")
	var scans atomic.Int32
	b.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		if topics := request.(*kmsg.FetchRequest).Topics; topics[0].Partitions[0].FetchOffset == 0 && scans.Add(1) == 1 {
			b.SleepControl(func() {
				b.produce(record("t", "3", `{"n": 33}`))
				b.produce(record("t", "4", "{broken"))
				b.numbered("t", 9, 9)
				b.Compact()
			})
		}
		return nil, nil, false
	})
	g.start()
	requireStillMarked(g, "1 of its rows", "1", "33", "4", "9")
}

func TestATableThatKeepsUpIsNeverMarked(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact,delete") // so that a mark would stay
	g := newGateway(t, b, "")
	for n := 5; n <= 8; n++ {
		require.Len(t, g.rows("live.t"), n-1)
		time.Sleep(2 * tombstoneLife)
		b.Compact()
		b.numbered("t", n, n)
	}
	require.Len(t, g.rows("live.t"), 8)
	g.stop()
	time.Sleep(2 * tombstoneLife) // with nothing written meanwhile
	g.start()
	require.Len(t, g.rows("live.t"), 8)
	require.False(t, g.incomplete())
}

func snapshotEvent(id int) *kgo.Record {
	const source = `{"version": "3.0", "connector": "postgresql", "name": "shop", "ts_ms": 1, "db": "shop"}`
	return record("t", fmt.Sprintf(`{"n": %d}`, id), fmt.Sprintf(`{"op": "r", "after": {"n": %d}, "source": %s}`, id, source))
}

func requireLostBeginning(g *gateway, rows ...string) {
	g.t.Helper()
	requireRows(g, rows...)
	require.True(g.t, g.incomplete())
	require.True(g.t, g.status("t").Incomplete)
	out, code := g.run("status", "--check")
	require.Equal(g.t, 3, code)
	for _, part := range []string{"first 3 offsets", "snapshot", "frazil mark-complete t"} {
		require.Contains(g.t, out, part)
	}
}

func TestALostBeginningIsIncomplete(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLake(t)
	b.topic("t", 1, nil)
	for id := 1; id <= 5; id++ {
		b.produce(snapshotEvent(id))
	}
	require.NoError(t, b.DeleteRecords("t", 0, 3))
	g := newGateway(t, b, "", l.flag())
	requireLostBeginning(g, "4", "5")
	g.mustRun("verify", "t")
	g.mustRun("roll", "t")
	require.Equal(t, "true", l.load(t, "live/t").Properties()["frazil.incomplete"])
	g.kill()
	require.NoError(t, os.RemoveAll(g.path("data")))
	g.start()
	requireLostBeginning(g, "4", "5")

	b.produce(snapshotEvent(1), snapshotEvent(2), snapshotEvent(3))
	g.mustRun("roll", "t")
	require.Contains(t, g.mustRun("mark-complete", "t")+g.mustRun("status"), "behind", "the cold table still has the mark")
	g.mustRun("roll", "t")
	require.NotContains(t, l.load(t, "live/t").Properties(), "frazil.incomplete")
	g.kill()
	g.start()
	require.Len(t, g.rows("live.t"), 5)
	require.False(t, g.incomplete())
	out, code := g.run("mark-complete", "t")
	require.Equal(t, 1, code)
	require.Contains(t, out, "not marked incomplete")
}

func TestAForcedRebuildLosesTheBeginning(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLake(t)
	b.topic("t", 1, nil)
	for id := 1; id <= 5; id++ {
		b.produce(snapshotEvent(id))
	}
	g := newGateway(t, b, "", l.flag())
	g.mustRun("roll", "t")
	require.NoError(t, b.DeleteRecords("t", 0, 3))
	require.False(t, g.incomplete(), "rows outlive Kafka's retention")

	out, _ := g.run("rebuild", "t")
	require.Contains(t, out, "from the lake too")
	g.mustRun("rebuild", "t", "--force")
	requireLostBeginning(g, "4", "5")
	g.mustRun("roll", "t")
	require.Equal(t, "true", l.load(t, "live/t").Properties()["frazil.incomplete"])
}

func TestOnlyAKeyedTableLosesItsBeginning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		topic      map[string]string
		config     string
		dropped    int64
		incomplete bool
	}{
		"append":                      {dropped: 3},
		"append, and nothing is left": {dropped: 5},
		"keyed":                       {config: "tables: {t: {mode: keyed}}", dropped: 3, incomplete: true},
		"keyed, and nothing is left":  {config: "tables: {t: {key: [n]}}", dropped: 5, incomplete: true},
		"compacted with retention":    {topic: map[string]string{"cleanup.policy": "compact,delete"}, dropped: 3, incomplete: true},
		"only compacted":              {topic: compacted, dropped: 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t)
			b.topic("t", 1, c.topic)
			b.numbered("t", 1, 5)
			require.NoError(t, b.DeleteRecords("t", 0, c.dropped))
			g := newGateway(t, b, c.config)
			require.Len(t, g.rows("live.t"), int(5-c.dropped))
			require.Equal(t, c.incomplete, g.incomplete())
		})
	}
}

// Nothing shows that an empty topic held change events until the next one arrives.
func TestALostBeginningIsMarkedWithTheFirstEvent(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(snapshotEvent(1), snapshotEvent(2), snapshotEvent(3))
	require.NoError(t, b.DeleteRecords("t", 0, 3))
	g := newGateway(t, b, "")
	requireRows(g)
	g.kill()
	g.start()
	b.produce(snapshotEvent(4))
	requireLostBeginning(g, "4")
}

func TestMarkCompleteDoesNotPassOverAGap(t *testing.T) {
	t.Parallel()
	g := gapped(t)
	out, code := g.run("mark-complete", "t")
	require.Equal(t, 1, code)
	require.Contains(t, out, "frazil accept-gap t")
	g.await("t", status.Gap)

	g.mustRun("accept-gap", "t")
	g.mustRun("mark-complete", "t")
	requireRows(g, "1", "2", "5")
	require.False(t, g.incomplete())
	out, code = g.run("rebuild", "t")
	require.Equal(t, 1, code, "the rows from before the gap are still the only copy")
	require.Contains(t, out, "before its gap")
}

func TestAnOutageLongerThanTombstonesLastMarksTheTable(t *testing.T) {
	t.Parallel()
	b := forgetful(t, "compact,delete")
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3", "4")
	g.stop()
	b.numbered("t", 5, 5)
	time.Sleep(2 * tombstoneLife)
	g.start()
	require.True(t, g.incomplete())
	require.Contains(t, g.warnings("t"), "delete.retention.ms")

	g.mustRun("accept-gap", "t")
	require.Empty(t, g.warnings("t"))
	require.True(t, g.incomplete())
}
