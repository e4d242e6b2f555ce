package column

import (
	"errors"
	"math"

	"github.com/frazil-io/frazil/internal/schema"
)

// Type returns the narrowest type that holds v. It fails on a struct that
// names a field twice, because either value could be the one that was meant.
func (v Value) Type() (schema.Type, error) {
	m, err := v.Measure(math.MaxInt, math.MaxInt)
	return m.Type, err
}

// Measure is the type of a value, and how much room it takes in columns of that type.
type Measure struct {
	Type schema.Type
	// Cells counts the cells that the elements of its lists and maps take.
	Cells int
	// Cut is set if the type has too many parts to be worked out. The other fields are then unset.
	Cut bool
}

var errTooManyParts = errors.New("the type has too many parts")

// Measure is Type, but stops adding to a struct once more than maxFields of its fields have
// values. That is enough to know that a table cannot hold it. It gives up at a type of more than
// maxParts parts.
func (v Value) Measure(maxFields, maxParts int) (Measure, error) {
	if err := new(RepeatFinder).Check(v); err != nil {
		return Measure{}, err
	}
	s := shape{limits: &shapeLimits{maxFields, maxParts}}
	if err := s.add(v); err != nil {
		return Measure{Cut: errors.Is(err, errTooManyParts)}, err
	}
	_, cells := s.cells()
	return Measure{Type: s.typ(), Cells: cells}, nil
}

type shapeLimits struct{ fields, partsLeft int }

// shape is a type that is still being widened. It grows in place, so a long
// list costs what its elements do, however many fields they have between them.
type shape struct {
	name   string
	leaf   schema.Type // the widened type of the values that parts does not describe
	nested schema.Kind // the kind of the first nested value
	parts  []*shape
	place  map[string]*shape
	// valued counts the fields that came with a value, until it passes the limit.
	valued int
	// elements counts the elements of all the lists added, or the entries of the maps.
	elements int
	limits   *shapeLimits
}

func (s *shape) add(v Value) error {
	kind := v[0].Kind
	if !kind.Nested() {
		s.leaf = schema.Widen(s.leaf, v[0].leafType())
		return nil
	}
	if s.nested == schema.Null {
		s.nested = kind
		s.limits.partsLeft--
	}
	switch {
	case kind != s.nested:
		s.leaf = schema.Of(schema.String)
		return nil
	case kind == schema.Struct:
		return s.addFields(v)
	case s.parts == nil && kind == schema.List:
		s.parts = []*shape{{limits: s.limits}}
	case s.parts == nil:
		s.parts = []*shape{{limits: s.limits}, {limits: s.limits}}
	}
	n := 0
	for part := range v.Parts() {
		if err := s.parts[n%len(s.parts)].add(part); err != nil {
			return err
		}
		n++
	}
	s.elements += n / len(s.parts)
	return nil
}

// cells returns how many cells one value takes outside its lists, and how many all their elements take.
func (s *shape) cells() (own, elements int) {
	own = 1
	for _, part := range s.parts {
		partOwn, partElements := part.cells()
		elements += partElements + s.elements*partOwn
		if s.nested == schema.Struct {
			own += partOwn
		}
	}
	return own, elements
}

func (s *shape) addFields(v Value) error {
	if s.place == nil {
		s.place = map[string]*shape{}
	}
	for part := range v.Parts() {
		if s.valued > s.limits.fields {
			return nil
		}
		field := s.place[string(part[0].Name)]
		if field == nil {
			s.limits.partsLeft--
			if s.limits.partsLeft < 0 {
				return errTooManyParts
			}
			if part[0].Kind != schema.Null {
				s.valued++
			}
			field = &shape{name: string(part[0].Name), limits: s.limits}
			s.place[field.name] = field
			s.parts = append(s.parts, field)
		}
		if err := field.add(part); err != nil {
			return err
		}
	}
	return nil
}

func (s *shape) typ() schema.Type {
	var t schema.Type
	switch s.nested {
	case schema.List:
		t = schema.ListOf(s.parts[0].typ())
	case schema.Map:
		t = schema.MapOf(s.parts[0].typ(), s.parts[1].typ())
	case schema.Struct:
		t = schema.StructOf(make([]schema.Field, len(s.parts))...)
		for i, part := range s.parts {
			t.Fields[i] = schema.Field{Source: part.name, Type: part.typ()}
		}
	default:
		return s.leaf
	}
	return schema.Widen(t, s.leaf)
}

func (n *Node) leafType() schema.Type {
	return schema.Type{
		Kind: n.Kind, Precision: n.Precision, Scale: n.Scale, Wide: n.isWide(),
		OnlyNonFinite: n.IsNonFiniteText(), JSONNonFinite: n.isJSONNonFinite(),
	}
}

// fits reports whether a leaf column of type t holds n without widening.
func (n *Node) fits(t *schema.Type) bool {
	switch {
	case n.Kind == schema.Decimal && t.Kind == n.Kind:
		return n.Scale <= t.Scale && n.Precision-n.Scale <= t.Precision-t.Scale
	case t.OnlyNonFinite:
		return n.IsNonFiniteText()
	case n.Kind == t.Kind:
		return (t.Wide || !n.isWide()) && (t.JSONNonFinite || !n.isJSONNonFinite())
	case n.Kind == schema.Long && t.Kind == schema.Double:
		return !n.isWide()
	default:
		return !n.Kind.Nested() && schema.Widen(*t, n.leafType()).Equal(*t)
	}
}

// Stringified returns the first part of v that a column of type t would hold only by turning it into text, or nil.
// It skips parts that t lacks.
func (v Value) Stringified(t *schema.Type) *schema.Conflict {
	kind := v[0].Kind
	if t.Kind == schema.String && kind != schema.String && kind != schema.Null {
		return &schema.Conflict{Have: *t, Want: schema.Of(kind)}
	}
	if kind != t.Kind && (kind != schema.Struct || t.Kind != schema.Map) {
		return nil
	}
	n := 0
	for part := range v.Parts() {
		at := len(t.Fields) - 1 // a list's element, or a map's value
		if kind == schema.Map {
			at = n % 2
		} else if t.Kind == schema.Struct {
			at = findField(t.Fields, part[0].Name, n)
		}
		n++
		if at < 0 {
			continue
		}
		if c := part.Stringified(&t.Fields[at].Type); c != nil {
			if t.Kind == schema.Struct {
				c.Path = schema.JoinPath(t.Fields[at].Source, c.Path)
			}
			return c
		}
	}
	return nil
}

// findField returns the index of the named field, or -1. It starts to look at guess.
func findField(fields []schema.Field, name []byte, guess int) int {
	for i := range fields {
		if at := (guess + i) % len(fields); fields[at].Source == string(name) {
			return at
		}
	}
	return -1
}
