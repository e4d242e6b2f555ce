package canonical

import (
	"bytes"
	"iter"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
)

// A structured key is changed in its canonical form, member by member. What is not changed then stays exactly as it
// is, whichever format and schema it came in.

// Member is a part of a canonical key. Name is as it appears in the key, without its quotes. A key without fields
// is one member without a name.
type Member struct {
	Name, Value []byte
}

// FieldName returns the name of the member's field.
func (m *Member) FieldName() []byte {
	if bytes.IndexByte(m.Name, '\\') < 0 {
		return m.Name
	}
	name, _ := strconv.Unquote(`"` + string(m.Name) + `"`) // A name that Go reads otherwise matches no column.
	return []byte(name)
}

// HasMembers reports whether a canonical key is an object of its fields, which may be nil.
func HasMembers(key []byte, fields column.Value) bool {
	return fields != nil && bytes.HasPrefix(key, []byte("{")) && !bytes.HasPrefix(key, []byte(`{"`+valueTag+`":`))
}

// Members yields the members of a canonical key that is an object.
func Members(key []byte) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		for at := 1; at < len(key)-1; {
			colon := endOfJSON(key, at)
			end := endOfJSON(key, colon+1)
			if !yield(Member{Name: key[at+1 : colon-1], Value: key[colon+1 : end]}) {
				return
			}
			at = end + 1
		}
	}
}

// endOfJSON returns the index after the value that starts at the index, in valid JSON without spaces.
func endOfJSON(text []byte, at int) int {
	depth, quoted := 0, false
	for ; ; at++ {
		switch c := text[at]; {
		case quoted && c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ':' || c == ',' || c == '}'):
			return at
		case c == '}' || c == ']':
			depth--
		}
	}
}

// AppendObject appends the canonical key that has the members, which must be in order.
func AppendObject(dst []byte, members []Member) []byte {
	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, '"'), m.Name...), `":`...)
		dst = append(dst, m.Value...)
	}
	return append(dst, '}')
}
