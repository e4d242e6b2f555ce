package override

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// The type json is a step of its own, before keys, masks and the other conversions, which all see the parsed
// fields. Unlike those conversions it must not be applied twice, since the parsed JSON may hold a string that looks
// like JSON too.

// OnlyParses reports whether the type is json, or a list of that.
func OnlyParses(typeText string) bool {
	t, err := parse(Normalize(typeText))
	if err != nil {
		return false
	}
	for t.kind == schema.List {
		t = t.parts[0]
	}
	return t.json
}

func (t *target) holdsJSON() bool { return t.json || slices.ContainsFunc(t.parts, (*target).holdsJSON) }

// ParsesJSON reports whether any of the overrides has the type json. A nil set has none.
func (s *Set) ParsesJSON() bool { return s != nil && s.parses }

// Within returns the overrides at and below a field.
func (s *Set) Within(name string) *Set { return s.field([]byte(name)) }

// JSONParser parses the text whose type override is json.
type JSONParser struct {
	Scratch *plan.Scratch
	// Keeps reports whether a string is to stay as it is. It may be nil.
	Keeps func(column.Value) bool
}

// Append appends v to dst, with each text parsed that the set gives the type json.
func (p JSONParser) Append(dst, v column.Value, s *Set) (column.Value, error) {
	return p.append(dst, v, s, s.target, 0)
}

// append appends v, which lies so many levels deep, as t, which is the set's own target or a part of it.
func (p JSONParser) append(dst, v column.Value, s *Set, t *target, depth int) (column.Value, error) {
	n := &v[0]
	isText := n.Kind == schema.String && n.Int != column.Numeral || n.Kind == schema.Binary
	if !t.json || !isText || p.Keeps != nil && p.Keeps(v) {
		return p.appendParts(dst, v, s, t, depth)
	}
	start := len(dst)
	lenient := p.Scratch.LenientJSON
	p.Scratch.LenientJSON = true
	dst, err := json.AppendWithin(dst, n.Bytes, depth, p.Scratch)
	p.Scratch.LenientJSON = lenient
	if err != nil {
		return dst, fmt.Errorf("its type is set to json, but the text is %w", err)
	}
	dst[start].Name = n.Name
	if !s.parsesWithin() {
		return dst, nil
	}
	return p.appendParts(dst[:start], slices.Clone(dst[start:]), s, t, depth)
}

func (s *Set) parsesWithin() bool {
	for _, inner := range s.fields {
		if inner.parses {
			return true
		}
	}
	return false
}

// appendParts follows paths as Apply does: through the elements of lists, and the values of maps.
func (p JSONParser) appendParts(dst, v column.Value, s *Set, t *target, depth int) (_ column.Value, err error) {
	kind := v[0].Kind
	if !s.parses || !kind.Nested() {
		return append(dst, v...), nil
	}
	partTarget := none.target
	if t.kind.Nested() {
		partTarget = t.parts[len(t.parts)-1]
	}
	start := len(dst)
	dst = append(dst, v[0])
	for i := 1; i < len(v); i += len(v.At(i)) {
		if kind == schema.Map {
			dst = append(dst, v.At(i)...)
			i += len(v.At(i))
		}
		if kind != schema.Struct || t.kind == schema.Map {
			dst, err = p.append(dst, v.At(i), s, partTarget, depth+1)
		} else {
			field := s.field(v[i].Name)
			if dst, err = p.append(dst, v.At(i), field, field.target, depth+1); err != nil {
				err = plan.In(v[i].Name, err)
			}
		}
		if err != nil {
			return dst, err
		}
	}
	dst.Close(start)
	return dst, nil
}

// WithoutJSONText returns the type that a schema declares, with no type for the text whose type override is json.
// Only its values can tell what that becomes. The set may be nil.
func (s *Set) WithoutJSONText(declared schema.Type) schema.Type {
	if !s.ParsesJSON() {
		return declared
	}
	return s.withoutJSONText(declared, s.target)
}

func (s *Set) withoutJSONText(declared schema.Type, t *target) schema.Type {
	if t.json && (declared.Kind == schema.String || declared.Kind == schema.Binary) {
		return schema.Type{}
	}
	declared.Fields = slices.Clone(declared.Fields)
	for i := range declared.Fields {
		f := &declared.Fields[i]
		switch {
		case declared.Kind == schema.Map && i == 0:
		case t.kind.Nested():
			f.Type = s.withoutJSONText(f.Type, t.parts[len(t.parts)-1])
		case declared.Kind == schema.Struct:
			field := s.field([]byte(f.Source))
			f.Type = field.withoutJSONText(f.Type, field.target)
		default:
			f.Type = s.withoutJSONText(f.Type, none.target)
		}
	}
	return declared
}
