package pgcatalog

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// functionColumns are the columns of pg_type that are a function's name in a result, and its id in a comparison.
var functionColumns = []string{"typinput", "typoutput", "typreceive", "typsend"}

// editBrowsing gives a query of the catalog what it needs of PostgreSQL's meaning, whatever the dialect.
func editBrowsing(l token.List) (edited bool) {
	if !namesCatalog(l) {
		return false
	}
	for i, t := range l {
		switch {
		case strings.HasPrefix(t.Text, "'^pg_") && l.Has(i-1, "~"):
			l[i].Text = token.QuoteText(t.Value() + ".*") // DuckDB's ~ wants all of the text to match
		case l.Has(i, "json_build_object", "("):
			l[i].Text = "json_object"
		case l.Has(i, "=", "any", "("):
			searchWithoutSubquery(l, i)
		case t.Kind == token.Word && slices.Contains(functionColumns, t.Value()):
			compareByID(l, i)
		default:
			continue
		}
		edited = true
	}
	return nameFunctionColumns(l) || edited
}

// keyColumns are the catalog's lists of a table's columns. They hold no nulls.
var keyColumns = []string{"indkey", "conkey", "confkey"}

// searchWithoutSubquery edits a.attnum = ANY(i.indkey), whose = is token i. To DuckDB that is a subquery,
// which an outer join cannot have as its condition.
func searchWithoutSubquery(l token.List, i int) {
	start, list := i-1, i+3
	if l.Has(start-1, ".") {
		start -= 2
	}
	if l.Has(list+1, ".") {
		list += 2
	}
	if start < 0 || !l.Has(i-1, "attnum") || !l.Has(list+1, ")") || !slices.Contains(keyColumns, l[list].Value()) {
		return
	}
	l.Blank(start, list+2, "list_contains("+l[i+3:list+1].String()+", "+l[start:i].String()+")")
}

// compareByID replaces the column at i, which holds a function's name, by that function's id
// if it is compared with anything but text.
func compareByID(l token.List, i int) {
	start := i
	if l.Has(i-1, ".") {
		start = max(i-2, 0)
	}
	other := i + 1
	for other < len(l) && isSymbol(l[other], "=!<>") {
		other++
	}
	if other == i+1 {
		other = start - 1
		for other >= 0 && isSymbol(l[other], "=!<>") {
			other--
		}
	}
	if other == start-1 || other < 0 || other >= len(l) || l[other].Kind == token.String || l.Has(i+1, "::") {
		return
	}
	l[start].Text = "regproc_id(" + l[start].Text
	l[i].Text += ")"
}

// nameFunctionColumns makes the alias of a function in FROM the name of its one column too, as in PostgreSQL.
func nameFunctionColumns(l token.List) (edited bool) {
	inFrom := []bool{false} // for each open parenthesis
	var opened []int
	for i, t := range l {
		depth := len(opened)
		switch t.Value() {
		case "from":
			inFrom[depth] = inFrom[depth] || t.Kind == token.Word && !l.Has(i-1, "distinct")
		case "select", "where", "group", "order", "having":
			inFrom[depth] = inFrom[depth] && t.Kind != token.Word
		}
		switch {
		case t.Text == "(":
			opened, inFrom = append(opened, i), append(inFrom, false)
		case t.Text == ")" && depth > 0:
			name := opened[depth-1] - 1
			opened, inFrom = opened[:depth-1], inFrom[:depth]
			startsItem := l.Has(name-1, "from") || l.Has(name-1, ",") || l.Has(name-1, "join") || l.Has(name-1, "lateral")
			if inFrom[depth-1] && startsItem && nameFunctionColumn(l, name, i) {
				edited = true
			}
		}
	}
	return edited
}

// clauseWords may follow an item of FROM that has no alias.
var clauseWords = []string{
	"where", "group", "order", "having", "limit", "offset", "union", "except", "intersect", "with", "on", "using",
	"join", "left", "right", "full", "inner", "cross", "natural", "window", "qualify", "select",
}

// nameFunctionColumn edits the call that runs from one token to another.
func nameFunctionColumn(l token.List, name, end int) bool {
	alias := end + 1
	if l.Has(alias, "as") {
		alias++
	}
	if alias >= len(l) || !isName(l[alias]) || slices.Contains(clauseWords, l[alias].Value()) || l.Has(alias+1, "(") {
		return false
	}
	switch l[name].Value() {
	case "generate_series", "unnest":
	case "string_to_array", "current_schemas": // which give one value, and are no table functions in DuckDB
		l[name].Text = "(SELECT " + l[name].Text
		l[end].Text += ")"
	default:
		return false
	}
	l[alias].Text += "(" + l[alias].Text + ")"
	return true
}
