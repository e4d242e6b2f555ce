package jsonplan

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// reader follows decoded JSON, whose depth has been checked already.
type reader struct {
	out     column.Value
	scratch *plan.Scratch
}

// value appends v as the shape, and leaves it to the caller to set its name.
func (r *reader) value(s *Shape, v column.Value) error {
	at, seen := len(r.out), v[0].Kind
	if seen == schema.Null || s.Kind == schema.Null {
		r.out = append(r.out, v...)
		return nil
	}
	var err error
	switch option := optionFor(s, &v[0]); {
	case option != nil:
		err = r.option(option, v)
	case s.Kind == schema.Struct && seen == schema.Struct && !s.Wire.Options:
		err = r.fields(s, v)
	case s.Kind == schema.List && seen == schema.List:
		err = r.list(s, v)
	case s.Kind == schema.Map && (seen == schema.Struct || seen == schema.List && areEntries(v)):
		err = r.entries(s, v)
	default:
		r.out = append(r.out, v...)
		return r.leaf(s, at)
	}
	if err == nil && s.Conversion != nil {
		r.out, err = s.Conversion.Convert(r.out, at, r.scratch)
	}
	return err
}

// leaf gives the last value, which is plain JSON and starts at index at, the type of the shape.
func (r *reader) leaf(s *Shape, at int) (err error) {
	n := &r.out[at]
	switch fits := retype(s, n, r.scratch); {
	case fits && s.Conversion != nil:
		r.out, err = s.Conversion.Convert(r.out, at, r.scratch)
	case !fits && !s.Wire.Loose && !logical.IsPlaceholder(n):
		err = fmt.Errorf("a JSON %s that is not the %s which the schema declares", jsonType(n), s.Kind)
	}
	return err
}

// optionFor returns the part of a union that takes n, if s is a union and has one.
func optionFor(s *Shape, n *column.Node) *Part {
	if !s.Wire.Options || logical.IsPlaceholder(n) {
		return nil
	}
	name := jsonType(n)
	at, ok := s.Wire.positions[name]
	if !ok && (name == "integer" || name == "number") {
		if at, ok = s.Wire.positions["number"]; !ok {
			at, ok = s.Wire.positions["integer"]
		}
	}
	if !ok {
		return nil
	}
	return &s.Parts[at]
}

func (r *reader) open(kind schema.Kind) (at int) {
	r.out = append(r.out, column.Node{Kind: kind})
	return len(r.out) - 1
}

func (r *reader) field(part *Part, v column.Value) error {
	at := len(r.out)
	if err := r.value(part.Shape, v); err != nil {
		return plan.In(part.Name, err)
	}
	r.out[at].Name = part.Name
	return nil
}

func (r *reader) option(part *Part, v column.Value) error {
	at := r.open(schema.Struct)
	err := r.field(part, v)
	r.out.Close(at)
	return err
}

// fields keeps the members that the schema does not declare, as plain JSON.
func (r *reader) fields(s *Shape, v column.Value) error {
	at := r.open(schema.Struct)
	position, inOrder := -1, 0
	for member := range v.Parts() {
		var declared bool
		position++
		if position < len(s.Parts) && string(s.Parts[position].Name) == string(member[0].Name) {
			if position == inOrder {
				inOrder++
			}
		} else if position, declared = s.Wire.positions[string(member[0].Name)]; !declared {
			r.out = append(r.out, member...)
			continue
		}
		if err := r.field(&s.Parts[position], member); err != nil {
			return err
		}
	}
	if inOrder < len(s.Parts) && len(s.Wire.Defaults) > 0 {
		if err := r.defaults(s, v); err != nil {
			return err
		}
	}
	r.out.Close(at)
	return nil
}

// defaults appends the default of each field that v leaves out.
func (r *reader) defaults(s *Shape, v column.Value) error {
	if err := r.scratch.Spend(len(s.Parts)); err != nil {
		return err
	}
	base := r.scratch.Push(len(s.Parts))
	present := r.scratch.Stack[base:]
	r.scratch.Stack = r.scratch.Stack[:base]
	for member := range v.Parts() {
		if position, ok := s.Wire.positions[string(member[0].Name)]; ok {
			present[position] = 1
		}
	}
	for _, value := range s.Wire.Defaults {
		if present[s.Wire.positions[string(value[0].Name)]] == 1 {
			continue
		}
		size := 0
		for i := range value {
			size += 1 + len(value[i].Bytes)/16
		}
		if err := r.scratch.Spend(size); err != nil {
			return plan.In(value[0].Name, err)
		}
		r.out = append(r.out, value...)
	}
	return nil
}

func (r *reader) list(s *Shape, v column.Value) error {
	at := r.open(schema.List)
	for element := range v.Parts() {
		if err := r.value(s.Parts[0].Shape, element); err != nil {
			return err
		}
	}
	r.out.Close(at)
	return nil
}

// entries reads a map from an object, or from an array of entries.
func (r *reader) entries(s *Shape, v column.Value) (err error) {
	at := r.open(schema.Map)
	for entry := range v.Parts() {
		value := entry
		if v[0].Kind == schema.List {
			var key column.Value
			key, value = splitEntry(entry)
			err = r.unnamed(s.Parts[0].Shape, key)
		} else {
			r.out = append(r.out, column.Text(entry[0].Name))
			err = r.leaf(s.Parts[0].Shape, len(r.out)-1)
		}
		if err != nil {
			return err
		}
		if err := r.unnamed(s.Parts[1].Shape, value); err != nil {
			return err
		}
	}
	r.out, err = r.scratch.CloseMap(r.out, at)
	return err
}

func (r *reader) unnamed(s *Shape, v column.Value) error {
	at := len(r.out)
	if err := r.value(s, v); err != nil {
		return err
	}
	r.out[at].Name = nil
	return nil
}

func areEntries(list column.Value) bool {
	for entry := range list.Parts() {
		if key, value := splitEntry(entry); key == nil || value == nil {
			return false
		}
	}
	return true
}

// splitEntry reads Connect's [key, value] and Confluent's {"key":…, "value":…}.
func splitEntry(entry column.Value) (key, value column.Value) {
	if entry[0].Inner == 0 {
		return nil, nil
	}
	key = entry.At(1)
	value = entry[1+len(key):]
	switch {
	case len(value) == 0 || len(value.At(0)) < len(value):
		return nil, nil
	case entry[0].Kind == schema.Struct:
		return entry.Field("key"), entry.Field("value")
	default:
		return key, value
	}
}
