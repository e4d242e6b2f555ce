package protobuf

import (
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

func read(root *shape, dst column.Value, data []byte, scratch *plan.Scratch) (column.Value, error) {
	r := reader{data: data, out: dst, scratch: scratch}
	err := r.value(root, r.note(0, len(data), false), 1)
	return r.out, err
}

// reader reads one record.
type reader struct {
	data    []byte
	out     column.Value
	scratch *plan.Scratch
}

// value appends the value of a chain of occurrences: the type's default if there
// are none. It is at the depth if it is nested.
func (r *reader) value(s *shape, occurrence, depth int) (err error) {
	at := len(r.out)
	if !s.Kind.Nested() {
		var data []byte
		for ; occurrence != none; occurrence = r.next(occurrence) {
			data = r.bytes(occurrence)
		}
		_, err = r.scalar(s, data)
		return err
	}
	if err := r.scratch.Enter(depth); err != nil {
		return err
	}
	r.out = append(r.out, column.Node{Kind: s.Kind})
	switch s.Kind {
	case schema.List:
		err = r.elements(s.Parts[0].Shape, occurrence, depth)
	case schema.Map:
		if err = r.entries(s, occurrence, depth); err == nil {
			r.out, err = r.scratch.CloseMap(r.out, at)
		}
	default:
		err = r.fields(s, occurrence, depth)
	}
	r.out.Close(at)
	if err == nil && s.Conversion != nil {
		r.out, err = s.Conversion.Convert(r.out, at, r.scratch)
	}
	return err
}

// fields appends the fields of a message, or the key and value of a map's entry.
// Those have no names and are never null.
func (r *reader) fields(s *shape, occurrence, depth int) error {
	f, err := r.scan(s, occurrence, depth)
	if err != nil {
		return err
	}
	for position := range s.Parts {
		field, first, at := &s.Parts[position], r.scratch.Stack[f.first(position)], len(r.out)
		if first == none && s.Wire.fields[position].nullable && s.Kind == schema.Struct {
			r.out = append(r.out, column.Node{})
		} else if err := r.value(field.Shape, first, depth+1); err != nil {
			return plan.In(field.Name, err)
		}
		if s.Kind == schema.Struct {
			r.out[at].Name = field.Name
		}
	}
	r.scratch.Stack = r.scratch.Stack[:f]
	return nil
}

func (r *reader) entries(s *shape, occurrence, depth int) error {
	for occurrence != none {
		next := r.cut(occurrence)
		if err := r.fields(s, occurrence, depth); err != nil {
			return err
		}
		occurrence = next
	}
	return nil
}

func (r *reader) elements(s *shape, occurrence, depth int) (err error) {
	for occurrence != none && err == nil {
		next := r.cut(occurrence)
		if r.scratch.Stack[occurrence+notePacked] != 0 {
			err = r.packed(s, r.bytes(occurrence))
		} else if err = r.scratch.HoldValues(1); err == nil {
			err = r.value(s, occurrence, depth+1)
		}
		occurrence = next
	}
	return err
}

func (r *reader) packed(s *shape, data []byte) (err error) {
	for len(data) > 0 && err == nil {
		if err = r.scratch.HoldValues(1); err == nil {
			data, err = r.scalar(s, data)
		}
	}
	return err
}

// scalar appends the value that data starts with, or the default if data is empty.
func (r *reader) scalar(s *shape, data []byte) (rest []byte, err error) {
	r.out = append(r.out, column.Node{})
	n := &r.out[len(r.out)-1]
	n.Kind = s.Kind
	switch s.Wire.kind {
	case protoreflect.StringKind:
		if !utf8.Valid(data) {
			return nil, plan.ErrNotUTF8
		}
		n.Bytes = data
	case protoreflect.BytesKind:
		n.Bytes = data
	default:
		bits, size := uint64(s.Wire.zero), 0
		if len(data) > 0 {
			if bits, size = consumeNumber(s.Wire.kind, data); size < 0 {
				return nil, errMalformed
			}
		}
		r.setNumber(n, &s.Wire, bits)
		rest = data[size:]
	}
	if s.Conversion != nil {
		r.out, err = s.Conversion.Convert(r.out, len(r.out)-1, r.scratch)
	}
	return rest, err
}

func consumeNumber(kind protoreflect.Kind, data []byte) (bits uint64, size int) {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		word, size := protowire.ConsumeFixed32(data)
		return uint64(word), size
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.ConsumeFixed64(data)
	default:
		return protowire.ConsumeVarint(data)
	}
}

func (r *reader) setNumber(n *column.Node, w *wire, bits uint64) {
	switch w.kind {
	case protoreflect.BoolKind:
		n.Int = int64(min(bits, 1))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		n.Int = int64(int32(bits))
	case protoreflect.Uint32Kind:
		n.Int = int64(uint32(bits))
	case protoreflect.Sint32Kind:
		n.Int = protowire.DecodeZigZag(uint64(uint32(bits)))
	case protoreflect.Sint64Kind:
		n.Int = protowire.DecodeZigZag(bits)
	case protoreflect.FloatKind:
		*n = column.Fraction(schema.Float, float64(math.Float32frombits(uint32(bits))))
	case protoreflect.EnumKind:
		// Enums are open: a number that the schema does not name is still a value.
		if n.Bytes = w.symbols[int32(bits)]; n.Bytes == nil {
			n.Bytes = r.scratch.Keep(strconv.AppendInt(r.scratch.Bytes, int64(int32(bits)), 10))
		}
		_ = r.scratch.HoldText(len(n.Bytes)) // The next check of the meter reports any excess.
	default:
		n.Int = int64(bits)
	}
}
