//go:build cgo

package test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/porttest"
)

const (
	smallQuery  = "Small query"
	indexedByN  = "tables: {\"*\": {index: [n]}}\n"
	selectedByN = "selected by the index on n"
)

func connect(t *testing.T, address string, parameters ...string) *pgx.Conn {
	return connectCounting(t, address, new(atomic.Int32), parameters...)
}

// firstValue returns the first value of a query's one row, as text.
func firstValue(t *testing.T, session *pgx.Conn, sql string, params ...any) string {
	t.Helper()
	var value any
	require.NoError(t, session.QueryRow(t.Context(), sql, params...).Scan(&value), sql)
	return fmt.Sprint(value)
}

func TestSmallQueriesReadTheirWritesUnlessASessionAllowsStaleness(t *testing.T) {
	t.Parallel()
	b, address := newBroker(t), porttest.Reserve(t)
	b.topic("t", 1, compacted)
	g := newGateway(t, b, indexedByN, "--sql-listen", address)
	fresh := connect(t, address)
	for n := range 30 {
		b.produce(record("t", `{"id": 7}`, fmt.Sprintf(`{"n": %d}`, n)))
		require.Equal(t, fmt.Sprint(n), firstValue(t, fresh, "select n from t where id = $1", 7))
		require.Equal(t, "7", firstValue(t, fresh, "select id from t where n = $1", pgx.QueryExecModeSimpleProtocol, n))
		require.Equal(t, "1", firstValue(t, fresh, "select count(*) from t where n >= $1", n))
		require.Equal(t, fmt.Sprint(n), firstValue(t, fresh, "select max(n) from t"))
	}
	require.Contains(t, g.mustRun("sql", "explain select * from t where id = 7"), smallQuery)
	require.Contains(t, g.sql("explain select sum(id) from t where n = 29"), "1 row "+selectedByN)

	g.kill()
	g.start()
	fresh, relaxed := connect(t, address), connect(t, address, "options=-c%20max_staleness%3D1h")
	b.produce(record("t", `{"id": 8}`, `{"n": 29}`))
	require.Equal(t, "8", firstValue(t, relaxed, "select id from t where n = 29 order by id desc"),
		"a start does not know how stale the table is")
	require.Contains(t, firstValue(t, fresh, "show max_staleness"), "0")

	// Without Kafka, a read that allows no staleness is marked stale. One that allows an hour has no need of Kafka.
	b.Close()
	const sql = `"sql": "select n from t where id = 8"`
	_, body := g.post("/api/v1/sql", `{`+sql+`}`)
	require.Contains(t, body, `"rows":[[29]],"stale"`)
	_, body = g.post("/api/v1/sql", `{`+sql+`, "max_staleness_ms": 3600000}`)
	require.Contains(t, body, `"rows":[[29]]}`)
	_, body = g.post("/api/v1/sql", `{`+sql+`, "max_staleness_ms": 1}`)
	require.Contains(t, body, `"stale"`)
	for _, wrong := range []string{"'-1s'", "'soon'", "'2h'"} {
		_, err := fresh.Exec(t.Context(), "set max_staleness = "+wrong)
		require.ErrorContains(t, err, "max_staleness takes")
	}
}

func TestSmallQueriesAndKnownResultsObeyGrantsAndMasks(t *testing.T) {
	t.Parallel()
	b, address := newBroker(t), porttest.Reserve(t)
	b.topic("t", 1, compacted)
	writePrivate(b)
	config := func(reads, mask string) string {
		return fmt.Sprintf("mask_key: 0123456789abcdef\ntables: {t: {index: [n, email], mask: {%s}}}\n"+
			"auth: {clients: [{id: ana, secret: s3cret, read: [%s]}, {id: bo, secret: s3cret, read: [other]}]}", mask, reads)
	}
	g := newGateway(t, b, config("t", ""), "--sql-listen", address)
	ana := connect(t, address, "password=s3cret", "max_staleness=1h")
	bo := connect(t, address, "password=s3cret", "user=bo")
	queries := []string{"select email from t where n = 1", "select max(email) from t where n = 1", "select max(email) from t"}
	refuses := func(session *pgx.Conn, code string) {
		for _, sql := range queries {
			_, err := session.Exec(t.Context(), sql)
			require.ErrorContains(t, err, code, sql)
		}
	}
	for _, sql := range queries {
		require.Equal(t, private, firstValue(t, ana, sql))
	}
	refuses(bo, "42501")

	g.configure(config("t", "email: hash"))
	g.hangUp("msg=reloaded")
	refuses(ana, "57P03")
	g.configure(config("other", ""))
	g.hangUp("msg=reloaded")
	refuses(ana, "42501")
}

func TestAnyNodeAnswersSmallQueriesByTheOwnersIndex(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.add(indexedByN)
	c.settle(c.add(indexedByN), 2)
	owner, other := c.firstTablesOwner(c.all[0])
	c.broker.numbered("t0", 1, 3000)
	c.broker.numbered("t1", 1, 3)
	check := func() {
		require.Equal(t, `[["7",7]]`, other.sql("select _kafka_key, n from t0 where n = 7"))
		require.Contains(t, other.sql("explain select n from t0 where _kafka_key = '7'"), smallQuery)
		require.Equal(t, "[[55]]", other.sql("select sum(n) from t0 where n <= 10"))
		require.Contains(t, other.sql("explain select sum(n) from t0 where n <= 10"), selectedByN)
		require.Equal(t, "[[2]]", other.sql("select t1.n from t0 join t1 using (n) where t0.n = 2"))
		require.Equal(t, 3000, strings.Count(other.sql("select n, _kafka_key, _seq, _op, _kafka_timestamp from t0 where n > 0"), "upsert"))
		_, body := other.trySQL("select nothing from t0 where n = 7")
		require.Contains(t, body, "Referenced column")
	}
	check()
	require.Contains(t, other.log(), "by=owner")
	require.NotContains(t, owner.log(), "event=sql")
	require.Contains(t, other.sql("explain from t0 join t1 using (n) where t0.n = 2"), "its indexes are on another node")

	owner.stop()
	check()
}
