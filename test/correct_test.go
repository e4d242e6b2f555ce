package test

import (
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/status"
)

// restartWith starts the gateway again under another config file.
func (g *gateway) restartWith(config string) {
	g.t.Helper()
	g.stop()
	g.configure(config)
	g.start()
}

// forget has Kafka drop every record that table t has read.
func (g *gateway) forget(b *broker) {
	g.t.Helper()
	g.load("live.t")
	b.expire("t", g.status("t").Offsets)
}

func (g *gateway) dryRun(name string) (report status.Correction) {
	g.t.Helper()
	code, body := g.post("/api/v1/tables/"+name+"/rebuild?from=stored&dry_run", "")
	require.Equal(g.t, http.StatusOK, code, body)
	require.NoError(g.t, json.Unmarshal([]byte(body), &report))
	return report
}

func (g *gateway) refuses(want string, args ...string) {
	g.t.Helper()
	out, code := g.run(args...)
	require.NotZero(g.t, code, out)
	require.Contains(g.t, out, want)
}

func TestATypeIsCorrectedAfterKafkaHasDroppedTheRecords(t *testing.T) {
	t.Parallel()
	b, lake := newBroker(t), newLake(t)
	b.topic("t", 1, nil)
	b.produce(
		record("t", "1", `{"id": 1, "amount": "old", "note": "a"}`), record("t", "1", `{"id": 1, "amount": "1.50", "note": "b"}`),
		record("t", "2", `{"id": 2, "amount": "n/a", "note": "c", "at": "2026-01-02T03:04:05Z"}`),
		record("t", "3", `{"id": 3, "note": "d"}`), record("t", "4", `{"id": 4, "amount": "7"}`), record("t", "4", ""))
	const before = "tables: {t: {mode: keyed, columns: {at: timestamptz"
	g := newGateway(t, b, before+"}}}", lake.flag())
	g.forget(b)
	noteID := fieldID(t, g, "note")
	require.Contains(t, g.mustRun("rebuild", "t", "--from", "stored"), "under the gateway's settings already")

	g.restartWith(before + `, amount: "decimal(9,2)"}}}`)
	require.Contains(t, g.await("t", status.Settings).Message, "frazil rebuild t --from stored")
	was := g.status("t")
	out := g.mustRun("rebuild", "t", "--from", "stored", "--dry-run")
	require.Contains(t, out, "column amount changes from string to decimal(9,2)")
	require.Contains(t, out, "from offset 2 of partition 0: field \"amount\"")
	require.NotContains(t, out, "n/a")
	require.Equal(t, was.Snapshot, g.status("t").Snapshot)

	g.mustRun("rebuild", "t", "--from", "stored")
	require.Equal(t, was.Offsets, g.status("t").Offsets)
	require.Equal(t, noteID, fieldID(t, g, "note"))
	require.Equal(t, []string{"1", "3"}, values(g.scan(lake.load(t, "live/t")), "id"))
	b.produce(record("t", "3", `{"id": 3, "amount": 2}`))
	for range 2 {
		require.Equal(t, `[[1,"1.50","b"],[3,"2.00",null]]`, g.sql("select id, amount::text, note from t order by id"))
		require.Equal(t, `[[0,"old",null],[2,"n/a","2026-01-02T03:04:05.000000Z"]]`,
			g.sql("select _kafka_offset, decode(value) ->> 'amount', decode(value) ->> 'at' from rejected.t order by 1"))
		require.Equal(t, "[[5,1]]", g.sql("select (from log.t select count(*)), (from deleted.t select count(*))"))
		g.mustRun("verify", "t")
		g.kill()
		g.start()
	}

	// The row that did not convert comes back once its column can hold it. Its earlier version does not.
	g.restartWith(before + ", amount: string}}}")
	g.mustRun("rebuild", "t", "--from", "stored")
	out = g.mustRun("retry", "t")
	require.Contains(t, out, "accepted 1 of 2 rejects")
	require.Contains(t, out, "earlier version")
	require.Equal(t, `[[1,"1.5",null],[2,"n/a",2026],[3,"2",null]]`,
		g.sql(`select id, amount, year("at") from t order by id`))
	b.produce(record("t", "2", ""))
	require.Equal(t, "[[2]]", g.sql("select count(*) from t"))
}

