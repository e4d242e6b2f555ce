package serve_test

import (
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	icebergtable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// walk adds to files every file of the snapshots that it lacks, by its URL, and
// checks each length that one file states of another.
func (g *gateway) walk(files map[string][]byte, loaded *icebergtable.Table, snapshots ...icebergtable.Snapshot) {
	read := func(url string, size int64) (first bool) {
		if first = files[url] == nil; first {
			require.True(g.tb, strings.HasPrefix(url, loaded.Location()+"/"), url)
			r := g.get(objectPath(url))
			require.Equal(g.tb, http.StatusOK, r.status, url)
			files[url] = r.body
		}
		require.True(g.tb, size == unstated || size == int64(len(files[url])), url)
		return first
	}
	read(loaded.MetadataLocation(), unstated)
	for _, s := range snapshots {
		read(s.ManifestList, unstated)
		manifests, err := s.Manifests(endpoint(g.url))
		require.NoError(g.tb, err)
		for _, m := range manifests {
			if !read(m.FilePath(), m.Length()) {
				continue
			}
			for e, err := range m.Entries(endpoint(g.url), true) {
				require.NoError(g.tb, err)
				read(e.DataFile().FilePath(), e.DataFile().FileSizeBytes())
			}
		}
	}
}

const unstated = -1

// listedFiles returns the files of every snapshot that any table lists.
func (g *gateway) listedFiles() map[string][]byte {
	files := map[string][]byte{}
	g.everyTable(func(_ table.Namespace, loaded *icebergtable.Table) {
		g.walk(files, loaded, loaded.Metadata().Snapshots()...)
	})
	return files
}

// requireUnchanged checks that each file has the same bytes or is gone, and
// returns how many are gone.
func (g *gateway) requireUnchanged(files map[string][]byte) (gone int) {
	for url, want := range files {
		if r := g.get(objectPath(url)); r.status == http.StatusNotFound {
			gone++
		} else {
			require.Equal(g.tb, want, r.body, url)
		}
	}
	return gone
}

func TestAPathsBytesNeverChange(t *testing.T) {
	g, random := newGateway(t), rand.New(rand.NewPCG(3, 4))
	// This chunk's manifest and base delete file outlive their commits.
	g.commit(upserts(0, largeRows))
	g.commit(deletes(1000, 6000))

	seen := map[string][]byte{}
	for round := range 3 {
		for range 4 {
			g.churn(random)
			g.everyTable(func(_ table.Namespace, loaded *icebergtable.Table) { g.walk(seen, loaded, *loaded.CurrentSnapshot()) })
		}
		if round == 0 {
			g.commit(upsert(0, number("id", schema.Long, 1<<40), text("note", "a promotion and a new column")))
		}
		g.maintain()
		g.restart(0)
		gone := g.requireUnchanged(seen)
		require.Equal(t, round >= 2, gone > 0, "files last for the history, and no longer")

		g.serve(ampleCache, "")
		for url, now := range g.listedFiles() {
			if before, ok := seen[url]; ok {
				require.Equal(t, before, now, url)
			}
			seen[url] = now
		}
		g.wait(options.History * 2 / 3)
	}
	require.Greater(t, g.table.Head().Checkpoint, uint64(3), "the commits that made the large chunk's files have expired")
}

func TestAFreshSnapshotCostsWhatChanged(t *testing.T) {
	g := newGateway(t)
	g.commit(upserts(0, largeRows))
	g.commit(deletes(1000, 7000))
	files := map[string][]byte{}
	loaded := g.load("v2", table.Live)
	g.walk(files, loaded, *loaded.CurrentSnapshot())
	before := maps.Clone(files)

	g.commit(upserts(0, 3))
	loaded = g.load("v2", table.Live)
	g.walk(files, loaded, *loaded.CurrentSnapshot())
	var added []string
	for url := range files {
		if before[url] == nil {
			added = append(added, strings.TrimPrefix(url, loaded.Location()))
		}
	}
	slices.Sort(added)
	require.Equal(t, []string{
		"/data/1-r1-deletes-4.parquet", "/data/3.parquet", "/metadata/4-r1-4.metadata.json",
		"/metadata/r1-data-0-4.avro", "/metadata/r1-deletes-1-4.avro", "/metadata/r1-snap-4.avro",
	}, added)
}

func TestTheCacheStaysWithinItsLimit(t *testing.T) {
	const limit = 32 << 10
	g, random := newGateway(t), rand.New(rand.NewPCG(5, 6))
	for range 6 {
		g.churn(random)
	}
	files := g.listedFiles()
	require.Greater(t, g.objects.CachedBytes(), int64(limit))

	g.serve(limit, "")
	require.Zero(t, g.requireUnchanged(files))
	require.Positive(t, g.objects.CachedBytes())
	require.LessOrEqual(t, g.objects.CachedBytes(), int64(limit))
}

func TestSnapshotsThatOutlastThinningCanBeRead(t *testing.T) {
	g := newGateway(t)
	for range 250 {
		g.writer.Progress.Positions[1].Offset++
		g.commit()
	}
	require.Len(t, g.load("v2", table.Log).Metadata().Snapshots(), 251)

	live := g.load("v2", table.Live)
	listed := live.Metadata().Snapshots()
	require.Greater(t, len(listed), 200)
	require.Less(t, len(listed), 251)
	g.walk(map[string][]byte{}, live, listed...)
}
