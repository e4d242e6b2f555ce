//go:build cgo && linux

package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/redcon"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/frazil-io/frazil/internal/system/porttest"
)

// A wide table is 60 MB, so all of it is one legal lookup, and more than any connection's buffers hold.
const (
	wideRows     = 10_000
	widePadBytes = 6000
	leastMemory  = "memory_limit: 128MiB\n"
	// mostResidentMB is generous. It is the program, the limit, and room for garbage.
	mostResidentMB = 320
)

func widePad(id, version int) string {
	return strings.Repeat(fmt.Sprintf("%05d%d", id, version), widePadBytes/6)
}

func (b *broker) wide(topic string, rows, version int) {
	var records []*kgo.Record
	for id := range rows {
		records = append(records, record(topic, fmt.Sprintf(`{"shop": 1, "id": %d}`, id),
			`{"pad": "`+widePad(id, version)+`"}`))
	}
	b.produce(records...)
}

func wideKeys(format string, count int) (keys []string) {
	for id := range count {
		keys = append(keys, fmt.Sprintf(format, id))
	}
	return keys
}

func wideLookup(count int) string {
	return `{"keys": [` + strings.Join(wideKeys(`"1:%d"`, count), ",") + `]}`
}

// forgetPeakMemory leaves what ingest took out of the next requireLittleMemory.
func (g *gateway) forgetPeakMemory() {
	require.NoError(g.t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", g.process.Process.Pid), []byte("5"), 0))
}

func (g *gateway) requireLittleMemory(during string) {
	g.t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.process.Process.Pid))
	require.NoError(g.t, err)
	kilobytes, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(text))[1])
	require.NoError(g.t, err)
	g.t.Logf("peak resident memory with %s: %d MB", during, kilobytes/1000)
	most := mostResidentMB
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings,
		debug.BuildSetting{Key: "-race", Value: "true"}) {
		most *= 8
	}
	assert.Less(g.t, kilobytes/1000, most, during)
	g.forgetPeakMemory()
}

// stall sends each request on a connection of its own, all at once. It returns when
// every answer has begun, and reads no more of them than a bufio.Reader does.
func stall(t *testing.T, address string, requests ...string) (answers []*bufio.Reader) {
	var waiting sync.WaitGroup
	for _, request := range requests {
		conn, err := net.Dial("tcp", address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		answer := bufio.NewReader(conn)
		answers = append(answers, answer)
		waiting.Go(func() {
			_, err := io.WriteString(conn, request)
			assert.NoError(t, err)
			_, err = answer.Peek(1)
			assert.NoError(t, err)
		})
	}
	waiting.Wait()
	return answers
}

func httpRequest(method, path, body string) string {
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", method, path, len(body),
		body)
}

func redisCommand(args ...string) string {
	text := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		text = redcon.AppendBulkString(text, arg)
	}
	return string(text)
}

// requireWideRows requires the text to have the first so many rows, in order.
func requireWideRows(t *testing.T, text string, count int) {
	t.Helper()
	for id := range count {
		var found bool
		_, text, found = strings.Cut(text, fmt.Sprintf(`{"pad":"%s","shop":1,"id":%d}`, widePad(id, 0), id))
		require.True(t, found, "row %d", id)
	}
	require.NotContains(t, text, "pad")
}

