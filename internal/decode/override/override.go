// Package override applies a table's type overrides: the entries of the setting columns. A column with one never
// widens. Each value is converted to its type exactly, or its record is rejected.
//
// A conversion leaves its own results as they are, so values that were read
// back from the table may pass through again.
package override

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Set is the overrides at and below one dotted path. It is immutable.
//
// A dot in a path may separate two names or belong to one, and both are matched. Paths pass through the elements of
// lists and the values of maps.
type Set struct {
	typeText string
	target   *target
	fields   map[string]*Set
	// parses is set if the type json occurs at or below the path.
	parses bool
}

// none is the set of a field that no override applies to.
var none = &Set{target: &target{}}

// OrNone returns the set, or for a nil one a set that changes nothing.
func (s *Set) OrNone() *Set { return cmp.Or(s, none) }

// Parse returns the set for the types of some paths, or nil if there are none.
func Parse(types map[string]string) (*Set, error) {
	if len(types) == 0 {
		return nil, nil
	}
	byPrefix := map[string]*Set{}
	at := func(prefix string) *Set {
		if byPrefix[prefix] == nil {
			byPrefix[prefix] = &Set{target: none.target, fields: map[string]*Set{}}
		}
		return byPrefix[prefix]
	}
	for _, path := range slices.Sorted(maps.Keys(types)) {
		typeText := Normalize(types[path])
		t, err := parse(typeText)
		if err != nil && strings.HasSuffix(path, ")") && typeText == "" {
			return nil, errors.New(`a type was cut at its comma: put quotes around it, as in "decimal(12, 2)"`)
		} else if err != nil {
			return nil, fmt.Errorf("%q: %q is not a type: %w", path, types[path], err)
		}
		dotted := path + "."
		at(dotted).typeText, at(dotted).target = typeText, t
		at(dotted).parses = at(dotted).parses || t.holdsJSON()
		starts := []int{0}
		for end, c := range dotted {
			if c == '.' {
				for _, start := range starts {
					at(dotted[:start]).parses = at(dotted[:start]).parses || t.holdsJSON()
					at(dotted[:start]).fields[dotted[start:end]] = at(dotted[:end+1])
				}
				starts = append(starts, end+1)
			}
		}
	}
	return at(""), nil
}

func (s *Set) field(name []byte) *Set {
	if f := s.fields[string(name)]; f != nil {
		return f
	}
	return none
}

// Context is what a conversion knows beyond the value.
type Context struct {
	Scratch *plan.Scratch
	// BareDebezium is set for a change event without a schema, where a decimal is
	// base64 unless the connector was told otherwise.
	BareDebezium bool
}

// Apply appends the struct v to dst with the overridden fields converted.
func (s *Set) Apply(dst, v column.Value, c Context) (column.Value, error) {
	return s.apply(dst, v, none.target, c)
}

// Names reports whether an override applies to a struct's field with the name, or within it. A nil set names none.
func (s *Set) Names(field string) bool { return s != nil && s.fields[field] != nil }

// ForField returns a function that converts the value of one field as Apply would, or nil if no override names it.
func (s *Set) ForField(name string, c Context) func(dst, v column.Value) (column.Value, error) {
	if !s.Names(name) {
		return nil
	}
	f := s.fields[name]
	return func(dst, v column.Value) (column.Value, error) { return f.apply(dst, v, f.target, c) }
}

// apply appends v as t, which is the set's own target or a part of it.
func (s *Set) apply(dst, v column.Value, t *target, c Context) (column.Value, error) {
	switch kind := v[0].Kind; {
	case kind == schema.Null && t.isFullyKnown():
		return append(dst, column.Node{Name: v[0].Name, Int: column.Declared}), nil
	case kind == schema.Null, t.kind == schema.Null && (len(s.fields) == 0 || !kind.Nested()):
		return append(dst, v...), nil
	case t.kind == schema.Map && (kind == schema.Struct || kind == schema.Map):
		return s.applyMap(dst, v, t.parts[0], t.parts[1], c)
	case t.kind == schema.Null && kind == schema.Map:
		return s.applyMap(dst, v, t, t, c)
	case t.kind == schema.Null:
		return s.applyParts(dst, v, t, c)
	case t.kind == schema.List && kind == schema.List:
		return s.applyParts(dst, v, t.parts[0], c)
	}
	n, err := t.convert(v, c)
	if err != nil {
		return dst, fmt.Errorf("the column's type is set to %s, but %w", s.typeText, err)
	}
	n.Name = v[0].Name
	return append(dst, n), c.Scratch.Hold(0)
}

