package dialect

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/query/token"
)

// class is the family of a lexeme.
type class uint8

const (
	endOfText class = iota
	word
	quotedName
	stringLiteral
	numberLiteral
	parameter
	operator
	punctuation
)

// lexeme is a token as PostgreSQL cuts it: an operator or a number is one, where package token has several.
type lexeme struct {
	class class
	// value has no quotes or escapes, and a word's is in lower case. written is as in the query.
	value, written string
	// closedAt is, for an opening parenthesis, the place of the one that closes it. It is 0 if none does.
	closedAt int
}

var (
	numberPattern   = regexp.MustCompile(`^(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`)
	operatorPattern = regexp.MustCompile(`^[-+*/<>=~!@#%^&|]+`)
	stringEscape    = regexp.MustCompile(`(?s)''|\\(?:[0-7]{1,3}|x[[:xdigit:]]{1,2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
)

func (t *translation) lex(edited token.List) (all []lexeme) {
	// An earlier edit may have put several tokens in one.
	statements, ok := token.Split(edited.String())
	if !ok || len(statements) != 1 {
		t.stop(overLimit, "the query is too long: pass a long list as a parameter")
	}
	for l := statements[0]; len(l) > 0; {
		next, taken := lexeme{written: l[0].Text, value: l[0].Text}, 1
		switch l[0].Kind {
		case token.Word:
			next.class, next.value = word, lowerASCII(next.written)
		case token.Quoted:
			t.needClosed(next.written)
			next.class, next.value = quotedName, l[0].Value()
		case token.String:
			next.class, next.value = stringLiteral, t.unquote(l[0])
		case token.Param:
			next.class = parameter
		case token.Symbol:
			next, taken = joinSymbols(l)
		}
		all = append(all, next)
		l = l[taken:]
	}
	pairParentheses(all)
	return all
}

func pairParentheses(all []lexeme) {
	var open []int
	for i, l := range all {
		switch last := len(open) - 1; {
		case l.is("("):
			open = append(open, i)
		case l.is(")") && last >= 0:
			all[open[last]].closedAt = i
			open = open[:last]
		}
	}
}

// joinSymbols returns the number, operator or mark that the tokens start with, and how many of them it takes.
func joinSymbols(l token.List) (lexeme, int) {
	const mostTokens = 5 // as in .5e-3
	text := l[0].Text
	if strings.ContainsAny(text, ",()") {
		return lexeme{class: punctuation, value: text, written: text}, 1
	}
	ends := []int{len(text)}
	for _, t := range l[1:min(len(l), mostTokens)] {
		if t.Space != "" || t.Kind != token.Symbol && t.Kind != token.Word {
			break
		}
		text += t.Text
		ends = append(ends, len(text))
	}
	class, found := numberLiteral, numberPattern.FindString(text)
	if found == "" {
		class, found = operator, operatorPattern.FindString(text)
		if len(found) > 1 && !strings.ContainsAny(found, "~!@#%^&|") {
			found = found[:1] + strings.TrimRight(found[1:], "+-") // a<-1 is a < -1
		}
	}
	if strings.HasPrefix(text, ":=") {
		class, found = punctuation, ":="
	}
	if last := slices.Index(ends, len(found)); last >= 0 {
		return lexeme{class: class, value: found, written: found}, last + 1
	}
	return lexeme{class: punctuation, value: l[0].Text, written: l[0].Text}, 1
}

func (t *translation) needClosed(quoted string) {
	if strings.Count(quoted, quoted[:1])%2 == 1 {
		t.stop(badSyntax, "a quote is not closed")
	}
}

func (t *translation) unquote(literal token.Token) string {
	switch text := literal.Text; text[0] {
	case '\'':
		t.needClosed(text)
		return literal.Value()
	case '$':
		tag := text[:strings.IndexByte(text[1:], '$')+2]
		if !strings.HasSuffix(text[len(tag):], tag) {
			t.stop(badSyntax, "a quote is not closed")
		}
		return text[len(tag) : len(text)-len(tag)]
	default:
		value := stringEscape.ReplaceAllStringFunc(text[2:len(text)-1], unescape)
		if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			t.stop(badEscape, "the escapes of a string must give UTF-8 text, with no zero byte")
		}
		return value
	}
}

// unescape returns what one escape in an E'…' string stands for.
func unescape(escape string) string {
	first, rest := escape[1], escape[2:]
	switch control := strings.IndexByte("bfnrt", first); {
	case control >= 0:
		return "\b\f\n\r\t"[control : control+1]
	case '0' <= first && first <= '7':
		n, _ := strconv.ParseUint(escape[1:], 8, 16)
		return string([]byte{byte(n)})
	case first == 'x' && rest != "":
		n, _ := strconv.ParseUint(rest, 16, 8)
		return string([]byte{byte(n)})
	case first == 'u', first == 'U':
		n, _ := strconv.ParseInt(rest, 16, 32)
		if !utf8.ValidRune(rune(n)) {
			n = 0 // which the caller refuses
		}
		return string(rune(n))
	default:
		return escape[1:]
	}
}

// lowerASCII folds a name as PostgreSQL does, which leaves all but ASCII alone.
func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// reserved holds the words that cannot name a column or a table unless they are quoted.
var reserved = wordSet(`all analyse analyze and any array as asc asymmetric authorization binary both case cast check
	collate collation column concurrently constraint create cross default deferrable desc distinct do else end except
	false fetch for foreign freeze from full grant group having ilike in initially inner intersect into is isnull join
	lateral leading left like limit natural not notnull null offset on only or order outer overlaps placing primary
	qualify references returning right select similar some symmetric table tablesample then to trailing true union
	unique using variadic verbose when where window with`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// scanner is a place in a statement.
type scanner struct {
	lexemes []lexeme
	at      int
}

// peek returns the lexeme that is so many places ahead.
func (s *scanner) peek(ahead int) lexeme {
	if s.at+ahead >= len(s.lexemes) {
		return lexeme{}
	}
	return s.lexemes[s.at+ahead]
}

func (s *scanner) next() lexeme {
	s.at++
	return s.peek(-1)
}

func (l lexeme) is(texts ...string) bool {
	return (l.class == word || l.class >= operator) && slices.Contains(texts, l.value)
}

func (l lexeme) isName() bool { return l.class == quotedName || l.class == word && !reserved[l.value] }

// sees reports whether these words and marks come next.
func (s *scanner) sees(texts ...string) bool {
	for i, text := range texts {
		if !s.peek(i).is(text) {
			return false
		}
	}
	return true
}

func (s *scanner) hasAnywhere(words ...string) bool {
	return slices.ContainsFunc(s.lexemes, func(l lexeme) bool { return l.is(words...) })
}

// takes passes over these words and marks, if they come next.
func (s *scanner) takes(texts ...string) bool {
	if !s.sees(texts...) {
		return false
	}
	s.at += len(texts)
	return true
}

// takeAny passes over any run of these words, and returns them with a space before each.
func (s *scanner) takeAny(texts ...string) string {
	var taken strings.Builder
	for s.peek(0).is(texts...) {
		taken.WriteString(" " + strings.ToUpper(s.next().value))
	}
	return taken.String()
}
