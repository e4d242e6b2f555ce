package table_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// noise returns records that do not compress, of about a kilobyte each.
func noise(firstID, count int) (records []record) {
	random := rand.NewChaCha8([32]byte{byte(firstID), byte(firstID >> 8)})
	for id := firstID; id < firstID+count; id++ {
		value := make([]byte, 500)
		_, _ = random.Read(value)
		records = append(records, upsert(id, named("noise", text(fmt.Sprintf("%x", value)))))
	}
	return records
}

// chunkFiles returns the contents of the table's local chunks, by id.
func (r *rig) chunkFiles() map[uint64][]byte {
	dir := filepath.Join(r.dir, "tables", "orders")
	names, err := r.fs.List(dir)
	r.must(err)
	files := map[uint64][]byte{}
	for _, name := range names {
		var id uint64
		if _, err := fmt.Sscanf(name, "%x.parquet", &id); err == nil {
			files[id], err = disk.Read(r.fs, filepath.Join(dir, name))
			r.must(err)
		}
	}
	return files
}

// remoteRig is a table of four chunks of a megabyte, which all have a remote copy.
type remoteRig struct {
	*rig
	copies  map[uint64][]byte
	parts   []table.Part
	fetched atomic.Int64
	// hung makes each request wait until it is canceled.
	hung bool
}

// newRemoteRig returns a table with no local chunk, in a process that has checked none.
func newRemoteRig(t *testing.T, cacheBytes int64) *remoteRig {
	return newRemoteRigOn(t, faultfs.New(0), cacheBytes)
}

func newRemoteRigOn(t *testing.T, files disk.FS, cacheBytes int64) *remoteRig {
	r := &remoteRig{rig: &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Append}}
	r.must(r.open())
	for i := range 4 {
		r.commit(noise(1000*i, 1000)...)
	}
	r.copies = r.chunkFiles()
	for id := range r.copies {
		r.must(r.fs.Remove(filepath.Join(r.dir, "tables", "orders", fmt.Sprintf("%016x.parquet", id))))
	}
	r.store.UseRemote(r.remote, cacheBytes)
	var err error
	r.table, err = r.store.Open("orders", func(string) table.Options { return r.options })
	r.must(err)
	r.parts = r.table.Head().Lists[table.Live].Parts
	return r
}

func (r *remoteRig) remote(
	ctx context.Context, _ chunkstore.TableID, c *chunk.Chunk, offset, length int64,
) (io.ReadCloser, error) {
	if r.hung {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	contents, ok := r.copies[c.ID]
	if !ok {
		return nil, fs.ErrNotExist
	}
	contents = contents[offset:]
	if length >= 0 {
		contents = contents[:length]
	}
	r.fetched.Add(int64(len(contents)))
	return io.NopCloser(bytes.NewReader(contents)), nil
}

func (r *remoteRig) localBytes() (total int64) {
	for _, contents := range r.chunkFiles() {
		total += int64(len(contents))
	}
	return total
}

// readRange reads as a query does.
func readRange(reader *chunkstore.RangeReader, offset, length int64) ([]byte, error) {
	if _, err := reader.Local(); err != nil {
		return nil, err
	}
	got := make([]byte, length)
	_, err := reader.ReadAt(got, offset)
	return got, err
}

func TestLeasesReadAnyRangeWithinTheCache(t *testing.T) {
	for name, c := range map[string]struct {
		cacheBytes int64
		full       bool
	}{
		"no cache": {}, "room for one": {cacheBytes: 1500 << 10}, "room for all": {cacheBytes: 1 << 30},
		"a full disk": {cacheBytes: 1 << 30, full: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, random := newRemoteRig(t, c.cacheBytes), rand.New(rand.NewPCG(1, 2))
			r.fs.(*faultfs.FS).SetFull(c.full)
			lease := r.table.LeaseHead()
			defer lease.Release()
			open := map[uint64]*chunkstore.RangeReader{}
			for range 200 {
				p := r.parts[random.IntN(len(r.parts))]
				if open[p.ID] == nil {
					reader, err := lease.OpenRanges(t.Context(), p.ID)
					r.must(err)
					open[p.ID] = reader
				}
				offset := random.Int64N(p.Bytes)
				length := 1 + random.Int64N(min(p.Bytes-offset, 200_000))
				got, err := readRange(open[p.ID], offset, length)
				r.must(err)
				require.True(t, bytes.Equal(r.copies[p.ID][offset:offset+length], got))

				// An open file takes its room even if its name has gone.
				for id, reader := range open {
					local, _ := reader.Local()
					require.Equal(t, local != nil, lease.Local(id))
				}
				require.LessOrEqual(t, r.localBytes(), c.cacheBytes)
				if random.IntN(4) == 0 {
					r.must(open[p.ID].Close())
					delete(open, p.ID)
				}
			}
			require.Equal(t, c.cacheBytes > 0 && !c.full, r.localBytes() > 0)
		})
	}
}

