package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/serve/api"
)

// inspection asks a route of table t, with POST if there is a body, and requires the status.
func inspection[T any](g *gateway, code int, route, body, client string) (answer T) {
	g.t.Helper()
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""]
	request, err := http.NewRequestWithContext(g.t.Context(), method, g.url+"/api/v1/tables/t/"+route, strings.NewReader(body))
	require.NoError(g.t, err)
	request.SetBasicAuth(client, "s")
	response, err := http.DefaultClient.Do(request)
	require.NoError(g.t, err)
	defer response.Body.Close()
	require.Equal(g.t, code, response.StatusCode, route)
	require.NoError(g.t, json.NewDecoder(response.Body).Decode(&answer))
	return answer
}

func sampled(s inspect.Sample, column string) []string {
	at, out := slices.IndexFunc(s.Columns, func(f inspect.Field) bool { return f.Name == column }), []string{}
	for _, row := range s.Rows {
		out = append(out, string(row[at]))
	}
	return out
}

func TestSamplesAreTheNewestRowsOfEachNamespace(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	g := newGateway(t, b, "")
	for n := range 60 {
		value := fmt.Sprintf(`{"n": %d, "f%d": true}`, n, n/25)
		b.produce(record("t", fmt.Sprint(n*n%11), map[int]string{0: "", 1: "{", 2: value, 3: value, 4: value}[n%5]))
		if n%7 == 0 {
			g.load("live.t")
		}
	}
	for _, namespace := range []string{"live", "log", "deleted", "rejected"} {
		want := values(g.rows(namespace+".t"), "_seq")
		slices.SortFunc(want, func(a, b string) int { return strings.Compare(fmt.Sprintf("%9s", b), fmt.Sprintf("%9s", a)) })
		for _, limit := range []int{1, 3, 200} {
			s := inspection[inspect.Sample](g, 200, fmt.Sprintf("sample?view=%s&limit=%d", namespace, limit), "", "")
			require.Equal(t, want[:min(limit, len(want))], sampled(s, "_seq"), namespace)
		}
		var alive int64
		for _, c := range inspection[inspect.Chunks](g, 200, "chunks?view="+namespace, "", "").Chunks {
			alive += c.Rows - c.Superseded
		}
		require.EqualValues(t, len(want), alive, namespace)
	}
	var records int64
	for _, s := range inspection[inspect.Snapshots](g, 200, "snapshots", "", "").Snapshots {
		records += s.Records
	}
	require.EqualValues(t, 48, records)

	b.produce(record("t", "long", fmt.Sprintf(`{"n": 0.5, "text": %q}`, strings.Repeat("é", 300_000))))
	g.load("live.t")
	text := sampled(inspection[inspect.Sample](g, 200, "sample", "", ""), "text")[0]
	require.Less(t, len(text), 10_000)
	require.Regexp(t, `^"é+…"$`, text)
	require.Equal(t, []inspect.Field{{Name: "n", Type: "double", Was: "long"}, {Name: "text", Type: "string"}},
		inspection[inspect.Schema](g, 200, "schema", "", "").Versions[0].Changed)
	for _, route := range []string{"sample?limit=0", "sample?limit=201", "sample?limit=ten", "sample?view=all", "chunks?view=all"} {
		require.Contains(t, inspection[api.Problem](g, 400, route, "", "").Error, "must be")
	}
}

func TestOneKeysHistory(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	g := newGateway(t, b, "")
	history := func(key string) inspect.History {
		return inspection[inspect.History](g, 200, "history", fmt.Sprintf(`{"key": %q}`, key), "")
	}
	long := strings.Repeat("k", 40) // longer than a chunk's bounds
	var busy []*kgo.Record
	for n := range 150 {
		busy = append(busy, record("t", "busy", fmt.Sprintf(`{"n": %d}`, n)))
	}
	for _, records := range [][]*kgo.Record{
		{record("t", long, `{"n": 1}`), record("t", long+"x", `{"n": 9}`)}, busy, {record("t", long, `{"n": 2}`), record("t", long, "")},
	} {
		b.produce(records...)
		g.load("live.t")
	}
	h := history(long)
	require.Equal(t, []string{"null", "2", "1"}, sampled(h.Sample, "n"))
	require.Equal(t, fmt.Sprint(h.Current), sampled(h.Sample, "_seq")[0])
	require.True(t, h.Complete)
	h = history("busy")
	require.Len(t, h.Rows, 100)
	require.Equal(t, "149", sampled(h.Sample, "n")[0])
	require.False(t, h.Complete)
	require.Empty(t, history("c").Rows)
	require.Contains(t, inspection[api.Problem](g, 400, "history", `{"key": 7}`, "").Error, "_kafka_key")

	g.stop()
	g.configure("log_retention: 1s")
	g.start()
	eventually(t, "the log is empty", func() bool { return g.status("t").LogRows == 0 })
	require.Equal(t, []string{"149"}, sampled(history("busy").Sample, "n"))
}

func TestOnlyReadersLookIntoATable(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), `auth: {clients: [
  {id: ana, secret: s, read: t}, {id: bo, secret: s, read: payroll}, {id: ops, secret: s, admin: true, monitor: true}]}`)
	eventually(t, "the table is live", func() bool {
		_, code := g.run("status", "t", "--check", "--client-id", "ana", "--client-secret", "s")
		return code == 0
	})
	for route, body := range map[string]string{"schema": "", "sample": "", "snapshots": "", "chunks": "", "history": `{"key": "private"}`} {
		for client, code := range map[string]int{"ana": 200, "bo": 403, "ops": 403, "eve": 401} {
			inspection[api.Problem](g, code, route, body, client)
		}
		require.Contains(t, g.log(), "event="+route+" caller=ana")
	}
	require.NotContains(t, g.log(), "private")
}
