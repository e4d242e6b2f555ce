package pgcatalog

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// Translate edits a statement so that it finds this catalog, and rewrites what
// PostgreSQL's tools write there in DuckDB's dialect. It may change the list that it is given.
func Translate(l token.List) token.List {
	switch {
	case len(l) == 2 && l.Has(0, "show", "tables"):
		return token.List{{Text: "SELECT relname AS name FROM pg_class WHERE pg_table_is_visible(oid) ORDER BY 1"}}
	case len(l) == 3 && l.Has(0, "show", "all", "tables"):
		return token.List{{Text: "SELECT schemaname AS schema, tablename AS name FROM pg_tables ORDER BY 1, 2"}}
	}
	for _, edit := range []func(token.List) bool{dropQualifiers, editFunctions, editArrays, editCasts, editBrowsing} {
		if !edit(l) {
			continue
		}
		// An edit puts any amount of SQL in a token, and the next needs one token for each word.
		if again, _ := token.Split(l.String()); len(again) == 1 {
			l = again[0]
		}
	}
	return l
}

// dropQualifiers removes pg_catalog, since the search path has the catalog, and renames information_schema.
func dropQualifiers(l token.List) (edited bool) {
	for i, t := range l {
		if !isName(t) || !l.Has(i+1, ".") {
			continue
		}
		switch name := t.Value(); {
		case strings.EqualFold(name, "information_schema"):
			l[i].Text = informationSchema
		case name != "pg_catalog" || l.Has(i-1, "."):
			continue
		case l.Has(i-2, "operator", "(") && l.Match(i-1) > 0:
			end := l.Match(i - 1)
			l.Blank(i-2, end+1, " "+l[i+2:end].String()+" ")
		case l.Has(i-1, "collate") && i+2 < len(l):
			l.Blank(i-1, i+3, "")
		default:
			l.Blank(i, i+2, "")
		}
		edited = true
	}
	return edited
}

// knownRelations is the first argument of the functions that look a table up. It names a relation
// of the catalog, so that the catalog is filled for them.
const knownRelations = "(SELECT known FROM pg_relation_names)"

// editFunctions edits the calls of the catalog's functions.
func editFunctions(l token.List) (edited bool) {
	if len(l) == 4 && l.Has(0, "select", "version", "(", ")") {
		l[3].Text += " AS version" // drivers read the column by PostgreSQL's name for it
		return true
	}
	for i := 1; i < len(l); i++ {
		if l[i].Text != "(" || l.Has(i-2, ".") {
			continue
		}
		switch l[i-1].Value() {
		case "to_regclass", "has_table_privilege":
			l[i].Text += knownRelations + ", "
			edited = true
		case "current_setting":
			if l.Has(i+2, ")") && l[i+1].Kind == token.String && !isSetting(l[i+1].Value()) {
				continue
			}
			l[i-1].Text = sessionSchema + ".current_setting"
			edited = true
		}
	}
	return edited
}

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
		case t.Kind == token.Word && slices.Contains(functionColumns, t.Value()):
			compareByID(l, i)
		default:
			continue
		}
		edited = true
	}
	return nameFunctionColumns(l) || edited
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
