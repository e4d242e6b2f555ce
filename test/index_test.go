//go:build cgo

package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/status"
)

// idsOf returns the column id of a page's rows.
func idsOf(t *testing.T, found api.Found) []int {
	ids := []int{}
	for _, text := range found.Rows {
		var row struct{ ID *int }
		require.NoError(t, json.Unmarshal(text, &row))
		require.NotNil(t, row.ID, string(text))
		ids = append(ids, *row.ID)
	}
	return ids
}

// page makes a fresh lookup by GET, and returns the ids of its rows and the token of the next page.
func (g *gateway) page(name, query string) (ids []int, next string) {
	g.t.Helper()
	head, body := g.get("/api/v1/tables/" + name + "/lookup?fresh&" + query)
	require.Equal(g.t, http.StatusOK, head.StatusCode, body)
	var found api.Found
	require.NoError(g.t, json.Unmarshal([]byte(body), &found))
	return idsOf(g.t, found), found.Next
}

func (g *gateway) where(name, condition string) []int {
	g.t.Helper()
	return idsOf(g.t, g.ask(name, `{"fresh": true, "where": `+condition+`}`))
}

func (g *gateway) indexStates(name string) (states []string) {
	for _, index := range g.status(name).Indexes {
		states = append(states, index.Name+" "+string(index.State))
	}
	return states
}

func order(topic string, id, customer int) *kgo.Record {
	return record(topic, fmt.Sprintf(`{"id": %d}`, id), fmt.Sprintf(
		`{"id": %d, "customer": %d, "buyer": {"email": "u%[1]d@x"}, "tags": ["all", "t%[2]d"], "limit": %[1]d}`, id, customer))
}

