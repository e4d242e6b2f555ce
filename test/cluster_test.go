//go:build cgo

package test

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/frazil-io/frazil/internal/demo/reader"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/porttest"
	"github.com/frazil-io/frazil/internal/table"
)

// nodes is a cluster over tables t0, t1 and so on.
type nodes struct {
	t      *testing.T
	broker *broker
	lake   lakeDir
	tables []string
	all    []*gateway
}

func newCluster(t *testing.T, tables int) *nodes {
	c := &nodes{t: t, broker: newBroker(t, kfake.GroupMinSessionTimeout(time.Second)), lake: newLake(t)}
	for n := range tables {
		c.tables = append(c.tables, fmt.Sprint("t", n))
		c.broker.topic(c.tables[n], 1, compacted)
	}
	return c
}

func (c *nodes) add(config string, args ...string) *gateway {
	g := newGateway(c.t, c.broker, config, append(args, c.lake.flag(), "--cluster", "test", "--cluster-timeout", "4s")...)
	c.all = append(c.all, g)
	return g
}

func (g *gateway) address() string { return strings.TrimPrefix(g.url, "http://") }

// settle waits until so many nodes share the tables evenly, as one of them sees it.
func (c *nodes) settle(via *gateway, count int) {
	c.t.Helper()
	c.awaitShares(via, count, func(tables int) bool { return tables == len(c.tables)/count })
}

// awaitShares waits until so many nodes each have a number of tables that isShare accepts, and all of those are live.
func (c *nodes) awaitShares(via *gateway, count int, isShare func(tables int) bool) {
	c.t.Helper()
	eventually(c.t, fmt.Sprint(count, " nodes share the tables"), func() bool {
		var all status.Tables
		_, body := via.get("/api/v1/tables")
		require.NoError(c.t, json.Unmarshal([]byte(body), &all))
		return len(all.Nodes) == count &&
			!slices.ContainsFunc(all.Nodes, func(n status.Node) bool { return !isShare(len(n.Tables)) || n.Error != "" }) &&
			!slices.ContainsFunc(all.Tables, func(t status.Table) bool { return t.State != status.Live })
	})
}

// firstTablesOwner returns the node of table t0, and then another.
func (c *nodes) firstTablesOwner(via *gateway) (owner, other *gateway) {
	node := via.status("t0").Node
	at := slices.IndexFunc(c.all, func(g *gateway) bool { return g.address() == node })
	return c.all[at], c.all[(at+1)%len(c.all)]
}

