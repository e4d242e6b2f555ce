// Package plan is what the formats that have a schema share: each compiles a
// schema once into a Plan, which then reads record after record.
//
// A format first turns its schema into a graph of Shapes. New makes a tree
// and a type of that, and the format's reader walks the tree beside the record.
package plan

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Plan reads the records of one schema. It is immutable and safe for
// concurrent use.
type Plan struct {
	// Format names the format as the setting does: avro, protobuf.
	Format string
	// Type is what the schema declares, after logical types. A part whose type
	// only its values can tell is null here.
	Type schema.Type
	// Outline is nil for a format whose schemas say nothing of how they evolve.
	Outline *Outline
	// Version orders the schemas of a topic: a later one has a higher number. It is the registry's id or version
	// number, or 0 if that is not known. The code that compiles the plan sets it, before it is shared.
	Version int64
	// Append decodes data and appends its value to dst. The value may point
	// into data and scratch. An error says what is wrong and names the field,
	// but quotes none of the record.
	Append func(dst column.Value, data []byte, scratch *Scratch) (column.Value, error)
}

// New returns the plan for records of the shape. read appends one record by the
// unrolled shape, within the record's allowance of values.
func New[W any](
	format string, graph *Shape[W], read func(*Shape[W], column.Value, []byte, *Scratch) (column.Value, error),
) (*Plan, error) {
	root, t, err := unroll(graph)
	if err != nil {
		return nil, err
	}
	depth, longestName := depthOf(t), graph.longestName(map[*Shape[W]]bool{})
	p := &Plan{Format: format, Type: t}
	if root.Label != nil {
		p.Outline = root.outline()
	}
	p.Append = func(dst column.Value, data []byte, scratch *Scratch) (column.Value, error) {
		// The type becomes columns, even where the record has only a null.
		if err := scratch.Enter(depth); err != nil {
			return dst, fmt.Errorf("the schema is %w", err)
		}
		scratch.Begin(len(data))
		out, err := read(root, dst, data, scratch)
		if err == nil && (len(out)-len(dst))*longestName > freeNameBytes {
			err = holdNames(out[len(dst):], scratch)
		}
		if err != nil {
			return dst, err
		}
		return out, nil
	}
	return p, nil
}

// freeNameBytes of names in a record are not worth counting.
const freeNameBytes = 16 << 10

// holdNames meters the names of a value's fields. They come from the schema, but take room in a
// row as soon as the value is stored as text or as a map.
func holdNames(v column.Value, scratch *Scratch) error {
	bytes := 0
	for i := range v {
		bytes += len(v[i].Name)
	}
	return scratch.HoldText(bytes)
}

func depthOf(t schema.Type) (depth int) {
	for _, f := range t.Fields {
		depth = max(depth, depthOf(f.Type))
	}
	if t.Kind.Nested() {
		depth++
	}
	return depth
}
