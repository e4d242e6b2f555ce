package table_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// files returns the contents of the table's files and of the write-ahead log, by name.
func (r *rig) files() map[string][]byte {
	files := map[string][]byte{}
	for _, dir := range []string{filepath.Join(r.dir, "tables", "orders"), filepath.Join(r.dir, "wal")} {
		names, err := r.fs.List(dir)
		r.must(err)
		for _, name := range names {
			files[name], err = disk.Read(r.fs, filepath.Join(dir, name))
			r.must(err)
		}
	}
	return files
}

// filesWithSecret returns the names of the files that have the secret, as a value of a row or as a bound in a commit.
func (r *rig) filesWithSecret() (names []string) {
	unpacker, err := zstd.NewReader(nil)
	r.must(err)
	defer unpacker.Close()
	for name, contents := range r.files() {
		if name == "base" || strings.HasSuffix(name, ".journal") || strings.HasSuffix(name, ".history") {
			contents, err = unpacker.DecodeAll(contents, bytes.Clone(contents))
			r.must(err)
		}
		asBound := base64.StdEncoding.AppendEncode(nil, []byte(secret))
		if bytes.Contains(contents, []byte(secret)) || bytes.Contains(contents, asBound) {
			names = append(names, name)
		}
	}
	return names
}

func (r *rig) chunkBytes(id uint64) []byte {
	r.Helper()
	file, _, err := r.table.OpenChunk(r.Context(), id)
	r.must(err)
	defer file.Close()
	contents, err := io.ReadAll(file)
	r.must(err)
	return contents
}

// countingFS counts the syncs, and the bytes that are read.
type countingFS struct {
	disk.FS
	syncs, readBytes int
}

type countingWriter struct {
	disk.WriteFile
	of *countingFS
}

type countingReader struct {
	disk.ReadFile
	of *countingFS
}

func (c *countingFS) SyncDir(dir string) error   { c.syncs++; return c.FS.SyncDir(dir) }
func (c *countingFS) SyncFile(path string) error { c.syncs++; return c.FS.SyncFile(path) }
func (w countingWriter) Sync() error             { w.of.syncs++; return w.WriteFile.Sync() }

func (c *countingFS) Create(path string) (disk.WriteFile, error) {
	f, err := c.FS.Create(path)
	return countingWriter{f, c}, err
}

func (c *countingFS) AppendAt(path string, offset int64) (disk.WriteFile, error) {
	f, err := c.FS.AppendAt(path, offset)
	return countingWriter{f, c}, err
}

func (c *countingFS) Open(path string) (disk.ReadFile, error) {
	f, err := c.FS.Open(path)
	return countingReader{f, c}, err
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.ReadFile.Read(p)
	r.of.readBytes += n
	return n, err
}

func TestASmallCommitIsOneSyncAndNoFile(t *testing.T) {
	files := &countingFS{FS: faultfs.New(0)}
	r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Keyed}
	r.must(r.open())
	r.commit(upsert(0))
	before := len(r.files())
	files.syncs = 0
	for id := range 10 {
		r.commit(upsert(id), tombstone(id+1), reject("not JSON"))
	}
	require.Equal(t, 10, files.syncs)
	require.Len(t, r.files(), before)
}

// The settings are the defaults, and the clock runs for less than history, so nothing expires.
func TestManyCommitsLeaveFewFilesAndStayReadable(t *testing.T) {
	const commits, memoryLimit = 3000, 8 << 20
	files := &countingFS{FS: faultfs.New(0)}
	r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Keyed}
	r.prepare = func(store *table.Store) { store.LimitHistory(memoryLimit) }
	r.must(r.open())

	type sample struct {
		header *table.Header
		listed int
		chunks map[uint64][]byte
	}
	var samples []sample
	random := rand.New(rand.NewPCG(1, 1))
	for n := range commits {
		r.commit(upsert(random.IntN(500), named("n", long(n))))
		r.wait(100 * time.Millisecond)
		if n%10 == 0 {
			r.maintain()
		}
		if n%499 == 0 {
			head := r.table.Head()
			listed, err := r.table.Listed(head, table.Live)
			r.must(err)
			s := sample{head.Header, len(listed), map[uint64][]byte{}}
			for _, p := range append(head.Lists[table.Live].Parts, head.Lists[table.Log].Parts...) {
				s.chunks[p.ID] = r.chunkBytes(p.ID)
			}
			samples = append(samples, s)
		}
		// The cache keeps its last three entries whatever their size, and a checkpoint takes up to 2 MiB here.
		require.Less(t, r.store.HistoryMemory(), int64(memoryLimit+2<<20))
	}
	storedBytes := 0
	for _, contents := range r.files() {
		storedBytes += len(contents)
	}
	require.Less(t, len(r.files()), 25)
	require.Less(t, storedBytes, 8<<20, "that is with the journal and the write-ahead log, which are bounded")

	r.must(r.store.Close())
	journalBytes := len(r.files()[filepath.Base(r.table.JournalPaths()[0])])
	files.readBytes = 0
	r.must(r.open())
	require.Less(t, files.readBytes-journalBytes, 64<<10, "a start reads the journal and one checkpoint")
	files.readBytes = 0
	_, err := r.table.Listed(r.table.Head(), table.Log)
	r.must(err)
	require.Zero(t, files.readBytes)

	withoutCopies := len(r.chunkFiles())
	for _, want := range samples {
		s, err := r.table.AtMoment(table.Moment{Millis: want.header.Millis})
		r.must(err)
		require.Equal(t, want.header.ID, s.ID)
		require.Equal(t, want.header.Totals, s.Totals)
		listed, err := r.table.Listed(s, table.Live)
		r.must(err)
		require.Len(t, listed, want.listed)
		for id, contents := range want.chunks {
			require.True(t, bytes.Equal(contents, r.chunkBytes(id)), "chunk %d of snapshot %d", id, s.ID)
		}
	}
	// The copies that those reads made go again.
	require.Greater(t, len(r.chunkFiles()), withoutCopies)
	r.wait(chunkstore.KeepUnused)
	r.maintain()
	require.LessOrEqual(t, len(r.chunkFiles()), withoutCopies)
}

