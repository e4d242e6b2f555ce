package plan

import (
	"cmp"

	"github.com/frazil-io/frazil/internal/schema"
)

// Label is what a schema says of a type or a field besides its values: mostly what lets a table
// recognize it in another schema.
type Label struct {
	// Name is the full name of a named type, and Aliases are the other names of that type, or of a field.
	Name    string
	Aliases []string
	// Branch is the name of the type's field in a union's struct. It is empty in a format without unions.
	Branch string
	// Union is set on a struct whose fields are a union's branches.
	Union bool
	// Number is the field number in Protobuf. Encoding is the same for two fields if one can read the other's
	// bytes.
	Number   int32
	Encoding string
	// Tags are the field's tags, by which the rules of Confluent's registry select it.
	Tags []string
}

// Outline is the tree of a plan's values, with their labels. It is immutable.
type Outline struct {
	Label
	// Kind is null if only the values can tell.
	Kind schema.Kind
	// Narrower is the other branch of a union of two numeric types, which share a column.
	Narrower *Outline
	Fields   []OutlineField
	// Element describes a list's elements, or a map's values.
	Element *Outline
}

// OutlineField is a struct's field or a union's branch. Label is the field's own, and not its type's.
type OutlineField struct {
	Name  string
	Label Label
	Type  *Outline
}

// outline describes an unrolled shape.
func (s *Shape[W]) outline() *Outline {
	o := &Outline{Label: *cmp.Or(s.Label, &Label{}), Kind: s.Kind}
	switch {
	case s.Conversion != nil:
		o.Kind, o.Union = s.Conversion.Type.Kind, false
	case len(s.Parts) == 0:
	case s.Either && len(s.Parts) == 1:
		return s.Parts[0].outline()
	case s.Either:
		wider, narrower := s.Parts[0].outline(), s.Parts[1].outline()
		if wider.Kind < narrower.Kind {
			wider, narrower = narrower, wider
		}
		wider.Narrower = narrower
		return wider
	case s.Kind == schema.Struct:
		o.Fields = make([]OutlineField, len(s.Parts))
		for i, part := range s.Parts {
			o.Fields[i] = OutlineField{string(part.Name), *cmp.Or(part.Field, &Label{}), part.outline()}
		}
	default:
		o.Element = s.Parts[len(s.Parts)-1].outline()
	}
	return o
}

// Field returns the outline of the named field, or nil.
func (o *Outline) Field(name string) *Outline {
	for i := range o.Fields {
		if o.Fields[i].Name == name {
			return o.Fields[i].Type
		}
	}
	return nil
}
