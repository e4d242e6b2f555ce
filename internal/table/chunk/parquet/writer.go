package parquet

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/schema"
)

const (
	// A row group is held in memory, compressed, so these bound what a write holds.
	groupRows  = 128 << 10
	groupBytes = 32 << 20
	// pageBytes is about the least that must be decoded to read one value.
	pageBytes = 56 << 10
	// Rows are added to all leaves in strides of at most this many. A page can end only between strides.
	maxStrideRows = 1024
)

// pagePool reuses buffers, so that each small chunk need not grow its own.
var pagePool = sync.Pool{New: func() any { return &page{} }}

// Writer writes one file.
type Writer struct {
	out     *bufio.Writer // it keeps its first error, and returns it from every later call
	offset  int64
	fields  []schema.Field
	leaves  []leafWriter
	encoder encoder
	places  []int32 // the positions of the rows of the current stride
	rows    int64   // of the open row group
	footer  fileMetaData
	indexes []format.OffsetIndex // by row group, then by leaf
}

// NewWriter starts a file with the columns.
func NewWriter(out io.Writer, fields []schema.Field) *Writer {
	l := newLayout(fields)
	w := &Writer{out: bufio.NewWriterSize(out, pageBytes), fields: fields, leaves: make([]leafWriter, len(l.leaves))}
	w.footer = fileMetaData{Version: 1, Schema: l.elements, CreatedBy: "frazil version 1.0.0 (build chunk)"}
	for i, leaf := range l.leaves {
		w.leaves[i] = leafWriter{
			leaf: leaf, page: pagePool.Get().(*page), total: Summary{Field: leaf.field, Repeated: leaf.maxRep > 0},
		}
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	w.store([]byte(magic))
	return w
}

func (w *Writer) store(b []byte) {
	_, _ = w.out.Write(b)
	w.offset += int64(len(b))
}

// Write adds rows. bytes is an estimate of the memory that they take.
func (w *Writer) Write(columns []arrow.Array, bytes int) error {
	rows := columns[0].Len()
	stride := min(max(4*pageBytes*rows/max(bytes, 1), 1), maxStrideRows)
	for from := 0; from < rows; from += len(w.places) {
		w.places = w.places[:0]
		for at := range min(stride, rows-from, int(groupRows-w.rows)) {
			w.places = append(w.places, int32(from+at))
		}
		leaves := w.leaves
		for i, f := range w.fields {
			leaves = w.shred(f.Type, columns[i], entries{at: w.places}, false, leaves)
		}
		w.rows += int64(len(w.places))
		var held int64
		for i := range w.leaves {
			l := &w.leaves[i]
			held += l.group.meta.TotalUncompressedSize + int64(len(l.page.values)+4*len(l.page.defs))
		}
		if w.rows == groupRows || held >= groupBytes {
			w.endGroup()
		}
	}
	_, err := w.out.Write(nil)
	return err
}

// add gives a leaf its entries for the rows in w.places. A full page is encoded at once, so that
// only one leaf at a time holds the entries of a very long list.
func (w *Writer) add(l *leafWriter, column arrow.Array, e entries) {
	if len(e.at) >= l.pageEntries {
		l.flush(&w.encoder, w.rows) // otherwise reading the earlier rows would decode all these entries too
	}
	l.page.add(&l.leaf, column, e)
	if l.page.bytes() >= pageBytes || len(l.page.defs) >= l.pageEntries {
		l.flush(&w.encoder, w.rows+int64(len(w.places)))
	}
}

func (w *Writer) endGroup() {
	group := rowGroup{NumRows: w.rows, FileOffset: w.offset, Ordinal: int16(len(w.footer.RowGroups))}
	hashes := make([][]uint64, len(w.leaves))
	for i := range w.leaves {
		g := w.leaves[i].endGroup(&w.encoder, w.rows, w.offset)
		hashes[i] = g.hashes
		for _, stored := range g.pages {
			w.store(stored)
		}
		group.Columns = append(group.Columns, columnChunk{MetaData: g.meta})
		w.indexes = append(w.indexes, g.index)
		group.TotalByteSize += g.meta.TotalUncompressedSize
		group.TotalCompressedSize += g.meta.TotalCompressedSize
	}
	for i := range w.leaves {
		if w.leaves[i].hasBloomFilter {
			w.storeBloomFilter(hashes[i], &group.Columns[i].MetaData)
		}
	}
	w.footer.RowGroups = append(w.footer.RowGroups, group)
	w.footer.NumRows += w.rows
	w.rows = 0
}

// Close ends the file, and returns a summary of each leaf.
func (w *Writer) Close() ([]Summary, error) {
	if w.rows > 0 {
		w.endGroup()
	}
	for i := range w.indexes {
		index, _ := thrift.Marshal(compact, &w.indexes[i])
		column := &w.footer.RowGroups[i/len(w.leaves)].Columns[i%len(w.leaves)]
		column.OffsetIndexOffset = w.offset
		column.OffsetIndexLength = int32(len(index))
		w.store(index)
	}
	footer, err := thrift.Marshal(compact, &w.footer)
	if err != nil {
		return nil, err
	}
	w.store(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))

	summaries := make([]Summary, len(w.leaves))
	for i, l := range w.leaves {
		summaries[i] = l.total
		pagePool.Put(l.page)
	}
	return summaries, w.out.Flush()
}