// mergeAndDrop commits some rows one by one, merges them, and drops what the merge replaced.
// It returns the snapshot before the merge.
func (r *rig) mergeAndDrop() *table.Snapshot {
	for id := range 8 {
		r.commit(upsert(id, named("n", long(id))))
	}
	before := r.table.Head()
	r.maintain()
	r.must(r.table.WriteCheckpoint(r.Context()))
	require.Len(r, r.chunkFiles(), 1)
	return before
}

func TestALeaseOnDroppedChunksOutlastsTheirRows(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	lease, err := r.table.Lease(r.mergeAndDrop())
	r.must(err)
	r.writer.Close()
	r.must(r.table.Restart(progressAt(0), 1, ""))
	r.wait(2 * defaults.History)
	r.maintain()

	_, _, err = r.table.OpenChunk(t.Context(), liveParts(lease)[0].ID)
	require.ErrorIs(t, err, table.ErrNoChunk)
	require.Len(t, scan(t, lease, liveParts(lease)), 8)
	lease.Release()
	require.Empty(t, r.chunkFiles())
}

func TestADroppedChunkIsReadOnAFullDisk(t *testing.T) {
	files := faultfs.New(0)
	r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Keyed}
	r.must(r.open())
	before := r.mergeAndDrop()
	files.SetFull(true)
	require.Len(t, scan(t, r.table, before.Lists[table.Live].Parts), 8)
}

func TestADroppedChunkNamesTheDamagedFileThatHasItsRows(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	before := r.mergeAndDrop()
	path := fmt.Sprintf("%s/%016x.parquet", tableDir, r.table.Head().Lists[table.Live].Parts[0].ID)
	r.harm("a flipped bit", path)
	_, _, err := r.table.OpenChunk(t.Context(), before.Lists[table.Live].Parts[0].ID)
	require.True(t, names(err, path), err)
}

const secret = "q7Zk2w9XvB4mT1rJ"

func TestErasureReachesTheJournalTheHistoryFilesAndTheWriteAheadLog(t *testing.T) {
	// The deadline is shorter than the time for which the write-ahead log is otherwise kept.
	const within = 2 * time.Minute
	for checkpointEvery := 1; checkpointEvery < 100; checkpointEvery *= 3 {
		r := newRig(t, schema.Keyed, defaults.ErasingWithin(within))
		r.commit(upsert(1, named("card", text(secret))))
		r.commit(tombstone(1))
		require.Len(t, r.filesWithSecret(), 2, "the journal and the write-ahead log have it")
		for step, deadline := 1, r.now().Add(within); r.now().Before(deadline); step++ {
			r.commit(upsert(2, named("card", text("other"))))
			if step%checkpointEvery == 0 {
				r.must(r.table.WriteCheckpoint(t.Context()))
			}
			r.wait(r.options.MaintainEvery())
			r.maintain()
		}
		require.Empty(t, r.filesWithSecret(), "with a checkpoint every %d commits", checkpointEvery)
		require.False(t, r.table.EraseOverdue())
	}
}

