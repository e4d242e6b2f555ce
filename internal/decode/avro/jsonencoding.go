package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/avro"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errJSONType = errors.New("a value that is not of its type in Avro's JSON encoding")

// CompileJSON returns the plan for Avro's JSON encoding. It converts each record to the binary encoding and reads
// that, so both give the same rows. The library's way through Go values would lose the order of maps.
func CompileJSON(text string, references ...string) (*plan.Plan, error) {
	p, err := CompileDatum(text, references...)
	if err != nil {
		return nil, err
	}
	whole, err := selfContained(text, references)
	if err != nil {
		return nil, err
	}
	// In the canonical form every name is a full name.
	canonical, err := avro.Parse(string(whole.Canonical()), avro.WithLaxNames(nil))
	if err != nil {
		return nil, err
	}
	root, types, readBinary := canonical.Root(), namedTypes{}, p.Append
	types.collect(root)
	p.Append = func(dst column.Value, data []byte, scratch *plan.Scratch) (_ column.Value, err error) {
		scratch.Nodes, err = json.Append(scratch.Nodes[:0], data, scratch)
		if err != nil {
			return dst, err
		}
		encoded, err := types.encode(scratch.Bytes, root, scratch.Nodes)
		if err != nil {
			return dst, err
		}
		return readBinary(dst, scratch.Keep(encoded), scratch)
	}
	return p, nil
}

// namedTypes has a schema's definitions by their full names.
type namedTypes map[string]*avro.SchemaNode

func (types namedTypes) collect(n *avro.SchemaNode) {
	if n == nil {
		return
	}
	if n.Name != "" {
		types[qualify(n.Name, n.Namespace)] = n
	}
	for i := range n.Fields {
		types.collect(&n.Fields[i].Type)
	}
	for i := range n.Branches {
		types.collect(&n.Branches[i])
	}
	types.collect(n.Items)
	types.collect(n.Values)
}

// encode appends the binary encoding of the JSON value v, whose type is n.
func (types namedTypes) encode(dst []byte, n *avro.SchemaNode, v column.Value) ([]byte, error) {
	switch kind := v[0].Kind; {
	case n.Type == "union":
		return types.encodeUnion(dst, n, v)
	case (n.Type == "record" || n.Type == "error") && kind == schema.Struct:
		return types.encodeRecord(dst, n, v)
	case n.Type == "array" && kind == schema.List:
		return types.encodeItems(dst, n.Items, v)
	case n.Type == "map" && kind == schema.Struct:
		return types.encodeItems(dst, n.Values, v)
	case n.Name == "" && types[n.Type] != nil:
		return types.encode(dst, types[n.Type], v)
	default:
		return encodeLeaf(dst, n, &v[0])
	}
}

// encodeUnion reads a null, or an object whose one member is named after the branch.
func (types namedTypes) encodeUnion(dst []byte, n *avro.SchemaNode, v column.Value) ([]byte, error) {
	name := []byte("null")
	if v[0].Kind == schema.Struct && len(v) > 1 && len(v.At(1)) == len(v)-1 {
		name, v = v[1].Name, v.At(1)
	}
	for i := range n.Branches {
		branch := &n.Branches[i]
		if branch.Type == string(name) || branch.Name != "" && types[string(name)] == branch {
			return types.encode(binary.AppendVarint(dst, int64(i)), branch, v)
		}
	}
	return dst, errJSONType
}

func (types namedTypes) encodeRecord(dst []byte, n *avro.SchemaNode, v column.Value) (_ []byte, err error) {
	next := 1
	for i := range n.Fields {
		field := &n.Fields[i]
		var member column.Value
		if next < len(v) && string(v[next].Name) == field.Name { // as encoders write them
			member = v.At(next)
			next += len(member)
		} else if member = v.Field(field.Name); member == nil {
			return dst, plan.In([]byte(field.Name), errJSONType)
		}
		dst, err = types.encode(dst, &field.Type, member)
		if err != nil {
			return dst, plan.In([]byte(field.Name), err)
		}
	}
	return dst, nil
}

// encodeItems writes each element of a list, or each member of an object, as a block of its own.
func (types namedTypes) encodeItems(dst []byte, n *avro.SchemaNode, v column.Value) (_ []byte, err error) {
	for item := range v.Parts() {
		dst = binary.AppendVarint(dst, 1)
		if v[0].Kind == schema.Struct {
			dst = appendSized(dst, item[0].Name)
		}
		dst, err = types.encode(dst, n, item)
		if err != nil {
			return dst, err
		}
	}
	return append(dst, 0), nil
}

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

func encodeLeaf(dst []byte, n *avro.SchemaNode, v *column.Node) ([]byte, error) {
	isText := v.Kind == schema.String && v.Int != column.Numeral
	switch {
	case n.Type == "null" && v.Kind == schema.Null:
		return dst, nil
	case n.Type == "boolean" && v.Kind == schema.Bool:
		return append(dst, byte(v.Int)), nil
	case (n.Type == "int" || n.Type == "long") && v.Kind == schema.Long:
		return binary.AppendVarint(dst, v.Int), nil
	case n.Type == "float", n.Type == "double":
		return encodeFraction(dst, n.Type == "float", v)
	case n.Type == "string" && isText:
		return appendSized(dst, v.Bytes), nil
	case n.Type == "enum" && isText:
		return binary.AppendVarint(dst, int64(slices.Index(n.Symbols, string(v.Bytes)))), nil
	case (n.Type == "bytes" || n.Type == "fixed") && isText:
		return encodeBytes(dst, n, v.Bytes)
	default:
		return dst, errJSONType
	}
}

// encodeFraction reads a number from its original text. NaN and the infinities come as text.
func encodeFraction(dst []byte, isFloat bool, v *column.Node) ([]byte, error) {
	bits := 64
	if isFloat {
		bits = 32
	}
	f, err := strconv.ParseFloat(string(v.Bytes), bits)
	switch {
	case err != nil:
		return dst, errJSONType
	case isFloat:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), nil
	default:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), nil
	}
}

// encodeBytes reads text in which each character stands for the byte of its number.
func encodeBytes(dst []byte, n *avro.SchemaNode, text []byte) ([]byte, error) {
	characters := []rune(string(text))
	if n.Type == "bytes" {
		dst = binary.AppendVarint(dst, int64(len(characters)))
	} else if len(characters) != n.Size {
		return dst, errJSONType
	}
	for _, c := range characters {
		if c > math.MaxUint8 {
			return dst, errJSONType
		}
		dst = append(dst, byte(c))
	}
	return dst, nil
}
