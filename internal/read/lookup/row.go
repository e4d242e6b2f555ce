package lookup

import (
	"bytes"
	"encoding/json"
	"sync"
	"unsafe"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Row is a row, encoded as JSON once for everyone who asks for it. It is immutable.
type Row struct {
	// Members has each column of the layout as `"name":value,`, or only the table's own if the request says so.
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

func (f *rowFormatter) format(decoder *column.RowDecoder, row column.EncodedRow, onlyOwn bool) *Row {
	f.text, f.cuts = decoder.AppendMembers(f.text[:0], f.cuts[:0], row, onlyOwn)
	f.cuts = append(f.cuts, uint32(len(f.text)))
	// The cuts and the members share one allocation, so reading a cached row waits for memory less often.
	const cutBytes = 4
	both := make([]uint32, len(f.cuts)+len(f.text)/cutBytes+1)
	cuts := both[:copy(both, f.cuts):len(f.cuts)]
	members := unsafe.Slice((*byte)(unsafe.Pointer(&both[len(cuts)])), len(f.text))
	copy(members, f.text)
	return &Row{Members: members, Cuts: cuts}
}

// hasSystemColumns reports whether a row of the schema has more than its own columns.
func (r *Row) hasSystemColumns(s *schema.Schema) bool { return len(r.Cuts) > 2*len(s.Fields)+1 }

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
