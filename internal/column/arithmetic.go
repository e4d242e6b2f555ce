package column

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/frazil-io/frazil/internal/schema"
)

// A key's earlier value may have been read back from its column, or may still have the type that its record gave
// it. These functions take the column's kind, so that the result is the same either way.

var errOverflow = errors.New("the result is too large for its type: set a wider one in columns")

func isNumber(k schema.Kind) bool   { return schema.Int <= k && k <= schema.Decimal }
func isFraction(k schema.Kind) bool { return k == schema.Float || k == schema.Double }

// commonKind returns the kind that holds two values and their column.
func commonKind(a, b *Node, stored schema.Kind) schema.Kind {
	kind := max(a.Kind, b.Kind, stored)
	for _, k := range [...]schema.Kind{a.Kind, b.Kind, cmp.Or(stored, kind)} {
		switch {
		case k == kind, k == schema.Date && kind == schema.Timestamp:
		case !isNumber(k) || !isNumber(kind) || isFraction(k) && kind == schema.Decimal:
			return schema.String
		case kind == schema.Float:
			return schema.Double
		}
	}
	return kind
}

// Sum adds two numbers of a column. Integers and decimals stay exact.
func Sum(a, b Node, stored schema.Kind) (Node, error) {
	switch kind := commonKind(&a, &b, stored); {
	case !isNumber(b.Kind):
		return Node{}, fmt.Errorf("the value is of type %s: set a numeric type in columns", b.Kind)
	case !isNumber(kind):
		return Node{}, errors.New("no type of number holds the value and its column: set one in columns")
	case isFraction(kind):
		sum := a.number() + b.number()
		if kind == schema.Float {
			sum = float64(float32(sum))
		}
		total := Fraction(kind, sum)
		if a.isJSONNonFinite() || b.isJSONNonFinite() {
			total.High = fromJSON
		}
		return total, nil
	case kind == schema.Decimal:
		return sumDecimals(&a, &b)
	default:
		sum := a.Int + b.Int
		if sum > a.Int != (b.Int > 0) {
			return Node{}, errOverflow
		}
		if sum < math.MinInt32 || sum > math.MaxInt32 {
			kind = schema.Long
		}
		return Node{Kind: kind, Int: sum}, nil
	}
}

// Difference returns a - b, as a term to add to a sum that holds b.
func Difference(a, b Node) (Node, error) {
	switch {
	case b.IsNonFinite():
		return Node{}, errOverflow // A sum that holds it has lost its other terms.
	case isFraction(b.Kind):
		b = Fraction(b.Kind, -b.Float())
	case b.Kind == schema.Decimal:
		b = Decimal(b.Unscaled().Negate(), b.Precision, b.Scale)
	case b.Int == math.MinInt64:
		return Node{}, errOverflow
	default:
		b.Int = -b.Int
	}
	difference, err := Sum(a, b, schema.Null)
	// A term may need one digit more than the sum that it goes into, and must not widen that.
	difference.Precision = max(a.Precision, b.Precision)
	return difference, err
}

// alignable returns the scale that two decimals or integers share, and whether 38 digits hold both at it.
func alignable(a, b *Node) (scale uint8, ok bool) {
	scale = max(a.Scale, b.Scale)
	fits := func(n *Node) bool {
		room := int32(schema.MaxPrecision - (scale - n.Scale))
		return n.Unscaled().Sign() == 0 || room > 0 && n.Unscaled().FitsInPrecision(room)
	}
	return scale, fits(a) && fits(b)
}

func sumDecimals(a, b *Node) (Node, error) {
	scale, ok := alignable(a, b)
	if !ok {
		return Node{}, errOverflow
	}
	sum := a.rescaled(scale).Add(b.rescaled(scale))
	wrapped := a.Unscaled().Sign() == b.Unscaled().Sign() && sum.Sign() != a.Unscaled().Sign()
	for precision := max(b.Precision, scale, 1); precision <= schema.MaxPrecision && !wrapped; precision++ {
		if sum.FitsInPrecision(int32(precision)) {
			return Decimal(sum, precision, scale), nil
		}
	}
	return Node{}, errOverflow
}

// CompareIn orders two values as they would compare once both are in one column.
func CompareIn(v, w Value, stored schema.Kind) (int, error) {
	a, b := v[0], w[0]
	switch kind := commonKind(&a, &b, stored); {
	case kind == schema.String && (a.Kind != kind || b.Kind != kind):
		return bytes.Compare(v.AppendText(nil), w.AppendText(nil)), nil
	case isFraction(kind):
		a, b = Fraction(kind, a.number()), Fraction(kind, b.number())
	case kind == schema.Decimal:
		scale, ok := alignable(&a, &b)
		if !ok {
			return 0, errOverflow
		}
		return a.rescaled(scale).Cmp(b.rescaled(scale)), nil
	case kind == schema.Timestamp:
		for _, n := range [...]*Node{&a, &b} {
			if n.Kind == schema.Date {
				n.Int *= microsPerDay
			}
		}
	}
	return a.Compare(&b), nil
}
