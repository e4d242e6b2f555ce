package override

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/schema"
)

// Each error completes "the column's type is set to long, but".
var (
	errNotNumber        = errors.New("the text is not a number")
	errRange            = errors.New("the value is out of its range")
	errFraction         = errors.New("the value has a fraction")
	errDigits           = errors.New("the value has more digits than that holds")
	errNotBoolean       = errors.New("the value is not true, false, 0 or 1")
	errNotBase64        = errors.New("the text is not base64")
	errNotHex           = errors.New("the text is not hex")
	errNotDecimal       = errors.New("the text is not a number; if it is base64, say so as in decimal(12,2,base64)")
	errNoScale          = errors.New("the bytes do not say their scale; give it as in decimal(12,2)")
	errAmbiguousDecimal = errors.New("the text is both a number and base64; " +
		"say which as in decimal(12,2,text) or decimal(12,2,base64)")
)

func wrongKind(n *column.Node) error { return fmt.Errorf("the value is of type %s", n.Kind) }

// convert returns v, which is not null, as a leaf of the target's type.
func (t *target) convert(v column.Value, c Context) (column.Node, error) {
	switch t.kind {
	case schema.Bool:
		return toBool(&v[0])
	case schema.Int, schema.Long:
		return toInteger(t.kind, v, c)
	case schema.Float, schema.Double:
		return toFraction(t.kind, v, c)
	case schema.Decimal:
		return t.toDecimal(v, c)
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		return t.toInstant(v, c)
	case schema.Binary:
		return t.toBinary(&v[0], c)
	case schema.String:
		if t.clock {
			return t.toClock(v, c)
		}
		return column.Text(textOf(v, c)), nil
	default:
		return column.Node{}, wrongKind(&v[0])
	}
}

// textOf returns v as text, with numbers as the record wrote them.
func textOf(v column.Value, c Context) []byte {
	switch n := &v[0]; {
	case n.Kind == schema.String, n.Kind == schema.Double && len(n.Bytes) > 0:
		return n.Bytes
	case n.Kind.Nested():
		return c.Scratch.Keep(json.Write(c.Scratch.Bytes, v))
	case n.Kind == schema.Float:
		return c.Scratch.Keep(strconv.AppendFloat(c.Scratch.Bytes, n.Float(), 'g', -1, 32))
	default:
		return c.Scratch.Keep(v.AppendText(c.Scratch.Bytes))
	}
}

func isNumber(n *column.Node) bool { return n.Kind >= schema.Int && n.Kind <= schema.Decimal }

// exact returns a number, or text that holds one, as a decimal of the least precision and scale that hold it.
func exact(v column.Value, c Context) (column.Node, error) {
	if n := &v[0]; !isNumber(n) && n.Kind != schema.String {
		return column.Node{}, wrongKind(n)
	}
	n, ok := logical.ParseDecimal(textOf(v, c), c.Scratch)
	switch {
	case !ok:
		return n, errNotNumber
	case n.Kind != schema.Decimal:
		return n, errRange
	default:
		return n, nil
	}
}

func toBool(n *column.Node) (column.Node, error) {
	text := n.Kind == schema.String
	integer := n.Kind >= schema.Bool && n.Kind <= schema.Long
	switch {
	case integer && n.Int == 1, text && bytes.EqualFold(n.Bytes, []byte("true")):
		return column.Node{Kind: schema.Bool, Int: 1}, nil
	case integer && n.Int == 0, text && bytes.EqualFold(n.Bytes, []byte("false")):
		return column.Node{Kind: schema.Bool}, nil
	default:
		return column.Node{}, errNotBoolean
	}
}

func toInteger(kind schema.Kind, v column.Value, c Context) (column.Node, error) {
	out := column.Node{Kind: kind, Int: v[0].Int}
	switch v[0].Kind {
	case schema.Int, schema.Long, schema.Date:
	case schema.Timestamp, schema.Timestamptz:
		out.Int = cmp.Or(v[0].High, v[0].Int)
		if v[0].High == column.BeyondNanos {
			return out, errRange
		}
	default:
		n, err := exact(v, c)
		switch {
		case err != nil:
			return out, err
		case n.Scale > 0:
			return out, errFraction
		case n.High != n.Int>>63:
			return out, errRange
		}
		out.Int = n.Int
	}
	if kind == schema.Int && out.Int != int64(int32(out.Int)) {
		return out, errRange
	}
	return out, nil
}

