package lookup

import (
	"bytes"
	"encoding/json"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Row is a row, spelled once for all who ask. It is immutable.
type Row struct {
	// Members has each column of the layout as `"name":value,`.
	Members []byte
	// Cuts has where each member starts and where its value does, and then the end.
	Cuts []uint32
}

func newRow(s *schema.Schema, layout []schema.Field, rows *column.Rows, i int) *Row {
	var text []byte
	cuts := make([]uint32, 0, 2*len(layout)+1)
	for place, f := range layout {
		cuts = append(cuts, uint32(len(text)))
		text = append(column.AppendQuoted(text, []byte(f.Name)), ':')
		cuts = append(cuts, uint32(len(text)))
		if values, stored := rows.Column(s, place); values == nil {
			text = append(text, "null"...)
		} else if stored.Kind.Nested() && !stored.SameStored(f.Type) { // it has gained fields since
			text = column.AppendCellJSON(text, f.Type, column.Gather([]column.Ref{{Rows: rows, I: i}}, s, place, f.Type), 0)
		} else {
			text = column.AppendCellJSON(text, stored, values, i)
		}
		text = append(text, ',')
	}
	return &Row{Members: bytes.Clone(text), Cuts: append(cuts, uint32(len(text)))}
}

// AppendJSON appends the columns at the places as an object.
func (r *Row) AppendJSON(dst []byte, places []int) []byte {
	dst = append(dst, '{')
	for _, place := range places {
		dst = append(dst, r.Members[r.Cuts[2*place]:r.Cuts[2*place+2]]...)
	}
	return closeObject(dst)
}

// AppendLeading appends the first n columns as an object.
func (r *Row) AppendLeading(dst []byte, n int) []byte {
	return closeObject(append(append(dst, '{'), r.Members[:r.Cuts[2*n]]...))
}

func closeObject(dst []byte) []byte { return append(bytes.TrimSuffix(dst, []byte(",")), '}') }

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
		_ = json.Unmarshal(value, &text) // newRow quoted it
		return []byte(text)
	}
}
