package serve_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	icebergtable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

func count(t *testing.T, s *icebergtable.Snapshot, name string) int {
	n, err := strconv.Atoi(s.Summary.Properties[name])
	require.NoError(t, err, name)
	return n
}

// requireModel compares every namespace with the model, by its rows and by its summary.
func (g *gateway) requireModel(t *testing.T) {
	g.everyTable(func(namespace table.Namespace, loaded *icebergtable.Table) {
		want, s := g.model.rows(namespace), loaded.CurrentSnapshot()
		require.Equal(t, want, scan(t, loaded), loaded.Location())
		require.Equal(t, len(want), count(t, s, "total-records")-count(t, s, "total-position-deletes"))

		tasks, err := loaded.Scan().PlanFiles(t.Context())
		require.NoError(t, err)
		deleteFiles := 0
		for _, task := range tasks {
			deleteFiles += len(task.DeleteFiles) + len(task.DeletionVectorFiles)
		}
		require.Len(t, tasks, count(t, s, "total-data-files"))
		require.Equal(t, count(t, s, "total-delete-files"), deleteFiles)
	})
}

func (g *gateway) churn(random *rand.Rand) *table.Header {
	var changes []change
	for range 1 + random.IntN(3) {
		key, ops := random.IntN(40), []schema.Op{schema.Upsert, schema.Upsert, schema.Delete, schema.Reject}
		changes = append(changes, each(ops[random.IntN(len(ops))], key, key+1+random.IntN(12))...)
	}
	return g.commit(changes)
}

func TestNamespacesAndOldSnapshotsFollowTheModel(t *testing.T) {
	g, random := newGateway(t), rand.New(rand.NewPCG(1, 2))
	g.requireModel(t)

	past := map[*table.Header]model{}
	for step := range 24 {
		past[g.churn(random)] = g.model.clone()
		switch step % 8 {
		case 2:
			g.restart(ampleCache)
		case 5:
			g.maintain()
		}
		if step%3 == 2 {
			g.requireModel(t)
		}
	}
	g.startOver()
	g.requireModel(t)
	g.churn(random)
	g.requireModel(t)

	g.everyTable(func(namespace table.Namespace, loaded *icebergtable.Table) {
		for h, then := range past {
			travel := icebergtable.WithSnapshotID(int64(h.ID))
			if h.ID%2 == 0 {
				travel = icebergtable.WithSnapshotAsOf(h.Millis)
			}
			require.Equal(t, then.rows(namespace), scan(t, loaded, travel), "%s at %d", loaded.Location(), h.ID)
		}
	})
}

func TestALargeChunkHasABaseAndARecentDeleteFile(t *testing.T) {
	g := newGateway(t)
	g.commit(upserts(0, largeRows))
	g.commit(deletes(1000, 7000))
	g.commit(upserts(5, 10), deletes(69_990, largeRows))
	require.Equal(t, 2, count(t, g.load("v2", table.Live).CurrentSnapshot(), "total-delete-files"))
	require.Equal(t, 1, count(t, g.load("v3", table.Live).CurrentSnapshot(), "total-delete-files"))
	g.requireModel(t)
}

func TestOperations(t *testing.T) {
	g := newGateway(t)
	last := func(want [table.Namespaces]string) {
		t.Helper()
		for namespace := range table.Namespace(table.Namespaces) {
			require.EqualValues(t, want[namespace], g.load("v2", namespace).CurrentSnapshot().Summary.Operation, namespace.String())
		}
	}
	last([...]string{"append", "append", "append", "append"})
	g.commit(upserts(0, 100))
	last([...]string{"append", "append", "replace", "replace"})
	g.commit(upserts(0, 1))
	last([...]string{"overwrite", "append", "replace", "replace"})
	g.commit(deletes(1, 3))
	last([...]string{"delete", "append", "append", "replace"})
	g.commit(upserts(1, 2))
	last([...]string{"append", "append", "delete", "replace"})
	g.commit(rejects(0, 1))
	last([...]string{"replace", "replace", "replace", "append"})

	g.commit(upserts(200, 201))
	g.maintain()
	require.Contains(t, []table.Cause{table.Merge, table.Compact}, g.table.Head().Cause)
	last([...]string{"replace", "replace", "replace", "replace"})

	g.wait(options.LogRetention + time.Minute)
	g.maintain()
	require.Equal(t, table.ExpireRows, g.table.Head().Cause)
	last([...]string{"replace", "replace", "delete", "replace"})

	require.NotNil(t, g.load("v2", table.Log).CurrentSnapshot().ParentSnapshotID)
	g.startOver()
	last([...]string{"delete", "append", "append", "delete"})
	require.Nil(t, g.load("v2", table.Log).CurrentSnapshot().ParentSnapshotID)
}

