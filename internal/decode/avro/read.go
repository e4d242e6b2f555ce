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
	errShort    = errors.New("the Avro value is cut short")
	errVarint   = errors.New("an Avro integer too large for its type")
	errBool     = errors.New("an Avro boolean that is neither 0 nor 1")
	errIndex    = errors.New("an index that the Avro union or enum does not have")
	errLength   = errors.New("a negative Avro length")
	errTrailing = errors.New("bytes after the end of the Avro value: the schema may not be the record's")
)

func read(root *shape, dst column.Value, data []byte, scratch *plan.Scratch) (column.Value, error) {
	r := reader{data: data, out: dst, scratch: scratch}
	err := r.value(root, nil, 1)
	if err == nil && !r.done() {
		err = errTrailing
	}
	return r.out, err
}

// reader reads one record.
type reader struct {
	data    []byte
	offset  int
	out     column.Value
	scratch *plan.Scratch
}

func (r *reader) done() bool { return r.offset == len(r.data) }

// value appends one value, which is at the depth if it is nested. The node is filled
// in where it lies, because building it aside and copying it stalls the processor.
func (r *reader) value(s *shape, name []byte, depth int) (err error) {
	at := len(r.out)
	r.out = append(r.out, column.Node{})
	n := &r.out[at]
	n.Name, n.Kind = name, s.Kind

	chosen := s.Parts
	if s.Wire.op == opUnion {
		if chosen, err = r.branch(s); chosen == nil {
			n.Kind = schema.Null
			return err
		}
		if s.Either {
			// Alike options have the union's kind, which is the wider one's.
			s, chosen = chosen[0].Shape, chosen[0].Parts
			n.Kind = max(n.Kind, s.Kind)
		}
	}

	switch s.Wire.op {
	case opInt:
		n.Int, err = r.int()
	case opLong:
		n.Int, err = r.long()
	case opString:
		if n.Bytes, err = r.bytes(); err == nil && !isASCII(n.Bytes) && !utf8.Valid(n.Bytes) {
			return plan.ErrNotUTF8
		}
	case opRecord, opUnion:
		err = r.fields(chosen, depth)
	case opArray, opMap:
		err = r.blocks(s, depth)
	default:
		err = r.leaf(&s.Wire, n)
	}
	if err == nil && s.Conversion != nil {
		r.out, err = s.Conversion.Convert(r.out, at, r.scratch)
		r.out[at].Name = name
	}
	return err
}

// isASCII is quicker than utf8.Valid on the short strings that most fields hold. It reads whole
// words, of which the last may overlap the one before.
func isASCII(text []byte) bool {
	var all uint64
	switch size := len(text); {
	case size >= 8:
		all = binary.LittleEndian.Uint64(text[size-8:])
		for ; len(text) > 8; text = text[8:] {
			all |= binary.LittleEndian.Uint64(text)
		}
	case size >= 4:
		all = uint64(binary.LittleEndian.Uint32(text) | binary.LittleEndian.Uint32(text[size-4:]))
	case size > 0:
		all = uint64(text[0] | text[size/2] | text[size-1])
	}
	return all&0x8080808080808080 == 0
}

// leaf reads the types that are less common.
func (r *reader) leaf(w *wire, n *column.Node) (err error) {
	switch w.op {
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
		n.Int = int64(math.Float64bits(float64(math.Float32frombits(uint32(n.Int)))))
	case opUint32:
		n.Int, err = r.littleEndian(4)
	case opFixed:
		n.Bytes, err = r.take(int64(w.size))
	case opRest:
		n.Bytes, err = r.take(int64(len(r.data)))
	case opEnum:
		var i int
		if i, err = r.index(len(w.symbols)); err == nil {
			n.Bytes = w.symbols[i]
			err = r.scratch.HoldText(len(n.Bytes))
		}
	default:
	}
	return err
}

// branch returns the one part of a union that the record has, or nil for its null.
func (r *reader) branch(s *shape) ([]part, error) {
	i, err := r.index(s.Wire.branches)
	if err != nil || i == s.Wire.nullAt {
		return nil, err
	}
	if i > s.Wire.nullAt {
		i--
	}
	return s.Parts[i : i+1], nil
}

// fields reads the parts into the struct that is the last node.
func (r *reader) fields(parts []part, depth int) error {
	at := len(r.out) - 1
	if err := r.scratch.Enter(depth); err != nil {
		return err
	}
	if err := r.scratch.Spend(len(parts)); err != nil {
		return err
	}
	for i := range parts {
		field := &parts[i]
		if err := r.value(field.Shape, field.Name, depth+1); err != nil {
			return plan.In(field.Name, err)
		}
	}
	r.out.Close(at)
	return nil
}

// blocks reads the list or map that is the last node: blocks of items, each after its count, and then a count of 0.
func (r *reader) blocks(s *shape, depth int) (err error) {
	at := len(r.out) - 1
	if err := r.scratch.Enter(depth); err != nil {
		return err
	}
	for more := true; more; {
		count, err := r.blockCount()
		if err == nil && s.Kind == schema.Map {
			err = r.scratch.HoldValues(count) // An entry is two values.
		}
		if err != nil {
			return err
		}
		for range count {
			for _, part := range s.Parts {
				if err := r.value(part.Shape, nil, depth+1); err != nil {
					return err
				}
			}
		}
		more = count > 0
	}
	r.out.Close(at)
	if s.Kind == schema.Map {
		r.out, err = r.scratch.CloseMap(r.out, at)
	}
	return err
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
	var zigzag uint64
	for i, c := range r.data[r.offset:] {
		if i == binary.MaxVarintLen64-1 && c > 1 {
			return 0, errVarint
		}
		zigzag |= uint64(c&0x7f) << (7 * i & 63)
		if c < 0x80 {
			r.offset += i + 1
			return int64(zigzag>>1) ^ -int64(zigzag&1), nil
		}
	}
	return 0, errShort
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
	// Most lengths are one byte, which is twice the length.
	if rest := r.data[r.offset:]; len(rest) > 0 && rest[0]&0x81 == 0 && int(rest[0]/2) < len(rest) {
		end := 1 + int(rest[0]/2)
		r.offset += end
		return rest[1:end:end], nil
	}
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
	if size > int64(len(r.data)-r.offset) {
		return nil, errShort
	}
	start := r.offset
	r.offset += int(size)
	return r.data[start:r.offset:r.offset], nil
}

func (r *reader) littleEndian(size int64) (x int64, err error) {
	b, err := r.take(size)
	if len(b) == 8 {
		return int64(binary.LittleEndian.Uint64(b)), nil
	}
	for i, c := range b {
		x |= int64(c) << (8 * i & 63)
	}
	return x, err
}
