package column

import (
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// ImportedPartition is the partition of a row that was imported, and so has no record. Such a row has no timestamp.
const ImportedPartition = -1

// A reject usually holds a record. One that holds a row, as JSON, has a reason that starts with one of these.
const (
	// RowReason is for an imported or a stored row that did not convert. It can be tried again.
	RowReason = "a stored or imported row did not convert: "
	// SupersededRowReason is for a row that only the log had. It must never become live.
	SupersededRowReason = "an earlier version of a row did not convert: "
)

// CutReason is in the reason of a reject that holds only a part of its record.
const CutReason = "; to stay within memory_limit, its raw "

// RejectRow returns the row of a reject. Its key and its value may be nil.
func RejectRow(key, value []byte, reason string) Value {
	row := Value{{Kind: schema.Struct, Inner: 3}}
	for i, contents := range [...][]byte{key, value, []byte(strings.ToValidUTF8(reason, "\ufffd"))} {
		f := schema.Rejects.Fields[i]
		n := Node{Name: []byte(f.Source), Bytes: contents}
		if contents != nil {
			n.Kind = f.Type.Kind
		}
		row = append(row, n)
	}
	return row
}
