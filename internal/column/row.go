package column

import (
	"github.com/frazil-io/frazil/internal/schema"
)

// Row holds some columns of a decoded row. Its memory is used again for the next row.
type Row struct {
	// picked is as long as it must be to have the last column that is wanted.
	picked []bool
	nodes  Value
	// starts has where each picked column starts in nodes, or -1 for a null.
	starts []int
}

// Reset makes the row one that has no columns.
func (r *Row) Reset() { r.picked, r.starts = r.picked[:0], r.starts[:0] }

// Pick adds the column at a place in the layout to those that are decoded.
func (r *Row) Pick(place int) {
	for len(r.picked) <= place {
		r.picked, r.starts = append(r.picked, false), append(r.starts, -1)
	}
	r.picked[place] = true
}

// IsPicked reports whether the column at a place is decoded.
func (r *Row) IsPicked(place int) bool { return place < len(r.picked) && r.picked[place] }

// Column returns the value of a picked column, or nil for a null. Its strings point into the encoded row.
func (r *Row) Column(place int) Value {
	if r.starts[place] < 0 {
		return nil
	}
	return r.nodes.At(r.starts[place])
}

// Begin starts a row whose picked columns are then each given by Set.
func (r *Row) Begin() { r.nodes = r.nodes[:0] }

// Set gives a picked column a value that is not nested, or a null.
func (r *Row) Set(place int, value Node) {
	r.starts[place] = -1
	if value.Kind != schema.Null {
		r.starts[place] = len(r.nodes)
		r.nodes = append(r.nodes, value)
	}
}

// Forget drops all that points into an encoded row.
func (r *Row) Forget() { clear(r.nodes[:cap(r.nodes)]) }

// Decode gives a row the values of its picked columns.
func (d *RowDecoder) Decode(to *Row, row EncodedRow) {
	r := rowReader{row: row}
	to.nodes = to.nodes[:0]
	present, first := bitmap(r.bytes()), 0
	for place, isPicked := range to.picked {
		if place == d.own {
			present, first = bitmap(r.bytes()), d.own
		}
		to.starts[place] = -1
		switch {
		case !present.has(place - first):
		case isPicked:
			to.starts[place] = len(to.nodes)
			to.nodes = r.appendCell(to.nodes, &d.layout[place], nil)
		default:
			r.skipCell(&d.layout[place])
		}
	}
}

func (r *rowReader) skipCell(c *cellDecoder) {
	switch c.stored {
	case schema.String, schema.Binary:
		r.bytes()
	case schema.Float, schema.Double:
		r.at += 8
	case schema.Decimal:
		r.uvarint()
		r.uvarint()
	case schema.Struct:
		present := bitmap(r.bytes())
		for position := range c.parts {
			if present.has(position) {
				r.skipCell(&c.parts[position])
			}
		}
	case schema.List, schema.Map:
		for range r.uvarint() {
			for p := range c.parts {
				if r.uvarint() != 0 {
					r.skipCell(&c.parts[p])
				}
			}
		}
	default:
		r.uvarint()
	}
}
