package gateway

import (
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// storeTable returns a data directory whose table t has ten rows, and the setting that names it.
func (b *broker) storeTable(settings ...func(*config.Config)) (dir string, inDir func(*config.Config)) {
	dir = b.TempDir()
	inDir = func(c *config.Config) { c.Data = dir }
	b.produce("t", 0, 10, numbered)
	s, stop := b.start(disk.OS{}, nil, append(settings, inDir)...)
	defer stop()
	load(b, s, "t")
	return dir, inDir
}

// copyTable stores table t a second time, under another name, and returns the copy's directory.
func copyTable(t *testing.T, dataDir, name string) string {
	copyDir := filepath.Join(dataDir, "tables", name)
	require.NoError(t, os.CopyFS(copyDir, os.DirFS(filepath.Join(dataDir, "tables", "t"))))
	return copyDir
}

func removeChunks(t *testing.T, tableDir string) {
	paths, err := filepath.Glob(filepath.Join(tableDir, "*.parquet"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		require.NoError(t, os.Remove(path))
	}
}

// slowToMeasure holds up each question for the free space, which a rebuild asks, until release is closed.
type slowToMeasure struct {
	disk.OS
	waiting *atomic.Int32
	release chan struct{}
}

func (d slowToMeasure) FreeBytes(path string) (int64, error) {
	d.waiting.Add(1)
	<-d.release
	return d.OS.FreeBytes(path)
}

// A command stops ingest for as long as it takes. No read is made, so only the poll can notice the lag.
func TestTablesShowTheirLagDuringACommand(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "t")
	dir, inDir := b.storeTable()
	copyTable(t, dir, "u") // two tables of one topic are both polled
	files := slowToMeasure{waiting: new(atomic.Int32), release: make(chan struct{})}
	s, stop := b.start(files, nil, inDir)
	defer stop()

	rebuilt := make(chan error, 2)
	for _, name := range []string{"t", "u"} {
		go func() { rebuilt <- s.Rebuild(t.Context(), name, false) }()
	}
	defer func() {
		close(files.release)
		require.NoError(t, <-rebuilt)
		require.NoError(t, <-rebuilt)
	}()
	await(t, s, func(status.Table) bool { return files.waiting.Load() == 2 })
	b.produce("t", 10, 15, numbered)
	require.Eventually(t, func() bool {
		return !slices.ContainsFunc(s.Statuses(), func(s status.Table) bool { return s.Lag != 5 })
	}, 30*time.Second, 10*time.Millisecond)
}

// How long a table has been behind decides whether it may have missed deletes.
func TestAFailedAcceptGapDoesNotMakeATableSeemRecent(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "t")
	dir, inDir := b.storeTable()

	store, err := table.OpenStore(disk.OS{}, dir, time.Now)
	require.NoError(t, err)
	stored, err := store.Open("t", func(string) table.Options { return table.Options{} })
	require.NoError(t, err)
	w, err := stored.NewWriter(t.Context(), memory.Budgets{})
	require.NoError(t, err)
	w.Progress.SourceID = "an earlier topic"
	w.Progress.CaughtUpMillis = time.Now().Add(-48 * time.Hour).UnixMilli()
	require.NoError(t, w.Commit())
	w.Close()
	require.NoError(t, stored.WriteCheckpoint(t.Context()))
	require.NoError(t, store.Close())
	require.NoError(t, os.Remove(filepath.Join(dir, "level.json")))
	removeChunks(t, filepath.Join(dir, "tables", "t")) // so that the key index cannot be built

	s, stop := b.start(disk.OS{}, nil, inDir)
	defer stop()
	await(t, s, func(s status.Table) bool { return s.Cause == status.TopicRecreated })
	require.ErrorContains(t, s.AcceptGap(t.Context(), "t"), "damaged")
	require.Greater(t, s.Statuses()[0].StaleSeconds, (47 * time.Hour).Seconds())
}

func TestALookupInAQuietTableHasItsKeyIndexRepaired(t *testing.T) {
	t.Parallel()
	const keys = 33_000 // enough for an idle table to save them
	b, dir := newBroker(t, "t"), t.TempDir()
	settings := func(c *config.Config) { c.Data = dir }
	b.produce("t", 0, keys, numbered)
	s, stop := b.start(disk.OS{}, nil, settings)
	load(t, s, "t")
	stop()

	store, err := table.OpenStore(disk.OS{}, dir, time.Now)
	require.NoError(t, err)
	stored, err := store.Open("t", func(string) table.Options { return table.Options{} })
	require.NoError(t, err)
	w, err := stored.NewWriter(t.Context(), memory.Budgets{})
	require.NoError(t, err)
	for w.ReleaseIndexMemory() {
	}
	w.Close()
	stored.Close()
	require.NoError(t, store.Close())
	paths, _ := filepath.Glob(filepath.Join(dir, "tables", "t", "*.keys"))
	require.Len(t, paths, 1)
	contents, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	clear(contents[:len(contents)/2])
	require.NoError(t, os.WriteFile(paths[0], contents, 0o600))

	s, stop = b.start(disk.OS{}, nil, settings)
	defer stop()
	failures := 0
	require.Eventually(t, func() bool {
		recent, err := s.Recent(t.Context(), "t")
		require.NoError(t, err)
		defer recent.Release()
		reader, _ := s.Table("t")
		finder, ok := reader.Finder()
		if !ok {
			return false
		}
		defer finder.Close()
		found := 0
		for i := range 100 {
			key, _ := numbered(i)
			if finder.Find(key) != 0 {
				found++
			}
		}
		if finder.Err() != nil {
			failures++
		}
		return found == 100
	}, 30*time.Second, 10*time.Millisecond)
	require.Equal(t, 1, failures)
}

func TestADamagedSecondTableOfATopicIsReported(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "t")
	dir, inDir := b.storeTable()
	copyDir := copyTable(t, dir, "u")
	_, stop := b.start(disk.OS{}, nil, inDir)
	stop() // which notes the topic of each table
	require.NoError(t, os.WriteFile(filepath.Join(copyDir, "base"), []byte("damaged"), 0o600))

	s, stop := b.start(disk.OS{}, nil, inDir)
	defer stop()
	require.Equal(t, []string{"t", "u"}, s.Known())
	await(t, s, func(status.Table) bool { return s.Statuses()[1].State == status.Paused })
}

// A node removes its copy of a table that has moved only if it knows of that copy.
func TestANodeRemembersACopyThatItsRunnerNeverOpened(t *testing.T) {
	t.Parallel()
	b, lakeDir := newBroker(t, "t"), t.TempDir()
	withLake := func(c *config.Config) { c.LakeURL = lakeDir }
	_, inDir := b.storeTable(withLake)
	for _, settings := range [][]func(*config.Config){{withLake, inDir}, {withLake}} { // the second takes it over
		s, stop := b.start(disk.OS{}, nil, settings...)
		require.NoError(t, s.Roll(t.Context(), "t"))
		stop()
	}

	s, stop := b.start(disk.OS{}, nil, withLake, inDir, func(c *config.Config) { c.ClusterName = "c" })
	defer stop()
	require.Equal(t, []string{"t"}, s.Stored())
	s.Assign(func(string) bool { return true })
	<-s.ConfirmationWanted() // it is about to take the table back
	s.Assign(func(string) bool { return false })
	require.Eventually(t, func() bool { return slices.Contains(s.Stored(), "t") }, 30*time.Second, time.Millisecond)
}
