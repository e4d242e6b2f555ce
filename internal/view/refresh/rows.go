package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// rowList is rows in the form that DuckDB is given them in.
type rowList struct {
	cells cell.Cell
	count int
}

func (l *rowList) add(row cell.Cell) {
	l.cells = cell.Append(l.cells, row)
	l.count++
}

func (l *rowList) split() []cell.Cell {
	rows := make([]cell.Cell, 0, l.count)
	for _, row := range l.cells.Parts() {
		rows = append(rows, row)
	}
	return rows
}

// errNoRoom means that some rows are too many to hold. DuckDB can scan them instead.
var errNoRoom = errors.New("the rows do not fit in memory")

// tableReader reads some columns of a snapshot's rows as cells.
type tableReader struct {
	lease     *table.Lease
	namespace table.Namespace
	columns   []schema.Field
	askOwner  AskOwner // nil outside a cluster
	// fewRows are always read one by one.
	fewRows int
}

const (
	// Opening the files for a scan takes about as long as reading fewRows. They are fewer if memory is short.
	fewRows        = 4096
	bytesPerFewRow = 1 << 10
	// scannedPerReadRow is about how many rows DuckDB scans in the time that it takes to index, find and read one.
	scannedPerReadRow = 64
)

// mostToRead returns how many rows are worth reading one by one, rather than scanning so many.
func (r tableReader) mostToRead(scanned int64) int {
	return max(r.fewRows, int(scanned/scannedPerReadRow))
}

func (r tableReader) isLocal() bool {
	_, err := r.lease.Table()
	return err == nil
}

// find returns the seqs of up to so many live rows that a search finds. Its error may wrap table.ErrNoIndex.
func (r tableReader) find(ctx context.Context, q *search, limit int) (table.IndexResult, error) {
	if answer, ok := r.ask(ctx, Question{Search: &q.Search, Limit: limit}); ok {
		return table.IndexResult{Seqs: answer.Seqs, More: answer.More}, nil
	}
	index, err := r.lease.WantIndex(q.Path, q.HasNull)
	if err != nil {
		return table.IndexResult{}, err
	}
	asked := table.IndexQuery{Index: index, Ranges: q.ranges(), Limit: limit, NullsMatch: true}
	return r.lease.FindIndexed(ctx, asked, nil)
}

// places returns where the snapshot has each column.
func (r tableReader) places() []int {
	layout, places := r.namespace.Schema(r.lease.Snapshot.Schema).Layout(), make([]int, len(r.columns))
	for i, wanted := range r.columns {
		places[i] = slices.IndexFunc(layout, func(f schema.Field) bool { return f.ID == wanted.ID })
	}
	return places
}

// read calls do with the row of each seq, in any order. A row lasts until do returns.
// Its error is errNoRoom if the rows have more than so many bytes.
func (r tableReader) read(ctx context.Context, seqs chunk.Seqs, maxBytes int, do func(cell.Cell)) error {
	if seqs.IsZero() {
		return nil
	}
	within := func(row cell.Cell) error {
		maxBytes -= len(row)
		if maxBytes < 0 {
			return errNoRoom
		}
		do(row)
		return nil
	}
	if r.namespace != table.Live {
		return r.readChunks(ctx, seqs, within)
	}
	answer, isAnswered := r.ask(ctx, Question{Seqs: seqs, Columns: r.columns, MaxBytes: maxBytes})
	if answer.More {
		return errNoRoom
	}
	if isAnswered {
		for _, row := range answer.Rows.Parts() {
			do(row)
		}
		return nil
	}
	if !r.isLocal() || r.lieTogether(seqs) || seqs.Len() > int64(r.mostToRead(countRows(r.lease, table.Live))) {
		return r.readChunks(ctx, seqs, within)
	}
	return r.fetch(ctx, slices.Collect(seqs.All()), func(_ int, row cell.Cell) error { return within(row) })
}

// lieTogether reports whether the pages that have some rows have little else, so that those are best read from
// their chunks and need no row store. That holds if they are dense, and are many or else the table's last.
func (r tableReader) lieTogether(seqs chunk.Seqs) bool {
	const denseOneIn, manyRows = 8, 256
	isDense := seqs.Max()-seqs.Min() < denseOneIn*uint64(seqs.Len())
	return isDense && (seqs.Len() >= manyRows || r.lease.Snapshot.NextSeq-seqs.Min() < manyRows)
}

// fetch is read for scattered live rows. It also gives do the place of each seq.
func (r tableReader) fetch(ctx context.Context, seqs []uint64, do func(at int, row cell.Cell) error) error {
	if len(seqs) == 0 {
		return nil
	}
	var (
		decoded column.Row
		row     cell.Cell
	)
	places, decoder := r.places(), column.NewRowDecoder(r.lease.Snapshot.Schema)
	for _, place := range places {
		decoded.Pick(place)
	}
	return r.lease.FetchColumns(ctx, memory.Readers{}, seqs, &decoded, decoder, func(at int) error {
		row = row[:0]
		for i, place := range places {
			row = cell.AppendValue(row, decoded.Column(place), &r.columns[i].Type)
		}
		return do(at, row)
	})
}

func (r tableReader) readChunks(ctx context.Context, seqs chunk.Seqs, do func(cell.Cell) error) error {
	var (
		value column.Value
		row   cell.Cell
	)
	places, current := r.places(), r.namespace.Schema(r.lease.Snapshot.Schema)
	pick := func(f schema.Field) bool {
		return slices.ContainsFunc(r.columns, func(wanted schema.Field) bool { return wanted.ID == f.ID })
	}
	arrays, types := make([]arrow.Array, len(places)), make([]schema.Type, len(places))
	for rows, err := range r.lease.Read(ctx, r.lease.Snapshot.Lists[r.namespace].Parts, seqs, pick) {
		if err != nil {
			return err
		}
		for i, place := range places {
			arrays[i], types[i] = rows.Column(current, place)
		}
		for at := range rows.Len {
			row = row[:0]
			for i, values := range arrays {
				if values == nil { // the chunk is older than the column
					row = cell.AppendNull(row)
					continue
				}
				value = column.AppendCell(value[:0], types[i], values, at)
				row = cell.AppendValue(row, value, &r.columns[i].Type)
			}
			if err := do(row); err != nil {
				return err
			}
		}
	}
	return nil
}
