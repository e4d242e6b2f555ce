package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

const maskSecret = "mask_key: 0123456789abcdef\n"

func TestACorrectionRefusesKeysThatRecordsWouldNotMatch(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	cases := map[string][3]string{
		"nested":   {"mode: keyed", "key: [ref]", "ref is stored as a struct"},
		"fraction": {"mode: keyed", "key: [share], columns: {share: string}", "how its records write it"},
		"time": {
			`key: [at], columns: {at: "timestamp(millis)"}`, "key: [at], columns: {at: long}", "how its records write it",
		},
		"source": {
			"key_source: [server_id]", "key_source: [server_id], columns: {_source_server_id: string}",
			"_source_server_id is a part of each key",
		},
		"detour": {"key: [id]", "mode: append", ""},
	}
	var before, after []string
	for name, c := range cases {
		b.topic(name, 1, nil)
		b.produce(record(name, `{"k": "a"}`, `{"before": null, "op": "c", "source": {"connector": "mysql", "table": "t", "server_id": 7},
			"after": {"id": 1, "ref": {"a": 1, "b": null}, "share": 1.10, "at": 1700000000000}}`))
		before, after = append(before, name, c[0]), append(after, name, c[1])
	}
	g := newGateway(t, b, tableEntries(before...))
	for name := range cases {
		require.Len(t, g.rows("live."+name), 1, name)
	}
	g.reloadWith(tableEntries(after...))
	for name, c := range cases {
		if c[2] != "" {
			t.Run(name, func(t *testing.T) {
				out, _ := g.run("rebuild", name, "--from", "stored", "--force")
				require.Contains(t, out, c[2])
			})
		}
	}

	// The rows of an append table keep the keys that they were given.
	g.mustRun("rebuild", "detour", "--from", "stored")
	g.reloadWith(tableEntries("detour", "mode: keyed"))
	g.refuses("the records' own keys were not stored", "rebuild", "detour", "--from", "stored")
	g.reloadWith(tableEntries("detour", "key: [id]"))
	g.mustRun("rebuild", "detour", "--from", "stored")
	require.Equal(t, `[["{\"id\":1}"]]`, g.sql("select _kafka_key from detour"))
}

func TestANewMaskReachesMapsAndText(t *testing.T) {
	t.Parallel()
	const inUsers, inText = `{"users": {"u1": {"email": "` + private + `", "n": 1}}}`, `{"doc": {"email": "` + private + `", "n": 1}}`
	for name, c := range map[string]struct {
		records       []string
		before, after string
		// query gives the hash, if it is not empty.
		query string
	}{
		"a map that was a struct": {
			[]string{inUsers}, "mode: append", "columns: {users: map}, mask: {users.email: hash}",
			"select users['u1'].email from t",
		},
		"text that was a struct": {
			[]string{inText, `{"doc": 7}`}, "mode: append", "mask: {doc.email: hash}", "select max(doc ->> 'email') from t",
		},
		"text, after a rename": {
			[]string{inText, `{"doc": 7}`}, "mask: {body.email: hash}", "mask: {body.email: hash}, rename: {doc: body}",
			"select max(body ->> 'email') from t",
		},
		"a map's key, after a rename": {
			[]string{`{"doc": {"email": "` + private + `"}}`}, "columns: {doc: map}, mask: {body.email: hash}",
			"columns: {doc: map}, mask: {body.email: hash}, rename: {doc: body}", "select body['email'] from t",
		},
		"a map of numbers, after a rename": {
			[]string{`{"doc": {"pin": 1234, "n": 1}}`}, "columns: {doc: map}, mask: {body.pin: hash}",
			"columns: {doc: map}, mask: {body.pin: hash}, rename: {doc: body}", "select body['pin'] from t",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t)
			b.topic("t", 1, nil)
			for _, value := range c.records {
				b.produce(record("t", "", value))
			}
			g := newGateway(t, b, maskSecret+tableEntries("t", c.before))
			g.load("live.t")
			g.reloadWith(maskSecret + tableEntries("t", c.after))
			if !strings.Contains(c.after, "rename") {
				g.mustRun("rebuild", "t", "--from", "stored")
			}
			stored := g.sql(c.query)
			require.Regexp(t, `^\[\["[0-9a-f]{64}"\]\]$`, stored)
			require.False(t, g.holdsPrivate())

			b.produce(record("t", "", c.records[0]))
			require.Len(t, g.rows("live.t"), len(c.records)+1)
			require.Equal(t, stored, g.sql("select distinct * from ("+c.query+")"), "a record gives the same hash")
		})
	}
}

