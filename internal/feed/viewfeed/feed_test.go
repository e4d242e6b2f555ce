//go:build cgo

package viewfeed_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
)

// newTables returns a rig with the empty keyed tables t and u.
func newTables(t *testing.T, adjust ...func(*memory.Budgets)) *rig {
	t.Parallel()
	return newRig(t, map[string]decode.Options{"t": {Mode: schema.Keyed}, "u": {Mode: schema.Keyed}}, adjust...)
}

// row returns a record with a key field id, and other fields in JSON.
func row(id int, fields string, values ...any) string {
	return fmt.Sprintf(`{"id":%d} {"id":%[1]d,%s}`, id, fmt.Sprintf(fields, values...))
}

func manyRows(n int, fields func(id int) string) (records []string) {
	for id := range n {
		records = append(records, row(id, "%s", fields(id)))
	}
	return records
}

// defineAll makes a view of each query, and returns a function that checks them all.
func (r *rig) defineAll(queries ...string) (check func()) {
	for i, sql := range queries {
		r.define(fmt.Sprint("v", i), sql)
	}
	check = func() {
		r.Helper()
		for i, sql := range queries {
			r.check(fmt.Sprint("v", i), sql)
		}
	}
	check()
	return check
}

func TestARowWhoseValuesDoNotChangeIsNotWritten(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"g":1,"n":5,"note":"a"`), row(2, `"g":1,"n":7,"note":"a"`), row(3, `"g":2,"n":1,"note":"a"`))
	queries := []string{
		"select id, n from t", "select g from t", "select g, sum(n) from t group by 1", "select g, max(n) from t group by 1",
		"select id, rank() over (partition by g order by n) from t", "select id from t order by n limit 2",
	}
	check := r.defineAll(queries...)
	r.commit("t", row(1, `"g":1,"n":5,"note":"b"`), row(3, `"g":2,"n":1,"note":"b"`))
	check()
	for i, sql := range queries {
		described := r.status(fmt.Sprint("v", i))
		require.Equal(t, described.Rows, described.LogRows, sql)
		require.EqualValues(t, 2, described.View.Refreshes, sql)
	}
}

func TestEqualRowsComeAndGoOneByOne(t *testing.T) {
	r := newTables(t)
	r.commit("t", manyRows(70, func(int) string { return `"n":1` })...)
	check := r.defineAll("select n from t")
	r.commit("t", row(3, `"n":2`), `{"id":4}`, `{"id":5}`, row(70, `"n":2`))
	check()
	require.Equal(t, []string{"3"}, r.rows("select count(*) from deleted.v0"))
	r.commit("t", row(71, `"n":1`))
	check()
	require.EqualValues(t, 1, r.status("v0").View.FullRuns)
}

func TestAKeyThatTurnsOutToRepeatIsGivenUp(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"n":1`))
	check := r.defineAll("select id, n from t")
	require.Equal(t, []string{"id"}, r.status("v0").Key)
	r.commit("t", `another {"id":1,"n":2}`)
	check()
	require.Empty(t, r.status("v0").Key)
	epoch := r.status("v0").Epoch
	r.restart()
	r.commit("t", row(2, `"n":3`))
	check()
	require.Equal(t, epoch, r.status("v0").Epoch)
	require.Zero(t, r.status("v0").View.FullRuns)
}

// SQL leaves open which of the tied rows is first, so only the count and the rows' existence can be checked.
func TestTiesAreSettledAlikeEachTime(t *testing.T) {
	r := newTables(t)
	r.commit("t", manyRows(40, func(id int) string { return fmt.Sprintf(`"g":%d,"n":1,"x":%d.1`, id%2, id) })...)
	r.define("first", "select id + 0 as i from t qualify row_number() over (partition by g order by n) <= 2")
	r.define("any", "select i + 0 as i from (select g, any_value(id) as i, sum(x) from t group by g)")
	for range 8 {
		for name, count := range map[string]int{"first": 4, "any": 2} {
			chosen := r.rows(`select i from "` + name + `"`)
			require.Len(t, chosen, count)
			require.Equal(t, chosen, r.rows(`select id from t where id in (`+strings.Join(chosen, ",")+`)`))
			r.commit("t", `{"id":`+chosen[0]+`}`)
		}
	}
	require.EqualValues(t, 1, r.status("first").View.FullRuns)
	require.EqualValues(t, 1, r.status("any").View.FullRuns)
}

