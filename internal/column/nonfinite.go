package column

import "math"

// The doubles that are not finite, as Java, JavaScript, Python and Protobuf spell them in JSON.
const (
	nanText              = "NaN"
	infinityText         = "Infinity"
	negativeInfinityText = "-Infinity"
)

// ParseNonFinite returns the double that text spells, if that is NaN, Infinity or -Infinity.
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
