//go:build cgo

package test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

// refusedSQL returns the answer to a statement that must fail.
func (g *gateway) refusedSQL(text string) string {
	g.t.Helper()
	code, body := g.trySQL(text)
	require.NotEqual(g.t, http.StatusOK, code, body)
	return body
}

// refusedCommand returns the output of a command that must fail.
func (g *gateway) refusedCommand(args ...string) string {
	g.t.Helper()
	out, code := g.run(args...)
	require.NotZero(g.t, code, out)
	return out
}

func TestViewsAreMadeReplacedAndDroppedBySQL(t *testing.T) {
	t.Parallel()
	b, address := twoTopics(t), porttest.Reserve(t)
	g := newGateway(t, b, "mask_key: 0123456789abcdef\ntables: {big: {index: [n]}, hidden: {mask: {n: drop}}}", "--sql-listen", address)
	settings, err := pgx.ParseConfig("postgres://ana@" + address + "/frazil?sslmode=disable")
	require.NoError(t, err)
	var notices []string
	settings.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notices = append(notices, n.Message) }
	conn, err := pgx.ConnectConfig(t.Context(), settings)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	c := sqlClient{conn, t}

	require.Contains(t, c.row("explain create materialized view big as select n from t where n > 1"), "changed_rows")
	require.Contains(t, c.refusal("from big"), "42P01")
	tag, err := conn.Exec(t.Context(), "create materialized view big as select n from t where n > 1")
	require.NoError(t, err)
	require.Equal(t, "CREATE MATERIALIZED VIEW", tag.String())
	require.Contains(t, strings.Join(notices, "\n"), "view big is kept up to date by changed_rows")
	require.Equal(t, "2", c.row("select max(n) from big"))
	require.Contains(t, c.row("explain select n from big"), "changed_rows")
	require.Regexp(t, `big +t +changed_rows`, g.mustRun("status", "big"))
	require.Equal(t, "n", g.status("big").Indexes[0].Name)
	summary := g.load("live.big").CurrentSnapshot().Summary.Properties
	require.Equal(t, fmt.Sprintf(`{"t":"%d"}`, g.status("big").View.Snapshots["t"]), summary["frazil.inputs"])
	require.NotContains(t, summary, "kafka.offsets")

	extended := conn.PgConn().ExecParams(t.Context(),
		"create or replace materialized view big as select n * 10 as n from t", nil, nil, nil, nil).Read()
	require.NoError(t, extended.Err)
	require.Equal(t, "CREATE MATERIALIZED VIEW", extended.CommandTag.String())
	require.Equal(t, "20", c.row("select max(n) from big"))
	c.run("create materialized view if not exists big as select 1 as n from t")
	created := g.mustRun("sql", "create materialized view top as select max(n) as n from big")
	require.NotContains(t, created, "0 rows")
	require.Regexp(t, `readers of view top also see its helper columns.*: _count1\.`, created)
	require.Contains(t, c.row("explain materialized view top"), "_count1")
	require.Equal(t, "20", c.row("select n from top"))
	require.Regexp(t, `top +big +\w+ +_count1`, g.mustRun("status", "top"))
	require.Equal(t, `{"n":20}`+"\n", g.mustRun("get", "top", "{}", "--columns", "n"))
	require.Contains(t, g.refusedCommand("get", "big", "20"), "this view has no key columns")
	require.Contains(t, g.mustRun("sql", "--dialect", "postgres", "create or replace materialized view big as select n * 10 as n from t"),
		"pause if it lacks a column that they need: top")
	require.Equal(t, "postgres", g.status("big").View.Dialect)
	require.Equal(t, "duckdb", g.status("top").View.Dialect)
	for statement, code := range map[string]string{
		"create materialized view big as select n from t":              "42P07",
		"create or replace materialized view big as select n from top": "42000",
		"drop materialized view big":                                   "2BP01",
		"drop materialized view t":                                     "55000",
	} {
		require.Contains(t, c.refusal(statement), code, statement)
	}

	for statement, want := range map[string]string{
		"create materialized view big as select n from t":                "exists already",
		"create materialized view t as select n from payroll":            "taken by the table of topic t",
		"create materialized view v as select nothing from t":            "nothing",
		"create materialized view v as select n from missing":            "42P01",
		"create materialized view v as select n, now() as at from t":     "now",
		"create materialized view hidden as select n from t":             "mask the field in the table that the view reads",
		"create or replace materialized view big as select n from top":   "big reads top, which reads big",
		"copy (create materialized view v as select n from t) to stdout": "COPY",
		"drop materialized view big":                                     "these views read it: top",
		"drop materialized view t":                                       "is a table",
		"drop materialized view v":                                       "42P01",
	} {
		require.Contains(t, c.refusal(statement), want, statement)
	}
	for start, end := range map[string]string{
		"begin read only":                                      "commit",
		"begin; set transaction read only":                     "rollback",
		"start transaction read only; commit and chain":        "commit",
		"set default_transaction_read_only = on":               "reset default_transaction_read_only",
		"set session characteristics as transaction read only": "set session characteristics as transaction read write",
	} {
		c.run(start)
		require.Contains(t, c.refusal("drop materialized view if exists v"), "25006", start)
		c.run(end)
		c.run("drop materialized view if exists v")
	}
	require.Contains(t, g.refusedCommand("drop", "t", "--force"), "these views read it: big")
	require.Contains(t, g.refusedCommand("rename", "t", "u"), "these views read it: big")
	require.Contains(t, g.refusedCommand("rename", "top", "u"), "is a view")
	require.Contains(t, g.refusedCommand("mark-complete", "big"), "It reads t")
	require.Contains(t, g.refusedCommand("accept-gap", "big"), "It reads t")

	g.kill()
	b.numbered("t", 3, 3)
	g.start()
	require.Equal(t, "[[30]]", g.sql("select n from top"))
	g.sql("create materialized view above as select n from top")
	require.Equal(t, "[[30]]", g.sql("select n from above"))
	require.Equal(t, "View above is dropped.\nView top is dropped.\n", g.mustRun("drop", "top", "above"))
	tag, err = connectSQL(t, address, "ana").Exec(t.Context(), "drop materialized view big")
	require.NoError(t, err)
	require.Equal(t, "DROP MATERIALIZED VIEW", tag.String())
	require.NoDirExists(t, g.path("data", "tables", "big"))
	require.NoDirExists(t, g.path("data", "tables", "top"))
	g.sql("drop materialized view if exists big")
	g.sql("create materialized view big as select n as again from payroll")
	require.Equal(t, "[[2]]", g.sql("select count(*) from log.big"))
	g.mustRun("drop", "t", "--force")
	require.Contains(t, g.log(), "event=drop-view")
}

