//go:build cgo

package query

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/table"
)

// orders commits rows with the ids from one number up to another. Each ten have a customer.
func (r *rig) orders(from, to int) {
	var records []string
	for id := from; id < to; id++ {
		records = append(records, fmt.Sprintf(`{"id":%d} {"customer": %d, "shop": %d, "total": %d, "note": "n%[1]d"}`,
			id, id/10, id%3, id%7-3))
	}
	r.commit("t", records...)
}

func newShop(t *testing.T, rows int, o Options) *rig {
	r := newRig(t, 0, o)
	r.create("t", "customer", "shop")
	r.orders(0, rows)
	return r
}

func TestExplainSaysWhichWayAQueryTakes(t *testing.T) {
	t.Parallel()
	r := newShop(t, 36_000, Options{})
	const small, duck = withoutDuckDB + "\nlive.t: ", byDuckDB + "\nlive.t: "
	for sql, want := range map[string]string{
		"SELECT * FROM t WHERE id = 7":                                      small + "1 row selected by the key",
		"select note from LIVE.T as o where 7=O.Customer order by 1":        small + "10 rows selected by the index on customer",
		"FROM t WHERE shop = 1 AND customer IN (7, 8) AND total <> 0":       small + "20 rows selected by the index on customer",
		"FROM t WHERE customer > 7 ORDER BY customer LIMIT 3":               small + "4 rows selected by the index on customer",
		"FROM t WHERE shop = 1 LIMIT 3":                                     small + "4 rows selected by the index on shop",
		"FROM t ORDER BY id DESC LIMIT 3":                                   small + "4 rows selected by the key",
		"SELECT sum(total) FROM t WHERE customer BETWEEN 1 AND 100":         duck + "1000 rows selected by the index on customer",
		"FROM t WHERE customer = 3 + 4":                                     duck + "10 rows selected by the index on customer",
		"FROM t WHERE customer = 7 AND note LIKE '%1'":                      duck + "10 rows selected by the index on customer",
		"FROM t a, t b WHERE a.id = 1 AND b.id IN (1, 2)":                   duck + "2 rows selected by the key",
		"FROM t WHERE total = 1":                                            duck + "a scan of 1 of 1 chunk, because no condition can use an index",
		"FROM t WHERE shop = 1":                                             duck + "a scan of 1 of 1 chunk, because an index selects more than 10000 rows",
		"FROM log.t WHERE id = -1":                                          byDuckDB + "\nlog.t: a scan of 0 of 1 chunk, because only the current rows of live have indexes",
		"FROM t a JOIN t b USING (customer) WHERE a.id = 1 AND b.total = 1": duck + "a scan of 1 of 1 chunk, because no condition can use an index",
	} {
		require.Equal(t, want, r.way(request(sql)), sql)
		compareWays(r, request(sql+map[bool]string{true: " ORDER BY ALL"}[strings.Contains(sql, " b ")]))
	}
}

func TestSmallQueriesAndKnownResultsNeedNoWorker(t *testing.T) {
	t.Parallel()
	r := newShop(t, 100, Options{})
	const total = "SELECT sum(total) FROM t"
	require.Equal(t, `"n1"`, r.query("SELECT note FROM t WHERE id = 1"))
	require.Equal(t, "-5", r.query(total))

	only, err := r.engine.workers.Take(t.Context())
	require.NoError(t, err)
	needsWorker := func(q Request) bool {
		q.Timeout = 50 * time.Millisecond
		_, err := r.try(q)
		return err != nil
	}
	require.Equal(t, `"n42"`, r.query("SELECT note FROM t /* from a trace */ WHERE id = 42"))
	require.Equal(t, "-5", r.query(total))
	require.True(t, needsWorker(Request{Caller: request("").Caller, SQL: total, NoResultCache: true}))
	r.commit("t", `{"id":42} {"customer": 4, "shop": 0, "total": 100, "note": "changed"}`)
	require.Equal(t, `"changed"`, r.query("SELECT note FROM t WHERE id = 42"))
	require.True(t, needsWorker(request(total)))
	r.engine.workers.Give(only)
	require.Equal(t, "98", r.query(total))

	require.Positive(t, r.engine.results.entries.Len())
	r.orders(100, 101)
	r.engine.dropOutdatedResults()
	require.Zero(t, r.engine.results.entries.Len(), "they may hold rows that are to be erased")
}

func TestAResultThatMayVaryIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	r := newShop(t, 100, Options{})
	for _, varying := range []string{"random()", "now()", "current_timestamp", "gen_random_uuid()", "ago(INTERVAL 1 DAY)"} {
		for _, rest := range []string{" FROM t LIMIT 1", " FROM t WHERE id = 1"} {
			first := r.query("SELECT " + varying + rest)
			time.Sleep(2 * time.Millisecond)
			require.NotEqual(t, first, r.query("SELECT "+varying+rest), varying+rest)
		}
	}
	const sql = "SELECT count(*) + $2 FROM t WHERE customer = $1"
	for _, c := range [][3]string{{"1", "23", "33"}, {"12", "3", "3"}, {"1", "24", "34"}} {
		require.Equal(t, c[2], r.query(sql, NumberParam(c[0]), NumberParam(c[1])))
	}
	inLog := request("SELECT count(*) FROM t")
	r.orders(0, 1)
	require.Equal(t, "100", r.query(inLog.SQL))
	inLog.Namespace = table.Log
	rows, err := r.try(inLog)
	require.NoError(t, err)
	require.Equal(t, "101", rows)
}

