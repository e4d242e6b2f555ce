package test

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

// firstRulesCases are those whose tables are in testdata/data2. The release with data format 2 stored
// them, each in a wrong shape, and they are never written again.
var firstRulesCases = []string{
	"avro_alias", "avro_union_grows", "dbz_payload_only", "int_keys_collide", "maxwell", "protobuf_rename", "record_types",
}

// produceCases makes a topic of each of the named cases, and returns those cases.
func produceCases(b *broker, names []string) []topicCase {
	cases := slices.DeleteFunc(readCases(b.t), func(c topicCase) bool { return !slices.Contains(names, c.name) })
	require.Len(b.t, cases, len(names))
	for _, c := range cases {
		var configs map[string]string
		if c.Topic.Compacted {
			configs = compacted
		}
		b.topic(c.name, c.Topic.Partitions, configs)
		b.produce(c.records(c.name)...)
	}
	return cases
}

func TestAStoredTableKeepsItsShapeUntilItIsRebuilt(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	cases := produceCases(b, firstRulesCases)
	g := stoppedGateway(t, b, "log_retention: 36500d", "--schema-registry", serveSchemas(t, cases))
	require.NoError(t, os.CopyFS(g.path("data"), os.DirFS("testdata/data2")))
	g.start()

	keys := func(name string) []string {
		all := values(g.scan(g.load("live."+name)), "_kafka_key")
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	for _, c := range cases {
		// The topic is another one to the table, so accepting the gap has it read the same records again.
		g.await(c.name, status.TopicRecreated)
		columns, storedKeys, rows := g.load("live."+c.name).Schema().String(), keys(c.name), g.status(c.name).LogRows
		g.mustRun("accept-gap", c.name)
		require.Len(t, g.rows("log."+c.name), 2*int(rows), c.name)
		require.Equal(t, columns, g.load("live."+c.name).Schema().String(), c.name)
		require.Equal(t, storedKeys, keys(c.name), c.name)
		require.Len(t, g.status(c.name).Warnings, 1, c.name)
		require.Contains(t, g.status(c.name).Warnings[0], "frazil rebuild", c.name)

		g.mustRun("rebuild", c.name, "--force")
		c.check(g, c.name)
		require.Empty(t, g.status(c.name).Warnings, c.name)
	}
}

func TestAStoredKeyThatSeveralSharedIsAWarningWithoutAnotherRecord(t *testing.T) {
	t.Parallel()
	const name = "int_keys_collide"
	b := newBroker(t)
	b.topic(name, 1, compacted)
	g := stoppedGateway(t, b, "")
	require.NoError(t, os.CopyFS(g.path("data"), os.DirFS("testdata/data2")))
	g.start()
	g.await(name, status.TopicRecreated)
	g.mustRun("accept-gap", name)
	require.Len(t, g.rows("live."+name), 2)
	require.Contains(t, g.warnings(name), "spell {} with white space")
}

// lake2Cases are those whose tables are in testdata/lake2. The first release with that format stored
// them, and they are never written again.
var lake2Cases = []string{"avro_alias", "canal", "dbz_routed_truncate"}

func TestALakeOfFormat2IsRestored(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLake(t)
	cases := produceCases(b, lake2Cases)
	require.NoError(t, os.CopyFS(string(l), os.DirFS("testdata/lake2")))
	g := newGateway(t, b, "log_retention: 36500d", l.flag(), "--schema-registry", serveSchemas(t, cases))
	for _, c := range cases {
		g.await(c.name, status.TopicRecreated)
		restored := g.load("live." + c.name)
		require.Len(t, g.scan(restored), len(c.Expect.Rows), c.name)

		// What the table had learnt of its records still holds when they come again.
		g.mustRun("accept-gap", c.name)
		if g.status(c.name).Mode == "append" {
			c.Expect.Rows = slices.Repeat(c.Expect.Rows, 2)
		}
		c.check(g, c.name)
		require.Equal(t, restored.Schema().String(), g.load("live."+c.name).Schema().String(), c.name)
	}
}

// The first release with data format 5 and lake format 3 stored testdata/data5 and testdata/lake3 together, and they are
// never written again. It imported orders, joined two of its columns and converted another. It retried a reject of people,
// masked that table and renamed it. It dropped scrap.
func TestWhatWasImportedCorrectedRenamedAndDroppedStaysSo(t *testing.T) {
	t.Parallel()
	config := "log_retention: 36500d\nmask_key: 0123456789abcdef\n" + tableEntries(
		"orders", `key: [id], rename: {note: remark}, columns: {amount: "decimal(9,2)"}`,
		"people", "key: [id], mask: {email: hash}")
	for _, fixture := range []string{"data5", "lake3"} {
		b, l := newBroker(t), newLake(t)
		for _, name := range []string{"orders", "people", "scrap"} {
			b.topic(name, 1, nil)
		}
		require.NoError(t, os.CopyFS(string(l), os.DirFS("testdata/lake3")))
		g := stoppedGateway(t, b, config, l.flag())
		if fixture == "data5" {
			require.NoError(t, os.CopyFS(g.path("data"), os.DirFS("testdata/data5")))
		}
		g.start()
		g.await("scrap", status.Dropped)
		for _, name := range []string{"orders", "customers"} {
			g.await(name, status.TopicRecreated)
			g.mustRun("accept-gap", name)
			g.mustRun("mark-complete", name)
		}
		require.ElementsMatch(t, []string{"customers", "orders"}, g.names(), fixture)
		requireColumns(t, g.rows("live.orders"), "id amount remark _kafka_partition",
			`[1,"1.5","imported",-1]`, `[2,"2.25","record",0]`, `[4,"4","joined",0]`)
		require.Len(t, g.rows("rejected.orders"), 1, fixture)
		require.Empty(t, g.rows("rejected.customers"), fixture)

		b.produce(record("orders", `{"id":1}`, `{"id":1,"note":"new"}`), record("people", "3", `{"id":3,"email":"ana@example.com"}`))
		require.Equal(t, `[["new"]]`, g.sql("select remark from orders where id = 1"), fixture)
		require.Equal(t, "[[3,2,1]]", g.sql("select count(*), count(email), count(distinct email) from customers"), fixture)
	}
}
