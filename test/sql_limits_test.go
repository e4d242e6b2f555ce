//go:build cgo && linux

package test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/system/porttest"
)

func TestIdleClientsBlockNoQuery(t *testing.T) {
	t.Parallel()
	address, ctx := porttest.Reserve(t), t.Context()
	// With this timeout, a query that waited for an idle one would outlast the test.
	g := newGateway(t, twoTopics(t), "sql_timeout: 1h", "--sql-listen", address)
	var cursors []*pgx.Conn
	for range 4 {
		conn, err := pgx.Connect(ctx, "postgres://"+address+"/any?sslmode=disable")
		require.NoError(t, err)
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, "begin; declare c cursor for from range(50000); fetch 1 from c")
		require.NoError(t, err)
		cursors = append(cursors, conn)
	}
	require.Equal(t, "[[2]]", g.sql("select count(*) from t"))

	// Clients of an endless result stop reading. They come to fill every place that is left.
	var stalled []io.ReadCloser
	for range 4 {
		response, err := http.Post(g.url+"/api/v1/sql", "application/json",
			strings.NewReader(`{"sql": "select repeat('x', 1000) from range(1000000000000)"}`))
		require.NoError(t, err)
		defer response.Body.Close()
		stalled = append(stalled, response.Body)
	}
	require.Equal(t, "[[2]]", g.sql("select count(*) from t"))
	for _, body := range stalled {
		_, err := io.CopyN(io.Discard, body, 1000)
		require.NoError(t, err)
		require.NoError(t, body.Close())
	}

	for _, conn := range cursors {
		tag, err := conn.Exec(ctx, "fetch all from c")
		require.NoError(t, err)
		require.Equal(t, "FETCH 49999", tag.String())
	}
	for statement, want := range map[string]string{
		"deallocate all": "DEALLOCATE ALL", "deallocate prepare all": "DEALLOCATE ALL", `deallocate "all"`: "DEALLOCATE",
		"close all": "CLOSE CURSOR ALL", "start transaction": "START TRANSACTION", "discard all": "DISCARD ALL",
	} {
		tag, err := cursors[0].Exec(ctx, statement)
		require.NoError(t, err)
		require.Equal(t, want, tag.String())
	}
}

// produceNoise writes rows of a kilobyte that do not compress, numbered from 0, in three chunks that are not merged.
func produceNoise(g *gateway, b *broker, topic string) (rows int) {
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 500)
	for _, count := range []int{6000, 2000, 600} {
		var records []*kgo.Record
		for range count {
			_, _ = random.Read(noise)
			value := fmt.Sprintf(`{"n": %d, "noise": "%x"}`, rows, noise)
			records = append(records, record(topic, fmt.Sprint(rows), value))
			rows++
		}
		b.produce(records...)
		g.load("live." + topic)
	}
	return rows
}

func TestSQLReadsAnotherNodesLakeWithNoDisk(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	for range 2 {
		c.add("cache_size: 64KiB")
	}
	c.settle(c.all[0], 2)
	owner, other := c.firstTablesOwner(c.all[0])
	rows := produceNoise(owner, c.broker, "t0")
	owner.mustRun("roll", "t0")
	const everything = "select count(*), sum(length(noise))::bigint from t0"
	for _, g := range c.all {
		require.Equal(t, fmt.Sprintf("[[%d,%d]]", rows, 1000*rows), g.sql(everything))
		require.Equal(t, "[[7000]]", g.sql("select n from t0 where _kafka_key = '7000'"))
	}
	_, copied := filesUnder(other.path("data", "replicas"))
	require.LessOrEqual(t, copied, int64(64<<10))

	// What keeps the owner from reading a chunk reaches the client of the other node.
	chunks, err := filepath.Glob(c.lake.path("live/t0/data/*.parquet"))
	require.NoError(t, err)
	require.NoError(t, os.Rename(c.lake.path("live/t0/data"), c.lake.path("live/t0/away")))
	require.NoError(t, os.WriteFile(c.lake.path("live/t0/data"), nil, 0o600))
	code, body := other.trySQL(everything + " limit 1") // whose result is not known yet
	require.Equal(t, http.StatusServiceUnavailable, code, body)
	require.Contains(t, body, "on node "+owner.address())
	require.Contains(t, body, "not a directory")

	require.NoError(t, os.Remove(c.lake.path("live/t0/data")))
	require.NoError(t, os.Rename(c.lake.path("live/t0/away"), c.lake.path("live/t0/data")))
	for _, path := range chunks {
		contents, err := os.ReadFile(path)
		require.NoError(t, err)
		contents[len(contents)/2]++
		require.NoError(t, os.WriteFile(path, contents, 0o600))
	}
	code, body = other.trySQL(everything + " limit 2") // a new text again, so that no cached result answers it
	require.Equal(t, http.StatusInternalServerError, code, body)
	require.Contains(t, body, "is damaged")
	require.Contains(t, body, "frazil rebuild t0")
}
