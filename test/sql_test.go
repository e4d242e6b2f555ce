//go:build cgo

package test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

func (g *gateway) trySQL(text string, params ...json.RawMessage) (int, string) {
	g.t.Helper()
	body, _ := json.Marshal(api.Query{SQL: text, Params: params})
	return g.post("/api/v1/sql", string(body))
}

// sql returns a query's rows as JSON.
func (g *gateway) sql(text string, params ...json.RawMessage) string {
	g.t.Helper()
	code, body := g.trySQL(text, params...)
	require.Equal(g.t, http.StatusOK, code, body)
	var answer struct {
		Rows json.RawMessage
		api.Ending
	}
	require.NoError(g.t, json.Unmarshal([]byte(body), &answer))
	answer.Notices = nil // of the dialect, which have tests of their own
	require.Zero(g.t, answer.Ending, text)
	return string(answer.Rows)
}

func TestSQLReadsViewsJoinsAndThePast(t *testing.T) {
	t.Parallel()
	b := twoTopics(t)
	// With more threads, DuckDB now and then reports an error after the first rows only as an interruption.
	g := newGateway(t, b, "", "--sql-threads", "1")
	require.Equal(t, "[[1,1],[2,2]]", g.sql("select t.n, p.n from T join live.payroll p using (n) order by 1"))
	before, then := g.status("t").Snapshot, g.sql("select now()::text")

	b.produce(record("t", "1", `{"n": 1.5, "new": [{"x": 1}], "file_index": 9}`), record("t", "2", ""), record("t", "3", "{"))
	require.Equal(t, `[[1.5,[{"x":1}]]]`, g.sql("select n, new from t"))
	require.Equal(t, "[[4,1,1]]", g.sql("select (from log.t select count(*)), (from deleted.t select count(*)), (from rejected.t select count(*))"))
	require.Equal(t, "[[3]]", g.sql(fmt.Sprintf("select sum(n) from t at (version => %d)", before)))
	require.Equal(t, "[[3]]", g.sql(fmt.Sprintf("select sum(n) from frazil.t at (version => %d)", before)))
	require.Equal(t, "[[true,true]]", g.sql("select 1e-05 = any($1), 1e-05 = any($2)", json.RawMessage("[0.5, 1e-05]"), json.RawMessage("[1e-05, 0.5]")))
	require.Equal(t, "[[3,1.5]]", g.sql("select sum(old.n), max(t.n) from t old at (timestamp => $1), t", json.RawMessage(strings.Trim(then, "[]"))))

	require.Equal(t, "n    s\n-    -\n1.5  =1\n(1 row)\n", g.mustRun("sql", "select n, '=1' s from t"))
	require.Equal(t, "n,s,none\n-1.5,'=1,\n", g.mustRun("sql", "select -n n, '=1' s, null as none from t", "--format", "csv"))
	require.Equal(t, `{"n":9007199254740993}`+"\n", g.mustRun("sql", "select 9007199254740993 n;", "--json"))
	out, code := g.run("sql", "select if(i < 500000, i, error('late')) from range(1000000) r(i)", "--csv")
	require.Equal(t, 1, code)
	require.Contains(t, out[max(len(out)-200, 0):], "late")

	unwritable, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer unwritable.Close()
	lost := command(t.Context(), "sql", "select 1", "--url", g.url)
	lost.Stdout = unwritable
	require.Error(t, lost.Run(), "a result that was not written is no success")

	_, body := g.get("/api/v1/tables/payroll/stats")
	require.Contains(t, body, `{"name":"n","type":"long","nulls":0,"min":1,"max":2,"distinct":2}`)
}