func TestViewsNeedGrants(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), `
auth:
  clients:
    - {id: ana, secret: s3cret, read: [t, "v_*"], admin: true}
    - {id: bo, secret: s3cret, read: ["v_*"]}
    - {id: ops, secret: s3cret, admin: true}
views:
  secret: {sql: select count(*) as n from v_a group by v_a.n}
  v_open: {sql: select n from secret}`)
	as := func(id string, args ...string) string {
		out, _ := g.run(append(args, "--client-id", id, "--client-secret", "s3cret")...)
		return out
	}
	const create = "create or replace materialized view v_a as select n + 4711 as n from "
	require.Contains(t, as("ana", "sql", create+"t"), "changed_rows")
	require.Contains(t, as("ana", "sql", create+"payroll"), `may not read table "payroll"`)
	require.Contains(t, as("ana", "sql", "explain "+create+"payroll"), `may not read table "payroll"`)
	require.Contains(t, as("ops", "sql", create+"t"), `may not read table "t"`)
	require.Contains(t, as("ana", "sql", "create materialized view other as select n from t"), "needs admin")
	require.Contains(t, as("bo", "sql", "drop materialized view v_a"), "needs admin")
	require.Contains(t, as("bo", "sql", "select max(n) from v_a"), "4713")
	require.Contains(t, as("bo", "status", "--json"), "n + 4711")
	for _, args := range [][]string{{"status", "--json"}, {"status", "v_a", "--json"}} {
		out := as("ops", args...)
		require.Contains(t, out, "changed_rows")
		require.NotContains(t, out, `"sql"`)
	}
	require.Equal(t, "matviewname,definition\nv_a,select n + 4711 as n from t\nv_open,select n from secret\n",
		as("bo", "sql", "--csv", "select matviewname, definition from pg_matviews order by 1"))
	for _, args := range [][]string{{"sql", "drop materialized view v_a"}, {"drop", "v_a"}} {
		require.Contains(t, as("ana", args...), "these views read it: 1 that you have no grant for.")
	}
	require.Contains(t, as("ana", "sql", create+"v_open"), "v_open, which reads a view that you have no grant for, which")

	// The groups of the first view are in its helper column and its key, and nowhere in the second.
	second := as("bo", "sql", "--csv", "select * exclude (_kafka_timestamp) from v_open")
	require.Contains(t, second, "_kafka_key")
	require.NotContains(t, second, "4713")
	require.Regexp(t, `event=create-view caller=ana .*table=v_a outcome=done`, g.log())
	require.Regexp(t, `event=drop-view caller=bo .*outcome=forbidden`, g.log())
	require.NotContains(t, g.log(), "n + 4711")
}

