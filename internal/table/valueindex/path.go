package valueindex

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Path says where in a row the indexed values are.
type Path struct {
	// Name is the path as the settings give it.
	Name string
	// Column is a place in the schema's layout, and Steps lead on from that column.
	Column int
	Steps  []Step
	// Type is the type of the values. Only a column of a key may have a nested type, and is then indexed as its text.
	Type schema.Type
}

// StepKind says what a step goes into.
type StepKind uint8

// The kinds of step. Only other JSONMember steps can follow a JSONMember.
const (
	StructField StepKind = iota
	ListElement
	MapEntry
	JSONMember
)

// Step leads from a value to some of the values within it.
type Step struct {
	Kind StepKind
	// Name is the field's column name, the entry's key or the member's name. It is empty for a ListElement.
	Name string

	// place is a field's position in its struct, which no later schema changes. key is a map entry's key.
	place int
	key   column.Node
}

// These say why a name has no path.
var (
	ErrNoSuchPath = errors.New("no record has had it")
	ErrNestedPath = errors.New("it is a struct or a map: name a field or a key within it")
)

// Resolve finds what an entry of the setting index names. A column or a field goes by its own name, or
// by any that it has had in the records. A name with dots is tried whole before it is split.
func Resolve(s *schema.Schema, name string) (Path, error) {
	row := &schema.Node{}
	if s.Lineage != nil {
		row = &s.Lineage.Row
	}
	steps, leaf, ok := resolveField(s.Layout(), row, name)
	switch {
	case !ok:
		return Path{}, ErrNoSuchPath
	case leaf.Kind.Nested():
		return Path{}, ErrNestedPath
	default:
		return Path{Name: name, Column: steps[0].place, Steps: steps[1:], Type: leaf}, nil
	}
}

// ColumnPath returns the path of the whole column at a place in the schema's layout.
func ColumnPath(s *schema.Schema, place int) Path {
	f := s.Layout()[place]
	return Path{Name: f.Name, Column: place, Type: storedType(f.Type)}
}

func storedType(t schema.Type) schema.Type {
	if t.Stored() != t.Kind {
		return schema.Of(t.Stored())
	}
	return t
}

// resolveField resolves a path that starts with one of the fields, whose former names the node has.
func resolveField(fields []schema.Field, node *schema.Node, path string) (steps []Step, leaf schema.Type, ok bool) {
	for end := len(path); end >= 0; end = strings.LastIndexByte(path[:end], '.') {
		name := path[:end]
		place := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
		if place < 0 {
			place = slices.IndexFunc(fields, func(f schema.Field) bool { return f.Source == node.SourceOf(name) })
		}
		if place < 0 {
			continue
		}
		if steps, leaf, ok = resolveWithinField(fields, place, node, path[end:]); ok {
			return steps, leaf, true
		}
	}
	return nil, leaf, false
}

func resolveWithinField(fields []schema.Field, place int, node *schema.Node, rest string) ([]Step, schema.Type, bool) {
	f, inner := fields[place], &schema.Node{}
	if member := node.Member(f.Source); member != nil {
		inner = &member.Inner
	}
	steps, leaf, ok := resolveWithin(f.Type, inner, rest)
	return slices.Insert(steps, 0, Step{Kind: StructField, Name: f.Name, place: place}), leaf, ok
}

// resolveWithin resolves the rest of a path, which is empty or starts with a dot, within a value of type t.
func resolveWithin(t schema.Type, node *schema.Node, rest string) (steps []Step, leaf schema.Type, ok bool) {
	element := node.Element
	if element == nil {
		element = &schema.Node{}
	}
	switch {
	case t.Kind == schema.List:
		steps, leaf, ok = resolveWithin(t.Fields[0].Type, element, rest)
		return slices.Insert(steps, 0, Step{Kind: ListElement}), leaf, ok
	case t.Kind == schema.Struct:
		return resolveWithinStruct(t, node, rest)
	case rest == "":
		return nil, storedType(t), true
	case t.Kind == schema.Map:
		return resolveEntry(t, element, rest[1:])
	case t.Kind == schema.String:
		for name := range strings.SplitSeq(rest[1:], ".") {
			steps = append(steps, Step{Kind: JSONMember, Name: name})
		}
		return steps, schema.Of(schema.String), true
	default:
		return nil, leaf, false
	}
}

func resolveWithinStruct(t schema.Type, node *schema.Node, rest string) (steps []Step, leaf schema.Type, ok bool) {
	if rest != "" {
		if steps, leaf, ok = resolveField(t.Fields, node, rest[1:]); ok {
			return steps, leaf, true
		}
	}
	// A field that has become a union is still named as it was, and that means its first type.
	bare := slices.IndexFunc(t.Fields, func(f schema.Field) bool { return node.Union && f.Source == node.Bare })
	if bare < 0 {
		return nil, t, rest == ""
	}
	return resolveWithinField(t.Fields, bare, node, rest)
}

// resolveEntry resolves a path that starts with a key of a map. It takes the longest key that leads to a value.
func resolveEntry(t schema.Type, values *schema.Node, path string) (steps []Step, leaf schema.Type, ok bool) {
	for end := len(path); end >= 0; end = strings.LastIndexByte(path[:end], '.') {
		key, isKey := column.Parse(path[:end], t.Fields[0].Type)
		steps, leaf, ok = resolveWithin(t.Fields[1].Type, values, path[end:])
		if ok && isKey && (!leaf.Kind.Nested() || !strings.Contains(path[:end], ".")) {
			return slices.Insert(steps, 0, Step{Kind: MapEntry, Name: path[:end], key: key}), leaf, true
		}
	}
	return nil, leaf, false
}

// Equal reports whether two paths of one schema lead to the same values.
func (p Path) Equal(other Path) bool {
	return p.Column == other.Column &&
		slices.EqualFunc(p.Steps, other.Steps, func(a, b Step) bool { return a.Kind == b.Kind && a.Name == b.Name })
}

// HasManyValues reports whether one row can have several values at the path.
func (p Path) HasManyValues() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Kind == ListElement })
}

func (p Path) isInJSON() bool { return len(p.Steps) > 0 && p.Steps[len(p.Steps)-1].Kind == JSONMember }

// Describe returns text that is the same under two schemas of a table if a row has the same entries under both.
func (p Path) Describe(s *schema.Schema) string {
	text := fmt.Sprintf("field %d, %s with scale %d", s.Layout()[p.Column].ID, encodedKind(p.Type.Kind), p.Type.Scale)
	for _, step := range p.Steps {
		if step.Kind == StructField {
			text += fmt.Sprintf(", field at %d", step.place)
		} else {
			text += fmt.Sprintf(", step %d to %q", step.Kind, step.Name)
		}
	}
	return text
}
