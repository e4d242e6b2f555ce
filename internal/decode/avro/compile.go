package avro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var primitives = map[string]struct {
	op   op
	kind schema.Kind
}{
	"null": {opNull, schema.Null}, "boolean": {opBool, schema.Bool},
	"int": {opInt, schema.Int}, "long": {opLong, schema.Long},
	"float": {opFloat, schema.Float}, "double": {opDouble, schema.Double},
	"string": {opString, schema.String}, "bytes": {opBytes, schema.Binary},
}

// compiler turns a parsed schema into shapes.
type compiler struct {
	// definitions holds all the named types, and named those that have been compiled, by full name.
	definitions map[string]*avro.SchemaNode
	named       map[string]*shape
	// entries are the records that stand for the entries of a Connect map.
	entries map[*shape]bool
}

// shapeOf compiles n, whose references are relative to namespace.
func (c *compiler) shapeOf(n *avro.SchemaNode, namespace string) (s *shape, err error) {
	if isNamed(n.Type) && c.named[fullName(n)] != nil {
		return c.named[fullName(n)], nil // It was used before this definition.
	}
	switch n.Type {
	case "union":
		return c.union(n, namespace)
	case "array":
		s, err = c.array(n, namespace)
	case "map":
		var value *shape
		value, err = c.shapeOf(n.Values, namespace)
		s = mapOf(leaf(opString, schema.String), value)
	case "record", "error":
		s, err = c.record(n)
	case "enum":
		s = c.define(n, leaf(opEnum, schema.String))
		for _, symbol := range n.Symbols {
			s.Wire.symbols = append(s.Wire.symbols, []byte(symbol))
		}
	case "fixed":
		s = c.define(n, leaf(opFixed, schema.Binary))
		s.Wire.size = n.Size
	default:
		p, ok := primitives[n.Type]
		if !ok {
			return c.lookUp(n.Type, namespace)
		}
		s = leaf(p.op, p.kind)
	}
	if err != nil {
		return nil, err
	}
	name := connectName(n.Props)
	if name.Name == "" && s.Wire.op == opRecord {
		name.Name = fullName(n)
	}
	if s.Conversion = logical.Connect(s, name); s.Conversion == nil {
		applyLogicalType(s, n)
	}
	s.Label = typeLabel(n)
	return s, nil
}

func typeLabel(n *avro.SchemaNode) *plan.Label {
	if !isNamed(n.Type) {
		return &plan.Label{Branch: n.Type}
	}
	label := &plan.Label{Name: fullName(n), Branch: shortName(fullName(n))}
	for _, alias := range texts(n.Props, aliasesProperty) {
		label.Aliases = append(label.Aliases, qualify(alias, namespaceOf(label.Name)))
	}
	return label
}

// texts returns the strings in a property that is a list.
func texts(props map[string]any, property string) (names []string) {
	written, _ := props[property].([]any)
	for _, element := range written {
		if name, ok := element.(string); ok && name != "" {
			names = append(names, name)
		}
	}
	return names
}

func shortName(fullName string) string { return fullName[strings.LastIndexByte(fullName, '.')+1:] }

func fullName(n *avro.SchemaNode) string { return qualify(n.Name, n.Namespace) }

// qualify returns the full name that a name stands for within a namespace.
func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func namespaceOf(fullName string) string {
	return fullName[:max(strings.LastIndexByte(fullName, '.'), 0)]
}

func (c *compiler) findDefinitions(n *avro.SchemaNode) {
	if n == nil {
		return
	}
	if isNamed(n.Type) {
		c.definitions[fullName(n)] = n
	}
	c.findDefinitions(n.Items)
	c.findDefinitions(n.Values)
	for i := range n.Fields {
		c.findDefinitions(&n.Fields[i].Type)
	}
	for i := range n.Branches {
		c.findDefinitions(&n.Branches[i])
	}
}

func (c *compiler) define(n *avro.SchemaNode, s *shape) *shape {
	c.named[fullName(n)] = s
	return s
}

