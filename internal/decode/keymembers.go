package decode

import (
	"bytes"
	"iter"

	"github.com/frazil-io/frazil/internal/column"
)

// A structured key is changed in its canonical form, member by member. What is not changed then stays
// exactly as it is, whichever format and schema spelled it.

// keyMember is a part of a canonical key. name is as the key spells it, without its quotes. A key
// without fields is one member without a name.
type keyMember struct {
	name, value []byte
}

// hasMembers reports whether a canonical key is an object of its fields, which may be nil.
func hasMembers(key []byte, fields column.Value) bool {
	return fields != nil && bytes.HasPrefix(key, []byte("{")) && !bytes.HasPrefix(key, []byte(`{"`+valueTag+`":`))
}

// keyMembers yields the members of a canonical key that is an object.
func keyMembers(key []byte) iter.Seq[keyMember] {
	return func(yield func(keyMember) bool) {
		for at := 1; at < len(key)-1; {
			colon := endOfJSON(key, at)
			end := endOfJSON(key, colon+1)
			if !yield(keyMember{name: key[at+1 : colon-1], value: key[colon+1 : end]}) {
				return
			}
			at = end + 1
		}
	}
}

// endOfJSON returns the index after the value that starts at the index, in valid JSON without spaces.
func endOfJSON(text []byte, at int) int {
	for depth, quoted := 0, false; ; at++ {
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

// appendKeyObject appends the canonical key that has the members, which must be in order.
func appendKeyObject(dst []byte, members []keyMember) []byte {
	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, '"'), m.name...), `":`...)
		dst = append(dst, m.value...)
	}
	return append(dst, '}')
}
