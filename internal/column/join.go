package column

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
)

// A column keeps its position from one schema to the next, unless the setting rename joins two columns. One of them
// then leaves the schema, and those after it move up.

// placeOf returns where the rows have the column that a later schema has at the position, or -1 if they lack it.
func (r *Rows) placeOf(later *schema.Schema, place int) int {
	fields, source := r.Schema.Fields, later.Fields[place].Source
	switch {
	case place >= len(fields):
		return -1
	case fields[place].Source == source:
		return place
	default:
		return slices.IndexFunc(fields, func(f schema.Field) bool { return f.Source == source })
	}
}

// joinedPlaces returns the positions in from of the columns that a later schema has joined, by the source of the
// column that they have become.
func joinedPlaces(from, later *schema.Schema) map[string][]int {
	isSame := func(f, g schema.Field) bool { return f.Source == g.Source }
	if n := len(from.Fields); n <= len(later.Fields) && slices.EqualFunc(from.Fields, later.Fields[:n], isSame) {
		return nil
	}
	isKept := make(map[string]bool, len(later.Fields))
	for _, f := range later.Fields {
		isKept[f.Source] = true
	}
	joined := map[string][]int{}
	for place, f := range from.Fields {
		if !isKept[f.Source] {
			into := later.SourceOf(f.Source)
			joined[into] = append(joined[into], place)
		}
	}
	for place, f := range from.Fields {
		if others := joined[f.Source]; others != nil {
			joined[f.Source] = slices.Sorted(slices.Values(append(others, place)))
		}
	}
	return joined
}

// joinColumns makes the later schema's column at c from the rows' columns at the places. convert is given the struct
// of those, and returns that of the one column. If it is nil, the first value that is not null is taken.
func (r Rows) joinColumns(places []int, later *schema.Schema, c int, convert Conversion) (_ *vector, err error) {
	to := later.Fields[c]
	out := newVector(to.Type, 0)
	out.canBeSparse = CanBeSparse(later, c)
	var cells Value
	for i := range r.Len {
		cells = append(cells[:0], Node{Kind: schema.Struct})
		for _, place := range places {
			cells = appendField(cells, r.Schema.Fields[place], r.Columns[place], i)
		}
		cells.Close(0)
		row := cells
		if convert != nil {
			if row, err = convert(cells); err != nil {
				return nil, err
			}
		}
		if len(row) == 1 || row[1].Kind == schema.Null {
			continue
		}
		out.skipTo(i)
		if !out.add(row.At(1)) {
			return nil, fmt.Errorf("column %q: a value of a column that was joined to it is not a %s", to.Name, to.Type)
		}
	}
	return out, nil
}
