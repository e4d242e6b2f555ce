// Package json reads JSON as RFC 8259 defines it, straight into a column.Value.
//
// It is strict, because a record that is almost JSON is more likely cut short than meant. The
// scratch's LenientJSON allows two things that common encoders write by default: NaN and the
// infinities, and half a surrogate pair. It allocates only to grow the caller's slices, and to
// report an error.
package json

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Error says where and why data is not JSON. It quotes names, never values.
type Error struct {
	// Field is the dotted path of the member that was being read, if any.
	Field  string
	Offset int
	Cause  string
	// TooDeep is set if the data may well be JSON, but is nested past the limit.
	TooDeep bool
}

func (e *Error) Error() string {
	text := e.Cause + " at byte " + strconv.Itoa(e.Offset)
	if e.Field != "" {
		text += ", in field " + strconv.Quote(e.Field)
	}
	if e.TooDeep {
		return text
	}
	return "invalid JSON: " + text
}

// Append decodes data, which must be one JSON value, and appends it to dst. White space around the value and a
// byte-order mark before it are skipped.
//
// An integer is a long, a decimal(38,0) beyond that, and a string of its digits beyond that. Any other number is a
// double. Every finite number keeps its original text in Bytes. Members keep their order, and a name may repeat.
func Append(dst column.Value, data []byte, scratch *plan.Scratch) (column.Value, error) {
	return AppendWithin(dst, data, 0, scratch)
}

// AppendWithin is Append for a value that will lie within so many objects and arrays.
func AppendWithin(dst column.Value, data []byte, depth int, scratch *plan.Scratch) (column.Value, error) {
	s := scanner{data: data, out: dst, scratch: scratch, maxDepth: cmp.Or(scratch.MaxDepth, plan.DefaultMaxDepth)}
	s.first, s.depth = len(dst), depth
	end := s.value(Start(data), nil)
	if err := scratch.HoldValues(len(s.out) - s.first); err != nil {
		return dst, err
	}
	if end >= 0 {
		if end = skipSpace(data, end); end == len(data) {
			return s.out, nil
		}
		s.fail(end, "more text after the value")
	}
	return dst, s.err
}

// Start returns where a value would start in data: after any byte-order mark
// and white space.
func Start(data []byte) int {
	const mark = "\xef\xbb\xbf"
	if len(data) >= len(mark) && string(data[:len(mark)]) == mark {
		return skipSpace(data, len(mark))
	}
	return skipSpace(data, 0)
}

func skipSpace(data []byte, i int) int {
	for uint(i) < uint(len(data)) && data[i] <= ' ' &&
		(data[i] == ' ' || data[i] == '\n' || data[i] == '\t' || data[i] == '\r') {
		i++
	}
	return i
}

// scanner reads one value. Its methods take the offset to read at and return
// the offset after what they read, or failed once err is set.
type scanner struct {
	data            []byte
	out             column.Value
	first           int // the index in out of the value's first node
	scratch         *plan.Scratch
	depth, maxDepth int
	err             *Error
}

const failed = -1

func (s *scanner) fail(i int, cause string) int {
	if i >= len(s.data) {
		i, cause = len(s.data), "the text ends too soon"
	}
	s.err = &Error{Offset: i, Cause: cause}
	return failed
}

// peek returns the byte at i, or 0 past the end, which no rule accepts.
func (s *scanner) peek(i int) byte {
	if uint(i) < uint(len(s.data)) { // This one comparison also removes the bounds check.
		return s.data[i]
	}
	return 0
}

func (s *scanner) value(i int, name []byte) int {
	// Building the node in place saves a copy, which would cost as much as the scan.
	last := len(s.out)
	if last == cap(s.out) {
		return s.growThenRead(i, name)
	}
	s.out = s.out[:last+1]
	n := &s.out[last]
	n.Name, n.Bytes, n.Int, n.High = name, nil, 0, 0
	n.Inner, n.Kind, n.Precision, n.Scale = 0, schema.Null, 0, 0
	switch s.peek(i) {
	case '"':
		n.Kind = schema.String
		if end := plainEnd(s.data, i+1); s.peek(end) == '"' {
			n.Bytes, i = s.data[i+1:end:end], end+1
		} else {
			n.Bytes, i = s.slowText(i+1, end)
		}
		return i
	case '{':
		n.Kind = schema.Struct
		return s.nested(i, '}')
	case '[':
		n.Kind = schema.List
		return s.nested(i, ']')
	case 't':
		n.Kind, n.Int = schema.Bool, 1
		return s.word(i, "true")
	case 'f':
		n.Kind = schema.Bool
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	default:
		return s.number(i, n)
	}
}

