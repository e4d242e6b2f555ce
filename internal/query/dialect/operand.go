package dialect

import (
	"strconv"
	"strings"
)

// primary reads an operand, up to any cast or subscript.
func (p *parser) primary() expr {
	switch next := p.peek(0); {
	case next.class == numberLiteral:
		return number(p.next().value)
	case next.class == stringLiteral:
		return textLiteral(p.next().value)
	case next.class == parameter:
		return expr{sql: p.next().value, kind: param, isParam: true}
	case p.takes("null"):
		return expr{sql: "NULL", kind: null}
	case next.is("true", "false"):
		return expr{sql: p.next().value, kind: boolean, neverNull: true}
	case p.takes("*"):
		return p.star("*")
	case p.seesSubquery():
		r := p.subquery()
		e := expr{sql: r.sql}
		if len(r.columns) == 1 {
			e.name, e.long = r.columns[0].name, r.columns[0].long
		}
		return e
	case p.takes("("):
		return p.parenthesized()
	case p.takes("case"):
		return p.caseExpression()
	case p.sees("exists", "("):
		p.next()
		return expr{sql: "(EXISTS " + p.subquery().sql + ")", kind: boolean, name: "exists", neverNull: true}
	case p.sees("array", "("):
		p.next()
		return expr{sql: "ARRAY" + p.subquery().sql, kind: array, name: "array"}
	case p.takes("array", "["), p.takes("["):
		return p.arrayConstructor()
	case p.takes("{"):
		return p.structConstructor("")
	case p.takes("map", "{"):
		return p.structConstructor("MAP ")
	case p.sees("lambda") && p.peek(1).isName() && p.peek(2).is(":", ","):
		p.next()
		names := quoteNames(commas(p, p.name), ", ")
		p.need(":")
		return expr{sql: "lambda " + names + ": " + p.expression().sql}
	}
	if e, ok := p.typedLiteral(); ok {
		return e
	}
	return p.named()
}

// star reads what DuckDB allows after a *.
func (p *parser) star(sql string) expr {
	if p.sees("exclude", "(") {
		p.next()
		sql += " EXCLUDE" + columnList(p.columnNames())
	}
	return expr{sql: sql, isStar: true}
}

func (p *parser) parenthesized() expr {
	parts := commas(p, p.expression)
	p.need(")")
	if len(parts) == 1 {
		return parts[0]
	}
	return expr{sql: "(" + join(parts, ", ") + ")", kind: other, name: "row", parts: parts, isRow: true}
}

func (p *parser) caseExpression() expr {
	var subject []expr // of CASE x WHEN, which DuckDB computes for each WHEN
	if !p.sees("when") {
		subject = []expr{p.expression()}
	}
	var conditions, results []expr
	for len(conditions) == 0 || p.sees("when") {
		p.need("when")
		conditions = append(conditions, p.expression())
		p.need("then")
		results = append(results, p.expression())
	}
	otherwise := expr{sql: "NULL", kind: null}
	if p.takes("else") {
		otherwise = p.expression()
	}
	p.need("end")
	results = append(results, otherwise)
	e := p.computeOnce(subject, func(subject []expr) expr {
		var sql strings.Builder
		sql.WriteString("(CASE")
		if len(subject) > 0 {
			sql.WriteString(" " + subject[0].sql)
			p.allBeside(conditions, subject[0])
		}
		e := p.unify(results)
		for i, condition := range conditions {
			sql.WriteString(" WHEN " + condition.sql + " THEN " + results[i].sql)
		}
		e.sql = sql.String() + " ELSE " + results[len(conditions)].sql + " END)"
		return e
	})
	e.name = otherwise.name
	if e.name == "" || otherwise.weakName {
		e.name, e.weakName = "case", true
	}
	return e
}

func (p *parser) arrayConstructor() expr {
	var parts []expr
	if !p.sees("]") {
		parts = commas(p, p.expression)
	}
	p.need("]")
	return expr{sql: "[" + join(parts, ", ") + "]", kind: array, name: "array", parts: parts, neverNull: true}
}

// structConstructor reads DuckDB's {name: value}, or the entries of its MAP.
func (p *parser) structConstructor(prefix string) expr {
	fields := p.commaText(func() string {
		key := p.next().written
		p.need(":")
		return key + ": " + p.expression().sql
	})
	p.need("}")
	return expr{sql: prefix + "{" + fields + "}", kind: other}
}

var intervalUnits = []string{
	"year", "month", "day", "hour", "minute", "second",
	"years", "months", "days", "hours", "minutes", "seconds", "week", "weeks", "millisecond", "milliseconds",
}

// typedLiteral reads a literal such as DATE '2026-01-31', if one comes next.
func (p *parser) typedLiteral() (expr, bool) {
	start := p.at
	switch next := p.peek(1); {
	case p.sees("interval") && (next.class == numberLiteral || next.is("(")): // DuckDB's INTERVAL 1 DAY
		p.next()
		amount := p.primary()
		if !p.peek(0).is(intervalUnits...) {
			p.unexpected()
		}
		return expr{sql: "(INTERVAL (" + amount.sql + ") " + p.next().value + ")", kind: interval}, true
	case p.peek(0).class != word || reserved[p.peek(0).value]:
		return expr{}, false
	case next.class != stringLiteral && !next.is("with", "without", "precision", "varying"):
		return expr{}, false
	}
	to := p.typeName()
	if p.peek(0).class != stringLiteral {
		p.at = start
		return expr{}, false
	}
	literal := p.next().value
	if to.kind == interval && p.peek(0).is(intervalUnits...) {
		unit := p.next().value
		if _, err := strconv.Atoi(literal); err != nil || p.sees("to") {
			p.refuse("an interval with fields after it", "put the units in the string, as in INTERVAL '1.5 days'")
		}
		literal += " " + unit
	}
	return p.namedCast(textLiteral(literal), to), true
}

// sessionValues holds the functions that are written with no parentheses. DuckDB would take such a word for the alias
// that its own column gets.
var sessionValues = map[string]expr{
	"current_timestamp": {sql: "now()", kind: timestamptz},
	"current_date":      {sql: "CAST(now() AS DATE)", kind: date},
	"localtimestamp":    {sql: "CAST(now() AS TIMESTAMP)", kind: timestamp},
	"localtime":         {sql: "CAST(CAST(now() AS TIMESTAMP) AS TIME)", kind: clock},
	"current_time":      {sql: "get_current_time()", kind: other},
	"current_user":      {sql: `"current_user"()`, kind: text},
	"current_role":      {sql: `"current_user"()`, kind: text},
	"user":              {sql: `"current_user"()`, kind: text},
	"session_user":      {sql: `"session_user"()`, kind: text},
	"current_catalog":   {sql: "current_database()", kind: text},
	"current_schema":    {sql: `"current_schema"()`, kind: text},
}

// named reads a column or a call.
func (p *parser) named() expr {
	first := p.peek(0)
	if e, ok := sessionValues[first.value]; ok && first.class == word && !p.peek(1).is("(", ".") {
		e.name, e.neverNull = p.next().value, true
		return e
	}
	isReservedCall := first.is("cast", "left", "right") && p.peek(1).is("(")
	if !first.isName() && !isReservedCall {
		p.unexpected()
	}
	parts := []string{p.next().value}
	for p.takes(".") {
		if p.takes("*") {
			return p.star(quoteNames(parts, ".") + ".*")
		}
		parts = append(parts, p.label())
	}
	if p.takes("(") {
		return p.call(parts)
	}
	name := parts[len(parts)-1]
	return expr{sql: quoteNames(parts, "."), name: name, isColumn: true, long: p.longNames[name]}
}