// A new release of DuckDB, or a new macro of the catalog, may add a function whose results must not be used again.
func TestEveryFunctionThatVariesIsKnownTo(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	rows, err := r.engine.Run(t.Context(), request(
		"SELECT function_name, coalesce(stability, 'CONSISTENT'), coalesce(macro_definition, '') FROM duckdb_functions()"))
	require.NoError(t, err)
	defer rows.Close()
	checked := 0
	for row, err := rows.Next(); row != nil; row, err = rows.Next() {
		require.NoError(t, err)
		var parts []cell.Cell
		for _, part := range row.Parts() {
			parts = append(parts, part)
		}
		name, varies := string(parts[0]), string(parts[1]) != "CONSISTENT"
		definitions, _ := token.Split(string(parts[2]))
		for _, l := range definitions {
			for i, word := range l {
				isCall := l.Has(i+1, "(") || slices.Contains(varyingWords, word.Value())
				varies = varies || isCall && word.Kind != token.String && varyingNames()[word.Value()]
			}
		}
		if varies && name != "error" { // which is volatile only so that it is not folded
			checked++
			require.True(t, varyingNames()[name], name)
		}
	}
	require.Greater(t, checked, 25)
}

func TestAPlanFollowsItsTablesSchema(t *testing.T) {
	t.Parallel()
	r := newShop(t, 20, Options{})
	queries := []string{"SELECT * FROM t WHERE customer = 1", "SELECT sum(total), max(t) FROM t WHERE customer = 1",
		"SELECT id, extra FROM t WHERE id = 11", "SELECT id FROM t WHERE customer = 1 AND extra = 5"}
	for _, record := range []string{"", `{"customer": 1, "extra": 5}`, `{"customer": 1, "extra": 5, "more": {"a": [1]}}`} {
		if record != "" {
			r.commit("t", `{"id":11} `+record)
		}
		for _, sql := range queries {
			compareWays(r, request(sql))
		}
	}
	require.Equal(t, "11,5", r.query(queries[2]))
}

func TestSumsOverNumbersInMemoryAgreeWithAScan(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.columns = map[string]string{"price": "decimal(12,2)", "at": "timestamp(micros)", "rough": "float", "cents": "double", "thirds": "double"}
	r.create("t", "shop")
	for round := range 3 {
		var records []string
		for id := round; id < 40_000; id += 1 + round {
			values := fmt.Sprintf(`"price": %d.25, "at": %d, "huge": %d, "rough": %d.5, "paid": %t, "same": 4`,
				id%999-500, id*1000, (id%3-1)*9223372036854775807, id%100, id%2 == 0)
			values += fmt.Sprintf(`, "cents": %d.%02d, "thirds": %v`, id%999-500, id%100, float64(id)/3)
			if id%11 == round {
				values = `"same": 4`
			} else if round > 0 {
				values += `, "late": 1`
			}
			records = append(records, fmt.Sprintf(`%d {"shop": %d, %s}`, id, (id+round)%8, values))
		}
		r.commit("t", records...)
		for shop := range 3 {
			sql := `SELECT sum(price), max("at"), sum(huge), sum(rough), count(*) FILTER (paid), sum(same), count(price), ` +
				"bit_xor(hash(cents)), bit_xor(hash(thirds))"
			if round > 0 {
				sql += ", sum(late)"
			}
			require.Equal(t, "given rows", compareWays(r, request(fmt.Sprint(sql, " FROM t WHERE shop = ", shop))))
		}
	}
	require.Greater(t, r.engine.numbers.Bytes(), int64(512<<10))
	r.engine.numbers.Sweep(time.Now().Add(time.Minute))
	require.Zero(t, r.engine.numbers.Bytes(), "they may hold rows that are to be erased")
}

func TestALongSmallResultTakesRoomUntilItIsReadOrErased(t *testing.T) {
	t.Parallel()
	r := newShop(t, 9000, Options{GatewayBytes: 16 << 20})
	long := request("FROM t WHERE customer >= 0")
	require.Equal(t, "small", compareWays(r, long))

	var open []*Rows
	for !strings.Contains(r.way(long), "no room in memory_limit") {
		rows, err := r.engine.Run(t.Context(), long)
		require.NoError(t, err)
		defer rows.Close()
		open = append(open, rows)
		require.Less(t, len(open), 10)
	}
	require.Equal(t, "scan", compareWays(r, long))

	r.writers["t"].Close()
	tb := r.tables["t"]
	require.NoError(t, tb.Restart(r.writers["t"].Progress, table.Epoch(tb.Head().ID)+1, "another mask"))
	for _, rows := range open {
		require.Eventually(t, func() bool {
			rows.mu.Lock()
			defer rows.mu.Unlock()
			return rows.held.Rows == nil
		}, time.Minute, time.Millisecond)
		_, err := rows.Next()
		require.ErrorIs(t, err, table.ErrErased)
	}
	require.True(t, r.engine.room.Take(4<<20), "all of the room has been given back")
}

