package lookup

import (
	"bytes"
	"encoding/json"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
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

// rowEncoder makes the Rows of one schema.
type rowEncoder struct {
	schema *schema.Schema
	layout []schema.Field
	text   []byte
}

func (p *rowEncoder) row(rows *column.Rows, i int) *Row {
	s, layout, text := p.schema, p.layout, p.text[:0]
	cuts := make([]uint32, 0, 2*len(layout)+1)
	for place, f := range layout {
		cuts = append(cuts, uint32(len(text)))
		text = append(column.AppendQuoted(text, []byte(f.Name)), ':')
		cuts = append(cuts, uint32(len(text)))
		if values, stored := rows.Column(s, place); values == nil {
			text = append(text, "null"...)
		} else if stored.Kind.Nested() && (!stored.SameStored(f.Type) || !f.Type.SameNames(stored)) {
			// It has gained or renamed fields since.
			text = column.AppendCellJSON(text, f.Type, column.Gather([]column.Ref{{Rows: rows, I: i}}, s, place, f.Type), 0)
		} else {
			text = column.AppendCellJSON(text, stored, values, i)
		}
		text = append(text, ',')
	}
	p.text = text
	return &Row{Members: bytes.Clone(text), Cuts: append(cuts, uint32(len(text)))}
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
		_ = json.Unmarshal(value, &text) // it cannot fail, since rowEncoder quoted it
		return []byte(text)
	}
}
