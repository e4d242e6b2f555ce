package valueindex

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Definition says what an index holds of the rows of one schema.
type Definition struct {
	Schema *schema.Schema
	// Paths has one path, unless IsKey is set.
	Paths []Path
	// IsKey is set if the paths are the whole columns of a key. Each row then has one entry, even if those are null.
	IsKey bool
	// HasNulls gives a row with no value at the one path an entry too.
	HasNulls bool
}

// Pick returns a function that chooses the columns which the index reads.
func (d *Definition) Pick() func(schema.Field) bool {
	layout, ids := d.Schema.Layout(), make([]int, len(d.Paths))
	for i, p := range d.Paths {
		ids[i] = layout[p.Column].ID
	}
	return func(f schema.Field) bool { return slices.Contains(ids, f.ID) }
}

// extractor gives the encoded values of rows.
type extractor struct {
	*Definition
	// maxBytes is the length at which text is cut.
	maxBytes int

	// columns has the current batch's column for each path, or nil if its chunk is older than that column.
	columns []arrow.Array
	types   []schema.Type

	// values are those of the current row, and point into encoded.
	values     [][]byte
	isDoubtful bool
	encoded    []byte
	cell       column.Value
	text       []byte
	members    memberReader
}

func (e *extractor) startBatch(rows column.Rows) {
	e.columns, e.types = e.columns[:0], e.types[:0]
	for _, p := range e.Paths {
		values, t := rows.Column(e.Schema, p.Column)
		e.columns, e.types = append(e.columns, values), append(e.types, t)
	}
}

// entries returns the values that the index has for a row of the batch. They last until the next call.
func (e *extractor) entries(row int) [][]byte {
	values := e.read(row)
	if e.isDoubtful || len(values) > MaxValuesPerRow {
		return append(values[:0], nil)
	}
	return values
}

// read returns the values of a row of the batch in order, each once. They last until the next call.
func (e *extractor) read(row int) [][]byte {
	e.values, e.encoded, e.isDoubtful = e.values[:0], e.encoded[:0], false
	if e.IsKey {
		for i := range e.Paths {
			e.appendKeyColumn(i, row)
		}
		e.values = append(e.values, e.encoded)
	} else if e.columns[0] != nil {
		e.walk(e.Paths[0].Steps, e.columns[0], &e.types[0], row)
	}
	if e.HasNulls && len(e.values) == 0 {
		e.encoded = append(e.encoded, nullTag)
		e.values = append(e.values, e.encoded)
	}
	if len(e.values) > 1 {
		slices.SortFunc(e.values, bytes.Compare)
		e.values = slices.CompactFunc(e.values, bytes.Equal)
	}
	return e.values
}

func (e *extractor) appendKeyColumn(i, row int) {
	e.cell = append(e.cell[:0], column.Node{})
	if e.columns[i] != nil {
		e.cell = column.AppendCell(e.cell[:0], e.types[i], e.columns[i], row)
	}
	if e.cell[0].Kind.Nested() {
		e.text = e.cell.AppendText(e.text[:0])
		e.cell[0] = column.Text(e.text)
	}
	e.encoded = appendValue(e.encoded, &e.cell[0], e.maxBytes)
}

// walk adds the values that the steps lead to from value i of a column. The column's type may be an earlier form of
// the path's, and lack what the steps ask for.
func (e *extractor) walk(steps []Step, values arrow.Array, t *schema.Type, i int) {
	if len(steps) == 0 || steps[0].Kind == JSONMember {
		e.addLeaf(steps, e.leaf(values, t, i))
		return
	}
	if values.IsNull(i) {
		return
	}
	step := &steps[0]
	switch values := values.(type) {
	case *array.Struct:
		if step.place < len(t.Fields) {
			e.walk(steps[1:], values.Field(step.place), &t.Fields[step.place].Type, i)
		}
	case *array.List:
		from, to := values.ValueOffsets(i)
		for element := int(from); element < int(to); element++ {
			e.walk(steps[1:], values.ListValues(), &t.Fields[0].Type, element)
		}
	case *array.Map:
		from, to := values.ValueOffsets(i)
		for entry := int(from); entry < int(to); entry++ {
			if e.leaf(values.Keys(), &t.Fields[0].Type, entry).Compare(&step.key) == 0 {
				e.walk(steps[1:], values.Items(), &t.Fields[1].Type, entry)
				return
			}
		}
	}
}

// leaf returns value i of a column that is not nested. It lasts until the next call.
func (e *extractor) leaf(values arrow.Array, t *schema.Type, i int) *column.Node {
	e.cell = column.AppendCell(e.cell[:0], storedType(*t), values, i)
	return &e.cell[0]
}

func (e *extractor) addLeaf(members []Step, n *column.Node) {
	if n.Kind == schema.Null {
		return
	}
	if len(members) > 0 {
		e.members.read(n.Bytes, members)
		e.isDoubtful = e.isDoubtful || e.members.isDoubtful
		if !e.members.isFound {
			return
		}
		n.Bytes = e.members.text
	}
	start := len(e.encoded)
	e.encoded = appendValue(e.encoded, n, e.maxBytes)
	e.values = append(e.values, e.encoded[start:])
}