func TestACorrectionNamesWhatItsSettingsWouldCost(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	names := []string{"wide", "masked", "expiring"}
	for _, name := range names {
		b.topic(name, 1, compacted)
		for n := range 30 {
			b.produce(record(name, fmt.Sprint(n), fmt.Sprintf(`{"doc": "{\"k%d\": 1}", "users": {"u1": {"email": "a"}}}`, n)))
		}
	}
	const common = maskSecret + "max_columns: 20\n"
	g := newGateway(t, b, common+tableEntries("masked", "mask: {users.email: hash}"))
	for _, name := range names {
		g.load("live." + name)
	}
	g.reloadWith(common + tableEntries("wide", "columns: {doc: json}",
		"masked", "mask: {users.email: hash}, columns: {users: map}", "expiring", "mode: append, retention: 100ms"))
	t.Run("columns", func(t *testing.T) {
		out, _ := g.run("rebuild", "wide", "--from", "stored", "--force")
		require.Contains(t, out, "max_columns")
	})
	t.Run("a mask that would cover more", func(t *testing.T) {
		out, _ := g.run("rebuild", "masked", "--from", "stored", "--force")
		require.Contains(t, out, "as a map")
	})
	eventually(t, "the rows are older than retention", func() bool { return len(g.dryRun("expiring").Losses) > 0 })
	g.refuses("30 rows would expire at once", "rebuild", "expiring", "--from", "stored")
}

func TestANewOrderNeedsForceToReplaceARowThatTheLogHasLost(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", "a", `{"v": 5}`))
	g := newGateway(t, b, tableEntries("t", "order_by: v, log_retention: 100ms"))
	eventually(t, "the log has expired", func() bool { return len(g.rows("log.t")) == 0 })
	g.reloadWith(tableEntries("t", "order_by: v"))
	b.produce(record("t", "a", `{"v": 1}`))
	require.Equal(t, "[[5]]", g.sql("select v from t"))

	g.reloadWith("")
	g.refuses("1 row would be lost", "rebuild", "t", "--from", "stored")
	g.mustRun("rebuild", "t", "--from", "stored", "--force")
	require.Equal(t, "[[1]]", g.sql("select v from t"))
}

func TestACorrectionSaysWhatAUserWouldNotExpect(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", `{"id":1}`, `{"id":1,"acct":7,"email":"a@example.com","day":"2026-03-04","at":{"zip":1}}`),
		record("t", `{"id":2}`, `{"id":2,"acct":8,"day":"01/03/2026"}`), record("t", `{"id":3}`, `{"id":3,"acct":9,"day":"never"}`),
		record("t", `{"id":4}`, ""))
	g := newGateway(t, b, maskSecret+tableEntries("t", "mode: keyed"))
	g.forget(b)
	correct := func(settings string, flags ...string) string {
		t.Helper()
		g.reloadWith(maskSecret + tableEntries("t", settings))
		out, _ := g.run(append([]string{"rebuild", "t", "--from", "stored"}, flags...)...)
		return out
	}
	require.Contains(t, correct("key: [acct]", "--dry-run"), "forgets 1 delete that lacked those columns")
	require.Contains(t, correct("key: [at.zip]", "--dry-run"), "a key is made of top-level columns")

	// A reject asks for a layout, which can be added as long as it reads no stored date in another way.
	require.Contains(t, correct("mode: keyed, columns: {day: date}"), "moved from live to rejected: 2 rows")
	for _, layout := range []string{"YYYY-DD-MM", "DDMMYYYY"} {
		require.Contains(t, correct("mode: keyed, columns: {day: date("+layout+")}"), "cannot be read as")
	}
	const typed = "mode: keyed, columns: {day: date(DD/MM/YYYY)}"
	require.Contains(t, correct(typed), "keeps the type date")
	require.Contains(t, g.mustRun("retry", "t"), "accepted 1 of 2")
	require.Equal(t, `[[1,"2026-03-04"],[2,"2026-03-01"]]`, g.sql("select id, day::text from t order by id"))

	// The other reject is the only copy of its row. The mask is misspelled.
	require.Contains(t, correct(typed+", mask: {e_mail: hash}"), "1 row in rejected would be emptied")
	require.Contains(t, correct(typed+", mask: {e_mail: hash}", "--force"), `"e_mail" names no column`)
	require.Contains(t, correct(typed), "its entry must stay")
	require.NotContains(t, g.await("t", status.Settings).Message, "--from stored")
	require.Contains(t, correct(typed+", mask: {email: hash}"), "column email is masked")
	require.Equal(t, "[[64]]", g.sql("select max(length(email)) from t"))
	require.Empty(t, g.status("t").Warnings)
	require.Contains(t, correct(typed+", mask: {acct: hash}"), `"email" was set to hash`)
}