func TestClusterThroughFaults(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 6)
	for range 3 {
		c.add("roll_every: 1s")
	}
	c.settle(c.all[0], 3)

	// Record n goes to key n%keys of every table. A fresh answer has the last that was acknowledged.
	const keys = 7
	var written atomic.Int64
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for n := int64(1); ; n++ {
			for _, name := range c.tables {
				if c.broker.producer.ProduceSync(t.Context(), record(name, fmt.Sprint(n%keys), fmt.Sprintf(`{"n": %d}`, n))).FirstErr() != nil {
					return
				}
			}
			written.Store(n)
			select {
			case <-stop:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	check := func(via ...*gateway) {
		t.Helper()
		for _, g := range via {
			for _, name := range c.tables {
				eventually(t, name+" is fresh at "+g.url, func() bool {
					want := written.Load()
					code, body := g.post("/api/v1/tables/"+name+"/lookup", fmt.Sprintf(`{"fresh": true, "keys": [%d]}`, want%keys))
					require.Contains(t, []int{http.StatusOK, http.StatusServiceUnavailable}, code, body)
					var found struct {
						Rows  []struct{ N int64 }
						Stale string
					}
					require.NoError(t, json.Unmarshal([]byte(body), &found))
					fresh := code == http.StatusOK && found.Stale == ""
					require.True(t, !fresh || found.Rows[0].N >= want, "%s after %d", body, want)
					return fresh
				})
			}
		}
	}
	a, b, d := c.all[0], c.all[1], c.all[2]
	check(a, b, d)

	a.kill()
	check(b, d)
	a.start()
	check(a)
	c.settle(b, 3)

	require.NoError(t, b.process.Process.Signal(syscall.SIGSTOP))
	check(a, d)
	c.settle(a, 2)
	require.NoError(t, b.process.Process.Signal(syscall.SIGCONT))
	check(b, a)
	c.settle(b, 3)

	for i, g := range c.all {
		g.stop()
		check(c.all[(i+1)%3])
		g.start()
		check(g)
	}
	close(stop)
	<-stopped
	c.settle(a, 3)

	last := written.Load()
	var want []string
	for n := max(last-keys, 0) + 1; n <= last; n++ {
		want = append(want, fmt.Sprint(n))
	}
	for i, name := range c.tables {
		g := c.all[i%3]
		require.ElementsMatch(t, want, values(g.rows("live."+name), "n"))
		require.Len(t, g.rows("log."+name), int(last))
		g.mustRun("roll", name)
		require.ElementsMatch(t, want, values(g.scan(c.lake.load(t, "live/"+name)), "n"))
	}
}

func TestAnyNodeAnswers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	redisAt, flightAt := porttest.Reserve(t), porttest.Reserve(t)
	entry := c.add("", "--redis-listen", redisAt, "--flight-listen", flightAt)
	c.add("")
	c.settle(entry, 2)
	require.Regexp(t, `NODE +TABLES +STATE\n127.0.0.1:\d+ +1 +up\n127.0.0.1:\d+ +1 +up\n`, entry.mustRun("status", "--check"))
	conn, err := net.Dial("tcp", redisAt)
	require.NoError(t, err)
	defer conn.Close()
	client, err := flight.NewClientWithMiddleware(flightAt, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer client.Close()

	for _, name := range c.tables {
		c.broker.produce(record(name, "1", `{"n": 1, "list": [{"x": 1}]}`), record(name, "2", `{"n": 2}`), record(name, "2", `{"n": 3}`))
		require.ElementsMatch(t, []string{"1", "3"}, values(entry.rows("live."+name), "n"))
		_, body := entry.get("/v1/namespaces/live/tables/" + name)
		require.Contains(t, body, `"s3.endpoint":"`+entry.url+`"`)
		require.Equal(t, `[{"x":1}]`, redis(t, conn, "HGET "+name+":1 list"))
		require.Len(t, entry.mirror(name, "").catchUp(), 2)

		stream, err := client.DoGet(t.Context(), &flight.Ticket{Ticket: []byte(`{"table": "` + name + `", "follow": false, "before": true}`)})
		require.NoError(t, err)
		batches, err := flight.NewRecordReader(stream)
		require.NoError(t, err)
		rows := int64(0)
		for batches.Next() {
			rows += batches.RecordBatch().NumRows()
		}
		require.NoError(t, batches.Err())
		require.EqualValues(t, 2, rows)
	}
	require.Equal(t, "[[4,4]]", entry.sql("select sum(t0.n), sum(t1.n) from t0 join t1 using (_kafka_key)"))
	for n := range 6 {
		c.broker.topic(fmt.Sprint("new", n), 1, nil)
		require.Empty(t, entry.rows(fmt.Sprint("live.new", n)))
	}
	response, _ := entry.get("/api/v1/tables/nothing")
	require.Equal(t, http.StatusNotFound, response.StatusCode)

	// Only a node may make a node's calls.
	code, _ := entry.post("/peer/v1/status", "{}")
	require.Equal(t, http.StatusNotFound, code)
	stranger := &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{newIdentity(t, net.IPv4(127, 0, 0, 1)).Certificate}}
	_, err = (&http.Client{Transport: &http.Transport{TLSClientConfig: stranger}}).Post("https://"+entry.address()+"/peer/v1/status", "", nil) //nolint:bodyclose // it fails
	require.Error(t, err)

	for _, name := range []string{"other", ""} {
		out, _ := run(t, "serve", "--brokers", c.broker.address(), "--listen", porttest.Reserve(t), c.lake.flag(), "--cluster="+name)
		require.Contains(t, out, `belongs to cluster "test"`)
	}
}

