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
