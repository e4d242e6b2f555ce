package kafkafeed

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"log/slog"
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
	"github.com/frazil-io/frazil/internal/schema"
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

// streamOf returns a stream of the batches. Its client never connects.
func streamOf(tb testing.TB, batches [][]byte) (_ *kafka.Stream, closeStream func()) {
	options := kafka.Options{Brokers: []string{"127.0.0.1:1"}, FetchBudgetBytes: 1 << 30, MaxRecordBytes: 8 << 20}
	client, err := kafka.New(options)
	require.NoError(tb, err)
	stream := client.StreamOf("t", batches)
	return stream, func() {
		stream.Close()
		client.Close()
	}
}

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
	stream, closeStream := streamOf(tb, batches)
	defer closeStream()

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

const perBatch = 500

// overflowingBatches has large records in every 16th batch. The stream expects each batch to expand
// as the last did, so such a batch overflows its run.
func overflowingBatches(t *testing.T, w workload.Workload) [][]byte {
	return pack(t, w.Records, perBatch, func(i int) (key, value []byte) {
		key, value = w.Record(i)
		if i/perBatch%16 == 15 && value != nil {
			value = append(value, strings.Repeat(" ", 6000)...)
		}
		return key, value
	})
}

func TestRunsStayInOrderWhenABatchOverflowsOrIsDamaged(t *testing.T) {
	const records = 24_000
	w := workload.New(workload.JSON, records, records/5)
	batches := overflowingBatches(t, w)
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

// The later runs may be what fills the budget, and they cannot be accepted before the rest of the batch.
func TestTheRestOfABatchDoesNotWaitForRoomWhileLaterRunsAreHeld(t *testing.T) {
	const records = 14_000
	stream, closeStream := streamOf(t, overflowingBatches(t, workload.New(workload.JSON, records, records)))
	defer closeStream()
	decoder, err := decode.New(decode.Options{})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	budget, state := newRunBudget(kafka.RunBytes), decode.State{Schema: schema.New()}
	queue := newDecodeQueue(ctx, budget, stream, decoder, slog.New(slog.DiscardHandler))
	defer queue.close()

	pushed, popped, read := 0, 0, 0
	for queue.push(state) {
		pushed++
	}
	budget.used.Add(budget.size)
	for ; queue.decoded() != nil; popped++ {
		<-queue.decoded()
		read += len(queue.first().run.Records)
		queue.pop(state)
	}
	require.NoError(t, queue.failure())
	require.Equal(t, records, read)
	require.Greater(t, popped, pushed, "no batch has overflowed")
}

func TestATableThatGivesWayTakesNoneOfTheBudgetBetweenItsTurns(t *testing.T) {
	const records = 14_000
	stream, closeStream := streamOf(t, pack(t, records, perBatch, workload.New(workload.JSON, records, records).Record))
	defer closeStream()
	decoder, err := decode.New(decode.Options{})
	require.NoError(t, err)
	budget, state := newRunBudget(64*kafka.RunBytes), decode.State{Schema: schema.New()}
	budget.aheadBytes = budget.size / 2 // however few cores there are
	queue := newDecodeQueue(t.Context(), budget, stream, decoder, slog.New(slog.DiscardHandler))
	defer queue.close()
	runsAt := func(pace feed.Pace) int {
		queue.setPace(pace)
		for queue.fetched() != nil && queue.push(state) {
			<-queue.decoded()
		}
		return len(queue.runs)
	}
	require.Zero(t, runsAt(feed.Hold))
	require.Zero(t, budget.used.Load())
	require.Equal(t, 1, runsAt(feed.OneBatch))
	require.Greater(t, runsAt(feed.FullSpeed), 1)
}
