package dialect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// parser reads PostgreSQL's grammar of queries, and writes DuckDB's SQL as it goes. DuckDB's own tree would
// not do: it gives operators another precedence, and no longer says which of them the query had.
//
// Nothing is allowed by what the parser finds. That rests on DuckDB's tree of the SQL that it writes.
type parser struct {
	*translation
	scanner
	depth int
	// hasStar is set once a select list has a *, which shows the names of inner columns.
	hasStar bool
	// hasSetOperation is set if the statement has one anywhere. A NULL may then take the type of another branch.
	hasSetOperation bool
	// inFilter is set within a WHERE clause, but not under a NOT.
	inFilter bool
	// innerNames holds the differences in names that matter only then.
	innerNames []string
}

// relation is a translated query.
type relation struct {
	sql string
	// columns is the select list, or the first of several.
	columns []expr
	// renamed describes how the names of its columns depend on the dialect.
	renamed []string
}

const (
	unnamedDiffers = "a result column without AS has DuckDB's name, such as count_star() for count(*)"
	caseDiffers    = "an alias without quotes keeps its capital letters"
)

func (p *parser) statement(written string) string {
	prefix := p.takeAny("describe", "summarize")
	if !p.seesQuery() && !p.peek(0).is("(", "from", "pivot", "unpivot") {
		return written
	}
	p.hasSetOperation = p.hasAnywhere("union", "intersect", "except")
	p.hasOuterJoin = p.hasAnywhere("join") && p.hasAnywhere("left", "right", "full")
	r := p.query()
	if p.peek(0).class != endOfText {
		p.unexpected()
	}
	if p.hasStar {
		r.renamed = append(r.renamed, p.innerNames...)
	}
	for _, difference := range r.renamed {
		p.differs(difference)
	}
	return strings.TrimSpace(prefix + " " + r.sql)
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

func (p *parser) seesQuery() bool { return p.peek(0).is("select", "with", "values", "table") }

// seesSubquery reports whether a query in parentheses comes next, and not an expression or a join that starts with one.
func (p *parser) seesSubquery() bool {
	opened := 0
	for opened <= maxDepth && p.peek(opened).is("(") {
		opened++
	}
	if opened == 0 || !p.peek(opened).is("select", "with", "values", "table") {
		return false
	}
	// After each inner parenthesis of the opening run closes, the query must go on as a query.
	for i, depth := opened, opened; opened > 1 && p.peek(i).class != endOfText; i++ {
		switch {
		case p.peek(i).is("("):
			depth++
		case p.peek(i).is(")"):
			depth--
		}
		if depth < opened {
			opened = depth
			if !p.peek(i+1).is(")", "union", "intersect", "except", "order", "limit", "offset", "fetch") {
				return false
			}
		}
	}
	return true
}

func (p *parser) subquery() relation {
	p.need("(")
	r := p.query()
	p.need(")")
	r.sql = "(" + r.sql + ")"
	return r
}

func (p *parser) query() relation {
	p.descend()
	defer func() { p.depth-- }()
	var sql strings.Builder
	if p.takes("with") {
		sql.WriteString("WITH" + p.takeAny("recursive") + " " + p.commaText(p.namedQuery) + " ")
	}
	r := p.queryTerm()
	sql.WriteString(r.sql)
	for p.peek(0).is("union", "intersect", "except") {
		sql.WriteString(p.takeAny("union", "intersect", "except", "all", "distinct", "by", "name") + " ")
		sql.WriteString(p.queryTerm().sql)
		for i := range r.columns {
			r.columns[i].neverNull, r.columns[i].kind = false, unknown
		}
	}
	if p.takes("order", "by") {
		sql.WriteString(" ORDER BY " + p.sortKeys(r.columns))
	}
	for p.peek(0).is("limit", "offset", "fetch") {
		sql.WriteString(" " + strings.ToUpper(p.next().value) + p.takeAny("all", "first", "next"))
		if p.peek(0).class != endOfText && !p.peek(0).is("row", "rows", "offset", ")") {
			sql.WriteString(" " + p.expression().sql)
		}
		sql.WriteString(p.takeAny("row", "rows", "only", "with", "ties"))
	}
	if p.sees("for") {
		p.stop(unsupported, "a query cannot lock rows: leave out its FOR clause")
	}
	r.sql = sql.String()
	return r
}

func (p *parser) namedQuery() string {
	sql := token.QuoteName(p.name()) + columnList(p.columnNames())
	p.need("as")
	sql += " AS" + p.takeAny("not", "materialized") + " "
	r := p.subquery()
	p.innerNames = append(p.innerNames, r.renamed...)
	return sql + r.sql
}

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

// columnNames reads names in parentheses, if there are any.
func (p *parser) columnNames() []string {
	if !p.takes("(") {
		return nil
	}
	names := commas(p, func() string {
		if next := p.peek(0); next.class == word && next.value != next.written {
			p.innerNames = append(p.innerNames, caseDiffers)
		}
		return p.name()
	})
	p.need(")")
	return names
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

func (p *parser) queryTerm() relation {
	switch {
	case p.sees("("):
		return p.subquery()
	case p.takes("table"):
		return relation{sql: "SELECT * FROM " + quoteNames(p.dottedName(), ".")}
	case p.takes("values"):
		return p.values()
	default:
		p.need("select")
		return p.selection()
	}
}

func (p *parser) values() relation {
	var names []string
	rows := p.commaText(func() string {
		p.need("(")
		row := commas(p, p.expression)
		p.need(")")
		for len(names) < len(row) {
			names = append(names, fmt.Sprint("column", len(names)+1))
		}
		return "(" + join(row, ", ") + ")"
	})
	return relation{
		sql:     "SELECT * FROM (VALUES " + rows + `) AS "*VALUES*"` + columnList(names),
		columns: []expr{{name: names[0]}},
		renamed: []string{"the columns of VALUES are named col0, col1 and so on"},
	}
}

func (p *parser) selection() (r relation) {
	head := "SELECT" + p.takeAny("all", "distinct")
	if p.takes("on", "(") {
		head += " ON (" + join(commas(p, p.expression), ", ") + ")"
		p.need(")")
	}
	r.columns = commas(p, func() expr { return p.selectItem(&r) })
	p.checkNames(r.columns)
	var tail string
	if p.takes("from") {
		from := p.fromClause()
		tail = " FROM " + from.sql
		p.expandStars(r.columns, from)
	}
	if p.takes("where") {
		tail += " WHERE " + p.filter()
	}
	if p.takes("group", "by") {
		tail += " GROUP BY " + p.commaText(p.groupKey)
	}
	if p.takes("having") {
		tail += " HAVING " + p.expression().sql
	}
	if p.takes("window") {
		tail += " WINDOW " + p.commaText(func() string {
			name := token.QuoteName(p.name())
			p.need("as")
			return name + " AS " + p.window()
		})
	}
	if p.takes("qualify") {
		tail += " QUALIFY " + p.expression().sql
	}
	r.sql = head + " " + join(r.columns, ", ") + tail
	return r
}

// filter reads a condition on rows.
func (p *parser) filter() string {
	defer func(inFilter bool) { p.inFilter = inFilter }(p.inFilter)
	p.inFilter = true
	return p.expression().asFilter()
}

// selectItem reads a column of the relation, and gives it PostgreSQL's name.
func (p *parser) selectItem(r *relation) expr {
	e := p.expression()
	if e.kind == null && p.depth == 1 && !p.hasSetOperation {
		e.sql = "CAST(NULL AS VARCHAR)"
	}
	switch {
	case e.isStar:
		p.hasStar = true
		return e
	case p.takes("as") || p.peek(0).isName():
		if next := p.peek(0); next.class == word && next.value != next.written {
			r.renamed = append(r.renamed, caseDiffers)
		}
		e.name = p.label()
	case e.isColumn:
		return e // it keeps the name that its table gives it
	default:
		r.renamed = append(r.renamed, unnamedDiffers)
		if e.name == "" {
			e.name = "?column?"
		}
	}
	if e.long {
		if p.longNames == nil {
			p.longNames = map[string]bool{}
		}
		p.longNames[e.name] = true
	}
	e.sql += " AS " + token.QuoteName(e.name)
	return e
}

// checkNames refuses names that only PostgreSQL can tell apart.
func (p *parser) checkNames(columns []expr) {
	spellings := map[string]string{}
	for _, c := range columns {
		other, seen := spellings[lowerASCII(c.name)]
		if seen && other != c.name && (p.depth > 1 || p.sortsBy(other, c.name)) {
			p.refuse("a pair of columns whose names differ only in case", "rename one of them")
		}
		spellings[lowerASCII(c.name)] = c.name
	}
}

// sortsBy reports whether one of the names is used further on, as ORDER BY might.
func (p *parser) sortsBy(names ...string) bool {
	rest := p.lexemes[min(p.at, len(p.lexemes)):]
	order := slices.IndexFunc(rest, func(l lexeme) bool { return l.is("order") })
	return order >= 0 && slices.ContainsFunc(rest[order:], func(l lexeme) bool {
		return l.isName() && slices.Contains(names, l.value)
	})
}

func (p *parser) groupKey() string {
	p.descend()
	defer func() { p.depth-- }()
	var head string
	switch {
	case p.takes("all"):
		return "ALL"
	case p.takes("(", ")"):
		return "()"
	case p.takes("grouping", "sets", "("):
		head = "GROUPING SETS"
	case p.takes("rollup", "("):
		head = "ROLLUP"
	case p.takes("cube", "("):
		head = "CUBE"
	default:
		return p.expression().sql
	}
	keys := p.commaText(p.groupKey)
	p.need(")")
	return head + " (" + keys + ")"
}

// sortKeys reads what follows ORDER BY, and says for each key where nulls go. A key may name one of the columns.
func (p *parser) sortKeys(columns []expr) string {
	return p.commaText(func() string {
		key := expr{sql: "ALL"}
		if !p.takes("all") {
			key = p.expression()
		}
		return key.sql + p.direction(resultColumn(key, columns).neverNull)
	})
}

// direction reads what follows a sort key. PostgreSQL sorts nulls as the largest value, and DuckDB always last.
func (p *parser) direction(neverNull bool) string {
	direction := p.takeAny("asc", "desc")
	switch {
	case p.sees("nulls"):
		return direction + p.takeAny("nulls", "first", "last")
	case direction != " DESC":
		return direction + " NULLS LAST"
	case !neverNull:
		p.differs("ORDER BY ... DESC puts nulls last, and not first")
	}
	return " DESC NULLS FIRST"
}

// resultColumn returns the column that a sort key names by its place or its name, or else the key.
func resultColumn(key expr, columns []expr) expr {
	place, _ := strconv.Atoi(key.sql)
	for i, c := range columns {
		if c.isStar {
			place = 0
		}
		if i+1 == place || key.sql == token.QuoteName(c.name) {
			return c
		}
	}
	key.neverNull = key.neverNull && !key.isLiteral
	return key
}

// window reads the name of a window, or its definition in parentheses.
func (p *parser) window() string {
	if !p.takes("(") {
		return token.QuoteName(p.name())
	}
	var sql string
	if p.peek(0).isName() && !p.peek(0).is("partition", "rows", "range", "groups") {
		sql = token.QuoteName(p.name())
	}
	if p.takes("partition", "by") {
		sql += " PARTITION BY " + join(commas(p, p.expression), ", ")
	}
	if p.takes("order", "by") {
		sql += " ORDER BY " + p.sortKeys(nil)
	}
	for !p.takes(")") {
		words := p.takeAny("rows", "range", "groups", "between", "and", "unbounded", "preceding", "following",
			"current", "row", "exclude", "group", "ties", "no", "others")
		if words == "" {
			bound := p.expressionAbove(andLevel)
			if bound.kind == untyped && strings.ContainsAny(bound.value, " :") {
				bound = p.cast(bound, intervalType)
			}
			words = " " + bound.sql
		}
		sql += words
	}
	return "(" + strings.TrimSpace(sql) + ")"
}
