package wal_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/table/wal"
)

func open(t *testing.T, files disk.FS, paths ...string) *wal.Log {
	t.Helper()
	require.NoError(t, files.MkdirAll("/data/t"))
	log, err := wal.Open(files, "/data", time.Now)
	require.NoError(t, err)
	for _, path := range paths {
		require.NoError(t, disk.Replace(files, path, nil))
	}
	require.NoError(t, files.SyncDir("/"))
	require.NoError(t, files.SyncDir("/data"))
	return log
}

func read(t *testing.T, files disk.FS, path string) string {
	t.Helper()
	contents, err := disk.Read(files, path)
	require.NoError(t, err)
	return string(contents)
}

func segments(t *testing.T, files disk.FS) []string {
	t.Helper()
	names, err := files.List("/data/wal")
	require.NoError(t, err)
	return names
}

// After any faults, a file has all of its successful appends, and at most the whole of one that failed since.
func TestAFileHasItsAppendsAfterAnyFault(t *testing.T) {
	paths := []string{"/data/t/a", "/data/t/b"}
	for seed := range uint64(300) {
		random, files := rand.New(rand.NewPCG(seed, 0)), faultfs.New(seed)
		faulty := &diskWithBadFile{FS: files}
		log := open(t, faulty, paths...)
		want, failed := map[string]string{}, map[string][]string{}
		for step := range 60 {
			if random.IntN(3) == 0 {
				files.Arm(faultfs.Fault{Skip: random.IntN(7), Late: random.IntN(2) == 0})
			}
			if random.IntN(8) == 0 {
				faulty.path = []string{"", paths[0]}[seed%2*random.Uint64N(2)]
			}
			switch n := random.IntN(10); {
			case n < 7:
				path, text := paths[random.IntN(2)], fmt.Sprint(step, strings.Repeat(".", random.IntN(9)))
				if log.Append(path, int64(len(want[path])), []byte(text)) == nil {
					want[path], failed[path] = want[path]+text, nil
				} else {
					failed[path] = append(failed[path], text)
				}
			case n < 9:
				files.SetFull(random.IntN(4) == 0)
				if log.Flush("/data/t") == nil {
					clear(failed)
				}
			default:
				for log = nil; log == nil; {
					[]func(){files.Kill, files.Crash}[random.IntN(2)]()
					files.Arm(faultfs.Fault{Skip: random.IntN(20), Late: random.IntN(2) == 0})
					log, _ = wal.Open(faulty, "/data", time.Now)
				}
				files.Crash() // what an open has shown must last
				faulty.path = ""
				log = open(t, faulty)
				for _, path := range paths {
					got := read(t, files, path)
					extra, hasAll := strings.CutPrefix(got, want[path])
					require.True(t, hasAll, "seed %d: %q lacks some of %q", seed, got, want[path])
					require.Contains(t, append(failed[path], ""), extra, "seed %d", seed)
					want[path], failed[path] = got, nil
				}
			}
			files.Disarm()
			files.SetFull(false)
		}
	}
}

// diskWithBadFile refuses every change to one file, unless the path is empty.
type diskWithBadFile struct {
	disk.FS
	path string
}

func (d *diskWithBadFile) AppendAt(path string, offset int64) (disk.WriteFile, error) {
	if path == d.path {
		return nil, fs.ErrPermission
	}
	return d.FS.AppendAt(path, offset)
}

func (d *diskWithBadFile) Overwrite(path string, offset int64, contents []byte) error {
	if path == d.path {
		return fs.ErrPermission
	}
	return d.FS.Overwrite(path, offset, contents)
}

func (d *diskWithBadFile) SyncFile(path string) error {
	if path == d.path {
		return fs.ErrPermission
	}
	return d.FS.SyncFile(path)
}

