package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

type (
	shape = plan.Shape[wire]
	part  = plan.Part[wire]
)

// wire says how a shape is encoded.
type wire struct {
	kind protoreflect.Kind
	// layout belongs to a message, or to the entries of a map.
	*layout
	// symbols are the names of an enum's values, and zero is its default.
	symbols map[int32][]byte
	zero    int32
}

// layout finds the fields of a message, which are in the order of its parts.
type layout struct {
	fields    []field
	positions map[protowire.Number]int
	oneofs    int
}

type field struct {
	number   protowire.Number
	wireType protowire.Type
	// packable fields may also come as many values packed into one length-delimited field.
	packable bool
	// nullable fields are null when absent, and not their type's default.
	nullable bool
	// oneof is the index of the field's oneof, or -1.
	oneof int
}

var scalars = map[protoreflect.Kind]struct {
	kind     schema.Kind
	wireType protowire.Type
}{
	protoreflect.BoolKind:     {schema.Bool, protowire.VarintType},
	protoreflect.EnumKind:     {schema.String, protowire.VarintType},
	protoreflect.Int32Kind:    {schema.Int, protowire.VarintType},
	protoreflect.Sint32Kind:   {schema.Int, protowire.VarintType},
	protoreflect.Uint32Kind:   {schema.Long, protowire.VarintType},
	protoreflect.Int64Kind:    {schema.Long, protowire.VarintType},
	protoreflect.Sint64Kind:   {schema.Long, protowire.VarintType},
	protoreflect.Uint64Kind:   {schema.Long, protowire.VarintType},
	protoreflect.Sfixed32Kind: {schema.Int, protowire.Fixed32Type},
	protoreflect.Fixed32Kind:  {schema.Long, protowire.Fixed32Type},
	protoreflect.FloatKind:    {schema.Float, protowire.Fixed32Type},
	protoreflect.Sfixed64Kind: {schema.Long, protowire.Fixed64Type},
	protoreflect.Fixed64Kind:  {schema.Long, protowire.Fixed64Type},
	protoreflect.DoubleKind:   {schema.Double, protowire.Fixed64Type},
	protoreflect.StringKind:   {schema.String, protowire.BytesType},
	protoreflect.BytesKind:    {schema.Binary, protowire.BytesType},
	protoreflect.MessageKind:  {schema.Struct, protowire.BytesType},
	protoreflect.GroupKind:    {schema.Struct, protowire.StartGroupType},
}

func compile(d protoreflect.MessageDescriptor) (*plan.Plan, error) {
	c := compiler{named: map[protoreflect.FullName]*shape{}}
	graph, err := c.message(d)
	if err != nil {
		return nil, fmt.Errorf("compile the Protobuf message %s: %w", d.FullName(), err)
	}
	return plan.New(Format, asText(d, graph), read)
}

// compiler turns descriptors into shapes.
type compiler struct {
	// named holds the messages and enums met so far.
	named map[protoreflect.FullName]*shape
	depth int
}

func (c *compiler) message(d protoreflect.MessageDescriptor) (*shape, error) {
	if s := c.named[d.FullName()]; s != nil {
		return s, nil
	}
	c.depth++
	if c.depth > plan.MaxSchemaDepth {
		return nil, plan.ErrSchemaTooLarge
	}
	defer func() { c.depth-- }()

	l := &layout{positions: map[protowire.Number]int{}, oneofs: d.Oneofs().Len()}
	// The parts are made in full first, for the copies of s that recursion makes before it is done.
	s := &shape{Wire: wire{layout: l}, Kind: schema.Struct, Parts: make([]part, d.Fields().Len())}
	s.Label = &plan.Label{Name: string(d.FullName())}
	c.named[d.FullName()] = s
	for i := range d.Fields().Len() {
		fd := d.Fields().Get(i)
		name := []byte(fd.Name())
		value, err := c.field(fd)
		if err != nil {
			return nil, plan.In(name, err)
		}
		label := &plan.Label{Number: int32(fd.Number()), Encoding: encodingOf(fd), Tags: metaOf(fd).tags}
		s.Parts[i] = part{Name: name, Field: label, Shape: value}
		l.fields = append(l.fields, fieldOf(fd))
		l.positions[fd.Number()] = i
	}
	s.Conversion = wellKnown(d, s)
	return s, nil
}