func fieldID(t *testing.T, g *gateway, name string) int {
	field, ok := g.load("live.t").Schema().FindFieldByName(name)
	require.True(t, ok)
	return field.ID
}

// A table that is corrected must be the one that its records would have given, and go on like it.
func TestACorrectedTableIsTheOneThatItsRecordsGive(t *testing.T) {
	t.Parallel()
	cases := map[string][2]string{
		"types":      {"mode: keyed", `mode: keyed, columns: {version: string, doc: json, day: date, tags: map}`},
		"key":        {"mode: keyed", "key: [id]"},
		"key_type":   {"key: [id]", "key: [id], columns: {id: string}"},
		"order":      {"mode: keyed", "mode: keyed, order_by: version"},
		"no_order":   {"mode: keyed, order_by: version", "mode: keyed"},
		"to_append":  {"mode: keyed", "mode: append"},
		"to_keyed":   {"mode: append", "mode: keyed, order_by: version"},
		"first_mask": {"mode: keyed", "mode: keyed, mask: {day: hash, tags.b: drop, doc: drop}"},
		"more_masks": {"mode: keyed, mask: {day: hash}", "key: [id], mask: {day: hash, version: hash, tags.a: hash}"},
	}
	b, random := newBroker(t), rand.New(rand.NewPCG(1, 2))
	before, after := "mask_key: 0123456789abcdef\ntables:\n", "mask_key: 0123456789abcdef\ntables:\n"
	for name, settings := range cases {
		b.topic(name, 2, nil)
		b.topic(name+"_fresh", 2, nil)
		fresh := fmt.Sprintf("  %s_fresh: {%s}\n", name, settings[1])
		before += fmt.Sprintf("  %s: {%s}\n", name, settings[0]) + fresh
		after += fmt.Sprintf("  %s: {%s}\n", name, settings[1]) + fresh
	}
	write := func() {
		var records []*kgo.Record
		for range 150 {
			id, value := random.IntN(40), ""
			if random.IntN(5) > 0 {
				value = fmt.Sprintf(`{"id": %d, "version": %d, "day": "2026-03-%02d", "doc": "{\"x\": [%d]}", "tags": {"a": %d, "b": 1}}`,
					id, random.IntN(9), 1+random.IntN(28), random.IntN(9), random.IntN(9))
			}
			for name := range cases {
				for _, topic := range []string{name, name + "_fresh"} {
					r := record(topic, fmt.Sprintf(`{"id": %d}`, id), value)
					r.Partition = int32(id % 2)
					records = append(records, r)
				}
			}
		}
		b.produce(records...)
	}
	write()
	g := newGateway(t, b, before)
	for name := range cases {
		g.load("live." + name)
	}
	g.restartWith(after)
	compare := func(name string) {
		for _, namespace := range []string{"live", "deleted", "log"} {
			query := "select * exclude (_seq, _kafka_timestamp) from %s.%s order by _kafka_partition, _kafka_offset"
			want := g.sql(fmt.Sprintf(query, namespace, name+"_fresh"))
			require.Equal(t, want, g.sql(fmt.Sprintf(query, namespace, name)), "%s.%s", namespace, name)
			require.True(t, len(want) > 100 || namespace == "deleted")
		}
	}
	for name := range cases {
		report := g.dryRun(name)
		g.mustRun("rebuild", name, "--from", "stored", fmt.Sprint("--force=", name == "to_keyed"))
		require.Equal(t, report.RowsAfter, g.status(name).Rows, name)
		compare(name)
	}
	write()
	for name := range cases {
		compare(name)
		g.mustRun("verify", name)
	}
}