func TestAFileThatCannotBeWrittenHoldsUpNoOther(t *testing.T) {
	const bad, good = "/data/bad/a", "/data/t/a"
	inner := faultfs.New(0)
	files := &diskWithBadFile{FS: inner}
	require.NoError(t, files.MkdirAll("/data/bad"))
	log := open(t, files, bad, good)
	require.NoError(t, log.Append(bad, 0, []byte("kept")))
	files.path = bad

	for round := range 4 {
		require.ErrorIs(t, log.Append(bad, 4, []byte("refused")), fs.ErrPermission)
		require.ErrorIs(t, log.Flush("/data/bad"), fs.ErrPermission)
		require.NoError(t, log.Append(good, int64(6*round), []byte("secret")))
		require.NoError(t, log.Flush("/data/t"))
		require.Len(t, segments(t, files), 1)
		require.NotContains(t, read(t, files, "/data/wal/"+segments(t, files)[0]), "secret")
		if round == 1 {
			inner.Crash()
			log = open(t, files)
		}
	}

	files.path = ""
	require.NoError(t, log.Append(bad, 4, []byte(" and more")))
	require.NoError(t, log.Close())
	require.Empty(t, segments(t, files))
	inner.Crash()
	require.Equal(t, "kept and more", read(t, files, bad))
	require.Equal(t, strings.Repeat("secret", 4), read(t, files, good))
}

func TestAFailedSyncOfAFileLosesNothing(t *testing.T) {
	for _, isKilled := range []bool{false, true} {
		files := faultfs.New(0)
		log := open(t, files, "/data/t/a")
		require.NoError(t, log.Append("/data/t/a", 0, []byte("rows")))
		files.Arm(faultfs.Fault{Skip: 1, Fatal: isKilled}) // the first call closes the segment
		_ = log.Flush("/data/t")
		require.Equal(t, 1, files.Faults())
		if isKilled {
			files.Kill()
			log = open(t, files)
		}
		require.NoError(t, log.Flush("/data/t"))
		require.Empty(t, segments(t, files))
		files.Crash()
		require.Equal(t, "rows", read(t, files, "/data/t/a"))
	}
}

func TestAppendsBesideFailingFlushesSurviveAPowerCut(t *testing.T) {
	const appends = 30
	var paths []string
	for i := range 40 { // enough for a flush to sync several at once
		paths = append(paths, fmt.Sprint("/data/t/", i))
	}
	files := faultfs.New(0)
	log := open(t, files, paths...)
	var writers sync.WaitGroup
	for i, path := range paths {
		writers.Go(func() {
			for n := 0; n < appends; {
				if log.Append(path, int64(n), []byte("x")) != nil {
					continue
				}
				n++
				if (n+i)%10 == 0 {
					files.Arm(faultfs.Fault{Skip: n})
					_ = log.Flush("/data/t")
				}
			}
		})
	}
	writers.Wait()
	require.NotZero(t, files.Faults())
	files.Crash()
	open(t, files)
	for _, path := range paths {
		require.Equal(t, strings.Repeat("x", appends), read(t, files, path))
	}
}

type diskThatCannotRemove struct{ disk.FS }

func (diskThatCannotRemove) Remove(string) error { return fs.ErrPermission }

func TestALogThatCannotBeEmptiedStopsGrowing(t *testing.T) {
	log := open(t, diskThatCannotRemove{faultfs.New(0)}, "/data/t/a")
	require.NoError(t, log.Append("/data/t/a", 0, make([]byte, wal.OverfullBytes)))
	require.ErrorIs(t, log.Append("/data/t/a", wal.OverfullBytes, []byte("more")), fs.ErrPermission)
}

// diskWithNoBlocks can make empty files, as a real disk can when it is full.
type diskWithNoBlocks struct {
	*faultfs.FS
	isFull bool
}

func (d *diskWithNoBlocks) Create(path string) (disk.WriteFile, error) {
	d.SetFull(false)
	defer d.SetFull(d.isFull)
	return d.FS.Create(path)
}

func TestAFullDiskGathersNoSegmentsAndAllowsAStart(t *testing.T) {
	files := &diskWithNoBlocks{FS: faultfs.New(0)}
	log := open(t, files, "/data/t/a")
	require.NoError(t, log.Append("/data/t/a", 0, []byte("rows")))
	files.isFull = true
	files.SetFull(true)
	for range 5 {
		require.ErrorIs(t, log.Append("/data/t/a", 4, []byte("more")), syscall.ENOSPC)
	}
	require.Len(t, segments(t, files), 1)

	files.Kill()
	open(t, files)
	files.Crash()
	require.Equal(t, "rows", read(t, files, "/data/t/a"))
}