func TestCredentialsHoldOnEveryNode(t *testing.T) {
	t.Parallel()
	c, id := newCluster(t, 2), newIdentity(t, net.IPv4(127, 0, 0, 1))
	ca := tempFile(t, id.cert)
	for range 2 {
		c.add("auth: {clients: [{id: ana, secret: s3cret, read: [t*]}]}", "--tls-cert", ca, "--tls-key", tempFile(t, id.key))
	}
	url := "https://" + c.all[0].address()
	eventually(t, "both have a table", func() bool {
		out, _ := run(t, "status", "--url", url, "--ca", ca, "--client-id", "ana", "--client-secret", "s3cret")
		return strings.Count(out, " live ") == 2 && strings.Count(out, " 1       up") == 2
	})
	ctx := reader.WithClient(t.Context(), &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: id.trusted}}})
	catalog, err := reader.Open(ctx, url, rest.WithCredential("ana:s3cret"))
	require.NoError(t, err)
	for _, name := range c.tables { // one node checks the token and the keys that the other gave
		c.broker.numbered(name, 1, 2)
		loaded, err := catalog.LoadTable(ctx, []string{"live", name})
		require.NoError(t, err)
		rows, err := reader.Rows(ctx, loaded)
		require.NoError(t, err)
		require.Len(t, rows, 2)
	}
}

func TestPositionsSurviveAHandoverAndNotADeath(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.add("")
	c.settle(c.add(""), 2)
	owner, other := c.firstTablesOwner(c.all[0])
	c.broker.numbered("t0", 1, 2)

	stream := other.mirror("t0", "")
	response, err := http.Get(other.url + "/api/v1/tables/t0/changes")
	require.NoError(t, err)
	defer response.Body.Close()
	c.broker.numbered("t0", 3, 3)
	owner.stop()
	for lines := bufio.NewScanner(response.Body); lines.Scan() && !strings.HasPrefix(lines.Text(), `{"error"`); {
		stream.apply(lines.Text())
	}
	c.broker.numbered("t0", 4, 4)
	stream.catchUp()
	require.Len(t, stream.rows, 4)

	owner.start()
	c.settle(other, 2)
	owner, other = c.firstTablesOwner(other)
	c.broker.numbered("t0", 5, 5)
	lost := other.load("live.t0")
	owner.kill()
	require.Len(t, other.rows("live.t0"), 5)
	require.Greater(t, other.status("t0").Epoch, table.Epoch(uint64(lost.CurrentSnapshot().SnapshotID)))
	gone, body := other.get(fmt.Sprint("/api/v1/tables/t0/changes?from=", lost.CurrentSnapshot().SnapshotID))
	require.Equal(t, http.StatusGone, gone.StatusCode)
	require.Contains(t, body, "lost with its node")
	_, err = reader.Rows(t.Context(), lost)
	require.ErrorContains(t, err, "404")
}

func TestAReturningNodeKeepsTheOnlyCopy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	c.broker.topic("t", 1, nil)
	first := c.add("")
	c.broker.numbered("t", 1, 3)
	require.Len(t, first.rows("live.t"), 3)
	first.kill()
	c.broker.numbered("t", 4, 4)
	c.broker.expire("t", []int64{3})

	second := c.add("")
	eventually(t, "the table is taken over", func() bool { return second.status("t").Epoch == 1 })
	second.kill()
	first.start()
	eventually(t, "the table is back", func() bool { return first.status("t").Epoch == 2 })
	kept, _ := filepath.Glob(first.path("data", "tables", "t.aside-*", "*.journal"))
	require.NotEmpty(t, kept)
}