func TestSmallQueriesReadChunksThatAreOnlyInTheLake(t *testing.T) {
	t.Parallel()
	r := newShop(t, 5000, Options{})
	r.roll()
	require.Equal(t, "small", compareWays(r, request("FROM t WHERE customer = 77")))
	require.Equal(t, "given rows", compareWays(r, request("SELECT sum(total) FROM t WHERE shop = 1")))
	require.Positive(t, r.fetchedBytes.Load())
}

func TestOnlyOperandsAreTakenOutOfAQuery(t *testing.T) {
	for sql, want := range map[string]string{
		"select 1 from t where a=-5 and b in ('x',2.5) limit 3":   "select 1 from t where a=? and b in (?,?) limit 3",
		"from t where d > date '2026-01-31' and 7 < e order by 1": "from t where d > ?::date and ? < e order by 1",
		"from t where a = 1e6 and b = 1_000 and c = 2 - 1":        "from t where a = 1e6 and b = 1_000 and c = 2 - 1",
		`from t where m['k'] = 'v' and (j->>'a') = 'b\'`:          `from t where m['k'] = ? and (j->>'a') = 'b\'`,
		"from t where a = any('{1}') and b = 'open":               "from t where a = any('{1}') and b = 'open",
		"select (from t where a = 1) + 2 where b = 3":             "select (from t where a = ?) + 2 where b = 3",
	} {
		statements, _ := token.Split(sql)
		l := statements[0]
		c, ok := findClause(l)
		require.True(t, ok, sql)
		for _, found := range findLiterals(l, c) {
			l.Blank(found.from, found.to, strings.TrimSuffix("?::"+found.cast, "::"))
		}
		require.Equal(t, want, l.String())
	}
}

func TestAKeptPlanStreamsAndMayBeAbandonedOrFail(t *testing.T) {
	t.Parallel()
	r := newShop(t, 9000, Options{})
	const long = "SELECT repeat(note, 500), unnest([1, 2]) FROM t WHERE customer >= "
	for customer := range 3 {
		rows, err := r.engine.Run(t.Context(), request(fmt.Sprint(long, customer)))
		require.NoError(t, err)
		rows.Close()
		require.Equal(t, "9000", r.scan("SELECT count(*) FROM t"))
		_, err = r.try(request(fmt.Sprint("SELECT note::INT FROM t WHERE customer = ", customer)))
		require.ErrorContains(t, err, "FROM t WHERE customer", "the message quotes the query as it was written")
		require.Equal(t, "given rows", compareWays(r, request(fmt.Sprint(long, 880+customer))))
	}
}

func TestWhatAnORMWritesIsASmallQuery(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.columns = map[string]string{"attrs": "map<string,string>"}
	r.create("t", "tags", "buyer.email", "attrs.color")
	r.commit("t", `{"id":1} {"tags": ["a"], "buyer": {"email": "e"}, "attrs": {"color": "red"}, "ok": true}`,
		`{"id":2} {"tags": ["b"], "buyer": {"email": "f"}, "attrs": {"Color": "red"}, "ok": false}`)
	for _, where := range []string{
		"live.t.id = 1", "live.t.id > 0 AND live.t.ok IS true LIMIT ALL OFFSET 0", "live.t.tags @> $1::TEXT[]",
		"live.t.tags && $1::TEXT[]", "live.t.tags @> ARRAY['a']::TEXT[]", "(live.t.buyer ->> 'email') = 'e'",
		"(live.t.attrs ->> 'color') = 'red'",
	} {
		for _, d := range []dialect.Dialect{dialect.DuckDB, dialect.Postgres} {
			q := request("SELECT live.t.id AS live_t_id, live.t.ok FROM live.t WHERE "+where, ListParam([]Param{{Text: "a"}}))
			q.Dialect = d
			assert.Equal(t, "small", compareWays(r, q), "%s in %s", where, d)
		}
	}
	require.Equal(t, "given rows", compareWays(r, request("SELECT sum(live.t.id) FROM live.t WHERE live.t.id = 1")))
	require.Equal(t, "no rows", compareWays(r, request("FROM t WHERE (buyer ->> 'Email') = 'e'")))
	require.Equal(t, "given rows", compareWays(r, request("SELECT log.t.id FROM live.t, log.t WHERE live.t.id = 1 ORDER BY 1")))
}

func TestDescribeGivesTheColumnsThatARunDoes(t *testing.T) {
	t.Parallel()
	r := newShop(t, 10, Options{})
	for _, sql := range []string{"EXPLAIN SELECT id FROM t WHERE id = $1", "SELECT * FROM generate_series(1, $1::INT)"} {
		params, columns, err := r.engine.Describe(t.Context(), request(sql, Param{Null: true}))
		require.NoError(t, err, sql)
		got, err := r.outcome(request(sql, Param{Type: params[0], Text: "1"}))
		require.NoError(t, err, sql)
		require.Equal(t, got.columns, columns, sql)
	}
}