// gatedDisk counts the syncs of open files, and calls wait in each.
type gatedDisk struct {
	disk.FS
	syncs atomic.Int32
	wait  func()
}

type gatedFile struct {
	disk.WriteFile
	disk *gatedDisk
}

func (d *gatedDisk) Create(path string) (disk.WriteFile, error) {
	f, err := d.FS.Create(path)
	return gatedFile{f, d}, err
}

func (f gatedFile) Sync() error {
	f.disk.syncs.Add(1)
	f.disk.wait()
	return f.WriteFile.Sync()
}

func TestAppendsThatArriveDuringASyncShareTheNext(t *testing.T) {
	var paths []string
	for i := range 20 {
		paths = append(paths, fmt.Sprint("/data/t/", i))
	}
	inner := faultfs.New(0)
	files := &gatedDisk{FS: inner, wait: func() {}}
	log := open(t, files, paths...)
	files.syncs.Store(0)

	var appends sync.WaitGroup
	files.wait = sync.OnceFunc(func() {
		for _, path := range paths[1:] {
			appends.Go(func() { require.NoError(t, log.Append(path, 0, []byte(path))) })
		}
		require.Eventually(t, func() bool { return log.Waiting() == len(paths)-1 }, time.Minute, time.Millisecond)
	})
	require.NoError(t, log.Append(paths[0], 0, []byte(paths[0])))
	appends.Wait()
	require.EqualValues(t, 2, files.syncs.Load())

	inner.Crash()
	open(t, inner)
	for _, path := range paths {
		require.Equal(t, path, read(t, inner, path))
	}
}

func TestTheLogIsEmptiedOnceItIsLargeOrOldOrClosed(t *testing.T) {
	files, now := faultfs.New(0), time.Now()
	open(t, files, "/data/t/a")
	log, err := wal.Open(files, "/data", func() time.Time { return now })
	require.NoError(t, err)
	var size int64
	appendAndFlushIfDue := func(bytes int) {
		require.NoError(t, log.Append("/data/t/a", size, make([]byte, bytes)))
		size += int64(bytes)
		require.NoError(t, log.FlushIfDue())
	}

	appendAndFlushIfDue(1)
	require.NoError(t, log.Flush("/data/other"))
	require.Len(t, segments(t, files), 1)
	appendAndFlushIfDue(4 << 20)
	require.Empty(t, segments(t, files))

	appendAndFlushIfDue(1)
	now = now.Add(5 * time.Minute)
	appendAndFlushIfDue(1)
	require.Empty(t, segments(t, files))

	appendAndFlushIfDue(1)
	require.NoError(t, log.Close())
	require.Empty(t, segments(t, files))
	require.Error(t, log.Append("/data/t/a", size, []byte("late")))
}

func TestRecoveryDoesNotBringBackAFileThatWasRemoved(t *testing.T) {
	files := faultfs.New(0)
	require.NoError(t, open(t, files, "/data/t/a").Append("/data/t/a", 0, []byte("rows")))
	require.NoError(t, files.Remove("/data/t/a"))
	files.Kill()
	open(t, files)
	names, err := files.List("/data/t")
	require.NoError(t, err)
	require.Empty(t, names)
	require.Empty(t, segments(t, files))
}

func TestDamageBeforeTheLastFrameIsNamed(t *testing.T) {
	files := faultfs.New(0)
	log := open(t, files, "/data/t/a")
	require.NoError(t, log.Append("/data/t/a", 0, []byte("first")))
	path := "/data/wal/" + segments(t, files)[0]
	firstFrame := len(read(t, files, path))
	require.NoError(t, log.Append("/data/t/a", 5, []byte("second")))
	intact := read(t, files, path)
	for at := range firstFrame {
		damaged := []byte(intact)
		damaged[at] ^= 1
		require.NoError(t, disk.Replace(files, path, damaged))
		_, err := wal.Open(files, "/data", time.Now)
		require.ErrorContains(t, err, path+" is damaged")
	}
}
