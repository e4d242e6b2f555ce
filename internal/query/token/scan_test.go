package token

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTextIsCutIntoTokens(t *testing.T) {
	for text, want := range map[string]string{
		`select a$1,"b""c".é`:          `select|a$1|,|"b""c"|.|é`,
		`'it''s''' 'open`:              `'it''s'''|'open`,
		`e'a\'b''c'e E'open`:           `e'a\'b''c'|e|E|'open`,
		`$$a;b$$ $t$ $$ $t$ $x $1$2 $`: `$$a;b$$|$t$ $$ $t$|$|x|$1|$2|$`,
		`1_0.5e3::int=>?,?7<>`:         `1_0.5|e3|::|int|=>|$1|,|?7|<|>`,
		"a/* b /* c */ */d -- e\nf":    `a|d|f`,
		"\ufeffa\u00a0é\u2003'\u00a0'": "a|é|'\u00a0'",
		`$open$ ;`:                     `$open$ ;`,
	} {
		statements, ok := Split(text)
		require.True(t, ok)
		require.Len(t, statements, 1, text)
		var texts []string
		for _, token := range statements[0] {
			texts = append(texts, token.Text)
		}
		require.Equal(t, want, strings.Join(texts, "|"), text)
	}
}