func TestACorrectionThatLosesRowsNeedsForce(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "1", `{"id": 1, "city": "Oslo", "n": "x"}`), record("t", "2", `{"id": 2, "city": "Oslo", "n": "2"}`),
		record("t", "3", `{"id": 3, "city": "Lima", "n": "y", "share": 0.5}`), record("t", "4", `{"id": 4}`))
	g := newGateway(t, b, "tables: {t: {key: [id]}}")
	g.forget(b)

	for settings, want := range map[string]string{
		"mode: keyed":                 "the records' own keys were not stored",
		"key: [citty]":                "Did you mean city?",
		"key: [share]":                "set its type in columns",
		"key: [id], merge: partial":   "merge: it is partial",
		"key: [city]":                 "1 row would be merged away",
		"key: [id], explode: options": "explode",
	} {
		g.restartWith("tables: {t: {" + settings + "}}")
		g.refuses(want, "rebuild", "t", "--from", "stored")
		require.Equal(t, int64(4), g.await("t", status.Settings).Rows)
	}

	g.restartWith("tables: {t: {key: [city]}}")
	require.Contains(t, g.mustRun("rebuild", "t", "--from", "stored", "--dry-run"), "It needs --force")
	g.mustRun("rebuild", "t", "--from", "stored", "--force")
	require.Equal(t, "[[2],[3]]", g.sql("select id from t order by id"))
	require.Equal(t, "[[3]]", g.sql("select _kafka_offset from rejected.t"))
	require.Contains(t, g.mustRun("get", "t", "Oslo"), `"id":2`)

	g.restartWith("mask_key: 0123456789abcdef\ntables: {t: {key: [city], mask: {id: hash}, columns: {\"n\": long}}}")
	g.refuses("1 row would not convert, and the reject of a masked table keeps no values", "rebuild", "t", "--from", "stored")
}

func TestANewMaskScrubsEveryFileAndHashesNothingTwice(t *testing.T) {
	t.Parallel()
	b, lake := newBroker(t), newLake(t)
	b.topic("t", 1, nil)
	writePrivate(b)
	const common = "mask_key: 0123456789abcdef\nlake_views: [log, deleted, rejected]\n"
	g := newGateway(t, b, common+"tables: {t: {mode: keyed}}", lake.flag())
	g.forget(b)
	g.mustRun("roll", "t")
	require.True(t, g.holdsPrivate() && lake.holds(private))

	g.restartWith(common + "tables: {t: {mode: keyed, mask: {email: hash, note: drop}}}")
	g.mustRun("rebuild", "t", "--from", "stored")
	require.False(t, g.holdsPrivate())
	require.False(t, lake.holds(private))
	const sum = "4624055dbf2fe99933fb11cc1c00cc04bd8b2503a861163c08779082d6bb53b9" // as in TestMaskedValuesReachNoFile
	requireColumns(t, g.rows("live.t"), "n email note _kafka_key _kafka_headers", `[1,"`+sum+`",null,"`+sum+`",[]]`)
	requireColumns(t, g.rows("rejected.t"), "key value _kafka_key _kafka_offset", `[null,null,"`+sum+`",1]`)
	g.refuses("is masked", "retry", "t")

	for _, change := range [][2]string{
		{common + "tables: {t: {mode: keyed, mask: {note: drop}}}", `"email" was set to hash`},
		{common + "tables: {t: {mode: keyed}}", "the values that it hid are not stored"},
		{common + "tables: {t: {mode: keyed, mask: {email: hash, note: hash}}}", `"note" was set to drop`},
		{common + "tables: {t: {key: [email], mask: {email: hash, note: drop}}}", "email is stored masked"},
		{"mask_key: fedcba9876543210\ntables: {t: {mode: keyed, mask: {email: hash, note: drop}}}", "mask_key: it has changed"},
	} {
		g.restartWith(change[0])
		g.refuses(change[1], "rebuild", "t", "--from", "stored", "--force")
	}

	g.restartWith(common + `tables: {t: {mode: keyed, mask: {email: hash, note: drop, "n": drop}}}`)
	g.mustRun("rebuild", "t", "--from", "stored")
	requireColumns(t, g.rows("live.t"), "n email _kafka_key", `[null,"`+sum+`","`+sum+`"]`)
	b.produce(record("t", private, ""))
	require.Empty(t, g.rows("live.t"))
}

