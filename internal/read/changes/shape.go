package changes

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// The places of a batch's first columns.
const (
	changePlace = iota
	keyPlace
	seqPlace
	firstChosen
)

var insert, update, remove = []byte("insert"), []byte("update"), []byte("delete")

// shape is a request under one schema: which columns are read, tested and sent.
type shape struct {
	schema *schema.Schema
	layout []schema.Field
	// places has the position in the layout of each of the batch's fields, from keyPlace on.
	places []int
	tests  []test
	before bool
	fields []schema.Field
}

// shapeOf returns the shape under a schema. It skips a column that the schema lacks, which a later one will have.
func (s *stream) shapeOf(columns *schema.Schema) (_ *shape, err error) {
	if s.shape != nil && s.shape.schema == columns {
		return s.shape, nil
	}
	h := &shape{
		schema: columns, layout: columns.Layout(), before: s.Before,
		places: []int{columns.Place(schema.KeyID), columns.Place(schema.SeqID)},
		fields: []schema.Field{{Name: "_change", Type: schema.Of(schema.String)}},
	}
	for place := range columns.Fields {
		if len(s.Columns) == 0 {
			h.places = append(h.places, place)
		}
	}
	for _, name := range s.Columns {
		if place := s.placeOf(name, columns); place >= 0 && !slices.Contains(h.places, place) {
			h.places = append(h.places, place)
		}
	}
	for _, place := range h.places {
		h.fields = append(h.fields, h.layout[place])
	}
	if h.before {
		before := schema.Type{Kind: schema.Struct, Fields: slices.Clone(h.fields[seqPlace:])}
		h.fields = append(h.fields, schema.Field{Name: "_before", Type: before})
	}
	placeOf := func(name string) int { return s.placeOf(name, columns) }
	if h.tests, err = compileFilter(s.Filter, h.layout, placeOf); err != nil {
		return nil, err
	}
	s.shape = h
	return h, nil
}

// placeOf returns where a column that the request names is in the layout of a schema, or -1.
// The name means the column that had it when the stream began, whatever that is called in the schema.
func (s *stream) placeOf(name string, columns *schema.Schema) int {
	source, isKnown := s.sources[name]
	place := slices.IndexFunc(columns.Fields, func(f schema.Field) bool { return f.Source == source })
	if isKnown && place >= 0 && columns.Lineage != nil {
		return place
	}
	return columns.Named(columns.Layout(), name)
}

// identifies reports whether a delete carries the column.
func (h *shape) identifies(place int) bool {
	f := h.layout[place]
	return f.Key || f.ID == schema.KeyID || f.ID == schema.SeqID
}

// reads picks the columns that the filter tests and that identify a row, and with whole, all that are sent.
func (h *shape) reads(whole bool) chunk.Pick {
	ids := map[int]bool{}
	for _, place := range h.places {
		ids[h.layout[place].ID] = whole || h.identifies(place)
	}
	for _, t := range h.tests {
		if t.place >= 0 {
			ids[h.layout[t.place].ID] = true
		}
	}
	return func(f schema.Field) bool { return ids[f.ID] }
}

// passing returns the rows that pass every test.
func (h *shape) passing(rows *column.Rows) []column.Ref {
	refs := make([]column.Ref, rows.Len)
	for i := range refs {
		refs[i] = column.Ref{Rows: rows, I: i}
	}
	for _, t := range h.tests {
		refs = t.keep(refs, rows, h.schema)
	}
	return refs
}

func (h *shape) batch(changes []change) Batch {
	n := len(changes)
	kinds := make([][]byte, n)
	before, after, either := make([]column.Ref, n), make([]column.Ref, n), make([]column.Ref, n)
	for i, c := range changes {
		kinds[i], before[i], after[i], either[i] = update, c.before, c.after, c.after
		if c.before.Rows == nil && !c.replaces {
			kinds[i] = insert
		} else if c.after.Rows == nil {
			kinds[i], either[i] = remove, c.before
		}
	}
	whole := wholeBatch(after)
	columns := []arrow.Array{column.Strings(kinds)}
	for _, place := range h.places {
		t, from := h.layout[place].Type, after
		if whole != nil {
			values, stored := whole.Column(h.schema, place)
			if values != nil && stored.SameStored(t) && t.SameNames(stored) {
				columns = append(columns, column.Dense(stored, values))
				continue
			}
		}
		if h.identifies(place) {
			from = either
		}
		columns = append(columns, column.Gather(from, h.schema, place, t))
	}
	if h.before {
		columns = append(columns, h.beforeImages(before))
	}
	return Batch{Fields: h.fields, Columns: columns}
}

// wholeBatch returns the batch of rows if the refs are to all of one batch, in order,
// and otherwise nil. Its columns can then be sent without a copy, unless they are sparse.
func wholeBatch(refs []column.Ref) *column.Rows {
	if len(refs) == 0 || refs[0].Rows == nil || refs[0].Rows.Len != len(refs) {
		return nil
	}
	for i, ref := range refs {
		if ref != (column.Ref{Rows: refs[0].Rows, I: i}) {
			return nil
		}
	}
	return refs[0].Rows
}

func (h *shape) beforeImages(refs []column.Ref) arrow.Array {
	var parts []arrow.ArrayData
	for _, place := range h.places[seqPlace-keyPlace:] {
		parts = append(parts, column.Gather(refs, h.schema, place, h.layout[place].Type).Data())
	}
	valid := make([]byte, bitutil.BytesForBits(int64(len(refs))))
	for i, ref := range refs {
		bitutil.SetBitTo(valid, i, ref.Rows != nil)
	}
	t := h.fields[len(h.fields)-1].Type.Arrow()
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid)}
	return array.MakeFromData(array.NewData(t, len(refs), buffers, parts, array.UnknownNullCount, 0))
}
