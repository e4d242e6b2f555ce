// Package jsonschema reads JSON with the types that a JSON Schema gives it.
//
// It does not validate. A schema says which columns there are and what their text
// and numbers stand for, and whatever a record has beyond that is plain JSON.
package jsonschema

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/decode/jsonplan"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Format is the name of the format in settings.
const Format = "jsonschema"

// maxSteps bounds the work of compiling. Alternatives are merged, and a schema of
// n parts can have 2^n different merges.
const maxSteps = 5 * plan.MaxShapes

// Compile returns the plan for a schema, given those that it refers to by name.
func Compile(text string, references map[string]string) (*plan.Plan, error) {
	c := compiler{documents: documents{byName: map[string]*resource{}}, shapes: map[string]*jsonplan.Shape{}}
	for _, name := range slices.Sorted(maps.Keys(references)) {
		if _, err := c.add(name, references[name]); err != nil {
			return nil, fmt.Errorf("parse the JSON Schema %q: %w", name, err)
		}
	}
	root, err := c.add("", text)
	if err != nil {
		return nil, fmt.Errorf("parse the JSON Schema: %w", err)
	}
	shape := c.shapeOf([]*node{root})
	if c.steps > maxSteps {
		return nil, plan.ErrSchemaTooLarge
	}
	if shape.Kind == schema.Struct && !shape.Wire.Options {
		shape.Label.Name = recordName(root)
	}
	return jsonplan.New(Format, shape)
}

var typeName = regexp.MustCompile(`^[\pL_][\pL\pN_.$-]*$`)

// recordName returns the schema's title if that is a type's name, as the serializers' subject
// strategies take it to be. A title in prose may be reworded with any version, and so names nothing.
func recordName(root *node) string {
	if title := root.get("title").text(); typeName.MatchString(title) {
		return title
	}
	return ""
}

// compiler turns schemas into shapes. Once past maxSteps it returns at once from
// everything, and its results mean nothing.
type compiler struct {
	documents
	// shapes are keyed by the schemas that they merge, which is how recursion is found.
	shapes       map[string]*jsonplan.Shape
	steps, depth int
}

func newShape() *jsonplan.Shape { return &jsonplan.Shape{Wire: jsonplan.Wire{Loose: true}} }

// shapeOf returns the shape of a value that matches any one of the schemas.
func (c *compiler) shapeOf(alternatives []*node) *jsonplan.Shape {
	found := schemaSet{allowed: map[*node]types{}}
	var allowed types
	for _, n := range alternatives {
		allowed |= c.visit(&found, n, c.depth)
	}
	schemas := slices.DeleteFunc(found.schemas, func(n *node) bool { return !saysMore(n) })
	if allowed == anything && slices.ContainsFunc(schemas, func(n *node) bool { return n.get("properties") != nil }) {
		allowed = object
	}
	if allowed == anything || c.steps > maxSteps {
		return newShape()
	}

	key := []byte{byte(allowed)}
	for _, n := range schemas {
		key = strconv.AppendInt(append(key, ' '), int64(n.id), 10)
	}
	if s := c.shapes[string(key)]; s != nil {
		return s
	}
	s := newShape()
	c.shapes[string(key)] = s
	c.depth++
	c.fill(s, allowed, schemas)
	c.depth--
	return s
}

// saysMore reports whether n does more than bring in other schemas, or allow null.
func saysMore(n *node) bool {
	if own := ownTypes(n); own != anything {
		return own != 0
	}
	return slices.ContainsFunc([]string{"properties", "additionalProperties", "items", "format", "connect.type"},
		func(keyword string) bool { return n.get(keyword) != nil })
}

// fill makes s the one type that is allowed, or a struct with an option for each.
func (c *compiler) fill(s *jsonplan.Shape, allowed types, schemas []*node) {
	union := !slices.ContainsFunc(options, func(o option) bool { return o.types == allowed })
	for _, o := range options {
		if allowed&o.types != o.types {
			continue
		}
		allowed &^= o.types
		target := s
		if union {
			s.Kind = schema.Struct
			s.Wire.Options = true
			s.Label = &plan.Label{Union: true}
			target = newShape()
			jsonplan.AddField(s, o.name, target)
		}
		target.Label = &plan.Label{Branch: o.name}
		relevant := slices.DeleteFunc(slices.Clone(schemas), func(n *node) bool { return ownTypes(n)&o.types == 0 })
		switch o.types {
		case object:
			c.object(target, relevant)
		case array:
			c.array(target, relevant)
		default:
			leaf(target, o.types, relevant)
		}
	}
}