func TestGroupsThatHavingHidesKeepTheirTotals(t *testing.T) {
	const sql = "select g, count(*) as n from t group by g having n >= 3"
	for name, budget := range map[string]int64{"in memory": 1 << 20, "too many": 500} {
		t.Run(name, func(t *testing.T) {
			r := newTables(t, func(b *memory.Budgets) { b.HiddenGroups = budget })
			r.commit("t", manyRows(20, func(id int) string { return fmt.Sprintf(`"g":%d`, id) })...)
			check := r.defineAll(sql)
			for id := 20; id < 24; id++ {
				r.commit("t", row(id, `"g":1`))
				check()
			}
			r.commit("t", `{"id":20}`, `{"id":21}`, `{"id":22}`)
			check()
			described := r.status("v0")
			require.EqualValues(t, 1, described.View.FullRuns)
			require.Equal(t, budget == 500, len(described.Warnings) == 1)
			require.Equal(t, []string{"3", "4", "5", "null"}, r.rows("select n from log.v0"), "a hidden group was stored")
			r.restart()
			r.commit("t", row(30, `"g":1`))
			check()
		})
	}
}

func TestAChangeThatOutgrowsItsMemoryIsStillOneCommit(t *testing.T) {
	r := newTables(t, func(b *memory.Budgets) { b.Refreshes = 1 << 20 })
	r.commit("u", row(0, `"name":"a"`))
	r.commit("t", manyRows(20_000, func(id int) string { return fmt.Sprintf(`"u":0,"n":%d`, id) })...)
	r.defineAll("select t.id, name from t join u on u.id = t.u", "select n, name from t join u on u.id = t.u",
		"select n, name, count(*) from t join u on u.id = t.u group by all")
	r.commit("u", row(0, `"name":"b"`))
	for _, name := range []string{"v0", "v1", "v2"} {
		require.Equal(t, []string{"b 20000"}, r.rows("select name, count(*) from "+name+" group by 1"))
		loaded, err := r.Load(t.Context(), name)
		require.NoError(t, err)
		listed, err := loaded.Listed(table.Live)
		require.NoError(t, err)
		loaded.Release()
		for _, h := range listed[1:] {
			require.EqualValues(t, 20_000, h.Totals[table.Live].Rows-h.Totals[table.Live].Superseded, name)
		}
	}
}

func TestAViewOfTwoViewsOfATableSeesOneSnapshotOfIt(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"g":1,"n":5`))
	r.define("sums", "select g, sum(n) as total from t group by g")
	r.define("counts", "select g, count(*) as n, sum(n) // 2 as half from t group by g")
	r.define("two", "select *, typeof(half) as kind from sums join counts using (g)")
	r.define("share", "select id, n / total as share from t join sums using (g)")
	for id := 2; id < 5; id++ {
		r.commit("t", row(id, `"g":1,"n":5`))
		require.Equal(t, []string{fmt.Sprintf("1 %d %d %d DECIMAL(38,0)", 5*id, id, 5*id/2)}, r.rows("select * from two"))
		require.Equal(t, []string{"1"}, r.rows("select sum(share) from share"))
	}
	head := r.inputs["t"].table.Head().ID
	require.Equal(t, head, r.status("share").View.Snapshots["t"])
	require.Contains(t, r.status("share").View.Snapshots, "sums")
	require.Equal(t, head, r.status("two").View.Snapshots["t"])
	require.EqualValues(t, 1, r.status("two").View.FullRuns)

	r.define("counts", "select g, 7 as n, 8 as half from t group by g")
	require.Equal(t, []string{"1 20 7 8 INTEGER"}, r.rows("select * from two"))
}

func TestAFailingViewPausesWithoutTheValueAndGoesOnByItself(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"n":"1"`))
	const sql = "select id, n::int as n from t"
	r.defineAll(sql)
	r.commit("t", row(2, `"n":"4111 secret"`))
	_, _, err := r.try("select * from v0")
	require.ErrorContains(t, err, "Could not convert string")
	described := r.status("v0")
	require.Equal(t, status.Paused, described.State)
	require.Equal(t, status.Query, described.Cause)
	require.NotContains(t, described.Message, "4111")
	require.EqualValues(t, 1, described.Rows)

	r.commit("t", row(2, `"n":"2"`))
	require.Eventually(t, func() bool { return r.status("v0").State == status.Live }, time.Minute, 10*time.Millisecond)
	r.check("v0", sql)
}

