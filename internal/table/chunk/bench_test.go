package chunk_test

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/bench/workload"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// orders returns rows of 19 columns, in batches as the decoder gives them.
func orders(b *testing.B, n int) (all []column.Rows) {
	decoder, err := decode.New(decode.Options{Compacted: true})
	require.NoError(b, err)
	w := workload.Workload{Seed: 1, Records: n, Keys: n, Columns: 12, Format: workload.JSON}
	state := decode.State{Schema: schema.New()}
	for positions := range slices.Chunk(upTo(n), 4096) {
		records, seqs := make([]column.Record, len(positions)), make([]uint64, len(positions))
		for i, at := range positions {
			records[i] = column.Record{Offset: int64(at), TimestampMillis: 1769860800000 + int64(at/100)}
			records[i].Key, records[i].Value = w.Record(at)
			seqs[i] = seqAt(at)
		}
		result, err := decoder.Decode(b.Context(), state, records, nil)
		require.NoError(b, err)
		state = result.State
		result.Batch.Rows[schema.Upsert].Stamp(schema.Upsert, seqs)
		all = append(all, result.Batch.Rows[schema.Upsert])
	}
	return all
}

func writeOwn(b *testing.B, to io.Writer, all []column.Rows) *chunk.Chunk {
	c, err := chunk.Write(to, schema.Upsert, all[0].Schema, func(yield func(column.Rows, error) bool) {
		for _, rows := range all {
			if !yield(rows, nil) {
				return
			}
		}
	})
	require.NoError(b, err)
	return c
}

// quickSnappy is the compressor that chunks use. The library's own searches harder, and takes longer.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) []byte { return s2.EncodeSnappy(dst[:cap(dst)], src) }

func (q quickSnappy) EncodeLevel(dst, src []byte, _ int) []byte { return q.Encode(dst, src) }

// libraryWriter returns a writer with the library's quickest settings for a file like a chunk: the same compressor,
// the same sizes of pages and row groups, and an index of the pages. Unlike a chunk's writer, it is told
// which columns have few enough values for a dictionary.
func libraryWriter(b *testing.B, all []column.Rows) func(to io.Writer) {
	usual, err := compress.GetCodec(compress.Codecs.Snappy)
	require.NoError(b, err)
	compress.RegisterCodec(compress.Codecs.Snappy, quickSnappy{usual})
	b.Cleanup(func() { compress.RegisterCodec(compress.Codecs.Snappy, usual) })

	settings := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false),
		parquet.WithDataPageSize(56 << 10), parquet.WithMaxRowGroupLength(128 << 10), parquet.WithPageIndexEnabled(true),
	}
	for _, name := range []string{"status", "city", "quantity", "_op"} {
		settings = append(settings, parquet.WithDictionaryFor(name, true))
	}
	layout, properties := all[0].Schema.Arrow(), parquet.NewWriterProperties(settings...)
	return func(to io.Writer) {
		w, err := pqarrow.NewFileWriter(layout, to, properties, pqarrow.DefaultWriterProps())
		require.NoError(b, err)
		for _, rows := range all {
			require.NoError(b, w.WriteBuffered(array.NewRecordBatch(layout, rows.Columns, int64(rows.Len))))
		}
		require.NoError(b, w.Close())
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// sideBySide runs this package's way and the library's in turn, so many times each, and reports their CPU time.
func sideBySide(b *testing.B, times int, own, library func(i int)) {
	var micros [2]float64
	for b.Loop() {
		for side, run := range []func(int){own, library} {
			runtime.GC()
			before := cpuTime(b)
			for i := range times {
				run(i)
			}
			micros[side] += (cpuTime(b) - before).Seconds() * 1e6
		}
	}
	b.ReportMetric(micros[0]/float64(b.N*times), "own_us")
	b.ReportMetric(micros[1]/float64(b.N*times), "library_us")
	b.ReportMetric(micros[1]/micros[0], "speedup")
}

// BenchmarkAgainstLibrary compares chunks' own Parquet code with arrow-go's pqarrow, on one core.
func BenchmarkAgainstLibrary(b *testing.B) {
	const largeRows = 200_000
	onOneCore := func(name string, run func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			run(b)
		})
	}
	write := func(all []column.Rows, times int) func(*testing.B) {
		return func(b *testing.B) {
			var own, library bytes.Buffer
			writeLibrary := libraryWriter(b, all)
			sideBySide(b, times, func(int) {
				own.Reset()
				writeOwn(b, &own, all)
			}, func(int) {
				library.Reset()
				writeLibrary(&library)
			})
			b.ReportMetric(float64(own.Len()), "own_bytes")
			b.ReportMetric(float64(library.Len()), "library_bytes")
		}
	}
	large := orders(b, largeRows)
	onOneCore("write-large", write(large, 3))
	onOneCore("write-3-rows", write(orders(b, 3), 500))

	var own, library bytes.Buffer
	c := writeOwn(b, &own, large)
	libraryWriter(b, large)(&library)
	onOneCore("read-all", func(b *testing.B) {
		sideBySide(b, 3, func(int) {
			count := 0
			for rows, err := range c.Read(bytes.NewReader(own.Bytes()), nil, c.Seqs) {
				require.NoError(b, err)
				count += rows.Len
			}
			require.Equal(b, largeRows, count)
		}, func(int) {
			records, count := openByLibrary(b, library.Bytes(), 8<<10), 0
			defer records.Release()
			for records.Next() {
				count += int(records.RecordBatch().NumRows())
			}
			require.Equal(b, largeRows, count)
		})
	})
	onOneCore("read-one-row", func(b *testing.B) {
		position := func(i int) int { return (i + 1) * 7919 % largeRows }
		sideBySide(b, 50, func(i int) {
			for rows, err := range c.Read(bytes.NewReader(own.Bytes()), nil, seqsAt([]int{position(i)})) {
				require.NoError(b, err)
				require.Equal(b, position(i), positionOf(rows.Seqs()[0]))
			}
		}, func(i int) {
			records := openByLibrary(b, library.Bytes(), 1)
			defer records.Release()
			require.NoError(b, records.SeekToRow(int64(position(i))))
			require.True(b, records.Next())
			require.EqualValues(b, position(i), records.RecordBatch().Column(0).(*array.Int64).Value(0))
		})
	})
}

// openByLibrary returns a reader of every column, in batches of so many rows.
func openByLibrary(b *testing.B, stored []byte, batchRows int64) pqarrow.RecordReader {
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true // or it reads each column of the row group whole
	opened, err := file.NewParquetReader(bytes.NewReader(stored), file.WithReadProps(properties))
	require.NoError(b, err)
	batches := pqarrow.ArrowReadProperties{BatchSize: batchRows}
	reader, err := pqarrow.NewFileReader(opened, batches, memory.DefaultAllocator)
	require.NoError(b, err)
	records, err := reader.GetRecordReader(b.Context(), nil, nil)
	require.NoError(b, err)
	return records
}
