package dialect

import (
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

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
	p.hasOrder = p.hasAnywhere("order")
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
	for inner := opened - 1; inner > 0; inner-- {
		after := p.peek(p.peek(inner).closedAt + 1 - p.at)
		if !after.is(")", "union", "intersect", "except", "order", "limit", "offset", "fetch") {
			return false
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
	p.spend(len(r.sql))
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
	p.limitColumns(len(names))
	return names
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