func TestANewMaskAndADiscardLeaveNoRowInAnyFile(t *testing.T) {
	for name, remove := range map[string]func(r *rig) error{
		"mask":    func(r *rig) error { return r.table.Restart(progressAt(0), 1, "a mask") },
		"discard": func(r *rig) error { return r.store.Discard("orders") },
	} {
		r := newRig(t, schema.Keyed, defaults)
		r.commit(upsert(1, named("card", text(secret))))
		r.must(r.table.WriteCheckpoint(t.Context()))
		r.commit(upsert(2, named("card", text(secret))))
		require.Len(t, r.filesWithSecret(), 4, "a chunk, a history file, the journal and the write-ahead log have it")
		r.writer.Close()
		r.must(remove(r))
		require.Empty(t, r.filesWithSecret(), name)
	}
}

func TestATableThatWasRemovedAfterACrashStaysRemoved(t *testing.T) {
	files := faultfs.New(0)
	r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Keyed}
	r.must(r.open())
	r.commit(upsert(1))
	files.Kill()
	names, err := files.List(tableDir)
	r.must(err)
	for _, name := range names {
		r.must(files.Remove(filepath.Join(tableDir, name)))
	}
	store, err := table.OpenStore(files, dataDir, r.now)
	r.must(err)
	_, err = store.Open("orders", func(string) table.Options { return defaults })
	require.ErrorIs(t, err, table.ErrNoTable)
}

// The lease's chunk was compacted from one with the secret, and both have the row that is still live.
func TestALeaseOnADroppedChunkKeepsNoEarlierChunkFromErasure(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults.ErasingWithin(eraseWithin))
	r.commit(upsert(1, named("card", text(secret))), upsert(2, named("card", text("other"))))
	r.commit(tombstone(1))
	r.wait(eraseWithin/2 + time.Second)
	r.maintain()
	compacted := r.table.Head()
	for id := range 3 {
		r.commit(upsert(10+id, named("card", text("other"))))
	}
	r.maintain()
	r.must(r.table.WriteCheckpoint(t.Context()))
	lease, err := r.table.Lease(compacted)
	r.must(err)
	require.NotContains(t, r.chunkFiles(), liveParts(lease)[0].ID)
	require.NotEmpty(t, r.filesWithSecret())

	r.wait(eraseWithin / 3)
	r.maintain()
	require.Empty(t, r.filesWithSecret())
	require.Len(t, scan(t, lease, liveParts(lease)), 1)
}

func TestALinkToAChunkInTheJournalIgnoresItsUnfinishedFile(t *testing.T) {
	r := &rig{T: t, fs: disk.OS{}, dir: t.TempDir(), options: defaults, mode: schema.Keyed}
	r.must(r.open())
	r.commit(upsert(1))
	lease := r.table.LeaseHead()
	defer lease.Release()
	id, link := liveParts(lease)[0].ID, filepath.Join(r.dir, "link")
	r.must(disk.Write(r.fs, fmt.Sprintf("%s/tables/orders/%016x.parquet", r.dir, id), []byte("PAR1")))

	r.must(lease.Link(t.Context(), id, link))
	linked, err := disk.Read(r.fs, link)
	r.must(err)
	require.Equal(t, r.chunkBytes(id), linked)
	require.ErrorIs(t, lease.Link(t.Context(), id, link), fs.ErrExist)
}

func TestAFullDiskThatStopsACheckpointStillGetsBackTheWriteAheadLogsRoom(t *testing.T) {
	files := faultfs.New(0)
	r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Keyed}
	r.prepare = func(store *table.Store) { store.LimitHistory(0) } // so a checkpoint is soon due
	r.must(r.open())
	for id := range 100 {
		r.commit(upsert(id))
	}
	r.wait(5 * time.Minute)
	files.SetFull(true)
	_, err := r.table.Maintain(t.Context(), false)
	require.ErrorIs(t, err, syscall.ENOSPC)
	segments, err := files.List(dataDir + "/wal")
	r.must(err)
	require.Empty(t, segments)
}

func TestReadersOfADroppedChunkOnAFullDiskShareItsBytes(t *testing.T) {
	faulty := faultfs.New(0)
	files := &hookFS{FS: faulty}
	r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Keyed}
	r.must(r.open())
	id := r.mergeAndDrop().Lists[table.Live].Parts[0].ID
	faulty.SetFull(true)
	first, _, err := r.table.OpenChunk(t.Context(), id)
	r.must(err)
	source := fmt.Sprintf("%016x.parquet", r.table.Head().Lists[table.Live].Parts[0].ID)
	files.beforeOpen = func(path string) error {
		require.NotEqual(t, source, filepath.Base(path), "the chunk is being encoded a second time")
		return nil
	}
	second := r.chunkBytes(id)
	contents, err := io.ReadAll(first)
	r.must(errors.Join(err, first.Close()))
	require.Equal(t, contents, second)
}