// overQuota is a disk that shows room even when its writes fail.
type overQuota struct{ *faultfs.FS }

func (overQuota) FreeBytes(string) (int64, error) { return 1 << 40, nil }

func TestEveryReaderGoesOnWithAFullDisk(t *testing.T) {
	for name, files := range map[string]fillable{"no room": faultfs.New(0), "over quota": overQuota{faultfs.New(0)}} {
		t.Run(name, func(t *testing.T) { readWithAFullDisk(t, files) })
	}
}

type fillable interface {
	disk.FS
	SetFull(full bool)
}

func readWithAFullDisk(t *testing.T, files fillable) {
	r := newRemoteRigOn(t, files, 1<<30)
	files.SetFull(true)
	first := r.parts[0]
	r.copies[first.ID][500_000]++
	_, _, err := r.table.OpenChunk(t.Context(), first.ID)
	require.ErrorIs(t, err, chunk.ErrDamaged)
	r.copies[first.ID][500_000]--

	require.Len(t, r.rowsIn(table.Live), 4000)
	r.fetched.Store(0)
	file, _, err := r.table.OpenChunk(t.Context(), first.ID)
	r.must(err)
	defer file.Close()
	contents, err := io.ReadAll(file)
	r.must(err)
	require.True(t, bytes.Equal(r.copies[first.ID], contents))
	require.Equal(t, first.Bytes, r.fetched.Load(), "it is checked only once")
	require.Empty(t, r.chunkFiles())
}

func TestALeaseFetchesOnlyWhatIsReadOfACheckedChunk(t *testing.T) {
	r := newRemoteRig(t, 1500<<10)
	lease := r.table.LeaseHead()
	defer lease.Release()
	first := r.parts[0]
	read := func(p table.Part, length int64) int64 {
		reader, err := lease.OpenRanges(t.Context(), p.ID)
		r.must(err)
		defer reader.Close()
		_, err = readRange(reader, 0, length)
		r.must(err)
		return r.fetched.Swap(0)
	}
	require.False(t, lease.ReadsInPart(first.ID))
	require.Equal(t, first.Bytes, read(first, 10), "a chunk is checked whole before its first use")
	read(r.parts[1], 10)
	require.False(t, lease.Local(first.ID))

	require.True(t, lease.ReadsInPart(first.ID))
	require.EqualValues(t, 64<<10, read(first, 10))
	read(first, first.Bytes/2)
	require.False(t, lease.Local(first.ID))
	require.Equal(t, first.Bytes, read(first, 10), "a chunk that is read much is fetched whole")
	require.Zero(t, read(first, first.Bytes))
}

