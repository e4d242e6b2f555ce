package lookup

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"github.com/frazil-io/frazil/internal/column"
)

// Row is a row, encoded as JSON once for everyone who asks for it. It is immutable.
type Row struct {
	// Members has each column of the layout as `"name":value,`.
	Members []byte
	// Cuts has where each member starts and where its value does, and then the end.
	Cuts []uint32
}

// Bytes returns about how much memory the row takes in an answer.
func (r *Row) Bytes() int64 {
	const overhead = 112 // of its headers, and of what points to it
	return int64(overhead + len(r.Members) + 4*len(r.Cuts))
}

// rowFormatter makes Rows, in buffers that it reuses.
type rowFormatter struct {
	text []byte
	cuts []uint32
}

const maxPooledBytes = 64 << 10

var formatters = sync.Pool{New: func() any { return new(rowFormatter) }}

func (f *rowFormatter) release() {
	if cap(f.text) <= maxPooledBytes {
		formatters.Put(f)
	}
}

func (f *rowFormatter) format(decoder *column.RowDecoder, row column.EncodedRow) *Row {
	f.text, f.cuts = decoder.AppendMembers(f.text[:0], f.cuts[:0], row)
	f.cuts = append(f.cuts, uint32(len(f.text)))
	return &Row{Members: bytes.Clone(f.text), Cuts: slices.Clone(f.cuts)}
}

// Member returns the column at a place as `"name":value`. The caller must not change it.
func (r *Row) Member(place int) []byte { return r.Members[r.Cuts[2*place] : r.Cuts[2*place+2]-1] }

// Leading returns the first n columns as the inside of a JSON object. The caller must not change it.
func (r *Row) Leading(n int) []byte { return r.Members[:max(r.Cuts[2*n], 1)-1] }

// Text returns a column's JSON, but a string without its quotes. It is nil for a null.
func (r *Row) Text(place int) []byte {
	switch value := r.Members[r.Cuts[2*place+1] : r.Cuts[2*place+2]-1]; {
	case value[0] == 'n':
		return nil
	case value[0] != '"':
		return value
	case !bytes.ContainsRune(value, '\\'):
		return value[1 : len(value)-1]
	default:
		var text string
		_ = json.Unmarshal(value, &text) // it cannot fail, since rowFormatter quoted it
		return []byte(text)
	}
}
