package postgres

import (
	"strings"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/token"
)

// textEscapes maps what may follow a backslash in E'...' to what the two stand for.
var textEscapes = map[byte]byte{'t': '\t', 'n': '\n', 'r': '\r', 'b': '\b', 'f': '\f', '\\': '\\', '\'': '\''}

var errEscape = query.Errorf(query.Unsupported,
	`here E'...' has only the escapes \t, \n, \r, \b, \f, \\ and \': write other characters as they are`)

// readValue returns what a token stands for in a command. Text may be in any of PostgreSQL's quotes.
func readValue(t token.Token) (string, error) {
	switch {
	case t.Kind != token.String || t.Text[0] == '\'':
		return t.Value(), nil
	case t.Text[0] == '$':
		quote := t.Text[:strings.IndexByte(t.Text[1:], '$')+2]
		return strings.TrimSuffix(t.Text[len(quote):], quote), nil
	}
	text := strings.TrimSuffix(t.Text[len("E'"):], "'")
	value := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if (c == '\\' || c == '\'') && i+1 < len(text) { // a quote is doubled, which reads as \' does
			i++
			c = textEscapes[text[i]]
		}
		if c == 0 {
			return "", errEscape
		}
		value = append(value, c)
	}
	return string(value), nil
}
