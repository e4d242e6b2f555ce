package gateway

import (
	"bytes"
	"fmt"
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

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