// growThenRead is value, after making room for more nodes: up to one more than the meter allows.
func (s *scanner) growThenRead(i int, name []byte) int {
	have := len(s.out) - s.first
	more := s.scratch.ValuesLeft(have+len(s.out)) + 1 - have
	if more <= 0 {
		return s.fail(i, "too many values") // Append reports it as the meter does.
	}
	s.out = append(make(column.Value, 0, len(s.out)+more), s.out...)
	return s.value(i, name)
}

func (s *scanner) word(i int, word string) int {
	if end := i + len(word); end <= len(s.data) && string(s.data[i:end]) == word {
		return end
	}
	return s.fail(i, "expected a value")
}

// nested reads the object or array that opens at i, whose node is the last.
func (s *scanner) nested(i int, closer byte) int {
	s.depth++
	if s.depth > s.maxDepth {
		s.fail(i, "nested deeper than the limit of "+strconv.Itoa(s.maxDepth)+" levels (max_depth)")
		s.err.TooDeep = true
		return failed
	}
	start := len(s.out) - 1
	i = skipSpace(s.data, i+1)
	for more := s.peek(i) != closer; more; {
		if closer == '}' {
			i = s.member(i)
		} else {
			i = s.value(i, nil)
		}
		if i < 0 {
			return failed
		}
		if s.peek(i) == ',' && s.peek(i+1) > ' ' { // as in compact JSON
			i++
			continue
		}
		i = skipSpace(s.data, i)
		if more = s.peek(i) == ','; more {
			i = skipSpace(s.data, i+1)
		} else if s.peek(i) != closer {
			return s.fail(i, "expected , or "+string(rune(closer)))
		}
	}
	s.depth--
	s.out.Close(start)
	return i + 1
}

func (s *scanner) member(i int) int {
	if s.peek(i) != '"' {
		return s.fail(i, "expected a name in double quotes")
	}
	data, start := s.data, i+1
	i = plainEnd(data, start)
	name := data[start:i:i]
	if i+1 < len(data) && data[i] == '"' && data[i+1] == ':' { // as nearly all are
		i++
	} else if name, i = s.slowText(start, i); i < 0 {
		return failed
	} else if i = skipSpace(data, i); s.peek(i) != ':' {
		return s.fail(i, "expected : after a name")
	}
	if i = s.value(skipSpace(data, i+1), name); i < 0 {
		s.err.within(name)
	}
	return i
}

// within puts name before the error's path, which it keeps short enough to read.
func (e *Error) within(name []byte) {
	const maxPathBytes = 200
	path := string(name)
	if e.Field != "" {
		path += "." + e.Field
	}
	if len(path) > maxPathBytes {
		path = string(bytes.ToValidUTF8([]byte(path[:maxPathBytes]), nil)) + "…"
	}
	e.Field = path
}

// Skip returns the length of the value that data starts with, leading white space included. It only matches quotes
// and brackets, so what it skips is not known to be JSON until it has been decoded.
func Skip(data []byte) (n int, err error) {
	depth, start := 0, skipSpace(data, 0)
	for i := start; i < len(data); i++ {
		switch data[i] {
		case '"':
			for i = plainEnd(data, i+1); i < len(data) && data[i] != '"'; i = plainEnd(data, i+1) {
				if data[i] == '\\' {
					i++
				}
			}
			if i >= len(data) {
				return 0, &Error{Offset: len(data), Cause: "the text ends too soon"}
			}
			if depth == 0 {
				return i + 1, nil
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return scalarEnd(start, i)
			}
			depth--
			if depth == 0 {
				return i + 1, nil
			}
		case ',', ':', ' ', '\n', '\t', '\r':
			if depth == 0 {
				return scalarEnd(start, i)
			}
		}
	}
	if depth > 0 {
		return 0, &Error{Offset: len(data), Cause: "the text ends too soon"}
	}
	return scalarEnd(start, len(data))
}

func scalarEnd(start, end int) (int, error) {
	if start == end {
		return 0, &Error{Offset: start, Cause: "expected a value"}
	}
	return end, nil
}
