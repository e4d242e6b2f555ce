package pgcatalog

import (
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
	for _, edit := range edits {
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

// edits each report whether they have changed the list.
var edits = []func(token.List) bool{dropQualifiers, editFunctions, editTimes, editArrays, editCasts, editBrowsing}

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