func toFraction(kind schema.Kind, v column.Value, c Context) (column.Node, error) {
	n, size := &v[0], 64
	if kind == schema.Float {
		size = 32
	}
	switch {
	case n.Kind == kind, n.Kind == schema.Float:
		return column.Fraction(kind, n.Float()), nil
	case !isNumber(n) && n.Kind != schema.String:
		return column.Node{}, wrongKind(n)
	}
	f, err := strconv.ParseFloat(string(textOf(v, c)), size)
	switch {
	case err == nil:
		return column.Fraction(kind, f), nil
	case math.IsInf(f, 0):
		return column.Node{}, errRange
	default:
		return column.Node{}, errNotNumber
	}
}

func (t *target) toBinary(n *column.Node, c Context) (column.Node, error) {
	switch {
	case n.Kind == schema.Binary:
		return *n, nil
	case n.Kind != schema.String:
		return column.Node{}, wrongKind(n)
	case t.encoding == "hex":
		grown, err := hex.AppendDecode(c.Scratch.Bytes, n.Bytes)
		if err != nil {
			return column.Node{}, errNotHex
		}
		return column.Node{Kind: schema.Binary, Bytes: c.Scratch.Keep(grown)}, nil
	}
	encoding := base64.StdEncoding
	if bytes.ContainsAny(n.Bytes, "-_") {
		encoding = base64.URLEncoding
	}
	grown, err := encoding.AppendDecode(c.Scratch.Bytes, n.Bytes)
	if err != nil {
		return column.Node{}, errNotBase64
	}
	return column.Node{Kind: schema.Binary, Bytes: c.Scratch.Keep(grown)}, nil
}

func (t *target) toDecimal(v column.Value, c Context) (column.Node, error) {
	n := &v[0]
	text := n.Kind == schema.String && n.Int != column.Numeral
	switch {
	case n.Kind == schema.Struct:
		// Debezium's form for a decimal with a scale per row.
		value, scale := v.Field("value"), v.Field("scale")
		if n.Inner != 2 || value == nil || scale == nil {
			return column.Node{}, wrongKind(n)
		}
		places, err := toInteger(schema.Int, scale, c)
		if err != nil {
			return places, err
		}
		return t.fromBytes(&value[0], int32(places.Int), c)
	case n.Kind == schema.Binary && t.precision == 0:
		return column.Node{}, errNoScale
	case n.Kind == schema.Binary, text && t.encoding == "base64":
		return t.fromBytes(n, int32(t.scale), c)
	}
	number, err := t.checkRange(exact(v, c))
	if !text || t.encoding == "text" {
		return number, err
	}
	if c.BareDebezium && t.precision > 0 {
		switch other, otherErr := t.fromBytes(n, int32(t.scale), c); {
		case otherErr == nil && err == nil:
			return other, errAmbiguousDecimal
		case otherErr == nil, errors.Is(err, errNotNumber):
			return other, otherErr
		}
	}
	if errors.Is(err, errNotNumber) {
		err = errNotDecimal
	}
	return number, err
}

// fromBytes reads the two's complement of value * 10^scale, raw or in base64.
func (t *target) fromBytes(n *column.Node, scale int32, c Context) (column.Node, error) {
	raw, err := t.toBinary(n, c)
	if err != nil {
		return raw, err
	}
	if len(raw.Bytes) == 0 {
		return raw, errNotNumber
	}
	own, err := logical.OwnDecimal(raw.Bytes, scale, c.Scratch)
	if err != nil || own.Kind != schema.Decimal {
		return own, errDigits
	}
	return t.checkRange(own, nil)
}

// checkRange checks that the target holds n, a decimal of the least precision and scale. The column brings it to
// its own scale.
func (t *target) checkRange(n column.Node, err error) (column.Node, error) {
	switch {
	case err != nil, t.precision == 0:
		return n, err
	case n.Int == 0 && n.High == 0:
		n.Precision, n.Scale = t.precision, t.scale
	case n.Scale > t.scale || n.Precision-n.Scale > t.precision-t.scale:
		return n, errDigits
	}
	return n, nil
}
