package valueindex

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/system/disk"
)

var everything = Query{Ranges: []Range{{}}}

// appendFile adds a file with so many entries.
func appendFile(t *testing.T, x *Index, count int) {
	v := x.Hold()
	first := v.End()
	v.Release()
	entries := make([]Position, count)
	for i := range entries {
		entries[i] = Position{fmt.Appendf(nil, "\x01%d\x00\x01", i), first + uint64(i)}
	}
	appendRun(t, x, entries, true)
}

func requireEntries(t *testing.T, x *Index, want int) {
	found, err := search(x, everything, nil, want+1)
	require.NoError(t, err)
	require.Len(t, found, want)
}

// requireMappings checks how many files of the directory are mapped, on a system that lists them.
func requireMappings(t *testing.T, dir string, want int) {
	t.Helper()
	if runtime.GOOS == "linux" {
		mappings, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		require.Equal(t, want, strings.Count(string(mappings), dir))
	}
}

func TestAFaultUnderAMappedFileIsDamage(t *testing.T) {
	x := newTestIndex(t.TempDir())
	defer x.Close(false)
	appendFile(t, x, 5000)
	requireEntries(t, x, 5000)
	v := x.Hold()
	defer v.Release()
	require.NoError(t, os.Truncate(v.Runs[0].Path(), 0))
	_, err := search(x, everything, nil, 1)
	require.ErrorIs(t, err, ErrDamaged)
	require.True(t, v.Runs[0].IsDamaged())
}

// A node of a cluster opens each table only to read its header, and then lets go of it.
func TestOnlyASearchMapsFilesAndOnlySoMany(t *testing.T) {
	dir := t.TempDir()
	x := newTestIndex(dir)
	for range 3 {
		appendFile(t, x, 10)
	}
	x.Close(true)
	names, err := disk.OS{}.List(dir)
	require.NoError(t, err)
	x = newTestIndex(dir)
	x.Load(names, 0)
	requireMappings(t, dir, 0)

	x.config.Limits.mappings.Store(maxMappings - 2)
	for range 2 {
		requireEntries(t, x, 30)
		requireMappings(t, dir, 2)
	}
	x.Close(false)
	requireMappings(t, dir, 0)
	require.EqualValues(t, maxMappings-2, x.config.Limits.mappings.Load())
}
