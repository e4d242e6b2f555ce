package catalog

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/iceberg"
)

// asOf picks a snapshot as DuckDB does, or gives zero where DuckDB fails.
func asOf(log []iceberg.LogEntry, millis int64) (snapshot uint64) {
	for _, e := range log {
		if e.Millis <= millis {
			snapshot = e.Snapshot
		}
	}
	return snapshot
}

func TestBackdate(t *testing.T) {
	arrived := time.UnixMilli(1_000_000)
	now := arrived.UnixMilli()
	since, recent := now-transactionAge.Milliseconds(), now-statementAge.Milliseconds()
	for name, times := range map[string][]int64{
		"a table that the request made": {now + 5},
		"a quiet table":                 {since - 900, since - 1},
		"a commit for the request":      {since - 900, now + 5},
		"a busy table":                  {since - 9, since, since + 1, since + 7, recent - 1, recent, now - 1, now, now + 2, now + 5},
	} {
		t.Run(name, func(t *testing.T) {
			var log []iceberg.LogEntry
			for i, millis := range times {
				log = append(log, iceberg.LogEntry{Snapshot: uint64(i + 1), Millis: millis})
			}
			got, current := backdate(log, arrived), uint64(len(log))
			for i := 1; i < len(got); i++ {
				require.Less(t, got[i-1].Millis, got[i].Millis, "DuckDB sorts the log, and not stably")
			}

			for millis := since - 1000; millis < now+10; millis++ {
				want := current
				if millis < since || millis < recent && slices.Contains(times, millis) {
					want = asOf(log, millis)
				}
				if have := asOf(got, millis); have != want {
					t.Fatalf("%d ms before the request gives snapshot %d, want %d", now-millis, have, want)
				}
			}
		})
	}
}
