package gateway

import (
	"bytes"
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/frazil-io/frazil/bench/workload"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table"
)

const benchRecords, benchKeys = 2_000_000, 400_000

// BenchmarkIngest takes keyed records of 12 columns from fetch to commit, with
// compaction beside it. The CPU time includes the broker, which runs in this process.
func BenchmarkIngest(b *testing.B) {
	for _, format := range []workload.Format{workload.JSON, workload.Avro, workload.Debezium} {
		b.Run(string(format), func(b *testing.B) {
			w := workload.New(format, benchRecords, benchKeys)
			measure(b, w, w.Record)
		})
	}
	// Every update has a placeholder, and so needs its key's previous row.
	b.Run("toast", func(b *testing.B) {
		w := workload.Workload{Seed: 1, Records: benchRecords / 4, Keys: benchKeys / 4, Columns: 12, Format: workload.Debezium}
		measure(b, w, func(i int) (key, value []byte) {
			key, value = w.Record(i)
			if i >= w.Keys {
				before, note, _ := bytes.Cut(value, []byte(`"note":"`))
				_, after, _ := bytes.Cut(note, []byte(`"`))
				value = fmt.Appendf(nil, `%s"note":"__debezium_unavailable_value"%s`, before, after)
			}
			return key, value
		})
	})
}

func measure(b *testing.B, w workload.Workload, record func(int) (key, value []byte)) {
	schemas := srfake.New()
	defer schemas.Close()
	key, value := w.AvroSchemas()
	schemas.SeedSchema("t-key", 1, workload.KeySchemaID, sr.Schema{Schema: key})
	schemas.SeedSchema("t-value", 1, workload.ValueSchemaID, sr.Schema{Schema: value})
	registry, err := confluent.New(confluent.Options{URL: schemas.URL()})
	require.NoError(b, err)
	broker := newBroker(b, "t")
	broker.produce("t", 0, w.Records, record)
	live := w.Digest(w.Live()).Rows

	before := cpuTime(b)
	for b.Loop() {
		s, stop := broker.start(disk.OS{}, registry)
		loaded, err := s.Load(b.Context(), "t")
		stop()
		require.NoError(b, err)
		totals := loaded.Snapshot.Totals[table.Live]
		require.Equal(b, live, totals.Rows-totals.Superseded)
		require.Zero(b, loaded.Snapshot.Progress.Unavailable)
	}
	b.ReportMetric(float64(b.N*w.Records)/(cpuTime(b)-before).Seconds(), "records/cpu-s")
}

// BenchmarkSparseFields compares records of 30 bytes whose field has one of 1,900 names with records that
// always use the same name. The CPU time includes compaction and the broker.
func BenchmarkSparseFields(b *testing.B) {
	const records, names = 2_000_000, 1900
	var seconds [2]float64
	var brokers [2]*broker
	for side, spread := range []int{1, names} {
		brokers[side] = newBroker(b, "t")
		brokers[side].produce("t", 0, records, func(i int) (key, value []byte) {
			return strconv.AppendInt(nil, int64(i), 10), fmt.Appendf(nil, `{"id":%7d,"f_%04d":%6d}`, i, i*7919%spread, i%999_983)
		})
	}
	for b.Loop() {
		for side, broker := range brokers {
			before := cpuTime(b)
			s, stop := broker.start(disk.OS{}, nil)
			loaded, err := s.Load(b.Context(), "t")
			require.NoError(b, err)
			loaded.Release()
			waitUntilIdle(b)
			stop()
			seconds[side] += (cpuTime(b) - before).Seconds()
			require.EqualValues(b, records, loaded.Snapshot.Totals[table.Live].Rows)
		}
	}
	b.ReportMetric(float64(b.N*records)/seconds[0], "plain_per_cpu_s")
	b.ReportMetric(float64(b.N*records)/seconds[1], "sparse_per_cpu_s")
	b.ReportMetric(seconds[1]/seconds[0], "cpu_ratio")
}

// waitUntilIdle returns once compaction has ended. It rests for up to half a second between its rounds.
func waitUntilIdle(b *testing.B) {
	for before := time.Duration(0); cpuTime(b)-before > 30*time.Millisecond; time.Sleep(600 * time.Millisecond) {
		before = cpuTime(b)
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
