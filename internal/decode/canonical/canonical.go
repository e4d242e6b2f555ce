// Package canonical encodes keys in the form in which they are stored and compared.
//
// A canonical key is UTF-8, and two keys share one only if they are the same
// key. Tables store these bytes, so the forms must never change:
//
//	order-7            text, as it is
//	\x0000002a         other bytes, and text that could be taken for those
//	{"id":7}           a struct, its members in the order of their names
//	{"$value":7}       any other value that a schema decoded
//
// Within the last two, {"$binary":"AAE="} is a binary. A member that truly has
// one of these names is told apart by an escape in its name.
package canonical

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

const (
	hexPrefix = `\x`
	valueTag  = "$value"
	binaryTag = "$binary"
)

// IsHex reports whether a canonical key holds bytes in hexadecimal.
func IsHex(key []byte) bool { return bytes.HasPrefix(key, []byte(hexPrefix)) }

// AppendOpaque appends the form of a key that is compared byte for byte.
func AppendOpaque(dst, key []byte) []byte {
	if IsText(key) {
		return append(dst, key...)
	}
	return hex.AppendEncode(append(dst, hexPrefix...), key)
}

// IsText reports whether some bytes are their own canonical form.
func IsText(key []byte) bool {
	if isPlainASCII(key) {
		return !IsHex(key)
	}
	for _, c := range key {
		if c < ' ' && c != '\t' && c != '\n' && c != '\r' {
			return false
		}
	}
	return !IsHex(key) && utf8.Valid(key)
}

// isPlainASCII reports whether a key of at least 8 bytes has only those from the space to 0x7f, as most
// keys do. It looks at 8 at a time: a byte outside that range has its top bit set, or gets it from the subtraction.
func isPlainASCII(key []byte) bool {
	const word, spaces, topBits = 8, 0x2020202020202020, 0x8080808080808080
	if len(key) < word {
		return false
	}
	last := binary.LittleEndian.Uint64(key[len(key)-word:])
	all := last | (last - spaces)
	for ; len(key) > word; key = key[word:] {
		next := binary.LittleEndian.Uint64(key)
		all |= next | (next - spaces)
	}
	return all&topBits == 0
}

// Encoder encodes one key after another, and reuses its memory.
type Encoder struct{ buffer []byte }

// Encode returns the form of a decoded key, which is never nil. It reports false as Append does.
func (s *Encoder) Encode(v column.Value, scratch *plan.Scratch) ([]byte, bool) {
	key, ok := Append(s.buffer[:0], v, scratch)
	return s.keep(key), ok
}

// EncodeOpaque returns the form of a key that is compared byte for byte, which is never nil.
func (s *Encoder) EncodeOpaque(key []byte) []byte { return s.keep(AppendOpaque(s.buffer[:0], key)) }

// Copy returns a key that is in its canonical form already, in the encoder's memory.
func (s *Encoder) Copy(key []byte) []byte { return s.keep(append(s.buffer[:0], key...)) }

func (s *Encoder) keep(key []byte) []byte {
	if key == nil {
		key = []byte{}
	}
	s.buffer = key
	return key
}

// AppendKey appends the canonical form of a key that has the value. A binary
// stands for a key that no schema decoded.
func AppendKey(dst []byte, v column.Value) []byte {
	if v[0].Kind == schema.Binary {
		return AppendOpaque(dst, v[0].Bytes)
	}
	dst, _ = Append(dst, v, new(plan.Scratch)) // no key has the form of one with a repeated name
	return dst
}

// Append appends the form of a decoded key. It reports false if a
// struct within it names a field twice.
func Append(dst []byte, v column.Value, scratch *plan.Scratch) ([]byte, bool) {
	switch n := &v[0]; {
	case n.Kind == schema.Struct:
		return AppendExact(dst, v, scratch)
	case n.Kind == schema.String && n.Int != column.Numeral && !bytes.HasPrefix(n.Bytes, []byte("{")):
		return AppendOpaque(dst, n.Bytes), true
	default:
		dst, ok := AppendExact(append(dst, `{"`+valueTag+`":`...), v, scratch)
		return append(dst, '}'), ok
	}
}

// AppendExact appends v as JSON. It differs from AppendJSON only where that would give distinct values the same
// text.
func AppendExact(dst []byte, v column.Value, scratch *plan.Scratch) (_ []byte, ok bool) {
	switch n := &v[0]; n.Kind {
	case schema.Int, schema.Long:
		return strconv.AppendInt(dst, n.Int, 10), true
	case schema.Struct, schema.Map:
		return appendMembers(dst, v, scratch)
	case schema.List:
		dst = append(dst, '[')
		for i := 1; i < len(v); i += len(v.At(i)) {
			if i > 1 {
				dst = append(dst, ',')
			}
			if dst, ok = AppendExact(dst, v.At(i), scratch); !ok {
				return dst, false
			}
		}
		return append(dst, ']'), true
	case schema.Binary:
		return append(v.AppendJSON(append(dst, `{"`+binaryTag+`":`...)), '}'), true
	case schema.Float, schema.Double:
		return appendNumber(dst, v, scratch), true
	case schema.Timestamp, schema.Timestamptz:
		if n.High%1000 != 0 && n.High != column.BeyondNanos {
			return time.Unix(0, n.High).UTC().AppendFormat(dst, `"`+time.RFC3339Nano+`"`), true
		}
	default:
	}
	return v.AppendJSON(dst), true
}

// appendNumber keeps the digits of a JSON number that its double has lost.
func appendNumber(dst []byte, v column.Value, scratch *plan.Scratch) []byte {
	original := v[0].Bytes
	if v[0].IsNonFinite() {
		return strconv.AppendFloat(dst, v[0].Float(), 'g', -1, 64) // A key has +Inf, whatever format it came in.
	}
	if len(original) == 0 || scratch.Exceeded() {
		return v.AppendText(dst)
	}
	if exact, _ := logical.ParseDecimal(original, scratch); exact.Kind == schema.Decimal {
		return column.Value{exact}.AppendText(dst)
	}
	return append(dst, original...)
}

func appendMembers(dst []byte, v column.Value, scratch *plan.Scratch) (_ []byte, ok bool) {
	type member struct {
		name []byte
		at   int
	}
	members := make([]member, 0, 8) // keys are small, so this stays on the stack
	for i := 1; i < len(v); i += len(v.At(i)) {
		name := v[i].Name
		if v[0].Kind == schema.Map {
			name = scratch.Keep(v.At(i).AppendText(scratch.Bytes))
			i += len(v.At(i))
		}
		members = append(members, member{name, i})
	}
	slices.SortFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })

	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			if bytes.Equal(m.name, members[i-1].name) {
				return dst, false
			}
			dst = append(dst, ',')
		}
		if string(m.name) == valueTag || string(m.name) == binaryTag {
			dst = append(append(append(dst, `"\u0024`...), m.name[1:]...), '"')
		} else {
			dst = column.AppendQuoted(dst, m.name)
		}
		if dst, ok = AppendExact(append(dst, ':'), v.At(m.at), scratch); !ok {
			return dst, false
		}
	}
	return append(dst, '}'), true
}
