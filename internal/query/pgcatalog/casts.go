package pgcatalog

import (
	"slices"

	"github.com/frazil-io/frazil/internal/query/token"
)

// namedIDs are PostgreSQL's types whose values are ids that print as names.
var namedIDs = []string{"regclass", "regtype", "regnamespace", "regproc"}

// maxCasts bounds the edits of a statement, each of which may search all its tokens.
const maxCasts = 256

// editCasts turns each cast to one of namedIDs into a call. That gives the name where the statement
// asks for text or shows the value, and the id elsewhere.
func editCasts(l token.List) (edited bool) {
	var (
		original token.List // the tokens before any edit, in which parentheses pair up
		casts    int
	)
	for i := 2; i < len(l) && casts < maxCasts; i++ {
		follows := l[i-1].Text == "::" || l.Has(i-1, "as") && l.Has(i+1, ")")
		if !follows || !slices.Contains(namedIDs, l[i].Value()) || l.Has(i+1, "[") {
			continue
		}
		if original == nil {
			original = slices.Clone(l)
		}
		casts++
		if editCast(l, original, i) {
			edited = true
		}
	}
	return edited
}

// editCast edits the cast whose type is token i.
func editCast(l, original token.List, i int) bool {
	start, end := operandStart(original, i-2), i
	isPostfix := original[i-1].Text == "::"
	if !isPostfix {
		start, end = original.Match(i+1)-1, i+1
	}
	if start < 0 || !isPostfix && !original.Has(start, "cast") {
		return false
	}
	to := original[i].Value()
	arguments := "("
	if to == "regclass" {
		arguments += knownRelations + ", "
	}
	before, after := to+"_id"+arguments, ")"
	switch {
	case !wantsName(original, start, end):
	case to == "regproc":
		return false // it is text already
	default:
		before, after = to+"_name"+arguments+before, "))"
	}
	if isPostfix {
		l[start].Text = before + l[start].Text
	} else {
		l[start].Text = before
	}
	l.Blank(i-1, i+1, "")
	l[end].Text += after
	return true
}

// operandStart returns where the operand of a cast starts, given its last token, or -1.
func operandStart(l token.List, last int) int {
	for i := last; i >= 0; i -= 2 {
		if l[i].Text == ")" {
			i = l.Match(i)
			if i > 0 && isName(l[i-1]) && !slices.Contains(wordsBeforeOperand, l[i-1].Value()) {
				i-- // the name of a function
			}
		} else if l[i].Kind == token.Symbol && !isNumber(l[i].Text) || l.Has(i, "end") {
			return -1
		}
		if !l.Has(i-1, ".") && !l.Has(i-1, "::") {
			return i
		}
	}
	return -1
}

var wordsBeforeOperand = []string{
	"select", "distinct", "where", "and", "or", "not", "on", "when", "then", "else", "case", "by", "having", "between",
}

// wantsName reports whether the expression from one token to another is used as text, or is a column of the result.
func wantsName(l token.List, start, end int) bool {
	isText := func(i int) bool { return l.Has(i, "text") || l.Has(i, "varchar") || l.Has(i, "name") }
	switch {
	case l.Has(end+1, "::"), l.Has(start-2, "cast", "(") && l.Has(end+1, "as"):
		return isText(end + 2)
	case l.Has(end+1, "|"), l.Has(start-1, "|"):
		return true
	case !l.Has(start-1, "select") && !l.Has(start-1, "distinct") && !l.Has(start-1, ","):
		return false
	}
	depth := 0
	for _, t := range l[:start] {
		switch t.Text {
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		}
	}
	return depth == 0 && (end+1 == len(l) || l.Has(end+1, ",") || isName(l[end+1]) && !l.Has(end+1, "in"))
}
