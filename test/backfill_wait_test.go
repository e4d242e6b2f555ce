//go:build cgo

package test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

// slowRecords is how many records a slow topic has. They last for as long as the tests' patience.
const slowRecords = 600

// slowTopics makes the broker send the records of some topics one at a time, ten a second.
type slowTopics struct {
	// isStopped makes it send none, and isReleased makes it send them as usual.
	isStopped, isReleased atomic.Bool
}

// slowDown fills the topics, which must exist, and slows their fetches down.
func (b *broker) slowDown(topics ...string) *slowTopics {
	s := &slowTopics{}
	b.t.Cleanup(func() { s.isReleased.Store(true) })
	var ids [][16]byte
	for _, topic := range topics {
		b.numbered(topic, 1, slowRecords)
		ids = append(ids, b.TopicInfo(topic).TopicID)
	}
	b.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			if slices.Contains(ids, topic.TopicID) && !s.isReleased.Load() {
				topic.Partitions[0].PartitionMaxBytes = 1
				b.SleepControl(s.sleep)
			}
		}
		return nil, nil, false
	})
	return s
}

func (s *slowTopics) sleep() {
	time.Sleep(100 * time.Millisecond)
	for s.isStopped.Load() && !s.isReleased.Load() {
		time.Sleep(20 * time.Millisecond)
	}
}

// fetchCounting makes a request and returns the answer's status and body. It counts the interim answers.
func fetchCounting(ctx context.Context, url, body string, header http.Header, interim *atomic.Int32) (string, error) {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(int, textproto.MIMEHeader) error {
		interim.Add(1)
		return nil
	}})
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.Status + " " + string(text), err
}

func connectCounting(t *testing.T, address string, notices *atomic.Int32, parameters ...string) *pgx.Conn {
	query := strings.Join(append(parameters, "sslmode=disable"), "&")
	config, err := pgx.ParseConfig("postgres://ana@" + address + "/frazil?" + query)
	require.NoError(t, err)
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Severity == "NOTICE" && strings.HasPrefix(notice.Message, "waiting for table t0: ") {
			notices.Add(1)
		}
	}
	session, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close(context.Background()) })
	return session
}

func getFromRedis(address, key string) (string, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_, _ = fmt.Fprintf(conn, "GET %s\r\n", key)
	replies := bufio.NewReader(conn)
	line, err := replies.ReadString('\n')
	if err == nil && line[0] == '$' && line[1] != '-' {
		return replies.ReadString('\n')
	}
	return line, err
}

func countFromFlight(ctx context.Context, address, table string) (string, error) {
	client, err := flight.NewClientWithMiddleware(address, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return "", err
	}
	defer client.Close()
	stream, err := client.DoGet(ctx, &flight.Ticket{Ticket: fmt.Appendf(nil, `{"table": %q, "follow": false}`, table)})
	if err != nil {
		return "", err
	}
	batches, err := flight.NewRecordReader(stream)
	if err != nil {
		return "", err
	}
	defer batches.Release()
	var rows int64
	for batches.Next() {
		rows += batches.RecordBatch().NumRows()
	}
	return fmt.Sprint(rows, " rows"), batches.Err()
}

// waitingReaders are reads that are all under way at once.
type waitingReaders struct {
	errgroup.Group
	ended atomic.Int32
	// progress has a count of the reports that each of some readers has heard.
	progress []*atomic.Int32
}

// start begins a read whose answer must have each of the texts.
func (r *waitingReaders) start(name string, read func() (string, error), want ...string) {
	r.Go(func() error {
		defer r.ended.Add(1)
		got, err := read()
		if err != nil || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(got, text) }) {
			return fmt.Errorf("%s gave %.2000q and the error %w, and not %q", name, got, err, want)
		}
		return nil
	})
}

func (r *waitingReaders) newCount() *atomic.Int32 {
	r.progress = append(r.progress, new(atomic.Int32))
	return r.progress[len(r.progress)-1]
}

