package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Span is the rows of a file from the position From up to, but not including, To.
type Span struct{ From, To int64 }

// Reader reads some columns of a file, forwards. It fails on damage to the file's structure, but
// cannot tell a changed value, so compare the file with its checksum first.
type Reader struct {
	fields []schema.Field
	leaves [][]leafReader // by column, and nil for one that is not picked
	// RowBytes is about what a row of those columns takes in memory.
	RowBytes int64
	// totalBytes is about what all their rows take.
	totalBytes int64
}

// source is a file, and the buffer that its leaves read it through.
type source struct {
	file   io.ReaderAt
	size   int64
	buffer []byte
}

func (s *source) read(offset, size int64) ([]byte, error) {
	if offset < 0 || size < 0 || size > s.size-offset {
		return nil, errOutside
	}
	if int64(cap(s.buffer)) < size {
		s.buffer = make([]byte, size)
	}
	_, err := s.file.ReadAt(s.buffer[:size], offset)
	return s.buffer[:size], err
}

func (s *source) decode(offset, size int64, into any) error {
	b, err := s.read(offset, size)
	if err != nil {
		return err
	}
	return thrift.Unmarshal(compact, b, into)
}

func (s *source) footer() (*format.FileMetaData, error) {
	size := s.size
	const endBytes = 8 // the footer's length, and the magic
	end, err := s.read(size-endBytes, endBytes)
	if err != nil {
		return nil, err
	}
	var footer format.FileMetaData
	length := min(int64(binary.LittleEndian.Uint32(end)), size)
	return &footer, s.decode(size-endBytes-length, length, &footer)
}

// smallFileBytes is the size up to which one read of it all is cheaper than one for each page.
const smallFileBytes = 512 << 10

var (
	errOtherColumns = errors.New("the file's columns are not the chunk's")
	errOutside      = errors.New("decode Parquet: a part of the file lies outside it")
	errCounts       = errors.New("decode Parquet: the file's counts of rows, values or bytes do not agree")
)

// recoverDamage turns the panic of a read past the end of a damaged page into an error.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("decode Parquet: %v", cause)
	}
}

// Open returns a reader of the picked columns of a file that was written with the schema.
func Open(file io.ReaderAt, size int64, s *schema.Schema, pick func(schema.Field) bool) (_ *Reader, err error) {
	defer recoverDamage(&err)
	src := &source{file: file, size: size}
	if size <= smallFileBytes {
		whole, err := src.read(0, size)
		if err != nil {
			return nil, err
		}
		src = &source{file: bytes.NewReader(whole), size: size}
	}
	footer, err := src.footer()
	if err != nil {
		return nil, err
	}
	fields := s.Layout()
	l := newLayout(fields)
	if len(l.elements) != len(footer.Schema) {
		return nil, errOtherColumns
	}

	r := &Reader{fields: fields, leaves: make([][]leafReader, len(fields))}
	var sparseBytes int64
	first := 0 // the first leaf of the column
	for place, f := range fields {
		count := f.Type.Columns()
		for i := first; i < first+count && pick(f); i++ {
			leaf := leafReader{leaf: l.leaves[i], source: src}
			if err := leaf.locate(footer, i, column.CanBeSparse(s, place)); err != nil {
				return nil, err
			}
			r.leaves[place] = append(r.leaves[place], leaf)
			if leaf.isSparse {
				sparseBytes += leaf.totalBytes
			} else {
				r.RowBytes += leaf.rowBytes
			}
			r.totalBytes += leaf.totalBytes
		}
		first += count
	}
	r.RowBytes += sparseBytes / max(footer.NumRows, 1)
	return r, nil
}

// Read returns the rows of the spans, which lie after any that were read before.
// It decodes only the pages that hold them. A column that is not picked is nil.
func (r *Reader) Read(spans []Span) (columns []arrow.Array, err error) {
	defer recoverDamage(&err)
	columns = make([]arrow.Array, len(r.fields))
	a := assembler{spans: spans}
	rows := 0
	for _, s := range spans {
		rows += int(s.To - s.From)
	}
	for place, leaves := range r.leaves {
		if leaves == nil {
			continue
		}
		a.leaves = leaves
		if leaves[0].isSparse {
			columns[place], err = a.assembleSparse(r.fields[place].Type.Arrow(), rows)
			if err != nil {
				return nil, err
			}
			continue
		}
		data, err := a.assemble(r.fields[place].Arrow(), depth{}, rows)
		if err != nil {
			return nil, err
		}
		columns[place] = array.MakeFromData(data)
	}
	return columns, nil
}