func TestLookupsByAnIndexedColumn(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("orders", 1, compacted)
	b.topic("clicks", 1, nil)
	b.topic("empty", 1, compacted)
	for id := 1; id <= 9; id++ {
		b.produce(order("orders", id, id%3), order("clicks", id, id%3))
	}
	const config = `tables: {"*": {index: [customer, buyer.email, tags, limit, id%s]}}`
	g := newGateway(t, b, fmt.Sprintf(config, ""))
	for _, name := range []string{"orders", "clicks"} {
		for query, want := range map[string][]int{
			"customer=1": {1, 4, 7}, "CUSTOMER=2": {2, 5, 8}, "customer=2&customer=0&limit=4": {3, 6, 9, 2},
			"buyer.email=u5@x": {5}, "tags=t0": {3, 6, 9}, "customer=77": {}, "id=4&limit=9": {4},
		} {
			ids, _ := g.page(name, query)
			require.Equal(t, want, ids, "%s: %s", name, query)
		}
		for condition, want := range map[string][]int{
			`{"customer": [2, "1"]}`: {1, 4, 7, 2, 5, 8}, `{"customer": []}`: {}, `{"limit": {"gt": 6, "lte": 8}}`: {7, 8},
			`{"id": {"lt": 9}}, "descending": true, "limit": 2`: {8, 7}, `{"tags": ["t1", "all"]}, "limit": 3`: {1, 2, 3},
		} {
			require.Equal(t, want, g.where(name, condition), "%s: %s", name, condition)
		}
	}
	ids, _ := g.page("empty", "customer=1")
	require.Empty(t, ids)
	_, body := g.get("/api/v1/tables/orders/lookup?id=77")
	require.Contains(t, body, `{"rows":[null],`, "a field of the key keeps its meaning")
	_, body = g.get("/api/v1/tables/orders/lookup?customer=1&limit=1&columns=_kafka_offset")
	require.Contains(t, body, `{"rows":[{"_kafka_offset":0}],"next":"`)

	require.Equal(t, "{\"id\":2}\n{\"id\":5}\n", g.mustRun("get", "orders", "--by", "customer", "2", "--limit", "2", "--columns", "id"))
	require.Equal(t, "{\"id\":9}\n{\"id\":8}\n", g.mustRun("get", "clicks", "--by", "id", "--min", "8", "--descending", "--columns", "id"))
	out, code := g.run("get", "orders", "--by", "customer", "77", "--detailed-exit-codes")
	require.Equal(t, 6, code, out)
	require.Regexp(t, `orders +buyer.email +ready +\d+ B`, g.mustRun("status", "orders"))
	_, body = g.get("/metrics")
	require.Regexp(t, `frazil_value_index_bytes\{table="orders"\} [1-9]`, body)

	for query, cause := range map[string]string{
		"buyer=1": "add it to the setting index", "customer=x": "must be of type long", "customer=1&limit=0": "limit must be",
		"customer=1&after=x": "the value of next", "customer=1&tags=all": "a GET takes that column, limit and after",
	} {
		head, body := g.get("/api/v1/tables/orders/lookup?" + query)
		require.Equal(t, http.StatusBadRequest, head.StatusCode, body)
		require.Contains(t, body, cause)
	}
	for body, cause := range map[string]string{
		`{"where": {"id": 1}, "keys": [1]}`: "either keys or where", `{"where": {"id": 1, "customer": 1}}`: "use SQL",
		`{"where": {"id": [null]}}`: "must be text, a number", `{"where": {"id": {"gt": 1, "gte": 1}}}`: "at most one of",
		`{"where": {"id": 1}, "limit": 0}`: "limit must be", `{"keys": [1], "limit": 1}`: "go with where",
		`{"where": {"id": null}}`: "must be text, a number", `{"where": {"id":  {"gt": null}}}`: "must be text, a number",
	} {
		code, text := g.post("/api/v1/tables/orders/lookup", body)
		require.Equal(t, http.StatusBadRequest, code, text)
		require.Contains(t, text, cause)
	}

	// A token lasts through changes, a crash and a reload, but not through a rebuild.
	ids, next := g.page("orders", "customer=1&limit=2")
	require.Equal(t, []int{1, 4}, ids)
	b.produce(record("orders", `{"id": 1}`, ""), order("orders", 2, 1))
	g.kill()
	g.start()
	g.reloadWith(fmt.Sprintf(config, ", _kafka_offset, nope, buyer"))
	ids, last := g.page("orders", "customer=1&limit=2&after="+next)
	require.Equal(t, []int{7, 2}, ids)
	require.Empty(t, last)
	require.Equal(t, []int{3}, g.where("orders", `{"_kafka_offset": 2}`))
	require.Subset(t, g.indexStates("orders"), []string{"_kafka_offset ready", "nope unmatched", "buyer unmatched"})
	require.Len(t, g.status("orders").Warnings, 2)

	g.mustRun("rebuild", "orders")
	head, body := g.get("/api/v1/tables/orders/lookup?fresh&customer=1&after=" + next)
	require.Equal(t, http.StatusGone, head.StatusCode, body)
	g.reloadWith("tables: {orders: {index: [tags]}}")
	eventually(t, "the other indexes are gone", func() bool { return slices.Equal(g.indexStates("orders"), []string{"tags ready"}) })
}

func TestLookupsByAnIndexedColumnNeedTheReadGrant(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), `{tables: {"*": {index: [n]}}, auth: {clients: [{id: ana, secret: s, read: t}]}}`)
	for name, want := range map[string]string{"t": `{"n":2}`, "payroll": `may not read table "payroll"`} {
		out, _ := run(t, "get", name, "--by", "n", "2", "--url", g.url, "--client-id", "ana", "--client-secret", "s")
		require.Contains(t, out, want)
	}
	head, body := g.get("/api/v1/tables/t/lookup?n=2")
	require.Equal(t, http.StatusUnauthorized, head.StatusCode, body)
}

