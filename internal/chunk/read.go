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
// only the pages that hold them.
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
			if position >= start+2*r.batch {
				start = position
				if err := r.records.SeekToRow(start); err != nil {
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
	schema  *schema.Schema
	places  []int // where each column that is read stands in the layout
	batch   int64
	records pqarrow.RecordReader
}

// open returns a reader of batches of about batchBytes.
func (c *Chunk) open(f parquet.ReaderAtSeeker, pick Pick, batchBytes int64) (*reader, error) {
	props := parquet.NewReaderProperties(memory.DefaultAllocator)
	props.BufferedStreamEnabled = true // or a seek reads the column from its start
	source, err := file.NewParquetReader(f, file.WithReadProps(props))
	if err != nil {
		return nil, err
	}
	r := &reader{schema: c.Schema}
	var leaves []int
	leaf := 0
	for place, field := range c.Schema.Layout() {
		end := leaf + field.Type.Columns()
		if pick == nil || field.ID == schema.SeqID || pick(field) {
			r.places = append(r.places, place)
			for ; leaf < end; leaf++ {
				leaves = append(leaves, leaf)
			}
		}
		leaf = end
	}
	// Dictionaries hide a row's size, so count each value as eight bytes at least.
	group, rowBytes := source.MetaData().RowGroup(0), int64(0)
	for _, leaf := range leaves {
		stored, err := group.ColumnChunk(leaf)
		if err != nil {
			return nil, err
		}
		rowBytes += max(stored.TotalUncompressedSize()/group.NumRows(), 8)
	}
	r.batch = min(max(batchBytes/rowBytes, 1), scanRows)
	table, err := pqarrow.NewFileReader(source, pqarrow.ArrowReadProperties{BatchSize: r.batch}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	r.records, err = table.GetRecordReader(context.Background(), leaves, nil)
	return r, err
}

func (r *reader) next() (column.Rows, error) {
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
