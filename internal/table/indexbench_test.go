package table_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

const benchRows = 10_000_000

// benchTable is a keyed table on the real disk. A customer has 10 of its rows, and a shop 1,000, all far apart.
type benchTable struct {
	*testing.B
	table  *table.Table
	writer *table.Writer
	random *rand.Rand
}

func newBenchTable(b *testing.B) *benchTable {
	store, err := table.OpenStore(disk.OS{}, b.TempDir(), time.Now)
	require.NoError(b, err)
	t := &benchTable{B: b, random: rand.New(rand.NewPCG(1, 1))}
	t.table, err = store.Create("orders", defaults, progressAt(0))
	require.NoError(b, err)
	t.writer, err = t.table.NewWriter(b.Context(), memory.Budgets{})
	require.NoError(b, err)
	b.Cleanup(func() {
		t.writer.Close()
		t.table.Close()
		require.NoError(b, store.Close())
	})
	const commitRows = 250_000
	for first := 0; first < benchRows; first += commitRows {
		t.commit(commitRows, func(i int) int { return first + i })
	}
	t.maintain()
	return t
}

func benchEmail(id int) column.Value {
	return text(fmt.Sprintf("user%d@example.com", id*7919%benchRows))
}

func (t *benchTable) commit(rows int, idOf func(i int) int) {
	newRecord := func(id int) record {
		return upsert(id, named("customer", long(t.random.IntN(benchRows/10))),
			named("shop", long(t.random.IntN(benchRows/1000))), named("email", benchEmail(id)))
	}
	b := column.Batch{Schema: widened(t.writer.Schema(), []record{newRecord(0)}), Ops: make([]schema.Op, rows)}
	builder := column.NewBuilder(b.Schema, rows)
	for i := range rows {
		r := newRecord(idOf(i))
		builder.Set(r.value)
		builder.End(&r.origin, []byte(r.key))
	}
	b.Rows[schema.Upsert] = builder.Finish()
	require.NoError(t, t.writer.Append(t.Context(), b, schema.DecodeSettings{Mode: schema.Keyed}))
	require.NoError(t, t.writer.Commit())
}

func (t *benchTable) update(rows int) {
	t.commit(rows, func(int) int { return t.random.IntN(benchRows) })
}

func (t *benchTable) maintain() {
	for more := true; more; {
		var err error
		more, err = t.table.Maintain(t.Context(), false)
		require.NoError(t, err)
	}
}

func (t *benchTable) setIndex(paths ...string) {
	options := defaults
	options.Index = paths
	t.table.SetOptions(options)
	t.maintain()
}

// processorTime returns how much of the processors' time the process has used, which other processes change little.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for other arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// heapPeak returns a function that gives the most by which the live heap has grown since.
func heapPeak() func() float64 {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before, stop, peak := live(), make(chan bool), make(chan float64)
	go func() {
		for most := before; ; most = max(most, live()) {
			select {
			case <-stop:
				peak <- most - before
				return
			case <-time.After(500 * time.Millisecond):
			}
		}
	}()
	return func() float64 {
		close(stop)
		return <-peak
	}
}

func BenchmarkValueIndex(b *testing.B) {
	t := newBenchTable(b)
	for _, path := range []string{"id", "customer", "shop", "email"} {
		b.Run("build/"+path, func(b *testing.B) {
			peak, began := heapPeak(), processorTime()
			for b.Loop() {
				t.setIndex()
				t.setIndex(path)
			}
			b.ReportMetric((processorTime()-began).Seconds()/float64(b.N), "cpu-s/op")
			var described status.Table
			t.table.DescribeIndexes(&described)
			b.ReportMetric(float64(described.Indexes[0].Bytes)/benchRows, "bytes/row")
			b.ReportMetric(peak()/(1<<20), "peak-heap-MiB")
		})
	}

	// The searches are of a table that is being updated, so that they meet several runs and superseded rows.
	t.setIndex("customer", "shop", "email")
	for _, rows := range []int{1_000_000, 200_000, 40_000, 10_000, 2500, 2500} {
		t.update(rows)
		t.maintain()
	}
	equal := func(v column.Value) table.IndexRange { return table.IndexRange{Equal: v} }
	for _, c := range []struct {
		name, index string
		limit       int
		descending  bool
		pick        func() table.IndexRange
	}{
		{"1 row of text", "email", 0, false, func() table.IndexRange { return equal(benchEmail(t.random.IntN(benchRows))) }},
		{"10 rows", "customer", 0, false, func() table.IndexRange { return equal(long(t.random.IntN(benchRows / 10))) }},
		{"1000 rows", "shop", 0, false, func() table.IndexRange { return equal(long(t.random.IntN(benchRows / 1000))) }},
		{"last 50 of a range", "customer", 50, true, func() table.IndexRange {
			return table.IndexRange{Upper: long(t.random.IntN(benchRows / 10))[0]}
		}},
	} {
		b.Run("find/"+c.name, func(b *testing.B) {
			ranges := make([]table.IndexRange, 1<<15)
			for i := range ranges {
				ranges[i] = c.pick()
			}
			lease := t.table.LeaseHead()
			defer lease.Release()
			var found table.IndexResult
			find := func(i int) {
				q := table.IndexQuery{Index: c.index, Ranges: ranges[i%len(ranges):][:1], Limit: c.limit, Descending: c.descending}
				var err error
				if found, err = lease.FindIndexed(b.Context(), q, found.Seqs[:0]); err != nil {
					b.Fatal(err)
				}
			}
			for i := range ranges { // which maps the files' pages, and checks their sections
				find(i)
			}
			runtime.GC()
			b.ReportAllocs()
			began := processorTime()
			for i := 0; b.Loop(); i++ {
				find(i)
			}
			b.ReportMetric(float64(processorTime()-began)/float64(b.N), "cpu-ns/op")
		})
	}

	// This is all that an index adds to ingest: the keeper's work after each commit, flushes and merges included.
	t.setIndex("customer")
	for _, rows := range []int{100, 2500} {
		b.Run(fmt.Sprintf("follow/commits of %d rows", rows), func(b *testing.B) {
			var spent time.Duration
			for b.Loop() {
				t.update(rows)
				began := processorTime()
				require.NoError(b, t.table.MaintainIndexes(b.Context()))
				spent += processorTime() - began
				t.maintain()
			}
			b.ReportMetric(float64(spent)/float64(b.N*rows), "index-cpu-ns/row")
		})
	}
}
