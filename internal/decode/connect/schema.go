package connect

import (
	"bytes"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/jsonplan"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNotSchema = errors.New("not a Connect schema")

// kinds has JsonConverter's names, and those that other writers take from
// Connect's Java types.
var kinds = map[string]schema.Kind{
	"boolean": schema.Bool, "int8": schema.Int, "int16": schema.Int, "int32": schema.Int, "int64": schema.Long,
	"float": schema.Float, "float32": schema.Float, "double": schema.Double, "float64": schema.Double,
	"string": schema.String, "bytes": schema.Binary, "array": schema.List, "map": schema.Map, "struct": schema.Struct,
}

func compile(text []byte, scratch *plan.Scratch) (*plan.Plan, error) {
	root, err := json.Append(nil, text, scratch)
	if err != nil {
		return nil, err
	}
	// JSON Schema also has {"type":"string"}, but only Connect says "optional".
	if root.Field("optional") == nil && textOf(root, "type") != "struct" {
		return nil, errNotSchema
	}
	scratch.Begin(len(text))
	shape, err := shapeOf(root, scratch)
	if err != nil {
		return nil, err
	}
	return jsonplan.New(Format, shape)
}

func shapeOf(v column.Value, scratch *plan.Scratch) (*jsonplan.Shape, error) {
	s := &jsonplan.Shape{Kind: kinds[textOf(v, "type")]}
	var err error
	switch s.Kind {
	case schema.Null:
		err = errNotSchema
	case schema.Struct:
		err = addFields(s, v.Field("fields"), scratch)
	case schema.List:
		err = addParts(s, scratch, v.Field("items"))
	case schema.Map:
		err = addParts(s, scratch, v.Field("keys"), v.Field("values"))
	default:
	}
	if err != nil {
		return nil, err
	}
	parameters := v.Field("parameters")
	s.Conversion = logical.Connect(s, logical.Name{
		Name:      textOf(v, "name"),
		Precision: textOf(parameters, logical.PrecisionParameter),
		Scale:     textOf(parameters, logical.ScaleParameter),
	})
	return s, nil
}

func addParts(s *jsonplan.Shape, scratch *plan.Scratch, parts ...column.Value) error {
	for _, v := range parts {
		part, err := shapeOf(v, scratch)
		if err != nil {
			return err
		}
		s.Parts = append(s.Parts, jsonplan.Part{Shape: part})
	}
	return nil
}

func addFields(s *jsonplan.Shape, fields column.Value, scratch *plan.Scratch) error {
	if fields == nil || fields[0].Kind != schema.List {
		return errNotSchema
	}
	for v := range fields.Parts() {
		field, err := shapeOf(v, scratch)
		if err != nil {
			return err
		}
		name := v.Field("field")
		if name == nil || !jsonplan.AddField(s, string(name[0].Bytes), field) {
			return errNotSchema
		}
		// A default that does not fit its field must not cause records that never use it to be rejected.
		if plain := v.Field("default"); plain != nil {
			if value, err := jsonplan.Append(nil, field, plain, scratch); err == nil {
				value = value.Clone()
				value[0].Name = bytes.Clone(name[0].Bytes)
				s.Wire.Defaults = append(s.Wire.Defaults, value)
			}
		}
	}
	return nil
}

// textOf returns the string or number that is a member of object, or "".
func textOf(object column.Value, name string) string {
	if object != nil {
		if v := object.Field(name); v != nil {
			return string(v[0].Bytes)
		}
	}
	return ""
}
