package column

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/schema"
)

// Ref is one row of some Rows, or no row if Rows is nil.
type Ref struct {
	Rows *Rows
	I    int
}

// Column returns the rows' column and its type for a position in the layout of s, which is their schema or a later
// one. It is nil if they have no such column, or it was not read.
func (r *Rows) Column(s *schema.Schema, place int) (arrow.Array, schema.Type) {
	if own := len(s.Fields); place >= own {
		return r.Columns[len(r.Schema.Fields)+place-own], schema.SystemType(place - own + schema.SeqID)
	}
	from := r.placeOf(s, place)
	if from < 0 {
		return nil, schema.Type{}
	}
	return r.Columns[from], r.Schema.Fields[from].Type
}

// Gather returns a column of type t with the rows' values at a position in the layout of s.
func Gather(refs []Ref, s *schema.Schema, place int, t schema.Type) arrow.Array {
	var (
		out         = newVector(t, len(refs))
		of          *Rows
		column      arrow.Array
		stored      schema.Type
		grown       *Translation
		cell, moved Value
	)
	for at, ref := range refs {
		if ref.Rows == nil {
			continue
		}
		if ref.Rows != of {
			of, grown = ref.Rows, nil
			column, stored = of.Column(s, place)
			if column != nil && place < len(s.Fields) && of.Schema.Fields[of.placeOf(s, place)].ID != s.Fields[place].ID {
				grown = Growth(of.Schema.Lineage, s.Lineage).Within(s.Fields[place].Source)
			}
		}
		if column == nil {
			continue
		}
		out.pad(at)
		cell = AppendCell(cell[:0], stored, column, ref.I)
		if grown != nil {
			cell, moved = grown.Append(moved[:0], cell), cell
		}
		// A later schema holds every earlier value, unless a type override has converted the column since.
		if !out.add(cell) {
			out.truncate(at)
		}
	}
	return out.array(len(refs))
}

// Strings returns a column of the strings.
func Strings(values [][]byte) arrow.Array {
	out := newVector(schema.Of(schema.String), len(values))
	for _, v := range values {
		out.addBytes(v)
	}
	return out.array(len(values))
}
