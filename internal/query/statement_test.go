//go:build cgo

package query

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

var update = flag.Bool("update", false, "write testdata/trees.txt again")

func TestOnlyOneQueryRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.create("t")
	r.commit("t", `1 {"n": 1}`)
	for sql, code := range map[string]string{
		"": Syntax, "SELECT 1; SELECT 2": Syntax, "SELEC 1": Syntax, "SELECT '\x00'": Syntax, "SELECT '\xff'": Syntax,
		"DELETE FROM t": ReadOnly, "EXPLAIN ANALYZE DELETE FROM t": ReadOnly, "SET threads = 1": ReadOnly,
		"COPY t TO 'x'": Unsupported, "USE log": Unsupported, "PIVOT t ON n": Unsupported,
		"SELECT $1": Invalid, "SELECT nothing()": Invalid, "SELECT m FROM t": NoColumn, "SELECT 'x'::INT": BadValue,
		"SELECT 1" + strings.Repeat(",1", 60_000): OverLimit,
	} {
		_, err := r.try(request(sql))
		requireCode(t, code, err, fmt.Sprintf("%.40q", sql))
	}
	require.Equal(t, `";"`, r.query("/* ; */ SELECT ';' FROM t; -- ;"))
}

func TestParametersStayValues(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.create("t")
	r.commit("t", `1 {"n": 1, "s": "it's"}`, `2 {"n": 2, "s": "$1"}`)
	require.Equal(t, "1", r.query("SELECT n FROM t WHERE s = $1", Param{Text: "it's"}))
	require.Equal(t, "2,2", r.query("SELECT n, $3 FROM t WHERE s = '$1' AND n = $3", Param{}, Param{}, NumberParam("2")))
	require.Equal(t, "true", r.query("SELECT $1 IS NULL", Param{Null: true}))
	list := ListParam([]Param{NumberParam("2"), NumberParam("0.5"), {Null: true}})
	require.Equal(t, "2", r.query("SELECT n FROM t WHERE n = ANY($1)", list))

	unknown := []Param{{Null: true}, {Null: true}}
	params, columns, err := r.engine.Describe(t.Context(),
		request("SELECT s FROM t WHERE n = ANY($1) AND s = $2", unknown...))
	require.NoError(t, err)
	require.Equal(t, []cell.Kind{cell.List, cell.Text}, []cell.Kind{params[0].Kind, params[1].Kind})
	require.Len(t, columns, 1)
	require.Equal(t, "s", columns[0].Name)
}

func TestMoments(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.create("t")
	first := r.commit("t", `1 {"n": 1}`, `2 {"n": 2}`)
	r.skew.Add(int64(time.Minute))
	second := r.commit("t", `1 {"n": 10}`, "2")
	placeholders := strings.NewReplacer(
		"$first", fmt.Sprint(first.ID), "$second", fmt.Sprint(second.ID),
		"$then", fmt.Sprintf("to_timestamp(%d / 1000)", second.Millis-1000))
	for from, want := range map[string]string{
		"t":                                          "10",
		"t AT (VERSION => $first)":                   "3",
		"t AT (VERSION => $second - 1)":              "3",
		"frazil.live.t AT(version=>$first)":          "3",
		"log.t x AT (VERSION => $second)":            "13",
		"t AT (TIMESTAMP => $then)":                  "3",
		"t AT (TIMESTAMP => now() + INTERVAL 1 DAY)": "10",
		"(SELECT t.n - old.n AS n FROM t JOIN t old AT (VERSION => $first) USING (_kafka_key))": "9",
	} {
		require.Equal(t, want, r.query("SELECT sum(n)::INT FROM "+placeholders.Replace(from)), from)
	}
	for _, moment := range []string{"VERSION => 99", "VERSION => 0", "VERSION => NULL", "TIMESTAMP => '2001-01-01'"} {
		_, err := r.try(request("FROM t AT (" + moment + ")"))
		require.ErrorIs(t, err, table.ErrNoSnapshot, moment)
	}
	for from, code := range map[string]string{
		"t AT (VERSION => (SELECT max(n) FROM t))": Unsupported,
		"nowhere.t AT (VERSION => 1)":              Syntax, "t AT (VERSION => 1": Syntax,
	} {
		_, err := r.try(request("FROM " + from))
		requireCode(t, code, err, from)
	}

	r.loads.Store(0)
	r.query(placeholders.Replace("FROM t AT (VERSION => $first)"))
	require.Zero(t, r.loads.Load(), "the past needs no freshness wait")
	r.query("FROM t, log.t l, deleted.t d")
	require.EqualValues(t, 1, r.loads.Load(), "all namespaces of a table share a snapshot")
}

