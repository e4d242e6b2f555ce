package pgcatalog

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// editArrays rewrites PostgreSQL's literals of arrays, such as '{1,2}'::bigint[], which DuckDB cannot read.
// A comparison with ANY or ALL of an array becomes IN or NOT IN, which an index can serve.
func editArrays(l token.List) (edited bool) {
	if !slices.ContainsFunc(l, mayStartArray) {
		return false
	}
	inCondition := findConditions(l)
	betweenAnd := -1 // the AND that belongs to the last BETWEEN
	wantsAnd := false
	for i, t := range l {
		switch {
		case t.Kind == token.String:
			edited = editLiteral(l, i, inCondition[i]) || edited
		case t.Kind != token.Word:
		case t.Value() == "between":
			wantsAnd = true
		case t.Value() == "and" && wantsAnd:
			betweenAnd, wantsAnd = i, false
		case t.Value() == "array" && inCondition[i] && comparesColumn(l, i, betweenAnd):
			edited = editConstructor(l, i) || edited
		}
	}
	return edited
}

func mayStartArray(t token.Token) bool {
	return t.Kind == token.String && strings.Contains(t.Text, "{") || strings.EqualFold(t.Text, "array")
}

// comparesColumn reports whether the ANY or ALL before token i has just a column on its left, and no other operator
// beside it. IN binds more tightly than =, so it could not take the place of = in a longer expression.
func comparesColumn(l token.List, i, betweenAnd int) bool {
	column := i - 4
	if l.Has(i-2, "all") {
		column-- // <> has two tokens
	}
	if column < 0 || !isName(l[column]) {
		return false
	}
	for l.Has(column-1, ".") {
		column -= 2
	}
	startsCondition := func(word string) bool { return l.Has(column-1, word) }
	return column-1 != betweenAnd && slices.ContainsFunc([]string{"where", "on", "and", "or", "not", "("}, startsCondition)
}

// editLiteral edits the text at i if it stands for an array.
func editLiteral(l token.List, i int, inCondition bool) bool {
	start, end := i, i+1
	var elementType string
	switch {
	case l.Has(i+1, "::"):
		elementType, end = readArrayType(l, i+2)
	case l.Has(i-2, "cast", "(") && l.Has(i+1, "as"):
		elementType, end = readArrayType(l, i+2)
		if !l.Has(end, ")") {
			return false
		}
		start, end = i-2, end+1
	case !l.Quantified(i):
		return editOperand(l, i, inCondition)
	}
	if end < 0 {
		return false
	}
	elements, ok := readElements(l[i], elementType)
	switch {
	case !ok:
		return false // DuckDB says what is wrong
	case l.Has(end, ")") && replaceQuantifier(l, start):
		l.Blank(start, end, cmp.Or(elements, "SELECT NULL LIMIT 0"))
	case elementType == "":
		return false
	case isNumeric(elementType) && elements != "":
		l.Blank(start, end, "(ARRAY["+elements+"])") // to DuckDB, a bare numeric has three decimals
	default:
		l.Blank(start, end, "CAST(ARRAY["+elements+"] AS "+elementType+"[])")
	}
	return true
}

// editOperand edits text such as '{a,b}', which is token i, if it is compared with a column that may be a list.
// The edit hides the text from indexes. So = and <> get it only in a condition, and within parentheses of their own,
// which is how postgres_fdw writes them.
func editOperand(l token.List, i int, inCondition bool) bool {
	operator := i
	for operator > 0 && isSymbol(l[operator-1], "=<>@&") {
		operator--
	}
	column := operator - 1
	for l.Has(column-1, ".") {
		column -= 2
	}
	if column < 0 || !isName(l[operator-1]) {
		return false
	}
	switch strings.TrimSpace(l[operator:i].String()) {
	case "@>", "<@", "&&":
	case "=", "<>":
		if !inCondition || !l.Has(column-1, "(") || !l.Has(i+1, ")") {
			return false
		}
	default:
		return false
	}
	text, ok := readText(l[i])
	elements, dimensions, isArray := ParseArray(text)
	if !ok || !isArray || dimensions > 1 || strings.Contains(text, `\\x`) { // DuckDB would misread bytes
		return false
	}
	texts := make([]string, len(elements))
	for n, element := range elements {
		texts[n] = "NULL"
		if element != nil {
			texts[n] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(*element) + `"`
		}
	}
	list := token.QuoteText("[" + strings.Join(texts, ", ") + "]")
	l[i].Text = "pg_list_or_text(" + l[column:operator].String() + ", " + list + ", " + token.QuoteText(text) + ")"
	return true
}

