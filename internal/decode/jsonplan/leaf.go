package jsonplan

import (
	"encoding/base64"
	"math"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// exactIntegers is where doubles begin to skip integers.
const exactIntegers = 1 << 53

// jsonType names the type of a decoded JSON value, as JSON Schema does.
func jsonType(n *column.Node) string {
	switch {
	case n.Kind == schema.Long, n.Kind == schema.Decimal, n.Kind == schema.String && n.Int == column.Numeral:
		return "integer"
	case n.Kind == schema.Double:
		return "number"
	case n.Kind == schema.List:
		return "array"
	case n.Kind == schema.Struct:
		return "object"
	default:
		return n.Kind.String()
	}
}

func isText(n *column.Node) bool { return n.Kind == schema.String && n.Int != column.Numeral }

// isNumber reports whether n is a JSON number, which keeps its original text.
func isNumber(n *column.Node) bool { return len(n.Bytes) > 0 && !isText(n) }

// retype gives n the kind of the shape, and reports whether it fits. If it does
// not, n is unchanged.
func retype(s *Shape, n *column.Node, scratch *plan.Scratch) bool {
	switch s.Kind {
	case schema.Bool:
		return n.Kind == schema.Bool
	case schema.String:
		return isText(n)
	case schema.Int, schema.Long:
		return toInteger(s.Kind, n)
	case schema.Float, schema.Double:
		return toFraction(s, n)
	case schema.Binary:
		// Only a decimal is binary with a conversion, and it may be written as a number.
		return s.Conversion != nil && isNumber(n) || toBinary(n, scratch)
	default:
		return false
	}
}

func toInteger(kind schema.Kind, n *column.Node) bool {
	x := n.Int
	if f := n.Float(); n.Kind == schema.Double && f == math.Trunc(f) && math.Abs(f) < exactIntegers {
		x = int64(f)
	} else if n.Kind != schema.Long {
		return false
	}
	if kind == schema.Int && x != int64(int32(x)) {
		return false
	}
	n.Kind, n.Int = kind, x
	return true
}

func toFraction(s *Shape, n *column.Node) bool {
	switch {
	case n.Kind == s.Kind:
		return true
	case n.Kind == schema.Double && len(n.Bytes) == 0: // NaN or an infinity
		n.Kind = s.Kind
		return true
	case isText(n):
		// JSON has no such numbers, so Connect writes them as strings.
		f, ok := column.ParseNonFinite(n.Bytes)
		if ok {
			*n = column.Fraction(s.Kind, f)
		}
		return ok
	case !isNumber(n):
		return false
	case s.Wire.Loose && n.Kind != schema.Double &&
		(n.Kind != schema.Long || n.Int > exactIntegers || n.Int < -exactIntegers):
		return false // JSON Schema's number includes the integers that a double would round.
	}
	size := 64
	if s.Kind == schema.Float {
		size = 32
	}
	f, err := strconv.ParseFloat(string(n.Bytes), size)
	if err == nil {
		*n = column.Fraction(s.Kind, f)
	}
	return err == nil
}

func toBinary(n *column.Node, scratch *plan.Scratch) bool {
	if !isText(n) {
		return false
	}
	grown, err := base64.StdEncoding.AppendDecode(scratch.Bytes, n.Bytes)
	if err == nil {
		n.Kind, n.Bytes = schema.Binary, scratch.Keep(grown)
	}
	return err == nil
}