// startAll begins a read of table t0 in each of a node's protocols.
func (r *waitingReaders) startAll(t *testing.T, n servingNode) {
	ctx := t.Context()
	overHTTP := func(path, body string, header http.Header, interim *atomic.Int32, want string) {
		r.start(path, func() (string, error) { return fetchCounting(ctx, n.url+path, body, header, interim) }, "200 OK", want)
	}
	plain, withProgress := http.Header{}, http.Header{"Frazil-Progress": {"true"}}
	var unasked atomic.Int32
	t.Cleanup(func() { require.Zero(t, unasked.Load(), "interim answers went to a proxy, or were not asked for") })
	const load, records, join = "/v1/namespaces/live/tables/t0", `"total-records":"600"`, "select count(*) n from t0, t1"
	continues := r.newCount()
	continues.Store(1) // these are rarer than reports, and one is enough
	overHTTP(load, "", plain, continues, records)
	overHTTP(load, "", http.Header{"X-Forwarded-For": {"127.0.0.1"}}, &unasked, records)
	overHTTP("/api/v1/sql", `{"sql": "`+join+`"}`, withProgress, r.newCount(), "[[600]]}")
	overHTTP("/api/v1/tables/t0/lookup?key=600", "", withProgress, r.newCount(), `{"n":600}`)
	overHTTP("/api/v1/tables/t0/changes?follow=false", "", plain, &unasked, `{"n":600}`)
	r.start("Redis", func() (string, error) { return getFromRedis(n.redis, "t0:600") }, `{"n":600}`)
	r.start("Flight", func() (string, error) { return countFromFlight(ctx, n.flight, "t0") }, "600 rows")
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeSimpleProtocol, pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec} {
		session := connectCounting(t, n.sql, r.newCount())
		r.start(mode.String(), func() (count string, err error) {
			err = session.QueryRow(ctx, "select count(*)::text from t0, t1", mode).Scan(&count)
			return count, err
		}, "600")
	}
}

// startCommands begins reads of table t0 from the command line, into a pipe and on a terminal.
func (r *waitingReaders) startCommands(t *testing.T, g *gateway) {
	for want, args := range map[string][]string{
		"600":       {"sql", "select count(*) from t0"},
		`{"n":599}`: {"get", "t0", "599"},
		`{"n":598}`: {"tail", "t0", "--snapshot", "--no-follow"},
	} {
		args = append(args, "--url", g.url)
		r.start(args[0]+" into a pipe", func() (string, error) {
			out, err := command(t.Context(), args...).CombinedOutput()
			if strings.Contains(string(out), "waiting") {
				return "progress", err
			}
			return string(out), err
		}, want)
		if _, err := exec.LookPath("script"); err != nil || runtime.GOOS != "linux" {
			continue
		}
		r.start(args[0]+" on a terminal", func() (string, error) {
			terminal := exec.CommandContext(t.Context(), "script", "-qec", binary+" '"+strings.Join(args, "' '")+"'", os.DevNull)
			terminal.Env = append(os.Environ(), "TERM=xterm")
			out, err := terminal.CombinedOutput()
			return string(out), err
		}, "waiting for table t0: ", "offsets to go", want)
	}
}

// servingNode is a node of a cluster, and the addresses of its other protocols.
type servingNode struct {
	*gateway
	sql, redis, flight string
}

// startFillingCluster returns two nodes. The first is filling table t0 slowly, and the second has t1, which is live.
func startFillingCluster(t *testing.T, config string) (owner, other servingNode, slow *slowTopics) {
	c := newCluster(t, 2)
	slow = c.broker.slowDown("t0")
	c.broker.numbered("t1", 1, 1)
	for _, n := range []*servingNode{&owner, &other} {
		*n = servingNode{sql: porttest.Reserve(t), redis: porttest.Reserve(t), flight: porttest.Reserve(t)}
		n.gateway = c.add(config, "--sql-listen", n.sql, "--redis-listen", n.redis, "--flight-listen", n.flight)
	}
	eventually(t, "each node runs a table", func() bool {
		var all status.Tables
		_, body := other.get("/api/v1/tables")
		require.NoError(t, json.Unmarshal([]byte(body), &all))
		return len(all.Tables) == 2 && all.Tables[0].Node != all.Tables[1].Node &&
			all.Tables[0].State == status.Backfilling && all.Tables[1].State == status.Live
	})
	if other.status("t0").Node == other.address() {
		owner, other = other, owner
	}
	return owner, other, slow
}

// awaitReports returns once every reader has heard so many times how far the table is, or one has ended.
func (r *waitingReaders) awaitReports(t *testing.T, count int32) {
	eventually(t, "every reader has heard how far the table is", func() bool {
		return r.ended.Load() > 0 || !slices.ContainsFunc(r.progress, func(n *atomic.Int32) bool { return n.Load() < count })
	})
}

// finish lets the table be filled, and checks that every reader has waited for that, and has the right answer.
func (r *waitingReaders) finish(t *testing.T, slow *slowTopics) {
	endedEarly := r.ended.Load()
	slow.isReleased.Store(true)
	require.NoError(t, r.Wait())
	require.Zero(t, endedEarly)
}

func TestEveryReaderWaitsForABackfillOnAnyNode(t *testing.T) {
	t.Parallel()
	owner, other, slow := startFillingCluster(t, "{on_backfill: wait, max_wait: 4s, sql_timeout: 5s, sql_max_queries: 1}")
	var readers waitingReaders
	readers.startAll(t, owner)
	readers.startAll(t, other)
	readers.startCommands(t, other.gateway)
	readers.awaitReports(t, 2) // a second notice comes six seconds into the wait, which is after max_wait and sql_timeout
	for _, n := range []servingNode{owner, other} {
		require.Equal(t, "[[1]]", n.gateway.sql("select n from t1"), "the waiting queries hold no worker")
	}
	readers.finish(t, slow)
}

