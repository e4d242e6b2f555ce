package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var (
	errShort  = errors.New("the Avro value is cut short")
	errVarint = errors.New("an Avro integer too large for its type")
	errBool   = errors.New("an Avro boolean that is neither 0 nor 1")
	errIndex  = errors.New("an index that the Avro union or enum does not have")
	errLength = errors.New("a negative Avro length")
)

// reader reads one record.
type reader struct {
	rest    []byte
	out     column.Value
	scratch *plan.Scratch
}

// value appends one value, which is at the depth if it is nested.
func (r *reader) value(s *shape, depth int) (err error) {
	at := len(r.out)
	switch s.Wire.op {
	case opUnion:
		err = r.union(s, depth)
	case opRecord:
		err = r.fields(s.Parts, depth)
	case opArray, opMap:
		err = r.blocks(s, depth)
	default:
		r.out = append(r.out, column.Node{Kind: s.Kind})
		err = r.leaf(&s.Wire, &r.out[at])
	}
	if err == nil && s.Conversion != nil {
		r.out, err = s.Conversion.Convert(r.out, at, r.scratch)
	}
	return err
}

func (r *reader) leaf(w *wire, n *column.Node) (err error) {
	switch w.op {
	case opInt:
		n.Int, err = r.int()
	case opLong:
		n.Int, err = r.long()
	case opString:
		if n.Bytes, err = r.bytes(); err == nil && !utf8.Valid(n.Bytes) {
			return plan.ErrNotUTF8
		}
	case opBytes:
		n.Bytes, err = r.bytes()
	case opBool:
		if n.Int, err = r.littleEndian(1); n.Int > 1 {
			return errBool
		}
	case opDouble:
		n.Int, err = r.littleEndian(8)
	case opFloat:
		n.Int, err = r.littleEndian(4)
		*n = column.Fraction(schema.Float, float64(math.Float32frombits(uint32(n.Int))))
	case opUint32:
		n.Int, err = r.littleEndian(4)
	case opFixed:
		n.Bytes, err = r.take(int64(w.size))
	case opRest:
		n.Bytes, r.rest = r.rest, nil
	case opEnum:
		var i int
		if i, err = r.index(len(w.symbols)); err == nil {
			n.Bytes = w.symbols[i]
		}
	default:
	}
	return err
}

func (r *reader) open(kind schema.Kind, depth int) (at int, err error) {
	r.out = append(r.out, column.Node{Kind: kind})
	return len(r.out) - 1, r.scratch.Enter(depth)
}

// fields appends a struct of the parts.
func (r *reader) fields(parts []part, depth int) error {
	at, err := r.open(schema.Struct, depth)
	if err != nil {
		return err
	}
	if err := r.scratch.Spend(len(parts)); err != nil {
		return err
	}
	for i := range parts {
		field, start := &parts[i], len(r.out)
		if err := r.value(field.Shape, depth+1); err != nil {
			return plan.In(field.Name, err)
		}
		r.out[start].Name = field.Name
	}
	r.out.Close(at)
	return nil
}

func (r *reader) union(s *shape, depth int) error {
	i, err := r.index(s.Wire.branches)
	switch {
	case err != nil:
		return err
	case i == s.Wire.nullAt:
		r.out = append(r.out, column.Node{})
		return nil
	case i > s.Wire.nullAt:
		i--
	}
	if !s.Either {
		return r.fields(s.Parts[i:i+1], depth)
	}
	at := len(r.out)
	if err = r.value(s.Parts[i].Shape, depth); err == nil && len(s.Parts) > 1 {
		r.out[at].Kind = max(s.Parts[0].Kind, s.Parts[1].Kind)
	}
	return err
}

// blocks reads an array or a map: runs of items, each after its count, then a count of 0.
func (r *reader) blocks(s *shape, depth int) error {
	at, err := r.open(s.Kind, depth)
	if err != nil {
		return err
	}
	for more := true; more; {
		count, err := r.blockCount()
		if err != nil {
			return err
		}
		for range count {
			for _, part := range s.Parts {
				if err := r.value(part.Shape, depth+1); err != nil {
					return err
				}
			}
		}
		more = count > 0
	}
	if s.Kind == schema.Map {
		r.out, err = r.scratch.CloseMap(r.out, at)
		return err
	}
	r.out.Close(at)
	return nil
}

func (r *reader) blockCount() (int, error) {
	count, err := r.long()
	if err == nil && count < 0 {
		count = -count
		_, err = r.long() // the block's size, for readers that skip it
	}
	if err != nil {
		return 0, err
	}
	if count < 0 {
		return 0, errLength
	}
	return int(count), r.scratch.Spend(int(count))
}

func (r *reader) long() (int64, error) {
	if len(r.rest) > 0 && r.rest[0] < 0x80 {
		zigzag := int64(r.rest[0])
		r.rest = r.rest[1:]
		return zigzag>>1 ^ -(zigzag & 1), nil
	}
	x, size := binary.Varint(r.rest)
	if size == 0 {
		return 0, errShort
	}
	if size < 0 {
		return 0, errVarint
	}
	r.rest = r.rest[size:]
	return x, nil
}

func (r *reader) int() (int64, error) {
	x, err := r.long()
	if x != int64(int32(x)) {
		return 0, errVarint
	}
	return x, err
}

// index reads a number from 0 up to, and not including, count.
func (r *reader) index(count int) (int, error) {
	i, err := r.long()
	if err == nil && (i < 0 || i >= int64(count)) {
		return 0, errIndex
	}
	return int(i), err
}

func (r *reader) bytes() ([]byte, error) {
	size, err := r.long()
	if err != nil {
		return nil, err
	}
	return r.take(size)
}

func (r *reader) take(size int64) ([]byte, error) {
	if size < 0 {
		return nil, errLength
	}
	if size > int64(len(r.rest)) {
		return nil, errShort
	}
	b := r.rest[:size:size]
	r.rest = r.rest[size:]
	return b, nil
}

func (r *reader) littleEndian(size int64) (int64, error) {
	b, err := r.take(size)
	var word [8]byte
	copy(word[:], b)
	return int64(binary.LittleEndian.Uint64(word[:])), err
}
