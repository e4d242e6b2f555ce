package column

import (
	"math"

	"github.com/frazil-io/frazil/internal/schema"
)

// The doubles that are not finite, as Java, JavaScript, Python and Protobuf write them in JSON.
const (
	nanText              = "NaN"
	infinityText         = "Infinity"
	negativeInfinityText = "-Infinity"
)

// fromJSON in the High of a float or a double marks NaN or an infinity that is formatted as JSON wrote it when it
// becomes text. Any other infinity is formatted as +Inf or -Inf, which stored text, hashes and clients depend on.
const fromJSON = 1

// JSONNonFinite returns the double for NaN or an infinity that came from JSON.
func JSONNonFinite(f float64) Node {
	n := Fraction(schema.Double, f)
	n.High = fromJSON
	return n
}

func (n *Node) isJSONNonFinite() bool { return n.High == fromJSON && isFraction(n.Kind) }

// ParseNonFinite returns the double that text stands for, if that is NaN, Infinity or -Infinity.
func ParseNonFinite(text []byte) (f float64, ok bool) {
	switch string(text) {
	case nanText:
		return math.NaN(), true
	case infinityText:
		return math.Inf(1), true
	case negativeInfinityText:
		return math.Inf(-1), true
	default:
		return 0, false
	}
}

func appendJSONNonFinite(dst []byte, f float64) []byte {
	switch {
	case f > 0:
		return append(dst, infinityText...)
	case f < 0:
		return append(dst, negativeInfinityText...)
	default:
		return append(dst, nanText...)
	}
}

// IsNonFinite reports whether the node is a float or a double that is NaN or an infinity.
func (n *Node) IsNonFinite() bool {
	return isFraction(n.Kind) && (math.IsNaN(n.Float()) || math.IsInf(n.Float(), 0))
}

// IsNonFiniteText reports whether the node is text that a column of doubles holds too.
func (n *Node) IsNonFiniteText() bool {
	_, ok := ParseNonFinite(n.Bytes)
	return ok && n.Kind == schema.String
}

// AsNonFinite returns the double for a node of which IsNonFiniteText is true.
func (n *Node) AsNonFinite() Node {
	f, _ := ParseNonFinite(n.Bytes)
	number := JSONNonFinite(f)
	number.Name = n.Name
	return number
}
