package pgcatalog

import "strings"

const blanks = " \t\n\r\v\f"

// ParseArray reads PostgreSQL's text of an array, such as {a, "b c", NULL}. A null is nil.
// It gives the elements of all dimensions in one list.
func ParseArray(text string) (elements []*string, dimensions int, ok bool) {
	text = strings.Trim(text, blanks)
	if bounds, rest, found := strings.Cut(text, "]="); found && strings.HasPrefix(bounds, "[") {
		text = rest
	}
	if !strings.HasPrefix(text, "{") {
		return nil, 0, false
	}
	depth, previous := 0, byte(',') // an element counts as a closing brace
	for text != "" {
		next := text[0]
		switch {
		case next == '{' && previous != '}':
			depth++
			dimensions = max(dimensions, depth)
			text = text[1:]
		case next == '}' && previous != ',':
			depth--
			text = text[1:]
		case next == ',' && previous == '}':
			text = text[1:]
		case previous == '}':
			return nil, 0, false
		default:
			var element *string
			if element, text, ok = cutElement(text); !ok {
				return nil, 0, false
			}
			elements, next = append(elements, element), '}'
		}
		if depth == 0 {
			return elements, dimensions, text == ""
		}
		text, previous = strings.TrimLeft(text, blanks), next
	}
	return nil, 0, false
}

// cutElement reads the element that the text starts with.
func cutElement(text string) (element *string, rest string, ok bool) {
	rest, isQuoted := strings.CutPrefix(text, `"`)
	var (
		value   []byte
		escaped int // the length of value after its last escape
	)
	for ; rest != ""; rest = rest[1:] {
		switch b := rest[0]; {
		case b == '\\' && len(rest) > 1:
			rest = rest[1:]
			value = append(value, rest[0])
			escaped = len(value)
		case isQuoted && b == '"':
			return new(string(value)), rest[1:], true
		case isQuoted || strings.IndexByte(`{},"`, b) < 0:
			value = append(value, b)
		default:
			bare := string(value[:escaped]) + strings.TrimRight(string(value[escaped:]), blanks)
			if escaped == 0 && strings.EqualFold(bare, "null") {
				return nil, rest, true
			}
			return &bare, rest, bare != ""
		}
	}
	return nil, "", false
}