// applyParts appends a struct, or a list whose elements become t.
func (s *Set) applyParts(dst, v column.Value, t *target, c Context) (_ column.Value, err error) {
	start := len(dst)
	dst = append(dst, v[0])
	for i := 1; i < len(v); i += len(v.At(i)) {
		if v[0].Kind == schema.List {
			dst, err = s.apply(dst, v.At(i), t, c)
		} else if f := s.field(v[i].Name); f == none {
			dst = append(dst, v.At(i)...)
		} else if dst, err = f.apply(dst, v.At(i), f.target, c); err != nil {
			err = plan.In(v[i].Name, err)
		}
		if err != nil {
			return dst, err
		}
	}
	dst.Close(start)
	return dst, nil
}

// applyMap appends a struct or a map as a map.
func (s *Set) applyMap(dst, v column.Value, key, value *target, c Context) (_ column.Value, err error) {
	start := len(dst)
	dst = append(dst, column.Node{Kind: schema.Map, Name: v[0].Name})
	for i := 1; i < len(v); i += len(v.At(i)) {
		if v[0].Kind == schema.Map {
			dst, err = s.apply(dst, v.At(i), key, c)
			i += len(v.At(i))
		} else {
			dst = append(dst, column.Text(v[i].Name))
			if key.kind != schema.String {
				last := len(dst) - 1
				dst, err = s.apply(dst[:last], dst[last:], key, c)
			}
		}
		if err == nil {
			dst, err = s.apply(dst, v.At(i), value, c)
		}
		if err != nil {
			return dst, err
		}
	}
	return c.Scratch.CloseMap(dst, start)
}

// isFullyKnown reports whether the column's type is known before any value is.
func (t *target) isFullyKnown() bool {
	return t.kind != schema.Null && (t.kind != schema.Decimal || t.precision > 0)
}

// Overlay returns the struct type seen with the overridden fields given their types.
func (s *Set) Overlay(seen schema.Type) schema.Type { return s.overlay(seen, none.target) }

func (s *Set) overlay(seen schema.Type, t *target) schema.Type {
	switch {
	case t.kind == schema.List:
		return schema.ListOf(s.overlay(within(seen, schema.List, 0), t.parts[0]))
	case t.kind == schema.Map:
		if seen.Kind == schema.Struct {
			seen = schema.Widen(schema.MapOf(schema.Of(schema.String), schema.Type{}), seen)
		}
		return schema.MapOf(
			none.overlay(within(seen, schema.Map, 0), t.parts[0]), s.overlay(within(seen, schema.Map, 1), t.parts[1]))
	case t.isFullyKnown():
		return schema.Type{Kind: t.kind, Precision: t.precision, Scale: t.scale, Wide: t.kind == schema.Long}
	case t.kind == schema.Decimal && seen.Kind != schema.Decimal:
		return schema.Type{}
	case len(s.fields) == 0:
		return seen
	}
	seen.Fields = slices.Clone(seen.Fields)
	for i := range seen.Fields {
		f := &seen.Fields[i]
		if seen.Kind == schema.Struct {
			set := s.field([]byte(f.Source))
			f.Pin, f.Type = set.typeText, set.overlay(f.Type, set.target)
		} else {
			f.Type = s.overlay(f.Type, t)
		}
	}
	return seen
}

// within returns the type of a part of t, if t is of the kind.
func within(t schema.Type, kind schema.Kind, part int) schema.Type {
	if t.Kind != kind {
		return schema.Type{}
	}
	return t.Fields[part].Type
}

// Check reports a stored field that was created under other overrides than these, if that matters. A nil set has no
// overrides.
func (s *Set) Check(stored schema.Type) error {
	s = s.OrNone()
	for _, f := range stored.Fields {
		if stored.Kind != schema.Struct {
			if err := s.Check(f.Type); err != nil {
				return err
			}
			continue
		}
		set := s.field([]byte(f.Source))
		err := set.Check(f.Type)
		switch {
		case f.Pin == set.typeText:
		case set.typeText == "":
			err = fmt.Errorf("its type was set to %s when the table was built, and is not set now", f.Pin)
		case f.Pin != "":
			err = fmt.Errorf("its type was set to %s when the table was built, and is now set to %s", f.Pin, set.typeText)
		case f.Key || set.target.holdsJSON() || !set.overlay(f.Type, set.target).SameStored(f.Type):
			// Even an override to a key column's own type may change its canonical keys.
			err = fmt.Errorf("it is stored as %s, and its type is now set to %s", f.Type, set.typeText)
		}
		if err != nil {
			return plan.In([]byte(f.Source), err)
		}
	}
	return nil
}

// Convert returns the leaf v converted as an override of type t would convert it, and reports whether that can be
// done.
func Convert(v column.Value, t schema.Type, c Context) (column.Node, bool) {
	to := target{kind: t.Kind, precision: t.Precision, scale: t.Scale}
	if t.Kind == schema.Date {
		to.unit = day
	}
	n, err := to.convert(v, c)
	n.Name = v[0].Name
	return n, err == nil
}
