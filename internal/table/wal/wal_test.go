package wal_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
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
		log := open(t, files, paths...)
		want, failed := map[string]string{}, map[string][]string{}
		for step := range 60 {
			if random.IntN(3) == 0 {
				files.Arm(faultfs.Fault{Skip: random.IntN(7), Late: random.IntN(2) == 0})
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
				if log.Flush("/data/t") == nil {
					clear(failed)
				}
			default:
				for log = nil; log == nil; {
					[]func(){files.Kill, files.Crash}[random.IntN(2)]()
					files.Arm(faultfs.Fault{Skip: random.IntN(20), Late: random.IntN(2) == 0})
					log, _ = wal.Open(files, "/data", time.Now)
				}
				files.Crash() // what an open has shown must last
				log = open(t, files)
				for _, path := range paths {
					got := read(t, files, path)
					extra, hasAll := strings.CutPrefix(got, want[path])
					require.True(t, hasAll, "seed %d: %q lacks some of %q", seed, got, want[path])
					require.Contains(t, append(failed[path], ""), extra, "seed %d", seed)
					want[path], failed[path] = got, nil
				}
			}
			files.Disarm()
		}
	}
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
