package column

import (
	"bytes"
	"encoding/base64"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/frazil-io/frazil/internal/schema"
)

const microsPerDay = 24 * 60 * 60 * 1_000_000

// AppendText appends v as a string column holds it. A number has the same text whatever its type, binary is base64,
// and a nested value is JSON. An infinity is +Inf or -Inf, unless it came from JSON.
func (v Value) AppendText(dst []byte) []byte {
	switch n := &v[0]; n.Kind {
	case schema.String:
		return append(dst, n.Bytes...)
	case schema.Binary:
		return base64.StdEncoding.AppendEncode(dst, n.Bytes)
	case schema.Bool:
		return strconv.AppendBool(dst, n.Int != 0)
	case schema.Int, schema.Long:
		return strconv.AppendInt(dst, n.Int, 10)
	case schema.Float, schema.Double:
		if n.isJSONNonFinite() {
			return appendJSONNonFinite(dst, n.Float())
		}
		return appendFraction(dst, n.Float())
	case schema.Decimal:
		return appendDecimal(dst, n)
	case schema.Date:
		return time.Unix(n.Int*24*60*60, 0).UTC().AppendFormat(dst, time.DateOnly)
	case schema.Timestamp:
		return time.UnixMicro(n.Int).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000")
	case schema.Timestamptz:
		return time.UnixMicro(n.Int).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000Z")
	default:
		return v.AppendJSON(dst)
	}
}

// appendFraction writes the shortest digits that read back as f. It uses no exponent where a decimal could hold the
// number, so that both give the same text.
func appendFraction(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case size == 0:
		return append(dst, '0')
	case size >= 1e-38 && size < 1e38:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	default:
		return strconv.AppendFloat(dst, f, 'g', -1, 64)
	}
}

func appendDecimal(dst []byte, n *Node) []byte {
	unscaled := n.Unscaled()
	if unscaled.Sign() < 0 {
		dst = append(dst, '-')
	}
	// 38 digits are two groups of 19. One more zero stands before the point.
	const group = 19
	var digits [1 + 2*group]byte
	size := unscaled.Abs()
	upper, lower := bits.Div64(uint64(size.HighBits()), size.LowBits(), 1e19)
	digits[0] = '0'
	for i := group; i > 0; i-- {
		digits[i], digits[i+group] = byte('0'+upper%10), byte('0'+lower%10)
		upper, lower = upper/10, lower/10
	}
	point := len(digits) - int(n.Scale)
	dst = append(append(dst, bytes.TrimLeft(digits[:point-1], "0")...), digits[point-1])
	if fraction := bytes.TrimRight(digits[point:], "0"); len(fraction) > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst
}

// AppendJSON appends v as canonical JSON: no spaces, fields in the order of
// their names, and no null fields, because a column cannot tell those from
// absent ones. Equal values give equal bytes, whatever format they came in.
func (v Value) AppendJSON(dst []byte) []byte {
	switch n := &v[0]; n.Kind {
	case schema.Null:
		return append(dst, "null"...)
	case schema.String:
		if n.Int == Numeral {
			return append(dst, n.Bytes...)
		}
		return AppendQuoted(dst, n.Bytes)
	case schema.Bool, schema.Int, schema.Long, schema.Decimal:
		return v.AppendText(dst)
	case schema.Struct, schema.Map:
		return v.appendObject(dst)
	case schema.List:
		dst = append(dst, '[')
		start := len(dst)
		for part := range v.Parts() {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = part.AppendJSON(dst)
		}
		return append(dst, ']')
	case schema.Float, schema.Double:
		if f := n.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return v.AppendText(dst)
		}
	default:
	}
	return append(v.AppendText(append(dst, '"')), '"')
}

type member struct {
	name  []byte
	value Value
}

func (v Value) appendObject(dst []byte) []byte {
	members := make([]member, 0, 4) // keys are small, so this stays on the stack
	for i := 1; i <= int(v[0].Inner); i += 1 + int(v[i].Inner) {
		name := v[i].Name
		if v[0].Kind == schema.Map {
			name = v.At(i).AppendText(nil)
			i += 1 + int(v[i].Inner)
		}
		if v[i].Kind != schema.Null {
			members = append(members, member{name, v.At(i)})
		}
	}
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = m.value.AppendJSON(append(AppendQuoted(dst, m.name), ':'))
	}
	return append(dst, '}')
}

// AppendQuoted appends s as a JSON string, escaping only what JSON demands. Stored keys hold these bytes, so they
// must not change when a library's escaping does.
func AppendQuoted(dst, s []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, c := range s {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
