package dialect

import (
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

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
	isBareName := key.sql == token.QuoteName(key.name)
	for i := range columns {
		c := &columns[i]
		if c.isStar {
			place = 0
		}
		if i+1 == place || isBareName && key.name == c.name {
			return *c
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
		p.spend(len(sql))
	}
	return "(" + strings.TrimSpace(sql) + ")"
}
