package plan

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Shape is one type of a schema. W is what its format needs to read it.
//
// A named type is one Shape however often it is used, so shapes form a graph
// no larger than the schema, and recursion is a cycle in it.
type Shape[W any] struct {
	Wire W
	// Kind is the kind of the value as it is read, before any conversion.
	Kind schema.Kind
	// Either marks a union whose value is null or is one of the parts, which are similar enough to share a column.
	Either bool
	// Parts are a struct's fields, a list's element, or a map's key and value.
	Parts []Part[W]
	// Conversion, if set, is applied to each value that is not null.
	Conversion *Conversion
	// Label may be nil. A plan has an outline if its root has one.
	Label *Label
}

// Part is a shape within another. Only a struct's parts have names.
type Part[W any] struct {
	Name []byte
	// Field is the label of a struct's field, or nil.
	Field *Label
	*Shape[W]
}

// Conversion turns a value as it was read into the value that it stands for.
type Conversion struct {
	// Type is the type of the results, or null if each has its own.
	Type schema.Type
	// Apply overwrites the start of v with the result, which is never longer.
	Apply func(v column.Value, scratch *Scratch) error
}

// Convert applies the conversion to the last value of dst, which starts at index at.
func (c *Conversion) Convert(dst column.Value, at int, scratch *Scratch) (column.Value, error) {
	if dst[at].Kind == schema.Null {
		return dst, nil
	}
	if err := c.Apply(dst[at:], scratch); err != nil {
		return dst, err
	}
	return dst[:at+1+int(dst[at].Inner)], scratch.Hold(0)
}

// JSONText turns any value into its canonical JSON.
var JSONText = &Conversion{
	Type: schema.Of(schema.String),
	Apply: func(v column.Value, scratch *Scratch) error {
		// The text repeats the names of the fields, which the record does not hold. Keep meters it only once it has
		// been made, so a part of its cost is counted first.
		if err := scratch.HoldText(v.Size() / 2); err != nil {
			return err
		}
		v[0] = column.Text(scratch.Keep(v.AppendJSON(scratch.Bytes)))
		return nil
	},
}

// The limits on a schema. They are far past what a table holds, and are there
// because n types that each use the next twice unroll into 2^n.
const (
	MaxShapes      = 200_000
	MaxSchemaDepth = 1000
)

// ErrSchemaTooLarge reports a schema past MaxShapes or MaxSchemaDepth.
var ErrSchemaTooLarge = fmt.Errorf("the schema has more than %d parts or %d levels", MaxShapes, MaxSchemaDepth)

// unroll returns the shape to read records by, and their type.
//
// A shape that recurs within itself becomes JSON text at that point. Below the
// point the graph is left as it is, so no text is ever nested in text.
func unroll[W any](root *Shape[W]) (*Shape[W], schema.Type, error) {
	u := unroller[W]{open: map[*Shape[W]]bool{}}
	tree, t := u.unroll(root)
	if u.shapes > MaxShapes {
		return nil, schema.Type{}, ErrSchemaTooLarge
	}
	return tree, t, nil
}

type unroller[W any] struct {
	open   map[*Shape[W]]bool
	shapes int
}

func (u *unroller[W]) unroll(s *Shape[W]) (*Shape[W], schema.Type) {
	if len(u.open) > MaxSchemaDepth {
		u.shapes += MaxShapes
	}
	u.shapes++
	switch {
	case s.Conversion != nil:
		return s, s.Conversion.Type
	case len(s.Parts) == 0, u.shapes > MaxShapes:
		return s, schema.Of(s.Kind)
	}
	tree := *s
	if u.open[s] {
		tree.Conversion = JSONText
		return &tree, JSONText.Type
	}
	u.open[s] = true
	defer delete(u.open, s)

	tree.Parts = slices.Clone(s.Parts)
	fields := make([]schema.Field, len(s.Parts))
	for i, part := range s.Parts {
		fields[i].Source = string(part.Name)
		tree.Parts[i].Shape, fields[i].Type = u.unroll(part.Shape)
	}
	return &tree, s.typeOf(fields)
}

// longestName returns the length of the longest name in the graph of shapes.
func (s *Shape[W]) longestName(seen map[*Shape[W]]bool) (bytes int) {
	if seen[s] {
		return 0
	}
	seen[s] = true
	for _, part := range s.Parts {
		bytes = max(bytes, len(part.Name), part.longestName(seen))
	}
	return bytes
}

func (s *Shape[W]) typeOf(parts []schema.Field) schema.Type {
	switch {
	case s.Either:
		t := parts[0].Type
		for _, other := range parts[1:] {
			t = schema.Widen(t, other.Type)
		}
		return t
	case s.Kind == schema.List:
		return schema.ListOf(parts[0].Type)
	case s.Kind == schema.Map:
		return schema.MapOf(parts[0].Type, parts[1].Type)
	default:
		return schema.StructOf(parts...)
	}
}
