package test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/system/porttest"
)

func avroFields(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[{%s}]}`, name, strings.Join(fields, "},{"))
}

// dataFiles returns the data files of the current snapshot of live.t.
func (g *gateway) dataFiles() (paths []string) {
	g.t.Helper()
	tasks, err := g.load("live.t").Scan().PlanFiles(g.t.Context())
	require.NoError(g.t, err)
	for _, task := range tasks {
		paths = append(paths, task.File.FilePath())
	}
	return paths
}

func TestEveryReaderFollowsARenameAndAGrownUnion(t *testing.T) {
	t.Parallel()
	b, r, l := newBroker(t), newRegistry(t), newLake(t)
	b.topic("t", 1, compacted)
	g := newGateway(t, b, "tables: {t: {index: [ht], lookup_prefix: [farm]}}", "--schema-registry", r.url, l.flag())

	const id, reply = `"name":"id","type":"int"`, `"name":"reply","type":["null","string"]`
	tree := func(height, leaf, reply string) func(string) string {
		return r.serializer(sr.TypeAvro, avroFields("Tree", height+`,"type":"int"`, reply,
			`"name":"top","type":["null",`+avroFields("Leaf", leaf+`,"type":"int"`, `"name":"n","type":"int"`)+`]`,
			`"name":"list","type":{"type":"array","items":"Leaf"}`,
			`"name":"map","type":{"type":"map","values":"Leaf"}`))
	}
	oldKey := r.serializer(sr.TypeAvro, avroFields("Key", id, `"name":"site","type":"string"`))
	first := tree(`"name":"ht"`, `"name":"w"`, reply)
	newKey := r.serializer(sr.TypeAvro, avroFields("Key", id, `"name":"farm","aliases":["site"],"type":"string"`))
	const height, width = `"name":"height","aliases":["ht"]`, `"name":"width","aliases":["w"]`
	renamed, grown := tree(height, width, reply), tree(height, width, `"name":"reply","type":["null","string","long"]`)

	const leaves = `"top":{"Leaf":{"w":1,"n":0}},"list":[{"w":2,"n":0}],"map":{"k":{"w":3,"n":0}}}`
	const bare = `"top":null,"list":[],"map":{}}`
	b.produce(
		record("t", oldKey(`{"id":1,"site":"a"}`), first(`{"ht":10,"reply":{"string":"yes"},`+leaves)),
		record("t", oldKey(`{"id":2,"site":"a"}`), first(`{"ht":20,"reply":null,`+bare)),
	)
	g.mustRun("roll", "t")
	was, _ := g.load("live.t").Schema().FindFieldByName("ht")
	files, stream := g.dataFiles(), g.mirror("t", "columns=ht,reply,top&filter=ht<25")
	stream.catchUp()
	// The row that will be replaced has a chunk of its own, so that compaction leaves the first alone.
	b.produce(record("t", oldKey(`{"id":3,"site":"b"}`), first(`{"ht":30,"reply":null,`+bare)))
	g.load("live.t")

	check := func(yes string, more ...string) {
		t.Helper()
		const columns = "id farm height reply top list map"
		const inner = `{"n":0,"width":1},[{"n":0,"width":2}],[{"key":"k","value":{"n":0,"width":3}}]]`
		want := []string{`[1,"a",10,` + yes + `,` + inner, `[2,"a",20,null,null,[],[]]`, `[3,"b",31,null,null,[],[]]`}
		want = slices.Concat(want, more)
		requireColumns(t, g.rows("live.t"), columns, want...)
		g.mustRun("roll", "t")
		requireColumns(t, g.scan(l.load(t, "live/t")), columns, want...)
		require.JSONEq(t, `[[10,1,2,3,false],[20,null,null,null,true]]`,
			g.sql("SELECT height, top.width, list[1].width, "+
				"map['k'].width, top IS NULL FROM live.t WHERE height IN (10, 20) ORDER BY id"))
		for _, found := range g.lookup("t", `{"id":1,"site":"a"}`, `{"id":1,"farm":"a"}`, `"a:1"`) {
			require.Contains(t, found, `"height":10,`)
			require.Contains(t, found, `"top":{"width":1,"n":0},"list":[{"width":2,"n":0}]`)
		}
		require.Equal(t, 2, strings.Count(g.lookup("t", `{"farm":"a"}`)[0], `"height"`), "a lookup by prefix")
		require.Empty(t, g.status("t").Warnings)
		g.mustRun("verify", "t")
	}

	b.produce(record("t", newKey(`{"id":3,"farm":"b"}`), renamed(`{"height":31,"reply":null,`+bare)))
	is, _ := g.load("live.t").Schema().FindFieldByName("height")
	require.Equal(t, was.ID, is.ID)
	check(`"yes"`)
	fresh := g.mirror("t", "columns=height,top&filter=height=10")
	require.Equal(t, []string{`insert {"id":1,"site":"a"} {"height":10,"top":{"width":1,"n":0}}`}, fresh.catchUp())
	require.Subset(t, g.dataFiles(), files, "a rename rewrote a file")

	g.stop()
	g.start()
	b.produce(
		record("t", newKey(`{"id":4,"farm":"c"}`), grown(`{"height":40,"reply":{"long":4},`+bare)),
		record("t", oldKey(`{"id":5,"site":"c"}`), first(`{"ht":50,"reply":{"string":"yes"},`+bare)),
	)
	const yes = `{"long":null,"string":"yes"}`
	check(yes, `[4,"c",40,{"long":4,"string":null},null,[],[]]`, `[5,"c",50,`+yes+`,null,[],[]]`)
	require.JSONEq(t, `[[1],[5]]`, g.sql("SELECT id FROM live.t WHERE reply.string = 'yes' ORDER BY id"))
	require.Contains(t, g.lookup("t", `"a:1"`)[0], `"reply":{"string":"yes","long":null}`)
	stream.query += "&before=true"
	changes := stream.catchUp()
	require.Len(t, changes, 2)
	require.Equal(t, 2, strings.Count(changes[0], `"height":10,"reply":{"string":"yes","long":null}`), changes[0])
}

func TestAMaskOnAFieldsNewNameReachesItsStoredRows(t *testing.T) {
	t.Parallel()
	b, r, l := newBroker(t), newRegistry(t), newLake(t)
	b.topic("t", 1, nil)
	g := newGateway(t, b, "{mask_key: 0123456789abcdef, tables: {t: {mask: {contact: hash}}}}",
		"--schema-registry", r.url, l.flag())
	const secret = "qz7@xv.example"
	holders := func() (paths []string) {
		local, _ := filesUnder(g.path("data"))
		rolled, _ := filesUnder(string(l))
		maps.Copy(local, rolled)
		return slices.DeleteFunc(slices.Collect(maps.Keys(local)), func(path string) bool {
			contents, _ := os.ReadFile(path) // A file may go at any time.
			return !strings.Contains(string(contents), secret)
		})
	}
	produce := func(name string) {
		person := r.serializer(sr.TypeProtobuf, `syntax = "proto3"; message Person { string `+name+` = 1; }`)
		b.produce(record("t", "k", person(fmt.Sprintf(`{%q:%q}`, name, secret))))
		g.load("live.t")
		g.mustRun("roll", "t")
	}
	produce("email")
	require.NotEmpty(t, holders())
	produce("contact")

	contacts := values(g.rows("live.t"), "contact")
	require.Len(t, contacts[0], 64)
	require.Equal(t, []string{contacts[0], contacts[0]}, contacts)
	require.Equal(t, contacts, values(g.scan(l.load(t, "live/t")), "contact"))
	require.Empty(t, holders())
	preview, _ := run(t, "preview", "t", "--brokers", b.address(), "--config", g.path("frazil.yaml"),
		"--schema-registry", r.url)
	require.Equal(t, 2, strings.Count(preview, contacts[0][:16]), preview)
	require.Contains(t, strings.Join(g.status("t").Warnings, "\n"), `a rename has brought field "email" under a mask`)
}

func TestAnyNodeFollowsRenames(t *testing.T) {
	t.Parallel()
	c, r := newCluster(t, 2), newRegistry(t)
	redisAt := porttest.Reserve(t)
	entry := c.add("", "--schema-registry", r.url, "--redis-listen", redisAt)
	c.add("", "--schema-registry", r.url)
	c.settle(entry, 2)
	conn, err := net.Dial("tcp", redisAt)
	require.NoError(t, err)
	defer conn.Close()

	for _, table := range c.tables {
		for i, name := range []string{"a", "b", "c"} {
			serialize := r.serializer(sr.TypeProtobuf, fmt.Sprintf(`syntax = "proto3";
				message M { In %s = 1; string _kafka_offset = 2; } message In { int32 %[1]s = 1; }`, name))
			c.broker.produce(record(table, name, serialize(fmt.Sprintf(`{%q: {%[1]q: %d}}`, name, i+1))))
			require.JSONEq(t, fmt.Sprintf("[[%d]]", i+1),
				entry.sql(fmt.Sprintf("SELECT count(DISTINCT %s.%[1]s) FROM %s", name, table)))
		}
		for _, name := range []string{"a", "b", "c"} {
			found := entry.ask(table, fmt.Sprintf(`{"fresh": true, "keys": ["a"], "columns": [%q]}`, name))
			require.JSONEq(t, `{"c": {"c": 1}}`, string(found.Rows[0]))
			require.JSONEq(t, `{"c": 1}`, redis(t, conn, "HGET "+table+":a "+name))
			// The system column is not the record's field of that name.
			require.Equal(t, []string{`insert b {"c":{"c":2}}`},
				entry.mirror(table, "filter=_kafka_offset=1&columns="+name).catchUp())
		}
	}
}
