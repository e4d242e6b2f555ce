//go:build cgo

package test

import (
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/status"
)

func TestNaNAndInfinityReachEveryReader(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	g := newGateway(t, b, "")
	// Each record is a commit of its own, and a column remembers through a crash what it has held.
	for i, fields := range []string{`"x":"NaN","name":"NaN"`, `"name":"Ann","x":"Infinity"`, `"x":1.5,"name":2`} {
		b.produce(record("t", fmt.Sprint(i), fmt.Sprintf(`{"id":%d,%s}`, i, fields)))
		g.load("live.t")
		g.kill()
		g.start()
	}
	// These files would be skipped if NaN took a part in their bounds.
	b.produce(record("t", "3", `{"id":3,"x":NaN}`), record("t", "4", `{"id":4,"x":-2}`))
	g.load("live.t")
	b.produce(record("t", "5", `{"id":5,"x":-Infinity}`), record("t", "6", `{"id":6,"x":0}`))

	loaded, x := g.load("live.t"), iceberg.Reference("x")
	for _, c := range []struct {
		filter iceberg.BooleanExpression
		want   []string
	}{
		{iceberg.IsNaN(x), []string{"0", "3"}},
		{iceberg.LessThan(x, -1.0), []string{"4", "5"}},
		{iceberg.EqualTo(x, math.Inf(1)), []string{"1"}},
		{iceberg.EqualTo(x, 1.5), []string{"2"}},
	} {
		require.ElementsMatch(t, c.want, values(g.scan(loaded, table.WithRowFilter(c.filter)), "id"), c.filter)
	}
	require.Equal(t, `[["NaN"],["Ann"],["2"]]`, g.sql("select name from t where id < 3 order by id"))
	require.Equal(t, `[[0,"NaN"],[1,"Infinity"],[3,"NaN"]]`, g.sql("select id, x from t where x > 100 order by id"))
	require.Equal(t, "[[0],[3]]", g.sql("select id from t where x = 'NaN' order by id"))
	require.Equal(t, "[[4],[5]]", g.sql("select id from t where x < -1 order by id"))
	require.Equal(t, []string{`{"id":3,"x":"NaN","name":null}`, `{"id":5,"x":"-Infinity","name":null}`},
		g.lookup("t", `"3"`, `"5"`))
	require.Equal(t, []string{`insert 0 {"x":"NaN"}`, `insert 1 {"x":"Infinity"}`, `insert 3 {"x":"NaN"}`},
		g.mirror("t", "columns=x&filter="+url.QueryEscape("x > 100")).catchUp())
	_, stats := g.get("/api/v1/tables/t/stats")
	require.Contains(t, stats, `{"name":"x","type":"double"`)
	g.mustRun("verify", "t")
}

func TestExplodedRowsThroughACrashAndARebuild(t *testing.T) {
	t.Parallel()
	const settings = `mask_key: 0123456789abcdef
tables:
  t:
    key: [sku]
    mask: {body.items.card: drop}
    columns: {body: json, body.items.due: date(DD/MM/YYYY)}
    explode: `
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "k", `{"id":1,"body":"{\"items\":[`+
		`{\"sku\":\"a\",\"id\":7,\"card\":1,\"due\":\"04/03/2026\"},{\"sku\":\"b\"}]}"}`))
	g := newGateway(t, b, settings+"$.body.items[*]")
	const query = "select sku, id, _parent_id, due from t order by sku"
	require.Equal(t, `[["a",7,1,"2026-03-04"],["b",null,1,null]]`, g.sql(query))
	require.Empty(t, g.status("t").Warnings)
	g.kill()

	b.produce(record("t", "k", `{"id":2,"body":{"items":[]}}`),
		record("t", "k", `{"id":3,"body":{"items":[{"sku":"b","id":8}]}}`))
	g.start()
	require.Equal(t, `[["a",7,1,"2026-03-04"],["b",8,3,null]]`, g.sql(query))
	require.NotContains(t, g.rows("live.t")[0], "card")
	g.mustRun("verify", "t")

	g.stop()
	g.configure(settings + "body.others")
	g.start()
	require.Contains(t, g.await("t", status.Settings).Message, "explode: it is body.others, but was body.items")
	g.stop()
	g.configure(`tables: {t: {explode: body.items, columns: {body: json}}}`)
	g.start()
	g.mustRun("rebuild", "t", "--wait")
	require.Equal(t, []string{"a", "b", "b"}, values(g.rows("live.t"), "sku"))
}

func TestTheRowsOfOneRecordReachEveryReader(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "k", `[{"id":1,"n":1},{"id":2,"n":2}]`))
	g := newGateway(t, b, `tables: {t: {explode: ".", key: [id]}}`)
	stream := g.mirror("t", "columns=n")
	require.Len(t, stream.catchUp(), 2)

	b.produce(record("t", "k", `[{"id":1,"n":3},{"id":3,"n":4},{"id":1,"n":5}]`), record("t", "k", `[]`))
	require.Equal(t, []string{`insert {"id":3} {"n":4}`, `update {"id":1} {"n":5}`}, stream.catchUp())
	require.Equal(t, []string{`{"id":1,"n":5}`, `{"id":3,"n":4}`}, g.lookup("t", `{"id":1}`, `{"id":3}`))
	require.Equal(t, "[[0,1],[0,2],[1,3],[1,4],[1,5]]", g.sql("select _kafka_offset, n from log.t order by _seq"))
	g.mustRun("verify", "t")
}

func TestARecordWithVeryManyRowsStaysWithinMemoryLimit(t *testing.T) {
	t.Parallel()
	const fitting = 15_000
	numbered := func(rows int) *kgo.Record {
		var lines strings.Builder
		for id := range rows {
			fmt.Fprintf(&lines, "{\"id\":%d}\n", id)
		}
		return record("t", "k", lines.String())
	}
	b := newBroker(t)
	b.produceLarge("t", numbered(fitting), numbered(250_000), numbered(fitting))
	g := newGateway(t, b, "tables: {t: {key: [id], merge: partial}}", "--memory-limit", "128MiB")
	reasons := values(g.rows("rejected.t"), "reason")
	g.requireLittleMemory("records with many rows")
	require.Len(t, reasons, 1)
	require.Contains(t, reasons[0], "memory_limit")
	require.Len(t, g.rows("live.t"), fitting)
	g.mustRun("verify", "t")
}