// A partial run reads a little of the buckets beside one that has changed, and pairs new rows with old ones.
func TestAQueryThatFailsOnlyOverPartOfItsRowsDoesNotPause(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"at":1,"n":100`), row(2, `"at":99,"n":-5`), row(3, `"at":250,"n":4`))
	check := r.defineAll("select t.at // 100 as bucket, sqrt(sum(n)) as root, max(n) from t group by 1")
	r.commit("t", row(3, `"at":250,"n":9`))
	check()
	require.Contains(t, r.status("v0").View.LastFullRun, "failed over the rows of a change")
}

func TestEqualIntervalsAreOneGroup(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"s":"1 month"`))
	r.define("v", "select count(*) as n from t group by s::interval")
	require.Equal(t, []string{"1"}, r.rows("select n from v"))
	r.commit("t", row(2, `"s":"30 days"`))
	require.Equal(t, []string{"2"}, r.rows("select n from v"))
}

func TestAStarLosesNoColumnOfATopic(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"_count":5`))
	r.define("v", "select * rename (_kafka_offset as place) from t")
	require.Equal(t, r.rows("select _count c, _kafka_offset o from t"), r.rows("select _count c, place from v"))
	r.commit("t", row(2, `"_max1":5`))
	_, err := r.views.Explain(t.Context(), view.Definition{Name: "x", SQL: "select * from t"})
	require.ErrorContains(t, err, "keeps the name _max1")
}

func TestAViewFollowsItsInputsColumnsAndItsOwnDefinition(t *testing.T) {
	r := newTables(t)
	r.define("named", "select id, n from t")
	r.define("star", "select * from t")
	_, _, err := r.try("select * from named")
	require.ErrorContains(t, err, "its input t has no columns yet")

	r.commit("t", row(1, `"n":1`))
	r.check("named", "select id, n from t")
	r.commit("t", row(2, `"n":2,"more":true`))
	r.check("named", "select id, n from t")
	r.check("star", "select * from t")
	require.EqualValues(t, 1, r.status("named").View.FullRuns)
	require.Zero(t, r.status("named").Epoch)

	r.commit("t", row(3, `"n":2.5`))
	r.check("named", "select id, n from t")
	epoch, logged := r.status("named").Epoch, r.status("named").LogRows
	r.define("named", "select id, n from t where id > 1")
	r.check("named", "select id, n from t where id > 1")
	require.Equal(t, epoch, r.status("named").Epoch)
	require.Equal(t, logged+1, r.status("named").LogRows)
}

func TestVerifyComparesAViewWithItsQuery(t *testing.T) {
	r := newTables(t)
	r.commit("t", manyRows(9, func(id int) string { return fmt.Sprintf(`"g":%d,"x":0.%d`, id%4, id) })...)
	queries := []string{"select g from t", "select id, x from t", "select g, sum(x) from t group by g having count(*) > 2"}
	r.defineAll(queries...)
	r.commit("t", row(9, `"g":1,"x":0.7`))
	for i := range queries {
		verdict, err := r.set.Load().Verify(t.Context(), fmt.Sprint("v", i))
		require.NoError(t, err)
		require.Zero(t, verdict.Differences, verdict.Examples)
		require.Positive(t, verdict.Compared)
	}
	other := view.Definition{Name: "v0", SQL: "select g + 1 as g from t"}
	verdict, err := r.views.NewFeed(other, storedView{r: r}, time.Hour).Verify(t.Context(), true)
	require.NoError(t, err)
	require.Equal(t, []string{"the view lacks 3 rows that its query gives", "the view has 3 rows that its query does not give"},
		verdict.Examples)
}

// storedView lets a feed with another query look at the rows of v0.
type storedView struct {
	feed.Table
	r *rig
}

func (storedView) Name() string { return "v0" }

func (v storedView) Reader() *table.Reader {
	reader, _ := v.r.set.Load().Table("v0")
	return reader
}

func TestADefinitionThatCannotBeAViewIsRefusedWithItsCause(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"n":1`))
	r.define("loop", "select * from x")
	for sql, message := range map[string]string{
		"select id, now() from t":                          "cannot use now()",
		"select id from t where CURRENT_DATE > '2020-1-1'": "cannot use CURRENT_DATE",
		"select random() from t":                           "cannot use random()",
		"select id from t using sample 1":                  "cannot use a sample",
		"select id from t where n = $1":                    "no parameters",
		"select id from t at (version => 1)":               "leave out AT",
		"select * from pg_class":                           "cannot read the catalog",
		"select * from read_csv('x')":                      "not allowed",
		"select 1":                                         "at least one table",
		"select id, n as ID from t":                        "two columns called ID",
		"select id, _seq from t":                           "keeps the name _seq",
		"select missing from t":                            `"missing" not found`,
		"select idd from t":                                `Candidate bindings: "id"`,
		"select current_user from t":                       "is no part of its tables",
		"select count(*) from (describe t)":                "cannot have DESCRIBE",
		"select * from loop":                               "x reads loop reads x",
		"select id from t order by n limit 1":              "needs a full run, because it has a LIMIT",
		"delete from t":                                    "only queries",
	} {
		_, err := r.views.Explain(t.Context(), view.Definition{Name: "x", SQL: sql, RequiresIncremental: true})
		require.ErrorContains(t, err, message, sql)
		require.NotEqual(t, failure.Internal, failure.KindOf(err), sql)
	}
}