func TestAWaitForABackfillFollowsItsTableToAnotherNode(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*gateway){"a handover": (*gateway).stop, "a death": (*gateway).kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			owner, other, slow := startFillingCluster(t, "{on_backfill: wait, max_wait: 15s}")
			var readers waitingReaders
			readers.startAll(t, other)
			readers.awaitReports(t, 1)
			leave(owner.gateway)
			eventually(t, "the other node fills the table", func() bool {
				s := other.status("t0")
				return s.Node == other.address() && s.State == status.Backfilling
			})
			readers.finish(t, slow)
		})
	}
}

func TestAWaitForABackfillFollowsItsTableToANodeThatJoins(t *testing.T) {
	t.Parallel()
	const config = "{on_backfill: wait, max_wait: 15s}"
	c := newCluster(t, 2)
	slow := c.broker.slowDown(c.tables...)
	first := c.add(config)
	var readers waitingReaders
	for _, name := range c.tables {
		continues := readers.newCount()
		readers.start(name, func() (string, error) {
			return fetchCounting(t.Context(), first.url+"/v1/namespaces/live/tables/"+name, "", http.Header{}, continues)
		}, "200 OK", `"total-records":"600"`)
	}
	readers.awaitReports(t, 1)
	second := c.add(config)
	eventually(t, "the new node fills a table", func() bool {
		return slices.ContainsFunc(c.tables, func(name string) bool {
			s := first.status(name)
			return s.Node == second.address() && s.State == status.Backfilling
		})
	})
	readers.finish(t, slow)
}

func TestAWaitForABackfillIsBoundedAndCanBeEnded(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	for _, topic := range []string{"t0", "t1", "impatient", "small"} {
		b.topic(topic, 1, compacted)
	}
	slow := b.slowDown("t0", "t1", "impatient")
	b.numbered("small", 1, 1)
	sqlAt := porttest.Reserve(t)
	g := newGateway(t, b, "{on_backfill: wait, max_wait: 3s, max_waiting_loads: 4, tables: {impatient: {on_backfill: fail}}}",
		"--sql-listen", sqlAt)
	answers := make(chan string, 4)
	load := func(name string) {
		answer, err := fetchCounting(t.Context(), g.url+"/v1/namespaces/live/tables/"+name, "", http.Header{}, new(atomic.Int32))
		answers <- fmt.Sprint(answer, err)
	}

	// Half of the slots stay free for other tables.
	for _, name := range []string{"t0", "t0", "t1", "t1"} {
		go load(name)
	}
	for range 2 {
		require.Regexp(t, "^503 .*Too many reads are already waiting", <-answers)
	}
	require.Len(t, g.rows("live.small"), 1)
	go load("impatient")

	var notices atomic.Int32
	session := connectCounting(t, sqlAt, &notices)
	ended := make(chan error, 1)
	go func() {
		_, err := session.Exec(t.Context(), "from t0")
		ended <- err
	}()
	eventually(t, "the query waits", func() bool { return notices.Load() > 0 })
	require.NoError(t, session.PgConn().CancelRequest(t.Context()))
	require.ErrorContains(t, <-ended, "the query was canceled")
	_, err := session.Exec(t.Context(), "from t0, nothing")
	require.ErrorContains(t, err, "42P01", "a mistake is reported without waiting for the other table")
	_, err = session.Exec(t.Context(), "set statement_timeout = 500; from t0")
	require.ErrorContains(t, err, "statement_timeout")
	interruptPsql(t, sqlAt)
	require.Regexp(t, "^503 .*offsets .* after max_wait", <-answers)

	require.Empty(t, answers)
	slow.isStopped.Store(true)
	for range 2 {
		require.Regexp(t, "^503 .*has not advanced for max_wait", <-answers)
	}
}

// interruptPsql presses Ctrl-C once psql has shown the progress of table t0. It does nothing if there is no psql.
func interruptPsql(t *testing.T, address string) {
	if _, err := exec.LookPath("psql"); err != nil {
		return
	}
	psql := exec.CommandContext(t.Context(), "psql", "-X", "postgres://ana@"+address+"/frazil", "-c", "from t0")
	messages, err := psql.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, psql.Start())
	lines := bufio.NewReader(messages)
	first, _ := lines.ReadString('\n')
	require.Regexp(t, `^NOTICE: +waiting for table t0: \d+ offsets to go`, first)
	require.NoError(t, psql.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(lines)
	require.Contains(t, string(rest), "the query was canceled")
	require.Error(t, psql.Wait())
}