// encodingOf returns the same text for two fields if the one holds what the other does, in a wider
// or narrower type. A number that comes back with any other type belongs to a new field.
func encodingOf(fd protoreflect.FieldDescriptor) string {
	if fd.IsMap() {
		return "map " + encodingOf(fd.MapKey()) + " " + encodingOf(fd.MapValue())
	}
	encoding := fd.Kind().String()
	switch fd.Kind() {
	case protoreflect.Int32Kind, protoreflect.Int64Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		encoding = "int"
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		encoding = "sint"
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		encoding = strings.TrimPrefix(encoding, "s")
	case protoreflect.BytesKind:
		encoding = "string"
	case protoreflect.MessageKind, protoreflect.GroupKind:
		// A message may be renamed along with its field, unless it is one of those that stand for a value.
		name := string(fd.Message().FullName())
		if strings.HasPrefix(name, "google.") || strings.HasPrefix(name, "confluent.") {
			encoding = name
		}
	default:
	}
	if fd.IsList() {
		return "repeated " + encoding
	}
	return encoding
}

func fieldOf(fd protoreflect.FieldDescriptor) field {
	f := field{number: fd.Number(), wireType: scalars[fd.Kind()].wireType, nullable: fd.HasPresence(), oneof: -1}
	f.packable = fd.IsList() && f.wireType != protowire.BytesType && f.wireType != protowire.StartGroupType
	if oneof := fd.ContainingOneof(); oneof != nil {
		f.oneof = oneof.Index()
	}
	return f
}

func (c *compiler) field(fd protoreflect.FieldDescriptor) (*shape, error) {
	s, err := c.single(fd)
	switch {
	case err != nil:
		return nil, err
	case fd.IsMap() || fd.IsList() && isConnectEntry(fd.Message()):
		return &shape{Wire: s.Wire, Kind: schema.Map, Parts: s.Parts}, nil
	case fd.IsList():
		return &shape{Kind: schema.List, Parts: []part{{Shape: s}}}, nil
	default:
		return s, nil
	}
}

// isConnectEntry reports whether d is the entry of a map from Confluent's
// converter, which does not mark it as one.
func isConnectEntry(d protoreflect.MessageDescriptor) bool {
	return d != nil && strings.HasPrefix(string(d.Name()), "ConnectDefault") &&
		strings.HasSuffix(string(d.Name()), "Entry") &&
		d.Fields().Len() == 2 && d.Fields().Get(0).Name() == "key" && d.Fields().Get(1).Name() == "value"
}

// single returns the shape of one value of the field.
func (c *compiler) single(fd protoreflect.FieldDescriptor) (*shape, error) {
	for _, d := range []protoreflect.Descriptor{fd.Message(), fd.Enum()} {
		if d != nil && d.IsPlaceholder() {
			name := strings.TrimPrefix(string(d.FullName()), "*.")
			return nil, fmt.Errorf("the type %s is in neither the schema nor its imports", name)
		}
	}
	switch kind := fd.Kind(); kind {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		s, err := c.message(fd.Message())
		if err != nil {
			return nil, err
		}
		return inField(fd, s), nil
	case protoreflect.EnumKind:
		return c.enum(fd.Enum()), nil
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return &shape{Wire: wire{kind: kind}, Kind: schema.Long, Conversion: unsigned}, nil
	default:
		return &shape{Wire: wire{kind: kind}, Kind: scalars[kind].kind}, nil
	}
}

func (c *compiler) enum(d protoreflect.EnumDescriptor) *shape {
	if s := c.named[d.FullName()]; s != nil {
		return s
	}
	w := wire{kind: protoreflect.EnumKind, symbols: map[int32][]byte{}}
	// Going backwards leaves the first of several names for a number, and the first number.
	for i := d.Values().Len() - 1; i >= 0; i-- {
		w.zero = int32(d.Values().Get(i).Number())
		w.symbols[w.zero] = []byte(d.Values().Get(i).Name())
	}
	s := &shape{Wire: w, Kind: schema.String}
	if d.FullName() == "google.protobuf.NullValue" {
		s.Conversion = null
	}
	c.named[d.FullName()] = s
	return s
}
