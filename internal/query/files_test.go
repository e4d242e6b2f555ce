//go:build cgo && linux

package query

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

const (
	wideChunks, wideRows = 8, 1000
	// wideSums is the right answer to sumWide.
	sumWide  = "SELECT count(*), sum(n)::BIGINT, sum(length(noise))::BIGINT FROM t"
	wideSums = "7999,31996000,7999000"
)

// fillWide makes a table t of chunks of a megabyte each, of which the first has a superseded row.
func fillWide(r *rig) {
	r.create("t")
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 500)
	for first := 0; first < wideChunks*wideRows; first += wideRows {
		var records []string
		for n := first; n < first+wideRows; n++ {
			_, _ = random.Read(noise)
			records = append(records, fmt.Sprintf(`%d {"n": %[1]d, "noise": "%x"}`, n, noise))
		}
		r.commit("t", records...)
	}
	r.commit("t", "0")
}

// diskBytes returns the size of the chunks in the data directory, finished or not.
func (r *rig) diskBytes() (bytes int64) {
	_ = filepath.Walk(r.dir, func(path string, info fs.FileInfo, err error) error {
		if matches, _ := filepath.Match("*.parquet*", filepath.Base(path)); err == nil && matches {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

func TestAQueryFetchesWhatItReadsAndKeepsToTheCache(t *testing.T) {
	t.Parallel()
	for _, cacheBytes := range []int64{0, 2500 << 10} {
		r := newRig(t, cacheBytes, Options{})
		fillWide(r)
		tableBytes := r.roll()
		r.beforeFetch.Store(new(func(context.Context) error {
			if held := r.diskBytes(); held > cacheBytes {
				return fmt.Errorf("the disk holds %d bytes of chunks", held)
			}
			return nil
		}))

		require.Equal(t, "31996000", r.query("SELECT sum(n)::BIGINT FROM t"))
		require.Less(t, r.fetchedBytes.Swap(0), tableBytes/4, "one narrow column")
		require.Equal(t, "1", r.query("SELECT n FROM (FROM t LIMIT 1) WHERE length(noise) = 1000"))
		require.Less(t, r.fetchedBytes.Swap(0), tableBytes/2, "one row: each of two threads reads a batch")
		for range 2 {
			require.Equal(t, wideSums, r.query(sumWide))
			require.Less(t, r.fetchedBytes.Swap(0), tableBytes*3/2, "everything")
		}
		require.LessOrEqual(t, r.diskBytes(), cacheBytes)
		require.Equal(t, cacheBytes > 0, r.diskBytes() > 0, "what is read much is cached")
	}
}

func TestAQuerySaysWhyItCannotReadAChunk(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	fillWide(r)
	r.roll()
	r.beforeFetch.Store(new(func(context.Context) error { return errors.New("the lake is down") }))
	_, err := r.try(request(sumWide))
	require.ErrorIs(t, err, table.ErrRemoteUnavailable)
	require.ErrorContains(t, err, "the lake is down")
	r.beforeFetch.Store(nil)

	// The last chunk is read long after the first rows were given.
	last := r.tables["t"].Head().Lists[table.Live].Parts[wideChunks-1]
	stored, _ := r.copies.Load(last.Checksum)
	stored.([]byte)[last.Bytes/2]++
	_, err = r.try(request("SELECT noise FROM t"))
	require.ErrorIs(t, err, chunk.ErrDamaged)
	stored.([]byte)[last.Bytes/2]--
	require.Equal(t, wideSums, r.query(sumWide))
}

func TestACanceledQueryDoesNotWaitForTheLake(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	fillWide(r)
	r.roll()
	ctx, cancel := context.WithCancel(t.Context())
	r.beforeFetch.Store(new(func(context.Context) error {
		cancel()
		<-t.Context().Done() // not even the context ends this request
		return errors.New("too late")
	}))
	_, err := r.engine.Run(ctx, request(sumWide))
	requireCode(t, Canceled, err, "a canceled query")
	r.beforeFetch.Store(nil)
	require.Equal(t, wideSums, r.query(sumWide))
}

func TestAQueryOutlastsItsSnapshot(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	fillWide(r)
	rows, err := r.engine.Run(t.Context(), request("SELECT n, noise FROM t"))
	require.NoError(t, err)
	defer rows.Close()

	var tombstones []string
	for n := range wideChunks * wideRows {
		tombstones = append(tombstones, fmt.Sprint(n))
	}
	r.commit("t", tombstones...)
	for range 4 {
		r.commit("t", "0") // a quiet table keeps the files of its last commit
		r.skew.Add(int64(2 * time.Hour))
		for more := true; more; {
			more, err = r.tables["t"].Maintain(t.Context(), false)
			require.NoError(t, err)
		}
	}
	require.Greater(t, r.diskBytes(), int64(wideChunks*wideRows*1000))
	count, err := countFromOne(rows)
	require.NoError(t, err)
	require.EqualValues(t, wideChunks*wideRows, count)
	require.Less(t, r.diskBytes(), int64(wideRows*1000), "the chunks go with the query")
}

func TestAChangeOfMaskEndsAQuery(t *testing.T) {
	t.Parallel()
	for _, link := range []bool{false, true} {
		r := newRig(t, 0, Options{LinkChunks: link})
		fillWide(r)
		rows, err := r.engine.Run(t.Context(), request("SELECT n, noise FROM t"))
		require.NoError(t, err)

		r.writers["t"].Close()
		require.NoError(t, r.tables["t"].Restart(r.writers["t"].Progress, 1, "another mask"))
		_, err = countFromOne(rows)
		require.ErrorIs(t, err, table.ErrErased)
		rows.Close()
		require.Less(t, r.diskBytes(), int64(wideRows*1000))
	}
}

// A file in the place of the engine's directory fails every write there, as a full disk does.
func TestOnlyAQueryThatSpillsNeedsTheDisk(t *testing.T) {
	t.Parallel()
	const spills = "SELECT count(*) FROM (SELECT DISTINCT md5(i::TEXT) FROM range(1500000) r(i))"
	r := newRig(t, 0, Options{MemoryBytes: 64 << 20})
	r.create("t")
	r.commit("t", `1 {"n": 5}`)
	dir := filepath.Join(r.dir, "sql")
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	require.Equal(t, "5", r.query("SELECT n FROM t"))
	_, err := r.try(request(spills))
	requireCode(t, NoDisk, err, "a query that spills")

	require.NoError(t, os.Remove(dir))
	require.Equal(t, "1500000", r.query(spills))
}

func TestAWorkerAsksForALocalFileThatHasGoneOrChanged(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.create("t")
	var records []string
	for n := range 20_000 { // so many make a chunk with a file of its own
		records = append(records, fmt.Sprintf(`%d {"n": %[1]d}`, n))
	}
	r.commit("t", records...)
	loaded, err := r.Load(t.Context(), "t")
	require.NoError(t, err)
	defer loaded.Release()
	const name = worker.Files + "/t.parquet"
	given := files{name: {loaded.Lease, loaded.Snapshot.Lists[table.Live].Parts[0]}}
	intact := given.local()[name]
	require.NotEmpty(t, intact.Path)

	other := filepath.Join(t.TempDir(), "other")
	require.NoError(t, os.WriteFile(other, make([]byte, intact.Bytes), 0o600))
	require.NoError(t, os.Chtimes(other, time.Time{}, time.Unix(0, intact.ModifiedNanos).Add(time.Second)))
	for _, path := range []string{intact.Path, other, other + ".gone"} {
		w, err := r.engine.workers.Take(t.Context())
		require.NoError(t, err)
		call := worker.Request{FileSizes: given.sizes(), LocalFiles: given.local()}
		call.Statement.SQL = "SELECT sum(n) FROM read_parquet('" + name + "')"
		claimed := intact
		claimed.Path = path
		call.LocalFiles[name] = claimed
		if path != intact.Path {
			w.Lend(t.Context(), given.open)
		}
		_, err = w.Call(t.Context(), call)
		r.engine.workers.Give(w)
		require.NoError(t, err, path)
	}
}