func TestViewsFollowTheConfigFile(t *testing.T) {
	t.Parallel()
	const first = "views: {v: {sql: select n from t}, payroll: {sql: select n from t}}"
	b := twoTopics(t)
	g := newGateway(t, b, first)
	require.Equal(t, "[[2]]", g.sql("select max(n) from v"))
	require.Contains(t, g.mustRun("status"), "view payroll is not served, because the table of topic payroll has that name")
	require.Contains(t, g.refusedSQL("drop materialized view v"), "config file")
	require.Contains(t, g.refusedSQL("create or replace materialized view v as select 1 as n from t"), "config file")
	require.Contains(t, g.refusedCommand("drop", "v"), "config file")

	changes := g.reloadWith("views: {v: {sql: select -n as n from t}, w: {sql: select count(*) as n from v}}")
	require.Equal(t, status.ReloadChanges{Added: []string{"w"}, Changed: []string{"v"}, Views: []string{"v", "w"}}, changes)
	require.Equal(t, "[[-1,2]]", g.sql("select max(v.n), max(w.n) from v, w"))
	for config, want := range map[string]string{
		"views: {v: {sql: selec n from t}}":                             "views.v",
		"views: {v: {sql: select n from w}, w: {sql: select n from v}}": "cannot read itself",
		"views: {v: {sql: create materialized view v as from t}}":       "give only the query",
		"views: {w: {sql: select n from v}}":                            "these views read it: w",
		"views: {t: {sql: select n from payroll}}":                      "taken by the table of topic t",
	} {
		g.configure(config)
		_, outcome := g.tryReload("")
		require.Contains(t, outcome.Error, want)
	}
	g.configure("views: {v: {sql: select n from t, index: [nope]}}")
	require.Regexp(t, `Reloaded .*\n  Views dropped: w\n  Views with a new query or new settings: v\n\s*$`, g.mustRun("reload"))
	require.Equal(t, "[[2]]", g.sql("select max(n) from v"))
	require.Contains(t, g.mustRun("status", "v"), `index names "nope", which the view's query does not select`)
	require.Equal(t, []string{"v"}, g.reloadWith("").Removed)
	require.NoDirExists(t, g.path("data", "tables", "v"))
	require.Equal(t, []string{"v"}, g.reloadWith("views: {v: {sql: select n from t}}").Added)
	require.Equal(t, "[[2]]", g.sql("select max(n) from v"))

	// A start without the view keeps its files for a while.
	g.stop()
	g.configure("")
	g.start()
	g.refusedSQL("from v")
	require.DirExists(t, g.path("data", "tables", "v"))
	g.mustRun("drop", "v")
	require.NoDirExists(t, g.path("data", "tables", "v"))

	g.stop()
	g.configure("views: {v: {sql: selec}}")
	out, code := run(t, g.args...)
	require.NotZero(t, code)
	require.Contains(t, out, "views.v")
}

func TestViewsComeBackFromTheLake(t *testing.T) {
	t.Parallel()
	b, l := twoTopics(t), newLake(t)
	g := newGateway(t, b, "", l.flag())
	g.sql("create materialized view total as select sum(n)::bigint as n from t")
	g.mustRun("roll", "t", "total")
	require.Contains(t, l.load(t, "live/total").CurrentSnapshot().Summary.Properties["frazil.inputs"], `{"t":"`)
	g.kill()
	require.NoError(t, os.RemoveAll(g.path("data")))
	b.numbered("t", 3, 3)
	g.start()
	require.Equal(t, "[[6]]", g.sql("select n from total"))

	g.sql("drop materialized view total")
	files, _ := filesUnder(l.path("live", "total"))
	require.Empty(t, files)
	g.sql("create materialized view total as select count(*) as n from t")
	require.Equal(t, "[[3]]", g.sql("select n from total"))
	g.mustRun("roll", "total")

	// A view needs no Kafka to be found.
	g.stop()
	b.Close()
	g.configure("views: {late: {sql: select n from total}}")
	g.start()
	eventually(t, "the new view has a table", func() bool {
		_, body := g.get("/api/v1/tables")
		return strings.Contains(body, `"view:late"`)
	})
	_, body := g.trySQL("select n from total")
	require.Contains(t, body, `"rows":[[3]],"stale"`)
}

