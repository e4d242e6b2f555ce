// Package avro reads Avro's binary encoding by the schema that it was written with.
package avro

import (
	"fmt"

	"github.com/twmb/avro"

	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Format is the name of the format in settings.
const Format = "avro"

// Compile returns the plan for a schema. references are the schemas whose named
// types it uses, each after those that it uses itself.
//
// If the whole schema is bytes, a record is those bytes with no length before
// them, as Confluent's serializers write it.
func Compile(text string, references ...string) (*plan.Plan, error) {
	return compile(text, references, true, read)
}

func compile(text string, references []string, rawBytes bool, read readFunc) (*plan.Plan, error) {
	tree, err := parse(text, references)
	if err != nil {
		return nil, fmt.Errorf("parse the Avro schema: %w", err)
	}
	c := compiler{definitions: map[string]*avro.SchemaNode{}, named: map[string]*shape{}, entries: map[*shape]bool{}}
	c.findDefinitions(tree)
	graph, err := c.shapeOf(tree, "")
	if err != nil {
		return nil, err
	}
	if rawBytes && graph.Wire.op == opBytes {
		graph.Wire.op = opRest
	}
	return plan.New(Format, graph, read)
}

func parse(text string, references []string) (*avro.SchemaNode, error) {
	r := relaxer{defined: map[string]map[string]any{}}
	return parseRewritten(text, references, r.relax)
}

func parseRewritten(text string, references []string, rewrite func(string) string) (*avro.SchemaNode, error) {
	var cache avro.SchemaCache
	parsed := map[string]bool{}
	for _, reference := range references {
		// One schema may be referred to under several subjects.
		if parsed[reference] {
			continue
		}
		parsed[reference] = true
		if _, err := cache.Parse(rewrite(reference), avro.WithLaxNames(nil)); err != nil {
			return nil, err
		}
	}
	root, err := cache.Parse(rewrite(text), avro.WithLaxNames(nil))
	if err != nil {
		return nil, err
	}
	return root.Root(), nil
}

// connectName reads the logical type that Confluent's converter has recorded.
func connectName(props map[string]any) logical.Name {
	parameters, _ := props["connect.parameters"].(map[string]any)
	var name logical.Name
	name.Name, _ = props["connect.name"].(string)
	name.Scale, _ = parameters[logical.ScaleParameter].(string)
	name.Precision, _ = parameters[logical.PrecisionParameter].(string)
	if precision, ok := props["precision"]; ok && name.Precision == "" {
		name.Precision = fmt.Sprint(precision)
	}
	return name
}

type (
	shape = plan.Shape[wire]
	part  = plan.Part[wire]
)

// wire says how a shape is encoded.
type wire struct {
	op op
	// size is the bytes of a fixed.
	size int
	// symbols are the symbols of an enum.
	symbols [][]byte
	// nullAt is the index of a union's null, which has no part, or else past its end.
	nullAt int
	// branches counts a union's parts and its null.
	branches int
}

type op uint8

const (
	opNull op = iota
	opBool
	opInt
	opLong
	opFloat
	opDouble
	opString
	opBytes
	opRest
	opFixed
	opUint32
	opEnum
	opRecord
	opArray
	opMap
	opUnion
)

func leaf(op op, kind schema.Kind) *shape { return &shape{Wire: wire{op: op}, Kind: kind} }