func TestEveryRelationNeedsItsGrant(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	for _, name := range []string{"open", "secret"} {
		r.create(name)
		r.commit(name, `1 {"n": 1}`)
	}
	client := auth.Client{ID: "reader", Secret: "password", Grant: auth.Grant{Read: []string{"open"}}}
	authority := auth.New(auth.Options{
		Key: make([]byte, 32), Clients: []auth.Client{client}, Lifetime: time.Hour, Now: time.Now,
	})
	caller, err := authority.Login(t.Context(), netip.IPv6Loopback(), client.ID, client.Secret)
	require.NoError(t, err)
	try := func(sql string) (string, error) { return r.try(Request{Caller: caller, SQL: sql}) }

	for _, sql := range []string{
		"FROM @", `FROM "LOG".@`, "FROM frazil.@", "FROM frazil.deleted.@", "FROM @ AT (VERSION => 2)", "TABLE @",
		"DESCRIBE @", "SUMMARIZE @", "EXPLAIN FROM @", "SELECT (SELECT max(n) FROM @)", "VALUES ((SELECT 1 FROM @))",
		"FROM open WHERE EXISTS (FROM @)", "FROM open a JOIN open b ON a.n IN (SELECT n FROM @)",
		"FROM open ORDER BY (SELECT 1 FROM @)", "FROM open LIMIT (SELECT 1 FROM @)", "SELECT 1 UNION SELECT n FROM @",
		"SELECT sum(n) OVER (ORDER BY (SELECT 1 FROM @)) FROM open", "FROM unnest((SELECT list(n) FROM @))",
		"FROM open a, LATERAL (FROM @ b WHERE a.n = b.n)", "FROM @ PIVOT (count(*) FOR n IN (1))",
		// A name that WITH gives hides a table only where it is in scope.
		"WITH @ AS (FROM @) FROM @", "WITH a AS (FROM @), @ AS (SELECT 1) FROM a", "WITH @ AS (SELECT 1) FROM live.@",
		"FROM (WITH @ AS (SELECT 1) FROM @) a, @", "WITH RECURSIVE @ AS (SELECT n FROM @ UNION SELECT 1) FROM @",
	} {
		_, err := try(strings.ReplaceAll(sql, "@", "open"))
		require.NoError(t, err, sql)
		r.loads.Store(0)
		_, err = try(strings.ReplaceAll(sql, "@", "secret"))
		require.ErrorIs(t, err, failure.Forbidden, sql)
		require.Zero(t, r.loads.Load(), sql)
	}
	for sql, want := range map[string]string{
		"WITH secret AS (SELECT 7) FROM secret":                                                         "7",
		"WITH RECURSIVE secret(n) AS (SELECT 1 UNION SELECT n + 1 FROM secret WHERE n < 2) FROM secret": "1 2",
		"SELECT DISTINCT table_name FROM information_schema.columns":                                    `"open"`,
	} {
		got, err := try(sql)
		require.NoError(t, err, sql)
		require.Equal(t, want, got, sql)
	}
	for sql, want := range map[string]error{
		"FROM query_table('open')": failure.Forbidden, "FROM read_parquet('files/*')": failure.Forbidden,
		"FROM 'files/a.parquet'": table.ErrNoTable, "FROM system.main.open": table.ErrNoTable,
	} {
		_, err := try(sql)
		require.ErrorIs(t, err, want, sql)
	}
}

// The walk in tree.go and condition.go knows DuckDB's trees by the names of their parts, which
// DuckDB may change in any release. When this fails, read the difference before running -update.
func TestDuckDBsTreesAreAsTheWalkExpects(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	w, err := r.engine.workers.Take(t.Context())
	require.NoError(t, err)
	defer r.engine.workers.Give(w)
	var got bytes.Buffer
	for _, sql := range []string{
		"SELECT a FROM c.s.t x WHERE x.a = $1 AND b IN (1, 'x') " +
			"AND c BETWEEN 1.5 AND lower('Y')::DATE AND d < 2 AND e >= 3",
		"WITH RECURSIVE r AS (FROM a UNION ALL FROM r), q AS (FROM b) FROM q",
		"FROM a LEFT JOIN b USING (k), c ASOF JOIN d(k) ON true",
		"FROM a TABLESAMPLE 1 ROWS, b AT (VERSION => 1), range((FROM c)) USING SAMPLE 1 ROWS",
		"DESCRIBE a",
		"DELETE FROM a",
	} {
		row, _, err := firstRow(t.Context(), w, worker.Statement{SQL: serialize, Values: []worker.Value{{Text: sql}}})
		require.NoError(t, err)
		text, _ := row.Cut()
		var tree any
		require.NoError(t, json.Unmarshal(text, &tree))
		fmt.Fprintf(&got, "%s\n", sql)
		outline(&got, tree, "  ")
	}
	path := filepath.Join("testdata", "trees.txt")
	if *update {
		require.NoError(t, os.WriteFile(path, got.Bytes(), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), got.String())
}

// outline writes a tree with a line for each part, without its places in the text.
func outline(to *bytes.Buffer, tree any, indent string) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			outline(to, item, indent)
		}
	case map[string]any:
		var plain, nested []string
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			text, _ := json.Marshal(tree[key])
			if bytes.ContainsRune(text, '{') {
				nested = append(nested, key)
			} else if key != "query_location" {
				plain = append(plain, key+"="+string(text))
			}
		}
		if len(plain) > 0 {
			fmt.Fprintf(to, "%s%s\n", indent, strings.Join(plain, " "))
		}
		for _, key := range nested {
			fmt.Fprintf(to, "%s%s:\n", indent, key)
			outline(to, tree[key], indent+"  ")
		}
	}
}
