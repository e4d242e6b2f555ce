package dialect

import (
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// parser reads PostgreSQL's grammar of queries, and writes DuckDB's SQL as it goes. DuckDB's own tree would
// not do: it gives operators another precedence, and no longer says which of them the query had.
//
// The parser has no part in access control. That checks DuckDB's own tree of the SQL that the parser writes.
type parser struct {
	*translation
	scanner
	depth int
	// hasStar is set once a select list has a *, which shows the names of inner columns.
	hasStar bool
	// hasSetOperation is set if the statement has one anywhere. A NULL may then take the type of another branch.
	hasSetOperation bool
	// hasOrder is set if the statement has an ORDER BY anywhere.
	hasOrder bool
	// inFilter is set within a WHERE clause, but not under a NOT.
	inFilter bool
	// innerNames holds the differences in the names of subqueries' columns, which matter only if hasStar is set.
	innerNames []string
}

func (p *parser) unexpected() {
	if p.peek(0).class == endOfText {
		p.stop(badSyntax, "syntax error at end of input")
	}
	p.stop(badSyntax, "syntax error at or near %.80q: under sql_dialect postgres, a query has PostgreSQL's syntax",
		p.peek(0).written)
}

func (p *parser) need(texts ...string) {
	for _, text := range texts {
		if !p.takes(text) {
			p.unexpected()
		}
	}
}

// descend counts a level of nesting. The caller takes it off again.
func (p *parser) descend() {
	p.depth++
	if p.depth > maxDepth {
		p.stop(overLimit, "the query nests too deeply")
	}
}

func (p *parser) limitColumns(n int) {
	if n > maxColumns {
		p.stop(overLimit, "a list of columns can have at most %d entries under sql_dialect postgres", maxColumns)
	}
}

// commas reads items with commas between them.
func commas[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.takes(",") {
		items = append(items, item())
	}
	return items
}

// commaText reads items with commas between them, and joins their SQL likewise.
func (p *parser) commaText(item func() string) string { return strings.Join(commas(p, item), ", ") }

func (p *parser) name() string {
	if !p.peek(0).isName() {
		p.unexpected()
	}
	return p.next().value
}

// label reads a name in a place where it may be any word.
func (p *parser) label() string {
	if p.peek(0).class == word {
		return p.next().value
	}
	return p.name()
}

func quoteNames(names []string, separator string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = token.QuoteName(name)
	}
	return strings.Join(quoted, separator)
}

func columnList(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " (" + quoteNames(names, ", ") + ")"
}
