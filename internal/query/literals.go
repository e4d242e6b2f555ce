package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/query/token"
)

// Applications send the same query again and again with other literals. So that it is parsed only once, the
// literals of its WHERE are taken out, and parameters put in their places. A literal that is left in costs only
// another parse. One that should not have been taken out leaves a query that has no template.

// clause is where a query reads one table: FROM table [alias] [WHERE conditions].
type clause struct {
	// from is the place of FROM, where is the place after the alias, and end is the place after the conditions.
	from, where, end int
}

// endsConditions has the words that may follow a WHERE's conditions.
var endsConditions = []string{
	"group", "having", "window", "qualify", "order", "limit", "offset", "fetch", "for", "using",
	"union", "intersect", "except",
}

func isAnyWord(t token.Token, words ...string) bool {
	return t.Kind == token.Word && slices.ContainsFunc(words, func(word string) bool {
		return len(word) == len(t.Text) && strings.EqualFold(word, t.Text)
	})
}

// findClause returns the first clause that is followed by a WHERE or an ORDER BY.
// In a query with no parentheses, which may be a plain read of a small view, a LIMIT or the end will do.
func findClause(l token.List) (c clause, ok bool) {
	c.from = -1
	isPlain := !slices.ContainsFunc(l, func(t token.Token) bool { return t.Text == "(" })
	for i, t := range l {
		switch {
		case isAnyWord(t, "from"):
			c.from = i
		case c.from >= 0 && (isAnyWord(t, "order") || isPlain && isAnyWord(t, "limit")):
			return clause{c.from, i, i}, true
		case c.from >= 0 && isAnyWord(t, "where"):
			return clause{c.from, i, endOfConditions(l, i+1)}, true
		case t.Kind != token.Word && t.Kind != token.Quoted && t.Text != ".", isAnyWord(t, "join", "select"),
			isAnyWord(t, endsConditions...):
			c.from = -1
		}
	}
	return clause{c.from, len(l), len(l)}, isPlain && c.from >= 0
}

func endOfConditions(l token.List, start int) int {
	depth := 0
	for i := start; i < len(l); i++ {
		switch l[i].Text {
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		}
		if depth < 0 || depth == 0 && isAnyWord(l[i], endsConditions...) && l[i-1].Text != "." {
			return i
		}
	}
	return len(l)
}

// literal is a constant that takes the tokens from one place up to another.
type literal struct {
	filter.Operand
	from, to int
	// cast is the type's name in a literal such as DATE '2026-01-31'.
	cast string
}

// findLiterals returns the literals of the clause's conditions that stand where an operand does.
func findLiterals(l token.List, c clause) (all []literal) {
	for i := c.where + 1; i < c.end; i++ {
		found, ok := readLiteral(l, i)
		if ok && startsOperand(l, found.from) && (i+1 == c.end || endsOperand(l[i+1])) {
			all = append(all, found)
		}
	}
	return all
}

// readLiteral reads the literal that ends with token i.
func readLiteral(l token.List, i int) (found literal, ok bool) {
	const mostDigits = 19 // of a BIGINT
	text := l[i].Text
	found = literal{from: i, to: i + 1}
	if l[i].Kind == token.String {
		found.Operand = filter.Operand{Kind: cell.Text, Text: l[i].Value()}
		if isAnyWord(l[i-1], "date", "timestamp", "timestamptz") {
			found.from, found.cast = i-1, l[i-1].Value()
		}
		// Text with a backslash means different things in the two dialects. The others are a JSON path and an array.
		isClosed := len(text) > 1 && strings.Count(text, "'")%2 == 0
		return found, text[0] == '\'' && isClosed && !strings.Contains(text, `\`) && text[1] != '$' && text[1] != '{'
	}
	whole, fraction, hasPoint := strings.Cut(text, ".")
	if !isDigits(whole) || hasPoint && !isDigits(fraction) || len(text) > mostDigits {
		return found, false
	}
	found.Operand = filter.Operand{Kind: cell.BigInt, Text: text}
	if hasPoint {
		found.Kind = cell.Decimal
	}
	if l[i-1].Text == "-" {
		found.from, found.Text = i-1, "-"+text
	}
	return found, true
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// startsOperand reports whether an operand may start at token i, which has at least three before it.
func startsOperand(l token.List, i int) bool {
	switch l[i-1].Text {
	case "=", "<", "(", ",":
		return true
	case ">": // but not -> or ->>
		return l[i-2].Text != "-" && l[i-2].Text != ">"
	case "[": // but not a subscript
		return l[i-2].Kind == token.Symbol && l[i-2].Text != ")" && l[i-2].Text != "]" || isAnyWord(l[i-2], "array")
	default:
		return isAnyWord(l[i-1], "where", "and", "or", "between")
	}
}

// endsOperand reports whether an operand may end before a token. A word with no space before it may be part of 1e6.
func endsOperand(next token.Token) bool {
	return next.Kind == token.Word && next.Space != "" ||
		slices.Contains([]string{")", "]", ",", "::", "=", "<", ">"}, next.Text)
}

// withoutLiterals returns a query's text with a parameter in place of each literal, numbered on from those that it
// has. The text has no comments, and it says of what kind each literal was.
func withoutLiterals(l token.List, literals []literal, params int) string {
	var text strings.Builder
	text.Grow(8 * len(l))
	for i := 0; i < len(l); i++ {
		if l[i].Space != "" {
			text.WriteByte(' ')
		}
		if len(literals) == 0 || literals[0].from != i {
			text.WriteString(l[i].Text)
			continue
		}
		params++
		text.WriteString(" $")
		text.WriteString(strconv.Itoa(params))
		if literals[0].cast != "" {
			text.WriteString("::" + literals[0].cast)
		}
		text.WriteString("/*")
		text.WriteString(strconv.Itoa(int(literals[0].Kind)))
		text.WriteString("*/")
		i, literals = literals[0].to-1, literals[1:]
	}
	return text.String()
}