// agreed returns the text at a path of keywords, if the schemas that give a type all
// have the same there. One without a type may add to them, but not differ.
func agreed(schemas []*node, path ...string) string {
	found := map[string]bool{}
	for _, n := range schemas {
		typed := ownTypes(n) != anything
		for _, keyword := range path {
			n = n.get(keyword)
		}
		if typed || n != nil {
			found[n.text()] = true
		}
	}
	if len(found) != 1 {
		return ""
	}
	return slices.Collect(maps.Keys(found))[0]
}

func connectName(schemas []*node) logical.Name {
	return logical.Name{
		Name:      agreed(schemas, "title"),
		Precision: agreed(schemas, "connect.parameters", logical.PrecisionParameter),
		Scale:     agreed(schemas, "connect.parameters", logical.ScaleParameter),
	}
}

var formats = map[string]*plan.Conversion{
	"date":      logical.Format(schema.Date),
	"date-time": logical.Format(schema.Timestamptz),
}

func leaf(s *jsonplan.Shape, t types, schemas []*node) {
	name := connectName(schemas)
	switch connectType := agreed(schemas, "connect.type"); {
	case t == boolean:
		s.Kind = schema.Bool
	case connectType == "bytes" && (t == text || name.Name == logical.DecimalName):
		s.Kind = schema.Binary
	case t == text:
		s.Kind = schema.String
		s.Conversion = formats[agreed(schemas, "format")]
	case t == integer && (connectType == "int8" || connectType == "int16" || connectType == "int32"):
		s.Kind = schema.Int
	case t == integer:
		s.Kind = schema.Long
	case connectType == "float32":
		s.Kind = schema.Float
	default:
		s.Kind = schema.Double
	}
	s.Conversion = cmp.Or(logical.Connect(s, name), s.Conversion)
}

// under returns what each of the schemas has under the keyword.
func under(schemas []*node, keyword string) (found []*node) {
	for _, n := range schemas {
		if value := n.get(keyword); value != nil {
			found = append(found, value)
		}
	}
	return found
}

func (c *compiler) array(s *jsonplan.Shape, schemas []*node) {
	items := under(schemas, "items")
	if len(under(schemas, "prefixItems")) > 0 {
		items = nil // a tuple, whose elements each have their own type
	}
	if entries := under(items, "properties"); agreed(schemas, "connect.type") == "map" && len(entries) > 0 {
		s.Kind = schema.Map
		s.Parts = []jsonplan.Part{{Shape: c.shapeOf(under(entries, "key"))}, {Shape: c.shapeOf(under(entries, "value"))}}
		return
	}
	s.Kind = schema.List
	s.Parts = []jsonplan.Part{{Shape: c.shapeOf(items)}}
}

func (c *compiler) object(s *jsonplan.Shape, schemas []*node) {
	var names []string
	declared := map[string][]*node{}
	for _, properties := range under(schemas, "properties") {
		c.steps += len(properties.all())
		for _, property := range properties.all() {
			name := string(property.Name)
			if declared[name] == nil {
				names = append(names, name)
			}
			declared[name] = append(declared[name], property)
		}
		if c.steps > maxSteps {
			return
		}
	}
	if len(names) == 0 {
		c.dictionary(s, schemas)
		return
	}
	// Confluent's converter writes properties in no order, and numbers them.
	position := func(name string) int64 {
		if index := declared[name][0].get("connect.index"); index.is(schema.Long) {
			return index.Int
		}
		return math.MaxInt64
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(position(a), position(b)) })

	s.Kind = schema.Struct
	for _, name := range names {
		jsonplan.AddField(s, name, c.shapeOf(declared[name]))
		label := &plan.Label{}
		for _, tags := range under(declared[name], "confluent:tags") {
			for _, tag := range tags.all() {
				label.Tags = append(label.Tags, tag.text())
			}
		}
		s.Parts[len(s.Parts)-1].Field = label
	}
	s.Conversion = logical.Connect(s, connectName(schemas))
}

// dictionary makes a map of an object that has no properties but a schema for any
// others. Without that, only its values can tell its type.
func (c *compiler) dictionary(s *jsonplan.Shape, schemas []*node) {
	values := under(schemas, "additionalProperties")
	for _, patterns := range under(schemas, "patternProperties") {
		values = append(values, patterns.all()...)
	}
	if slices.ContainsFunc(values, func(n *node) bool { return len(n.all()) > 0 }) {
		s.Kind = schema.Map
		s.Parts = []jsonplan.Part{{Shape: &jsonplan.Shape{Kind: schema.String}}, {Shape: c.shapeOf(values)}}
	}
}