// finishHTTP reads a stalled lookup of every row to its end, and reports whether it was answered and not refused.
func finishHTTP(t *testing.T, answer *bufio.Reader, rows int) bool {
	t.Helper()
	response, err := http.ReadResponse(answer, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	if response.StatusCode == http.StatusOK {
		require.True(t, json.Valid(body))
		requireWideRows(t, string(body), rows)
		return true
	}
	require.Equal(t, http.StatusServiceUnavailable, response.StatusCode, string(body))
	require.NotEmpty(t, response.Header.Get("Retry-After"))
	require.Contains(t, string(body), "memory_limit")
	return false
}

// finishRedis is finishHTTP for a command that was followed by QUIT.
func finishRedis(t *testing.T, answer *bufio.Reader, rows int) bool {
	t.Helper()
	text, err := io.ReadAll(answer)
	require.NoError(t, err)
	if text[0] == '-' {
		require.Regexp(t, `^-LOADING .*memory_limit`, string(text))
		return false
	}
	requireWideRows(t, string(text), rows)
	return true
}

// wideCommands are each way to ask Redis for every row of a table.
func wideCommands(name string, rows int) []string {
	quit := redisCommand("QUIT")
	return []string{
		redisCommand(append([]string{"MGET"}, wideKeys(name+":1:%d", rows)...)...) + quit,
		redisCommand("GET", name+":1") + quit,
	}
}

func TestSlowClientsOfLookupsStayWithinTheLimit(t *testing.T) {
	t.Parallel()
	b, redisAt := newBroker(t), porttest.Reserve(t)
	b.topic("t", 1, compacted)
	b.wide("t", wideRows, 0)
	g := newGateway(t, b, leastMemory+"tables: {t: {lookup_prefix: [shop]}}", "--redis-listen", redisAt)
	eventually(t, "the table has every row", func() bool { return g.status("t").Rows == wideRows })
	g.forgetPeakMemory()
	const path = "/api/v1/tables/t/lookup"
	byKeys, byPrefix := httpRequest("POST", path, wideLookup(wideRows)), httpRequest("GET", path+"?shop=1", "")

	// On an idle gateway, each is answered.
	for _, request := range []string{byKeys, byPrefix} {
		answers := stall(t, g.address(), request)
		require.True(t, finishHTTP(t, answers[0], wideRows))
	}
	pipeline := strings.Join(wideKeys("GET t:1:%d\r\n", wideRows), "")
	commands := wideCommands("t", wideRows)
	for _, request := range append(commands, pipeline+"QUIT\r\n", "MULTI\r\n"+pipeline+"EXEC\r\nQUIT\r\n") {
		answers := stall(t, redisAt, request)
		require.True(t, finishRedis(t, answers[0], wideRows))
	}
	g.requireLittleMemory("one client at a time")

	var (
		overHTTP, overRedis []*bufio.Reader
		stalling            sync.WaitGroup
	)
	stalling.Go(func() { overHTTP = stall(t, g.address(), slices.Repeat([]string{byKeys, byPrefix}, 10)...) })
	stalling.Go(func() { overRedis = stall(t, redisAt, slices.Repeat(commands, 10)...) })
	stalling.Wait()
	code, body := g.post(path, wideLookup(20))
	require.Equal(t, http.StatusOK, code, body)
	requireWideRows(t, body, 20)
	answered := 0
	for i := range overHTTP {
		if finishHTTP(t, overHTTP[i], wideRows) {
			answered++
		}
		if finishRedis(t, overRedis[i], wideRows) {
			answered++
		}
	}
	require.Positive(t, answered)
	g.requireLittleMemory("40 slow clients")
}

// flightStreams opens streams, each on a connection of its own, and reads one message of each.
func flightStreams(t *testing.T, address, ticket string, count int) {
	for range count {
		// A window of a fixed size keeps the client from taking rows that nobody reads.
		client, err := flight.NewClientWithMiddleware(address, nil, nil,
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
		require.NoError(t, err)
		t.Cleanup(func() { _ = client.Close() })
		stream, err := client.DoGet(t.Context(), &flight.Ticket{Ticket: []byte(ticket)})
		require.NoError(t, err)
		_, err = stream.Recv()
		require.NoError(t, err)
	}
}

func flightRows(t *testing.T, address, name string) (rows int64) {
	client, err := flight.NewClientWithMiddleware(address, nil, nil,
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer client.Close()
	ticket := &flight.Ticket{Ticket: []byte(`{"table": "` + name + `", "follow": false}`)}
	stream, err := client.DoGet(t.Context(), ticket)
	require.NoError(t, err)
	batches, err := flight.NewRecordReader(stream)
	require.NoError(t, err)
	for batches.Next() {
		rows += batches.RecordBatch().NumRows()
	}
	require.NoError(t, batches.Err())
	return rows
}

func TestSlowClientsOfStreamsStayWithinTheLimit(t *testing.T) {
	t.Parallel()
	b, flightAt := newBroker(t), porttest.Reserve(t)
	const rows, few = wideRows / 4, 50
	for _, name := range []string{"t", "u"} {
		b.topic(name, 1, compacted)
		b.wide(name, rows, 0)
	}
	g := newGateway(t, b, leastMemory, "--flight-listen", flightAt)
	client := g.mirror("t", "before")
	eventually(t, "the tables have every row", func() bool { return g.status("t").Rows+g.status("u").Rows == 2*rows })
	require.Len(t, client.catchUp(), rows)
	start := client.position
	update := func(rows, version int) {
		b.wide("t", rows, version)
		require.Len(t, client.catchUp(), rows)
		for id := range rows {
			change := client.rows[fmt.Sprintf(`{"id":%d,"shop":1}`, id)]
			require.True(t, strings.Contains(string(change.Row), widePad(id, version)), id)
			hasBefore := strings.Contains(string(change.Before), widePad(id, version-1))
			require.Equal(t, client.query == "before", hasBefore, id)
		}
	}
	update(rows, 1)
	require.EqualValues(t, rows, flightRows(t, flightAt, "u"))
	g.forgetPeakMemory()

	// With that client, these are all but one of the streams that a gateway serves.
	stall(t, g.address(), slices.Repeat([]string{httpRequest("GET", "/api/v1/tables/t/changes?before&from="+start,
		"")}, 8)...)
	stall(t, g.address(), slices.Repeat([]string{httpRequest("GET", "/api/v1/tables/u/changes", "")}, 8)...)
	flightStreams(t, flightAt, `{"table": "t", "from": "`+start+`"}`, 119)
	flightStreams(t, flightAt, "u", 119)
	client.query = "" // one of these rows needs none of the share, and two do
	update(few, 2)
	g.requireLittleMemory("254 stalled streams")
}

func TestSlowClientsOfAnotherNodeStayWithinTheLimit(t *testing.T) {
	t.Parallel()
	const rows = wideRows / 2
	c, redisAt, flightAt := newCluster(t, 2), porttest.Reserve(t), porttest.Reserve(t)
	const config = leastMemory + "tables: {t0: {lookup_prefix: [shop]}, t1: {lookup_prefix: [shop]}}"
	entry, owner := c.add(config, "--redis-listen", redisAt, "--flight-listen", flightAt), c.add(config)
	c.settle(entry, 2)
	name := c.tables[slices.IndexFunc(c.tables,
		func(name string) bool { return entry.status(name).Node == owner.address() })]
	c.broker.wide(name, rows, 0)
	eventually(t, "the table has every row", func() bool { return entry.status(name).Rows == rows })
	owner.forgetPeakMemory()
	path := "/api/v1/tables/" + name + "/lookup"
	byKeys := httpRequest("POST", path, wideLookup(rows))

	answers := stall(t, entry.address(), byKeys)
	require.True(t, finishHTTP(t, answers[0], rows))
	for _, request := range wideCommands(name, rows) {
		answers := stall(t, redisAt, request)
		require.True(t, finishRedis(t, answers[0], rows))
	}

	// Of these, one keeps the owner's memory, and one the other node's.
	var (
		overHTTP, overRedis []*bufio.Reader
		stalling            sync.WaitGroup
	)
	stalling.Go(func() { overRedis = stall(t, redisAt, slices.Repeat(wideCommands(name, rows), 5)...) })
	stalling.Go(func() { overHTTP = stall(t, entry.address(), slices.Repeat([]string{byKeys}, 10)...) })
	stalling.Wait()
	code, body := entry.post(path, wideLookup(20))
	require.Equal(t, http.StatusOK, code, body)
	for i := range overHTTP {
		finishHTTP(t, overHTTP[i], rows)
		finishRedis(t, overRedis[i], rows)
	}

	require.EqualValues(t, rows, flightRows(t, flightAt, name))
	flightStreams(t, flightAt, name, 60)
	entry.requireLittleMemory("slow clients, on the node that they asked")
	owner.requireLittleMemory("slow clients, on the table's node")
}