func TestSQLAsPeopleWriteIt(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), "")
	for where, want := range map[string]string{
		`n = any('{2, 3}')`: "[[2]]", `n=ANY('{}')`: "[]", `n <> all('{2}')`: "[[1]]", `n != all('{}')`: "[[1],[2]]",
		`n <> all('{2,NULL}')`: "[]", `_kafka_key = any('{1,"it''s"}')`: "[[1]]",
	} {
		require.Equal(t, want, g.sql("select n from t where "+where+" order by 1"), where)
	}
	for text, says := range map[string]string{
		"from payrol": "Did you mean payroll?", "pivot t on n": "must list its values", "use log": "log.orders",
		"copy (from t) to stdout": "--csv", "select nope from t": "\nLINE 1: select nope from t\n",
	} {
		out, code := g.run("sql", text)
		require.Equal(t, 1, code, out)
		require.Contains(t, out, says)
	}
	require.Regexp(t, `┐\n│`, g.mustRun("sql", "explain analyze from t"))
}

func TestSQLIsConfined(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), "", "--sql-memory-limit", "64MiB", "--sql-max-queries", "1")
	own, planted := tempFile(t, "a\nhidden\n"), g.path("planted")
	for _, text := range []string{
		"select * from read_csv('" + own + "')", "select * from '" + own + "'", "select * from glob('files/*')",
		"from query('select 1')", "select * from duckdb_settings()", "describe '" + own + "'", "summarize read_text('" + own + "')",
		"copy t to '" + planted + "'", "attach '" + planted + "'", "install httpfs", "load httpfs", "set memory_limit = '9GB'",
		"pragma threads = 9", "delete from t", "create table x (a int)", "select 1; select 2", "explain analyze delete from t",
		"select * from nothing", "select * from system.main.sqlite_master", "select " + strings.Repeat("abs(", 5000) + "1" + strings.Repeat(")", 5000),
	} {
		code, body := g.trySQL(text)
		require.Contains(t, []int{400, 403, 404}, code, "%.80s: %.200s", text, body)
		require.NotContains(t, body, "hidden")
	}
	require.NoFileExists(t, planted)
	_, body := g.trySQL("select 1" + strings.Repeat(",1", 60_000))
	require.Contains(t, body, "too long")
	require.Equal(t, "[[1]]", g.sql("select len($1)", json.RawMessage(strings.Repeat("[", 60)+strings.Repeat("]", 60))))

	_, body = g.trySQL("select len(list(repeat('x', 1000) || i)) from range(10000000) r(i)")
	require.Contains(t, body, "sql_memory_limit")
	require.Equal(t, "[[2]]", g.sql("select count(*) from t"))
	g.stop()
	g.configure("sql_timeout: 500ms")
	g.start()
	_, body = g.trySQL("select count(*) from range(1000000000000)")
	require.Contains(t, body, "sql_timeout")
	g.stop()
	left, _ := os.ReadDir(g.path("data", "sql"))
	require.Empty(t, left)
}

var chunksRead = regexp.MustCompile(`chunks=(\d+) skipped=(\d+)`)

func TestPruningSkipsChunksAndNoRows(t *testing.T) {
	t.Parallel()
	b, random := newBroker(t), rand.New(rand.NewPCG(3, 4))
	b.topic("t", 1, nil)
	g := newGateway(t, b, "")
	// Each batch is too much smaller than the last to be merged with it.
	n := 0
	for _, size := range []int{20000, 6000, 2000} {
		var records []*kgo.Record
		for range size {
			n++
			records = append(records, record("t", "", fmt.Sprintf(`{"n": %d, "r": %d, "s": "%06d", "f": %d.5}`, n, 2*random.IntN(1e9), n, n)))
		}
		b.produce(records...)
		g.load("live.t")
	}
	namespace := "live"
	read := func(where string) (chunks int) {
		all := g.sql("select count(*), sum(n) from (from t offset 0) t where " + where)
		// random() keeps the result from being used again.
		require.Equal(t, all, g.sql("select count(*), sum(n) from "+namespace+".t where ("+where+") and random() < 2"), where)
		found := chunksRead.FindAllStringSubmatch(g.log(), -1)
		chunks, _ = strconv.Atoi(found[len(found)-1][1])
		return chunks
	}
	total := read("true")
	for _, where := range []string{"n = 20001", "n > 27990", "27999 <= t.n and r > 0", "s in ('000001', '000002')", "f between 1 and 2.5", "n < '3'"} {
		require.Less(t, read(where), total, where)
	}
	for _, where := range []string{"n = 1 or n = 28000", "not n = 1", "n = 1.5", "n > 27990.0", "s = 1", "n + 1 > 28000", "r = 1000000001"} {
		read(where)
	}
	require.Equal(t, total, read("r = 1000000001"))

	g.stop()
	g.configure("tables: {t: {index: [r]}}")
	g.start()
	namespace = "log" // which has bloom filters, and no value index
	eventually(t, "the old chunks are indexed", func() bool { return read("r = 1000000001") == 0 })
	require.Equal(t, 1, read("r = "+strings.Trim(g.sql("select r from t where n = 77"), "[]")))
}

