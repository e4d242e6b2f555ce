package json

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// plainEnd returns the offset of the first byte from i on that is a quote, a
// backslash, a control character or not ASCII. It tests eight bytes at a time.
func plainEnd(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i : i+8])
		// Swapping the quote with the space puts it next to the control characters, so that one subtraction
		// finds them all. A byte that is not ASCII keeps its high bit in at least one of the two results.
		// A borrow can raise a false alarm only in a byte after a true one.
		controlsAndQuotes := (w ^ ones*('"'^' ')) - ones*(' '+1)
		backslashes := (w ^ ones*'\\') - ones
		if stops := (controlsAndQuotes | backslashes) & highs; stops != 0 {
			return i + bits.TrailingZeros64(stops)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] < utf8.RuneSelf && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// slowText reads the rest of a string that has escapes or bytes outside ASCII. It starts at start, and is plain up
// to i. The result points into the data unless the string has escapes.
func (s *scanner) slowText(start, i int) ([]byte, int) {
	buf, first := s.scratch.Bytes, len(s.scratch.Bytes)
	for ; ; i = plainEnd(s.data, i) {
		switch c := s.peek(i); {
		case c == '"' && len(buf) == first:
			return s.data[start:i:i], i + 1
		case c == '"':
			buf = append(buf, s.data[start:i]...)
			s.scratch.Bytes = buf
			return buf[first:len(buf):len(buf)], i + 1
		case c == '\\':
			r, size := unescape(s.data[i:])
			if size == 0 {
				if !s.scratch.LenientJSON || codeUnit(s.data[i:]) < 0 {
					return nil, s.fail(i, "an escape that stands for no character")
				}
				// JavaScript and Java write half a surrogate pair when a string was cut within one.
				r, size = utf8.RuneError, unitBytes
				s.scratch.RepairedText = true
			}
			buf = utf8.AppendRune(append(buf, s.data[start:i]...), r)
			i += size
			start = i
		case c < ' ':
			return nil, s.fail(i, "a control character within a string")
		default:
			for s.peek(i) >= utf8.RuneSelf {
				_, size := utf8.DecodeRune(s.data[i:])
				if size == 1 {
					return nil, s.fail(i, "text that is not UTF-8")
				}
				i += size
			}
		}
	}
}

var escapes = [256]rune{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape reads the escape that data starts with. size is 0 if it is not one,
// or is half of a surrogate pair.
func unescape(data []byte) (r rune, size int) {
	if len(data) >= 2 && escapes[data[1]] != 0 {
		return escapes[data[1]], 2
	}
	if r = codeUnit(data); r < 0 {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, unitBytes
	}
	if r = utf16.DecodeRune(r, codeUnit(data[unitBytes:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * unitBytes
}

const unitBytes = len(`\u0000`)

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(data []byte) rune {
	if len(data) < unitBytes || data[0] != '\\' || data[1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range data[2:unitBytes] {
		switch lower := c | 0x20; {
		case c >= '0' && c <= '9':
			r = r<<4 | rune(c-'0')
		case lower >= 'a' && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return -1
		}
	}
	return r
}
