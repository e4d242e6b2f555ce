package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazil-io/frazil/internal/column"
)

const (
	// bufferBytes is shared by the columns that are read, whatever the size of the file's row groups.
	bufferBytes    = 8 << 20
	minBufferBytes = 16 << 10
)

// run is consecutive rows of a file.
type run struct {
	// position is that of the first row in its file.
	position int64
	// rows last until the next run is asked for.
	rows []column.Value
}

// readFile yields a file's rows from a position on, as structs of the projection's fields.
func (s *storage) readFile(ctx context.Context, f *file, p *projection, from int64) iter.Seq2[run, error] {
	return func(yield func(run, error) bool) {
		r := fileReader{projection: p, from: from, yield: yield}
		if err := r.read(ctx, s, f); err != nil && !errors.Is(err, errStopped) {
			yield(run{}, fmt.Errorf("read %s: %w", f.path, err))
		}
	}
}

var errStopped = errors.New("no more rows are wanted")

// fileReader reads one Parquet file.
type fileReader struct {
	projection *projection
	from       int64
	yield      func(run, error) bool

	// position is that of the next row.
	position int64
	// isYielding is set while the caller has the rows.
	isYielding bool
	nodes      column.Value
	rows       []column.Value
}

func (r *fileReader) read(ctx context.Context, s *storage, f *file) (err error) {
	defer func() {
		if !r.isYielding { // The library panics at some kinds of damage.
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it is not valid Parquet: %v", cause)
			}
		}
	}()
	opened, err := s.open(ctx, f.path, f.bytes)
	if err != nil {
		return err
	}
	defer opened.Close()
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true
	stored, err := parquetfile.NewParquetReader(opened, parquetfile.WithReadProps(properties))
	if err != nil {
		return err
	}
	if stored.NumRows() != f.rows {
		return fmt.Errorf("it has %d rows, but its manifest says %d", stored.NumRows(), f.rows)
	}
	// The table says what the types are. An Arrow schema in the footer would only add other forms
	// of them, and the library allocates whatever a damaged one asks for.
	stored.MetaData().FileMetaData.KeyValueMetadata = nil
	reader, err := pqarrow.NewFileReader(stored, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	leaves, err := r.projection.leavesIn(stored.MetaData().Schema)
	if err != nil {
		return err
	}
	properties.BufferSize = int64(max(bufferBytes/len(leaves), minBufferBytes))
	for index := range stored.NumRowGroups() {
		group := stored.RowGroup(index)
		end := r.position + group.NumRows()
		if end > max(r.from, r.position) {
			reader.Props.BatchSize = rowsPerBatch(group, leaves, len(r.projection.fields))
			if err := r.readGroup(ctx, reader, index, leaves); err != nil {
				return err
			}
			if r.position != end {
				return fmt.Errorf("row group %d ends early: %w", index, io.ErrUnexpectedEOF)
			}
		}
		r.position = end
	}
	return nil
}

func (r *fileReader) readGroup(ctx context.Context, reader *pqarrow.FileReader, index int, leaves []int) error {
	batches, err := reader.GetRecordReader(ctx, leaves, []int{index})
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := array.RecordToStructArray(batches.RecordBatch())
		err := r.yieldRows(rows)
		rows.Release()
		if err != nil {
			return err
		}
	}
	if err := batches.Err(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (r *fileReader) yieldRows(batch *array.Struct) error {
	first := max(r.from, r.position)
	skipped := int(first - r.position)
	r.position += int64(batch.Len())
	if skipped >= batch.Len() {
		return nil
	}
	appendRow, err := r.projection.compile(batch)
	if err != nil {
		return err
	}
	r.nodes, r.rows = r.nodes[:0], r.rows[:0]
	for i := skipped; i < batch.Len(); i++ {
		r.nodes = appendRow(r.nodes, i)
	}
	if r.projection.failure != nil {
		return r.projection.failure
	}
	for at := 0; at < len(r.nodes); at += len(r.nodes.At(at)) {
		r.rows = append(r.rows, r.nodes.At(at))
	}
	r.isYielding = true
	wantsMore := r.yield(run{position: first, rows: r.rows}, nil)
	r.isYielding = false
	if !wantsMore {
		return errStopped
	}
	return nil
}
