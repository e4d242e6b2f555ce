package chunk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Pick chooses the columns to read. A nil Pick chooses all.
type Pick func(schema.Field) bool

const (
	scanRows  = 8 << 10
	scanBytes = 4 << 20
)

// Scan yields the chunk's rows in order, less those whose seqs are in dead.
// It always reads _seq.
func (c *Chunk) Scan(f parquet.ReaderAtSeeker, pick Pick, dead Seqs) iter.Seq2[column.Rows, error] {
	return func(yield func(column.Rows, error) bool) {
		r, err := c.open(f, pick, scanBytes)
		for read := int64(0); err == nil && read < c.Rows; {
			var rows column.Rows
			if rows, err = r.next(); err == nil {
				read += int64(rows.Len)
				if !yield(without(rows, dead), nil) {
					return
				}
			}
		}
		if err != nil {
			yield(column.Rows{}, err)
		}
	}
}

func without(rows column.Rows, dead Seqs) column.Rows {
	if dead.IsZero() {
		return rows
	}
	keep := make([]int, 0, rows.Len)
	for i, seq := range rows.Seqs() {
		if !dead.Contains(uint64(seq)) {
			keep = append(keep, i)
		}
	}
	return rows.Take(keep)
}

// Fetch calls found with the place of each wanted row, in seq order. It decodes
// only the pages that hold them, or their row groups if it reads a list or a map.
func (c *Chunk) Fetch(f parquet.ReaderAtSeeker, pick Pick, wanted Seqs, found func(rows column.Rows, i int)) error {
	r, err := c.open(f, pick, pageBytes)
	if err != nil {
		return err
	}
	var (
		rows  column.Rows
		start int64 // the position of rows
	)
	for _, p := range c.Seqs.Positions(wanted) {
		position := int64(p)
		for position >= start+int64(rows.Len) {
			start += int64(rows.Len)
			if landing := r.landing(position); landing >= start+2*r.batch {
				start = landing
				if err := r.seek(start); err != nil {
					return err
				}
			}
			if rows, err = r.next(); err != nil {
				return err
			}
		}
		found(rows, int(position-start))
	}
	return nil
}

type reader struct {
	file    *watched
	footer  *metadata.FileMetaData
	schema  *schema.Schema
	places  []int // where each column that is read stands in the layout
	repeats bool  // whether any of them holds a list or a map
	batch   int64
	records pqarrow.RecordReader
}

// open returns a reader of batches of about batchBytes.
func (c *Chunk) open(f parquet.ReaderAtSeeker, pick Pick, batchBytes int64) (r *reader, err error) {
	r = &reader{file: &watched{ReaderAtSeeker: f}, schema: c.Schema}
	defer r.file.explain(&err)
	props := parquet.NewReaderProperties(memory.DefaultAllocator)
	props.BufferedStreamEnabled = true // or a seek reads the column from its start
	source, err := file.NewParquetReader(r.file, file.WithReadProps(props))
	if err != nil {
		return nil, err
	}
	r.footer = source.MetaData()
	leaves := r.choose(pick)
	// Dictionaries hide a row's size, so count each value as eight bytes at least.
	group, rowBytes := r.footer.RowGroup(0), int64(0)
	for _, leaf := range leaves {
		stored, err := group.ColumnChunk(leaf)
		if err != nil {
			return nil, err
		}
		rowBytes += max(stored.TotalUncompressedSize()/group.NumRows(), 8)
		r.repeats = r.repeats || r.footer.Schema.Column(leaf).MaxRepetitionLevel() > 0
	}
	r.batch = min(max(batchBytes/rowBytes, 1), scanRows)
	table, err := pqarrow.NewFileReader(source, pqarrow.ArrowReadProperties{BatchSize: r.batch}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	r.records, err = table.GetRecordReader(context.Background(), leaves, nil)
	return r, err
}

// choose notes the places of the picked columns, and returns their leaves.
func (r *reader) choose(pick Pick) (leaves []int) {
	leaf := 0
	for place, field := range r.schema.Layout() {
		end := leaf + field.Type.Columns()
		if pick == nil || field.ID == schema.SeqID || pick(field) {
			r.places = append(r.places, place)
			for ; leaf < end; leaf++ {
				leaves = append(leaves, leaf)
			}
		}
		leaf = end
	}
	return leaves
}

// landing returns the last row up to position that the reader can seek to.
//
// A seek into the middle of a page of a list or a map uses up the page's
// repetition levels (arrow-go 18.9), and the rows after it come out wrong.
// The start of a row group is the start of a page in every column.
func (r *reader) landing(position int64) int64 {
	if !r.repeats {
		return position
	}
	start := int64(0)
	for _, group := range r.footer.RowGroups {
		if position < start+group.NumRows {
			break
		}
		start += group.NumRows
	}
	return start
}

func (r *reader) seek(position int64) (err error) {
	defer r.file.explain(&err)
	return r.records.SeekToRow(position)
}

func (r *reader) next() (rows column.Rows, err error) {
	defer r.file.explain(&err)
	record, err := r.records.Read()
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("rows are missing: %w", io.ErrUnexpectedEOF)
	}
	if err != nil {
		return column.Rows{}, err
	}
	record.Retain() // for good: the garbage collector frees it
	columns := make([]arrow.Array, r.schema.Place(schema.HeadersID)+1)
	for i, place := range r.places {
		columns[place] = record.Column(i)
	}
	return column.Rows{Schema: r.schema, Len: int(record.NumRows()), Columns: columns}, nil
}

// watched is a file that remembers a failed read. The Parquet reader takes some
// for the end of a column, and then panics or returns too few rows.
type watched struct {
	parquet.ReaderAtSeeker
	err error
}

func (w *watched) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAtSeeker.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

// explain is deferred around the Parquet reader. It turns a panic into an
// error, and puts a failed read in place of whatever came of it.
func (w *watched) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("decode Parquet: %v", cause)
	}
	if w.err != nil {
		*err = w.err
	}
}