func TestPostgresSession(t *testing.T) {
	t.Parallel()
	b, address := twoTopics(t), porttest.Reserve(t)
	g := newGateway(t, b, "", "--sql-listen", address, "--sql-max-connections", "1")
	ctx := t.Context()
	conn, err := pgx.Connect(ctx, "postgres://"+address+"/any?sslmode=disable&search_path=log")
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = pgx.Connect(ctx, "postgres://"+address+"/any?sslmode=disable")
	require.ErrorContains(t, err, "sql_max_connections")
	one := func(text string, args ...any) (value any, err error) {
		err = conn.QueryRow(ctx, text, args...).Scan(&value)
		return value, err
	}
	must := func(text string, args ...any) any {
		value, err := one(text, args...)
		require.NoError(t, err, text)
		return value
	}

	b.produce(record("t", "1", `{"n": 5}`))
	require.EqualValues(t, 3, must("select count(*) from t"))
	_, err = conn.Exec(ctx, "set search_path to public, live; begin; commit")
	require.NoError(t, err)
	require.Equal(t, "live", must("show search_path"))
	require.EqualValues(t, 5, must("select n from t where n = any($1) and _kafka_key = $2", []int64{5, 6}, "1"))
	require.EqualValues(t, 2, must("select count(*) from t at (version => $1)", g.status("t").Snapshot))
	require.EqualValues(t, 2, must("select count(*) from t at (timestamp => $1)", time.Now().Add(time.Hour)))

	for _, step := range [][2]string{
		{"begin; set local search_path = log", "log"}, {"commit", "live"}, {"set local search_path = log", "live"},
		{"begin; set search_path = log", "log"}, {"rollback", "live"},
		{"begin; set search_path = deleted; set local search_path = log; commit", "deleted"}, {"discard temp", "deleted"},
		{"set search_path = live", "live"},
	} {
		_, err = conn.Exec(ctx, step[0])
		require.NoError(t, err)
		require.Equal(t, step[1], must("show search_path"), step[0])
	}
	_, err = conn.Exec(ctx, "begin; declare c cursor for from t; close all; fetch c")
	require.ErrorContains(t, err, `cursor "c" does not exist`)
	_, err = conn.Exec(ctx, "rollback")
	require.NoError(t, err)

	// A statement that was prepared under other columns fails once, as in PostgreSQL.
	require.EqualValues(t, 5, must("select max(n) from t"))
	b.produce(record("t", "1", `{"n": 5.5}`))
	_, err = one("select max(n) from t")
	require.ErrorContains(t, err, "cached plan must not change result type")
	require.InDelta(t, 5.5, must("select max(n) from t"), 0)

	for text, code := range map[string]string{"select * from none": "42P01", "selec 1": "42601", "select m from t": "42703", "drop table t": "25006"} {
		_, err := one(text)
		var refusal *pgconn.PgError
		require.ErrorAs(t, err, &refusal)
		require.Equal(t, code, refusal.Code, text)
	}

	huge := []byte{0, 1, 0x7f, 0xff, 0, 0, 0, 0, 0, 1}
	require.ErrorContains(t, conn.PgConn().ExecParams(ctx, "select $1", [][]byte{huge}, []uint32{1700}, []int16{1}, nil).Read().Err, "out of range")

	running, stop := context.WithCancel(ctx)
	go func() {
		for running.Err() == nil {
			_ = conn.PgConn().CancelRequest(ctx)
		}
	}()
	_, err = one("select count(*) from range(1000000000000)")
	stop()
	require.ErrorContains(t, err, "57014")
}