// streamed returns how many rows Spark's stream reads from a snapshot. It numbers
// files as Iceberg's MicroBatches does, and stops at added-data-files.
func streamed(t *testing.T, loaded *icebergtable.Table, s icebergtable.Snapshot) (rows int) {
	files, err := loaded.FS(t.Context())
	require.NoError(t, err)
	manifests, err := s.Manifests(files)
	require.NoError(t, err)
	first := 0
	for _, m := range manifests {
		if m.SnapshotID() != s.SnapshotID || s.Summary.Operation != icebergtable.OpAppend {
			continue
		}
		number := first
		for e, err := range m.Entries(files, true) {
			require.NoError(t, err)
			if e.Status() == iceberg.EntryStatusADDED && number < count(t, &s, "added-data-files") {
				rows += int(e.DataFile().Count())
				number++
			}
		}
		first += int(m.AddedDataFiles() + m.ExistingDataFiles())
	}
	return rows
}

func TestAStreamOfTheLogGetsEachRowOnce(t *testing.T) {
	g := newGateway(t)
	for range 2 {
		g.commit(upserts(0, largeRows), deletes(0, 3)) // a chunk of each size class
		for key := range 5 {
			g.commit(upserts(key, key+2), deletes(key, key+1))
		}
		g.maintain()
	}
	loaded, rows := g.load("v2", table.Log), 0
	for _, s := range loaded.Metadata().Snapshots() {
		rows += streamed(t, loaded, s)
	}
	require.Equal(t, len(g.model[table.Log]), rows)
}

func number(name string, kind schema.Kind, n int64) column.Value {
	return field(name, column.Node{Kind: kind, Int: n})
}

func text(name, s string) column.Value { return field(name, column.Text([]byte(s))) }

func TestEveryTypeReadsBack(t *testing.T) {
	g := newGateway(t)
	g.commit(upsert(1,
		number("flag", schema.Bool, 1), number("long", schema.Long, 1<<40), number("day", schema.Date, 1),
		number("local", schema.Timestamp, 1), number("instant", schema.Timestamptz, 1_000_000),
		field("ratio", column.Fraction(schema.Float, 0.5)), field("price", column.Decimal(decimal128.FromI64(-1999), 9, 2)),
		text("say \"é\"\n", "hi"), field("raw", column.Node{Kind: schema.Binary, Bytes: []byte{0xff}}),
		field("to", column.Node{Kind: schema.Struct}, text("city", "Oslo")),
		field("items", column.Node{Kind: schema.List}, number("", schema.Int, 7)),
		field("tags", column.Node{Kind: schema.Map}, text("", "k"), number("", schema.Int, 8)),
		field("none", column.Node{Kind: schema.List}), field("empty", column.Node{Kind: schema.Struct}),
	))
	for _, warehouse := range warehouses {
		require.JSONEq(t, `{
			"flag": true, "long": 1099511627776, "day": "1970-01-02",
			"local": "1970-01-01T00:00:00.000001", "instant": "1970-01-01T00:00:01Z",
			"ratio": 0.5, "price": "-19.99", "say \"é\"\n": "hi", "raw": "/w==", "to": {"city": "Oslo"},
			"items": [7], "tags": [{"key": "k", "value": 8}], "none": [], "empty": "{}",
			"_seq": 1, "_op": "upsert", "_kafka_partition": 0, "_kafka_offset": 0,
			"_kafka_timestamp": "1970-01-01T00:00:00Z", "_kafka_key": "1", "_kafka_headers": []
		}`, scanJSON(t, g.load(warehouse, table.Live))[0])
	}
}

