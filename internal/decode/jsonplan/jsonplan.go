// Package jsonplan reads JSON by a schema, for Connect JSON and JSON Schema.
// It decodes a record as plain JSON, then gives each value its declared type.
package jsonplan

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
)

// Shape is the type of a JSON value. One of kind null takes any value as it is.
type Shape = plan.Shape[Wire]

// Part is a shape within another.
type Part = plan.Part[Wire]

// Wire is what the reader needs beyond a shape's kind and parts.
type Wire struct {
	// Loose lets a value that does not fit stay as plain JSON would have it.
	// Otherwise such a value is an error.
	Loose bool
	// Options makes a struct a union: a value goes into the part that is named
	// for its JSON type. Those are boolean, integer, number, string, array and object.
	Options bool
	// Defaults are the named values of a struct's fields for when they are absent.
	Defaults []column.Value

	positions map[string]int
}

// AddField adds a part to a struct, and reports whether its name is new.
func AddField(s *Shape, name string, field *Shape) bool {
	if _, taken := s.Wire.positions[name]; taken {
		return false
	}
	if s.Wire.positions == nil {
		s.Wire.positions = map[string]int{}
	}
	s.Wire.positions[name] = len(s.Parts)
	s.Parts = append(s.Parts, Part{Name: []byte(name), Shape: field})
	return true
}

// New returns the plan for records of the shape.
func New(format string, root *Shape) (*plan.Plan, error) { return plan.New(format, root, read) }

func read(root *Shape, dst column.Value, data []byte, scratch *plan.Scratch) (_ column.Value, err error) {
	if scratch.Nodes, err = json.Append(scratch.Nodes[:0], data, scratch); err != nil {
		return dst, err
	}
	// The typed value is a second copy, with a node more for each option of a union and key of a map.
	if err := scratch.HoldValues(len(scratch.Nodes)); err != nil {
		return dst, err
	}
	return Append(slices.Grow(dst, len(scratch.Nodes)), root, scratch.Nodes, scratch)
}

// Append appends the value that plain, which is decoded JSON, has as the shape.
func Append(dst column.Value, s *Shape, plain column.Value, scratch *plan.Scratch) (column.Value, error) {
	r := reader{out: dst, scratch: scratch}
	if err := r.value(s, plain); err != nil {
		return dst, err
	}
	r.out[len(dst)].Name = nil
	return r.out, nil
}
