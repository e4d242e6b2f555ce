package pgcatalog

import (
	"cmp"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/query/token"
)

// Translate edits a statement so that it finds this catalog, and rewrites what
// PostgreSQL's tools write there in DuckDB's dialect.
func Translate(l token.List) token.List {
	switch {
	case len(l) == 2 && l.Has(0, "show", "tables"):
		return token.List{{Text: "SELECT relname AS name FROM pg_class WHERE pg_table_is_visible(oid) ORDER BY 1"}}
	case len(l) == 3 && l.Has(0, "show", "all", "tables"):
		return token.List{{Text: "SELECT schemaname AS schema, tablename AS name FROM pg_tables ORDER BY 1, 2"}}
	}
	for i, t := range l {
		switch {
		case l.Has(i, "operator", "(", "pg_catalog", ".") && l.Match(i+1) > 0:
			end := l.Match(i + 1)
			l.Blank(i, end+1, " "+l[i+4:end].String()+" ")
		case l.Has(i, "collate", "pg_catalog", ".") && i+3 < len(l):
			l.Blank(i, i+4, "")
		case l.Has(i, "prattrs", "[", "s", "]"): // in psql's \d, where s is a table of one column
			l[i+2].Text = "s.generate_series"
		case strings.HasPrefix(t.Text, "'^pg_") && l.Has(i-1, "~"):
			l[i].Text = token.QuoteText(t.Value() + ".*") // DuckDB's ~ wants all of the text to match
		case t.Kind == token.String && l.Has(i+1, "::", "regclass"):
			l.Blank(i, i+3, "to_regclass("+t.Text+")")
		case t.Kind == token.String && l.Has(i+1, "::", "pg_catalog", ".", "regclass"):
			l.Blank(i, i+5, "to_regclass("+t.Text+")")
		case t.Kind == token.String && l.Quantified(i):
			rewriteAsIn(l, i)
		case l.Has(i, "pg_catalog", ".") && !l.Has(i-1, "."):
			l.Blank(i, i+2, "") // the search path has it
		case strings.EqualFold(t.Value(), "information_schema") && t.Kind != token.String && l.Has(i+1, "."):
			l[i].Text = informationSchema
		}
	}
	return l
}

// rewriteAsIn turns = ANY('{a,b}') and <> ALL('{a,b}'), whose array is token i, into
// IN and NOT IN. There each element takes the type of what it is compared with.
func rewriteAsIn(l token.List, i int) {
	var elements []*string
	if pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(l[i].Value()), &elements) != nil {
		return // DuckDB says what is wrong
	}
	switch {
	case l.Has(i-4, "<", ">", "all"), l.Has(i-4, "!", "=", "all"):
		l.Blank(i-4, i-1, " NOT IN ")
	case l.Has(i-3, "=", "any") && !l.Has(i-4, "<") && !l.Has(i-4, ">") && !l.Has(i-4, "!"):
		l.Blank(i-3, i-1, " IN ")
	default:
		return
	}
	texts := make([]string, len(elements))
	for n, element := range elements {
		texts[n] = "NULL"
		if element != nil {
			texts[n] = token.QuoteText(*element)
		}
	}
	l[i].Text = cmp.Or(strings.Join(texts, ", "), "SELECT NULL LIMIT 0")
}
