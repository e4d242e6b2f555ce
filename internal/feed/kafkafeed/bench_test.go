package kafkafeed

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/bench/workload"
)

// BenchmarkCores takes one table from batches that are fetched already to its last commit, on one core and on two.
func BenchmarkCores(b *testing.B) {
	const records = 1_500_000
	w := workload.New(workload.JSON, records, records/5)
	batches, live := pack(b, records, 1000, w.Record), w.Digest(w.Live()).Rows
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var seconds [3]float64
	for b.Loop() {
		for cores := 1; cores <= 2; cores++ {
			runtime.GOMAXPROCS(cores)
			start := time.Now()
			head, err := ingestFetched(b, batches, records)
			seconds[cores] += time.Since(start).Seconds()
			require.NoError(b, err)
			require.Equal(b, live, liveRows(head))
		}
	}
	b.ReportMetric(float64(b.N*records)/seconds[1], "one_core_per_s")
	b.ReportMetric(float64(b.N*records)/seconds[2], "two_cores_per_s")
	b.ReportMetric(seconds[1]/seconds[2], "speedup")
}
