// Package token cuts SQL into tokens, for the few edits that come before DuckDB
// parses it. Nothing is allowed or refused by what it finds: that rests on
// DuckDB's own tree of the edited text.
package token

import (
	"slices"
	"strconv"
	"strings"
)

// Kind is the family of a token.
type Kind uint8

// The kinds.
const (
	Symbol Kind = iota // or a number
	Word
	Quoted // a name in double quotes
	String
	Param // $1. A ? is given its number.
)

// Token is a piece of SQL.
type Token struct {
	Kind Kind
	// Space is the blanks and comments before it.
	Space, Text string
}

// List is the tokens of a statement, or of a part of one.
type List []Token

// MaxTokens bounds what a text costs before DuckDB has it.
const MaxTokens = 100_000

// Split returns the statements of the text, without the empty ones, or false if it has too many tokens.
func Split(text string) (statements []List, ok bool) {
	const bytesPerToken, mostAtFirst = 3, 64
	list := make(List, 0, min(len(text)/bytesPerToken+1, mostAtFirst))
	marks := 0
	for range MaxTokens {
		space := spaceBytes(text)
		t := next(text[space:])
		t.Space = text[:space]
		text = text[space+len(t.Text):]
		switch t.Text {
		case "?":
			marks++
			t.Text = "$" + strconv.Itoa(marks)
		case ";", "":
			if len(list) > 0 {
				statements = append(statements, list)
			}
			list = nil
			marks = 0
			if text == "" {
				return statements, true
			}
			continue
		}
		list = append(list, t)
	}
	return nil, false
}

// First returns the first token of the text, which is empty if there is none.
func First(text string) Token { return next(text[spaceBytes(text):]) }

// Value returns a word in lower case, and what is within quotes as it is.
func (t Token) Value() string {
	switch {
	case t.Kind == Word:
		return strings.ToLower(t.Text)
	case len(t.Text) > 1 && (t.Text[0] == '"' || t.Text[0] == '\''):
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], t.Text[:1]+t.Text[:1], t.Text[:1])
	default:
		return t.Text
	}
}

// Number returns a parameter's number, which counts from 1.
func (t Token) Number() int {
	n, _ := strconv.Atoi(t.Text[1:])
	return n
}

// Has reports whether these words and symbols, in lower case, start at token i.
func (l List) Has(i int, texts ...string) bool {
	return i >= 0 && i+len(texts) <= len(l) &&
		slices.EqualFunc(l[i:i+len(texts)], texts, func(t Token, text string) bool {
			return t.Kind != String && t.Value() == text
		})
}

// Quantified reports whether token i is alone within ANY or ALL, and so stands for an array.
func (l List) Quantified(i int) bool {
	return l.Has(i+1, ")") && (l.Has(i-2, "any", "(") || l.Has(i-2, "all", "("))
}

// Match returns the place of the parenthesis that pairs with the one at i, or -1.
func (l List) Match(i int) int {
	step := 1
	if l[i].Text == ")" {
		step = -1
	}
	depth := 0
	for ; i >= 0 && i < len(l); i += step {
		switch l[i].Text {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return -1
}

// Blank empties the tokens from one place up to another, and puts text in the first.
func (l List) Blank(from, to int, text string) {
	space := l[from].Space
	clear(l[from:to])
	l[from] = Token{Space: space, Text: text}
}

// Params returns the highest number of a parameter.
func (l List) Params() (n int) {
	for _, t := range l {
		if t.Kind == Param {
			n = max(n, t.Number())
		}
	}
	return n
}

func (l List) String() string {
	var text strings.Builder
	for _, t := range l {
		text.WriteString(t.Space)
		text.WriteString(t.Text)
	}
	return text.String()
}

// QuoteName quotes any name as SQL.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// QuoteText quotes any text as SQL.
func QuoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
