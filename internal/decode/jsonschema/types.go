package jsonschema

import (
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// types is a set of JSON's types. Null is not among them: any column holds it.
type types uint8

const (
	boolean types = 1 << iota
	integer
	fraction
	text
	array
	object

	number   = integer | fraction
	anything = boolean | number | text | array | object
)

// option is a type that makes one column, or one option of a union.
type option struct {
	name  string
	types types
}

var options = []option{
	{"boolean", boolean}, {"number", number}, {"integer", integer},
	{"string", text}, {"array", array}, {"object", object},
}

// ownTypes returns what n allows by its own type, enum and const.
func ownTypes(n *node) types {
	if n.is(schema.Bool) && n.Int == 0 {
		return 0
	}
	allowed := anything
	if declared := n.get("type"); declared != nil {
		allowed = named(declared)
		for _, name := range declared.all() {
			allowed |= named(name)
		}
	}
	if values := n.get("enum"); values != nil {
		var listed types
		for _, value := range values.all() {
			listed |= typeOf(value)
		}
		allowed &= listed
	}
	if value := n.get("const"); value != nil {
		allowed &= typeOf(value)
	}
	return allowed
}

func named(name *node) types {
	for _, o := range options {
		if o.name == name.text() {
			return o.types
		}
	}
	return 0
}

func typeOf(value *node) types {
	return [schema.Map + 1]types{
		schema.Bool: boolean, schema.Long: integer, schema.Decimal: integer, schema.Double: number,
		schema.String: text, schema.List: array, schema.Struct: object,
	}[value.Kind]
}

// schemaSet is all the schemas that apply to one value: those given, and those that they bring in with $ref, allOf,
// anyOf and oneOf.
type schemaSet struct {
	schemas []*node
	allowed map[*node]types
}

// visit adds n to the schemaSet, and returns the types that it allows.
func (c *compiler) visit(s *schemaSet, n *node, depth int) types {
	c.steps += cost(n)
	if depth > plan.MaxSchemaDepth {
		c.steps += maxSteps
	}
	if allowed, seen := s.allowed[n]; seen || c.steps > maxSteps {
		return allowed
	}
	s.schemas = append(s.schemas, n)
	s.allowed[n] = anything // for a schema that brings in itself

	allowed := ownTypes(n)
	if target := c.follow(n); target != nil {
		allowed &= c.visit(s, target, depth+1)
	}
	for _, part := range n.get("allOf").all() {
		allowed &= c.visit(s, part, depth+1)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if branches := n.get(keyword).all(); len(branches) > 0 {
			var some types
			for _, branch := range branches {
				some |= c.visit(s, branch, depth+1)
			}
			allowed &= some
		}
	}
	s.allowed[n] = allowed
	return allowed
}

// cost is the steps that a visit to n counts as, in proportion to the work that it takes.
func cost(n *node) int {
	return 1 + (len(n.get("enum").all())+len(n.get("type").all())+len(n.get("$ref").text()))/64
}
