package column

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/schema"
)

// Type returns the narrowest type that holds v. It fails on a struct that
// names a field twice, because either value could be the one that was meant.
func (v Value) Type() (schema.Type, error) {
	root := &v[0]
	if !root.Kind.Nested() {
		return root.leafType(), nil
	}
	var (
		fields []schema.Field
		inner  [2]schema.Type // a list's element, or a map's key and value
		named  = map[string]bool{}
		n      int
	)
	for part := range v.Parts() {
		t, err := part.Type()
		if err != nil {
			return t, err
		}
		switch name := string(part[0].Name); {
		case root.Kind == schema.List:
			inner[0] = schema.Widen(inner[0], t)
		case root.Kind == schema.Map:
			inner[n%2] = schema.Widen(inner[n%2], t)
		case named[name]:
			return t, fmt.Errorf("field %q appears twice in one object", name)
		default:
			named[name] = true
			fields = append(fields, schema.Field{Source: name, Type: t})
		}
		n++
	}
	switch root.Kind {
	case schema.List:
		return schema.ListOf(inner[0]), nil
	case schema.Map:
		return schema.MapOf(inner[0], inner[1]), nil
	default:
		return schema.StructOf(fields...), nil
	}
}

func (n *Node) leafType() schema.Type {
	return schema.Type{Kind: n.Kind, Precision: n.Precision, Scale: n.Scale, Wide: n.wide()}
}