func (c *compiler) lookUp(name, namespace string) (*shape, error) {
	definition := cmp.Or(c.definitions[qualify(name, namespace)], c.definitions[qualify(name, "")])
	if definition == nil {
		return nil, fmt.Errorf("the Avro schema uses the type %q, and does not define it", name)
	}
	return c.shapeOf(definition, namespace)
}

func (c *compiler) record(n *avro.SchemaNode) (*shape, error) {
	s := c.define(n, leaf(opRecord, schema.Struct))
	name := fullName(n)
	namespace := namespaceOf(name)
	for i := range n.Fields {
		field, err := c.shapeOf(&n.Fields[i].Type, namespace)
		if err != nil {
			return nil, err
		}
		own := n.Fields[i].Name
		isOwn := func(alias string) bool { return alias == own }
		others := slices.DeleteFunc(texts(n.Fields[i].Props, aliasesProperty), isOwn)
		label := &plan.Label{Aliases: others, Tags: texts(n.Fields[i].Props, "confluent:tags")}
		s.Parts = append(s.Parts, part{Name: []byte(own), Field: label, Shape: field})
	}
	entry := name == "io.confluent.connect.avro.MapEntry" || n.Props["connect.internal.type"] == "MapEntry"
	if entry && len(s.Parts) == 2 && string(s.Parts[0].Name) == "key" && string(s.Parts[1].Name) == "value" {
		c.entries[s] = true
	}
	return s, nil
}

// array also finds the maps whose keys are not strings. Connect writes those as
// arrays of entries, which is how Avro encodes a map too.
func (c *compiler) array(n *avro.SchemaNode, namespace string) (*shape, error) {
	element, err := c.shapeOf(n.Items, namespace)
	if c.entries[element] {
		return mapOf(element.Parts[0].Shape, element.Parts[1].Shape), nil
	}
	return &shape{Wire: wire{op: opArray}, Kind: schema.List, Parts: []part{{Shape: element}}}, err
}

func mapOf(key, value *shape) *shape {
	return &shape{Wire: wire{op: opMap}, Kind: schema.Map, Parts: []part{{Shape: key}, {Shape: value}}}
}

func (c *compiler) union(n *avro.SchemaNode, namespace string) (*shape, error) {
	s := &shape{Wire: wire{op: opUnion, nullAt: len(n.Branches), branches: len(n.Branches)}, Kind: schema.Struct}
	s.Label = &plan.Label{Union: true}
	var names []string
	for i := range n.Branches {
		branch := &n.Branches[i]
		if branch.Type == "null" {
			s.Wire.nullAt = i
			continue
		}
		option, err := c.shapeOf(branch, namespace)
		if err != nil {
			return nil, err
		}
		s.Parts = append(s.Parts, part{Shape: option})
		names = append(names, branchName(branch))
	}
	switch {
	case len(s.Parts) <= 1:
		s.Either, s.Kind, s.Label.Union = true, schema.Null, false
	case alike(s.Parts):
		s.Either, s.Kind = true, max(s.Parts[0].Kind, s.Parts[1].Kind)
	}
	for i, name := range optionNames(names) {
		s.Parts[i].Name = []byte(name)
	}
	return s, nil
}

// alike reports whether the options are int and long, or float and double.
func alike(options []part) bool {
	if len(options) != 2 || cmp.Or(options[0].Conversion, options[1].Conversion) != nil {
		return false
	}
	a, b := min(options[0].Kind, options[1].Kind), max(options[0].Kind, options[1].Kind)
	return a == schema.Int && b == schema.Long || a == schema.Float && b == schema.Double
}

func branchName(n *avro.SchemaNode) string {
	if isNamed(n.Type) {
		return fullName(n)
	}
	return n.Type
}

// optionNames drops the namespace of each name that stays unique without it.
func optionNames(names []string) []string {
	uses := map[string]int{}
	for _, name := range names {
		uses[shortName(name)]++
	}
	for i, name := range names {
		if uses[shortName(name)] == 1 {
			names[i] = shortName(name)
		}
	}
	return names
}