func TestEveryNodeOfAClusterHasTheViews(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	one, other := c.add(""), c.add("")
	c.settle(one, 2)
	c.broker.numbered("t0", 1, 2)
	c.broker.numbered("t1", 1, 3)
	// Each node runs each statement, so both the view's owner and the other node do.
	for range 2 {
		one.sql("create materialized view v as select count(*) as n from t0")
		require.Equal(t, "[[2]]", other.sql("select n from v"))
		other.sql("create or replace materialized view v as select count(*) + 10 as n from t0 join t1 using (n)")
		require.Equal(t, "[[12]]", one.sql("select n from v"))
		require.Contains(t, one.refusedCommand("drop", "t1", "--force"), "these views read it: v")
		other.sql("drop materialized view v")
		for _, g := range c.all {
			require.Contains(t, g.refusedSQL("from v"), "dropped")
			require.NoDirExists(t, g.path("data", "tables", "v"))
		}
		one, other = other, one
	}
}

func TestAnInputsMaskAndErasureReachItsView(t *testing.T) {
	t.Parallel()
	const views = "views: {v: {sql: 'select n, email from t'}}\n"
	person := func(t *testing.T, config string) (*broker, *gateway) {
		b := newBroker(t)
		b.topic("t", 1, compacted)
		b.produce(record("t", "a", fmt.Sprintf(`{"n": 1, "email": %q}`, private)), record("t", "b", `{"n": 2, "email": "-"}`))
		g := newGateway(t, b, config)
		require.Contains(t, g.sql("select email from v"), private)
		require.True(t, g.holdsPrivate())
		return b, g
	}
	t.Run("mask", func(t *testing.T) {
		t.Parallel()
		_, g := person(t, views)
		g.reloadWith(views + "max_wait: 2s\nmask_key: 0123456789abcdef\ntables: {t: {mask: {email: hash}}}")
		for _, name := range []string{"v", "log.v"} {
			require.NotContains(t, g.refusedSQL("select email from "+name), private)
		}
		require.Contains(t, g.refusedCommand("rebuild", "v"), "is hidden")
		g.mustRun("rebuild", "t")
		var body string
		eventually(t, "the view is served again", func() bool {
			var code int
			code, body = g.trySQL("select email from v union all select email from log.v")
			return code == http.StatusOK
		})
		require.NotContains(t, body, private)
		eventually(t, "no file has the value", func() bool { return !g.holdsPrivate() })
	})
	t.Run("a mask under which the query fails", func(t *testing.T) {
		t.Parallel()
		_, g := person(t, views)
		g.reloadWith(views + "mask_key: 0123456789abcdef\ntables: {t: {mask: {email: drop}}}")
		g.mustRun("rebuild", "t")
		g.await("v", status.Query)
		eventually(t, "no file has the value", func() bool { return !g.holdsPrivate() })
	})
	t.Run("in the lake, though the query fails", func(t *testing.T) {
		t.Parallel()
		b, l := newBroker(t), newLake(t)
		b.topic("t", 1, compacted)
		b.produce(record("t", "a", fmt.Sprintf(`{"n": 1, "email": %q}`, private)))
		const brief = views + "mask_key: 0123456789abcdef\nhistory: 1s\nroll_every: 1s\n"
		g := newGateway(t, b, brief, l.flag())
		require.Contains(t, g.sql("select email from v"), private)
		g.mustRun("roll", "v")
		rows := func() string { return l.load(t, "live/v").CurrentSnapshot().Summary.Properties["total-records"] }
		require.Equal(t, "1", rows())
		g.reloadWith(brief + "tables: {t: {mask: {email: drop}}}")
		g.mustRun("rebuild", "t")
		eventually(t, "the cold table is empty, and its files are gone", func() bool {
			files, _ := filesUnder(l.path("live", "v", "data"))
			return rows() == "0" && len(files) == 0
		})
		g.reloadWith(strings.Replace(brief, "n, email", "n", 1) + "tables: {t: {mask: {email: drop}}}")
		eventually(t, "the mended view is rolled", func() bool { return rows() == "1" })
	})
	t.Run("erasure", func(t *testing.T) {
		t.Parallel()
		b, g := person(t, views+"tables: {t: {erase_within: 3s}}")
		b.produce(record("t", "a", ""))
		eventually(t, "no file has the value, though nothing reads the view", func() bool { return !g.holdsPrivate() })
		require.Equal(t, "[[2]]", g.sql("select n from v"))
	})
}
