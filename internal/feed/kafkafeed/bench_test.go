package kafkafeed

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/bench/workload"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// pack returns records as a broker sends them: in batches of so many, compressed with LZ4.
func pack(tb testing.TB, records, perBatch int, record func(i int) (key, value []byte)) (batches [][]byte) {
	const lz4Codec, checkedFrom = 3, 21
	compressor := lz4.NewWriter(nil)
	for first := 0; first < records; first += perBatch {
		var compressed bytes.Buffer
		var plain, body []byte
		n := min(perBatch, records-first)
		for i := range n {
			r := kmsg.Record{OffsetDelta: int32(i)}
			r.Key, r.Value = record(first + i)
			body = r.AppendTo(body[:0])[1:] // without its length of 0
			plain = append(binary.AppendVarint(plain, int64(len(body))), body...)
		}
		compressor.Reset(&compressed)
		_, err := compressor.Write(plain)
		require.NoError(tb, err)
		require.NoError(tb, compressor.Close())
		batch := (&kmsg.RecordBatch{
			FirstOffset: int64(first), Magic: 2, Attributes: lz4Codec, LastOffsetDelta: int32(n - 1),
			FirstTimestamp: int64(first), ProducerID: -1, NumRecords: int32(n), Records: compressed.Bytes(),
		}).AppendTo(nil)
		binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
		binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
		batches = append(batches, batch)
	}
	return batches
}

// fullSink commits as a runner does while no reader is waiting.
type fullSink struct {
	feed.Sink
	writer *table.Writer
}

func (s fullSink) RecordEndOffset(int, int64) {}

func (s fullSink) CommitIfFull() error {
	if s.writer.BufferBytes() < 16<<20 {
		return nil
	}
	return s.writer.Commit()
}

type namedTable struct{ feed.Table }

func (namedTable) Name() string { return "t" }

// ingestFetched takes batches into a new keyed table, up to the offset end or the stream's error.
func ingestFetched(tb testing.TB, batches [][]byte, end int) (*table.Snapshot, error) {
	budgets := memory.Divide(2<<30, tb.TempDir())
	store, err := table.OpenStore(disk.OS{}, tb.TempDir(), time.Now)
	require.NoError(tb, err)
	defer store.Close()
	options := table.Options{History: time.Hour, LogRetention: time.Hour, MaxSnapshots: 1000}
	into, err := store.Create("t", options, table.Progress{Source: "t", Positions: make([]table.Position, 1)})
	require.NoError(tb, err)
	writer, err := into.NewWriter(tb.Context(), budgets)
	require.NoError(tb, err)
	defer writer.Close()
	decoder, err := decode.New(decode.Options{Compacted: true})
	require.NoError(tb, err)
	client, err := kafka.New(kafka.Options{Brokers: []string{"127.0.0.1:1"}, FetchBudgetBytes: 1 << 30, MaxRecordBytes: 8 << 20})
	require.NoError(tb, err)
	defer client.Close()
	stream := client.StreamOf("t", batches)
	defer stream.Close()

	in := ingest{binding: &binding{table: namedTable{}}, decoder: decoder, sink: fullSink{writer: writer}, writer: writer}
	budget := newRunBudget(budgets.Decoding)
	queue := newDecodeQueue(tb.Context(), budget, stream, decoder, slog.New(slog.DiscardHandler))
	for writer.Progress.Positions[0].Offset < int64(end) && queue.failure() == nil {
		select {
		case <-queue.fetched():
			queue.push(in.decodeState())
		case <-queue.decoded():
			require.NoError(tb, in.accept(tb.Context(), queue.first()))
			queue.pop(in.decodeState())
			require.NoError(tb, in.sink.CommitIfFull())
		}
	}
	queue.close()
	require.Zero(tb, budget.used.Load())
	require.NoError(tb, writer.Commit())
	return into.Head(), queue.failure()
}

func liveRows(s *table.Snapshot) int64 {
	return s.Totals[table.Live].Rows - s.Totals[table.Live].Superseded
}

// The stream expects each batch to expand as the last did, so a batch of large records overflows its run.
func TestRunsStayInOrderWhenABatchOverflowsOrIsDamaged(t *testing.T) {
	const records, perBatch = 24_000, 500
	w := workload.New(workload.JSON, records, records/5)
	batches := pack(t, records, perBatch, func(i int) (key, value []byte) {
		key, value = w.Record(i)
		if i/perBatch%16 == 15 && value != nil {
			value = append(value, strings.Repeat(" ", 6000)...)
		}
		return key, value
	})
	head, err := ingestFetched(t, batches, records)
	require.NoError(t, err)
	require.EqualValues(t, records, head.Totals[table.Log].Rows)
	require.Equal(t, w.Digest(w.Live()).Rows, liveRows(head))

	batches[22] = slices.Clone(batches[22])
	batches[22][100]++
	head, err = ingestFetched(t, batches, records)
	require.ErrorContains(t, err, "checksum")
	require.EqualValues(t, 22*perBatch, head.Totals[table.Log].Rows)
	require.EqualValues(t, 22*perBatch, head.Progress.Positions[0].Offset)
}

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