func TestARebuildFromStoredRowsResumesAfterACrashThroughTheLake(t *testing.T) {
	t.Parallel()
	b, lake := newBroker(t), newLake(t)
	b.topic("t", 1, nil)
	// Each commit is less than half of the one before, so none are merged and the table has several chunks.
	const config = "cache_size: 512KiB\nhistory: 1s\ntables: {t: {mode: append"
	g := newGateway(t, b, config+"}}", lake.flag())
	const rows = 30_000
	for from, size := 0, rows/2; from < rows; from, size = from+size, max(size*2/5, 2500) {
		var records []*kgo.Record
		for n := from; n < min(from+size, rows); n++ {
			records = append(records, record("t", "", fmt.Sprintf(`{"n": "%d", "noise": "%x"}`, n, sha512.Sum512(fmt.Append(nil, n)))))
		}
		b.produce(records...)
		g.mustRun("roll", "t")
	}
	g.forget(b)
	g.restartWith(config + `, columns: {"n": long}}}`)

	go func() { _, _ = g.run("rebuild", "t", "--from", "stored") }()
	eventually(t, "the rebuild has begun", func() bool {
		requests, _ := filepath.Glob(g.path("data", "tables", "t", "rebuild.json"))
		return len(requests) > 0 || g.status("t").State == status.Live
	})
	g.kill()
	g.start()
	eventually(t, "the table is live", func() bool { return g.status("t").State == status.Live })
	require.Equal(t, fmt.Sprintf("[[%d,%d]]", rows, rows*(rows-1)/2), g.sql(`select count(*), sum(n)::bigint from t`))
	leftovers, _ := filepath.Glob(g.path("data", "tables", "t", "*.copy"))
	require.Empty(t, leftovers)
	g.mustRun("verify", "t")

	// What was moved to the lake on the way is there for a gateway with an empty disk.
	g.mustRun("roll", "t")
	g.stop()
	restored := newGateway(t, b, config+`, columns: {"n": long}}}`, lake.flag())
	require.Equal(t, fmt.Sprintf("[[%d]]", rows*(rows-1)/2), restored.sql(`select sum(n)::bigint from t`))
}

func TestATableThatANewMaskHidesStaysWithinTheCache(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	var records []*kgo.Record
	for n := range 10_000 {
		records = append(records, record("t", "", fmt.Sprintf(`{"noise": "%x"}`, sha512.Sum512(fmt.Append(nil, n)))))
	}
	b.produce(records...)
	const config = "history: 1s\ntables: {t: {mode: append"
	g := newGateway(t, b, config+"}}", newLake(t).flag())
	g.mustRun("roll", "t")
	localBytes := func() int64 { return sizeOfAll(g.path("data", "tables", "t", "*.parquet")) }
	require.Positive(t, localBytes())

	g.restartWith("cache_size: 0\n" + config + ", mask: {noise: drop}, mask_key: 0123456789abcdef}}")
	g.await("t", status.Settings)
	eventually(t, "the chunks are evicted", func() bool { return localBytes() == 0 })
}

func TestCorrectionsNeedAdminAndWorkFromAnyNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.broker.produce(record("t0", "1", `{"n": "1"}`), record("t0", "2", `{"n": "x"}`))
	const access = "auth: {clients: [{id: ana, secret: s3cret, read: ['*']}, {id: ops, secret: s3cret, admin: true, read: ['*']}]}\n"
	first, second := c.add(""), c.add("")
	c.settle(first, 2)
	first.load("live.t0")
	for _, g := range c.all {
		g.configure(access + `tables: {t0: {columns: {"n": long}}}`)
		g.stop()
	}
	first.start()
	second.start()
	as := func(id string, args ...string) []string {
		return append(args, "--client-id", id, "--client-secret", "s3cret")
	}
	for _, g := range c.all {
		g.refuses("admin", as("ana", "rebuild", "t0", "--from", "stored", "--dry-run")...)
		g.refuses("admin", as("ana", "retry", "t0")...)
		require.Contains(t, g.mustRun(as("ops", "rebuild", "t0", "--from", "stored", "--dry-run")...), "from string to long")
	}
	second.mustRun(as("ops", "rebuild", "t0", "--from", "stored")...)
	for _, g := range c.all {
		require.Contains(t, g.mustRun(as("ops", "retry", "t0")...), "accepted 0 of 1 reject")
		require.Contains(t, g.mustRun(as("ops", "sql", "select sum(n) from t0", "--csv")...), "\n1\n")
	}
	log := first.log() + second.log()
	require.Regexp(t, `event=rebuild caller=ops .*table=t0 with_from=stored with_dry_run=false`, log)
	require.Regexp(t, `event=retry caller=ops .*table=t0`, log)
}
