package logical

import (
	"bytes"
	"errors"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

const (
	// maxDecimalBytes holds Postgres's longest numeric. Formatting a number takes more than linear time, so there
	// must be some limit.
	maxDecimalBytes = 64 << 10
	// maxZeros is the most zeros that are written in place of an exponent.
	maxZeros = 1000
)

var (
	errDecimalTooLong = errors.New("a decimal longer than the limit of 64 KiB")
	errNotDecimal     = errors.New("not a decimal number")
)

// Decimal converts the big-endian two's complement of value * 10^scale, or the text of the value itself. A
// precision of 0 is one that is not known.
//
// Nothing is ever rounded. A value that the declared type does not hold gets the
// least precision and scale that do, and past 38 digits it becomes a string.
func Decimal(precision, scale int64) *plan.Conversion {
	t := declared(precision, scale)
	return &plan.Conversion{Type: t, Apply: func(v column.Value, scratch *plan.Scratch) (err error) {
		switch n := &v[0]; {
		case IsPlaceholder(n):
		case n.Kind == schema.Binary:
			*n, err = fromUnscaled(n.Bytes, scale, &t, scratch)
		default:
			*n, err = fromText(n.Bytes, &t, scratch)
		}
		return err
	}}
}

// ScaledDecimal is Decimal for a struct of a binary "value" and its own "scale".
func ScaledDecimal(precision, scale int64) *plan.Conversion {
	t := declared(precision, scale)
	return &plan.Conversion{Type: t, Apply: func(v column.Value, scratch *plan.Scratch) (err error) {
		value, scale := v.Field("value"), v.Field("scale")
		switch {
		case value == nil || scale == nil || value[0].Kind == schema.Null || scale[0].Kind != schema.Int:
			return errNotDecimal
		case IsPlaceholder(&value[0]):
			v[0] = column.Node{Kind: value[0].Kind, Bytes: value[0].Bytes}
		case value[0].Kind == schema.Binary:
			v[0], err = fromUnscaled(value[0].Bytes, scale[0].Int, &t, scratch)
		default:
			return errNotDecimal
		}
		return err
	}}
}

// OwnDecimal returns unscaled / 10^scale with the least precision and scale that hold it.
func OwnDecimal(unscaled []byte, scale int32, scratch *plan.Scratch) (column.Node, error) {
	return fromUnscaled(unscaled, int64(scale), &schema.Type{}, scratch)
}

// ParseDecimal returns the number in text, with the least precision and scale that hold it, or as a string past 38
// digits. It reports whether the text is a number.
func ParseDecimal(text []byte, scratch *plan.Scratch) (column.Node, bool) {
	n, err := fromText(text, &schema.Type{}, scratch)
	return n, err == nil
}

// declared returns the type for a source's decimal, or null if there is none.
// Unlike Iceberg, sources allow a scale that is negative or above the precision.
func declared(precision, scale int64) schema.Type {
	if digits := max(precision, scale, precision-scale); precision > 0 && digits <= schema.MaxPrecision {
		return schema.DecimalOf(uint8(digits), uint8(max(scale, 0)))
	}
	return schema.Type{}
}

func fromUnscaled(b []byte, scale int64, t *schema.Type, scratch *plan.Scratch) (column.Node, error) {
	if len(b) > maxDecimalBytes {
		return column.Node{}, errDecimalTooLong
	}
	negative := len(b) > 0 && b[0] >= 0x80
	if len(b) > 16 {
		whole := new(big.Int).SetBytes(b)
		if negative {
			whole.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))), whole)
		}
		return fromDigits(negative, scratch.Keep(whole.Append(scratch.Bytes, 10)), scale, t, scratch), nil
	}

	var high, low uint64
	if negative {
		high, low = ^high, ^low
	}
	for _, c := range b {
		high, low = high<<8|low>>56, low<<8|uint64(c)
	}
	unscaled := decimal128.New(int64(high), low)
	size := unscaled.Abs() // still negative for -2^127, yet its bits are right
	if t.Kind == schema.Decimal && int64(t.Scale) == scale &&
		size.Sign() >= 0 && size.FitsInPrecision(int32(t.Precision)) {
		return column.Decimal(unscaled, t.Precision, t.Scale), nil
	}
	upper, lower := bits.Div64(uint64(size.HighBits()), size.LowBits(), 1e19)
	digits := scratch.Keep(appendPadded(strconv.AppendUint(scratch.Bytes, upper, 10), lower, 19))
	return fromDigits(negative, digits, scale, t, scratch), nil
}

func fromText(text []byte, t *schema.Type, scratch *plan.Scratch) (column.Node, error) {
	var exponent int64
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(text[at+1:]), 10, 32); err != nil {
			return column.Node{}, errNotDecimal
		}
		text = text[:at]
	}
	negative := len(text) > 0 && text[0] == '-'
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits := scratch.Keep(append(append(scratch.Bytes, whole...), fraction...))
	if len(digits) == 0 || len(bytes.TrimLeft(digits, "0123456789")) > 0 {
		return column.Node{}, errNotDecimal
	}
	return fromDigits(negative, digits, int64(len(fraction))-exponent, t, scratch), nil
}

// fromDigits returns digits / 10^scale as type t, if that holds it.
func fromDigits(negative bool, digits []byte, scale int64, t *schema.Type, scratch *plan.Scratch) column.Node {
	padded := bytes.TrimLeft(digits, "0")
	digits = bytes.TrimRight(padded, "0")
	scale -= int64(len(padded) - len(digits))
	if len(digits) == 0 {
		scale = 0
	}
	whole, places := max(int64(len(digits))-scale, 0), max(scale, 0)
	if t.Kind == schema.Decimal && whole <= int64(t.Precision-t.Scale) && places <= int64(t.Scale) {
		whole, places = int64(t.Precision-t.Scale), int64(t.Scale)
	}
	if whole+places > schema.MaxPrecision {
		return column.Text(scratch.Keep(appendDecimal(scratch.Bytes, negative, digits, scale)))
	}

	var unscaled decimal128.Num
	for _, d := range digits {
		unscaled = unscaled.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(uint64(d - '0')))
	}
	unscaled = unscaled.Mul(decimal128.GetScaleMultiplier(int(places - scale)))
	if negative {
		unscaled = unscaled.Negate()
	}
	return column.Decimal(unscaled, uint8(max(whole+places, 1)), uint8(places))
}

// appendDecimal appends digits / 10^scale as a string column holds a decimal.
func appendDecimal(dst []byte, negative bool, digits []byte, scale int64) []byte {
	if negative {
		dst = append(dst, '-')
	}
	switch point := int64(len(digits)) - scale; {
	case scale < -maxZeros || point < -maxZeros:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), -scale, 10)
	case scale <= 0:
		return appendZeros(append(dst, digits...), int(-scale))
	case point <= 0:
		return append(appendZeros(append(dst, "0."...), int(-point)), digits...)
	default:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	}
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// appendPadded appends x with at least width digits.
func appendPadded(dst []byte, x uint64, width int) []byte {
	var room [20]byte
	digits := strconv.AppendUint(room[:0], x, 10)
	return append(appendZeros(dst, width-len(digits)), digits...)
}
