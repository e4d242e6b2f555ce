package cell

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Reader is the reverse of AppendValue for one type of column.
type Reader struct {
	// blank is the node of a value, without the value.
	blank column.Node
	parts []Reader
}

// NewReader returns a reader of the cells of a column, or of a row if that has a struct type.
func NewReader(f schema.Field) Reader {
	t := f.Type
	r := Reader{blank: column.Node{Name: []byte(f.Source), Kind: t.Stored(), Precision: t.Precision, Scale: t.Scale}}
	for _, part := range t.Fields {
		r.parts = append(r.parts, NewReader(part))
	}
	return r
}

// Append appends the value of a cell. Its strings point into the cell.
func (r *Reader) Append(dst column.Value, c Cell) column.Value {
	start := len(dst)
	dst = append(dst, r.blank)
	switch n := &dst[start]; {
	case c == nil:
		n.Kind = schema.Null
	case n.Kind == schema.String, n.Kind == schema.Binary:
		n.Bytes = c
	case n.Kind == schema.Decimal:
		digits := c.Unscaled()
		n.Int, n.High = int64(digits.LowBits()), digits.HighBits()
	case n.Kind.Nested():
		for i := 0; len(c) > 0; i++ {
			var part Cell
			part, c = c.Cut()
			dst = r.parts[i%len(r.parts)].Append(dst, part)
		}
		dst.Close(start)
	default:
		n.Int = c.Int()
	}
	return dst
}

// Unscaled returns the digits of a decimal as one integer.
func (c Cell) Unscaled() decimal128.Num {
	var lower, upper uint64
	for _, digit := range c {
		if digit >= '0' {
			high, low := bits.Mul64(lower, 10)
			sum, carry := bits.Add64(low, uint64(digit-'0'), 0)
			lower, upper = sum, upper*10+high+carry
		}
	}
	digits := decimal128.New(int64(upper), lower)
	if c[0] == '-' {
		return digits.Negate()
	}
	return digits
}

// Append appends a cell, which may be null, within another.
func Append(dst []byte, c Cell) []byte {
	if c == nil {
		return AppendNull(dst)
	}
	dst, start := Begin(dst)
	return End(append(dst, c...), start)
}

// Part returns the cell at a position within c, or a null if c is one.
func (c Cell) Part(position int) (part Cell) {
	for ; c != nil && position >= 0; position-- {
		part, c = c.Cut()
	}
	return part
}