func TestTextThatLooksLikeThePlansOwnStaysText(t *testing.T) {
	r := newTables(t)
	r.commit("t", row(1, `"a \"b\"":"x","c0":1,"sign":2,"g0":3`))
	check := r.defineAll(
		`select 'frazil_use_0_' as "frazil_use_1_", "a ""b""", '%s''' as weight, sign from t -- a comment`,
		"SELECT G0, SUM(C0) AS t0, sum(sign) as m0\r\nFROM T GROUP BY 1;\r\n",
	)
	r.commit("t", row(1, `"a \"b\"":"y","c0":4,"sign":2,"g0":3`))
	check()
}

func TestASmallViewIsReadWithoutDuckDB(t *testing.T) {
	r := newTables(t)
	r.commit("t", manyRows(30, func(id int) string { return fmt.Sprintf(`"g":%d`, id%4) })...)
	r.defineAll("select g, count(*) as n from t group by g")
	r.commit("t", `{"id":0}`)
	const sql = "select g, n from v0 where n < 8 order by g desc limit 2"
	require.Equal(t, []string{"2 7", "3 7"}, r.rows(sql))
	require.Contains(t, strings.Join(r.rows("explain "+sql), "\n"), "without DuckDB")
	for _, rest := range []string{"", " order by 1", " limit 9"} { // the group's name is also the table's alias
		require.Equal(t, []string{"7", "8"}, r.rows("select n from v0 n group by n"+rest))
	}
	for _, whole := range []string{"select g, n from v0", "select n, g from live.v0 as v limit 10;"} {
		require.Len(t, r.rows(whole), 4)
		require.Contains(t, strings.Join(r.rows("explain "+whole), "\n"), "without DuckDB")
	}
}
