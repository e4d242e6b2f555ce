package table

import "strings"

// PlainName returns a source's name as a table's: only a-z, 0-9 and _, which every engine accepts without quotes.
func PlainName(source string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(source))
}

// MaxNameLength is as for a topic.
const MaxNameLength = 249

// IsValidName reports whether a table or a view can have the name.
func IsValidName(name string) bool {
	return name != "" && name == PlainName(name) && len(name) <= MaxNameLength
}