func TestADamagedCopyIsNeverReadAndItsRepairIsNoticed(t *testing.T) {
	r := newRemoteRig(t, 0)
	lease, p := r.table.LeaseHead(), r.parts[0]
	defer lease.Release()
	read := func() error {
		reader, err := lease.OpenRanges(t.Context(), p.ID)
		if err != nil {
			return err
		}
		defer reader.Close()
		_, err = readRange(reader, 500_000, 10)
		return err
	}
	for range 2 { // before the chunk has been checked, and after
		r.copies[p.ID][500_005]++
		require.ErrorIs(t, read(), chunk.ErrDamaged)
		require.Len(t, r.table.Damage(), 1)
		r.copies[p.ID][500_005]--
		require.NoError(t, read())
		require.Empty(t, r.table.Damage())
	}
	delete(r.copies, p.ID)
	require.ErrorContains(t, read(), "no lake that --lake names has it")
}

func TestACanceledReaderWaitsForNoDownload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRemoteRig(t, 1<<30)
		r.hung = true
		lease := r.table.LeaseHead()
		defer lease.Release()
		var readers sync.WaitGroup
		for _, limit := range []time.Duration{time.Hour, time.Second} { // the second waits behind the first
			readers.Go(func() {
				began := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()
				_, err := lease.OpenRanges(ctx, r.parts[0].ID)
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.Equal(t, limit, time.Since(began))
			})
			synctest.Wait()
		}
		readers.Wait()
		require.Empty(t, r.chunkFiles())
		require.Empty(t, r.table.Damage())
	})
}

func TestNoCallWaitsForAFetchOnceItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRemoteRig(t, 1<<30)
		r.hung = true
		lease, p := r.table.LeaseHead(), r.parts[0]
		defer lease.Release()
		for name, call := range map[string]func(ctx context.Context) error{
			"Scan": func(ctx context.Context) error { return firstError(lease.Scan(ctx, r.parts, nil)) },
			"Read": func(ctx context.Context) error { return firstError(lease.Read(ctx, r.parts, p.Seqs, nil)) },
			"ReadWithin": func(ctx context.Context) error {
				return firstError(lease.ReadWithin(ctx, memory.Readers{}, r.parts, p.Seqs, nil))
			},
			"CheckChunk": func(ctx context.Context) error { return lease.CheckChunk(ctx, p.ID) },
			"OpenChunk": func(ctx context.Context) error {
				_, _, err := r.table.OpenChunk(ctx, p.ID)
				return err
			},
			"Maintain": func(ctx context.Context) error {
				_, err := r.table.Maintain(ctx, false)
				return err
			},
		} {
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			require.ErrorIs(t, call(ctx), context.DeadlineExceeded, name)
			require.Equal(t, time.Second, time.Since(began), name)
			cancel()
		}
		require.Empty(t, r.chunkFiles())
		require.Empty(t, r.table.Damage())
	})
}

func firstError(all iter.Seq2[column.Rows, error]) error {
	for _, err := range all {
		if err != nil {
			return err
		}
	}
	return nil
}

// slowFS counts the bytes that are read from chunks. Each read takes a moment, so that readers overlap.
type slowFS struct {
	disk.FS
	read  atomic.Int64
	pause time.Duration
}

type slowFile struct {
	disk.ReadFile
	of *slowFS
}

func (s *slowFS) Open(path string) (disk.ReadFile, error) {
	f, err := s.FS.Open(path)
	if err != nil || !strings.HasSuffix(path, ".parquet") {
		return f, err
	}
	return slowFile{f, s}, nil
}

func (f slowFile) ReadAt(p []byte, offset int64) (int, error) {
	time.Sleep(f.of.pause)
	n, err := f.ReadFile.ReadAt(p, offset)
	f.of.read.Add(int64(n))
	return n, err
}

func TestFirstReadersShareOneCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := &slowFS{FS: faultfs.New(0), pause: time.Millisecond}
		r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Append}
		r.must(r.open())
		r.commit(noise(0, 100)...)
		r.must(r.open())
		p := r.table.Head().Lists[table.Live].Parts[0]
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() {
				file, _, err := r.table.OpenChunk(t.Context(), p.ID)
				require.NoError(t, err)
				require.NoError(t, file.Close())
			})
		}
		readers.Wait()
		require.Equal(t, p.Bytes, files.read.Load())
	})
}
