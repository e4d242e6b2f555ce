package serve_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

func TestALoadOfManyPartitionsStaysSmall(t *testing.T) {
	const partitions, maxBytes = 500, 200_000
	g, random := newGateway(t), rand.New(rand.NewPCG(9, 10))
	g.writer.Progress.Positions = slices.Repeat([]table.Position{{Offset: 1e8}}, partitions)
	commit := func(times, moving int) {
		for range times {
			for _, partition := range random.Perm(partitions)[:moving] {
				g.writer.Progress.Positions[partition].Offset += 1 + random.Int64N(1000)
			}
			g.commit()
		}
	}
	// load returns the size on the wire, how many snapshots are listed, and how many of them have every offset.
	load := func(namespace string, header ...string) (size, listed, withOffsets int) {
		r := g.get("/v1/namespaces/"+namespace+"/tables/orders", header...)
		var body io.Reader = bytes.NewReader(r.body)
		if r.header.Get("Content-Encoding") == "gzip" {
			var err error
			body, err = gzip.NewReader(body)
			require.NoError(t, err)
		}
		var answer struct {
			Metadata struct {
				Snapshots []struct{ Summary map[string]string }
			}
		}
		require.NoError(t, json.NewDecoder(body).Decode(&answer))
		snapshots := answer.Metadata.Snapshots
		for _, s := range snapshots {
			var offsets map[int]int64
			if json.Unmarshal([]byte(s.Summary["kafka.offsets"]), &offsets) == nil && len(offsets) == partitions {
				withOffsets++
			}
		}
		require.Contains(t, snapshots[len(snapshots)-1].Summary, "kafka.offsets")
		t.Log(namespace, header, len(r.body), "bytes,", len(snapshots), "snapshots")
		return len(r.body), len(snapshots), withOffsets
	}
	asJava := []string{"Accept-Encoding", "gzip, deflate, x-gzip"}

	commit(300, 20)
	size, listed, withOffsets := load("live", asJava...)
	require.Less(t, size, maxBytes)
	require.Greater(t, listed, 200, "few offsets change, so no snapshot is dropped")
	require.Equal(t, listed, withOffsets)

	commit(300, partitions)
	size, listed, withOffsets = load("live", asJava...)
	require.Less(t, size, maxBytes)
	require.Greater(t, listed, 50)
	require.Equal(t, listed, withOffsets)

	size, _, _ = load("live", "Accept-Encoding", "identity, gzip;q=0")
	require.Greater(t, size, maxBytes, "this client refuses compression")
	_, listed, _ = load("log", asJava...)
	require.Equal(t, 601, listed)

	for _, engine := range []string{"duckdb/v1.5.5(linux_amd64)", "ClickHouse/26.11.1.1"} {
		size, listed, _ = load("live", "User-Agent", engine, "Accept-Encoding", "identity")
		require.Less(t, size, maxBytes)
		require.Greater(t, listed, 200)
	}
}