func TestAPathInJSONTextIsIndexedAsSQLReadsIt(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	members := []string{
		`"a\u00e9\n\/"`, `""`, `true`, `7`, `-12`, `1.5`, `-0.0`, `100.0`, `0.000001`, `1234567.12345678`, `18446744073709551616`,
		`2, "b": 3`, `{"c": [4, 5]}`,
	}
	for id, member := range members {
		value, _ := json.Marshal(map[string]string{"payload": `{"a": {"b": ` + member + `}}`})
		b.produce(record("t", fmt.Sprintf(`{"id": %d}`, id), string(value)))
	}
	g := newGateway(t, b, "tables: {t: {index: [payload.a.b]}}")
	code, body := g.trySQL(`select payload->>'$.a.b' from t order by id`)
	require.Equal(t, http.StatusOK, code, body)
	var answer struct{ Rows [][]string }
	require.NoError(t, json.Unmarshal([]byte(body), &answer))
	require.Len(t, answer.Rows, len(members))
	for id, row := range answer.Rows {
		ids, _ := g.page("t", "payload.a.b="+url.QueryEscape(row[0]))
		require.Equal(t, []int{id}, ids, members[id])
	}
}

func (g *gateway) indexFileHas(text string) bool {
	paths, err := filepath.Glob(g.path("data", "tables", "t", "*.values"))
	require.NoError(g.t, err)
	return slices.ContainsFunc(paths, func(path string) bool {
		contents, _ := os.ReadFile(path) // maintenance may have removed it
		return bytes.Contains(contents, []byte(text))
	})
}

func TestErasureAndMasksReachTheIndexes(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	for id, note := range []string{"first", "other", private} {
		b.produce(record("t", fmt.Sprintf(`{"id": %d}`, id), fmt.Sprintf(`{"note": %q}`, note)))
	}
	const config = "erase_within: 2s\ntables: {t: {index: [note]%s}}"
	g := newGateway(t, b, fmt.Sprintf(config, ""))
	for id, note := range []string{"first", "other"} { // the first erasure moves the index to a file
		require.Equal(t, []int{id}, g.where("t", fmt.Sprintf(`{"note": %q}`, note)))
		b.produce(record("t", fmt.Sprintf(`{"id": %d}`, id), ""))
		require.Empty(t, g.where("t", fmt.Sprintf(`{"note": %q}`, note)))
		eventually(t, "the index has lost only that row", func() bool { return !g.indexFileHas(note) && g.indexFileHas(private) })
	}

	g.reloadWith(fmt.Sprintf(config, ", mask: {note: hash}, mask_key: 0123456789abcdef"))
	g.await("t", status.Settings)
	g.mustRun("rebuild", "t", "--from", "stored")
	require.False(t, g.indexFileHas(private))
	require.Empty(t, g.where("t", `{"note": "`+private+`"}`), "a lookup must not confirm a guess")
	var masked struct{ Note string }
	require.NoError(t, json.Unmarshal([]byte(g.lookup("t", "2")[0]), &masked))
	require.Equal(t, []int{2}, g.where("t", `{"note": "`+masked.Note+`"}`))
}

func TestPagesGoOnThroughAnyNodeAndAfterAMove(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	const config, rows = "tables: {t0: {index: [customer]}}", 1500
	records := make([]*kgo.Record, rows)
	for id := range records {
		records[id] = order("t0", id, 1)
	}
	c.broker.produce(records...)
	c.add(config)
	c.add(config)
	c.settle(c.all[0], 2)
	owner, other := c.firstTablesOwner(c.all[0])
	require.Equal(t, []string{"customer ready"}, other.indexStates("t0"))
	require.Equal(t, rows, strings.Count(other.mustRun("get", "t0", "--by", "customer", "1"), "\n"))
	require.Empty(t, other.where("t0", `{"customer": []}`))
	found := other.ask("t0", `{"where": {"customer": {"gte": 1}}, "limit": 1497}`)
	require.Len(t, found.Rows, 1497)
	ids, next := other.page("t0", "customer=1&limit=1&after="+found.Next)
	require.Equal(t, []int{1497}, ids)

	owner.stop()
	c.settle(other, 1)
	c.broker.produce(order("t0", rows, 1))
	ids, _ = other.page("t0", "customer=1&after="+next)
	require.Equal(t, []int{1498, 1499, 1500}, ids)
}
