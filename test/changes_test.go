package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/serve/api"
)

type changeLine struct {
	api.Mark
	Change, Key string
	Seq         uint64
	Row, Before json.RawMessage
}

func (c changeLine) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s %s", c.Change, c.Key, c.Row, c.Before))
}

// mirror is a client that applies a table's stream to a map.
type mirror struct {
	g           *gateway
	name, query string
	position    string
	rows        map[string]changeLine
}

func (g *gateway) mirror(name, query string) *mirror {
	return &mirror{g: g, name: name, query: query, rows: map[string]changeLine{}}
}

// catchUp resumes the stream, and returns the changes up to now.
func (m *mirror) catchUp() (changes []string) {
	m.g.t.Helper()
	response, body := m.g.get("/api/v1/tables/" + m.name + "/changes?follow=false&from=" + m.position + "&" + m.query)
	require.Equal(m.g.t, http.StatusOK, response.StatusCode, body)
	for line := range strings.Lines(body) {
		if c := m.apply(line); c.Change != "" {
			changes = append(changes, c.String())
		}
	}
	return changes
}

func (m *mirror) apply(line string) (c changeLine) {
	m.g.t.Helper()
	require.NoError(m.g.t, json.Unmarshal([]byte(line), &c))
	require.Empty(m.g.t, c.Error)
	if c.Position != "" {
		m.position = c.Position
		return c
	}
	_, had := m.rows[c.Key]
	require.Equal(m.g.t, c.Change != "insert", had, "a gap or an overlap: %s", line)
	m.rows[c.Key] = c
	if c.Change == "delete" {
		delete(m.rows, c.Key)
	}
	return c
}

func (m *mirror) state() (rows []string) {
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		rows = append(rows, key+" "+string(m.rows[key].Row))
	}
	return rows
}

func TestChangesArePairedAndFiltered(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", "a", `{"n": 1, "s": "it's"}`), record("t", "b", `{"n": 20}`), record("t", "c", `{"n": 3}`))
	g := newGateway(t, b, "")
	all, small := g.mirror("t", "before&columns=N"), g.mirror("t", "filter="+url.QueryEscape(`n < 10 AND "n" not in (3, 4)`))
	require.Len(t, all.catchUp(), 3)
	require.Equal(t, []string{`insert a {"n":1,"s":"it's"}`}, small.catchUp())

	b.produce(record("t", "a", `{"n": 11}`), record("t", "b", `{"n": 2}`), record("t", "c", ""), record("t", "x", ""))
	require.Equal(t, []string{`update a {"n":11} {"_seq":1,"n":1}`, `update b {"n":2} {"_seq":2,"n":20}`, `delete c {} {"_seq":3,"n":3}`}, all.catchUp())
	require.Equal(t, []string{`delete a {}`, `insert b {"n":2,"s":null}`}, small.catchUp())
	require.Empty(t, all.catchUp())

	// A column that becomes text changes every row, and how the filter compares it.
	b.produce(record("t", "d", `{"n": "0"}`))
	all.catchUp()
	small.catchUp()
	require.Equal(t, []string{`a {"n":"11"}`, `b {"n":"2"}`, `d {"n":"0"}`}, all.state())
	require.Equal(t, []string{`d {"n":"0","s":null}`}, small.state())

	g.mustRun("rebuild", "t", "--wait")
	require.Len(t, all.catchUp(), 6, "each row leaves, and comes again")
	require.Len(t, all.rows, 3)

	g.stop()
	require.NoError(t, os.RemoveAll(g.path("data")))
	g.start()
	_, uuid, _ := strings.Cut(all.position, "-")
	response, _ := g.get("/api/v1/tables/t/changes?follow=false&from=1-" + uuid)
	require.Equal(t, http.StatusGone, response.StatusCode, "the new table has a commit 1 too")

	for query, cause := range map[string]string{
		"filter=n+%3D+1+or+n+%3D+2": "makes no sense", "filter=n+%3D+null": "is null", "filter=_seq+>+x": "cannot hold",
		"filter=m+is+null": "no column", "columns=nn": "Did you mean n?", "from=yesterday": "give a position", "form=1": "is not one of",
	} {
		response, body := g.get("/api/v1/tables/t/changes?" + query)
		require.Equal(t, http.StatusBadRequest, response.StatusCode, query)
		require.Contains(t, body, cause)
	}
}

func TestSlowStreamHoldsNothingBack(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.numbered("t", 1, 1)
	g := newGateway(t, b, "history: 1s")
	early := g.mirror("t", "")
	early.catchUp()

	response, err := http.Get(g.url + "/api/v1/tables/t/changes")
	require.NoError(t, err)
	defer response.Body.Close()
	lines, client := bufio.NewReader(response.Body), g.mirror("t", "")
	b.numbered("t", 2, 2)
	for len(client.rows) < 2 { // with no loadTable request to force a commit
		line, err := lines.ReadString('\n')
		require.NoError(t, err)
		client.apply(line)
	}

	// It stops reading, and far more is written than its connection holds.
	var large []*kgo.Record
	for n := range 60 {
		large = append(large, record("t", fmt.Sprint("k", n), `{"pad": "`+strings.Repeat("x", 512<<10)+`"}`))
	}
	b.produce(large...)
	require.NotEqual(t, []string{"null"}, g.lookup("t", `"k59"`))
	stalled := g.mirror("t", "columns=n")
	stalled.catchUp()
	for n, gone := 3, false; !gone; n++ {
		b.numbered("t", n, n)
		g.lookup("t", "1")
		response, body := g.get("/api/v1/tables/t/changes?follow=false&columns=n&from=" + stalled.position)
		if gone = response.StatusCode == http.StatusGone; gone {
			require.Contains(t, body, "older than history")
		}
	}
	var last changeLine
	for last.Error == "" {
		line, err := lines.ReadString('\n')
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal([]byte(line), &last))
	}
	require.Contains(t, last.Error, "Start again without a position")
	out, code := g.run("tail", "t", "--from", early.position)
	require.Equal(t, 1, code)
	require.Contains(t, out, "older than history")
}

func TestTail(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, nil)
	b.produce(record("t", "", `{"s": "\u001b[2J\u009b"}`))
	g := newGateway(t, b, "")
	require.Equal(t, `{"change":"insert","key":null,"seq":1,"row":{"s":"\u001b[2J\u009b"}}`+"\n", g.mustRun("tail", "t", "--snapshot", "--no-follow"))

	tail := command(t.Context(), "tail", "t", "--positions", "--url", g.url)
	var said strings.Builder
	tail.Stderr = &said
	out, err := tail.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, tail.Start())
	lines := bufio.NewScanner(out)
	require.True(t, lines.Scan())
	require.Contains(t, lines.Text(), "position")
	b.produce(record("t", "k", `{"s": "new"}`))
	for lines.Scan() && strings.Contains(lines.Text(), "position") {
		continue
	}
	require.Contains(t, lines.Text(), `"row":{"s":"new"}`)
	g.stop()
	require.Error(t, tail.Wait(), "a stream that is cut short is no success")
	require.Regexp(t, `give --from \d+-`, said.String())
}