// editConstructor edits = ANY(ARRAY[a, b]), whose word ARRAY is at i, if no element has brackets or parentheses.
func editConstructor(l token.List, i int) bool {
	if !l.Has(i+1, "[") {
		return false
	}
	end := i + 2
	for end < len(l) && !isSymbol(l[end], "[]()") {
		end++
	}
	if end == i+2 || !l.Has(end, "]", ")") || !replaceQuantifier(l, i) {
		return false
	}
	l.Blank(i, i+2, "")
	l.Blank(end, end+1, "")
	return true
}

// replaceQuantifier turns = ANY( and <> ALL( before token i into IN ( and NOT IN (.
func replaceQuantifier(l token.List, i int) bool {
	switch {
	case l.Has(i-4, "<", ">", "all", "("), l.Has(i-4, "!", "=", "all", "("):
		l.Blank(i-4, i-1, " NOT IN ")
	case l.Has(i-3, "=", "any", "(") && !l.Has(i-4, "<") && !l.Has(i-4, ">") && !l.Has(i-4, "!"):
		l.Blank(i-3, i-1, " IN ")
	default:
		return false
	}
	return true
}

// readArrayType reads a type such as numeric(9,2)[] or timestamp with time zone[] that starts at token i.
// It returns the type of the elements and where the type ends, which is -1 if it is no array.
func readArrayType(l token.List, i int) (element string, end int) {
	for end = i; end < len(l) && (end == i || continuesType(l, end)); end++ {
		if l.Has(end+1, "[", "]") && !l.Has(end+3, "[") {
			return strings.TrimSpace(l[i : end+1].String()), end + 3
		}
	}
	return "", -1
}

func continuesType(l token.List, i int) bool {
	words := []string{"precision", "varying", "with", "without", "time", "zone"}
	isModifier := isSymbol(l[i], "(") || isNumber(l[i].Text) || isSymbol(l[i], ",)") && isNumber(l[i-1].Text)
	return isModifier || slices.Contains(words, l[i].Value())
}

var number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

func isNumber(text string) bool { return number.MatchString(text) }

func isNumeric(typeName string) bool {
	return strings.EqualFold(typeName, "numeric") || strings.EqualFold(typeName, "decimal")
}

// readElements returns the elements of an array's literal as SQL, with commas between them.
// Without a type each is text, which takes the type of what it is compared with.
func readElements(literal token.Token, elementType string) (string, bool) {
	text, ok := readText(literal)
	elements, dimensions, isArray := ParseArray(text)
	if !ok || !isArray || dimensions > 1 && elementType != "" {
		return "", false
	}
	texts := make([]string, len(elements))
	for n, element := range elements {
		texts[n] = "NULL"
		if element != nil {
			texts[n] = formatElement(*element, elementType)
		}
	}
	return strings.Join(texts, ", "), true
}

func formatElement(text, elementType string) string {
	integers := []string{"smallint", "integer", "int", "bigint", "int2", "int4", "int8", "oid"}
	switch name := strings.ToLower(elementType); {
	case name == "", name == "text", name == "varchar", name == "character varying", name == "name":
		return token.QuoteText(text)
	case isNumber(text) && (isNumeric(name) || slices.Contains(integers, name) && !strings.Contains(text, ".")):
		return text
	case name == "bytea" && strings.HasPrefix(text, `\x`):
		if _, err := hex.DecodeString(text[2:]); err == nil {
			return "unhex('" + text[2:] + "')"
		}
	}
	return token.QuoteText(text) + "::" + elementType
}

// readText returns the text of a literal. Of the escapes in E'...' it knows those that quoting needs.
func readText(literal token.Token) (string, bool) {
	if literal.Text[0] == '\'' {
		return literal.Value(), true
	}
	if literal.Text[0] == '$' || len(literal.Text) < len("E''") {
		return "", false
	}
	text := literal.Text[2 : len(literal.Text)-1]
	hasOthers := strings.Contains(strings.NewReplacer(`\\`, "", `\'`, "").Replace(text), `\`)
	return strings.NewReplacer(`\\`, `\`, `\'`, "'", "''", "'").Replace(text), !hasOthers
}
