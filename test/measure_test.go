package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/feed/icebergfeed/sourcetest"
	"github.com/frazil-io/frazil/internal/status"
)

// These tests take the figures in docs/performance.md.
func skipUnlessMeasuring(t *testing.T) {
	if os.Getenv("FRAZIL_MEASURE") == "" {
		t.Skip("set FRAZIL_MEASURE=1")
	}
}

// measureUntilLive logs the time until table t is live, and the peaks of the gateway's memory and disk meanwhile.
func (g *gateway) measureUntilLive(what string) {
	began, peakMiB := time.Now(), map[string]int64{}
	for g.status("t").State != status.Live {
		report, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.process.Process.Pid))
		require.NoError(g.t, err)
		for _, found := range regexp.MustCompile(`(VmRSS|RssAnon):\s+(\d+)`).FindAllStringSubmatch(string(report), -1) {
			kib, _ := strconv.ParseInt(found[2], 10, 64)
			peakMiB[found[1]] = max(peakMiB[found[1]], kib>>10)
		}
		_, size := filesUnder(g.path("data"))
		peakMiB["disk"] = max(peakMiB["disk"], size>>20)
		peakMiB["chunks"] = max(peakMiB["chunks"], sizeOfAll(g.path("data", "tables", "t", "*.parquet"))>>20)
		require.Less(g.t, time.Since(began), 10*time.Minute, g.status("t").Message)
		time.Sleep(50 * time.Millisecond)
	}
	g.t.Logf("%s took %v. The peaks, in MiB, were %v", what, time.Since(began), peakMiB)
}

func sizeOfAll(pattern string) (bytes int64) {
	paths, _ := filepath.Glob(pattern) // the pattern is valid
	for _, path := range paths {
		_, size := filesUnder(path)
		bytes += size
	}
	return bytes
}

// largeImport returns a broker with the topic t, and the setting with which it starts from a table of that many rows.
func largeImport(t *testing.T, rows, deleted int) (*broker, string) {
	old := sourcetest.Large(t, rows, deleted)
	_, size := filesUnder(old.Location())
	t.Logf("The old table has %d MB of files", size/1e6)
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", fmt.Sprintf(`{"id":%d}`, rows-1), fmt.Sprintf(`{"id":%d,"status":"paid"}`, rows-1)))
	return b, startFrom(old)
}

func TestMeasureAnImport(t *testing.T) {
	skipUnlessMeasuring(t)
	const rows, deleted = 5_000_000, 2_000_000
	b, start := largeImport(t, rows, deleted)
	g := newGateway(t, b, "memory_limit: 256MiB\n"+tableEntries("t", start))
	g.measureUntilLive("The import")
	require.EqualValues(t, rows-deleted, g.status("t").Rows)
}

func TestMeasureARebuildFromStoredRows(t *testing.T) {
	skipUnlessMeasuring(t)
	const rows, config = 10_000_000, "memory_limit: 256MiB\ncache_size: 256MiB\nmask_key: 0123456789abcdef\n"
	b, start := largeImport(t, rows, 1)
	g := newGateway(t, b, config+tableEntries("t", start), newLake(t).flag())
	g.measureUntilLive("The import")
	g.mustRun("roll", "t")
	var settings []string
	for _, change := range []string{"columns: {total: string}", "key: [id, status]", "mask: {customer: hash}"} {
		settings = append(settings, change)
		g.restartWith(config + tableEntries("t", strings.Join(settings, ", "))) // so that each has its own peaks
		g.await("t", status.Settings)
		_, size := filesUnder(g.path("data"))
		t.Logf("The table has %d MiB, and the data directory %d MiB", g.status("t").Bytes>>20, size>>20)
		done := make(chan string, 1)
		go func() {
			out, _ := g.run("rebuild", "t", "--from", "stored", "--force")
			done <- out
		}()
		g.measureUntilLive(change)
		t.Log(<-done)
		require.EqualValues(t, rows-1, g.status("t").Rows)
	}
}
