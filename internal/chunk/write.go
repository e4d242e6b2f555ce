package chunk

import (
	"bufio"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

const (
	// A row group is encoded in memory, so these bound what a write holds.
	groupRows  = 128 << 10
	groupBytes = 32 << 20
	// pageBytes is the least that must be decoded to read one value.
	pageBytes = 64 << 10
)

// Write encodes rows as one file under s, casting those of earlier schemas.
// The rows must be complete and in seq order. It returns nil if there are none.
func Write(file io.Writer, op schema.Op, s *schema.Schema, rows iter.Seq2[column.Rows, error]) (*Chunk, error) {
	w := writer{chunk: &Chunk{Op: op, Schema: s}, nan: map[int]bool{}}
	w.sink = sink{file: bufio.NewWriterSize(file, pageBytes), chunk: w.chunk}
	for r, err := range rows {
		if err == nil && r.Len > 0 {
			err = w.write(r)
		}
		if err != nil {
			return nil, err
		}
	}
	if w.parquet == nil {
		return nil, nil
	}
	return w.chunk, w.close()
}

type writer struct {
	chunk   *Chunk
	layout  *arrow.Schema
	sink    sink
	parquet *pqarrow.FileWriter
	seqs    []uint64
	nan     map[int]bool // the ids of the fields that hold a NaN
	grouped int          // bytes in the open row group
}

func (w *writer) write(rows column.Rows) error {
	s := w.chunk.Schema
	rows, err := rows.Cast(s)
	if err != nil {
		return err
	}
	if w.parquet == nil {
		w.layout = s.Arrow()
		w.parquet, err = pqarrow.NewFileWriter(w.layout, &w.sink, properties(rows), pqarrow.DefaultWriterProps())
	} else if w.grouped >= groupBytes {
		w.grouped, err = 0, w.parquet.NewBufferedRowGroupChecked()
	}
	if err != nil {
		return err
	}
	for _, seq := range rows.Seqs() {
		w.seqs = append(w.seqs, uint64(seq))
	}
	findNaN(s.Fields, rows.Columns, w.nan)
	w.grouped += rows.Bytes()
	if err := w.parquet.WriteBuffered(rows.Record(w.layout)); err != nil {
		return err
	}
	return w.sink.err
}

func (w *writer) close() error {
	footer, err := w.finish()
	if err != nil {
		return err
	}
	w.chunk.Seqs, w.chunk.Rows = SeqsOf(w.seqs), int64(len(w.seqs))
	if w.chunk.Stats, err = stats(w.chunk.Schema, footer, w.nan); err != nil {
		return err
	}
	return w.sink.file.Flush()
}

// finish ends the file. It holds back the last bytes, because the Parquet writer
// shows its footer only after writing it, and the footer may need mending.
func (w *writer) finish() (*metadata.FileMetaData, error) {
	w.sink.holding = true
	if err := w.parquet.Close(); err != nil {
		return nil, err
	}
	footer, err := w.parquet.FileMetadata()
	if err != nil {
		return nil, err
	}
	tail := w.sink.held
	if dropLoneBounds(footer) {
		mended, err := footer.Serialize(context.Background())
		if err != nil {
			return nil, err
		}
		// A file ends with its footer, the footer's length, and four magic bytes.
		end := len(tail) - 8
		start := end - int(binary.LittleEndian.Uint32(tail[end:]))
		tail = slices.Concat(tail[:start], binary.LittleEndian.AppendUint32(mended, uint32(len(mended))), tail[end+4:])
	}
	w.sink.pass(tail)
	return footer, nil
}

// properties suits the encodings to a sample of the rows. Only PLAIN and
// dictionaries are used, because every engine reads those.
func properties(sample column.Rows) *parquet.WriterProperties {
	// A page can end only after a batch of values, so large rows need short batches.
	batch := min(max(4*pageBytes*sample.Len/max(sample.Bytes(), 1), 8), 1024)
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithDictionaryDefault(false),
		parquet.WithDataPageSize(pageBytes),
		parquet.WithBatchSize(int64(batch)),
		parquet.WithMaxRowGroupLength(groupRows),
		parquet.WithStoreDecimalAsInteger(true),
		parquet.WithPageIndexEnabled(true),
	}
	for i, f := range sample.Schema.Layout() {
		if strings, ok := sample.Columns[i].(*array.String); ok && repetitive(strings) {
			options = append(options, parquet.WithDictionaryPath(parquet.ColumnPath{f.Name}, true))
		}
	}
	return parquet.NewWriterProperties(options...)
}

// repetitive reports whether a dictionary is likely to pay. One on a column of
// distinct values costs three times as much to write.
func repetitive(strings *array.String) bool {
	n := min(strings.Len(), 256)
	distinct := map[string]bool{}
	for i := 0; i < n && len(distinct)*4 <= n; i++ {
		distinct[strings.Value(i)] = true
	}
	return len(distinct)*4 <= n
}

// sink measures the file on its way out. It keeps the first error to itself,
// because the Parquet writer panics on some and unwraps others.
type sink struct {
	file  *bufio.Writer
	chunk *Chunk
	err   error
	// While holding, bytes gather in held.
	holding bool
	held    []byte
}

func (s *sink) Write(p []byte) (int, error) {
	if s.holding {
		s.held = append(s.held, p...)
	} else {
		s.pass(p)
	}
	return len(p), nil
}

func (s *sink) pass(p []byte) {
	s.chunk.Bytes += int64(len(p))
	s.chunk.Checksum = crc32.Update(s.chunk.Checksum, castagnoli, p)
	_, s.err = s.file.Write(p) // bufio repeats its first error
}