func TestStatisticsSkipFilesAcrossPromotions(t *testing.T) {
	g := newGateway(t)
	g.commit(upserts(-largeRows, 10)) // its manifest would otherwise outlast the promotion
	g.commit(upserts(10, 20))
	g.commit(upsert(20, field("ratio", column.Fraction(schema.Float, 1.5)), text("note", "b")))
	g.commit(upsert(21, number("id", schema.Long, 1<<40), field("ratio", column.Fraction(schema.Double, math.NaN()))))

	id, loaded := iceberg.Reference("id"), g.load("v2", table.Live)
	for _, c := range []struct {
		filter iceberg.BooleanExpression
		files  int
	}{
		{iceberg.EqualTo(id, int64(12)), 1},
		{iceberg.GreaterThan(id, int64(19)), 1},
		{iceberg.LessThan(id, int64(-3)), 1},
		{iceberg.IsNull(id), 1},
		{iceberg.LessThan(iceberg.Reference("_kafka_offset"), int64(largeRows+11)), 2},
		// There are no bounds from before a column, nor for a promoted float, nor beside a NaN.
		{iceberg.GreaterThan(iceberg.Reference("ratio"), 2.0), 4},
		{iceberg.EqualTo(iceberg.Reference("note"), "c"), 2},
	} {
		tasks, err := loaded.Scan(icebergtable.WithRowFilter(c.filter)).PlanFiles(t.Context())
		require.NoError(t, err)
		require.Len(t, tasks, c.files, c.filter.String())
	}
	require.Equal(t, []string{`{"id":12}`},
		scanJSON(t, loaded, icebergtable.WithRowFilter(iceberg.EqualTo(id, int64(12))), icebergtable.WithSelectedFields("id")))
}

func TestARewriteStartsTheLogAgain(t *testing.T) {
	g := newGateway(t)
	before := g.commit(upserts(0, 3), deletes(0, 1))
	g.commit(upsert(3, text("id", "three")))
	g.requireModel(t)

	loaded := g.load("v2", table.Log)
	rewrite := loaded.SnapshotByID(*loaded.CurrentSnapshot().ParentSnapshotID)
	require.Nil(t, rewrite.ParentSnapshotID)
	require.Equal(t, 4, streamed(t, loaded, *rewrite))

	live, id := g.load("v2", table.Live), icebergtable.WithSelectedFields("id")
	require.ElementsMatch(t, []string{`{"id":"1"}`, `{"id":"2"}`, `{"id":"three"}`}, scanJSON(t, live, id))
	require.Equal(t, []string{`{"id":1}`, `{"id":2}`}, scanJSON(t, live, id, icebergtable.WithSnapshotID(int64(before.ID))))
}

func TestRowIDsAreDistinctAndBelowTheNext(t *testing.T) {
	g := newGateway(t)
	g.commit(upserts(0, 4), deletes(1, 2))
	second := g.commit(upserts(3, 5))

	loaded := g.load("v3", table.Live)
	rows := scanJSON(t, loaded, icebergtable.WithRowLineage(), icebergtable.WithSelectedFields("id"))
	slices.Sort(rows)
	row := func(id, rowID int, commit uint64) string {
		return fmt.Sprintf(`{"_last_updated_sequence_number":%d,"_row_id":%d,"id":%d}`, commit, rowID, id)
	}
	require.Equal(t, []string{row(0, 0, second.Parent), row(2, 2, second.Parent), row(3, 5, second.ID), row(4, 6, second.ID)}, rows)
	require.EqualValues(t, 7, loaded.Metadata().NextRowID())
}
