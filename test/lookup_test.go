package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/serve/api"
)

func (g *gateway) post(path, body string) (int, string) {
	g.t.Helper()
	response, err := http.Post(g.url+path, "application/json", strings.NewReader(body))
	require.NoError(g.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(g.t, err)
	return response.StatusCode, string(text)
}

func (g *gateway) ask(name, body string) (found api.Found) {
	g.t.Helper()
	code, text := g.post("/api/v1/tables/"+name+"/lookup", body)
	require.Equal(g.t, http.StatusOK, code, text)
	require.NoError(g.t, json.Unmarshal([]byte(text), &found))
	return found
}

// lookup returns the fresh rows of some keys, each of which is JSON.
func (g *gateway) lookup(name string, keys ...string) (rows []string) {
	g.t.Helper()
	found := g.ask(name, `{"fresh": true, "keys": [`+strings.Join(keys, ",")+`]}`)
	require.Empty(g.t, found.Stale)
	for _, row := range found.Rows {
		rows = append(rows, string(row))
	}
	return rows
}

func TestLookupTakesKeysAsUsersWriteThem(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	const day = `{"schema": {"type": "struct", "fields": [{"field": "day", "type": "int32", "name": "io.debezium.time.Date"}]}, "payload": {"day": 20484}}`
	cases := map[string]struct {
		key, row      string
		finds, misses []string
	}{
		"text":    {"order:7", `{"v":1}`, []string{`"order:7"`, `{"_kafka_key": "order:7"}`}, []string{`"order"`, `"ORDER:7"`, `""`}},
		"digits":  {"7", `{"v":1}`, []string{`7`, `"7"`}, []string{`"07"`, `8`}},
		"four":    {"1234", `{"v":1}`, []string{`1234`}, []string{`825373492`}},
		"long":    {"\x00\x00\x00\x00\x00\x00\x00\x07", `{"v":1}`, []string{`7`, `"\\x0000000000000007"`}, []string{`6`}},
		"number":  {`{"id": 7}`, `{"v":1,"id":7}`, []string{`{"id": 7}`, `{"ID": "7"}`, `7`, `"007"`, `{"id": 7.0}`, `"{\"id\": 7}"`}, []string{`{"id": 8}`, `"x"`}},
		"wide":    {`{"id": 9007199254740993}`, `{"v":1,"id":9007199254740993}`, []string{`9007199254740993`}, []string{`9007199254740992`}},
		"string":  {`{"id": "7"}`, `{"v":1,"id":"7"}`, []string{`{"id": "7"}`, `7`, `{"id": 7}`}, []string{`"007"`}},
		"two":     {`{"shop": "a", "id": 7}`, `{"v":1,"shop":"a","id":7}`, []string{`{"id": 7, "shop": "a"}`, `"a:7"`}, []string{`"7:a"`}},
		"day":     {day, `{"v":1,"day":"2026-01-31"}`, []string{`"2026-01-31"`, `{"day": "2026-01-31T00:00:00"}`}, []string{`"2026-02-01"`}},
		"decimal": {`{"p": "1.50"}`, `{"v":1,"p":1.5}`, []string{`1.5`, `{"p": "1.500"}`}, []string{`1.51`}},
		"masked":  {`{"id": 7}`, `{"id":7}`, []string{`7`}, []string{`8`}},
	}
	for name, c := range cases {
		b.topic(name, 1, compacted)
		b.produce(record(name, c.key, `{"v": 1}`))
	}
	g := newGateway(t, b, `
mask_key: 0123456789abcdef
tables: {decimal: {columns: {p: "decimal(5,2)"}}, masked: {mask: {v: drop}}}`)
	for name, c := range cases {
		for i, row := range g.lookup(name, append(c.finds, c.misses...)...) {
			if i < len(c.finds) {
				require.Equal(t, c.row, row, "%s: %s", name, c.finds[i])
			} else {
				require.Equal(t, "null", row, "%s: %s", name, c.misses[i-len(c.finds)])
			}
		}
		b.produce(record(name, c.key, ""))
		require.Equal(t, []string{"null"}, g.lookup(name, c.finds[0]), name)
	}
}

func TestLookupAnswers(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("lines", 1, compacted)
	b.topic("clicks", 1, nil)
	b.topic("empty", 1, compacted)
	b.numbered("clicks", 1, 1)
	line := func(order, n int, value string) {
		b.produce(record("lines", fmt.Sprintf(`{"line": %d, "order": %d}`, n, order), value))
	}
	line(1, 1, `{"sku": "a\"", "at": {"x": 1}}`)
	line(1, 2, `{"sku": "b"}`)
	line(2, 1, `{"sku": "c"}`)
	g := newGateway(t, b, "tables: {lines: {lookup_prefix: [order]}}")
	skus := func(keys string) string {
		text, _ := json.Marshal(g.ask("lines", `{"fresh": true, "columns": ["SKU"], "keys": `+keys+`}`).Rows)
		return string(text)
	}
	require.Equal(t, `[[{"sku":"a\""},{"sku":"b"}],{"sku":"c"},[],null]`, skus(`[{"order": 1}, "2:1", 3, "3:1"]`))
	line(1, 2, "")
	line(1, 3, `{"sku": "d", "at": {"y": 2}, "new": 1}`)
	require.Equal(t, `[[{"sku":"a\""},{"sku":"d"}]]`, skus(`[1]`))
	require.Equal(t, []string{`{"sku":"a\"","at":{"x":1,"y":null},"line":1,"order":1,"new":null}`}, g.lookup("lines", `"1:1"`))
	require.Equal(t, []string{"null", "null"}, g.lookup("empty", "1", `{"id": 1}`))

	_, body := g.get("/api/v1/tables/lines/lookup?order=2&line=1&columns=sku,_kafka_offset&fresh")
	require.Contains(t, body, `{"rows":[{"sku":"c","_kafka_offset":2}],"snapshot":`)
	require.Equal(t, "{\"sku\":\"c\"}\n", g.mustRun("get", "lines", "2:1", "--columns", "sku"))
	out, code := g.run("get", "lines", "9:9", "--detailed-exit-codes")
	require.Equal(t, 6, code, out)

	for body, cause := range map[string]string{
		`{"keys": [{"line": 1}]}`:            "lacks the field order",
		`{"keys": [{"ordre": 1}]}`:           "key is order:line",
		`{"keys": ["x"]}`:                    "must be of type long",
		`{"keys": [null]}`:                   "must be an object",
		`{"keys": [1], "columns": ["skus"]}`: "Did you mean sku?",
		`{"keys": 1}`:                        "keys must be an array",
		`{"key": 1}`:                         "unknown field",
		`{"keys": [` + strings.Repeat("1,", 10_000) + `1]}`: "at most 10000 keys",
		`{"keys": [` + strings.Repeat("1,", 5_000) + `1]}`:  "at most 10000 rows",
	} {
		code, text := g.post("/api/v1/tables/lines/lookup", body)
		require.Equal(t, http.StatusBadRequest, code, text)
		require.Contains(t, text, cause)
	}
	_, text := g.post("/api/v1/tables/clicks/lookup", `{"keys": [1]}`)
	require.Contains(t, text, "keeps every row")
}

func TestLookupsKeepATableCommitting(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	g := newGateway(t, b, "")
	for n := 1; n <= 3; n++ {
		b.numbered("t", n, n)
		eventually(t, "the row shows with no freshness wait", func() bool {
			found := g.ask("t", fmt.Sprintf(`{"keys": [%d]}`, n))
			return string(found.Rows[0]) != "null"
		})
	}

	// Without Kafka, and from a process that never had it, the rows are there and marked.
	g.stop()
	b.Close()
	g.start()
	found := g.ask("t", `{"keys": [3]}`)
	require.JSONEq(t, `{"n": 3}`, string(found.Rows[0]))
	require.NotEmpty(t, found.Stale)
}

func TestLookupsNeverSeeHalfARebuild(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.numbered("t", 1, 1)
	g := newGateway(t, b, "")
	for range 10 {
		require.JSONEq(t, `{"n": 1}`, string(g.ask("t", `{"keys": [1]}`).Rows[0]))
		code, body := g.post("/api/v1/tables/t/rebuild", "")
		require.Equal(t, http.StatusOK, code, body)
	}
}
